// Integers that need more than 64 bits: unsigned words, and products on their way to a mask.
//
// They are a type of their own, which only the functions named `wide_...` make. So the compiler
// knows where one may be, and all other arithmetic keeps to plain words.
#pragma once

#include <string>

#include "protocols.hpp"

namespace algolearn {

// Any integer from -2**128 to below 2**128, in two's complement.
struct WideInteger {
  __extension__ using Bits = unsigned __int128;

  // The value must be an integer of any size, or a truth value.
  static WideInteger of(Value value);
  Value value(Heap& heap) const;

  // Faults for -2**128.
  Bits magnitude() const;
  std::string text(int base) const;

  Bits bits = 0;
  bool negative = false;
};

// Of two integers, one of which is wide.
Order order_wide(Value a, Value b);

}  // namespace algolearn
