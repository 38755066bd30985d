#include "memory.hpp"

#include <iterator>

namespace algolearn {

Cause Memory::collect(const Graph& graph, const Code& code) noexcept try {
  for (const Value argument : arguments) heap.mark(argument);
  for (const Slot slot : code.references) heap.mark(Value(slots[slot]));
  for (std::int64_t top = saved_size(); top > 0;) {
    const File& file = graph.files[saved[top - 1]];
    top -= file.count + 1;
    for (int i = 0; i < file.count; ++i) {
      if (!is_plain(graph.registers[file.first + i])) heap.mark(Value(saved[top + i]));
    }
  }
  return heap.sweep(saved_size() + std::ssize(slots)) ? Cause::none : Cause::memory_limit;
} catch (const std::bad_alloc&) {
  heap.abandon_collection();
  return Cause::memory_limit;
}

Cause Memory::reserve_saved(std::int64_t count) noexcept try {
  if (depth >= kMaxCallDepth) return Cause::depth_limit;
  const std::int64_t size = saved_size();
  if (size + count > kMaxCells) return Cause::memory_limit;
  saved.resize(std::min(kMaxCells, 2 * (size + count)));
  saved_top = saved.data() + size;
  saved_end = saved.data() + saved.size();
  return Cause::none;
} catch (const std::bad_alloc&) {
  return Cause::memory_limit;
}

}  // namespace algolearn
