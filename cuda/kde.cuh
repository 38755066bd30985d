// What the density's two kernels share.
#pragma once

#include <cmath>

#include "kernels/number_limits.hpp"
#include "pair_tile.cuh"

namespace algolearn::cuda {

using kernels::kExpansionLimit;
using kernels::kLargest;
using kernels::kLn2;

template <class T>
struct KdeProblem {
  const T* tables;
  const std::int64_t* counts;
  const T* queries;
  double* log_sums;
  T* gradients;
  Index batch, capacity, query_count, width;
  Index tiles;  // of the queries of one member of the batch
};

__device__ inline float power_of_two(float x) { return exp2f(x); }
__device__ inline double power_of_two(double x) { return exp2(x); }
__device__ inline float larger(float a, float b) { return fmaxf(a, b); }
__device__ inline double larger(double a, double b) { return fmax(a, b); }

template <class T>
__device__ double squared_norm(const T* row, Index width) {
  double sum = 0;
  for (Index k = 0; k < width; ++k) sum += static_cast<double>(row[k]) * row[k];
  return sum;
}

// Sets the problem's `tiles`.
template <class T>
void launch_kde_gradient(KdeProblem<T> problem, int splits, int device, Address stream);

}  // namespace algolearn::cuda
