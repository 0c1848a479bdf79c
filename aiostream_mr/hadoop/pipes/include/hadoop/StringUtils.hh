// Conversions between text and values.
#ifndef AIOMR_HADOOP_STRING_UTILS_HH
#define AIOMR_HADOOP_STRING_UTILS_HH

#include <ctype.h>
#include <sys/time.h>

#include "detail/base.hh"

namespace HadoopUtils {

AIOMR_HOT inline std::string toString(int32_t number) {
  char text[11];
  char* const end = text + sizeof text;
  char* start = end;
  uint32_t rest = number < 0 ? 0u - static_cast<uint32_t>(number) : static_cast<uint32_t>(number);
  do {
    *--start = static_cast<char>('0' + rest % 10);
    rest /= 10;
  } while (rest != 0);
  if (number < 0) *--start = '-';
  return std::string(start, static_cast<size_t>(end - start));
}

// Leading white space and a sign are allowed. Anything else, or an overflow, throws Error.
AIOMR_HOT inline int32_t toInt(const std::string& text) {
  const char* at = text.c_str();
  const char* const end = at + text.size();
  while (*at == ' ' || (*at >= '\t' && *at <= '\r')) ++at;
  const bool negative = *at == '-';
  if (negative || *at == '+') ++at;
  const char* const digits = at;
  const int64_t limit = negative ? 2147483648LL : 2147483647LL;
  int64_t magnitude = 0;
  while (*at >= '0' && *at <= '9' && magnitude <= limit) magnitude = magnitude * 10 + (*at++ - '0');
  if (at == digits || at != end || magnitude > limit) {
    throw Error("Problem converting '" + text + "' to a 32-bit integer");
  }
  return static_cast<int32_t>(negative ? -magnitude : magnitude);
}

inline float toFloat(const std::string& text) {
  char* end = nullptr;
  const float number = strtof(text.c_str(), &end);
  if (text.empty() || end != text.c_str() + text.size()) {
    throw Error("Problem converting '" + text + "' to a float");
  }
  return number;
}

inline bool toBool(const std::string& text) {
  if (text != "true" && text != "false") {
    throw Error("Problem converting '" + text + "' to a boolean");
  }
  return text == "true";
}

inline uint64_t getCurrentMillis() {
  timeval now;
  gettimeofday(&now, nullptr);
  return static_cast<uint64_t>(now.tv_sec) * 1000 + static_cast<uint64_t>(now.tv_usec) / 1000;
}

// Splits at any of the separators and drops empty pieces.
AIOMR_HOT inline std::vector<std::string> splitString(const std::string& text,
                                                      const char* separators) {
  unsigned char separates[256] = {};
  for (; *separators; ++separators) separates[static_cast<unsigned char>(*separators)] = 1;
  const unsigned char* at = reinterpret_cast<const unsigned char*>(text.data());
  const unsigned char* const end = at + text.size();

  // Counting first costs less than growing the vector.
  size_t count = 0;
  unsigned char afterSeparator = 1;
  for (const unsigned char* byte = at; byte != end; ++byte) {
    count += afterSeparator > separates[*byte];
    afterSeparator = separates[*byte];
  }
  std::vector<std::string> pieces(count);
  for (std::string* piece = pieces.data(); count != 0; --count, ++piece) {
    while (separates[*at]) ++at;
    const unsigned char* const start = at;
    while (at != end && !separates[*at]) ++at;
    piece->append(reinterpret_cast<const char*>(start), static_cast<size_t>(at - start));
  }
  return pieces;
}

// Escapes backslashes, bytes that are not printable ASCII, and the characters of `extra`,
// as \\, \t, \n, \s (a space) or a backslash and two hex digits.
inline std::string quoteString(const std::string& text, const char* extra) {
  std::string quoted;
  for (const char character : text) {
    const unsigned char byte = static_cast<unsigned char>(character);
    if (byte >= ' ' && byte <= '~' && byte != '\\' && !strchr(extra, character)) {
      quoted += character;
      continue;
    }
    switch (character) {
      case '\\': quoted += "\\\\"; break;
      case '\t': quoted += "\\t"; break;
      case '\n': quoted += "\\n"; break;
      case ' ': quoted += "\\s"; break;
      default: quoted += {'\\', "0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    }
  }
  return quoted;
}

inline std::string unquoteString(const std::string& quoted) {
  std::string text;
  for (size_t at = 0; at < quoted.size(); ++at) {
    if (quoted[at] != '\\') {
      text += quoted[at];
      continue;
    }
    switch (quoted[++at]) {
      case '\\': text += '\\'; break;
      case 't': text += '\t'; break;
      case 'n': text += '\n'; break;
      case 's': text += ' '; break;
      default:
        if (!isxdigit(static_cast<unsigned char>(quoted[at])) ||
            !isxdigit(static_cast<unsigned char>(quoted[at + 1]))) {
          throw Error("Bad escape in '" + quoted + "'");
        }
        text += static_cast<char>(strtol(quoted.substr(at++, 2).c_str(), nullptr, 16));
    }
  }
  return text;
}

}  // namespace HadoopUtils

#endif
