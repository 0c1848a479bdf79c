// A word count that reads its split itself, and writes "word<TAB>count" lines to own-PARTITION.
#include <fstream>

#include "hadoop/SerialUtils.hh"
#include "words.hh"

static std::string localPath(const std::string& uri) {
  return uri.compare(0, 5, "file:") == 0 ? uri.substr(5) : uri;
}

static int64_t readOffset(HadoopUtils::InStream& stream) {
  unsigned char bytes[8];
  stream.read(bytes, sizeof bytes);
  int64_t offset = 0;
  for (unsigned char byte : bytes) offset = offset << 8 | byte;
  return offset;
}

// Reads the lines that start inside the split.
struct LineReader : HadoopPipes::RecordReader {
  std::ifstream file;
  int64_t start, length, at;

  explicit LineReader(HadoopPipes::MapContext& context) {
    HadoopUtils::StringInStream split(context.getInputSplit());
    std::string path, partialLine;
    HadoopUtils::deserializeString(path, split);
    at = start = readOffset(split);
    length = readOffset(split);
    file.open(localPath(path));
    HADOOP_ASSERT(file.is_open(), "cannot open " + path);
    if (start > 0) {
      std::getline(file.seekg(start - 1), partialLine);
      at += partialLine.size();
    }
  }

  bool next(std::string& key, std::string& value) override {
    if (at >= start + length || !std::getline(file, value)) return false;
    key = std::to_string(at);
    at += value.size() + 1;
    return true;
  }

  float getProgress() override { return at < start + length ? float(at - start) / length : 1; }
};

// Like many real writers, it leaves closing its file to the destructor.
struct LineWriter : HadoopPipes::RecordWriter {
  HadoopUtils::FileOutStream file;

  explicit LineWriter(HadoopPipes::ReduceContext& context) {
    const HadoopPipes::JobConf* job = context.getJobConf();
    const std::string path = localPath(job->get("mapreduce.task.output.dir")) + "/own-" +
                             HadoopUtils::toString(job->getInt("mapreduce.task.partition"));
    HADOOP_ASSERT(file.open(path, false), "cannot create " + path);
  }

  void emit(const std::string& key, const std::string& value) override {
    const std::string line = key + "\t" + value + "\n";
    file.write(line.data(), line.size());
  }
};

int main() {
  return HadoopPipes::runTask(
      HadoopPipes::TemplateFactory<WordMapper, SumReducer, void, void, LineReader, LineWriter>());
}
