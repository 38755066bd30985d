// The state of one run: its slots, saved register files and heap, and where it stands.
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

// A run takes at most this many steps between two polls, by counted states and again by fuel.
inline constexpr std::int64_t kSlice = 1 << 14;

enum class Status { halted, paused, out_of_fuel, faulted };

struct ThreadedOp;

// The interpreter goes on from `op`, and leaves it at the op that stopped it.
struct Cursor {
  const ThreadedOp* op;
  std::int64_t countdown;  // The run pauses when it has counted more states than this.
  std::int64_t fuel;       // The steps that it may take without counting a state.
  Fault fault = {};
};

}  // namespace algolearn
