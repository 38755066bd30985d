#include "sampler.hpp"

#include "lanes.hpp"
#include "workers.hpp"

namespace algolearn {
namespace {

// Keeps one decision of each run that a machine makes.
class Reservoir {
 public:
  Reservoir(const Batch& batch, Machine& machine, std::uint64_t key, const Rows& rows)
      : batch_(batch), machine_(machine), key_(key), rows_(rows) {}

  void operator()(std::int64_t run) {
    if (run < first_ahead_ || run >= first_ahead_ + std::ssize(ahead_)) {
      first_ahead_ = run;
      Intake::fill(ahead_, key_, run, guess_);
    }
    if (!sample(run, ahead_[run - first_ahead_])) {
      sample(run, Intake::from(Random(key_, static_cast<std::uint64_t>(run)), machine_.passed()));
    }
    const std::int64_t gap = machine_.passed() - guess_;
    guess_ += gap < 0 ? gap / 2 : gap / 32;
  }

 private:
  // All that the reservoir takes in is overwritten, but for the last. So a run starts with a late
  // decision, and this is false if it ended before that one.
  bool sample(std::int64_t run, const Intake& intake) {
    row_ = run - batch_.first;
    intake_ = intake;
    rows_.order[row_] = -1;
    batch_.inputs.start(machine_, run);
    machine_.advance(intake.current - 1, [this] { return keep(); });
    return intake.current == 1 || rows_.order[row_] >= 0;
  }

  std::int64_t keep() {
    machine_.observe(rows_.features + row_ * batch_.executable.width);
    rows_.state[row_] = machine_.node().label;
    rows_.successor[row_] = machine_.successor().label;
    rows_.order[row_] = machine_.passed();
    intake_.advance();
    return intake_.current - 1 - machine_.passed();
  }

  const Batch& batch_;
  Machine& machine_;
  const std::uint64_t key_;
  const Rows rows_;
  // Of a run's length. It follows the shorter of the recent runs, and changes no row.
  std::int64_t guess_ = 0;
  std::array<Intake, 16> ahead_;
  std::int64_t first_ahead_ = -std::ssize(ahead_);
  std::int64_t row_ = 0;
  Intake intake_;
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
