// How either back end calls the library.
#pragma once

#include "memory.hpp"

namespace algolearn {

// Making an object can fail, so these ops go the way of library functions where they must. The last
// operand of `box` and of `item` is a plain integer.
extern const Function kBox, kItem, kToList;

// Calls the function on the first `count` of the memory's operands, takes its work from the
// cursor's fuel, and collects garbage if that is due. The result must be a slot.
Cause call(const Function& function, std::size_t count, Word& result, const Graph& graph,
           const Code& code, Memory& memory, Cursor& cursor) noexcept;

}  // namespace algolearn
