// Shares the runs of a batch among threads.
#pragma once

#include "sampler.hpp"

namespace algolearn {

using Job = Runner::Job;

// Each thread gets a machine, makes its job from it, and takes runs until none are left. One
// thread means the calling one. Throws RunFault, or whatever a job or `progress` threw.
void for_each_run(const Batch& batch, Counting counting,
                  const std::function<Job(Machine&)>& make_job);

}  // namespace algolearn
