// Memory that is handed out in small pieces and freed all at once.
#ifndef AIOMR_HADOOP_DETAIL_ARENA_HH
#define AIOMR_HADOOP_DETAIL_ARENA_HH

#include "base.hh"

namespace HadoopPipes {
namespace detail {

class Arena {
 public:
  Arena() {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { clear(); }

  AIOMR_INLINE size_t usedBytes() const { return used_; }

  AIOMR_INLINE void* allocate(size_t bytes) {
    bytes = (bytes + 7) & ~static_cast<size_t>(7);
    if (bytes > room_) addChunk(bytes > CHUNK_BYTES ? bytes : +CHUNK_BYTES);
    next_ += bytes;
    room_ -= bytes;
    used_ += bytes;
    return next_ - bytes;
  }

  void clear() {
    for (char* chunk : chunks_) delete[] chunk;
    chunks_.clear();
    room_ = used_ = 0;
  }

 private:
  static const size_t CHUNK_BYTES = 256 * 1024;

  void addChunk(size_t bytes) {
    chunks_.push_back(next_ = new char[bytes]);
    used_ += room_;
    room_ = bytes;
  }

  std::vector<char*> chunks_;
  char* next_ = nullptr;
  size_t room_ = 0;
  size_t used_ = 0;
};

}  // namespace detail
}  // namespace HadoopPipes

#endif
