#include "protocols.hpp"

#include <cmath>

#include "tables.hpp"
#include "wide.hpp"

namespace algolearn {
namespace {

// Exact, where converting the integer to a float would round it.
Order order_mixed(Word whole, double real) {
  const Order rounded = order_of(static_cast<double>(whole), real);
  if (rounded != Order::equal) return rounded;
  return real >= 0x1p63 ? Order::less : order_of(whole, static_cast<Word>(real));
}

Order order_numbers(Value a, Value b) {
  if (a.is_real() && b.is_real()) return order_of(a.real(), b.real());
  if (b.is_real()) return order_mixed(a.whole(), b.real());
  if (!a.is_real()) return order_of(a.whole(), b.whole());
  const Order swapped = order_mixed(b.whole(), a.real());
  if (swapped == Order::less) return Order::greater;
  return swapped == Order::greater ? Order::less : swapped;
}

// The first position at which two sequences differ, or the length of the shorter.
std::int64_t mismatch(Heap& heap, const Object& a, const Object& b, int depth) {
  const std::int64_t length = std::min(a.length, b.length);
  std::int64_t i = 0;
  if (a.raw && b.raw) {
    while (i < length && a.cells[i] == b.cells[i]) ++i;
  } else {
    while (i < length && matches(heap, heap.at(a, i), heap.at(b, i), depth + 1)) ++i;
  }
  heap.spend(i + 1);
  return i;
}

bool is_subset(Heap& heap, const Object& a, const Object& b) {
  return std::ranges::all_of(keys_of(heap, a),
                             [&](Value key) { return find_entry(heap, b, key) != nullptr; });
}

bool equal_dicts(Heap& heap, const Object& a, const Object& b, int depth) {
  const std::vector<Value> keys = keys_of(heap, a);
  if (a.missing == Missing::counter && b.missing == Missing::counter) {
    // Two Counters take a count of zero for a missing key.
    for (const Object* counter : {&a, &b}) {
      require(std::ranges::all_of(values_of(heap, *counter), is_true), Cause::unsupported);
    }
  }
  return a.length == b.length && std::ranges::all_of(keys, [&](Value key) {
           const Word* other = find_entry(heap, b, key);
           return other &&
                  matches(heap, Value(*find_entry(heap, a, key)), Value(*other), depth + 1);
         });
}

// Long lists are split at their medians, so that the work between two polls stays short.
void sort_in_parts(Heap& heap, std::span<Word> cells) {
  constexpr std::size_t kAtOnce = 1 << 20;
  if (cells.size() <= kAtOnce) {
    heap.spend(std::ssize(cells) * std::bit_width(cells.size()));
    std::ranges::sort(cells);
    return;
  }
  const std::size_t half = cells.size() / 2;
  heap.spend(std::ssize(cells));
  std::ranges::nth_element(cells, cells.begin() + half);
  sort_in_parts(heap, cells.first(half));
  sort_in_parts(heap, cells.subspan(half));
}

}  // namespace

bool is_true(Value value) {
  if (value.is_real()) return value.real() != 0;
  if (value.is_whole()) return value.whole() != 0;
  return value.is_object() && value.object().length != 0;
}

Order order_others(Heap& heap, Value a, Value b, int depth) {
  if (a.is_number() && b.is_number()) return order_numbers(a, b);
  if (a.is(Type::wide) || b.is(Type::wide)) return order_wide(a, b);
  require(a.type() == b.type() && is_container(a) && !a.is(Type::dict), Cause::type);
  require(depth < kMaxNesting, Cause::nesting_limit);
  const Object &x = a.object(), &y = b.object();
  const Order by_length = order_of(x.length, y.length);
  if (a.is(Type::set)) {
    const bool nested = x.length < y.length ? is_subset(heap, x, y) : is_subset(heap, y, x);
    return nested ? by_length : Order::unordered;
  }
  const std::int64_t i = mismatch(heap, x, y, depth);
  if (i == std::min(x.length, y.length)) return by_length;
  if (x.raw && y.raw) return order_of(x.cells[i], y.cells[i]);
  return order(heap, heap.at(x, i), heap.at(y, i), depth + 1);
}

bool equal_others(Heap& heap, Value a, Value b, int depth) {
  if (a.is_number() && b.is_number()) return order_numbers(a, b) == Order::equal;
  if (is_any(a, Type::wide, Type::real) && is_any(b, Type::wide, Type::real)) {
    return order_wide(a, b) == Order::equal;
  }
  if (a.type() != b.type()) return false;
  if (a == b) return true;
  require(depth < kMaxNesting, Cause::nesting_limit);
  const Object &x = a.object(), &y = b.object();
  if (a.is(Type::dict)) return equal_dicts(heap, x, y, depth);
  if (x.length != y.length) return false;
  return a.is(Type::set) ? is_subset(heap, x, y) : mismatch(heap, x, y, depth) == x.length;
}

bool matches_others(Heap& heap, Value a, Value b, int depth) {
  // Python would ask whether the two are one object.
  require(!(a.is_real() && b.is_real() && std::isnan(a.real()) && std::isnan(b.real())),
          Cause::nan);
  return equal_others(heap, a, b, depth);
}

std::vector<Value> items_of(Heap& heap, Value container, Ordered ordered) {
  require(is_container(container), Cause::type);
  const Object& object = container.object();
  if (container.is(Type::set) && ordered == Ordered::yes) return members_in_order(heap, object);
  if (is_table(container)) return keys_of(heap, object);
  heap.spend(object.length);
  std::vector<Value> items(object.length);
  for (std::int64_t i = 0; i < object.length; ++i) items[i] = heap.at(object, i);
  return items;
}

void replace_cells(Heap& heap, Object& list, std::int64_t position, std::int64_t removed,
                   Operands values) {
  // A fault after the splice would leave cells that hold no value.
  for (const Value value : values) Heap::cell_for(list, value);
  heap.splice(list, position, removed, std::ssize(values));
  for (const Value value : values) list.cells[position++] = Heap::cell_for(list, value);
}

std::int64_t find_cell(Heap& heap, const Object& sequence, Value value, Word first, Word last) {
  for (std::int64_t i = first; i < last; ++i) {
    heap.spend(1);
    if (matches(heap, heap.at(sequence, i), value)) return i;
  }
  return -1;
}

// Equal integers cannot be told apart, so any sort of them is stable.
bool sort_small(Heap& heap, std::span<Word> cells) {
  if (!std::ranges::all_of(cells, [](Word cell) { return Value(cell).is_small(); })) return false;
  constexpr std::size_t kFew = 32;
  if (cells.size() > kFew) {
    sort_in_parts(heap, cells);
    return true;
  }
  heap.spend(std::ssize(cells) * std::bit_width(cells.size()));
  // Each of a few cells is put in its place by minima and maxima, which take no branch.
  for (std::size_t i = 1; i < cells.size(); ++i) {
    Word carried = cells[i];
    for (Word& cell : cells.first(i)) {
      const Word held = cell;
      cell = std::min(held, carried);
      carried = std::max(held, carried);
    }
    cells[i] = carried;
  }
  return true;
}

Value shallow_copy(Heap& heap, Value value) {
  if (is_table(value)) return copy_table(heap, value.object());
  if (!is_any(value, Type::list, Type::deque)) return value;
  const Object& source = value.object();
  Object& copy = heap.make(source.type, source.length);
  heap.copy_cells(source, 0, source.length, copy.cells);
  return &copy;
}

}  // namespace algolearn
