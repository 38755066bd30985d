// Monte-Carlo and sequential sampling (thesis 4.2), on several threads.
#pragma once

#include "runner.hpp"

namespace algolearn {

// Runs `first` to `first + count - 1` of some inputs.
struct Batch {
  const Executable& executable;
  const Inputs& inputs;
  std::int64_t first, count;
  std::int64_t max_steps;
  int threads;
  // Called on the calling thread, many times a second, with the number of runs done. It stops the
  // batch by throwing.
  std::function<void(std::int64_t)> progress;
  std::int64_t later;  // How many runs of other batches will follow.
  BackEndChoice back_end;
};

// Columns for the sampler to fill. `features` has the executable's width.
struct Rows {
  Word *features, *state, *successor, *order, *run;
};

// The fault of a batch's first failing run, whichever thread met one first.
struct RunFault {
  Fault fault;
  std::int64_t run;
};

// Fills one row for each run, uniformly among its decisions. A run with none gets the order -1.
void sample_decisions(const Batch& batch, std::uint64_t key, const Rows& rows);

// Counts the states that each run leaves.
void count_states(const Batch& batch, std::int64_t* counts);

// Fills rows starts[i] to starts[i + 1] - 1 with the states of the batch's i-th run.
void record_states(const Batch& batch, const std::int64_t* starts, const Rows& rows);

}  // namespace algolearn
