// The word count that the programs here vary.
#include "hadoop/Pipes.hh"
#include "hadoop/StringUtils.hh"
#include "hadoop/TemplateFactory.hh"

struct WordMapper : HadoopPipes::Mapper {
  explicit WordMapper(HadoopPipes::TaskContext&) {}

  void map(HadoopPipes::MapContext& context) override {
    for (const std::string& word : HadoopUtils::splitString(context.getInputValue(), " \t")) {
      context.emit(word, "1");
    }
  }
};

struct SumReducer : HadoopPipes::Reducer {
  explicit SumReducer(HadoopPipes::TaskContext&) {}

  void reduce(HadoopPipes::ReduceContext& context) override {
    int sum = 0;
    while (context.nextValue()) sum += HadoopUtils::toInt(context.getInputValue());
    context.emit(context.getInputKey(), HadoopUtils::toString(sum));
  }
};
