// The density's sums for narrow rows of doubles. A thread keeps one query in registers, and the
// gradient reuses the differences that gave the distance.
//
// Each query has an offset, and sums 2^(exponent - offset). The offset follows the largest exponent
// so far, but lazily, since the other threads of the warp must wait while it is raised.
#include "kde.cuh"

namespace algolearn::cuda {
namespace {

constexpr int kTilePoints = 128;
constexpr double kHighestExponent = 200;

template <int Width, bool WithGradient>
__global__ void __launch_bounds__(kThreads) kde_narrow_kernel(const KdeProblem<double> problem) {
  struct alignas(16) Point {
    double at[Width], log_weight;
  };
  __shared__ Point tile[kTilePoints];
  const KdeBlock<double> block(problem, kThreads);
  const Index width = problem.width, row = threadIdx.x;
  double query[Width], pull[Width] = {}, norm = 0, offset = -kLargest<double>, sum = 0;
#pragma unroll
  for (int k = 0; k < Width; ++k) {
    query[k] = row < block.query_count && k < width ? block.queries[row * width + k] : 0;
    norm += query[k] * query[k];
  }

  const Index step = Index{gridDim.y} * kTilePoints;
  for (Index first = Index{blockIdx.y} * kTilePoints; first < block.point_count; first += step) {
    __syncthreads();
    if (row < kTilePoints) {
      const bool used = first + row < block.point_count;
      const double* const point = block.table + (first + row) * (width + 2);
#pragma unroll
      for (int k = 0; k < Width; ++k) tile[row].at[k] = used && k < width ? point[k] : 0;
      tile[row].log_weight = used ? point[width] : -INFINITY;
    }
    __syncthreads();

#pragma unroll 2
    for (const Point& point : tile) {
      double differences[Width], exponent = point.log_weight;
#pragma unroll
      for (int k = 0; k < Width; ++k) {
        differences[k] = point.at[k] - query[k];
        exponent -= differences[k] * differences[k];
      }
      double excess = exponent - offset;
      if (excess > kHighestExponent) {
        const double kept = power_of_two(-excess);
        sum *= kept;
#pragma unroll
        for (double& cell : pull) cell *= kept;
        offset = exponent;
        excess = 0;
      }
      const double term = power_of_two(excess);
      sum += term;
#pragma unroll
      for (int k = 0; k < Width; ++k) pull[k] += term * differences[k];
    }
  }

  if (row >= block.query_count) return;
  const bool finite = sum > 0 && norm < kLargest<double>;
  block.log_sums[row] = finite ? log(sum) + kLn2 * offset : -INFINITY;
  if constexpr (WithGradient) {
    const double scale = 2 * kLn2 / sum;
#pragma unroll
    for (int k = 0; k < Width; ++k) {
      if (k < width) block.gradients[row * width + k] = finite ? scale * pull[k] : 0;
    }
  }
}

template <int Width = 2>
void launch_narrow(const Queue& queue, const KdeProblem<double>& problem) {
  if constexpr (Width < kWidestNarrowRow) {
    if (problem.width > Width) return launch_narrow<Width + 2>(queue, problem);
  }
  const auto kernel =
      problem.gradients ? kde_narrow_kernel<Width, true> : kde_narrow_kernel<Width, false>;
  queue.launch(kernel, problem, problem.blocks(kThreads), problem.splits);
}

}  // namespace

void sum_narrow_rows(const Queue& queue, const KdeProblem<double>& problem) {
  launch_narrow(queue, problem);
}

}  // namespace algolearn::cuda
