// What the library's functions share: Python's rules for truth, equality, order and iteration.
#pragma once

#include <iterator>

#include "machine/library.hpp"

namespace algolearn {

using enum Effect;
inline constexpr int kAnyNumber = kMaxNesting;

std::vector<Function> operator_functions();
std::vector<Function> math_functions();
std::vector<Function> sequence_functions();
std::vector<Function> method_functions();
std::vector<Function> ordering_functions();
std::vector<Function> string_functions();
std::vector<Function> formatting_functions();
std::vector<Function> combinatoric_functions();
std::vector<Function> wide_functions();

inline void require(bool condition, Cause cause) {
  if (!condition) fail(cause);
}
inline void check(Cause cause) { require(cause == Cause::none, cause); }

inline Word as_whole(Value value) {
  if (!value.is_whole()) fail(value.is(Type::wide) ? Cause::overflow : Cause::type);
  return value.whole();
}
inline double as_real(Value value) {
  return value.is_real() ? value.real() : static_cast<double>(as_whole(value));
}

template <class... Types>
bool is_any(Value value, Types... types) {
  const Type type = value.type();
  return ((type == types) || ...);
}
inline bool is_container(Value value) {
  return value.type() >= Type::string && value.type() <= Type::set;
}
inline bool is_table(Value value) { return is_any(value, Type::dict, Type::set); }
inline bool is_sequence(Value value) { return is_container(value) && !is_table(value); }

// The object, if it has one of these types.
template <class... Types>
const Object& readable(Value value, Types... types) {
  require(is_any(value, types...), Cause::type);
  return value.object();
}
template <class... Types>
Object& writable(Value value, Types... types) {
  require(!readable(value, types...).constant, Cause::constant);
  return value.object();
}

bool is_true(Value value);

// `unordered` is for NaN, and for sets of which neither holds the other.
enum class Order { less, equal, greater, unordered };
template <class Number>
Order order_of(Number a, Number b) {
  if (a < b) return Order::less;
  if (a > b) return Order::greater;
  return a == b ? Order::equal : Order::unordered;
}

// Small integers are by far the commonest operands, so they take no call. These take all others.
Order order_others(Heap& heap, Value a, Value b, int depth);
bool equal_others(Heap& heap, Value a, Value b, int depth);
bool matches_others(Heap& heap, Value a, Value b, int depth);

inline Order order(Heap& heap, Value a, Value b, int depth = 0) {
  return both_small(a, b) ? order_of(a.bits(), b.bits()) : order_others(heap, a, b, depth);
}
inline bool less(Heap& heap, Value a, Value b) {
  return both_small(a, b) ? a.bits() < b.bits() : order_others(heap, a, b, 0) == Order::less;
}
inline bool equal(Heap& heap, Value a, Value b, int depth = 0) {
  return both_small(a, b) ? a == b : equal_others(heap, a, b, depth);
}
// Equality as containers test it: a value is always equal to itself.
inline bool matches(Heap& heap, Value a, Value b, int depth = 0) {
  return both_small(a, b) ? a == b : matches_others(heap, a, b, depth);
}

// What a loop over the container gives. A set's order can be unknown, which is a fault unless the
// caller has no use for the order.
enum class Ordered : bool { no, yes };
std::vector<Value> items_of(Heap& heap, Value container, Ordered ordered = Ordered::yes);

// container[key], or Value::absent() with the reason in the heap.
Value look_up(Heap& heap, Value container, Value key);
// The position that Python means by an index, or a fault.
std::int64_t position_in(const Object& sequence, Value index);
// Puts the values in the place of `removed` cells from `position` on.
void replace_cells(Heap& heap, Object& list, std::int64_t position, std::int64_t removed,
                   Operands values);
// The first position of the value from `first` up to `last`, or -1.
std::int64_t find_cell(Heap& heap, const Object& sequence, Value value, Word first, Word last);
std::int64_t find_text(Heap& heap, const Object& text, const Object& part, Word first);

// Sorts the cells if all are small integers, and is false if they are not.
bool sort_small(Heap& heap, std::span<Word> cells);

Value make_string(Heap& heap, std::span<const Word> codes);
Value shallow_copy(Heap& heap, Value value);
// The float without its fraction.
Value whole_from(Heap& heap, double number);
Value add(Heap& heap, Value a, Value b);
Value multiply(Heap& heap, Value a, Value b);

}  // namespace algolearn
