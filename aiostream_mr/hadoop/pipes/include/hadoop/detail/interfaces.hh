// The classes that a Pipes program implements or is handed.
#ifndef AIOMR_HADOOP_DETAIL_INTERFACES_HH
#define AIOMR_HADOOP_DETAIL_INTERFACES_HH

#include "base.hh"

namespace HadoopPipes {

// The job's properties. Getting one that is missing, or of another type, throws Error.
class JobConf {
 public:
  virtual bool hasKey(const std::string& key) const = 0;
  virtual const std::string& get(const std::string& key) const = 0;
  virtual int getInt(const std::string& key) const = 0;
  virtual float getFloat(const std::string& key) const = 0;
  virtual bool getBoolean(const std::string& key) const = 0;
  virtual ~JobConf() {}
};

class TaskContext {
 public:
  class Counter {
   public:
    Counter(int id) : id_(id) {}
    int getId() const { return id_; }

    // Some programs delete their counters and others ask for one for each record. Sharing one
    // object for each name, which is never freed, serves both.
    static void* operator new(size_t size) { return ::operator new(size); }
    static void operator delete(void*) {}

   private:
    int id_;
  };

  virtual const JobConf* getJobConf() = 0;
  virtual const std::string& getInputKey() = 0;
  virtual const std::string& getInputValue() = 0;
  virtual void emit(const std::string& key, const std::string& value) = 0;
  // Shows that the task is alive during long work that emits nothing.
  virtual void progress() = 0;
  virtual void setStatus(const std::string& status) = 0;
  virtual Counter* getCounter(const std::string& group, const std::string& name) = 0;
  virtual void incrementCounter(const Counter* counter, uint64_t amount) = 0;
  virtual ~TaskContext() {}
};

class MapContext : public TaskContext {
 public:
  // The path as a serialized string, then the start and the length as 8 big-endian bytes each.
  virtual const std::string& getInputSplit() = 0;
  virtual const std::string& getInputKeyClass() = 0;
  virtual const std::string& getInputValueClass() = 0;
};

class ReduceContext : public TaskContext {
 public:
  // Call it before each value, the first included. Values left unread are skipped.
  virtual bool nextValue() = 0;
};

class Closable {
 public:
  // Called after the last record. It may still emit.
  virtual void close() {}
  virtual ~Closable() {}
};

class Mapper : public Closable {
 public:
  virtual void map(MapContext& context) = 0;
};

// Also the type of combiners.
class Reducer : public Closable {
 public:
  virtual void reduce(ReduceContext& context) = 0;
};

class Partitioner {
 public:
  virtual int partition(const std::string& key, int reducers) = 0;
  virtual ~Partitioner() {}
};

class RecordReader : public Closable {
 public:
  virtual bool next(std::string& key, std::string& value) = 0;
  // From 0 to 1.
  virtual float getProgress() = 0;
};

class RecordWriter : public Closable {
 public:
  virtual void emit(const std::string& key, const std::string& value) = 0;
};

// Makes a task's components. The library deletes them.
class Factory {
 public:
  virtual Mapper* createMapper(MapContext& context) const = 0;
  virtual Reducer* createReducer(ReduceContext& context) const = 0;
  virtual Reducer* createCombiner(MapContext&) const { return nullptr; }
  virtual Partitioner* createPartitioner(MapContext&) const { return nullptr; }
  virtual RecordReader* createRecordReader(MapContext&) const { return nullptr; }
  virtual RecordWriter* createRecordWriter(ReduceContext&) const { return nullptr; }
  virtual ~Factory() {}
};

}  // namespace HadoopPipes

#endif
