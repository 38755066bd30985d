#include "sampler.hpp"

#include "random.hpp"
#include "workers.hpp"

namespace algolearn {
namespace {

// A reservoir of size one holds decision c (from 1) past decision n with probability c / n, so the
// next decision that it keeps can be drawn directly.
std::int64_t next_kept(std::int64_t kept, Random& random) {
  const double next = static_cast<double>(kept) / random.uniform();
  return static_cast<std::int64_t>(std::min(next, 0x1p62)) + 1;
}

}  // namespace

void sample_decisions(const Batch& batch, std::uint64_t key, const Rows& rows) {
  const Observer& observer = batch.executable.observer;
  for_each_run(batch, Counting::decisions, [&](Machine& machine) -> Job {
    return [&](std::int64_t i) {
      const std::int64_t run = batch.first + i;
      Value* const row = rows.features + i * observer.width();
      Random random(key, static_cast<std::uint64_t>(run));
      batch.inputs.start(machine, run);
      const Node* state = nullptr;
      std::int64_t kept = 0;
      for (std::int64_t next = 1; machine.advance(next - 1 - machine.passed());) {
        machine.observe(row);
        state = &machine.node();
        kept = next;
        next = next_kept(kept, random);
      }
      rows.order[i] = kept - 1;
      if (state == nullptr) return;
      const int successor = successor_of(
          *state, [&](std::int64_t property, int) { return row[observer.column(property)]; });
      rows.state[i] = state->label;
      rows.successor[i] = batch.executable.graph.nodes[successor].label;
    };
  });
}

void count_states(const Batch& batch, std::int64_t* counts) {
  for_each_run(batch, Counting::states, [&](Machine& machine) -> Job {
    return [&](std::int64_t i) {
      batch.inputs.start(machine, batch.first + i);
      machine.advance(Machine::kToTheEnd);
      counts[i] = machine.passed();
    };
  });
}

void record_states(const Batch& batch, const std::int64_t* starts, const Rows& rows) {
  const Graph& graph = batch.executable.graph;
  const std::int64_t width = batch.executable.observer.width();
  for_each_run(batch, Counting::states, [&](Machine& machine) -> Job {
    return [&](std::int64_t i) {
      batch.inputs.start(machine, batch.first + i);
      machine.advance(0);
      for (std::int64_t row = starts[i]; row < starts[i + 1] && machine.paused(); ++row) {
        machine.observe(rows.features + row * width);
        rows.state[row] = machine.node().label;
        rows.order[row] = row - starts[i];
        rows.successor[row] =
            (machine.advance(1) ? machine.node() : graph.nodes[graph.terminal]).label;
      }
    };
  });
}

}  // namespace algolearn
