// Sorts rows so that neighbours in space are neighbours in memory, and records the boxes they fill.
#pragma once

#include <vector>

#include "loops.hpp"
#include "threads/tasks.hpp"

namespace algolearn::kernels {

template <class T>
struct Matrix {
  const T* data;
  Index rows, width, stride;
};

template <class T>
struct KdTree {
  std::vector<Index> order;   // The rows, leaf after leaf.
  std::vector<KdNode> nodes;  // The root comes first, and each first child follows its parent.
  std::vector<T> boxes;       // For each node, the least of each column, and then the largest.
};

// Halves the rows along their widest side, until each leaf but the last has `leaf_rows` of them.
template <class T>
KdTree<T> build_kd_tree(const Matrix<T>& matrix, Index leaf_rows, Checkpoint& checkpoint);

}  // namespace algolearn::kernels
