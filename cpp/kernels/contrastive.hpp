// The pairwise contrastive loss and its gradient.
#pragma once

#include "loops.hpp"
#include "threads/tasks.hpp"

namespace algolearn::kernels {

template <class T>
struct LossProblem {
  const T* z;  // rows x width
  const std::int64_t* labels;
  Index rows, width;
  T margin, eps;
  T* gradient;  // rows x width, or null if only the loss is wanted
};

// The mean over pairs i < j, with d = sqrt(|z_i - z_j|^2 + eps), of d^2 where the labels agree and
// max(0, margin - d)^2 where they differ. Needs at least two rows.
template <class T>
double contrastive_loss(const LossProblem<T>& problem, const Loops<T>& loops,
                        const Threading& threading);

}  // namespace algolearn::kernels
