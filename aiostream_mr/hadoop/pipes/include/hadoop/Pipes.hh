// Hadoop's Pipes API, header-only: g++ -O2 job.cc $(aiomr pipes --cxxflags)
// The classes that a program implements are in detail/interfaces.hh.
#ifndef AIOMR_HADOOP_PIPES_HH
#define AIOMR_HADOOP_PIPES_HH

#include "detail/interfaces.hh"
#include "detail/task.hh"

namespace HadoopPipes {

// Runs the task that the runner asks for. A failure is printed on stderr and gives false.
inline bool runTask(const Factory& factory) {
  // Outlives the handlers, so that the runner sees the connection end only after the message.
  detail::Link link;
  std::string problem;
  try {
    link.open();
    detail::Task(factory, link).run();
    return true;
  } catch (const HadoopUtils::Error& error) {
    problem = error.getMessage();
  } catch (const std::exception& error) {
    problem = error.what();
  }
  fprintf(stderr, "Hadoop Pipes Exception: %s\n", problem.c_str());
  return false;
}

}  // namespace HadoopPipes

#endif
