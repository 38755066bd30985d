// Distances between rows of floats, and sums of their differences, on the tensor cores.
//
// Tensor cores multiply numbers of half precision, which have 11 bits. So a row x is split into two
// such rows, high + low. The high part lies on a grid of about |x| / 2^11. Then every term of
// high(q).high(p) - |high(q)|^2 / 2 - |high(p)|^2 / 2 is exact in a float, and so the large terms
// of a distance cancel without error. What the low parts add is small. The distance is that of rows
// which are off by |x| / 2^23 at most, however far from the origin they lie.
//
// Where that is not enough, or half precision overflows, a block declines its rows. The kernels of
// tiles.cuh, which take the differences themselves, then do those rows again.
//
// Each warp keeps its left rows in registers, in bands of 16. The right rows are split beforehand,
// and pass through shared memory a tile at a time.
#pragma once

#include <cmath>
#include <type_traits>
#include <warp_instructions.cuh>

#include "launching.cuh"

namespace algolearn::cuda {

constexpr int kWidestOnTensorCores = 128;
constexpr unsigned kWholeWarp = ~0u;

// The four lanes of a quad share a row.
__device__ inline int place_in_quad() { return threadIdx.x % 4; }

__device__ inline float sum_over_quad(float value) {
  value += __shfl_xor_sync(kWholeWarp, value, 1);
  return value + __shfl_xor_sync(kWholeWarp, value, 2);
}

__device__ inline float max_over_quad(float value) {
  value = fmaxf(value, __shfl_xor_sync(kWholeWarp, value, 1));
  return fmaxf(value, __shfl_xor_sync(kWholeWarp, value, 2));
}

// Calls `function` with the width to which rows of `width` columns are padded, as a constant.
template <int Least, class Function>
void with_padded_width(Index width, const Function& function) {
  if (width <= Least) return function(std::integral_constant<int, Least>());
  if constexpr (Least < kWidestOnTensorCores) with_padded_width<2 * Least>(width, function);
}

// One lane's part of a row, less `origin` unless that is null. A null row is all zeros.
template <int Width>
struct RowPart {
  Halves high[Width / 8], low[Width / 8];
  // These two sum to -|x|^2 / 2, and the first is the high part's. It is NaN if |x| > `limit`.
  float square = 0, rest = 0;

  __device__ RowPart(const float* row, const float* origin, Index width, float limit) {
    float x[Width / 4], norm = 0;
#pragma unroll
    for (int i = 0; i < Width / 4; ++i) {
      const int column = i / 2 * 8 + 2 * place_in_quad() + i % 2;
      x[i] = row && column < width ? row[column] - (origin ? origin[column] : 0) : 0;
      norm += x[i] * x[i];
    }
    norm = sqrtf(sum_over_quad(norm));
    int exponent;
    frexpf(norm <= limit ? fmaxf(norm, 0.5f) : 1, &exponent);
    // The last bit of a float of this size is a step of the grid, so adding it rounds to the grid.
    const float rounder = ldexpf(1.5f, exponent - 11 + 23);
#pragma unroll
    for (int i = 0; i < Width / 8; ++i) {
      const float a = x[2 * i] + rounder - rounder, b = x[2 * i + 1] + rounder - rounder;
      high[i] = to_halves(a, b);
      low[i] = to_halves(x[2 * i] - a, x[2 * i + 1] - b);
      const float2 small = to_floats(low[i]);
      square += a * a + b * b;
      rest += small.x * (2 * a + small.x) + small.y * (2 * b + small.y);
    }
    square = sum_over_quad(square) / -2 + (norm <= limit ? 0 : NAN);
    rest = sum_over_quad(rest) / -2;
  }
};

// A right row. Its size is an odd number of 16 bytes, so eight rows lie in different banks.
template <int Width>
struct alignas(16) SplitRow {
  Halves halves[Width];  // the high part, then the low part
  float square, rest;
  std::int64_t label;
};

// Past this, twice a number would overflow half precision.
constexpr float kLongestRow = 1 << 14;

// Split rows are padded to whole tiles, with rows that are infinitely far from all others.
__host__ __device__ constexpr Index pad_rows(Index rows) { return count_tiles(rows, 64) * 64; }

struct Splitting {
  const float* rows;  // batch x capacity x stride
  Index capacity, stride, width;
  const std::int64_t* counts;  // null if all rows are in use
  const float* origin;         // may be null
  const std::int64_t* labels;  // If null, the cell after a row's columns is added to its exponents.
  void* split_rows;            // batch x pad_rows(capacity)
};

template <int Width>
__global__ void __launch_bounds__(kThreads) split_kernel(const Splitting job) {
  const Index padded = pad_rows(job.capacity), member = own_cell() / 4 / padded;
  const Index index = own_cell() / 4 % padded;
  const bool used = index < (job.counts ? job.counts[member] : job.capacity);
  const float* const row = used ? job.rows + (member * job.capacity + index) * job.stride : nullptr;
  const RowPart<Width> part(row, job.origin, job.width, kLongestRow);
  SplitRow<Width>& split = static_cast<SplitRow<Width>*>(job.split_rows)[own_cell() / 4];
#pragma unroll
  for (int i = 0; i < Width / 8; ++i) {
    split.halves[4 * i + place_in_quad()] = part.high[i];
    split.halves[4 * i + place_in_quad() + Width / 2] = part.low[i];
  }
  if (place_in_quad()) return;
  split.square = part.square;
  split.rest = !used ? -INFINITY : part.rest + (job.labels ? 0 : row[job.width] / 2);
  split.label = used && job.labels ? job.labels[index] : 0;
}

inline void* take_split_rows(Workspace& workspace, Index batch, Index capacity, Index width) {
  void* rows = nullptr;
  with_padded_width<8>(width, [&](auto padded) {
    rows = workspace.take<SplitRow<padded()>>(batch * pad_rows(capacity));
  });
  return rows;
}

template <int Width>
void split_rows(const Queue& queue, const Splitting& job, Index batch) {
  queue.launch(split_kernel<Width>, job, batch * pad_rows(job.capacity) * 4 / kThreads);
}

// A block's left rows. All threads of the block must call each method together.
//
// A thread has a part of kOwned rows. Of a tile of pairs it has two in every eight for each of
// them.
template <int Width, int Bands, int TileRows, int Threads>
class TensorTile {
 public:
  static constexpr int kThreads = Threads, kOwned = 2 * Bands, kRows = Threads / 4 * kOwned;
  static constexpr int kPartners = TileRows / 4;
  using Row = SplitRow<Width>;
  using Pairs = float[kOwned][kPartners];

  // The place of a thread's i-th row among the block's, and of its j-th partner in a tile.
  __device__ static int row(int i) {
    return threadIdx.x / 32 * 8 * kOwned + 8 * i + threadIdx.x % 32 / 4;
  }
  __device__ static int partner(int j) { return j / 2 * 8 + 2 * place_in_quad() + j % 2; }

  float squares[kOwned], rests[kOwned];
  bool declines = false;

  __device__ __forceinline__ TensorTile(const float* rows, Index count, const float* origin,
                                        Index width, float limit) {
#pragma unroll
    for (int i = 0; i < kOwned; ++i) {
      const RowPart<Width> part(row(i) < count ? rows + row(i) * width : nullptr, origin, width,
                                limit);
#pragma unroll
      for (int c = 0; c < kChunks; ++c) {
        high_[i / 2][c][i % 2] = part.high[c];
        low_[i / 2][c][i % 2] = part.low[c];
      }
      squares[i] = part.square;
      rests[i] = part.rest;
      declines |= part.square != part.square;
    }
  }

  // Calls visit(tile, its first row) for the block's share of the tiles, until a thread declines.
  template <class Visit>
  __device__ __forceinline__ void sweep(const Row* rows, Index count, const Visit& visit) {
    __shared__ Row tiles[2][TileRows];
    const Index step = Index{gridDim.y} * TileRows;
    Index first = Index{blockIdx.y} * TileRows;
    if (first < count) start_copy(tiles[0], rows + first);
    for (int stage = 0; first < count; first += step, stage ^= 1) {
      __pipeline_wait_prior(0);
      if (__syncthreads_or(declines)) return;
      if (first + step < count) start_copy(tiles[stage ^ 1], rows + first + step);
      visit(tiles[stage], first);
    }
  }

  // If any thread declines, this marks the block's rows, of the `count` that are left.
  __device__ __forceinline__ void mark_declined(bool* flags, Index count) const {
    if (!__syncthreads_or(declines)) return;
    for (int i = threadIdx.x; i < kRows && i < count; i += Threads) flags[i] = true;
  }

  // Gives -|q - p|^2 / 2 for each pair, with the right row's whole `rest` and without the left's.
  __device__ __forceinline__ void compare(const Row* tile, Pairs& pairs) const {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int first = 0; first < TileRows; first += 16) {
      Halves right[2][2 * kChunks];
#pragma unroll
      for (int c = 0; c < 2 * kChunks; c += 2) {
        Halves blocks[4];
        const Row& source = tile[first + lane / 16 * 8 + lane % 8];
        load_blocks<false>(blocks, source.halves + 4 * (c + lane / 8 % 2));
#pragma unroll
        for (int k = 0; k < 4; ++k) right[k / 2][c + k % 2] = blocks[k];
      }
#pragma unroll
      for (int group = 0; group < 2; ++group) {
        const int j = first / 4 + 2 * group;
        const Halves *const high = right[group], *const low = high + kChunks;
        const Row* const partners = tile + partner(j);
#pragma unroll
        for (int band = 0; band < Bands; ++band) {
          float sums[4];
#pragma unroll
          for (int k = 0; k < 4; ++k) sums[k] = squares[2 * band + k / 2];
          multiply(sums, high_[band], high);
#pragma unroll
          for (int k = 0; k < 4; ++k)
            sums[k] = sums[k] + partners[k % 2].square + partners[k % 2].rest;
          multiply(sums, high_[band], low);
          multiply(sums, low_[band], high);
          multiply(sums, low_[band], low);
#pragma unroll
          for (int k = 0; k < 4; ++k) pairs[2 * band + k / 2][j + k % 2] = sums[k];
        }
      }
    }
  }

  // Adds factor * (p - q) to each row's pull. Tensor cores round their sums down, which would add
  // up over many tiles, so they sum one tile only. And q is taken off each tile's sum, or else its
  // size would drown the later terms.
  __device__ __forceinline__ void pull(const Row* tile, const Pairs& factors) {
    constexpr int kGroups = TileRows / 8;
    Halves high[Bands][kGroups][2], low[Bands][kGroups][2];
    float totals[kOwned];
#pragma unroll
    for (int i = 0; i < kOwned; ++i) {
#pragma unroll
      for (int g = 0; g < kGroups; ++g) {
        const float a = factors[i][2 * g], b = factors[i][2 * g + 1];
        const float2 rounded = to_floats(high[i / 2][g][i % 2] = to_halves(a, b));
        low[i / 2][g][i % 2] = to_halves(a - rounded.x, b - rounded.y);
      }
      totals[i] = sum_over_quad(sum(factors[i]));
      totals_[i] += totals[i];
    }
#pragma unroll
    for (int c = 0; c < kChunks; ++c) {
      Halves right[2][kGroups];
#pragma unroll
      for (int part = 0; part < 2; ++part) {
#pragma unroll
        for (int g = 0; g < kGroups; g += 4) {
          Halves blocks[4];
          load_blocks<true>(blocks,
                            tile[8 * g + threadIdx.x % 32].halves + 4 * c + part * Width / 2);
#pragma unroll
          for (int k = 0; k < 4; ++k) right[part][g + k] = blocks[k];
        }
      }
#pragma unroll
      for (int band = 0; band < Bands; ++band) {
        float sums[4] = {};
        multiply(sums, high[band], right[1]);
        multiply(sums, low[band], right[0]);
        multiply(sums, high[band], right[0]);
#pragma unroll
        for (int k = 0; k < 2; ++k) {
          const int i = 2 * band + k;
          const float2 q = to_floats(high_[band][c][k]);
          pulls_[i][2 * c] += sums[2 * k] - q.x * totals[i];
          pulls_[i][2 * c + 1] += sums[2 * k + 1] - q.y * totals[i];
        }
      }
    }
  }

  __device__ __forceinline__ void scale_pull(int i, float factor) {
    totals_[i] *= factor;
#pragma unroll
    for (float& cell : pulls_[i]) cell *= factor;
  }

  // Writes a multiple of a row's pull, and declines if it is not finite.
  __device__ __forceinline__ void write_pull(int i, float scale, float* row, Index width) {
#pragma unroll
    for (int k = 0; k < 2 * kChunks; ++k) {
      const float2 low = to_floats(low_[i / 2][k / 2][i % 2]);
      const float cell = scale * (pulls_[i][k] - (k % 2 ? low.y : low.x) * totals_[i]);
      declines |= !(fabsf(cell) < INFINITY);
      if (partner(k) < width) row[partner(k)] = cell;
    }
  }

  __device__ __forceinline__ static float sum(const float (&terms)[kPartners]) {
    float total = terms[0];
#pragma unroll
    for (int j = 1; j < kPartners; ++j) total += terms[j];
    return total;
  }

 private:
  static constexpr int kChunks = Width / 8;
  static_assert(TileRows % 32 == 0 && pad_rows(1) % TileRows == 0);

  template <int Chunks>
  __device__ __forceinline__ static void multiply(float (&sums)[4], const Halves (&a)[Chunks][2],
                                                  const Halves* b) {
    if constexpr (Chunks == 1) {
      multiply_add(sums, a[0], b[0]);
    } else {
#pragma unroll
      for (int c = 0; c < Chunks; c += 2) multiply_add(sums, a[c], b[c], a[c + 1], b[c + 1]);
    }
  }

  __device__ __forceinline__ static void start_copy(Row* tile, const Row* rows) {
    constexpr int kBytes = TileRows * sizeof(Row);
#pragma unroll
    for (int start = 0; start < kBytes; start += 16 * Threads) {
      const int offset = start + 16 * threadIdx.x;
      if (offset >= kBytes) break;
      __pipeline_memcpy_async(reinterpret_cast<char*>(tile) + offset,
                              reinterpret_cast<const char*>(rows) + offset, 16);
    }
    __pipeline_commit();
  }

  Halves high_[Bands][kChunks][2], low_[Bands][kChunks][2];
  float pulls_[kOwned][2 * kChunks] = {}, totals_[kOwned] = {};
};

}  // namespace algolearn::cuda
