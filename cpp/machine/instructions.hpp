// The instruction set of the sorting algebra (thesis 2.5.1), listed once.
#pragma once

#include <cstdint>
#include <string_view>

// X(name, argument, pops, pushes, pure)
//
// `pops` and `pushes` list stack entries from the bottom up: i is an integer, a is an array, r is
// whatever the named register holds, and * is anything. A pure instruction changes nothing but the
// stack, so a property may use it.
// clang-format off
#define ALGOLEARN_INSTRUCTIONS(X)              \
  X(push,       constant, "",    "i", true)    \
  X(pop,        none,     "*",   "",  true)    \
  X(load,       reg,      "",    "r", true)    \
  X(store,      reg,      "r",   "",  false)   \
  X(add,        none,     "ii",  "i", true)    \
  X(subtract,   none,     "ii",  "i", true)    \
  X(multiply,   none,     "ii",  "i", true)    \
  X(divide,     none,     "ii",  "i", true)    \
  X(modulo,     none,     "ii",  "i", true)    \
  X(minimum,    none,     "ii",  "i", true)    \
  X(maximum,    none,     "ii",  "i", true)    \
  X(negate,     none,     "i",   "i", true)    \
  X(absolute,   none,     "i",   "i", true)    \
  X(length,     none,     "a",   "i", true)    \
  X(smallest,   none,     "a",   "i", true)    \
  X(largest,    none,     "a",   "i", true)    \
  X(load_cell,  none,     "ai",  "i", true)    \
  X(store_cell, none,     "iai", "",  false)   \
  X(allocate,   none,     "ii",  "a", false)   \
  X(require,    cause,    "i",   "",  true)    \
  X(depth,      none,     "",    "i", true)    \
  X(save,       file,     "",    "",  false)   \
  X(restore,    file,     "",    "",  false)

// Everything that can stop a run early.
#define ALGOLEARN_CAUSES(X)                                                  \
  X(none) X(overflow) X(zero_division) X(index) X(empty_array) X(unbound)    \
  X(zero_step) X(no_value) X(unsaved_file) X(step_limit) X(depth_limit)      \
  X(length_limit) X(memory_limit)
// clang-format on

namespace algolearn {

enum class Opcode : std::uint8_t {
#define X(name, ...) name,
  ALGOLEARN_INSTRUCTIONS(X)
#undef X
};

enum class Cause : std::uint8_t {
#define X(name) name,
  ALGOLEARN_CAUSES(X)
#undef X
};

enum class Argument : std::uint8_t { none, constant, reg, file, cause };

struct Signature {
  std::string_view name;
  Argument argument;
  std::string_view pops, pushes;
  bool pure;
};

inline constexpr Signature kSignatures[] = {
#define X(name, argument, pops, pushes, pure) {#name, Argument::argument, pops, pushes, pure},
    ALGOLEARN_INSTRUCTIONS(X)
#undef X
};

inline constexpr std::string_view kCauseNames[] = {
#define X(name) #name,
    ALGOLEARN_CAUSES(X)
#undef X
};

constexpr const Signature& signature(Opcode opcode) {
  return kSignatures[static_cast<int>(opcode)];
}

// Thrown when a run cannot go on.
struct Fault {
  Cause cause;
  int site;                 // The caller's number for a source line.
  std::int64_t value = 0;   // The index, length or limit at fault.
  std::int64_t length = 0;  // For a bad index, the length of the array.
};

}  // namespace algolearn
