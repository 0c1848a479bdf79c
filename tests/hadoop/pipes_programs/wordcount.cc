// A word count with a combiner, a status, and the counters words, millibytes and keys of "demo".
#include "words.hh"

struct CountingMapper : HadoopPipes::Mapper {
  HadoopPipes::TaskContext::Counter* words;
  HadoopPipes::TaskContext::Counter* millibytes;

  explicit CountingMapper(HadoopPipes::TaskContext& context)
      : words(context.getCounter("demo", "words")),
        millibytes(context.getCounter("demo", "millibytes")) {
    context.setStatus("counting");
  }

  void map(HadoopPipes::MapContext& context) override {
    const std::string& line = context.getInputValue();
    const std::vector<std::string> found = HadoopUtils::splitString(line, " \t");
    for (const std::string& word : found) context.emit(word, "1");
    context.incrementCounter(words, found.size());
    context.incrementCounter(millibytes, 1000 * line.size());
  }
};

struct CountingReducer : SumReducer {
  using SumReducer::SumReducer;

  void reduce(HadoopPipes::ReduceContext& context) override {
    SumReducer::reduce(context);
    context.incrementCounter(context.getCounter("demo", "keys"), 1);
  }
};

int main() {
  return HadoopPipes::runTask(
      HadoopPipes::TemplateFactory<CountingMapper, CountingReducer, void, SumReducer>());
}
