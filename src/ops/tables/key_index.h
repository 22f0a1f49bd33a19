#pragma once

#include <absl/numeric/int128.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/weight_arena.h"

namespace fuseline::ops {

// Finds the number of a table's entry from the hash of its key, by linear probing. It holds no keys
// and takes 16 bytes for each entry. A search reads one cache line of it, which can be fetched
// ahead; a general hash map would not let its caller overlap the misses of many searches.
class KeyIndex {
 public:
  static constexpr std::int64_t kAbsent = -1;

  // In an index of a file, every entry lies fewer slots than this from where its search starts. The
  // longest such distance among a billion random keys is about 100.
  static constexpr std::int64_t kMostStoredProbes = 256;

  explicit KeyIndex(std::int64_t capacity = 0)
      : slot_count_(2 * capacity + 1),
        memory_(allocate_lasting(slot_count_ * static_cast<std::int64_t>(sizeof(Slot)))),
        slots_(reinterpret_cast<Slot*>(memory_.mutable_bytes())) {
    std::fill_n(slots_, slot_count_, kFree);
  }

  // Over the uint64 slots of a file, which may hold anything. Nothing may be inserted.
  KeyIndex(Tensor slots, std::int64_t entries)
      : slot_count_(slots.size()),
        memory_(std::move(slots)),
        slots_(memory_.mutable_data<Slot>().data()),
        most_probes_(kMostStoredProbes),
        entry_limit_(entries) {}

  Tensor slots() const {
    return Tensor::borrow(DType::kUInt64, {slot_count_}, slots_, std::make_shared<Tensor>(memory_));
  }
  // How many entries may be inserted.
  std::int64_t capacity() const { return slot_count_ / 2; }
  std::int64_t memory_bytes() const { return memory_.size(); }

  [[gnu::always_inline]] void prefetch(std::uint64_t hash) const {
    __builtin_prefetch(slots_ + home(hash));
  }

  // The first entry with such a hash for which has_key(entry) holds.
  template <typename HasKey>
  std::int64_t find(std::uint64_t hash, const HasKey& has_key) const {
    std::int64_t at = home(hash);
    for (std::int64_t probes = 0; probes < most_probes_ && slots_[at] != kFree; ++probes) {
      const Slot slot = slots_[at];
      const std::uint64_t entry = (slot >> kTagBits) - 1;
      if (((slot ^ hash) & kTagMask) == 0 && entry < entry_limit_ && has_key(entry)) return entry;
      at = after(at);
    }
    return kAbsent;
  }

  // Returns how many slots it passed over.
  std::int64_t insert(std::uint64_t hash, std::int64_t entry) {
    std::int64_t at = home(hash);
    std::int64_t passed = 0;
    for (; slots_[at] != kFree; ++passed) at = after(at);
    slots_[at] = static_cast<Slot>(entry + 1) << kTagBits | (hash & kTagMask);
    return passed;
  }

 private:
  // One more than the entry, above the low bits of its hash. The high bits choose the slot.
  using Slot = std::uint64_t;
  static constexpr Slot kFree = 0;
  static constexpr unsigned kTagBits = 24;
  static constexpr Slot kTagMask = (Slot{1} << kTagBits) - 1;

  std::int64_t home(std::uint64_t hash) const {
    return static_cast<std::int64_t>(absl::Uint128High64(absl::uint128(hash) * slot_count_));
  }
  std::int64_t after(std::int64_t at) const { return at + 1 == slot_count_ ? 0 : at + 1; }

  std::int64_t slot_count_;
  Tensor memory_;
  Slot* slots_;
  std::int64_t most_probes_ = slot_count_;
  std::uint64_t entry_limit_ = slot_count_;
};

}  // namespace fuseline::ops
