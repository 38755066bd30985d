// The sums at the heart of a Gaussian kernel density estimate.
//
// Points p and queries q arrive whitened, and scaled so that the kernel is 2^-|q - p|^2. A table
// has a row for each point: its `width` coordinates, then log2(w), then log2(w) - |p|^2.
#pragma once

#include "loops.hpp"
#include "tasks.hpp"

namespace algolearn::kernels {

template <class T>
struct KdeProblem {
  const T* tables;             // batch x capacity x (width + 2)
  const std::int64_t* counts;  // The rows in use in each table, at least one.
  const T* queries;            // batch x query_count x width
  Index batch, capacity, query_count, width;
  double* log_sums;  // batch x query_count
};

// Writes ln(sum over p of w 2^-|q - p|^2) for each query; -inf if |q|^2 overflows or is NaN.
template <class T>
void kde_log_sums(const KdeProblem<T>& problem, const Loops<T>& loops, const Execution& execution);

}  // namespace algolearn::kernels
