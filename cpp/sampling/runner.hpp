// Makes runs on the better back end. The interpreter starts at once, and native code is compiled
// when the steps to come, or those so far, would repay that.
#pragma once

#include "inputs.hpp"

namespace algolearn {

enum class BackEndChoice { automatic, interpreter, native };

// A machine for one thread.
class Runner {
 public:
  // Starts a run on the machine and takes it as far as it needs. It may be cut short by an
  // exception and called again.
  using Job = std::function<void(std::int64_t)>;

  // So many threads, each with a runner, share the runs.
  Runner(const Executable& executable, const Inputs& inputs, Counting counting,
         std::int64_t max_steps, BackEndChoice choice, int threads, Poll poll);
  Runner(const Runner&) = delete;
  ~Runner() { settle(); }

  Machine& machine() { return machine_; }

  // Calls the job for each run from `first` up to `end`. `left` runs remain, these among them.
  void perform(const Job& job, std::int64_t first, std::int64_t end, std::int64_t left);
  // The run under way, or the one that has thrown.
  std::int64_t run() const { return run_; }
  // The same for one run that the interpreter has started, and that `go_on` takes further there. If
  // that takes long and native code is at hand, the job is done instead. So it is at once for a
  // run that is `whole`, and so may well take long.
  void continue_or_perform(const Job& go_on, const Job& job, std::int64_t run, bool whole);
  void use_interpreter() { machine_.use(back_ends_.interpreted, nullptr); }
  // Adds its counts to those that all runners of the executable share.
  void settle();

 private:
  const NativeCode* native() const;
  std::int64_t left() const { return horizon_ - run_; }
  // Makes the runs up to `end`, or stops at the first that has a miss.
  bool try_natively(const Job& job, const NativeCode& code, std::int64_t end);
  bool try_interpreting(const Job& job);
  void prepare();
  bool is_due(double steps) const;
  // Compiles if that is due. Throws Switch if there is native code that this run has not tried.
  void review();
  void consider(double steps);
  // Adds to the profile, and gives the steps that it watched.
  std::int64_t watch(std::int64_t steps);

  const Executable& executable_;
  const Inputs& inputs_;
  const Counting counting_;
  const BackEndChoice choice_;
  const int threads_;
  const Poll poll_;
  BackEnds& back_ends_;
  Machine machine_;

  std::int64_t run_ = 0, horizon_ = 0;  // The runs still to come end at the horizon.
  bool reviews_ = false;
  const NativeCode* tried_ = nullptr;
  // Since the last change of the native code.
  std::int64_t runs_ = 0, interpreted_steps_ = 0;
  std::int64_t native_runs_ = 0;
};

}  // namespace algolearn
