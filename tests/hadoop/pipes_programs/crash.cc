// A word count whose mapper fails at its first record, in the way that the property crash.how
// names: error (the default), exception, exit or signal.
#include <signal.h>

#include <stdexcept>

#include "words.hh"

struct CrashingMapper : WordMapper {
  using WordMapper::WordMapper;

  void map(HadoopPipes::MapContext& context) override {
    WordMapper::map(context);
    const HadoopPipes::JobConf* job = context.getJobConf();
    const std::string how = job->hasKey("crash.how") ? job->get("crash.how") : "error";
    fprintf(stderr, "about to crash\n");
    if (how == "exit") exit(0);
    if (how == "signal") raise(SIGKILL);
    if (how == "exception") throw std::runtime_error("crashed on purpose");
    throw HadoopUtils::Error("crashed on purpose");
  }
};

int main() {
  return HadoopPipes::runTask(HadoopPipes::TemplateFactory<CrashingMapper, SumReducer>());
}
