// Python's module `math`. Python calls the same C library, so the results agree to the last bit.
#include <cmath>
#include <numbers>
#include <numeric>

#include "protocols.hpp"
#include "wide.hpp"

namespace algolearn {
namespace {

__extension__ using Wide = __int128;

// Python refuses a NaN or an infinity that the operands did not already hold.
Value real_result(double result, double x, double y = 0) {
  require(!std::isnan(result) || std::isnan(x) || std::isnan(y), Cause::value);
  require(!std::isinf(result) || !std::isfinite(x) || !std::isfinite(y), Cause::value);
  return Value::real(result);
}

Value whole_result(Heap& heap, Wide result) {
  require(result == static_cast<Word>(result), Cause::overflow);
  return heap.integer(static_cast<Word>(result));
}

Word natural(Value value) {
  require(as_whole(value) >= 0, Cause::value);
  return value.whole();
}

std::uint64_t magnitude(Value value) {
  const auto bits = static_cast<std::uint64_t>(as_whole(value));
  return value.whole() < 0 ? -bits : bits;
}

Value log(Heap&, Operands x) {
  const auto natural_log = [](Value value) {
    return real_result(std::log(as_real(value)), as_real(value)).real();
  };
  if (x.size() == 1) return Value::real(natural_log(x[0]));
  const double top = natural_log(x[0]), bottom = natural_log(x[1]);
  require(bottom != 0, Cause::zero_division);
  return Value::real(top / bottom);
}

Value gcd(Heap& heap, Operands x) {
  std::uint64_t result = 0;
  for (const Value value : x) result = std::gcd(result, magnitude(value));
  return whole_result(heap, result);
}

Value lcm(Heap& heap, Operands x) {
  Value result = Value::small(1);
  for (const Value value : x) {
    const std::uint64_t a = magnitude(result), b = magnitude(value);
    result = whole_result(heap, b == 0 ? 0 : Wide{a / std::gcd(a, b)} * b);
  }
  return result;
}

Value isqrt(Heap& heap, Operands x) {
  const Word number = natural(x[0]);
  auto root = static_cast<Wide>(std::sqrt(static_cast<double>(number))) + 1;
  while (root * root > number) --root;
  return whole_result(heap, root);
}

// n (n - 1) ... down to k factors, each divided by its position for a binomial coefficient.
Value falling_product(Heap& heap, Word n, Word k, bool binomial) {
  if (k > n) return Value::small(0);
  if (binomial) k = std::min(k, n - k);
  Value result = Value::small(1);
  for (Word i = 0; i < k; ++i) {
    result = whole_result(heap, Wide{result.whole()} * (n - i) / (binomial ? i + 1 : 1));
  }
  return result;
}

Value permutations(Heap& heap, Operands x) {
  return falling_product(heap, natural(x[0]), natural(x.back()), false);
}

// The Euclidean norm, correctly rounded as Python's is: the squares are summed in twice the
// precision, and one step of Newton's method mends the root.
Value norm(const std::vector<double>& coordinates) {
  double largest = 0;
  for (const double x : coordinates) largest = std::fmax(largest, std::abs(x));
  if (std::isinf(largest)) return Value::real(largest);
  require(std::ranges::none_of(coordinates, [](double x) { return std::isnan(x); }), Cause::nan);
  if (largest == 0 || coordinates.size() == 1) return Value::real(largest);
  require(largest > 0x1p-1000, Cause::unsupported);
  const int exponent = std::ilogb(largest) + 1;
  double sum = 1, lost = 0;
  const auto add_product = [&](double a, double b) {
    const double product = a * b, total = sum + product;
    lost += std::fma(a, b, -product) + ((sum - total) + product);
    sum = total;
  };
  for (const double x : coordinates)
    add_product(std::ldexp(x, -exponent), std::ldexp(x, -exponent));
  const double root = std::sqrt(sum - 1 + lost);
  add_product(-root, root);
  return Value::real(std::ldexp(root + (sum - 1 + lost) / (2 * root), exponent));
}

Value hypot(Heap&, Operands x) {
  std::vector<double> coordinates;
  for (const Value value : x) coordinates.push_back(as_real(value));
  return norm(coordinates);
}

Value dist(Heap& heap, Operands x) {
  const std::vector<Value> p = items_of(heap, x[0]), q = items_of(heap, x[1]);
  require(p.size() == q.size(), Cause::value);
  std::vector<double> differences;
  for (std::size_t i = 0; i < p.size(); ++i) differences.push_back(as_real(p[i]) - as_real(q[i]));
  return norm(differences);
}

// The last two operands are the relative and the absolute tolerance.
Value is_close(Heap&, Operands x) {
  const double a = as_real(x[0]), b = as_real(x[1]), relative = as_real(x[2]);
  require(!(relative < 0 || as_real(x[3]) < 0), Cause::value);
  if (a == b || std::isinf(a) || std::isinf(b)) return Value::boolean(a == b);
  const double gap = std::abs(b - a);
  return Value::boolean(gap <= std::abs(relative * a) || gap <= std::abs(relative * b) ||
                        gap <= as_real(x[3]));
}

}  // namespace

#define ONE_REAL(name)                                            \
  {"math." #name, 1, 1, 'f', pure, [](Heap&, Operands x) {        \
     return real_result(std::name(as_real(x[0])), as_real(x[0])); \
   }}
#define TWO_REALS(name)                                    \
  {"math." #name, 2, 2, 'f', pure, [](Heap&, Operands x) { \
     const double a = as_real(x[0]), b = as_real(x[1]);    \
     return real_result(std::name(a, b), a, b);            \
   }}
#define TEST(name)         \
  {"math." #name, 1,    1, \
   'b',           pure, [](Heap&, Operands x) { return Value::boolean(std::name(as_real(x[0]))); }}
#define ROUNDED(name)                                                     \
  {"math." #name, 1, 1, 'i', pure, [](Heap& heap, Operands x) {           \
     if (x[0].is_real()) return whole_from(heap, std::name(x[0].real())); \
     return heap.integer(as_whole(x[0]));                                 \
   }}

std::vector<Function> math_functions() {
  using std::numbers::pi;
  // clang-format off
  return {
      ONE_REAL(sqrt), ONE_REAL(fabs), ONE_REAL(exp), ONE_REAL(expm1), ONE_REAL(log2),
      ONE_REAL(log10), ONE_REAL(log1p), ONE_REAL(sin), ONE_REAL(cos), ONE_REAL(tan),
      ONE_REAL(asin), ONE_REAL(acos), ONE_REAL(atan), ONE_REAL(sinh), ONE_REAL(cosh),
      ONE_REAL(tanh), ONE_REAL(erf), TWO_REALS(pow), TWO_REALS(atan2), TWO_REALS(fmod),
      TWO_REALS(copysign), TEST(isnan), TEST(isinf), TEST(isfinite),
      ROUNDED(floor), ROUNDED(ceil), ROUNDED(trunc),
      // clang-format on
      {"math.log", 1, 2, 'f', pure, log},
      {"math.radians", 1, 1, 'f', pure,
       [](Heap&, Operands x) { return Value::real(as_real(x[0]) * (pi / 180)); }},
      {"math.degrees", 1, 1, 'f', pure,
       [](Heap&, Operands x) { return Value::real(as_real(x[0]) * (180 / pi)); }},
      {"math.hypot", 1, kAnyNumber, 'f', pure, hypot},
      {"math.dist", 2, 2, 'f', pure, dist},
      {"is_close", 4, 4, 'b', pure, is_close},
      {"math.gcd", 1, kAnyNumber, 'i', pure, gcd},
      {"math.lcm", 1, kAnyNumber, 'i', pure, lcm},
      {"math.isqrt", 1, 1, 'i', pure, isqrt},
      {"math.factorial", 1, 1, 'i', pure, permutations},
      {"math.perm", 1, 2, 'i', pure, permutations},
      {"math.comb", 2, 2, 'i', pure,
       [](Heap& heap, Operands x) {
         return falling_product(heap, natural(x[0]), natural(x[1]), true);
       }},
      {".is_integer", 1, 1, 'b', pure,
       [](Heap&, Operands x) {
         // An integer has this method only from Python 3.12 on.
         require(x[0].is_real(), x[0].is_whole() ? Cause::unsupported : Cause::type);
         return Value::boolean(std::fmod(x[0].real(), 1) == 0);
       }},
      {".bit_length", 1, 1, 'i', pure,
       [](Heap&, Operands x) { return Value::small(std::bit_width(magnitude(x[0]))); }},
      {".bit_count", 1, 1, 'i', pure,
       [](Heap&, Operands x) {
         const auto bits = WideInteger::of(x[0]).magnitude();
         const auto low = static_cast<std::uint64_t>(bits),
                    high = static_cast<std::uint64_t>(bits >> 64);
         return Value::small(std::popcount(low) + std::popcount(high));
       }},
  };
}

}  // namespace algolearn
