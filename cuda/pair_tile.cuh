// A tile of pairs in shared memory, for the kernels that give a gradient. Such a kernel finds the
// distances, turns them into a factor for each pair, and sums the differences under those factors.
//
// All threads of a block must call each method together.
#pragma once

#include "tiles.cuh"

namespace algolearn::cuda {

// A matrix from some row on. A tile takes as many of the `count` rows as it has room for.
template <class T>
struct Rows {
  const T* data;
  Index stride, count;
};

template <class T>
struct PairTile {
  using Side = Panel<T, 1>;
  static constexpr int kOwned = Side::kOwned;

  Side left_panel, right_panel;
  Pack<T> factors[Side::kRows][kSide];  // by right row, then by owner of the left rows

  // Zeroes the left rows' `gradients`, unless they are null.
  __device__ void start(const Rows<T>& left, Index width, T* gradients) {
    const Index cells =
        gradients ? width * (left.count < Side::kRows ? left.count : Side::kRows) : 0;
    for (Index cell = threadIdx.x; cell < cells; cell += kThreads) gradients[cell] = 0;
    // Narrow rows fit the panels whole, so each side is copied only when its rows change.
    if (width <= kDepth) left_panel.fill(left.data, left.stride, left.count, width);
  }

  __device__ __forceinline__ void add_squared_distances(const Rows<T>& left, const Rows<T>& right,
                                                        Index width, T (&pairs)[kOwned][kOwned]) {
    for (Index column = 0; column < width; column += kDepth) {
      fill(left, right, width, column);
      accumulate<Term::kSquare>(left_panel, right_panel, width - column, pairs);
    }
  }

  // Calls take(row, column, sum) with the sum of factor * (left - right) over the right rows. The
  // same thread takes a cell each time.
  template <class Take>
  __device__ __forceinline__ void sum_differences(const Rows<T>& left, const Rows<T>& right,
                                                  Index width, const Take& take) {
    static_assert(kDepth == kSide);
    const int own_column = threadIdx.x % kDepth, owner = threadIdx.x / kDepth;
    for (Index column = 0; column < width; column += kDepth) {
      if (width > kDepth) {
        fill(left, right, width, column);
      } else {
        __syncthreads();
      }
      if (column + own_column >= width) continue;
      const Pack<T> values = left_panel.packs[own_column][owner];
      T sums[kOwned] = {};
#pragma unroll 4
      for (int pack = 0; pack < kSide; ++pack) {
        const Pack<T> partners = right_panel.packs[own_column][pack];
#pragma unroll
        for (int j = 0; j < kOwned; ++j) {
          const Pack<T> own = factors[pack * kOwned + j][owner];
#pragma unroll
          for (int i = 0; i < kOwned; ++i) sums[i] += own.at[i] * (values.at[i] - partners.at[j]);
        }
      }
#pragma unroll
      for (int i = 0; i < kOwned; ++i) {
        const int row = Side::row(owner, i);
        if (row < left.count) take(row, column + own_column, sums[i]);
      }
    }
  }

 private:
  __device__ __forceinline__ void fill(const Rows<T>& left, const Rows<T>& right, Index width,
                                       Index column) {
    __syncthreads();
    if (width > kDepth)
      left_panel.fill(left.data + column, left.stride, left.count, width - column);
    right_panel.fill(right.data + column, right.stride, right.count, width - column);
    __syncthreads();
  }
};

}  // namespace algolearn::cuda
