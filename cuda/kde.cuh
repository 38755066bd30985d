// What the density's kernels share.
#pragma once

#include <cmath>

#include "kernels/number_limits.hpp"
#include "launching.cuh"

namespace algolearn::cuda {

using kernels::kExpansionLimit;
using kernels::kLargest;
using kernels::kLn2;

template <class T>
struct KdeProblem {
  const T* tables;
  const std::int64_t* counts;
  const T* queries;
  Index batch, capacity, query_count, width, splits;
  double* log_sums;    // splits x batch x query_count
  T* gradients;        // null, or splits x batch x query_count x width
  void* split_points;  // null unless the tensor cores take this problem
  bool* declined;      // batch x query_count

  Index blocks(Index rows) const { return batch * count_tiles(query_count, rows); }
};

// The part of a problem from a block's first query on, if each block takes so many `rows`.
template <class T>
struct KdeBlock {
  Index member, query_count, point_count;
  const T *queries, *table;
  double* log_sums;
  T* gradients;
  bool* declined;

  __device__ KdeBlock(const KdeProblem<T>& problem, int rows) {
    const auto tiles = static_cast<unsigned>(count_tiles(problem.query_count, rows));
    member = blockIdx.x / tiles;
    const Index first = Index{blockIdx.x % tiles} * rows,
                row = member * problem.query_count + first;
    const Index output_row = blockIdx.y * problem.batch * problem.query_count + row;
    query_count = problem.query_count - first;
    point_count = problem.counts[member];
    queries = problem.queries + row * problem.width;
    table = problem.tables + member * problem.capacity * (problem.width + 2);
    log_sums = problem.log_sums + output_row;
    gradients = problem.gradients ? problem.gradients + output_row * problem.width : nullptr;
    declined = problem.declined + row;
  }
};

// (2^x - 1) / x for |x| <= 1/2, from this term of its polynomial on.
template <int Term = 1>
__device__ __forceinline__ double growth(double x) {
  constexpr double kCoefficient = kernels::kExp2Double[Term];
  if constexpr (Term + 1 < sizeof(kernels::kExp2Double) / sizeof(double)) {
    return growth<Term + 1>(x) * x + kCoefficient;
  } else {
    return kCoefficient;
  }
}

// For x below 1000, in half the time of exp2. It is exact at 0, and it is 0 for NaN.
__device__ inline double power_of_two(double x) {
  // Adding this rounds x to an integer, and leaves it in the low bits.
  constexpr double kRounder = 3ll << 51;
  const double rounded = x + kRounder, fraction = x - (rounded - kRounder);
  const double power = growth(fraction) * fraction + 1;
  const auto whole = static_cast<std::uint64_t>(__double_as_longlong(rounded)) << 52;
  return x > -1000 ? __longlong_as_double(__double_as_longlong(power) + whole) : 0;
}

__device__ inline float power_of_two(float x) { return exp2f(x); }
__device__ inline float larger(float a, float b) { return fmaxf(a, b); }
__device__ inline double larger(double a, double b) { return fmax(a, b); }

template <class T>
__device__ double squared_norm(const T* row, Index width) {
  double sum = 0;
  for (Index k = 0; k < width; ++k) sum += static_cast<double>(row[k]) * row[k];
  return sum;
}

// Does nothing if the rows are too wide.
void sum_on_tensor_cores(const Queue& queue, const KdeProblem<float>& problem);

constexpr int kWidestNarrowRow = 16;
void sum_narrow_rows(const Queue& queue, const KdeProblem<double>& problem);

// These take any width, and skip what the tensor cores have done.
template <class T>
void sum_without_gradients(const Queue& queue, const KdeProblem<T>& problem);
template <class T>
void sum_with_gradients(const Queue& queue, const KdeProblem<T>& problem);

}  // namespace algolearn::cuda
