// The vector loops, which are compiled once for each instruction set.
//
// Their sources must use no inline function from outside their own namespace, std::vector and
// std::min included. The linker keeps one copy of such a function, and if that is the AVX-512 copy,
// older processors crash. So they get raw pointers, and their caller allocates.
#pragma once

#include <cstdint>

namespace algolearn {
class Checkpoint;
}

namespace algolearn::kernels {

using Index = std::int64_t;

constexpr Index kVectorBytes = 64;  // The widest vector, and the alignment of all buffers below.

template <class T>
constexpr Index kKdeQueries = 4 * kVectorBytes / sizeof(T);

constexpr Index kKdeLeafPoints = 192;

// Rows [begin, end) of a table that a k-d tree has sorted. See kd_tree.hpp.
struct KdNode {
  Index begin, end;
  Index second_child;  // 0 in a leaf
};

// Up to kKdeQueries<T> queries against the points of one estimate. See kde.hpp for the terms.
template <class T>
struct KdeTile {
  const T* table;
  const KdNode* nodes;
  const T* boxes;     // Not read if the root is a leaf.
  double log_weight;  // log2 of the number of points times their largest weight
  Index width;

  const T* queries;
  double* log_sums;
  double* gradients;
  const Index* rows;  // The tile's rows in the three above.
  Index count;
  Index own_point;  // The tile's query i leaves out point own_point + i, if there is such a point.

  // Scratch memory.
  T* columns;       // width x kKdeQueries<T>
  T* box;           // 2 x width
  double* moments;  // width x kKdeQueries<T>, for gradients only
};

template <class T>
constexpr Index kLossRows = 8 * kVectorBytes / sizeof(T);

// kLossRows<T> rows, stored in several ways and padded with zeros.
template <class T>
struct LossBlock {
  const T* columns;  // width x kLossRows<T>
  const T* rows;     // kLossRows<T> x stride
  // `columns` less a centre and times sqrt(2); the rows' squared distances from that centre; and
  // the largest of those. Null and zero unless `stride` is a whole number of the widest vectors.
  const T* centred;
  const T* norms;
  T largest_norm;
  const Index* partners;  // Each row is paired with so many of the first rows of all blocks.
  Index first;            // The number of rows in the blocks before.
  T* gradient;            // Laid out like `rows`. Null if only the loss is wanted.
};

// The pairs of each row of `right` with its partners in `left`. The two may be one block.
template <class T>
struct LossTile {
  LossBlock<T> left, right;
  Index width, stride;
  T margin, eps;
  T* scratch;  // width x kLossRows<T>
};

#define ALGOLEARN_DECLARE_LOOPS(target)                                          \
  namespace target {                                                             \
  template <class T>                                                             \
  void kde_tile(const KdeTile<T>& tile, Checkpoint& checkpoint);                 \
  /* Returns the sum of the losses, and adds half its gradient to the blocks. */ \
  template <class T>                                                             \
  double loss_tile(const LossTile<T>& tile);                                     \
  }
ALGOLEARN_DECLARE_LOOPS(baseline)
ALGOLEARN_DECLARE_LOOPS(avx2)
ALGOLEARN_DECLARE_LOOPS(avx512)
#undef ALGOLEARN_DECLARE_LOOPS

template <class T>
struct Loops {
  void (*kde_tile)(const KdeTile<T>&, Checkpoint&);
  double (*loss_tile)(const LossTile<T>&);
};

}  // namespace algolearn::kernels
