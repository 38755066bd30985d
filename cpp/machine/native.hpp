// The side of the machine that native code meets. The Python package compiles that code.
//
// Native code handles only what goes well. At a fault, or at a case that it was not compiled for,
// it leaves with a miss and keeps nothing. The interpreter then makes the run again from its start.
#pragma once

#include <exception>
#include <functional>
#include <utility>

#include "memory.hpp"

namespace algolearn {

// What native code reads and writes beside the slots and the heap.
struct NativeFrame {
  std::int64_t countdown, fuel, depth;
  Word *saved_top, *saved_end;
  Word* slots;
  Value* operands;
  Word* row;            // The observer writes the features here.
  std::int64_t answer;  // Of the `halt` that was reached, if any.
};

// Each takes the number of a block to start at.
struct NativeCode {
  void (*run)(NativeFrame*, int block);    // A whole run. It has only one start.
  void (*aside)(NativeFrame*, int block);  // The observer or a chooser.
};

// The functions that native code calls. None of them throws.
namespace runtime {

// Reports a pause or a lack of fuel. Gives the new countdown, or a negative number to leave.
std::int64_t interrupt(NativeFrame* frame, std::int64_t countdown, Status status,
                       int node) noexcept;

enum Outcome : int { returned, faulted, stopped };
// Calls the function on the frame's operands. The countdown passes through the frame.
Outcome call(NativeFrame* frame, const Function* function, int count, Slot result,
             int node) noexcept;

// Makes room to save this many more words. False if that is a fault.
bool reserve(NativeFrame* frame, std::int64_t count) noexcept;

}  // namespace runtime

// Takes a status other than a fault, and the node. It renews the cursor, or is false to stop.
using Interruption = std::function<bool(Status, int)>;

// A frame with all that the runtime needs behind it.
struct NativeRun : NativeFrame {
  NativeRun(const Graph& graph, Memory& memory, Cursor& cursor, Interruption interruption = {})
      : NativeFrame{},
        graph(graph),
        memory(memory),
        cursor(cursor),
        interruption(std::move(interruption)) {}

  // The memory must have this code's slots.
  void bind(const Code& bound) {
    code = &bound;
    slots = memory.slots.data();
    operands = memory.operands.data();
  }

  // Gives halted, paused if the run was stopped, or faulted for any miss.
  Status run(const NativeCode& native) {
    stopped = false;
    enter(native.run, 0);
    if (error) std::rethrow_exception(std::exchange(error, nullptr));
    if (answer < 0) return stopped ? Status::paused : Status::faulted;
    publish();
    return Status::halted;
  }
  void enter(void (*function)(NativeFrame*, int), int block) {
    fetch();
    answer = -1;
    function(this, block);
  }

  // The frame has copies of the machine's counters.
  void fetch() {
    countdown = cursor.countdown;
    fuel = cursor.fuel;
    depth = memory.depth;
    saved_top = memory.saved.data() + memory.saved_size;
    saved_end = memory.saved.data() + memory.saved.size();
  }
  void publish() {
    cursor.countdown = countdown;
    cursor.fuel = fuel;
    memory.depth = depth;
    memory.saved_size = saved_top - memory.saved.data();
  }

  const Graph& graph;
  const Code* code = nullptr;
  Memory& memory;
  Cursor& cursor;
  const Interruption interruption;
  bool stopped = false;
  // No exception can pass through native code, so it waits here until that has left.
  std::exception_ptr error;
};

}  // namespace algolearn
