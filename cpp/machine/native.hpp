// The side of the machine that native code meets. The Python package compiles that code.
//
// Native code handles only what goes well. At a fault, or at a case that it was not compiled for,
// it leaves with a miss and keeps nothing. The interpreter then makes the run again from its start.
#pragma once

#include <functional>

#include "memory.hpp"

namespace algolearn {

// What native code reads and writes beside the slots and the heap.
struct NativeFrame {
  std::int64_t countdown, fuel, depth;
  Word *saved_top, *saved_end;
  Word* slots;
  Value* operands;
  std::int64_t answer = -1;  // Of the `halt` that was reached, if any.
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

// Gives halted, paused if the run was stopped, or faulted for any miss.
Status run_natively(const NativeCode& native, const Graph& graph, const Code& code, Memory& memory,
                    Cursor& cursor, const Interruption& interruption);

// Gives the block's answer, or a negative number for a miss.
int run_aside_natively(const NativeCode& native, int block, const Graph& graph, const Code& code,
                       Memory& memory, Cursor& cursor);

}  // namespace algolearn
