// Folds equal rows into one, whose weight is the sum of theirs.
#pragma once

#include "loops.hpp"
#include "threads/tasks.hpp"

namespace algolearn::kernels {

struct FoldProblem {
  const double* points;      // batch x rows x width, without NaN
  const double* weights;     // batch x rows
  Index batch, rows, width;  // Fewer than 2^31 rows.
  // For each member of the batch, the next two hold the first row with each value, in order, and
  // its weight. Rows of weight zero are left out. Past counts[member], the first repeats with no
  // weight.
  std::int64_t* firsts;    // batch x rows
  double* folded_weights;  // batch x rows
  std::int64_t* counts;    // batch
  std::int64_t* places;    // batch x rows: where in `firsts` each row went, or -1
};

void fold_rows(const FoldProblem& problem, const Threading& threading);

}  // namespace algolearn::kernels
