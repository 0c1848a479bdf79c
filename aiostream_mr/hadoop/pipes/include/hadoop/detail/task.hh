// One map or reduce task: the runner's messages in, calls to the program's components out.
#ifndef AIOMR_HADOOP_DETAIL_TASK_HH
#define AIOMR_HADOOP_DETAIL_TASK_HH

#include "combining.hh"
#include "handshake.hh"
#include "interfaces.hh"
#include "link.hh"
#include "reporter.hh"

namespace HadoopPipes {
namespace detail {

class Task final : public MapContext, public ReduceContext {
 public:
  Task(const Factory& factory, Link& link) : factory_(factory), link_(link), reporter_(link) {}

  // After a failure, the components' destructors must not emit into each other.
  ~Task() { route_ = Route::Held; }

  void run() {
    shakeHands(link_);
    properties_.receive(link_);
    try {
      if (link_.accept(Down::RunReduce)) {
        runReduce();
      } else {
        runMap();
      }
    } catch (...) {
      sendLastStatus();
      throw;
    }
    // The runner may end the process once it has DONE.
    fflush(nullptr);
    reporter_.sendProgress(1);
    link_.put(Up::Done);
    link_.flush();
  }

  const JobConf* getJobConf() override { return &properties_; }
  AIOMR_HOT const std::string& getInputKey() override { return key_; }
  AIOMR_HOT const std::string& getInputValue() override { return value_; }
  const std::string& getInputSplit() override { return split_; }
  const std::string& getInputKeyClass() override { return keyClass_; }
  const std::string& getInputValueClass() override { return valueClass_; }

  AIOMR_HOT bool nextValue() override {
    if (!link_.accept(Down::ReduceValue)) return false;
    link_.take(value_);
    tick();
    return true;
  }

  AIOMR_HOT void emit(const std::string& key, const std::string& value) override {
    switch (route_) {
      case Route::Held: held_.push_back(std::make_pair(key, value)); break;
      case Route::Writer: writer_->emit(key, value); break;
      case Route::Runner:
        if (!combining_ || !combining_->hold(key, value)) send(key, value);
    }
    tick();
  }

  void progress() override { tick(); }

  void setStatus(const std::string& status) override {
    reporter_.setStatus(status);
    tick();
  }

  Counter* getCounter(const std::string& group, const std::string& name) override {
    return reporter_.counter(group, name);
  }

  AIOMR_HOT void incrementCounter(const Counter* counter, uint64_t amount) override {
    reporter_.increment(counter, amount);
    tick();
  }

 private:
  // Where emitted records go. They are held while components are still being constructed.
  enum class Route { Held, Runner, Writer };

  void runMap() {
    link_.expect(Down::RunMap);
    link_.take(split_);
    reducers_ = static_cast<int>(link_.takeNumber());
    const bool pipedInput = link_.takeNumber() != 0;
    if (pipedInput && link_.accept(Down::SetInputTypes)) {
      link_.take(keyClass_);
      link_.take(valueClass_);
    }
    reader_.reset(factory_.createRecordReader(*this));
    requireUnlessPiped("RecordReader", reader_ != nullptr, pipedInput);
    mapper_.reset(factory_.createMapper(*this));
    if (!mapper_) throw Error("Mapper not defined");
    if (reducers_ > 0) prepareShuffle();
    routeTo(Route::Runner);

    if (pipedInput) {
      mapPipedRecords(*mapper_);
    } else {
      mapOwnRecords(*reader_, *mapper_);
    }
    mapper_->close();
    if (combining_) combining_->close();
    reader_.reset();
    mapper_.reset();
    reducer_.reset();
  }

  void prepareShuffle() {
    reducer_.reset(factory_.createCombiner(*this));
    ownedPartitioner_.reset(partitioner_ = factory_.createPartitioner(*this));
    if (!reducer_) return;
    const char* const limit = "mapreduce.task.io.sort.mb";
    const int mebibytes = properties_.hasKey(limit) ? properties_.getInt(limit) : 100;
    const size_t bytes = static_cast<size_t>(mebibytes > 1 ? mebibytes : 1) << 20;
    combining_ = new Combining(static_cast<MapContext&>(*this), *reducer_, bytes);
    ownedCombining_.reset(combining_);
  }

  AIOMR_HOT void mapPipedRecords(Mapper& mapper) {
    while (acceptRecord(Down::MapItem)) {
      link_.take(key_);
      link_.take(value_);
      mapper.map(*this);
    }
    link_.expect(Down::Close);
  }

  AIOMR_HOT void mapOwnRecords(RecordReader& reader, Mapper& mapper) {
    time_t asked = 0;
    while (reader.next(key_, value_)) {
      tick();
      if (asked != reported_) {
        asked = reported_;
        fraction_ = reader.getProgress();
        reporter_.sendProgress(fraction_);
        link_.checkForAbort();
      }
      mapper.map(*this);
    }
    reader.close();
  }

  void runReduce() {
    link_.takeNumber();  // A partition number, which Hadoop leaves at 0.
    const bool pipedOutput = link_.takeNumber() != 0;
    reducer_.reset(factory_.createReducer(*this));
    if (!reducer_) throw Error("Reducer not defined");
    writer_.reset(factory_.createRecordWriter(*this));
    requireUnlessPiped("RecordWriter", writer_ != nullptr, pipedOutput);
    routeTo(pipedOutput ? Route::Runner : Route::Writer);

    reduceGroups(*reducer_);
    reducer_->close();
    if (writer_) writer_->close();
    // Before DONE, since many writers close their file only in the destructor.
    reducer_.reset();
    route_ = Route::Held;
    writer_.reset();
  }

  AIOMR_HOT void reduceGroups(Reducer& reducer) {
    while (acceptRecord(Down::ReduceKey)) {
      link_.take(key_);
      reducer.reduce(*this);
      while (nextValue()) {
      }
    }
    link_.expect(Down::Close);
  }

  static void requireUnlessPiped(const std::string& component, bool defined, bool piped) {
    if (defined && piped) throw Error(component + " defined when not needed.");
    if (!defined && !piped) throw Error(component + " not defined");
  }

  void routeTo(Route route) {
    route_ = route;
    for (const auto& record : held_) emit(record.first, record.second);
    held_.clear();
  }

  AIOMR_INLINE bool acceptRecord(Down code) {
    tick();
    if (link_.drained()) reporter_.sendUpdates();
    return link_.accept(code);
  }

  AIOMR_HOT void send(const std::string& key, const std::string& value) {
    if (partitioner_) {
      const int partition = partitioner_->partition(key, reducers_);
      link_.put(Up::PartitionedOutput);
      link_.putNumber(partition);
    } else {
      link_.put(Up::Output);
    }
    link_.put(key);
    link_.put(value);
  }

  // Reports once a second. That keeps the task from timing out, and fails if the runner has gone.
  AIOMR_INLINE void tick() {
    const time_t now = time(nullptr);
    if (now == reported_) return;
    reported_ = now;
    reporter_.sendProgress(fraction_);
  }

  void sendLastStatus() {
    try {
      reporter_.sendUpdates();
    } catch (const Error&) {
      // The runner has gone. The failure that led here is the one to show.
    }
  }

  const Factory& factory_;
  Link& link_;
  Reporter reporter_;
  Properties properties_;
  std::string split_, keyClass_, valueClass_;
  int reducers_ = 0;

  std::string key_, value_;
  Route route_ = Route::Held;
  std::vector<std::pair<std::string, std::string>> held_;
  time_t reported_ = 0;
  float fraction_ = 0;

  // Plain pointers for the two that every record needs: unoptimized, a unique_ptr is slow.
  Combining* combining_ = nullptr;
  Partitioner* partitioner_ = nullptr;

  // Last, so that the context still works in their destructors.
  std::unique_ptr<Combining> ownedCombining_;
  std::unique_ptr<Partitioner> ownedPartitioner_;
  std::unique_ptr<RecordWriter> writer_;
  std::unique_ptr<Reducer> reducer_;  // In a map task, the combiner.
  std::unique_ptr<Mapper> mapper_;
  std::unique_ptr<RecordReader> reader_;
};

}  // namespace detail
}  // namespace HadoopPipes

#endif
