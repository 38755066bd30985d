// The left rows lie across the lanes, and a strip of right rows is broadcast against them.
//
// Only pairs within the margin have a loss. Where they are few, they are gathered into a list, and
// the gradient is found a pair at a time, with the columns across the lanes. Where they are many,
// the whole strip is scored, and the gradient is found a column at a time.
//
// A list takes its distances from |a|^2 + |b|^2 - 2 a.b, which saves the subtractions. That cancels
// for close rows, whose gradient has the largest factor, so a list that has any is dropped. All
// else comes from the differences z_i - z_j.
#include "number_limits.hpp"
#include "simd.hpp"

namespace algolearn::kernels::ALGOLEARN_TARGET {
namespace {

constexpr int kStrip = kRegisters / 4;  // right rows at a time
constexpr int kVectors = 2;             // vectors of left rows at a time

// A squared distance from products keeps its digits down to this share of |a|^2 + |b|^2.
constexpr double kLeastShare = 1.0 / 32;

template <class T>
struct Strip {
  // A squared distance for each pair, which `score` replaces by the pair's factor of z_i - z_j in
  // half the gradient of its left row i.
  alignas(kVectorBytes) T pairs[kStrip][kLossRows<T>];
  Integer<T> partners[kStrip];  // Each right row is paired with so many of the first left rows.
  Index first;                  // The strip's place in the right block.
  Index end;                    // The most partners of any row, rounded up to whole steps.
};

// The pairs of a strip that lie within the margin. Those of right row j end before ends[j].
template <class T>
struct List {
  alignas(kVectorBytes) T pairs[kStrip * kLossRows<T> + kLanes<T>];
  Integer<T> offsets[kStrip * kLossRows<T> + kLanes<T>];  // of the left rows in their block
  Index ends[kStrip];
};

// Writes the squared distances.
template <bool Products, class T>
void measure(const LossTile<T>& tile, Strip<T>& strip) {
  // Rows that coincide get a finite factor, and a difference of zero to cancel it.
  const T least = tile.eps + kSmallest<T>;
  for (Index i = 0; i < strip.end; i += kVectors * kLanes<T>) {
    Vector<T> squared[kStrip][kVectors];
    ALGOLEARN_UNROLL
    for (int j = 0; j < kStrip; ++j) {
      ALGOLEARN_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        squared[j][v] = broadcast(least);
        if constexpr (Products) {
          squared[j][v] += tile.right.norms[strip.first + j];
          squared[j][v] += load(tile.left.norms + i + v * kLanes<T>);
        }
      }
    }
    const T* left = (Products ? tile.left.centred : tile.left.columns) + i;
    const T* right = (Products ? tile.right.centred : tile.right.columns) + strip.first;
    Index k = tile.width;
    do {
      ALGOLEARN_UNROLL
      for (int j = 0; j < kStrip; ++j) {
        ALGOLEARN_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const Vector<T> values = load(left + v * kLanes<T>);
          if constexpr (Products) {
            squared[j][v] -= values * right[j];
          } else {
            squared[j][v] += (values - right[j]) * (values - right[j]);
          }
        }
      }
      left += kLossRows<T>;
      right += kLossRows<T>;
    } while (--k);

    ALGOLEARN_UNROLL
    for (int j = 0; j < kStrip; ++j) {
      ALGOLEARN_UNROLL
      for (int v = 0; v < kVectors; ++v) store(strip.pairs[j] + i + v * kLanes<T>, squared[j][v]);
    }
  }
  // What is no pair counts as far apart.
  for (int j = 0; j < kStrip; ++j) {
    for (Integer<T> i = strip.partners[j] / kLanes<T> * kLanes<T>; i < strip.end; i += kLanes<T>) {
      const auto paired = lane_numbers<T>() + i < strip.partners[j];
      store(strip.pairs[j] + i, paired ? load(strip.pairs[j] + i) : broadcast(kLargest<T>));
    }
  }
}

// Replaces squared distances by factors, and returns their losses.
template <class T>
ALGOLEARN_INLINE Vector<T> score(T* pairs, Index count, T margin) {
  Vector<T> losses{};
  for (Index i = 0; i < count; i += kLanes<T>) {
    const Vector<T> squared = smaller(broadcast(kLargest<T>), load(pairs + i));
    // The factor is (d - margin) / d, and so the loss is (factor d)^2. NaN passes through.
    const Vector<T> factor = smaller(Vector<T>{}, 1 - over_root(margin, squared));
    losses += factor * squared * factor;
    store(pairs + i, factor);
  }
  return losses;
}

template <class T>
void add_gradients_by_column(const LossTile<T>& tile, const Strip<T>& strip) {
  const Index end = strip.end;
  for (Index k = 0; k < tile.width; ++k) {
    const Index column = k * kLossRows<T>;
    const T* const left = tile.left.columns + column;
    T* const left_gradient = tile.scratch + column;
    Vector<T> right[kStrip], right_sums[kStrip];
    ALGOLEARN_UNROLL
    for (int j = 0; j < kStrip; ++j) {
      right[j] = broadcast(tile.right.columns[column + strip.first + j]);
      right_sums[j] = Vector<T>{};
    }
#pragma GCC unroll 2
    for (Index i = 0; i < end; i += kLanes<T>) {
      const Vector<T> values = load(left + i);
      Vector<T> left_sum = load(left_gradient + i);
      ALGOLEARN_UNROLL
      for (int j = 0; j < kStrip; ++j) {
        const Vector<T> difference = values - right[j], factor = load(strip.pairs[j] + i);
        left_sum += factor * difference;
        right_sums[j] += factor * difference;
      }
      store(left_gradient + i, left_sum);
    }
    subtract_lane_sums<T, kStrip>(tile.right.gradient + strip.first * tile.stride + k, tile.stride,
                                  right_sums);
  }
}

template <class T>
void gather(const LossTile<T>& tile, const Strip<T>& strip, List<T>& list) {
  const T limit = tile.margin * tile.margin;
  const Integer<T> stride = tile.stride;
  const Index end = strip.end;
  Index count = 0;
  for (int j = 0; j < kStrip; ++j) {
    Vector<Integer<T>> offsets = lane_numbers<T>() * stride;
    for (Index i = 0; i < end; i += kLanes<T>, offsets += kLanes<T> * stride) {
      const Vector<T> squared = load(strip.pairs[j] + i);
      const LaneSet within = below(squared, limit);
      store(list.pairs + count, compress(squared, within));
      store(list.offsets + count, compress(offsets, within));
      count += count_lanes(within);
    }
    list.ends[j] = count;
  }
  store(list.pairs + count, broadcast(kLargest<T>));
}

constexpr int kParts = kVectorBytes / kBytes;  // vectors of a row at a time

// Moves the left rows of `Count` listed pairs of one right row, and adds their moves to `sums`.
template <int Count, class T>
ALGOLEARN_INLINE void add_pairs(const List<T>& list, Index pair, const T* left, T* left_gradient,
                                const Vector<T> (&right)[kParts], Vector<T> (&sums)[kParts]) {
  ALGOLEARN_UNROLL
  for (int v = 0; v < kParts; ++v) {
    Index cells[Count];
    Vector<T> moved[Count], sum;
    ALGOLEARN_UNROLL
    for (int i = 0; i < Count; ++i) {
      cells[i] = Index{list.offsets[pair + i]} + v * kLanes<T>;
      const T factor = list.pairs[pair + i];
      const Vector<T> difference = load(left + cells[i]) - right[v];
      moved[i] = load(left_gradient + cells[i]) + factor * difference;
      sum = i == 0 ? factor * difference : sum + factor * difference;
    }
    ALGOLEARN_UNROLL
    for (int i = 0; i < Count; ++i) store(left_gradient + cells[i], moved[i]);
    sums[v] += sum;
  }
}

template <class T>
void add_gradients_by_pair(const LossTile<T>& tile, Index first, const List<T>& list) {
  constexpr int kPairs = 4;
  const Index stride = tile.stride;
  for (Index column = 0; column < stride; column += kParts * kLanes<T>) {
    const T* const left = tile.left.rows + column;
    T* const left_gradient = tile.left.gradient + column;
    Index pair = 0;
    for (int j = 0; j < kStrip; ++j) {
      const Index own = (first + j) * stride + column, end = list.ends[j];
      Vector<T> right[kParts], sums[kParts] = {};
      ALGOLEARN_UNROLL
      for (int v = 0; v < kParts; ++v) right[v] = load(tile.right.rows + own + v * kLanes<T>);
      for (; pair + kPairs <= end; pair += kPairs) {
        add_pairs<kPairs>(list, pair, left, left_gradient, right, sums);
      }
      for (; pair < end; ++pair) add_pairs<1>(list, pair, left, left_gradient, right, sums);
      ALGOLEARN_UNROLL
      for (int v = 0; v < kParts; ++v) {
        T* const cells = tile.right.gradient + own + v * kLanes<T>;
        store(cells, load(cells) - sums[v]);
      }
    }
  }
}

// Whether the list is short enough to be the faster way, and has no distance below `least`.
template <class T>
bool is_usable(const LossTile<T>& tile, const Strip<T>& strip, const List<T>& list, T least) {
  const Index count = list.ends[kStrip - 1];
  if (4 * count * tile.stride > 3 * kStrip * strip.end * tile.width) return false;
  Vector<T> closest = broadcast(kLargest<T>);
  for (Index i = 0; i < count; i += kLanes<T>) closest = smaller(load(list.pairs + i), closest);
  return below(closest, least) == 0;
}

}  // namespace

template <class T>
double loss_tile(const LossTile<T>& tile) {
  constexpr Index kRows = kLossRows<T>, kStep = kVectors * kLanes<T>;
  Strip<T> strip;
  List<T> list;
  double loss = 0;
  const T least = kLeastShare * (tile.left.largest_norm + tile.right.largest_norm);
  // A tile's strips are much alike, so after one list has been dropped, no more are tried.
  bool by_list = tile.left.centred && least < tile.margin * tile.margin;
  bool used_scratch = false;
  for (strip.first = 0; strip.first < kRows; strip.first += kStrip) {
    strip.end = 0;
    for (int j = 0; j < kStrip; ++j) {
      const Index partners = tile.right.partners[strip.first + j] - tile.left.first;
      strip.partners[j] = partners < 0 ? 0 : partners < kRows ? partners : kRows;
      if (strip.partners[j] > strip.end)
        strip.end = (strip.partners[j] + kStep - 1) / kStep * kStep;
    }
    if (strip.end == 0) continue;

    Vector<T> losses{};
    if (by_list) {
      measure<true>(tile, strip);
      gather(tile, strip, list);
      by_list = is_usable(tile, strip, list, least);
    }
    if (by_list) {
      losses = score(list.pairs, list.ends[kStrip - 1], tile.margin);
      if (tile.left.gradient) add_gradients_by_pair(tile, strip.first, list);
    } else {
      measure<false>(tile, strip);
      for (T* row : strip.pairs) losses += score(row, strip.end, tile.margin);
      if (tile.left.gradient) {
        if (!used_scratch) __builtin_memset(tile.scratch, 0, tile.width * kRows * sizeof(T));
        used_scratch = true;
        add_gradients_by_column(tile, strip);
      }
    }
    loss += sum_lanes<T>(losses);
  }
  for (Index row = 0; used_scratch && row < kRows; ++row) {
    for (Index k = 0; k < tile.width; ++k) {
      tile.left.gradient[row * tile.stride + k] += tile.scratch[k * kRows + row];
    }
  }
  return loss;
}

template double loss_tile(const LossTile<float>&);
template double loss_tile(const LossTile<double>&);

}  // namespace algolearn::kernels::ALGOLEARN_TARGET
