#include "native.hpp"

#include "calls.hpp"
#include "machine.hpp"

namespace algolearn {

bool Runtime::goes_on(Machine& machine, Status status, int node) noexcept {
  try {
    machine.stopped_ = !machine.end_slice(status, node);
  } catch (...) {
    machine.heap().interruption = std::current_exception();
    machine.stopped_ = true;
  }
  return !machine.stopped_;
}

[[gnu::flatten]] std::int64_t Runtime::interrupt(Frame* frame, std::int64_t countdown,
                                                 Status status, int node) noexcept {
  frame->countdown = countdown;
  if (!goes_on(*frame->machine, status, node)) return -1;
  // A paused run goes on past its state, which it counts.
  return frame->countdown - (status == Status::paused);
}

[[gnu::noinline]] Runtime::Outcome Runtime::catch_up(Machine& machine, int node) noexcept {
  Memory& memory = machine.memory_;
  if (memory.collect_if_due(machine.graph(), machine.code_->code()) != Cause::none) return faulted;
  return memory.fuel >= 0 || goes_on(machine, Status::out_of_fuel, node) ? returned : stopped;
}

Runtime::Outcome Runtime::call(Frame* frame, const Function* function, int count, Slot result,
                               int node) noexcept {
  auto& memory = static_cast<Memory&>(*frame);
  Fault unread;
  if (algolearn::call(*function, count, memory.first_slot[result], memory, unread) != Cause::none) {
    return faulted;
  }
  const bool is_behind = memory.fuel < 0 || memory.heap.needs_collection();
  return is_behind ? catch_up(*frame->machine, node) : returned;
}

bool Runtime::reserve(Frame* frame, std::int64_t count) noexcept {
  return static_cast<Memory&>(*frame).reserve_saved(count) == Cause::none;
}

}  // namespace algolearn
