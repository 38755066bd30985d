// Each pair is visited once and moves both its rows. To keep threads apart, the blocks of rows form
// groups; a task takes two groups, and writes the gradient of each into a layer that belongs to the
// other. The layers are then added in order, so the number of threads changes no bit.
#include "contrastive.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "buffer.hpp"

namespace algolearn::kernels {
namespace {

// Each group costs one layer of memory. Sixteen give 136 tasks.
constexpr Index kMaxGroups = 16;

template <class T>
void narrow_labels(const std::int64_t* labels, Index rows, Label<T>* narrow) {
  const std::int64_t* const end = labels + rows;
  if (std::all_of(labels, end, [](std::int64_t label) { return std::in_range<Label<T>>(label); })) {
    std::copy(labels, end, narrow);
    return;
  }
  std::vector<std::int64_t> sorted(labels, end);
  std::sort(sorted.begin(), sorted.end());
  std::transform(labels, end, narrow, [&](std::int64_t label) {
    return std::lower_bound(sorted.begin(), sorted.end(), label) - sorted.begin();
  });
}

}  // namespace

template <class T>
double contrastive_loss(const LossProblem<T>& problem, const Loops<T>& loops,
                        const Execution& execution) {
  constexpr Index kRows = kLossRows<T>;
  const Index rows = problem.rows, width = problem.width;
  const Index blocks = (rows + kRows - 1) / kRows, groups = std::min(blocks, kMaxGroups);
  const Index layer_size = blocks * kRows * width;
  const auto for_each_cell = [&](const auto& visit) {
    for (Index row = 0; row < rows; ++row) {
      const Index first = row / kRows * kRows * width + row % kRows;
      for (Index k = 0; k < width; ++k) visit(row * width + k, first + k * kRows);
    }
  };

  const Buffer<T> columns(layer_size), layers(problem.gradient ? groups * layer_size : 0);
  const Buffer<Label<T>> labels(blocks * kRows);
  std::fill_n(&columns[layer_size - kRows * width], kRows * width, 0);
  std::fill_n(&labels[(blocks - 1) * kRows], kRows, 0);
  for_each_cell([&](Index cell, Index blocked) { columns[blocked] = problem.z[cell]; });
  narrow_labels<T>(problem.labels, rows, labels.data());

  const auto block = [&](Index index, Index layer) {
    const Index offset = index * kRows * width;
    return LossBlock<T>{columns.data() + offset, labels.data() + index * kRows,
                        std::min(kRows, rows - index * kRows),
                        problem.gradient ? layers.data() + layer * layer_size + offset : nullptr};
  };
  const auto first_block = [&](Index group) { return group * blocks / groups; };

  const auto clear_gradient = [&](Index group, Index layer) {
    if (!problem.gradient) return;
    const Index first = first_block(group), count = first_block(group + 1) - first;
    std::fill_n(block(first, layer).gradient, count * kRows * width, 0);
  };

  // A group paired with itself is half the work, so those tasks come last and fill the gaps.
  std::vector<std::pair<Index, Index>> tasks;
  for (Index gap = groups - 1; gap >= 0; --gap) {
    for (Index group = 0; group + gap < groups; ++group) tasks.emplace_back(group, group + gap);
  }
  std::vector<double> sums(tasks.size());
  const double pairs = 0.5 * rows * (rows - 1);
  run_tasks(execution, std::ssize(tasks), pairs * (5 * width + 16),
            [&](Index task, Checkpoint& checkpoint) {
              const auto [left, right] = tasks[task];
              clear_gradient(left, right);
              clear_gradient(right, left);
              for (Index i = first_block(left); i < first_block(left + 1); ++i) {
                for (Index j = std::max(i, first_block(right)); j < first_block(right + 1); ++j) {
                  checkpoint();
                  sums[task] += loops.loss_tile(
                      {block(i, right), block(j, left), width, problem.margin, problem.eps});
                }
              }
            });

  if (problem.gradient) {
    T* const total = layers.data();
    for (Index layer = 1; layer < groups; ++layer) {
      std::transform(total, total + layer_size, total + layer * layer_size, total, std::plus{});
    }
    const T scale = 2 / pairs;
    for_each_cell(
        [&](Index cell, Index blocked) { problem.gradient[cell] = scale * total[blocked]; });
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0) / pairs;
}

template double contrastive_loss(const LossProblem<float>&, const Loops<float>&, const Execution&);
template double contrastive_loss(const LossProblem<double>&, const Loops<double>&,
                                 const Execution&);

}  // namespace algolearn::kernels
