// The rows are sorted by label. The pairs within a class have a closed form, so only those of two
// classes are visited: each row with all rows before its class.
//
// Each pair is visited once and moves both its rows. To keep threads apart, the blocks of rows form
// groups; a task takes two groups, and writes the gradient of each into a layer that belongs to the
// other. The layers are then added in order, so the number of threads changes no bit.
#include "contrastive.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "buffer.hpp"
#include "contrastive_blocks.hpp"

namespace algolearn::kernels {
namespace {

// Each group costs one layer of memory. Sixteen give 136 tasks.
constexpr Index kMaxGroups = 16;

// Over the n members of a class, the squared distances of all pairs sum to n times those from the
// mean. Returns the sum of the losses, and adds `scale` times half its gradient.
template <class T>
double pull_together(const LossProblem<T>& problem, std::span<const Index> members, double scale) {
  const Index width = problem.width;
  const double count = members.size();
  // Measured from a member, close rows keep their digits however far out they lie.
  const T* const origin = problem.z + members[0] * width;
  std::vector<double> mean(width), squares(width), deviations(width);
  for (const Index member : members) {
    const T* const row = problem.z + member * width;
    for (Index k = 0; k < width; ++k) mean[k] += double{row[k]} - origin[k];
  }
  for (double& sum : mean) sum /= count;
  for (const Index member : members) {
    const T* const row = problem.z + member * width;
    for (Index k = 0; k < width; ++k) {
      deviations[k] = double{row[k]} - origin[k] - mean[k];
      squares[k] += deviations[k] * deviations[k];
    }
    if (!problem.gradient) continue;
    T* const gradient = problem.gradient + member * width;
    for (Index k = 0; k < width; ++k) gradient[k] += scale * count * deviations[k];
  }
  return count * (std::reduce(squares.begin(), squares.end()) + problem.eps * (count - 1) / 2);
}

// Returns the sum of the losses between classes, and writes `scale` times half its gradient.
template <class T>
double push_apart(const LossProblem<T>& problem, const Classes& classes, T scale,
                  const Loops<T>& loops, const Threading& threading) {
  constexpr Index kRows = kLossRows<T>;
  const Blocks<T> blocks(problem, classes);
  const Index rows = problem.rows, width = problem.width, stride = blocks.stride;
  const Index groups = std::min((blocks.count + 3) / 4, kMaxGroups);
  const Index layer_size = blocks.count * kRows * stride;
  const Buffer<T> layers(problem.gradient ? groups * layer_size : 0);

  const auto block = [&](Index index, Index layer) {
    return blocks.at(index, problem.gradient ? &layers[layer * layer_size] : nullptr);
  };
  const auto first_block = [&](Index group) { return group * blocks.count / groups; };

  const auto clear_gradient = [&](Index group, Index layer) {
    if (!problem.gradient) return;
    const Index first = first_block(group), count = first_block(group + 1) - first;
    std::fill_n(block(first, layer).gradient, count * kRows * stride, 0);
  };

  // A group paired with itself is the least work, so those tasks come last and fill the gaps.
  std::vector<std::pair<Index, Index>> tasks;
  for (Index gap = groups - 1; gap >= 0; --gap) {
    for (Index group = 0; group + gap < groups; ++group) tasks.emplace_back(group, group + gap);
  }
  std::vector<double> sums(tasks.size());
  run_tasks(threading, std::ssize(tasks), blocks.pairs() * (5 * width + 16),
            [&](Index task, Checkpoint& checkpoint) {
              const auto [left, right] = tasks[task];
              const Buffer<T> scratch(width * kRows);
              clear_gradient(left, right);
              clear_gradient(right, left);
              for (Index i = first_block(left); i < first_block(left + 1); ++i) {
                for (Index j = std::max(i, first_block(right)); j < first_block(right + 1); ++j) {
                  checkpoint();
                  sums[task] += loops.loss_tile({block(i, right), block(j, left), width, stride,
                                                 problem.margin, problem.eps, scratch.data()});
                }
              }
            });

  if (problem.gradient) {
    T* const total = layers.data();
    for (Index layer = 1; layer < groups; ++layer) {
      std::transform(total, total + layer_size, total + layer * layer_size, total, std::plus{});
    }
    for (Index row = 0; row < rows; ++row) {
      T* const gradient = problem.gradient + classes.order[row] * width;
      for (Index k = 0; k < width; ++k) gradient[k] = scale * total[row * stride + k];
    }
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace

template <class T>
double contrastive_loss(const LossProblem<T>& problem, const Loops<T>& loops,
                        const Threading& threading) {
  const double pairs = 0.5 * problem.rows * (problem.rows - 1), scale = 2 / pairs;
  const Classes classes = sort_by_label(problem.labels, problem.rows);
  double sum = push_apart<T>(problem, classes, scale, loops, threading);
  for (auto start = classes.starts.begin(); *start < problem.rows; ++start) {
    const auto members = std::span(classes.order).subspan(start[0], start[1] - start[0]);
    if (members.size() > 1) sum += pull_together(problem, members, scale);
  }
  return sum / pairs;
}

template double contrastive_loss(const LossProblem<float>&, const Loops<float>&, const Threading&);
template double contrastive_loss(const LossProblem<double>&, const Loops<double>&,
                                 const Threading&);

}  // namespace algolearn::kernels
