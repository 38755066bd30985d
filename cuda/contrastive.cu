// A block takes one tile of rows through its share of all rows. For each tile of pairs it first
// finds the distances, and from them the losses and each pair's factor of z_i - z_j in the
// gradient. Then the threads regroup by column, and apply the factors.
//
// Each pair is thus met from both sides. That doubles the arithmetic, but a block writes only the
// gradient of its own rows.
#include <cmath>

#include "tiles.cuh"

namespace algolearn::cuda {
namespace {

template <class T>
struct LossProblem {
  const T* z;
  const std::int64_t* labels;
  double* losses;
  T* gradients;
  Index rows, width;
  T margin, eps;
  double per_pair;  // 1 / (rows (rows - 1))
};

template <class T>
using LossPanel = Panel<T, 1>;

template <class T>
struct LossShared {
  LossPanel<T> left, right;
  Pack<T> factors[LossPanel<T>::kRows][kSide];  // by right row, then by owner of the left rows
};

__device__ inline float inverse_root(float x) { return rsqrtf(x); }
__device__ inline double inverse_root(double x) { return rsqrt(x); }

// Returns the loss of one pair. A NaN distance gives NaN.
template <class T>
__device__ __forceinline__ T score(T squared, bool same, T margin, T& factor) {
  const T inverse = squared == 0 ? 0 : inverse_root(squared);
  const T shortfall = squared >= margin * margin ? 0 : margin - squared * inverse;
  factor = same ? 1 : -shortfall * inverse;
  return same ? squared : shortfall * shortfall;
}

// Adds the panels' columns of the gradient to the matrix at `gradient`.
template <class T>
__device__ __forceinline__ void add_gradient(const LossShared<T>& shared, T* gradient, Index stride,
                                             Index rows, Index columns, T scale) {
  constexpr int kPack = Pack<T>::kSize;
  static_assert(kDepth == kSide);
  const int column = threadIdx.x % kDepth, owner = threadIdx.x / kDepth;
  if (column >= columns) return;
  const Pack<T> left = shared.left.packs[column][owner];
  T sums[kPack] = {};
#pragma unroll 4
  for (int pack = 0; pack < kSide; ++pack) {
    const Pack<T> right = shared.right.packs[column][pack];
#pragma unroll
    for (int j = 0; j < kPack; ++j) {
      const Pack<T> factors = shared.factors[pack * kPack + j][owner];
#pragma unroll
      for (int i = 0; i < kPack; ++i) sums[i] += factors.at[i] * (left.at[i] - right.at[j]);
    }
  }
#pragma unroll
  for (int i = 0; i < kPack; ++i) {
    const int row = LossPanel<T>::row(owner, i);
    if (row < rows) gradient[row * stride + column] += scale * sums[i];
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads) loss_kernel(const LossProblem<T> problem) {
  using Side = LossPanel<T>;
  constexpr int kOwned = Side::kOwned, kRows = Side::kRows;
  __shared__ LossShared<T> shared;
  __shared__ double row_losses[kSide][kRows];
  const Index rows = problem.rows, width = problem.width, left = Index{blockIdx.x} * kRows;
  const Index output_row = blockIdx.y * rows + left;
  const auto label = [&](Index row) { return row < rows ? problem.labels[row] : 0; };

  std::int64_t left_labels[kOwned];
  double losses[kOwned] = {};
#pragma unroll
  for (int i = 0; i < kOwned; ++i) left_labels[i] = label(left + Side::row(left_owner(), i));

  // Narrow rows fit the panels whole, so each side is copied only when its rows change.
  const bool wide = width > kDepth;
  if (!wide) shared.left.fill(problem.z + left * width, width, rows - left, width);
  for (Index right = Index{blockIdx.y} * kRows; right < rows; right += Index{gridDim.y} * kRows) {
    const auto fill_panels = [&](Index column) {
      const T* const z = problem.z + column;
      __syncthreads();
      if (wide) shared.left.fill(z + left * width, width, rows - left, width - column);
      shared.right.fill(z + right * width, width, rows - right, width - column);
      __syncthreads();
    };

    T squared[kOwned][kOwned] = {};
    for (Index column = 0; column < width; column += kDepth) {
      fill_panels(column);
      accumulate<Term::kSquare>(shared.left, shared.right, width - column, squared);
    }

    T tile_losses[kOwned] = {};
#pragma unroll
    for (int j = 0; j < kOwned; ++j) {
      const Index partner = right + Side::row(right_owner(), j);
      const std::int64_t partner_label = label(partner);
      Pack<T> factors;
#pragma unroll
      for (int i = 0; i < kOwned; ++i) {
        T factor;
        const T loss = score(squared[i][j] + problem.eps, left_labels[i] == partner_label,
                             problem.margin, factor);
        const bool counts = partner < rows && partner != left + Side::row(left_owner(), i);
        tile_losses[i] += counts ? loss : 0;
        factors.at[i] = counts ? factor : 0;
      }
      shared.factors[Side::row(right_owner(), j)][left_owner()] = factors;
    }
#pragma unroll
    for (int i = 0; i < kOwned; ++i) losses[i] += tile_losses[i];

    if (!problem.gradients) continue;
    for (Index column = 0; column < width; column += kDepth) {
      if (wide) {
        fill_panels(column);
      } else {
        __syncthreads();
      }
      add_gradient(shared, problem.gradients + output_row * width + column, width, rows - left,
                   width - column, static_cast<T>(4 * problem.per_pair));
    }
  }

#pragma unroll
  for (int i = 0; i < kOwned; ++i)
    row_losses[right_owner()][Side::row(left_owner(), i)] = losses[i];
  __syncthreads();
  if (threadIdx.x < kRows && left + threadIdx.x < rows) {
    double loss = 0;
    for (int part = 0; part < kSide; ++part) loss += row_losses[part][threadIdx.x];
    problem.losses[output_row + threadIdx.x] = loss * problem.per_pair;
  }
}

}  // namespace

template <class T>
void launch_loss(Address z, Address labels, Address losses, Address gradients, Index rows,
                 Index width, double margin, double eps, int splits, int device, Address stream) {
  const LossProblem<T> problem{reinterpret_cast<const T*>(z),
                               reinterpret_cast<const std::int64_t*>(labels),
                               reinterpret_cast<double*>(losses),
                               reinterpret_cast<T*>(gradients),
                               rows,
                               width,
                               static_cast<T>(margin),
                               static_cast<T>(eps),
                               1.0 / rows / (rows - 1)};
  const Index tiles = (rows + LossPanel<T>::kRows - 1) / LossPanel<T>::kRows;
  launch(loss_kernel<T>, problem, tiles, splits, device, stream);
}

template decltype(launch_loss<float>) launch_loss<float>;
template decltype(launch_loss<double>) launch_loss<double>;

}  // namespace algolearn::cuda
