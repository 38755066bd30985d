// How either back end calls the library.
#pragma once

#include "memory.hpp"

namespace algolearn {

// Making an object can fail, so these ops go the way of library functions where they must. The last
// operand of `box` and of `item` is a plain integer.
extern const Function kBox, kItem, kToList;

// Filling or scanning this many cells counts as a step.
inline constexpr std::uint64_t kCellsPerStep = 16;

// Calls the function on the first `count` of the memory's operands, and takes its work from the
// fuel. The result must be a slot, since a collection may follow.
[[gnu::always_inline]] inline Cause call(const Function& function, std::size_t count, Word& result,
                                         Memory& memory, Fault& fault) noexcept {
  Value value;
  memory.heap.work = 0;
  const Cause cause = invoke(function, memory.heap, {memory.operands.data(), count}, value, fault);
  if (cause != Cause::none) return cause;
  result = value.bits();
  memory.fuel -= static_cast<std::int64_t>(memory.heap.work / kCellsPerStep);
  return Cause::none;
}

}  // namespace algolearn
