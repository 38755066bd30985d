// One round of gradient boosting: a regression tree on binned columns, grown from histograms.
#pragma once

#include <cstdint>

#include "loops.hpp"

namespace algolearn::kernels {

inline constexpr Index kBins = 128, kMostDepth = 6;

struct TreeProblem {
  const std::uint8_t* bins;  // rows x width, each below kBins
  Index rows, width;
  Index depth;  // The most splits on the way to a leaf.
  // The tree is fitted to so many of the first rows. These are the first and the second derivative
  // of each one's loss. The sizes of either sum to at most 1.
  Index fitted;
  const double *slopes, *curvatures;
  double ridge;   // Added to the curvature of each leaf. It is positive.
  double* steps;  // rows: the Newton step of each row's leaf
};

void fit_tree(const TreeProblem& problem);

}  // namespace algolearn::kernels
