// Sorts the rows of the contrastive loss by label, and lays them out for its vector loops.
#pragma once

#include <algorithm>
#include <numbers>
#include <numeric>
#include <unordered_map>
#include <utility>
#include <vector>

#include "buffer.hpp"
#include "contrastive.hpp"

namespace algolearn::kernels {

// Class c has the rows order[starts[c]] to order[starts[c + 1] - 1].
struct Classes {
  std::vector<Index> order, starts;
};

// A counting sort, with the classes in the order in which they first occur.
inline Classes sort_by_label(const std::int64_t* labels, Index rows) {
  std::unordered_map<std::int64_t, Index> numbers;
  std::vector<Index> number_of(rows);
  for (Index row = 0; row < rows; ++row) {
    number_of[row] = numbers.try_emplace(labels[row], std::ssize(numbers)).first->second;
  }
  std::vector<Index> order(rows), starts(numbers.size() + 1);
  for (const Index number : number_of) ++starts[number];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (Index row = rows - 1; row >= 0; --row) order[--starts[number_of[row]]] = row;
  return {std::move(order), std::move(starts)};
}

// The sorted rows, in the layouts of LossBlock.
template <class T>
class Blocks {
 public:
  static constexpr Index kRows = kLossRows<T>, kCells = kVectorBytes / sizeof(T);

  const Index count, width;
  // Rows that are wide enough to be worked on one at a time are padded to whole vectors.
  const bool wide = 2 * width >= kCells;
  const Index stride = wide ? (width + kCells - 1) / kCells * kCells : width;

  Blocks(const LossProblem<T>& problem, const Classes& classes)
      : count((problem.rows + kRows - 1) / kRows), width(problem.width) {
    std::fill_n(&columns_[(count - 1) * kRows * width], kRows * width, 0);
    for (Index row = 0; row < problem.rows; ++row) {
      const T* const values = problem.z + classes.order[row] * width;
      T* const cells = &columns_[row / kRows * kRows * width + row % kRows];
      for (Index k = 0; k < width; ++k) cells[k * kRows] = values[k];
      if (!wide) continue;
      std::fill_n(&rows_[(row + 1) * stride - kCells], kCells, 0);
      std::copy_n(values, width, &rows_[row * stride]);
    }
    for (auto start = classes.starts.begin(); *start < problem.rows; ++start) {
      std::fill(partners_.begin() + start[0], partners_.begin() + start[1], *start);
    }
    if (!wide) return;
    std::fill(rows_.data() + problem.rows * stride, rows_.data() + count * kRows * stride, 0);
    centre(problem);
  }

  double pairs() const { return std::reduce(partners_.begin(), partners_.end()); }

  // `gradient` is that of all blocks, or null.
  LossBlock<T> at(Index index, T* gradient) const {
    const Index first = index * kRows;
    return {.columns = &columns_[first * width],
            .rows = wide ? &rows_[first * stride] : nullptr,
            .centred = wide ? &centred_[first * width] : nullptr,
            .norms = &norms_[first],
            .largest_norm = largest_norms_[index],
            .partners = &partners_[first],
            .first = first,
            .gradient = gradient ? gradient + first * stride : nullptr};
  }

 private:
  // Any centre amid the rows will do, so it is the mean of a few.
  void centre(const LossProblem<T>& problem) {
    const Index samples = std::min<Index>(problem.rows, 32), step = problem.rows / samples;
    for (Index k = 0; k < width; ++k) {
      T mean = 0;
      for (Index i = 0; i < samples; ++i) mean += problem.z[i * step * width + k] / samples;
      for (Index index = 0; index < count; ++index) {
        const Index column = (index * width + k) * kRows;
        for (Index i = 0; i < kRows; ++i) {
          const T value = std::numbers::sqrt2_v<T> * (columns_[column + i] - mean);
          centred_[column + i] = value;
          norms_[index * kRows + i] += value * value / 2;
        }
      }
    }
    for (Index index = 0; index < count; ++index) {
      const auto norms = norms_.begin() + index * kRows;
      largest_norms_[index] =
          *std::max_element(norms, norms + std::min(kRows, problem.rows - index * kRows));
    }
  }

  const Buffer<T> columns_{count * kRows * width};
  const Buffer<T> rows_{wide ? count * kRows * stride : 0};
  const Buffer<T> centred_{wide ? count * kRows * width : 0};
  std::vector<T> norms_ = std::vector<T>(count * kRows), largest_norms_ = std::vector<T>(count);
  std::vector<Index> partners_ = std::vector<Index>(count * kRows);
};

}  // namespace algolearn::kernels
