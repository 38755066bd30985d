// A configuration of the sorting algebra: slots, saved register files and arrays.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "code.hpp"

namespace algolearn {

struct Memory {
  std::vector<Value> slots;

  // Each saved file is its registers followed by its number.
  std::vector<Value> saved;
  std::int64_t saved_size = 0;
  std::int64_t depth = 0;

  std::vector<Value> heap;
  std::int64_t heap_size = 0;
  std::int64_t argument_cells = 0;  // Arguments lie at the bottom of the heap and never move.
  std::int64_t collect_at = 0;      // The heap size at which dead arrays are next cleared away.

  Value outside = 0;  // Stands in for a cell that is out of range.

  // Appends an array whose cells the caller must fill.
  Value extend(std::int64_t length) {
    const Value array = make_array(heap_size, length);
    heap_size += length;
    if (heap_size > static_cast<std::int64_t>(heap.size())) heap.resize(heap_size);
    return array;
  }

  std::span<Value> cells(Value array) {
    return {heap.data() + first_of(array), static_cast<std::size_t>(length_of(array))};
  }

  // [fill] * length. `stack` gives the kinds of the slots from `stack_slot` on.
  Value allocate(const Graph& graph, Value fill, Value length, Slot stack_slot,
                 std::string_view stack, int site);

  // Makes room to save `count` more values, or throws a Fault if the calls are too deep.
  void reserve_saved(std::int64_t count, int site);

 private:
  void collect(const Graph& graph, Slot stack_slot, std::string_view stack);
};

}  // namespace algolearn
