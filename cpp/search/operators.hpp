// What each operator makes of numbers. The names are those of the library; what an operator costs
// and how it is spelled stand in `synthesis/operators.py`.
//
// All rows are first worked out on doubles, in vector lanes. That is exact for reals, and for
// integers below 2**53. A row with a larger integer is done again, by the machine's definitions.
// Where Python would raise an exception there is no value.
#pragma once

#include <string_view>

#include "values.hpp"

// clang-format off
#define ALGOLEARN_ON_NUMBERS(X)                                                             \
  ALGOLEARN_BINARY(X) X(true_divide) X(power) X(gcd)                                        \
  X(negate) X(absolute) X(square) X(sqrt) X(whole_sqrt) X(truncate) X(ceil) X(round)
#define ALGOLEARN_ON_OBJECTS(X)                                                             \
  X(load_cell) X(length) X(ord) X(largest) X(smallest) X(sum) X(parse)
#define ALGOLEARN_OPERATORS(X) ALGOLEARN_ON_NUMBERS(X) ALGOLEARN_ON_OBJECTS(X) X(leaf) X(constant)
// clang-format on

namespace algolearn::search {

enum class Operator : std::uint8_t {
#define X(name) name,
  ALGOLEARN_OPERATORS(X)
#undef X
};

inline constexpr std::string_view kOperatorNames[] = {
#define X(name) #name,
    ALGOLEARN_OPERATORS(X)
#undef X
};

constexpr bool takes_two_numbers(Operator op) { return op <= Operator::gcd; }
constexpr bool takes_numbers(Operator op) { return op < Operator::load_cell; }

constexpr bool commutes(Operator op) {
  using enum Operator;
  return op == add || op == multiply || op == minimum || op == maximum || op == bit_and ||
         op == bit_or || op == bit_xor || op == gcd;
}

// Whether the result is a float, given whether an operand is one.
constexpr bool gives_real(Operator op, bool real) {
  using enum Operator;
  return op == true_divide || op == sqrt || (real && op < whole_sqrt);
}

// An operator on one number ignores `y`.
Value apply(Operator op, Value x, Value y, bool real = false);
void apply(Operator op, Column x, Column y, Cells& out);

// By the machine's definitions. Where `valid` is false, Python raises or passes 64 bits.
void on_integers(Operator op, const Word* x, const Word* y, Index count, Word* out, bool* valid);

// On the nearest doubles alone. Returns whether an operand or a result is wide.
bool approximate(Operator op, const double* x, const double* y, Index count, double* out);

}  // namespace algolearn::search
