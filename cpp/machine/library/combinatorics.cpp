// The functions of itertools that read all their items first. Each gives a list of all its tuples.
#include "protocols.hpp"

namespace algolearn {
namespace {

using Pools = std::vector<std::vector<Value>>;
using Positions = std::vector<std::size_t>;

// The tuples of `length` items in order of their positions, where place i draws from pool
// i % pools.size(). `allowed` tells whether a position may follow those chosen so far.
template <class Allowed>
Value tuples(Heap& heap, const Pools& pools, Word length, Allowed allowed) {
  require(length >= 0, Cause::value);
  require(length <= kMaxNesting, Cause::unsupported);
  std::vector<Value> found, items;
  Positions chosen;
  const auto extend = [&](const auto& again) -> void {
    if (std::ssize(chosen) == length) return found.push_back(&heap.make(Type::tuple, items));
    const std::vector<Value>& pool = pools[chosen.size() % pools.size()];
    for (std::size_t position = 0; position < pool.size(); ++position) {
      heap.spend(1 + std::ssize(chosen));
      if (!allowed(chosen, position)) continue;
      chosen.push_back(position);
      items.push_back(pool[position]);
      again(again);
      chosen.pop_back();
      items.pop_back();
    }
  };
  extend(extend);
  return &heap.make(Type::list, found);
}

Value combinations(Heap& heap, Operands x) {
  const Pools pools{items_of(heap, x[0])};
  const Word length = as_whole(x[1]);
  return tuples(heap, pools, length, [&](const Positions& chosen, std::size_t position) {
    const bool enough_left = position + length <= pools[0].size() + chosen.size();
    return enough_left && (chosen.empty() || position > chosen.back());
  });
}

Value combinations_with_replacement(Heap& heap, Operands x) {
  const Pools pools{items_of(heap, x[0])};
  return tuples(heap, pools, as_whole(x[1]), [](const Positions& chosen, std::size_t position) {
    return chosen.empty() || position >= chosen.back();
  });
}

Value permutations(Heap& heap, Operands x) {
  const Pools pools{items_of(heap, x[0])};
  const Word count = std::ssize(pools[0]);
  const Word length = x.size() > 1 && !x[1].is(Type::none) ? as_whole(x[1]) : count;
  return tuples(heap, pools, length, [&](const Positions& chosen, std::size_t position) {
    return length <= count && std::ranges::count(chosen, position) == 0;
  });
}

// The operands are the containers, and how often they repeat.
Value product(Heap& heap, Operands x) {
  const Word repeat = as_whole(x[1]);
  require(repeat >= 0 && repeat <= kMaxNesting, Cause::value);
  Pools pools;
  for (const Value container : items_of(heap, x[0])) {
    require(std::ssize(pools) < kMaxNesting, Cause::unsupported);
    pools.push_back(items_of(heap, container));
  }
  return tuples(heap, pools, repeat * std::ssize(pools), [](auto&, auto) { return true; });
}

}  // namespace

std::vector<Function> combinatoric_functions() {
  return {
      {"combinations", 2, 2, 'v', allocates, combinations},
      {"combinations_with_replacement", 2, 2, 'v', allocates, combinations_with_replacement},
      {"permutations", 1, 2, 'v', allocates, permutations},
      {"product", 2, 2, 'v', allocates, product},
  };
}

}  // namespace algolearn
