// The memory of one run: slots, saved register files and the heap.
#pragma once

#include <array>

#include "code.hpp"

namespace algolearn {

struct Memory {
  std::vector<Word> slots;

  // Each saved file is its registers followed by its number.
  std::vector<Word> saved;
  std::int64_t saved_size = 0;
  std::int64_t depth = 0;

  Heap heap;
  std::vector<Value> arguments;  // They stay alive, so that the caller can see how they end.

  std::array<Value, kMaxNesting> operands;  // Of the call under way.

  // Frees what nothing can reach any more.
  Cause collect(const Graph& graph, const Code& code) noexcept;
  // Makes room to save `count` more words.
  Cause reserve_saved(std::int64_t count) noexcept;
};

}  // namespace algolearn
