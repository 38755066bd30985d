#include "sampler.hpp"

#include <utility>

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

// Keeps one decision of each run that a machine makes.
class Reservoir {
 public:
  Reservoir(const Batch& batch, Machine& machine, std::uint64_t key, const Rows& rows)
      : batch_(batch), machine_(machine), key_(key), rows_(rows) {}

  void operator()(std::int64_t run) {
    if (!sample(run, guess_)) sample(run, machine_.passed());
    const std::int64_t gap = machine_.passed() - guess_;
    guess_ += gap < 0 ? gap / 2 : gap / 32;
  }

 private:
  // Which decisions the reservoir takes in does not depend on the run, and all but the last are
  // overwritten. So this starts at the last one up to `guess` decisions, and is false if the run
  // ended before that one.
  bool sample(std::int64_t run, std::int64_t guess) {
    row_ = run - batch_.first;
    random_ = Random(key_, static_cast<std::uint64_t>(run));
    std::int64_t first = 1;
    for (next_ = next_kept(first, random_); next_ <= guess; next_ = next_kept(first, random_)) {
      first = next_;
    }
    rows_.order[row_] = -1;
    batch_.inputs.start(machine_, run);
    machine_.advance(first - 1, [this] { return keep(); });
    return first == 1 || rows_.order[row_] >= 0;
  }

  std::int64_t keep() {
    machine_.observe(rows_.features + row_ * batch_.executable.width);
    rows_.state[row_] = machine_.node().label;
    rows_.successor[row_] = machine_.successor().label;
    rows_.order[row_] = machine_.passed();
    return std::exchange(next_, next_kept(next_, random_)) - 1 - machine_.passed();
  }

  const Batch& batch_;
  Machine& machine_;
  const std::uint64_t key_;
  const Rows rows_;
  // It follows the shorter of the recent runs. It changes the time taken, never a row.
  std::int64_t guess_ = 0;
  std::int64_t row_ = 0, next_ = 0;
  Random random_{0, 0};
};

}  // namespace

void sample_decisions(const Batch& batch, std::uint64_t key, const Rows& rows) {
  for_each_run(batch, Counting::decisions,
               [&](Machine& machine) -> Job { return Reservoir(batch, machine, key, rows); });
}

void count_states(const Batch& batch, std::int64_t* counts) {
  for_each_run(batch, Counting::states, [&](Machine& machine) -> Job {
    return [&](std::int64_t run) {
      batch.inputs.start(machine, run);
      machine.advance(Machine::kToTheEnd);
      counts[run - batch.first] = machine.passed();
    };
  });
}

void record_states(const Batch& batch, const std::int64_t* starts, const Rows& rows) {
  const Graph& graph = batch.executable.graph;
  const std::int64_t width = batch.executable.width;
  for_each_run(batch, Counting::states, [&](Machine& machine) -> Job {
    return [&](std::int64_t run) {
      const std::int64_t first = starts[run - batch.first], end = starts[run - batch.first + 1];
      batch.inputs.start(machine, run);
      machine.advance(0, [&]() -> std::int64_t {
        const std::int64_t row = first + machine.passed();
        if (row >= end) return Machine::kToTheEnd;
        machine.observe(rows.features + row * width);
        rows.state[row] = machine.node().label;
        rows.order[row] = row - first;
        rows.successor[row] = graph.nodes[graph.terminal].label;
        if (row > first) rows.successor[row - 1] = rows.state[row];
        return 1;
      });
    };
  });
}

}  // namespace algolearn
