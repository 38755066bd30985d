// What one graph and one run may use. The Python package reads these values from here.
#pragma once

#include <cstdint>

namespace algolearn {

inline constexpr std::int64_t kMaxCallDepth = 100'000;
inline constexpr std::int64_t kMaxArrayLength = std::int64_t{1} << 24;
// Live array cells. Saved registers have an allowance of the same size.
inline constexpr std::int64_t kMaxCells = std::int64_t{1} << 26;
// Nodes, instructions and comparisons of a graph together.
inline constexpr std::int64_t kMaxGraphSize = 1'000'000;
// Entries on the stack, and levels of a predicate.
inline constexpr std::int64_t kMaxNesting = 200;

}  // namespace algolearn
