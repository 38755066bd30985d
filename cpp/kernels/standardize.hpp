// Centres the columns of a weighted sample, and scales them to unit spread.
#pragma once

#include "loops.hpp"

namespace algolearn::kernels {

struct StandardizeProblem {
  const double* points;  // rows x width
  const double* shares;  // rows, which sum to 1
  Index rows, width;
  double correction;   // The variance is the weighted mean square over this.
  double* mean;        // width
  double* scale;       // width: the standard deviations, and 1 for a constant column
  double* deviations;  // rows x width: (points - mean) / scale; exact zeros in a constant column
  double* weighted;    // rows x width: the same times sqrt(share / correction)
};

// Throws std::overflow_error if a difference or a scale lies beyond the range of double.
void standardize(const StandardizeProblem& problem);

}  // namespace algolearn::kernels
