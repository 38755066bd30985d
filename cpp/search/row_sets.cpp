#include "row_sets.hpp"

#include <bit>

#include "lanes.hpp"

namespace algolearn::search {

ALGOLEARN_LANES void count_shared(const Bits* sets, std::int64_t count, std::int64_t words,
                                  const Bits* rows, std::int64_t* shared) {
  for (std::int64_t k = 0; k < count; ++k, sets += words) {
    std::int64_t total = 0;
    for (std::int64_t word = 0; word < words; ++word)
      total += std::popcount(sets[word] & rows[word]);
    shared[k] = total;
  }
}

}  // namespace algolearn::search
