#include "native.hpp"

#include "calls.hpp"

namespace algolearn {
namespace {

bool goes_on(NativeRun& run, Status status, int node) noexcept {
  try {
    run.stopped = !run.interruption(status, node);
  } catch (...) {
    run.error = std::current_exception();
    run.stopped = true;
  }
  return !run.stopped;
}

}  // namespace

namespace runtime {

std::int64_t interrupt(NativeFrame* frame, std::int64_t countdown, Status status,
                       int node) noexcept {
  auto& run = static_cast<NativeRun&>(*frame);
  run.countdown = countdown;
  run.publish();
  if (!goes_on(run, status, node)) return -1;
  // A paused run goes on past its state, which it counts.
  return run.cursor.countdown - (status == Status::paused);
}

Outcome call(NativeFrame* frame, const Function* function, int count, Slot result,
             int node) noexcept {
  auto& run = static_cast<NativeRun&>(*frame);
  run.publish();
  if (algolearn::call(*function, count, run.slots[result], run.graph, *run.code, run.memory,
                      run.cursor) != Cause::none) {
    return faulted;
  }
  if (run.cursor.fuel < 0 && !goes_on(run, Status::out_of_fuel, node)) return stopped;
  run.countdown = run.cursor.countdown;
  run.fuel = run.cursor.fuel;
  return returned;
}

bool reserve(NativeFrame* frame, std::int64_t count) noexcept {
  auto& run = static_cast<NativeRun&>(*frame);
  run.publish();
  const Cause cause = run.memory.reserve_saved(count);
  run.fetch();
  return cause == Cause::none;
}

}  // namespace runtime
}  // namespace algolearn
