#include "calls.hpp"

namespace algolearn {
namespace {

// Filling or scanning this many cells counts as a step.
constexpr std::int64_t kCellsPerStep = 16;

Value box(Heap& heap, Operands x) { return heap.integer(x[0].bits()); }

Value item(Heap& heap, Operands x) {
  static const Function& load_cell = library()[function_number("load_cell")];
  const Value operands[] = {x[0], heap.integer(x[1].bits())};
  return load_cell.run(heap, {operands, 2});
}

Value to_list(Heap& heap, Operands x) {
  if (!heap.make_raw(x[0])) fail(Cause::type);
  return x[0];
}

}  // namespace

const Function kBox{"box", 1, 1, 'v', Effect::pure, box};
const Function kItem{"item", 2, 2, 'v', Effect::pure, item};
const Function kToList{"to_list", 1, 1, 'v', Effect::pure, to_list};

Cause call(const Function& function, std::size_t count, Word& result, const Graph& graph,
           const Code& code, Memory& memory, Cursor& cursor) noexcept {
  Value value;
  memory.heap.work = 0;
  const Cause cause =
      invoke(function, memory.heap, {memory.operands.data(), count}, value, cursor.fault);
  if (cause != Cause::none) return cause;
  result = value.bits();
  cursor.fuel -= memory.heap.work / kCellsPerStep;
  return memory.heap.needs_collection() ? memory.collect(graph, code) : Cause::none;
}

}  // namespace algolearn
