// Byte streams, and Hadoop's encodings on them. Also brings in Error and HADOOP_ASSERT.
#ifndef AIOMR_HADOOP_SERIAL_UTILS_HH
#define AIOMR_HADOOP_SERIAL_UTILS_HH

#include "detail/base.hh"
#include "detail/encoding.hh"

namespace HadoopUtils {

class InStream {
 public:
  // Reads exactly `length` bytes, or throws Error.
  virtual void read(void* buffer, size_t length) = 0;
  virtual ~InStream() {}
};

class OutStream {
 public:
  virtual void write(const void* buffer, size_t length) = 0;
  virtual void flush() = 0;
  virtual ~OutStream() {}
};

// Keeps a reference to the string, which must outlive it.
class StringInStream : public InStream {
 public:
  StringInStream(const std::string& text) : text_(text), at_(0) {}

  void read(void* buffer, size_t length) override {
    if (at_ + length > text_.size()) throw Error("unexpected end of string reached");
    at_ += text_.copy(static_cast<char*>(buffer), length, at_);
  }

 private:
  const std::string& text_;
  size_t at_;
};

namespace detail {

// A FILE that is closed only if it was opened here.
class File {
 public:
  File() : file_(nullptr), owned_(false) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(); }

  bool hold(FILE* file, bool owned) {
    close();
    file_ = file;
    owned_ = owned;
    return file != nullptr;
  }

  FILE* get() const {
    if (!file_) throw Error("the file is not open");
    return file_;
  }

  bool seekBy(size_t bytes) { return fseek(get(), static_cast<long>(bytes), SEEK_CUR) == 0; }

  bool close() {
    const bool closed = !file_ || !owned_ || fclose(file_) == 0;
    file_ = nullptr;
    return closed;
  }

 private:
  FILE* file_;
  bool owned_;
};

struct StreamSource {
  InStream& stream;

  unsigned char byte() {
    unsigned char next = 0;
    stream.read(&next, 1);
    return next;
  }
};

}  // namespace detail

class FileInStream : public InStream {
 public:
  bool open(const std::string& name) { return file_.hold(fopen(name.c_str(), "rb"), true); }
  bool open(FILE* file) { return file_.hold(file, false); }
  bool skip(size_t bytes) { return file_.seekBy(bytes); }
  bool close() { return file_.close(); }

  void read(void* buffer, size_t length) override {
    if (fread(buffer, 1, length, file_.get()) == length) return;
    if (feof(file_.get())) throw Error("end of file");
    detail::failWithErrno("read error on file");
  }

 private:
  detail::File file_;
};

class FileOutStream : public OutStream {
 public:
  // Without `overwrite`, a file that exists is left alone and the result is false.
  bool open(const std::string& name, bool overwrite) {
    return file_.hold(fopen(name.c_str(), overwrite ? "wb" : "wbx"), true);
  }
  bool open(FILE* file) { return file_.hold(file, false); }
  bool advance(size_t bytes) { return file_.seekBy(bytes); }
  bool close() { return file_.close(); }

  void write(const void* buffer, size_t length) override {
    if (fwrite(buffer, 1, length, file_.get()) != length) {
      detail::failWithErrno("write error to file");
    }
  }

  void flush() override {
    if (fflush(file_.get()) != 0) detail::failWithErrno("write error to file");
  }

 private:
  detail::File file_;
};

inline void serializeLong(int64_t number, OutStream& stream) {
  char bytes[detail::MAX_VINT_BYTES];
  stream.write(bytes, static_cast<size_t>(detail::putVint(bytes, number) - bytes));
}

inline void serializeInt(int32_t number, OutStream& stream) { serializeLong(number, stream); }

inline void serializeFloat(float number, OutStream& stream) {
  char bytes[4];
  detail::putFloat(bytes, number);
  stream.write(bytes, sizeof bytes);
}

inline void serializeString(const std::string& text, OutStream& stream) {
  serializeLong(static_cast<int64_t>(text.size()), stream);
  if (!text.empty()) stream.write(text.data(), text.size());
}

// Reads a vint. The start and length in an input split are not vints, but 8 big-endian bytes.
inline int64_t deserializeLong(InStream& stream) {
  detail::StreamSource source = {stream};
  return detail::takeVint(source);
}

inline int32_t deserializeInt(InStream& stream) {
  return static_cast<int32_t>(deserializeLong(stream));
}

inline void deserializeFloat(float& number, InStream& stream) {
  detail::StreamSource source = {stream};
  const uint32_t bits = static_cast<uint32_t>(detail::takeBigEndian(source, 4));
  memcpy(&number, &bits, sizeof number);
}

inline float deserializeFloat(InStream& stream) {
  float number;
  deserializeFloat(number, stream);
  return number;
}

inline void deserializeString(std::string& text, InStream& stream) {
  detail::StreamSource source = {stream};
  text.resize(detail::takeLength(source));
  if (!text.empty()) stream.read(&text[0], text.size());
}

}  // namespace HadoopUtils

#endif
