// What one graph and one run may use. The Python package reads these values from here.
#pragma once

#include <cstdint>

namespace algolearn {

inline constexpr std::int64_t kMaxCallDepth = 100'000;
inline constexpr std::int64_t kMaxArrayLength = std::int64_t{1} << 24;
// Live cells of the heap. Saved registers have an allowance of the same size.
inline constexpr std::int64_t kMaxCells = std::int64_t{1} << 26;
// Cells that one call of the library may touch. Steps are checked only between calls.
inline constexpr std::int64_t kMaxWork = std::int64_t{1} << 30;
// Nodes, instructions and comparisons of a graph together.
inline constexpr std::int64_t kMaxGraphSize = 1'000'000;
// Entries on the stack, levels of a predicate, and containers within containers.
inline constexpr std::int64_t kMaxNesting = 200;

}  // namespace algolearn
