// A set of rows is a string of bits: row r is bit r % 64 of word r / 64.
#pragma once

#include <cstdint>

namespace algolearn::search {

using Bits = std::uint64_t;

// For each of `count` sets of `words` words, how many rows it shares with `rows`.
void count_shared(const Bits* sets, std::int64_t count, std::int64_t words, const Bits* rows,
                  std::int64_t* shared);

}  // namespace algolearn::search
