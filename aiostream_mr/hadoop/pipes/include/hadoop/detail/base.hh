// What every header of the library needs: system headers, Error, and the hints for hot code.
#ifndef AIOMR_HADOOP_DETAIL_BASE_HH
#define AIOMR_HADOOP_DETAIL_BASE_HH

// Old programs count on getting the common ones from here.
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <exception>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

// Many jobs are built without -O. Per-record code therefore uses plain pointers rather than
// containers, forces its helpers inline, and has GCC optimize it regardless.
#define AIOMR_INLINE inline __attribute__((always_inline))
#if defined(__OPTIMIZE__) || defined(__clang__)
#define AIOMR_HOT
#else
#define AIOMR_HOT __attribute__((optimize("O2")))
#endif

namespace HadoopUtils {

// Not a std::exception, so that a program's handlers for those do not catch it.
class Error {
 public:
  Error(const std::string& message) : message_(message) {}
  Error(const std::string& message, const std::string& file, int line, const std::string& function)
      : message_(message + " at " + file + ":" + std::to_string(line) + " in " + function) {}

  const std::string& getMessage() const { return message_; }

 private:
  std::string message_;
};

namespace detail {

[[noreturn]] inline void failWithErrno(const char* what) {
  const char* reason = strerror(errno);
  throw Error(std::string(what) + ": " + reason);
}

}  // namespace detail
}  // namespace HadoopUtils

// A block rather than a do-while, since programs use it with and without a semicolon.
#define HADOOP_ASSERT(CONDITION, MESSAGE)                                             \
  {                                                                                   \
    if (!(CONDITION)) {                                                               \
      throw ::HadoopUtils::Error((MESSAGE), __FILE__, __LINE__, __PRETTY_FUNCTION__); \
    }                                                                                 \
  }

#endif
