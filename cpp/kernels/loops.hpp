// The vector loops, which are compiled once for each instruction set.
//
// Their sources must use no inline function from outside their own namespace, std::vector and
// std::min included. The linker keeps one copy of such a function, and if that is the AVX-512 copy,
// older processors crash. So they get raw pointers, and their caller allocates.
#pragma once

#include <cstdint>

namespace algolearn::kernels {

class Checkpoint;
using Index = std::int64_t;

constexpr Index kVectorBytes = 64;  // The widest vector, and the alignment of all buffers below.

template <class T>
constexpr Index kKdeQueries = 4 * kVectorBytes / sizeof(T);

// Up to kKdeQueries<T> queries against all points of one estimate. See kde.hpp for the terms.
template <class T>
struct KdeTile {
  const T* table;
  Index points;
  Index width;
  const T* queries;
  Index count;
  T* scratch;  // width x kKdeQueries<T>
  double* log_sums;
};

template <class T>
constexpr Index kLossRows = 16 * kVectorBytes / sizeof(T);

// As wide as T, so that comparing labels gives a mask for a vector of T.
template <class T>
struct LabelOf;
template <>
struct LabelOf<float> {
  using Type = std::int32_t;
};
template <>
struct LabelOf<double> {
  using Type = std::int64_t;
};
template <class T>
using Label = typename LabelOf<T>::Type;

// Up to kLossRows<T> rows, stored column by column and padded with zeros.
template <class T>
struct LossBlock {
  const T* columns;
  const Label<T>* labels;
  Index rows;
  T* gradient;  // Laid out like `columns`. Null if only the loss is wanted.
};

// All pairs of a row of `left` with a row of `right`; if the two are one block, each pair once.
// `left` must be full unless it is `right`.
template <class T>
struct LossTile {
  LossBlock<T> left, right;
  Index width;
  T margin, eps;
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
