#include "calls.hpp"

#include "library/protocols.hpp"

namespace algolearn {
namespace {

Value box(Heap& heap, Operands x) { return heap.integer(x[0].bits()); }

Value item(Heap& heap, Operands x) { return look_up(heap, x[0], heap.integer(x[1].bits())); }

Value to_list(Heap& heap, Operands x) {
  if (!heap.make_raw(x[0])) fail(Cause::type);
  return x[0];
}

}  // namespace

const Function kBox{"box", 1, 1, 'v', Effect::pure, box};
const Function kItem{"item", 2, 2, 'v', Effect::pure, item};
const Function kToList{"to_list", 1, 1, 'v', Effect::pure, to_list};

}  // namespace algolearn
