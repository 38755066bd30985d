// What chooses by order: min, max, sorting, and the modules heapq and bisect.
#include <numeric>

#include "protocols.hpp"

namespace algolearn {
namespace {

// Whether a comes before b. With no total order, the result would depend on the algorithm.
bool precedes(Heap& heap, Value a, Value b) {
  heap.spend(1);
  require(!a.is(Type::set), Cause::unsupported);
  const Order found = order(heap, a, b);
  require(found != Order::unordered, Cause::nan);
  return found == Order::less;
}

// The operands are the items, and their keys if those are not the items themselves.
template <Order better>
Value best(Heap& heap, Operands x) {
  // No two members of a set are equal, so its order does not matter if all can be compared.
  const bool any_order = x.size() == 1 && x[0].is(Type::set);
  const std::vector<Value> items = items_of(heap, x[0], Ordered(!any_order));
  const std::vector<Value> given = x.size() > 1 ? items_of(heap, x[1]) : std::vector<Value>();
  const std::vector<Value>& keys = x.size() > 1 ? given : items;
  require(!items.empty(), Cause::empty_array);
  require(keys.size() == items.size(), Cause::value);
  std::size_t chosen = 0;
  for (std::size_t i = 1; i < keys.size(); ++i) {
    if (order(heap, keys[i], keys[chosen]) == better) chosen = i;
  }
  return items[chosen];
}

template <Order better>
Value best_of_two(Heap& heap, Operands x) {
  return order(heap, x[1], x[0]) == better ? x[1] : x[0];
}

// The operands are the items, whether to reverse the order, and any keys.
Value sort(Heap& heap, Operands x) {
  const std::vector<Value> items = items_of(heap, x[0], Ordered(x.size() > 2));
  const std::vector<Value> keys = x.size() > 2 ? items_of(heap, x[2]) : items;
  require(keys.size() == items.size(), Cause::value);
  require(as_whole(x[1]) == static_cast<int>(x[1].whole()), Cause::overflow);
  const bool descending = x[1].whole() != 0;
  Object& result = heap.make(Type::list, std::ssize(items));
  const std::span cells(result.cells, items.size());
  std::ranges::transform(items, cells.begin(), &Value::bits);
  if (x.size() == 2 && sort_small(heap, cells)) {
    if (descending) std::ranges::reverse(cells);
    return &result;
  }
  std::vector<std::int32_t> positions(items.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, [&](std::int32_t i, std::int32_t j) {
    return descending ? precedes(heap, keys[j], keys[i]) : precedes(heap, keys[i], keys[j]);
  });
  std::ranges::transform(positions, result.cells, [&](std::int32_t i) { return items[i].bits(); });
  return &result;
}

// A binary heap in a list. Equal items and NaNs end up where they do in Python, because the
// comparisons are the same ones.
class PriorityQueue {
 public:
  PriorityQueue(Heap& heap, Value list) : heap_(heap), list_(writable(list, Type::list)) {}

  void push(Value item) {
    heap_.append(list_, Heap::cell_for(list_, item));
    rise(list_.length - 1, 0);
  }

  Value pop() {
    require(list_.length > 0, Cause::empty_array);
    const Value last = heap_.at(list_, list_.length - 1);
    --list_.length;
    return list_.length == 0 ? last : replace(last);
  }

  Value replace(Value item) {
    require(list_.length > 0, Cause::empty_array);
    const Value top = heap_.at(list_, 0);
    list_.cells[0] = Heap::cell_for(list_, item);
    sink(0);
    return top;
  }

  Value push_pop(Value item) {
    return list_.length > 0 && less(heap_, heap_.at(list_, 0), item) ? replace(item) : item;
  }

  void build() {
    for (Word i = list_.length / 2 - 1; i >= 0; --i) sink(i);
  }

 private:
  [[gnu::always_inline]] bool before(Word i, Word j) {
    heap_.spend(1);
    const Word a = list_.cells[i], b = list_.cells[j];
    return list_.raw ? a < b : less(heap_, Value(a), Value(b));
  }

  void rise(Word i, Word top) {
    for (; i > top && before(i, (i - 1) / 2); i = (i - 1) / 2) {
      std::swap(list_.cells[i], list_.cells[(i - 1) / 2]);
    }
  }

  // The item goes all the way down along the smaller children, and then rises to its place.
  void sink(Word top) {
    Word i = top;
    for (Word child = 2 * i + 1; child < list_.length; i = child, child = 2 * i + 1) {
      if (child + 1 < list_.length) child += !before(child, child + 1);
      std::swap(list_.cells[i], list_.cells[child]);
    }
    rise(i, top);
  }

  Heap& heap_;
  Object& list_;
};

// The operands are the sequence, the item, and any bounds.
template <bool after_equals>
Value bisect(Heap& heap, Operands x) {
  require(is_sequence(x[0]), Cause::type);
  const Object& sequence = x[0].object();
  Word low = x.size() > 2 ? as_whole(x[2]) : 0;
  Word high = x.size() > 3 && !x[3].is(Type::none) ? as_whole(x[3]) : sequence.length;
  require(low >= 0, Cause::value);
  require(high >= 0, Cause::unsupported);
  while (low < high) {
    const Word middle = low + (high - low) / 2;
    const Value item = heap.at(sequence, position_in(sequence, heap.integer(middle)));
    if (after_equals ? !less(heap, x[1], item) : less(heap, item, x[1])) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return heap.integer(low);
}

template <bool after_equals>
Value insert_sorted(Heap& heap, Operands x) {
  Object& list = writable(x[0], Type::list, Type::deque);
  replace_cells(heap, list, bisect<after_equals>(heap, x).whole(), 0, x.subspan(1));
  return {};
}

}  // namespace

std::vector<Function> ordering_functions() {
  return {
      {"minimum", 2, 2, 'v', pure, best_of_two<Order::less>},
      {"maximum", 2, 2, 'v', pure, best_of_two<Order::greater>},
      {"smallest", 1, 1, 'v', pure, best<Order::less>},
      {"largest", 1, 1, 'v', pure, best<Order::greater>},
      {"smallest_by", 2, 2, 'v', pure, best<Order::less>},
      {"largest_by", 2, 2, 'v', pure, best<Order::greater>},
      {"sort", 2, 3, 'v', allocates, sort},

      {"heapq.heappush", 2, 2, 'n', mutates,
       [](Heap& heap, Operands x) {
         PriorityQueue(heap, x[0]).push(x[1]);
         return Value();
       }},
      {"heapq.heapify", 1, 1, 'n', mutates,
       [](Heap& heap, Operands x) {
         PriorityQueue(heap, x[0]).build();
         return Value();
       }},
      {"heapq.heappop", 1, 1, 'v', mutates,
       [](Heap& heap, Operands x) { return PriorityQueue(heap, x[0]).pop(); }},
      {"heapq.heapreplace", 2, 2, 'v', mutates,
       [](Heap& heap, Operands x) { return PriorityQueue(heap, x[0]).replace(x[1]); }},
      {"heapq.heappushpop", 2, 2, 'v', mutates,
       [](Heap& heap, Operands x) { return PriorityQueue(heap, x[0]).push_pop(x[1]); }},

      {"bisect.bisect_left", 2, 4, 'i', pure, bisect<false>},
      {"bisect.bisect_right", 2, 4, 'i', pure, bisect<true>},
      {"bisect.insort_left", 2, 2, 'n', mutates, insert_sorted<false>},
      {"bisect.insort_right", 2, 2, 'n', mutates, insert_sorted<true>},
  };
}

}  // namespace algolearn
