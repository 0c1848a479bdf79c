// Counters and status. They are gathered here and sent now and then, so that a program may
// update them for every record.
#ifndef AIOMR_HADOOP_DETAIL_REPORTER_HH
#define AIOMR_HADOOP_DETAIL_REPORTER_HH

#include "interfaces.hh"
#include "link.hh"

namespace HadoopPipes {
namespace detail {

class Reporter {
 public:
  typedef TaskContext::Counter Counter;

  explicit Reporter(Link& link) : link_(link) {}

  Counter* counter(const std::string& group, const std::string& name) {
    Counter*& known = counters_[group][name];
    if (!known) {
      known = new Counter(static_cast<int>(unsent_.size()));
      unsent_.push_back(0);
      link_.put(Up::RegisterCounter);
      link_.putNumber(known->getId());
      link_.put(group);
      link_.put(name);
    }
    return known;
  }

  AIOMR_INLINE void increment(const Counter* which, uint64_t amount) {
    const size_t id = which ? static_cast<size_t>(which->getId()) : unsent_.size();
    if (id >= unsent_.size()) throw Error("incrementCounter needs a counter from getCounter");
    unsent_[id] += amount;
  }

  // The first few after each sendProgress go at once, since long silent work may follow.
  void setStatus(const std::string& status) {
    status_ = status;
    statusUnsent_ = true;
    if (promptStatuses_ < MAX_PROMPT_STATUSES) {
      ++promptStatuses_;
      sendUpdates();
    }
  }

  void sendProgress(float fraction) {
    link_.put(Up::Progress);
    link_.putFloat(fraction);
    promptStatuses_ = 0;
    sendUpdates();
  }

  void sendUpdates() {
    if (statusUnsent_) {
      link_.put(Up::Status);
      link_.put(status_);
      statusUnsent_ = false;
    }
    for (size_t id = 0; id < unsent_.size(); ++id) {
      if (unsent_[id] == 0) continue;
      link_.put(Up::IncrementCounter);
      link_.putNumber(static_cast<int64_t>(id));
      link_.putNumber(static_cast<int64_t>(unsent_[id]));
      unsent_[id] = 0;
    }
    link_.flush();
  }

 private:
  static const int MAX_PROMPT_STATUSES = 20;

  Link& link_;
  std::map<std::string, std::map<std::string, Counter*>> counters_;  // By group, then name.
  std::vector<uint64_t> unsent_;                                     // By id.
  std::string status_;
  bool statusUnsent_ = false;
  int promptStatuses_ = 0;
};

}  // namespace detail
}  // namespace HadoopPipes

#endif
