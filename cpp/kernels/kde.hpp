// The sums at the heart of a Gaussian kernel density estimate.
//
// Points p and queries q arrive whitened, and scaled so that the kernel is 2^-|q - p|^2. A table
// has a row for each point: its `width` coordinates, then log2(w), then log2(w) - |p|^2.
#pragma once

#include "loops.hpp"
#include "threads/tasks.hpp"

namespace algolearn::kernels {

// Writes the table of `rows` points. A share of zero, which marks a row that is not in use, counts
// as 1. Throws std::overflow_error if a |p|^2 is beyond the range of T.
template <class T>
void write_table(const T* points, const double* shares, Index rows, Index width, T* table);

template <class T>
struct KdeProblem {
  const T* tables;             // batch x capacity x (width + 2)
  const std::int64_t* counts;  // The rows in use in each table, at least one.
  const T* queries;            // batch x query_count x width
  Index batch, capacity, query_count, width;
  bool leave_one_out;  // Whether query i is point i, and leaves that point out of its sum.
  double* log_sums;    // batch x query_count
  double* gradients;   // batch x query_count x width, or null if only the sums are wanted
};

// Writes ln(sum over p of w 2^-|q - p|^2) for each query, and its gradient in q. They are -inf and
// zero if |q|^2 overflows or is NaN.
template <class T>
void kde_log_sums(const KdeProblem<T>& problem, const Loops<T>& loops, const Threading& threading);

}  // namespace algolearn::kernels
