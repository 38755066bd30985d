#include "memory.hpp"

#include <iterator>

#include "limits.hpp"

namespace algolearn {

Value Memory::allocate(const Graph& graph, Value fill, Value length, Slot stack_slot,
                       std::string_view stack, int site) {
  if (length > kMaxArrayLength) throw Fault{Cause::length_limit, site, length};
  length = std::max<Value>(length, 0);
  if (heap_size + length > collect_at) {
    collect(graph, stack_slot, stack);
    if (heap_size + length > kMaxCells) throw Fault{Cause::memory_limit, site};
    // Collecting again only after as much has been allocated as was scanned keeps it linear.
    collect_at = 2 * (heap_size + length) + saved_size + std::ssize(graph.registers) + 4096;
  }
  const Value array = extend(length);
  std::ranges::fill(cells(array), fill);
  return array;
}

// Slides the arrays that a register, a saved file or the stack still holds down the heap.
void Memory::collect(const Graph& graph, Slot stack_slot, std::string_view stack) {
  std::vector<Value*> roots;
  const auto gather = [&](Value* values, std::string_view kinds) {
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      if (kinds[i] == 'a' && values[i] != 0 && first_of(values[i]) >= argument_cells) {
        roots.push_back(values + i);
      }
    }
  };
  const std::string_view registers = graph.registers;
  gather(slots.data(), registers);
  gather(slots.data() + stack_slot, stack);
  for (std::int64_t top = saved_size; top > 0;) {
    const File& file = graph.files[saved[top - 1]];
    top -= file.count + 1;
    gather(saved.data() + top, registers.substr(file.first, file.count));
  }
  std::ranges::sort(roots, {}, [](const Value* root) { return first_of(*root); });

  heap_size = argument_cells;
  Value before = 0, after = 0;
  for (Value* root : roots) {
    if (*root != before) {
      before = *root;
      after = extend(length_of(before));
      if (after != before) std::ranges::copy(cells(before), cells(after).begin());
    }
    *root = after;
  }
}

void Memory::reserve_saved(std::int64_t count, int site) {
  if (depth >= kMaxCallDepth) throw Fault{Cause::depth_limit, site};
  if (saved_size + count > kMaxCells) throw Fault{Cause::memory_limit, site};
  saved.resize(std::min(kMaxCells, 2 * (saved_size + count)));
}

}  // namespace algolearn
