// A Factory from class names. Each class is constructed from the task's context.
#ifndef AIOMR_HADOOP_TEMPLATE_FACTORY_HH
#define AIOMR_HADOOP_TEMPLATE_FACTORY_HH

#include "Pipes.hh"

namespace HadoopPipes {
namespace detail {

template <class Base, class Component>
struct Maker {
  template <class Context>
  static Base* make(Context& context) {
    return new Component(context);
  }
};

template <class Base>
struct Maker<Base, void> {
  static Base* make(TaskContext&) { return nullptr; }
};

}  // namespace detail

// `void` stands for a component that the program lacks.
template <class Map, class Reduce, class Partition = void, class Combine = void, class Read = void,
          class Write = void>
class TemplateFactory : public Factory {
 public:
  Mapper* createMapper(MapContext& context) const override {
    return detail::Maker<Mapper, Map>::make(context);
  }
  Reducer* createReducer(ReduceContext& context) const override {
    return detail::Maker<Reducer, Reduce>::make(context);
  }
  Partitioner* createPartitioner(MapContext& context) const override {
    return detail::Maker<Partitioner, Partition>::make(context);
  }
  Reducer* createCombiner(MapContext& context) const override {
    return detail::Maker<Reducer, Combine>::make(context);
  }
  RecordReader* createRecordReader(MapContext& context) const override {
    return detail::Maker<RecordReader, Read>::make(context);
  }
  RecordWriter* createRecordWriter(ReduceContext& context) const override {
    return detail::Maker<RecordWriter, Write>::make(context);
  }
};

template <class Map, class Reduce>
class TemplateFactory2 : public TemplateFactory<Map, Reduce> {};

template <class Map, class Reduce, class Partition>
class TemplateFactory3 : public TemplateFactory<Map, Reduce, Partition> {};

template <class Map, class Reduce, class Partition, class Combine>
class TemplateFactory4 : public TemplateFactory<Map, Reduce, Partition, Combine> {};

template <class Map, class Reduce, class Partition, class Combine, class Read>
class TemplateFactory5 : public TemplateFactory<Map, Reduce, Partition, Combine, Read> {};

}  // namespace HadoopPipes

#endif
