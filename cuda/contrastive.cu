// A block takes one tile of rows through its share of all rows. For each tile of pairs it first
// finds the distances, and from them the losses and each pair's factor of z_i - z_j in the
// gradient. Then the threads regroup by column, and apply the factors.
//
// Each pair is thus met from both sides. That doubles the arithmetic, but a block writes only the
// gradient of its own rows.
#include <cmath>

#include "pair_tile.cuh"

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

template <class T>
__global__ void __launch_bounds__(kThreads) loss_kernel(const LossProblem<T> problem) {
  using Side = typename PairTile<T>::Side;
  constexpr int kOwned = Side::kOwned, kRows = Side::kRows;
  __shared__ PairTile<T> pairs;
  __shared__ double row_losses[kSide][kRows];
  const Index rows = problem.rows, width = problem.width, left = Index{blockIdx.x} * kRows;
  const Index output_row = blockIdx.y * rows + left;
  const auto label = [&](Index row) { return row < rows ? problem.labels[row] : 0; };

  std::int64_t left_labels[kOwned];
  double losses[kOwned] = {};
#pragma unroll
  for (int i = 0; i < kOwned; ++i) left_labels[i] = label(left + Side::row(left_owner(), i));

  const Rows<T> left_rows{problem.z + left * width, width, rows - left};
  pairs.start(left_rows, width);
  for (Index right = Index{blockIdx.y} * kRows; right < rows; right += Index{gridDim.y} * kRows) {
    const Rows<T> right_rows{problem.z + right * width, width, rows - right};
    T squared[kOwned][kOwned] = {};
    pairs.add_squared_distances(left_rows, right_rows, width, squared);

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
      pairs.factors[Side::row(right_owner(), j)][left_owner()] = factors;
    }
#pragma unroll
    for (int i = 0; i < kOwned; ++i) losses[i] += tile_losses[i];

    if (!problem.gradients) continue;
    const T scale = static_cast<T>(4 * problem.per_pair);
    pairs.sum_differences(left_rows, right_rows, width, [&](int row, Index column, T sum) {
      problem.gradients[(output_row + row) * width + column] += scale * sum;
    });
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
  const Index tiles = count_tiles<typename PairTile<T>::Side>(rows);
  launch(loss_kernel<T>, problem, tiles, splits, device, stream);
}

template decltype(launch_loss<float>) launch_loss<float>;
template decltype(launch_loss<double>) launch_loss<double>;

}  // namespace algolearn::cuda
