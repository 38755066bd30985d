// Why a run stops early.
#pragma once

#include <cstdint>
#include <string_view>

// clang-format off
#define ALGOLEARN_CAUSES(X)                                                        \
  X(none) X(overflow) X(zero_division) X(index) X(key) X(type) X(value)            \
  X(empty_array) X(unbound) X(zero_step) X(raised) X(assertion) X(changed)         \
  X(constant) X(nan) X(set_order) X(unsupported) X(unsaved_file) X(step_limit)     \
  X(depth_limit) X(length_limit) X(memory_limit) X(nesting_limit) X(cache_full)
// clang-format on

namespace algolearn {

enum class Cause : std::uint8_t {
#define X(name) name,
  ALGOLEARN_CAUSES(X)
#undef X
};

inline constexpr std::string_view kCauseNames[] = {
#define X(name) #name,
    ALGOLEARN_CAUSES(X)
#undef X
};

struct Fault {
  Cause cause = Cause::none;
  std::int64_t value = 0;   // The index, length or limit at fault.
  std::int64_t length = 0;  // For a bad index, the length of the list.
  int site = 0;             // The caller's number for a source line.
};

}  // namespace algolearn
