// The interpreter: a back end that runs register code by direct-threaded dispatch.
#pragma once

#include "memory.hpp"
#include "profile.hpp"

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
  // Given a profile, each op is watched, and adds to its entry there.
  explicit ThreadedCode(Code source, Profile* profile = nullptr);
  ThreadedCode(const ThreadedCode&) = delete;

  const Code& code() const { return code_; }
  std::size_t size() const { return ops_.size(); }
  const ThreadedOp* start_of(int block) const { return ops_.data() + starts_[block]; }
  const Op& source(const ThreadedOp* op) const { return *sources_[op - ops_.data()]; }
  OpProfile& profile(const ThreadedOp* op) const { return (*profile_)[(op - ops_.data()) / 2]; }

 private:
  Code code_;
  Profile* profile_;
  std::vector<ThreadedOp> ops_;
  std::vector<const Op*> sources_;
  std::vector<std::size_t> starts_;
};

Status interpret(const Graph& graph, const ThreadedCode& code, Memory& memory, Cursor& cursor);

}  // namespace algolearn
