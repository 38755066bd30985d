// What the kernels for doubles, for wide rows and for rows that the tensor cores decline share.
// A block is a square of threads that works on a square tile of pairs,
// as in a matrix product: the rows of both sides pass through shared memory a few columns at a
// time, and each thread keeps a small square of pairs in registers.
#pragma once

#include "launching.cuh"

namespace algolearn::cuda {

constexpr int kSide = 16;  // threads along each side of a tile
static_assert(kThreads == kSide * kSide);
constexpr int kDepth = 16;  // columns in shared memory at a time

// What a thread reads from shared memory with one instruction.
template <class T>
struct alignas(16) Pack {
  static constexpr int kSize = 16 / sizeof(T);
  T at[kSize];
};

// kDepth columns of one side of a tile. Each thread along that side owns `Packs` packs of rows.
template <class T, int Packs>
struct Panel {
  static constexpr int kPack = Pack<T>::kSize;
  static constexpr int kOwned = Packs * kPack;
  static constexpr int kRows = kSide * kOwned;

  // One more pack spreads a row's columns over the banks.
  Pack<T> packs[kDepth][kSide * Packs + 1];

  // The i-th row that `owner` owns. Neighbours own neighbouring packs, so their reads do not clash.
  __device__ static int row(int owner, int i) {
    return (i / kPack * kSide + owner) * kPack + i % kPack;
  }

  __device__ T& at(int column, int row) { return packs[column][row / kPack].at[row % kPack]; }

  // The whole block copies `scale` times the start of a matrix with `rows` rows and `columns`
  // columns. Zeros fill what the matrix does not.
  __device__ void fill(const T* matrix, Index stride, Index rows, Index columns, T scale = 1) {
    const int column = threadIdx.x % kDepth, first = threadIdx.x / kDepth;
    const int end = column >= columns ? 0 : rows < kRows ? static_cast<int>(rows) : kRows;
    constexpr int kStep = kThreads / kDepth;
    Index offset = first * stride + column;
#pragma unroll
    for (int step = 0; step < kRows; step += kStep, offset += kStep * stride) {
      at(column, first + step) = first + step < end ? scale * matrix[offset] : 0;
    }
  }

  __device__ void read(int column, int owner, T (&values)[kOwned]) const {
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      const Pack<T> pack = packs[column][p * kSide + owner];
#pragma unroll
      for (int i = 0; i < kPack; ++i) values[p * kPack + i] = pack.at[i];
    }
  }
};

__device__ inline int left_owner() { return threadIdx.x % kSide; }
__device__ inline int right_owner() { return threadIdx.x / kSide; }

enum class Term { kProduct, kSquare, kNegatedSquare };

// Adds a term for each of the panels' first `columns` columns to each of this thread's pairs.
template <Term term, class T, int Packs, int Owned>
__device__ __forceinline__ void accumulate(const Panel<T, Packs>& left,
                                           const Panel<T, Packs>& right, Index columns,
                                           T (&pairs)[Owned][Owned]) {
  const int depth = columns < kDepth ? static_cast<int>(columns) : kDepth;
  for (int column = 0; column < depth; ++column) {
    T a[Owned], b[Owned];
    left.read(column, left_owner(), a);
    right.read(column, right_owner(), b);
#pragma unroll
    for (int i = 0; i < Owned; ++i) {
#pragma unroll
      for (int j = 0; j < Owned; ++j) {
        if constexpr (term == Term::kProduct) {
          pairs[i][j] += a[i] * b[j];
        } else {
          const T difference = a[i] - b[j];
          pairs[i][j] += (term == Term::kSquare ? difference : -difference) * difference;
        }
      }
    }
  }
}

// Whether the tensor cores have declined any of a block's rows. All its threads must ask.
template <class Side>
__device__ bool any_declined(const bool* flags, Index count) {
  return __syncthreads_or(threadIdx.x < Side::kRows && threadIdx.x < count && flags[threadIdx.x]);
}

}  // namespace algolearn::cuda
