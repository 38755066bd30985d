#include "wide.hpp"

#include <algorithm>
#include <array>
#include <functional>

namespace algolearn {
namespace {

using Bits = WideInteger::Bits;
constexpr Word kBits = 128;

WideInteger with_sign(Bits magnitude, bool negative) {
  return {negative ? -magnitude : magnitude, negative && magnitude != 0};
}

WideInteger sum(WideInteger a, WideInteger b, bool carry) {
  const Bits bits = a.bits + b.bits + carry;
  const int top = (carry ? bits <= a.bits : bits < a.bits) - a.negative - b.negative;
  require(top == 0 || top == -1, Cause::overflow);
  return {bits, top < 0};
}

WideInteger plus(WideInteger a, WideInteger b) { return sum(a, b, false); }
WideInteger minus(WideInteger a, WideInteger b) { return sum(a, {~b.bits, !b.negative}, true); }

WideInteger times(WideInteger a, WideInteger b) {
  Bits product = 0;
  require(!__builtin_mul_overflow(a.magnitude(), b.magnitude(), &product), Cause::overflow);
  return with_sign(product, a.negative != b.negative);
}

WideInteger quotient(WideInteger a, WideInteger b) {
  const Bits x = a.magnitude(), y = b.magnitude();
  require(y != 0, Cause::zero_division);
  const bool negative = a.negative != b.negative;
  return with_sign(x / y + (negative && x % y != 0), negative);
}

WideInteger rest(WideInteger a, WideInteger b) {
  const Bits x = a.magnitude(), y = b.magnitude();
  require(y != 0, Cause::zero_division);
  return with_sign(a.negative != b.negative && x % y != 0 ? y - x % y : x % y, b.negative);
}

template <class Operator>
WideInteger on_bits(WideInteger a, WideInteger b) {
  return {Operator{}(a.bits, b.bits), Operator{}(a.negative, b.negative) != 0};
}

WideInteger shifted_left(WideInteger a, WideInteger places) {
  require(!places.negative, Cause::value);
  if (a.magnitude() == 0) return a;
  require(places.bits < kBits, Cause::overflow);
  return times(a, {Bits{1} << places.bits});
}

WideInteger shifted_right(WideInteger a, WideInteger places) {
  require(!places.negative, Cause::value);
  const Bits fill = a.negative ? ~Bits{0} : 0;
  return {places.bits < kBits ? ((a.bits ^ fill) >> places.bits) ^ fill : fill, a.negative};
}

bool is_integer(Value value) { return value.is_whole() || value.is(Type::wide); }

// The library's `plain` function takes all other operands. It keeps two truth values one, too.
template <WideInteger (*operation)(WideInteger, WideInteger), const char* plain>
Value widely(Heap& heap, Operands x) {
  if (is_integer(x[0]) && is_integer(x[1]) && !(x[0].is_boolean() && x[1].is_boolean())) {
    return operation(WideInteger::of(x[0]), WideInteger::of(x[1])).value(heap);
  }
  static const std::size_t number = function_number(plain);
  return library()[number].run(heap, x);
}

// clang-format off
#define ALGOLEARN_WIDE(X)                                                                  \
  X(add, plus) X(subtract, minus) X(multiply, times) X(divide, quotient) X(modulo, rest)   \
  X(bit_and, on_bits<std::bit_and<>>) X(bit_or, on_bits<std::bit_or<>>)                    \
  X(bit_xor, on_bits<std::bit_xor<>>) X(shift_left, shifted_left) X(shift_right, shifted_right)
// clang-format on

#define X(name, operation) constexpr char name##_name[] = #name;
ALGOLEARN_WIDE(X)
#undef X

}  // namespace

WideInteger WideInteger::of(Value value) {
  if (!value.is(Type::wide)) {
    const Word number = as_whole(value);
    return {static_cast<Bits>(number), number < 0};
  }
  const Word* const cells = value.object().cells;
  const auto low = static_cast<std::uint64_t>(cells[0]);
  return {static_cast<Bits>(cells[1]) << 64 | low, cells[2] != 0};
}

Value WideInteger::value(Heap& heap) const {
  const auto low = static_cast<Word>(bits);
  if (static_cast<Bits>(low) == bits && (low < 0) == negative) return heap.integer(low);
  Object& box = heap.make(Type::wide, 3, true);
  std::ranges::copy(std::array<Word, 3>{low, static_cast<Word>(bits >> 64), negative}, box.cells);
  return &box;
}

Bits WideInteger::magnitude() const {
  require(bits != 0 || !negative, Cause::overflow);
  return negative ? -bits : bits;
}

std::string WideInteger::text(int base) const {
  std::string digits;
  for (Bits left = magnitude(); left != 0 || digits.empty(); left /= base) {
    digits += "0123456789abcdef"[left % base];
  }
  if (negative) digits += '-';
  return {digits.rbegin(), digits.rend()};
}

Order order_wide(Value a, Value b) {
  require(!a.is_real() && !b.is_real(), Cause::overflow);
  const WideInteger x = WideInteger::of(a), y = WideInteger::of(b);
  return x.negative == y.negative ? order_of(x.bits, y.bits) : order_of(y.negative, x.negative);
}

std::vector<Function> wide_functions() {
#define X(name, operation) {"wide_" #name, 2, 2, 'v', pure, widely<operation, name##_name>},
  return {ALGOLEARN_WIDE(X)};
#undef X
}

}  // namespace algolearn
