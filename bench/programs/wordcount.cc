// Word count for Pipes: g++ -O2 wordcount.cc $(aiomr pipes --cxxflags)
#include "hadoop/Pipes.hh"
#include "hadoop/StringUtils.hh"
#include "hadoop/TemplateFactory.hh"

class Words : public HadoopPipes::Mapper {
 public:
  explicit Words(HadoopPipes::TaskContext&) {}

  void map(HadoopPipes::MapContext& context) override {
    for (const std::string& word : HadoopUtils::splitString(context.getInputValue(), " \t")) {
      context.emit(word, one_);
    }
  }

 private:
  const std::string one_ = "1";
};

class Total : public HadoopPipes::Reducer {
 public:
  explicit Total(HadoopPipes::TaskContext&) {}

  void reduce(HadoopPipes::ReduceContext& context) override {
    int total = 0;
    while (context.nextValue()) total += HadoopUtils::toInt(context.getInputValue());
    context.emit(context.getInputKey(), HadoopUtils::toString(total));
  }
};

int main() {
  return HadoopPipes::runTask(HadoopPipes::TemplateFactory<Words, Total, void, Total>()) ? 0 : 1;
}
