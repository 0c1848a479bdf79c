// Holds map output, and gives it to the program's combiner in key order when memory is full.
#ifndef AIOMR_HADOOP_DETAIL_COMBINING_HH
#define AIOMR_HADOOP_DETAIL_COMBINING_HH

#include "group_table.hh"
#include "interfaces.hh"

namespace HadoopPipes {
namespace detail {

// The combiner's context has its own key and value, since a mapper may be in mid-record.
class Combining final : public ReduceContext {
 public:
  Combining(TaskContext& task, Reducer& combiner, size_t limitBytes)
      : task_(task), combiner_(combiner), limitBytes_(limitBytes) {}

  // False if the record is the combiner's own output, which is not combined again.
  AIOMR_INLINE bool hold(const std::string& key, const std::string& value) {
    if (combinerRunning_) return false;
    table_.add(key.data(), key.size(), value.data(), value.size());
    if (table_.usedBytes() >= limitBytes_) combine();
    return true;
  }

  void close() {
    if (combinerRunning_) throw HadoopUtils::Error("The mapper caught the combiner's exception");
    combine();
    combinerRunning_ = true;
    combiner_.close();
  }

  AIOMR_HOT bool nextValue() override {
    if (repeatsLeft_ == 0) {
      if (!nextRun_) return false;
      value_.assign(nextRun_->bytes(), nextRun_->length);
      repeatsLeft_ = nextRun_->repeats;
      nextRun_ = nextRun_->next;
    }
    --repeatsLeft_;
    return true;
  }

  AIOMR_HOT const std::string& getInputKey() override { return key_; }
  AIOMR_HOT const std::string& getInputValue() override { return value_; }
  void emit(const std::string& key, const std::string& value) override { task_.emit(key, value); }
  const JobConf* getJobConf() override { return task_.getJobConf(); }
  void progress() override { task_.progress(); }
  void setStatus(const std::string& status) override { task_.setStatus(status); }

  Counter* getCounter(const std::string& group, const std::string& name) override {
    return task_.getCounter(group, name);
  }

  void incrementCounter(const Counter* counter, uint64_t amount) override {
    task_.incrementCounter(counter, amount);
  }

 private:
  AIOMR_HOT void combine() {
    combinerRunning_ = true;
    table_.sort();
    for (size_t index = 0; index < table_.size(); ++index) {
      KeyGroup* group = table_.groupAt(index);
      key_.assign(group->bytes(), group->length);
      nextRun_ = group->last->next;
      group->last->next = nullptr;
      repeatsLeft_ = 0;
      combiner_.reduce(*this);
    }
    nextRun_ = nullptr;
    table_.clear();
    combinerRunning_ = false;
  }

  TaskContext& task_;
  Reducer& combiner_;
  const size_t limitBytes_;
  GroupTable table_;
  bool combinerRunning_ = false;
  std::string key_, value_;
  ValueRun* nextRun_ = nullptr;
  uint32_t repeatsLeft_ = 0;
};

}  // namespace detail
}  // namespace HadoopPipes

#endif
