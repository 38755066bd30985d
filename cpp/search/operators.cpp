#include "operators.hpp"

#include <numeric>

#include "lanes.hpp"

namespace algolearn::search {
namespace {

using enum Operator;

// Whether a double is surely just one integer.
inline bool is_narrow_integer(double x) { return (x == std::floor(x)) & (std::abs(x) < 0x1p53); }
inline Word narrow_word(double x) { return static_cast<Word>(is_narrow_integer(x) ? x : 0); }

inline double on_integers(double x, double y, Word result) {
  return (is_narrow_integer(x) & is_narrow_integer(y)) ? static_cast<double>(result) : kNaN;
}

inline double two_to(double x) {
  const bool valid = (x >= 0) & (x < 1000) & (x == std::floor(x));
  const Word exponent = static_cast<Word>(valid ? x : 0) + 1023;
  return valid ? std::bit_cast<double>(exponent << 52) : kNaN;
}

// A quotient may have been rounded up to a whole number, which the remainder's sign shows.
inline double floor_quotient(double x, double y) {
  const double quotient = std::floor(x / (y == 0 ? kNaN : y));
  const double rest = std::fma(-quotient, y, x);
  return quotient - ((y > 0 ? rest : -rest) < 0 ? 1 : 0);
}

inline double remainder_of(double x, double y) {
  const double quotient = floor_quotient(x, y);
  return std::abs(quotient) < 0x1p53 ? std::fma(-quotient, y, x) : kNaN;
}

// By squaring, for exponents from 0 to 64.
inline double whole_power(double x, double y) {
  const bool valid = (y >= 0) & (y <= 64) & (y == std::floor(y)) & (x == x);
  const Word exponent = static_cast<Word>(valid ? y : 0);
  double result = 1;
#pragma GCC unroll 7
  for (int bit = 0; bit < 7; ++bit, x *= x) result *= (exponent >> bit & 1) ? x : 1;
  return valid ? result : kNaN;
}

template <Operator op>
inline double on_doubles(double x, double y) {
  switch (op) {
      // clang-format off
    case add:         return x + y;
    case subtract:    return x - y;
    case multiply:    return x * y;
    case divide:      return floor_quotient(x, y);
    case modulo:      return remainder_of(x, y);
    case minimum:     return y != y ? y : y < x ? y : x;
    case maximum:     return y != y ? y : y > x ? y : x;
    case bit_and:     return on_integers(x, y, narrow_word(x) & narrow_word(y));
    case bit_or:      return on_integers(x, y, narrow_word(x) | narrow_word(y));
    case bit_xor:     return on_integers(x, y, narrow_word(x) ^ narrow_word(y));
    case shift_left:  return is_whole(x) ? x * two_to(y) : kNaN;
    case shift_right: return is_whole(x) ? std::floor(x / two_to(y)) : kNaN;
    case true_divide: return x / (y == 0 ? kNaN : y);
    case power:       return whole_power(x, y);
    case gcd:         return on_integers(x, y, std::gcd(narrow_word(x), narrow_word(y)));
    case negate:      return -x;
    case absolute:    return std::abs(x);
    case square:      return x * x;
    case sqrt:        return std::sqrt(x);
    case whole_sqrt:  return x < kInfinity ? std::trunc(std::sqrt(x)) : kNaN;
    case truncate:    return std::abs(x) < kInfinity ? std::trunc(x) : kNaN;
    case ceil:        return std::abs(x) < kInfinity ? std::ceil(x) : kNaN;
    case round:       return std::abs(x) < kInfinity ? std::nearbyint(x) : kNaN;
    default:          return kNaN;
      // clang-format on
  }
}

template <Operator op>
inline bool in_lanes(const double* __restrict x, const double* __restrict y, Index count,
                     double* __restrict out) {
  Word wide = 0;
  for (Index k = 0; k < count; ++k) {
    out[k] = on_doubles<op>(x[k], y[k]);
    wide |= (is_wide(x[k]) | is_wide(y[k]) | is_wide(out[k])) ? 1 : 0;
  }
  return wide != 0;
}

Cause on_words(Operator op, Word x, Word y, Word& out) {
  switch (op) {
#define X(name) \
  case name:    \
    return integers::name(x, y, out);
    ALGOLEARN_BINARY(X)
#undef X
    case square:
      return integers::multiply(x, x, out);
    case power:
      if (y < 0 || y > 64) return Cause::unsupported;
      for (out = 1; y > 0; --y) {
        if (integers::multiply(out, x, out) != Cause::none) return Cause::overflow;
      }
      return Cause::none;
    case gcd:
      while (y != 0) {
        integers::modulo(x, y, x);
        std::swap(x, y);
      }
      return integers::absolute(x, out);
    default:
      return Cause::unsupported;
  }
}

// For a row with a wide integer, on which the doubles gave `near`.
Value exactly(Operator op, Value x, Value y, double near) {
  if (!takes_two_numbers(op)) y = x;
  const bool needs_low_bits = op == modulo || (op >= bit_and && op <= bit_xor) || op == gcd;
  if (!x.is_number() || !y.is_number() || (near != near && !needs_low_bits)) return {};
  if (op == minimum || op == maximum) return (op == minimum ? y < x : y > x) ? y : x;
  if (op == true_divide || op == sqrt || op == whole_sqrt) return {near, 0};
  if (op >= truncate) return x;
  const auto a = x.whole(), b = y.whole();
  if (a && b) {
    // These hold unsigned 64-bit values too.
    if (op == add || op == subtract) return Value::integer(op == add ? *a + *b : *a - *b);
    if (op == negate || op == absolute) return Value::integer(op == negate || *a < 0 ? -*a : *a);
    Word result = 0;
    if (x.word() && y.word() && on_words(op, *x.word(), *y.word(), result) == Cause::none) {
      return Value::integer(result);
    }
  } else if (!x.is_rough() && !y.is_rough() && !(is_whole(x.near) && is_whole(y.near))) {
    return {near, 0};  // An operand is a real.
  }
  // What is left is known only roughly, which is of no use where digits cancel.
  if (needs_low_bits || std::isinf(near)) return {};
  if (is_wide(near)) return {near, kRough};
  return op != add && op != subtract && near == 0 ? Value{0, 0} : Value{};
}

// Python takes a real's power from the C library, which rounds only once.
double real_power(double x, double y, double near) { return near == near ? std::pow(x, y) : near; }

}  // namespace

ALGOLEARN_LANES bool approximate(Operator op, const double* x, const double* y, Index count,
                                 double* out) {
  switch (op) {
#define X(name) \
  case name:    \
    return in_lanes<name>(x, y, count, out);
    ALGOLEARN_ON_NUMBERS(X)
#undef X
    default:
      return false;
  }
}

void on_integers(Operator op, const Word* x, const Word* y, Index count, Word* out, bool* valid) {
  for (Index k = 0; k < count; ++k) valid[k] = on_words(op, x[k], y[k], out[k] = 0) == Cause::none;
}

Value apply(Operator op, Value x, Value y, bool real) {
  double near = kNaN;
  const bool wide = approximate(op, &x.near, &y.near, 1, &near);
  if (real) return {op == power ? real_power(x.near, y.near, near) : near, 0};
  return wide ? exactly(op, x, y, near) : Value{near, 0};
}

void apply(Operator op, Column x, Column y, Cells& out) {
  const bool real = x.real || y.real;
  out.reset(gives_real(op, real));
  double* const near = out.near();
  const bool wide = approximate(op, x.near, y.near, out.rows(), near);
  if (real ? op != power : !wide) return;
  for (Index row = 0; row < out.rows(); ++row) {
    if (real) {
      near[row] = real_power(x.near[row], y.near[row], near[row]);
    } else if (is_wide(x.near[row]) || is_wide(y.near[row]) || is_wide(near[row])) {
      out.set(row, exactly(op, x[row], y[row], near[row]));
    }
  }
}

}  // namespace algolearn::search
