// A graph, ready for both back ends.
#pragma once

#include <atomic>
#include <functional>

#include "interpreter.hpp"
#include "native.hpp"

namespace algolearn {

// Compiles register code for the cases in its profile, or gives nothing if it cannot. Cautious code
// calls the library for other cases, where other code has a miss.
using Compiler = std::function<std::optional<NativeCode>(const Graph&, const Code&, const Profile&,
                                                         bool cautious)>;

// The back ends for one way of counting. Threads share them without a lock, which a fork could
// leave taken.
struct BackEnds {
  explicit BackEnds(Code code) : interpreted(std::move(code)) {}

  const ThreadedCode interpreted;
  std::atomic<const NativeCode*> native = nullptr;

  // The steps that native code could have taken in the interpreter's place, and how many it takes
  // before compiling is considered again.
  std::atomic<std::int64_t> interpreted_steps = 0, threshold = 0;
  std::atomic<std::int64_t> native_runs = 0;

  // The thread that sets this flag may change the rest.
  std::atomic_flag compiling;
  std::unique_ptr<const ThreadedCode> plain;  // The layout that is compiled.
  Profile profile;
  std::optional<NativeCode> eager, cautious;
};

// A verified graph with all that is derived from it. Any number of machines can share one.
struct Executable {
  Executable(Graph source, Compiler compiler);

  BackEnds& back_ends(Counting counting) const {
    return counting == Counting::decisions ? by_decision : by_state;
  }

  Graph graph;
  StackKinds kinds;
  Compiler compiler;  // It may be empty.
  mutable BackEnds by_decision, by_state;
  std::int64_t width = 0;  // The number of features.
  std::vector<std::int64_t> real_columns;
};

}  // namespace algolearn
