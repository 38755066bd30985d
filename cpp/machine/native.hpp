// The side of the machine that native code meets. The Python package compiles that code.
//
// Native code handles only what goes well. At a fault, or at a case that it was not compiled for,
// it leaves with a miss and keeps nothing. The interpreter then makes the run again from its start.
#pragma once

#include "memory.hpp"

namespace algolearn {

// Each takes the number of a block to start at. It gives the answer of the `halt` that it reaches,
// or a negative number if it leaves before one.
struct NativeCode {
  std::int64_t (*run)(Frame*, int block);    // A whole run. It has only one start.
  std::int64_t (*aside)(Frame*, int block);  // The observer, alone or after a chooser.
};

// The functions that native code calls. None of them throws.
class Runtime {
 public:
  // Reports a pause or a lack of fuel. Gives the new countdown, or a negative number to leave.
  static std::int64_t interrupt(Frame* frame, std::int64_t countdown, Status status,
                                int node) noexcept;

  enum Outcome : int { returned, faulted, stopped };
  // Calls the function on the frame's operands. The countdown passes through the frame.
  static Outcome call(Frame* frame, const Function* function, int count, Slot result,
                      int node) noexcept;

  // Makes room to save this many more words. False if that is a fault.
  static bool reserve(Frame* frame, std::int64_t count) noexcept;

 private:
  static bool goes_on(Machine& machine, Status status, int node) noexcept;
  // Collects garbage and renews the fuel, whichever is due after a call.
  static Outcome catch_up(Machine& machine, int node) noexcept;
};

}  // namespace algolearn
