// The two kinds of value: 64-bit integers that follow Python's arithmetic or fail, and arrays.
#pragma once

#include <algorithm>
#include <cstdint>

#include "instructions.hpp"

namespace algolearn {

using Value = std::int64_t;

// An array is a value too: its length above its first position in the heap. Zero is the empty
// array.
constexpr Value make_array(std::int64_t first, std::int64_t length) {
  return length == 0 ? 0 : length << 32 | first;
}
constexpr std::int64_t first_of(Value array) { return array & 0xffffffff; }
constexpr std::int64_t length_of(Value array) { return array >> 32; }

// Turns Python's index, which may count from the end, into a position. False if out of range.
constexpr bool resolve_index(Value& index, std::int64_t length) {
  if (index < -length || index >= length) return false;
  if (index < 0) index += length;
  return true;
}

#define ALGOLEARN_BINARY(X) X(add) X(subtract) X(multiply) X(divide) X(modulo) X(minimum) X(maximum)
#define ALGOLEARN_UNARY(X) X(negate) X(absolute) X(length)

// Each operation stores its result and returns Cause::none, or returns why there is no result.
namespace arithmetic {

constexpr Cause overflow_if(bool overflowed) { return overflowed ? Cause::overflow : Cause::none; }

inline Cause add(Value a, Value b, Value& out) {
  return overflow_if(__builtin_add_overflow(a, b, &out));
}
inline Cause subtract(Value a, Value b, Value& out) {
  return overflow_if(__builtin_sub_overflow(a, b, &out));
}
inline Cause multiply(Value a, Value b, Value& out) {
  return overflow_if(__builtin_mul_overflow(a, b, &out));
}
inline Cause negate(Value a, Value& out) { return subtract(0, a, out); }

// A 32-bit division is several times faster than a 64-bit one on many x86 cores.
constexpr bool both_small(Value a, Value b) { return static_cast<std::uint64_t>(a | b) >> 32 == 0; }

inline Cause divide(Value a, Value b, Value& out) {
  if (b == 0) return Cause::zero_division;
  if (b == -1) return negate(a, out);
  if (both_small(a, b)) {
    out = static_cast<std::uint32_t>(a) / static_cast<std::uint32_t>(b);
  } else {
    out = a / b - (a % b != 0 && (a < 0) != (b < 0));
  }
  return Cause::none;
}

inline Cause modulo(Value a, Value b, Value& out) {
  if (b == 0) return Cause::zero_division;
  if (both_small(a, b)) {
    out = static_cast<std::uint32_t>(a) % static_cast<std::uint32_t>(b);
  } else {
    const Value rest = b == -1 ? 0 : a % b;
    out = rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
  return Cause::none;
}

inline Cause minimum(Value a, Value b, Value& out) {
  out = std::min(a, b);
  return Cause::none;
}
inline Cause maximum(Value a, Value b, Value& out) {
  out = std::max(a, b);
  return Cause::none;
}
inline Cause absolute(Value a, Value& out) { return a < 0 ? negate(a, out) : add(a, 0, out); }
inline Cause length(Value array, Value& out) {
  out = length_of(array);
  return Cause::none;
}

inline Cause extreme(const Value* heap, Value array, bool largest, Value& out) {
  if (length_of(array) == 0) return Cause::empty_array;
  const Value* begin = heap + first_of(array);
  const Value* end = begin + length_of(array);
  out = largest ? *std::max_element(begin, end) : *std::min_element(begin, end);
  return Cause::none;
}

}  // namespace arithmetic
}  // namespace algolearn
