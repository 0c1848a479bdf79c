// The buffered connection to the runner, and the fields that travel on it.
#ifndef AIOMR_HADOOP_DETAIL_LINK_HH
#define AIOMR_HADOOP_DETAIL_LINK_HH

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../StringUtils.hh"
#include "encoding.hh"

namespace HadoopPipes {
namespace detail {

using HadoopUtils::Error;
using HadoopUtils::detail::failWithErrno;

enum class Down {
  Start, SetJobConf, SetInputTypes, RunMap, MapItem, RunReduce, ReduceKey, ReduceValue, Close,
  Abort, AuthenticationRequest
};

enum class Up {
  Output = 50, PartitionedOutput, Status, Progress, Done, RegisterCounter, IncrementCounter,
  AuthenticationResponse
};

// The value of the first of these variables that is set, or null.
inline const char* firstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = getenv(name)) return value;
  }
  return nullptr;
}

class Link {
 public:
  Link() : buffers_(new char[2 * BUFFER_BYTES]), socket_(-1) {
    in_ = readAt_ = readEnd_ = buffers_.get();
    out_ = writeAt_ = in_ + BUFFER_BYTES;
  }

  ~Link() {
    if (socket_ >= 0) ::close(socket_);
  }

  void open() {
    const char* port = firstVariable({"mapreduce_pipes_command_port",
                                      "mapreduce.pipes.command.port", "hadoop.pipes.command.port"});
    if (!port) throw Error("This is a Pipes program. Start it with: aiomr pipes -program PATH ...");
    sockaddr_in address = {};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<uint16_t>(HadoopUtils::toInt(port)));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socket_ = ::socket(AF_INET, STREAM_TYPE, 0);
    if (socket_ < 0 ||
        ::connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
      failWithErrno("Cannot connect to the runner");
    }
    // Writes are buffered here, so Nagle's algorithm would only delay the last one.
    enable(IPPROTO_TCP, TCP_NODELAY);
#ifdef SO_NOSIGPIPE
    enable(SOL_SOCKET, SO_NOSIGPIPE);
#endif
  }

  // Whether the next read has to ask the socket, and so may wait.
  AIOMR_INLINE bool drained() const { return readAt_ == readEnd_; }

  AIOMR_INLINE unsigned char byte() {
    if (drained()) refill();
    return static_cast<unsigned char>(*readAt_++);
  }

  // Takes the next message's code if it is this one. Every code is one byte.
  AIOMR_INLINE bool accept(Down code) {
    if (drained()) refill();
    if (*readAt_ != static_cast<char>(code)) return false;
    ++readAt_;
    return true;
  }

  void expect(Down code) {
    if (accept(code)) return;
    if (accept(Down::Abort)) throw Error("Aborted by driver");
    throw Error("Unknown binary command " + std::to_string(takeNumber()) + " where " +
                std::to_string(static_cast<int>(code)) + " should be");
  }

  // For a task that has nothing to read, and would not come across an ABORT otherwise.
  void checkForAbort() {
    char code;
    const bool arrived = !drained() || ::recv(socket_, &code, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
    if (arrived && accept(Down::Abort)) throw Error("Aborted by driver");
  }

  int64_t takeNumber() { return HadoopUtils::detail::takeVint(*this); }

  AIOMR_HOT void take(std::string& text) {
    size_t missing = HadoopUtils::detail::takeLength(*this);
    text.clear();
    while (missing > static_cast<size_t>(readEnd_ - readAt_)) {
      const size_t buffered = static_cast<size_t>(readEnd_ - readAt_);
      text.append(readAt_, buffered);
      missing -= buffered;
      refill();
    }
    text.append(readAt_, missing);
    readAt_ += missing;
  }

  AIOMR_INLINE void put(Up code) { putNumber(static_cast<int64_t>(code)); }

  AIOMR_INLINE void putNumber(int64_t number) {
    if (room() < HadoopUtils::detail::MAX_VINT_BYTES) flush();
    writeAt_ = HadoopUtils::detail::putVint(writeAt_, number);
  }

  void putFloat(float number) {
    if (room() < sizeof number) flush();
    writeAt_ = HadoopUtils::detail::putFloat(writeAt_, number);
  }

  AIOMR_INLINE void put(const std::string& text) {
    const size_t length = text.size();
    putNumber(static_cast<int64_t>(length));
    if (length > room()) {
      flush();
      sendAll(text.data(), length);
    } else {
      memcpy(writeAt_, text.data(), length);
      writeAt_ += length;
    }
  }

  void flush() {
    sendAll(out_, static_cast<size_t>(writeAt_ - out_));
    writeAt_ = out_;
  }

 private:
  static const size_t BUFFER_BYTES = 128 * 1024;
#ifdef SOCK_CLOEXEC
  static const int STREAM_TYPE = SOCK_STREAM | SOCK_CLOEXEC;
#else
  static const int STREAM_TYPE = SOCK_STREAM;
#endif
#ifdef SO_NOSIGPIPE
  static const int SEND_FLAGS = 0;
#else
  static const int SEND_FLAGS = MSG_NOSIGNAL;
#endif

  AIOMR_INLINE size_t room() const { return BUFFER_BYTES - static_cast<size_t>(writeAt_ - out_); }

  void enable(int level, int option) {
    const int on = 1;
    ::setsockopt(socket_, level, option, &on, sizeof on);
  }

  void refill() {
    ssize_t received;
    do {
      received = ::recv(socket_, in_, BUFFER_BYTES, 0);
    } while (received < 0 && errno == EINTR);
    if (received < 0) failWithErrno("Lost the runner");
    if (received == 0) throw Error("Lost the runner: end of file");
    readAt_ = in_;
    readEnd_ = in_ + received;
  }

  void sendAll(const char* bytes, size_t length) {
    for (size_t done = 0; done < length;) {
      const ssize_t sent = ::send(socket_, bytes + done, length - done, SEND_FLAGS);
      if (sent >= 0) {
        done += static_cast<size_t>(sent);
      } else if (errno != EINTR) {
        failWithErrno("Lost the runner");
      }
    }
  }

  std::unique_ptr<char[]> buffers_;
  int socket_;
  char *in_, *readAt_, *readEnd_;
  char *out_, *writeAt_;
};

}  // namespace detail
}  // namespace HadoopPipes

#endif
