// A set of rows is a string of bits: row r is bit r % 64 of word r / 64.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace algolearn::search {

using Bits = std::uint64_t;
using RowSet = std::vector<Bits>;

constexpr std::int64_t words_for(std::int64_t rows) { return (rows + 63) / 64; }
inline bool has(const Bits* set, std::int64_t row) { return set[row / 64] >> row % 64 & 1; }

template <class Test>
RowSet rows_where(std::int64_t rows, const Test& test) {
  RowSet set(words_for(rows));
  for (std::int64_t row = 0; row < rows; ++row) set[row / 64] |= Bits{test(row)} << row % 64;
  return set;
}

inline std::int64_t count(const RowSet& set) {
  std::int64_t total = 0;
  for (const Bits word : set) total += std::popcount(word);
  return total;
}

inline RowSet without(RowSet set, const Bits* other) {
  for (Bits& word : set) word &= ~*other++;
  return set;
}

inline bool is_within(const RowSet& set, const Bits* other) {
  for (const Bits word : set) {
    if (word & ~*other++) return false;
  }
  return true;
}

// For each of `count` sets of `words` words, how many rows it shares with `rows`. With `chosen`,
// the sets are those at these positions.
void count_shared(const Bits* sets, std::int64_t count, std::int64_t words, const Bits* rows,
                  std::int64_t* shared, const std::int32_t* chosen = nullptr);

// The rows on which x is less than y, greater, and equal.
void compare(const double* x, const double* y, std::int64_t rows, Bits* less, Bits* greater,
             Bits* equal);

}  // namespace algolearn::search
