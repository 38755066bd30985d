// Terms and atoms are told apart by 64-bit hashes of their values alone. A collision would only
// lose a candidate, since whatever a search proposes is checked in full.
#pragma once

#include <cstdint>
#include <vector>

namespace algolearn::search {

using Hash = std::uint64_t;

// The output function of SplitMix64.
constexpr Hash mixed(Hash x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Gives each hash a number, by open addressing. The hashes must be well mixed.
class HashTable {
 public:
  static constexpr std::int32_t kAbsent = -1;

  explicit HashTable(std::size_t expected = 0) {
    std::size_t size = 256;
    while (size < 2 * expected) size *= 2;
    slots_.resize(size);
  }

  std::int32_t find(Hash hash) const { return slots_[place(hash)].number; }

  // The hash's number. If that is kAbsent, the caller must set it.
  std::int32_t& operator[](Hash hash) {
    if (2 * used_ > slots_.size()) grow();
    Slot& slot = slots_[place(hash)];
    used_ += slot.number == kAbsent;
    slot.hash = hash;
    return slot.number;
  }

  // Whether the hash is new.
  bool insert(Hash hash) {
    std::int32_t& number = (*this)[hash];
    const bool absent = number == kAbsent;
    number = 0;
    return absent;
  }

 private:
  struct Slot {
    Hash hash = 0;
    std::int32_t number = kAbsent;
  };

  std::size_t place(Hash hash) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t k = hash & mask;
    while (slots_[k].number != kAbsent && slots_[k].hash != hash) k = (k + 1) & mask;
    return k;
  }

  void grow() {
    std::vector<Slot> old(4 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.number != kAbsent) slots_[place(slot.hash)] = slot;
    }
  }

  std::vector<Slot> slots_;
  std::size_t used_ = 0;
};

}  // namespace algolearn::search
