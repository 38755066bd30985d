// The left rows lie across the lanes, and a strip of right rows is broadcast against them.
//
// Distances and gradients both come from the differences z_i - z_j. Expanding them into products
// would save a subtraction, but cancels for close rows, whose gradient has the largest factor.
#include "simd.hpp"

namespace algolearn::kernels::ALGOLEARN_TARGET {
namespace {

constexpr int kStrip = kRegisters / 4;  // right rows at a time
constexpr int kVectors = 8 / kStrip;    // vectors of left rows at a time

// For each pair of a strip, the factor of z_i - z_j in half the gradient.
template <class T>
struct alignas(kVectorBytes) Factors {
  T of[kStrip][kLossRows<T>];
};

template <class T>
struct Pairs {
  Vector<T> loss, factor;
};

template <class T>
ALGOLEARN_INLINE Pairs<T> score(Vector<T> squared, Vector<Label<T>> same, T margin) {
  const Vector<T> zero{}, distance = root(squared);
  const Vector<T> shortfall = larger(zero, margin - distance);
  const Vector<T> push = squared == zero ? zero : -shortfall / distance;
  return {same ? squared : shortfall * shortfall, same ? broadcast(T(1)) : push};
}

// Scores left rows [0, end) against the strip at `first`, and returns their losses. Only a `Ragged`
// strip can hold padding, or pairs that belong to another strip.
template <class T, bool Ragged>
Vector<T> score_strip(const LossTile<T>& tile, Index first, Index end, Factors<T>& factors) {
  const bool diagonal = tile.left.columns == tile.right.columns;
  const T margin = tile.margin, eps = tile.eps;
  Vector<Label<T>> lanes{};
  for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = lane;

  Vector<T> loss{};
  for (Index i = 0; i < end; i += kVectors * kLanes<T>) {
    Vector<T> squared[kStrip][kVectors];
    ALGOLEARN_UNROLL
    for (auto& row : squared) {
      ALGOLEARN_UNROLL
      for (Vector<T>& vector : row) vector = broadcast(eps);
    }
    const T *left = tile.left.columns + i, *right = tile.right.columns + first;
    Index k = tile.width;
    do {
      ALGOLEARN_UNROLL
      for (int j = 0; j < kStrip; ++j) {
        ALGOLEARN_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const Vector<T> difference = load(left + v * kLanes<T>) - right[j];
          squared[j][v] += difference * difference;
        }
      }
      left += kLossRows<T>;
      right += kLossRows<T>;
    } while (--k);

    ALGOLEARN_UNROLL
    for (int j = 0; j < kStrip; ++j) {
      const Index row = first + j;
      ALGOLEARN_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Index start = i + v * kLanes<T>;
        const auto same = load(tile.left.labels + start) == tile.right.labels[row];
        Pairs<T> pairs = score<T>(squared[j][v], same, margin);
        if constexpr (Ragged) {
          const Index partners = row >= tile.right.rows ? 0 : diagonal ? row : end;
          const auto counts = lanes < Label<T>(partners - start);
          pairs = {counts ? pairs.loss : Vector<T>{}, counts ? pairs.factor : Vector<T>{}};
        }
        loss += pairs.loss;
        store(factors.of[j] + start, pairs.factor);
      }
    }
  }
  return loss;
}

template <class T>
void add_gradients(const LossTile<T>& tile, Index first, Index end, const Factors<T>& factors) {
  for (Index k = 0; k < tile.width; ++k) {
    const Index column = k * kLossRows<T>;
    const T* const left = tile.left.columns + column;
    T* const left_gradient = tile.left.gradient + column;
    Vector<T> right[kStrip], right_sums[kStrip];
    ALGOLEARN_UNROLL
    for (int j = 0; j < kStrip; ++j) {
      right[j] = broadcast(tile.right.columns[column + first + j]);
      right_sums[j] = Vector<T>{};
    }
#pragma GCC unroll 2
    for (Index i = 0; i < end; i += kLanes<T>) {
      const Vector<T> values = load(left + i);
      Vector<T> left_sum = load(left_gradient + i);
      ALGOLEARN_UNROLL
      for (int j = 0; j < kStrip; ++j) {
        const Vector<T> difference = values - right[j], factor = load(factors.of[j] + i);
        left_sum += factor * difference;
        right_sums[j] += factor * difference;
      }
      store(left_gradient + i, left_sum);
    }
    subtract_lane_sums<T, kStrip>(tile.right.gradient + column + first, right_sums);
  }
}

}  // namespace

template <class T>
double loss_tile(const LossTile<T>& tile) {
  const bool diagonal = tile.left.columns == tile.right.columns;
  Factors<T> factors;
  double loss = 0;
  for (Index first = 0; first < tile.right.rows; first += kStrip) {
    const Index end = diagonal ? first + kStrip : kLossRows<T>;
    const bool ragged = diagonal || first + kStrip > tile.right.rows;
    loss += sum_lanes<T>(ragged ? score_strip<T, true>(tile, first, end, factors)
                                : score_strip<T, false>(tile, first, end, factors));
    if (tile.left.gradient) add_gradients(tile, first, end, factors);
  }
  return loss;
}

template double loss_tile(const LossTile<float>&);
template double loss_tile(const LossTile<double>&);

}  // namespace algolearn::kernels::ALGOLEARN_TARGET
