// The interpreter: a back end that runs register code by direct-threaded dispatch.
#pragma once

#include "memory.hpp"

namespace algolearn {

// An op as the interpreter reads it, in one line of the cache.
struct alignas(64) ThreadedOp {
  const void* handler = nullptr;
  union {
    const ThreadedOp* target = nullptr;
    Slot result;
  };
  Address left, right;
  Move moves[kMovesPerOp];  // Those in use stand last.
};

// Register code with its blocks laid end to end.
class ThreadedCode {
 public:
  explicit ThreadedCode(Code source);
  ThreadedCode(const ThreadedCode&) = delete;

  const Code& code() const { return code_; }
  const ThreadedOp* start_of(int block) const { return ops_.data() + starts_[block]; }
  const Op& source(const ThreadedOp* op) const { return *sources_[op - ops_.data()]; }

 private:
  Code code_;
  std::vector<ThreadedOp> ops_;
  std::vector<const Op*> sources_;
  std::vector<std::size_t> starts_;
};

enum class Status { halted, paused, out_of_fuel, faulted };

// Where a run stands. The interpreter goes on from `op`, and leaves it at the op that stopped it.
struct Cursor {
  const ThreadedOp* op;
  std::int64_t countdown;  // It pauses when it has counted more states than this.
  std::int64_t fuel;       // The steps that it may take without counting a state.
  Fault fault = {};
};

Status interpret(const Graph& graph, const ThreadedCode& code, Memory& memory, Cursor& cursor);

}  // namespace algolearn
