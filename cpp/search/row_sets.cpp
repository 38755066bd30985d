#include "row_sets.hpp"

#include <algorithm>
#include <array>

#include "lanes.hpp"

namespace algolearn::search {
namespace {

constexpr auto kBit = [] {
  std::array<Bits, 64> bits{};
  for (int k = 0; k < 64; ++k) bits[k] = Bits{1} << k;
  return bits;
}();

inline void compare_word(const double* x, const double* y, std::int64_t rows, Bits& less,
                         Bits& greater, Bits& equal) {
  Bits at_most = 0, at_least = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    const Bits bit = kBit[row];
    at_most |= x[row] <= y[row] ? bit : 0;
    at_least |= x[row] >= y[row] ? bit : 0;
  }
  less = at_most & ~at_least;
  greater = at_least & ~at_most;
  equal = at_most & at_least;
}

}  // namespace

ALGOLEARN_LANES void count_shared(const Bits* sets, std::int64_t count, std::int64_t words,
                                  const Bits* rows, std::int64_t* shared,
                                  const std::int32_t* chosen) {
  for (std::int64_t k = 0; k < count; ++k) {
    const Bits* const set = sets + words * (chosen ? chosen[k] : k);
    std::int64_t total = 0;
    for (std::int64_t word = 0; word < words; ++word)
      total += std::popcount(set[word] & rows[word]);
    shared[k] = total;
  }
}

ALGOLEARN_LANES void compare(const double* x, const double* y, std::int64_t rows, Bits* less,
                             Bits* greater, Bits* equal) {
  // A loop of a fixed length is unrolled.
  for (; rows >= 64; rows -= 64, x += 64, y += 64)
    compare_word(x, y, 64, *less++, *greater++, *equal++);
  if (rows > 0) compare_word(x, y, rows, *less, *greater, *equal);
}

}  // namespace algolearn::search
