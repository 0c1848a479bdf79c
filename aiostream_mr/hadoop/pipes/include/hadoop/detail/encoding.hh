// Hadoop's encodings of numbers, shared by the public streams and the link to the runner.
#ifndef AIOMR_HADOOP_DETAIL_ENCODING_HH
#define AIOMR_HADOOP_DETAIL_ENCODING_HH

#include "base.hh"

namespace HadoopUtils {
namespace detail {

const size_t MAX_VINT_BYTES = 9;

AIOMR_INLINE char* putBigEndian(char* to, uint64_t bits, int bytes) {
  while (bytes-- > 0) *to++ = static_cast<char>(bits >> (8 * bytes));
  return to;
}

// Returns the end of what it wrote.
AIOMR_INLINE char* putVint(char* to, int64_t number) {
  if (number >= -112 && number <= 127) {
    *to = static_cast<char>(number);
    return to + 1;
  }
  const uint64_t bits = static_cast<uint64_t>(number < 0 ? ~number : number);
  const int bytes = 8 - __builtin_clzll(bits) / 8;
  *to = static_cast<char>((number < 0 ? 0x88 : 0x90) - bytes);
  return putBigEndian(to + 1, bits, bytes);
}

// A Source has `unsigned char byte()`.
template <class Source>
AIOMR_INLINE uint64_t takeBigEndian(Source& source, int bytes) {
  uint64_t bits = 0;
  while (bytes-- > 0) bits = bits << 8 | source.byte();
  return bits;
}

template <class Source>
AIOMR_INLINE int64_t takeVint(Source& source) {
  const int first = static_cast<signed char>(source.byte());
  if (first >= -112) return first;
  if (first >= -120) return static_cast<int64_t>(takeBigEndian(source, -112 - first));
  return ~static_cast<int64_t>(takeBigEndian(source, -120 - first));
}

template <class Source>
AIOMR_INLINE size_t takeLength(Source& source) {
  const int64_t length = takeVint(source);
  if (length < 0 || length > 0x7fffffff) throw Error("Bad length " + std::to_string(length));
  return static_cast<size_t>(length);
}

inline char* putFloat(char* to, float number) {
  uint32_t bits;
  memcpy(&bits, &number, sizeof bits);
  return putBigEndian(to, bits, 4);
}

}  // namespace detail
}  // namespace HadoopUtils

#endif
