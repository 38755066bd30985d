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

// Keeps one decision of a run. Which decisions the reservoir takes in does not depend on the run,
// and all but the last are overwritten. So this starts at the last one up to `guess` decisions, and
// is false if the run ended before that one.
bool sample_run(const Batch& batch, Machine& machine, std::uint64_t key, std::int64_t i,
                std::int64_t guess, const Rows& rows) {
  Random random(key, static_cast<std::uint64_t>(batch.first + i));
  std::int64_t wanted = 1, next = next_kept(wanted, random);
  for (; next <= guess; next = next_kept(wanted, random)) wanted = next;
  const bool from_the_first = wanted == 1;
  rows.order[i] = -1;
  batch.inputs.start(machine, batch.first + i);
  for (; machine.advance(wanted - 1 - machine.passed()); next = next_kept(wanted, random)) {
    machine.observe(rows.features + i * batch.executable.width);
    rows.state[i] = machine.node().label;
    rows.successor[i] = machine.successor().label;
    rows.order[i] = wanted - 1;
    wanted = next;
  }
  return from_the_first || rows.order[i] >= 0;
}

}  // namespace

void sample_decisions(const Batch& batch, std::uint64_t key, const Rows& rows) {
  for_each_run(batch, Counting::decisions, [&](Machine& machine) -> Job {
    // The guess follows the shorter of the recent runs. It changes the time taken, never a row.
    return [&, guess = std::int64_t{0}](std::int64_t i) mutable {
      if (!sample_run(batch, machine, key, i, guess, rows)) {
        sample_run(batch, machine, key, i, machine.passed(), rows);
      }
      const std::int64_t gap = machine.passed() - guess;
      guess += gap < 0 ? gap / 2 : gap / 32;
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
  const std::int64_t width = batch.executable.width;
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
