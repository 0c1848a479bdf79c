// Map output grouped by key, waiting for the combiner: an open-addressing hash table over an
// arena. A key's values keep their order, and a value that repeats is only counted.
#ifndef AIOMR_HADOOP_DETAIL_GROUP_TABLE_HH
#define AIOMR_HADOOP_DETAIL_GROUP_TABLE_HH

#include "arena.hh"
#include "base.hh"

namespace HadoopPipes {
namespace detail {

// The value's bytes follow it in memory.
struct ValueRun {
  ValueRun* next;
  uint32_t length;
  uint32_t repeats;

  AIOMR_INLINE char* bytes() { return reinterpret_cast<char*>(this + 1); }
};

// The key's bytes follow it in memory. Its runs form a ring, so `last->next` is the first.
struct KeyGroup {
  ValueRun* last;
  size_t length;

  AIOMR_INLINE char* bytes() { return reinterpret_cast<char*>(this + 1); }
};

class GroupTable {
 public:
  GroupTable() : slots_(new Slot[FIRST_CAPACITY]()) {}
  ~GroupTable() { delete[] slots_; }

  AIOMR_INLINE size_t size() const { return size_; }

  // Each key is charged the four slots that it has just after the table has grown.
  AIOMR_INLINE size_t usedBytes() const { return arena_.usedBytes() + size_ * 4 * sizeof(Slot); }

  // Short records wait in a batch, so that their cache misses overlap.
  AIOMR_HOT void add(const char* key, size_t keyLength, const char* value, size_t valueLength) {
    const uint64_t hash = hashOf(key, keyLength);
    if (keyLength + valueLength > sizeof batch_[0].bytes) {
      insertBatch();
      return insert(hash, key, keyLength, value, valueLength);
    }
    __builtin_prefetch(slots_ + (hash & (capacity_ - 1)));
    Waiting& record = batch_[waiting_++];
    record.hash = hash;
    record.keyLength = static_cast<uint32_t>(keyLength);
    record.valueLength = static_cast<uint32_t>(valueLength);
    memcpy(record.bytes, key, keyLength);
    memcpy(record.bytes + keyLength, value, valueLength);
    if (waiting_ == BATCH_RECORDS) insertBatch();
  }

  // Puts the groups in key order for `groupAt`. Nothing may be added until `clear`.
  AIOMR_HOT void sort() {
    insertBatch();
    Slot* to = slots_;
    for (Slot* from = slots_; from != slots_ + capacity_; ++from) {
      if (from->group) (to++)->group = from->group;
    }
    for (size_t at = 0; at < size_; ++at) slots_[at].tag = prefixOf(groupAt(at));
    // The table is at most half full, so the rest of it is the sort's scratch space.
    sortFrom(56, slots_, slots_ + size_, size_);
  }

  AIOMR_INLINE KeyGroup* groupAt(size_t index) const {
    if (index + 8 < size_) prefetch(slots_[index + 8].group);
    return slots_[index].group;
  }

  void clear() {
    memset(slots_, 0, capacity_ * sizeof(Slot));
    size_ = 0;
    arena_.clear();
  }

 private:
  static const size_t FIRST_CAPACITY = 1024;
  static const size_t BATCH_RECORDS = 64;

  struct Slot {
    uint64_t tag;  // The key's hash; while sorting, its first bytes.
    KeyGroup* group;
  };

  struct Waiting {
    uint64_t hash;
    uint32_t keyLength, valueLength;
    char bytes[112];
  };

  // A short key's first value lies right after it, perhaps in the next cache line.
  static AIOMR_INLINE void prefetch(const KeyGroup* group) {
    __builtin_prefetch(group);
    __builtin_prefetch(reinterpret_cast<const char*>(group) + 48);
  }

  AIOMR_HOT void insertBatch() {
    const Waiting* const end = batch_ + waiting_;
    for (const Waiting* record = batch_; record != end; ++record) {
      size_t at = record->hash & (capacity_ - 1);
      while (slots_[at].group && slots_[at].tag != record->hash) at = (at + 1) & (capacity_ - 1);
      if (slots_[at].group) prefetch(slots_[at].group);
    }
    for (const Waiting* record = batch_; record != end; ++record) {
      insert(record->hash, record->bytes, record->keyLength, record->bytes + record->keyLength,
             record->valueLength);
    }
    waiting_ = 0;
  }

  AIOMR_HOT void insert(uint64_t hash, const char* key, size_t keyLength, const char* value,
                        size_t valueLength) {
    size_t at = hash & (capacity_ - 1);
    for (; slots_[at].group; at = (at + 1) & (capacity_ - 1)) {
      KeyGroup* group = slots_[at].group;
      // No two keys of the same length up to 8 share a hash.
      if (slots_[at].tag == hash && group->length == keyLength &&
          (keyLength <= 8 || memcmp(group->bytes(), key, keyLength) == 0)) {
        return addValue(group, value, valueLength);
      }
    }
    KeyGroup* group = static_cast<KeyGroup*>(arena_.allocate(sizeof(KeyGroup) + keyLength));
    group->length = keyLength;
    memcpy(group->bytes(), key, keyLength);
    group->last = newRun(value, valueLength);
    slots_[at].tag = hash;
    slots_[at].group = group;
    if (++size_ * 2 > capacity_) grow();
  }

  // Differs for any two strings of the same length, which is at most 8.
  static AIOMR_INLINE uint64_t shortWord(const char* bytes, size_t length) {
    if (length >= 4) {
      uint32_t head, tail;
      __builtin_memcpy(&head, bytes, 4);
      __builtin_memcpy(&tail, bytes + length - 4, 4);
      return static_cast<uint64_t>(head) << 32 | tail;
    }
    if (length == 0) return 0;
    const unsigned char* at = reinterpret_cast<const unsigned char*>(bytes);
    return static_cast<uint64_t>(at[0] << 16 | at[length / 2] << 8 | at[length - 1]);
  }

  // One to one.
  static AIOMR_INLINE uint64_t scramble(uint64_t word) {
    word *= 0x9e3779b97f4a7c15ull;
    return word ^ word >> 32;
  }

  static AIOMR_INLINE uint64_t hashOf(const char* key, size_t length) {
    uint64_t hash = length;
    for (; length > 8; key += 8, length -= 8) hash = scramble(hash ^ shortWord(key, 8));
    return scramble(scramble(hash ^ shortWord(key, length)));
  }

  static AIOMR_INLINE uint64_t prefixOf(KeyGroup* group) {
    uint64_t prefix = 0;
    for (size_t at = 0; at < 8 && at < group->length; ++at) {
      prefix |= static_cast<uint64_t>(static_cast<unsigned char>(group->bytes()[at]))
                << (56 - 8 * at);
    }
    return prefix;
  }

  AIOMR_HOT static int compare(const void* leftSlot, const void* rightSlot) {
    const Slot& left = *static_cast<const Slot*>(leftSlot);
    const Slot& right = *static_cast<const Slot*>(rightSlot);
    if (left.tag != right.tag) return left.tag < right.tag ? -1 : 1;
    const bool shorter = left.group->length < right.group->length;
    const int order =
        memcmp(left.group->bytes(), right.group->bytes(), (shorter ? left : right).group->length);
    return order != 0 ? order : shorter ? -1 : left.group != right.group;
  }

  // A radix sort on the prefixes, from the byte at `shift` down.
  AIOMR_HOT static void sortFrom(int shift, Slot* slots, Slot* scratch, size_t count) {
    if (count < 32 || shift < 0) return qsort(slots, count, sizeof(Slot), compare);
    size_t next[257] = {};
    for (size_t at = 0; at < count; ++at) ++next[(slots[at].tag >> shift & 255) + 1];
    for (size_t byte = 1; byte < 256; ++byte) next[byte] += next[byte - 1];
    for (size_t at = 0; at < count; ++at) scratch[next[slots[at].tag >> shift & 255]++] = slots[at];
    memcpy(slots, scratch, count * sizeof(Slot));
    for (size_t byte = 0, start = 0; byte < 256; start = next[byte++]) {
      if (next[byte] - start > 1) sortFrom(shift - 8, slots + start, scratch, next[byte] - start);
    }
  }

  AIOMR_INLINE ValueRun* newRun(const char* value, size_t length) {
    if (length > 0x7fffffff) throw HadoopUtils::Error("A value must be smaller than 2 GiB");
    ValueRun* run = static_cast<ValueRun*>(arena_.allocate(sizeof(ValueRun) + length));
    run->next = run;
    run->length = static_cast<uint32_t>(length);
    run->repeats = 1;
    memcpy(run->bytes(), value, length);
    return run;
  }

  AIOMR_INLINE void addValue(KeyGroup* group, const char* value, size_t length) {
    ValueRun* last = group->last;
    if (last->length == length && last->repeats != 0xffffffffu &&
        (length == 1 ? *last->bytes() == *value : memcmp(last->bytes(), value, length) == 0)) {
      ++last->repeats;
      return;
    }
    ValueRun* run = newRun(value, length);
    run->next = last->next;
    group->last = last->next = run;
  }

  AIOMR_HOT void grow() {
    const size_t capacity = 2 * capacity_;
    Slot* slots = new Slot[capacity]();
    for (const Slot* old = slots_; old != slots_ + capacity_; ++old) {
      if (!old->group) continue;
      size_t at = old->tag & (capacity - 1);
      while (slots[at].group) at = (at + 1) & (capacity - 1);
      slots[at] = *old;
    }
    delete[] slots_;
    slots_ = slots;
    capacity_ = capacity;
  }

  Arena arena_;
  Slot* slots_;
  size_t capacity_ = FIRST_CAPACITY;
  size_t size_ = 0;
  Waiting batch_[BATCH_RECORDS];
  size_t waiting_ = 0;
};

}  // namespace detail
}  // namespace HadoopPipes

#endif
