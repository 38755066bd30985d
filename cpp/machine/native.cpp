#include "native.hpp"

#include <exception>

#include "calls.hpp"

namespace algolearn {
namespace {

struct NativeRun : NativeFrame {
  NativeRun(const Graph& graph, const Code& code, Memory& memory, Cursor& cursor,
            const Interruption* interruption)
      : graph(graph), code(code), memory(memory), cursor(cursor), interruption(interruption) {
    slots = memory.slots.data();
    operands = memory.operands.data();
    fetch();
  }

  // The frame has copies of the machine's counters.
  void fetch() {
    countdown = cursor.countdown;
    fuel = cursor.fuel;
    depth = memory.depth;
    saved_top = memory.saved.data() + memory.saved_size;
    saved_end = memory.saved.data() + memory.saved.size();
  }
  void publish() {
    cursor.countdown = countdown;
    cursor.fuel = fuel;
    memory.depth = depth;
    memory.saved_size = saved_top - memory.saved.data();
  }

  // No exception can pass through native code, so it waits here until that has left.
  bool interrupt(Status status, int node) noexcept {
    try {
      stopped = !(*interruption)(status, node);
    } catch (...) {
      error = std::current_exception();
      stopped = true;
    }
    return !stopped;
  }

  const Graph& graph;
  const Code& code;
  Memory& memory;
  Cursor& cursor;
  const Interruption* interruption;
  bool stopped = false;
  std::exception_ptr error;
};

}  // namespace

namespace runtime {

std::int64_t interrupt(NativeFrame* frame, std::int64_t countdown, Status status,
                       int node) noexcept {
  auto& run = static_cast<NativeRun&>(*frame);
  run.countdown = countdown;
  run.publish();
  if (!run.interrupt(status, node)) return -1;
  // A paused run goes on past its state, which it counts.
  return run.cursor.countdown - (status == Status::paused);
}

Outcome call(NativeFrame* frame, const Function* function, int count, Slot result,
             int node) noexcept {
  auto& run = static_cast<NativeRun&>(*frame);
  run.publish();
  if (algolearn::call(*function, count, run.slots[result], run.graph, run.code, run.memory,
                      run.cursor) != Cause::none) {
    return faulted;
  }
  if (run.cursor.fuel < 0 && !run.interrupt(Status::out_of_fuel, node)) return stopped;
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

Status run_natively(const NativeCode& native, const Graph& graph, const Code& code, Memory& memory,
                    Cursor& cursor, const Interruption& interruption) {
  NativeRun run(graph, code, memory, cursor, &interruption);
  native.run(&run, 0);
  if (run.answer >= 0) {
    run.publish();
    return Status::halted;
  }
  if (run.error) std::rethrow_exception(run.error);
  return run.stopped ? Status::paused : Status::faulted;
}

int run_aside_natively(const NativeCode& native, int block, const Graph& graph, const Code& code,
                       Memory& memory, Cursor& cursor) {
  NativeRun run(graph, code, memory, cursor, nullptr);
  native.aside(&run, block);
  return static_cast<int>(run.answer);
}

}  // namespace algolearn
