// The state of one run: its slots, saved register files and heap, and where it stands.
#pragma once

#include <array>

#include "code.hpp"

namespace algolearn {

class Machine;

// What native code reads and writes beside the slots and the heap.
struct Frame {
  std::int64_t countdown = 0;  // The run pauses when it has counted more states than this.
  std::int64_t fuel = 0;       // The steps that it may take without counting a state.

  std::int64_t depth = 0;
  Word *saved_top = nullptr, *saved_end = nullptr;

  Word* first_slot = nullptr;
  Word* row = nullptr;  // A native observer writes the features here.
  Machine* machine = nullptr;

  std::array<Value, kMaxNesting> operands;  // Of the call under way.
};

struct Memory : Frame {
  std::vector<Word> slots;
  // The saved files, up to `saved_top`. Each is its registers followed by its number.
  std::vector<Word> saved;

  Heap heap;
  std::vector<Value> arguments;  // They stay alive, so that the caller can see how they end.

  std::int64_t saved_size() const { return saved_top - saved.data(); }
  // Frees what nothing can reach any more, if the heap has grown enough for that.
  Cause collect_if_due(const Graph& graph, const Code& code) noexcept {
    return heap.needs_collection() ? collect(graph, code) : Cause::none;
  }
  // Makes room to save `count` more words.
  Cause reserve_saved(std::int64_t count) noexcept;

 private:
  Cause collect(const Graph& graph, const Code& code) noexcept;
};

// A run takes at most this many steps between two polls, by counted states and again by fuel.
inline constexpr std::int64_t kSlice = 1 << 14;

enum class Status { halted, paused, out_of_fuel, faulted };

struct ThreadedOp;

// The interpreter goes on from `op`, and leaves it at the op that stopped it.
struct Cursor {
  const ThreadedOp* op = nullptr;
  Fault fault = {};
};

}  // namespace algolearn
