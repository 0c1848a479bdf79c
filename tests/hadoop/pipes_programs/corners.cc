// The corners of the API. Linked with another program, it runs instead of that one's main when
// CORNERS is set, which also shows that the headers can be in two translation units.
#include "hadoop/SerialUtils.hh"
#include "words.hh"

using namespace HadoopPipes;
using namespace HadoopUtils;
using std::string;

#define CHECK(CONDITION) HADOOP_ASSERT(CONDITION, #CONDITION)

template <class Result>
static bool refuses(Result (*convert)(const string&), const string& text) {
  try {
    convert(text);
  } catch (const Error&) {
    return true;
  }
  return false;
}

static void checkStrings() {
  for (int32_t number : {0, 7, -10, INT32_MAX, INT32_MIN}) {
    CHECK(toString(number) == std::to_string(number) && toInt(toString(number)) == number);
  }
  for (const char* bad : {"", "-", "1 ", "1.5", "2147483648", "99999999999999999999999"}) {
    CHECK(refuses(toInt, bad));
  }
  CHECK(toInt(" +12") == 12 && toFloat("-1.5") == -1.5f && refuses(toFloat, "1.5 "));
  CHECK(toBool("true") && !toBool("false") && refuses(toBool, "True"));
  CHECK(splitString(",a;,b\xff,", ",;") == std::vector<string>({"a", "b\xff"}));
  CHECK(splitString("", ",").empty() && splitString("a b", "").size() == 1);
  const string odd("a b,\\\t\n\0\xff", 9);
  CHECK(quoteString(odd, ", ") == "a\\sb\\2c\\\\\\t\\n\\00\\ff");
  CHECK(unquoteString(quoteString(odd, ", ")) == odd && refuses(unquoteString, "a\\"));
}

static void checkStreams() {
  const int64_t numbers[] = {0, 127, 128, 256, -112, -113, -257, INT64_MAX, INT64_MIN};
  FileOutStream out;
  CHECK(out.open("numbers", true));
  for (int64_t number : numbers) serializeLong(number, out);
  serializeFloat(0.5f, out);
  serializeString("end", out);
  CHECK(out.close() && !out.open("numbers", false));
  FileInStream in;
  CHECK(!in.open("missing") && in.open("numbers"));
  for (int64_t number : numbers) CHECK(deserializeLong(in) == number);
  CHECK(deserializeFloat(in) == 0.5f && in.skip(4));
}

struct Echo : Mapper {
  MapContext& task;

  explicit Echo(MapContext& context) : task(context) {
    checkStrings();
    checkStreams();
    task.emit("first", task.getInputValueClass());
  }

  void map(MapContext& context) override {
    context.emit(context.getInputKey(), context.getInputValue());
    context.setStatus("at " + context.getInputKey());
    TaskContext::Counter* records = context.getCounter("demo", "records");
    context.incrementCounter(records, 1);
    delete records;
  }

  void close() override { task.emit("last", "closed"); }
};

struct Join : Reducer {
  explicit Join(TaskContext&) {}

  void reduce(ReduceContext& context) override {
    string joined;
    while (context.nextValue() && context.getInputValue() != "stop") {
      joined += context.getInputValue() + ",";
    }
    context.emit(context.getInputKey(), joined);
  }
};

struct ByLength : Partitioner {
  explicit ByLength(TaskContext&) {}

  int partition(const string& key, int reducers) override { return int(key.size()) % reducers; }
};

static struct Corners {
  Corners() {
    if (getenv("CORNERS")) exit(runTask(TemplateFactory4<Echo, Join, ByLength, Join>()));
  }
} corners;
