// Python's arithmetic on 64-bit integers. Each operation stores its result and returns
// Cause::none, or returns why there is no result.
#pragma once

#include <algorithm>

#include "faults.hpp"

// clang-format off
#define ALGOLEARN_BINARY(X)                                                  \
  X(add) X(subtract) X(multiply) X(divide) X(modulo) X(minimum) X(maximum)   \
  X(bit_and) X(bit_or) X(bit_xor) X(shift_left) X(shift_right)
#define ALGOLEARN_UNARY(X) X(negate) X(absolute) X(invert)
// clang-format on

namespace algolearn {

// The content of a register or a cell: an integer, or the bits of a Value.
using Word = std::int64_t;

namespace integers {

constexpr Cause overflow_if(bool overflowed) { return overflowed ? Cause::overflow : Cause::none; }
constexpr Cause give(Word result, Word& out) {
  out = result;
  return Cause::none;
}

inline Cause add(Word a, Word b, Word& out) {
  return overflow_if(__builtin_add_overflow(a, b, &out));
}
inline Cause subtract(Word a, Word b, Word& out) {
  return overflow_if(__builtin_sub_overflow(a, b, &out));
}
inline Cause multiply(Word a, Word b, Word& out) {
  return overflow_if(__builtin_mul_overflow(a, b, &out));
}
inline Cause negate(Word a, Word& out) { return subtract(0, a, out); }
inline Cause absolute(Word a, Word& out) { return a < 0 ? negate(a, out) : give(a, out); }

// A 32-bit division is several times faster than a 64-bit one on many x86 cores.
constexpr bool both_small(Word a, Word b) { return static_cast<std::uint64_t>(a | b) >> 32 == 0; }

inline Cause divide(Word a, Word b, Word& out) {
  if (b == 0) return Cause::zero_division;
  if (b == -1) return negate(a, out);
  if (both_small(a, b)) {
    return give(static_cast<std::uint32_t>(a) / static_cast<std::uint32_t>(b), out);
  }
  return give(a / b - (a % b != 0 && (a < 0) != (b < 0)), out);
}

inline Cause modulo(Word a, Word b, Word& out) {
  if (b == 0) return Cause::zero_division;
  if (both_small(a, b)) {
    return give(static_cast<std::uint32_t>(a) % static_cast<std::uint32_t>(b), out);
  }
  const Word rest = b == -1 ? 0 : a % b;
  return give(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, out);
}

inline Cause minimum(Word a, Word b, Word& out) { return give(std::min(a, b), out); }
inline Cause maximum(Word a, Word b, Word& out) { return give(std::max(a, b), out); }
inline Cause bit_and(Word a, Word b, Word& out) { return give(a & b, out); }
inline Cause bit_or(Word a, Word b, Word& out) { return give(a | b, out); }
inline Cause bit_xor(Word a, Word b, Word& out) { return give(a ^ b, out); }
inline Cause invert(Word a, Word& out) { return give(~a, out); }

inline Cause shift_left(Word a, Word bits, Word& out) {
  if (bits < 0) return Cause::value;
  if (bits > 63) return a == 0 ? give(0, out) : Cause::overflow;
  out = a << bits;
  return overflow_if(out >> bits != a);
}

inline Cause shift_right(Word a, Word bits, Word& out) {
  return bits < 0 ? Cause::value : give(a >> std::min<Word>(bits, 63), out);
}

}  // namespace integers
}  // namespace algolearn
