// A block takes one tile of queries through its share of the points. Each thread keeps, for each of
// its queries, the largest exponent so far and the sum of 2^(exponent - largest), which cannot
// underflow. The threads that share a query merge their sums at the end.
#include <cmath>

#include "kde.cuh"
#include "tiles.cuh"

namespace algolearn::cuda {
namespace {

template <class T>
using KdePanel = Panel<T, 2>;

template <class T>
struct KdeShared {
  KdePanel<T> queries, points;
  T biases[KdePanel<T>::kRows];
};

// Leaves each thread's largest exponents in shared.queries and its sums in shared.points, in the
// column of its right_owner(). If `Expanded`, the exponents lack their -|q|^2.
template <bool Expanded, class T>
__device__ __forceinline__ void sum_points(KdeShared<T>& shared, const T* queries,
                                           Index query_count, const T* table, Index points,
                                           Index width) {
  using Side = KdePanel<T>;
  constexpr int kOwned = Side::kOwned, kRows = Side::kRows;
  constexpr T kScale = Expanded ? 2 : 1;
  const Index stride = width + 2;
  T peaks[kOwned], sums[kOwned];
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
    peaks[i] = -kLargest<T>;
    sums[i] = 0;
  }

  shared.queries.fill(queries, width, query_count, width, kScale);
  for (Index first = Index{blockIdx.y} * kRows; first < points; first += Index{gridDim.y} * kRows) {
    const T* const rows = table + first * stride;
    shared.points.fill(rows, stride, points - first, width);
    if (threadIdx.x < kRows) {
      shared.biases[threadIdx.x] =
          first + threadIdx.x < points ? rows[threadIdx.x * stride + width + Expanded] : -INFINITY;
    }
    __syncthreads();

    T exponents[kOwned][kOwned];
#pragma unroll
    for (int j = 0; j < kOwned; ++j) {
      const T bias = shared.biases[Side::row(right_owner(), j)];
#pragma unroll
      for (int i = 0; i < kOwned; ++i) exponents[i][j] = bias;
    }
    for (Index column = 0;;) {
      accumulate<Expanded ? Term::kProduct : Term::kNegatedSquare>(shared.queries, shared.points,
                                                                   width - column, exponents);
      __syncthreads();
      if (width <= kDepth) break;  // Narrow queries stay in shared memory for good.
      column = column + kDepth < width ? column + kDepth : 0;
      shared.queries.fill(queries + column, width, query_count, width - column, kScale);
      if (column == 0) break;
      shared.points.fill(rows + column, stride, points - first, width - column);
      __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < kOwned; ++i) {
      T peak = peaks[i];
#pragma unroll
      for (int j = 0; j < kOwned; ++j) peak = larger(peak, exponents[i][j]);
      T sum = power_of_two(exponents[i][0] - peak);
#pragma unroll
      for (int j = 1; j < kOwned; ++j) sum += power_of_two(exponents[i][j] - peak);
      sums[i] = sums[i] * power_of_two(peaks[i] - peak) + sum;
      peaks[i] = peak;
    }
  }

  __syncthreads();
  static_assert(kSide <= kDepth);
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
    shared.queries.at(right_owner(), Side::row(left_owner(), i)) = peaks[i];
    shared.points.at(right_owner(), Side::row(left_owner(), i)) = sums[i];
  }
  __syncthreads();
}

template <class T>
__global__ void __launch_bounds__(kThreads) kde_kernel(const KdeProblem<T> problem) {
  constexpr int kRows = KdePanel<T>::kRows;
  __shared__ KdeShared<T> shared;
  const KdeBlock<T> block(problem, kRows);
  if (problem.split_points && !any_declined<KdePanel<T>>(block.declined, block.query_count)) return;
  const Index width = problem.width;

  // The first threads each look after one query.
  const int query = threadIdx.x;
  const bool has_query = query < kRows && query < block.query_count;
  const double norm = has_query ? squared_norm(block.queries + query * width, width) : 0;
  const bool near = !__syncthreads_or(!(norm <= kExpansionLimit<T>));
  if (near) {
    sum_points<true>(shared, block.queries, block.query_count, block.table, block.point_count,
                     width);
  } else {
    sum_points<false>(shared, block.queries, block.query_count, block.table, block.point_count,
                      width);
  }
  if (!has_query) return;

  T peak = -kLargest<T>, sum = 0;
  for (int part = 0; part < kSide; ++part) peak = larger(peak, shared.queries.at(part, query));
  for (int part = 0; part < kSide; ++part) {
    sum += shared.points.at(part, query) * power_of_two(shared.queries.at(part, query) - peak);
  }
  const double log_sum = log(static_cast<double>(sum)) + kLn2 * (peak - (near ? norm : 0));
  block.log_sums[query] = norm < kLargest<T> ? log_sum : -INFINITY;
}

}  // namespace

template <class T>
void sum_without_gradients(const Queue& queue, const KdeProblem<T>& problem) {
  queue.launch(kde_kernel<T>, problem, problem.blocks(KdePanel<T>::kRows), problem.splits);
}

template decltype(sum_without_gradients<float>) sum_without_gradients<float>;
template decltype(sum_without_gradients<double>) sum_without_gradients<double>;

}  // namespace algolearn::cuda
