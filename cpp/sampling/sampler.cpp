#include "sampler.hpp"

#include "lanes.hpp"
#include "workers.hpp"

namespace algolearn {
namespace {

// Keeps one decision of each run that a machine makes.
class Reservoir {
 public:
  Reservoir(const Batch& batch, Machine& machine, std::uint64_t key, const Rows& rows)
      : batch_(batch), machine_(machine), rows_(rows), intakes_(key) {}
  Reservoir(const Reservoir&) = delete;

  // All that the reservoir takes in is overwritten, but for the last. So a run starts with the last
  // decision up to a guess of its length, and is made again if it ends before that one.
  [[gnu::flatten]] void operator()(std::int64_t run) {
    batch_.inputs.start(machine_, run);
    std::int64_t& guess = guesses_[size_class(machine_.heap().work)];
    if (!sample(run, guess)) sample_again(run);
    const std::int64_t gap = machine_.passed() - guess;
    // It falls fast and rises slowly. A branch on the gap's sign would often be guessed wrong.
    guess += guess == 0 ? gap / 2 : std::min(gap >> 1, (gap + 15) >> 4);
  }

 private:
  // Inputs are in one class if their numbers of cells have the same six leading bits.
  static std::size_t size_class(std::uint64_t cells) {
    const int dropped = std::bit_width(cells >> 6);
    return std::min<std::size_t>(32 * dropped + (cells >> dropped), kSizeClasses - 1);
  }

  bool sample(std::int64_t run, std::int64_t guess) {
    row_ = run - batch_.first;
    intake_ = intakes_.of(run, guess);
    rows_.order[row_] = -1;
    rows_.run[row_] = run;
    machine_.advance(intake_.current - 1, visit_);
    return intake_.current == 1 || rows_.order[row_] >= 0;
  }

  [[gnu::noinline]] void sample_again(std::int64_t run) {
    const std::int64_t length = machine_.passed();
    batch_.inputs.start(machine_, run);
    sample(run, length);
  }

  [[gnu::flatten]] std::int64_t keep() {
    Word* const features = rows_.features + row_ * batch_.executable.width;
    rows_.successor[row_] = machine_.observe_decision(features).label;
    rows_.state[row_] = machine_.node().label;
    rows_.order[row_] = machine_.passed();
    // Most runs end before the next decision, so the one after that is drawn only on getting there.
    intake_.skip_to(machine_.passed() + 1);
    return intake_.next - 1 - machine_.passed();
  }

  static constexpr std::size_t kSizeClasses = 512;

  const Batch& batch_;
  Machine& machine_;
  const Rows rows_;
  // Each follows the shorter of the recent runs in its class. They change no row.
  std::array<std::int64_t, kSizeClasses> guesses_ = {};
  Intakes intakes_;
  Intake intake_;
  std::int64_t row_ = 0;
  const Machine::Visit visit_ = [this] { return keep(); };
};

}  // namespace

void sample_decisions(const Batch& batch, std::uint64_t key, const Rows& rows) {
  for_each_run(batch, Counting::decisions, [&](Machine& machine) -> Job {
    const auto reservoir = std::make_shared<Reservoir>(batch, machine, key, rows);
    return [reservoir](std::int64_t run) { (*reservoir)(run); };
  });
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
        rows.run[row] = run;
        rows.successor[row] = graph.nodes[graph.terminal].label;
        if (row > first) rows.successor[row - 1] = rows.state[row];
        return 1;
      });
    };
  });
}

}  // namespace algolearn
