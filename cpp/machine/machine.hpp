// Runs a graph, with pauses at the states that the caller asks for.
#pragma once

#include <functional>
#include <limits>

#include "executable.hpp"

namespace algolearn {

// Native code has given up the run, which the interpreter must make again.
struct Miss {};

// A member throws a Fault if the run cannot go on.
class Machine {
 public:
  static constexpr std::int64_t kToTheEnd = std::numeric_limits<std::int64_t>::max();

  // Called at a pause. It gives the number of states to pass before the next, this one included.
  using Visit = std::function<std::int64_t()>;

  Machine(const Executable& executable, const ThreadedCode& code, std::int64_t max_steps,
          Poll poll);
  Machine(const Machine&) = delete;

  // Later runs take this code, and the native code compiled from it if there is any. Native code
  // makes a run in one call of `advance`: it cannot go on once that has returned.
  void use(const ThreadedCode& code, const NativeCode* native);
  bool is_native() const { return native_ != nullptr; }

  // Starts a new run. `give` makes each argument in the heap, and passes it.
  template <class Give>
  void start(const Give& give) {
    reset();
    try {
      give();
    } catch (Fault& fault) {
      fault.site = graph().nodes[graph().start].site;
      throw;
    }
    poll_after(memory_.heap.work);
  }
  Heap& heap() { return memory_.heap; }
  // Whether the next argument is held as a list of plain integers.
  bool takes_raw_list() const { return graph().parameters[memory_.arguments.size()] == 'a'; }
  void pass(Value argument);

  // Goes past `count` counted states and pauses at the next. False if the run ended first.
  // With a visit, it goes on after each pause.
  bool advance(std::int64_t count, const Visit& visit = {});
  // Leaves the paused state by one of its edges, whatever its predicates say.
  void take(std::size_t edge);

  bool paused() const { return node_ >= 0; }
  bool finished() const { return finished_; }
  // The node at which the run is paused.
  const Node& node() const { return graph().nodes[node_]; }
  // The successor that the paused branching state's predicates choose.
  const Node& successor();
  // Writes every feature to the row, a real one as its bits. One that cannot be computed is 0.
  void observe(Word* row);
  // Both at once.
  const Node& observe_decision(Word* row);
  // How many counted states the run has passed.
  std::int64_t passed() const { return passed_; }
  std::int64_t steps() const { return passed_ + ticks_ + kSlice - memory_.fuel; }

  const std::vector<Value>& arguments() const { return memory_.arguments; }
  Value result(std::size_t position);

 private:
  friend class Runtime;

  const Graph& graph() const { return executable_.graph; }
  void reset();
  void go_to(int node) { cursor_.op = code_->start_of(code_->code().entries[node]); }
  void begin_slice();
  // Accounts for the steps since, and begins the next slice. False if the run stops here.
  bool end_slice(Status status, int node);
  bool advance_natively();
  bool advance_interpreted();
  // Runs a block beside the paused run, whose steps it does not add to. Returns its answer.
  Slot run_aside(int block);
  // The same in native code, which goes on to the observer. Negative after a miss, or without code.
  std::int64_t observe_natively(int block, Word* row);
  void observe_interpreted(Word* row);
  void untag_reals(Word* row) const;
  template <class Run>
  auto with_own_fuel(const Run& run);
  void check_steps(int node) const;
  [[noreturn]] void fail_at_step_limit(int node) const;
  void poll_after(std::int64_t work);
  void throw_interruption();

  const Executable& executable_;
  const ThreadedCode* code_ = nullptr;
  const ThreadedOp* first_op_ = nullptr;
  const NativeCode* native_ = nullptr;
  const std::int64_t max_steps_;

  Memory memory_;
  Cursor cursor_;
  bool stopped_ = false;  // Whether native code was told to leave, and so has had no miss.
  int node_ = -1;
  bool finished_ = false;
  std::int64_t passed_ = 0, ticks_ = 0;
  const Visit* visit_ = nullptr;
  std::int64_t wanted_ = 0;                  // The states to pass before the next pause.
  std::int64_t slice_ = 0, slice_fuel_ = 0;  // The countdown and the fuel when the slice began.
  std::int64_t unpolled_ = 0;  // Work since the last poll, over however many runs and pauses.
};

}  // namespace algolearn
