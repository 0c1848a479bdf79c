// A word count that sends words before "m" to partition 0 and the rest to partition 1.
#include "words.hh"

struct AlphabetPartitioner : HadoopPipes::Partitioner {
  explicit AlphabetPartitioner(HadoopPipes::TaskContext&) {}

  int partition(const std::string& key, int) override { return key < "m" ? 0 : 1; }
};

int main() {
  return HadoopPipes::runTask(
      HadoopPipes::TemplateFactory3<WordMapper, SumReducer, AlphabetPartitioner>());
}
