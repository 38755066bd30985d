// The density's log sums together with their gradients, which are the means of p - q under the
// terms of the sums.
//
// A block takes one tile of queries through its share of the points. For each tile of pairs, the
// threads that share a query agree on its largest exponent so far, and find the terms
// 2^(exponent - largest). Then they regroup by column, and add the terms times q - p to what the
// earlier tiles left, scaled down if the largest exponent has risen.
#include <cmath>

#include "kde.cuh"
#include "pair_tile.cuh"

namespace algolearn::cuda {
namespace {

template <class T>
struct GradientShared {
  PairTile<T> pairs;
  Pack<T> partial[kSide][kSide];  // by right_owner(), then by left_owner(): peaks, and last sums
  Pack<T> kept[kSide];            // by left_owner(): the factor of the earlier tiles' terms
};

template <class T>
__global__ void __launch_bounds__(kThreads) kde_gradient_kernel(const KdeProblem<T> problem) {
  using Side = typename PairTile<T>::Side;
  constexpr int kOwned = Side::kOwned, kRows = Side::kRows;
  __shared__ GradientShared<T> shared;
  const KdeBlock<T> block(problem, kRows);
  if (problem.split_points && !any_declined<Side>(block.declined, block.query_count)) return;
  const Index width = problem.width, stride = width + 2, count = block.point_count;
  const Rows<T> queries{block.queries, width, block.query_count};
  T* const gradients = block.gradients;

  Pack<T> peaks, sums;
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
    peaks.at[i] = -kLargest<T>;
    sums.at[i] = 0;
  }

  shared.pairs.start(queries, width, gradients);
  for (Index point = Index{blockIdx.y} * kRows; point < count; point += Index{gridDim.y} * kRows) {
    const Rows<T> points{block.table + point * stride, stride, count - point};
    T exponents[kOwned][kOwned] = {};
    shared.pairs.add_squared_distances(queries, points, width, exponents);
    Pack<T> raised = peaks;
#pragma unroll
    for (int j = 0; j < kOwned; ++j) {
      const int row = Side::row(right_owner(), j);
      const T log_weight = row < points.count ? points.data[row * stride + width] : -INFINITY;
#pragma unroll
      for (int i = 0; i < kOwned; ++i) {
        exponents[i][j] = log_weight - exponents[i][j];
        raised.at[i] = larger(raised.at[i], exponents[i][j]);
      }
    }
    shared.partial[right_owner()][left_owner()] = raised;
    __syncthreads();

    for (int part = 0; part < kSide; ++part) {
      const Pack<T> other = shared.partial[part][left_owner()];
#pragma unroll
      for (int i = 0; i < kOwned; ++i) raised.at[i] = larger(raised.at[i], other.at[i]);
    }
    Pack<T> kept;
#pragma unroll
    for (int i = 0; i < kOwned; ++i) {
      kept.at[i] = power_of_two(peaks.at[i] - raised.at[i]);
      sums.at[i] *= kept.at[i];
    }
    peaks = raised;
    if (right_owner() == 0) shared.kept[left_owner()] = kept;
#pragma unroll
    for (int j = 0; j < kOwned; ++j) {
      Pack<T> terms;
#pragma unroll
      for (int i = 0; i < kOwned; ++i) {
        terms.at[i] = power_of_two(exponents[i][j] - peaks.at[i]);
        sums.at[i] += terms.at[i];
      }
      shared.pairs.factors[Side::row(right_owner(), j)][left_owner()] = terms;
    }
    shared.pairs.sum_differences(queries, points, width, [&](int row, Index column, T sum) {
      T& cell = gradients[row * width + column];
      cell = cell * shared.kept[row / kOwned].at[row % kOwned] + sum;
    });
  }

  __syncthreads();
  shared.partial[right_owner()][left_owner()] = sums;
  __syncthreads();
  if (right_owner() != 0) return;
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
    const int row = Side::row(left_owner(), i);
    if (row >= queries.count) continue;
    double sum = 0;
    for (int part = 0; part < kSide; ++part) sum += shared.partial[part][left_owner()].at[i];
    const bool finite = sum > 0 && squared_norm(queries.data + row * width, width) < kLargest<T>;
    block.log_sums[row] = finite ? log(sum) + kLn2 * peaks.at[i] : -INFINITY;
    const T scale = finite ? static_cast<T>(-2 * kLn2 / sum) : 0;
    for (Index k = 0; k < width; ++k) {
      T& cell = gradients[row * width + k];
      cell = finite ? scale * cell : 0;
    }
  }
}

}  // namespace

template <class T>
void sum_with_gradients(const Queue& queue, const KdeProblem<T>& problem) {
  const Index blocks = problem.blocks(PairTile<T>::Side::kRows);
  queue.launch(kde_gradient_kernel<T>, problem, blocks, problem.splits);
}

template decltype(sum_with_gradients<float>) sum_with_gradients<float>;
template decltype(sum_with_gradients<double>) sum_with_gradients<double>;

}  // namespace algolearn::cuda
