// A block takes one tile of rows through its share of all rows. For each tile of pairs it first
// finds the distances, and from them the losses and each pair's factor of z_i - z_j in the
// gradient. Then it applies the factors.
//
// Each pair is thus met from both sides. That doubles the arithmetic, but a block writes only the
// gradient of its own rows.
#include <cmath>

#include "pair_tile.cuh"
#include "tensor_tiles.cuh"

namespace algolearn::cuda {
namespace {

template <class T>
struct LossProblem {
  const T* z;
  const std::int64_t* labels;
  Index rows, width, splits;
  T margin, eps;
  double per_pair;   // 1 / (rows (rows - 1))
  double* losses;    // splits x rows
  T* gradients;      // null, or splits x rows x width
  void* split_rows;  // null unless the tensor cores take this problem
  bool* declined;    // for each row
  T *loss, *gradient;
};

__device__ inline float inverse_root(float x) { return rsqrtf(x); }
__device__ inline double inverse_root(double x) { return rsqrt(x); }

__device__ inline int clamp(Index value, int limit) {
  return static_cast<int>(value < -limit ? -limit : value > limit ? limit : value);
}

// Returns the loss of one pair. A NaN distance gives NaN.
template <class T>
__device__ __forceinline__ T score(T squared, bool same, T margin, T& factor) {
  const T inverse = squared == 0 ? 0 : inverse_root(squared);
  const T shortfall = squared >= margin * margin ? 0 : margin - squared * inverse;
  factor = same ? 1 : -shortfall * inverse;
  return same ? squared : shortfall * shortfall;
}

// In fewer dimensions, most rows have a partner that is too close for the tensor cores.
constexpr int kNarrowestOnTensorCores = 5;
// Splitting a row would cost a pair 1e-5 of its gradient, if its distance is under 1/64 of the
// row's length. Rows are measured from the first, and count as no shorter than 1.
constexpr float kLeastSquaredShare = 1.0f / (64 * 64);

template <int Width>
using LossTile = TensorTile<Width, (Width > 64 ? 1 : 2), 32, 128>;

template <int Width>
__global__ void __launch_bounds__(LossTile<Width>::kThreads)
    loss_tensor_kernel(const LossProblem<float> problem) {
  using Tile = LossTile<Width>;
  const Index rows = problem.rows, width = problem.width, first = Index{blockIdx.x} * Tile::kRows;
  Tile left(problem.z + first * width, rows - first, problem.z, width, kLongestRow);
  std::int64_t labels[Tile::kOwned];
  double losses[Tile::kOwned] = {};
#pragma unroll
  for (int i = 0; i < Tile::kOwned; ++i) {
    labels[i] = first + Tile::row(i) < rows ? problem.labels[first + Tile::row(i)] : 0;
  }

  const auto* const partners = static_cast<const SplitRow<Width>*>(problem.split_rows);
  left.sweep(partners, rows, [&](const SplitRow<Width>* tile, Index right) {
    typename Tile::Pairs pairs;
    left.compare(tile, pairs);
    // The places in this tile at which the rows end, and of the block's first row.
    const auto place = [&](Index row) { return clamp(row - right, Tile::kRows); };
    const int end = place(rows), start = place(first);
#pragma unroll
    for (int i = 0; i < Tile::kOwned; ++i) {
      float loss = 0, nearest = INFINITY;
#pragma unroll
      for (int j = 0; j < Tile::kPartners; ++j) {
        const int partner = Tile::partner(j);
        const bool counts = partner < end && partner != start + Tile::row(i);
        const float squared =
            counts ? -2 * pairs[i][j] + (problem.eps - 2 * left.rests[i]) : INFINITY;
        nearest = fminf(nearest, squared);
        loss +=
            score(squared, counts && labels[i] == tile[partner].label, problem.margin, pairs[i][j]);
      }
      losses[i] += loss;
      left.declines |= first + Tile::row(i) < rows &&
                       nearest < fmaxf(-2 * left.squares[i], 1) * kLeastSquaredShare;
    }
    if (problem.gradients) left.pull(tile, pairs);
  });

#pragma unroll
  for (int i = 0; i < Tile::kOwned; ++i) {
    const float loss = sum_over_quad(static_cast<float>(losses[i]));
    const Index row = first + Tile::row(i), output_row = blockIdx.y * rows + row;
    if (row >= rows) continue;
    left.declines |= !(loss < INFINITY);
    if (place_in_quad() == 0) problem.losses[output_row] = loss * problem.per_pair;
    if (!problem.gradients) continue;
    const auto scale = static_cast<float>(-4 * problem.per_pair);
    left.write_pull(i, scale, problem.gradients + output_row * width, width);
  }
  left.mark_declined(problem.declined + first, rows - first);
}

// Does what the tensor cores have left.
template <class T>
__global__ void __launch_bounds__(kThreads) loss_kernel(const LossProblem<T> problem) {
  using Side = typename PairTile<T>::Side;
  constexpr int kOwned = Side::kOwned, kRows = Side::kRows;
  __shared__ PairTile<T> pairs;
  __shared__ double row_losses[kSide][kRows];
  const Index rows = problem.rows, width = problem.width, left = Index{blockIdx.x} * kRows;
  if (problem.split_rows && !any_declined<Side>(problem.declined + left, rows - left)) return;
  const Index output_row = blockIdx.y * rows + left;
  T* const gradients = problem.gradients ? problem.gradients + output_row * width : nullptr;
  const auto label = [&](Index row) { return row < rows ? problem.labels[row] : 0; };

  std::int64_t left_labels[kOwned];
  double losses[kOwned] = {};
#pragma unroll
  for (int i = 0; i < kOwned; ++i) left_labels[i] = label(left + Side::row(left_owner(), i));

  const Rows<T> left_rows{problem.z + left * width, width, rows - left};
  pairs.start(left_rows, width, gradients);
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

    if (!gradients) continue;
    const T scale = static_cast<T>(4 * problem.per_pair);
    pairs.sum_differences(left_rows, right_rows, width, [&](int row, Index column, T sum) {
      gradients[row * width + column] += scale * sum;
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

// Sums the shares of each cell of the gradient, and those of each row's loss into the first.
template <class T>
__global__ void __launch_bounds__(kThreads) add_shares_kernel(const LossProblem<T> problem) {
  const auto add = [&](const auto* shares, Index size) {
    double sum = 0;
    for (Index share = 0; share < problem.splits; ++share) sum += shares[share * size + own_cell()];
    return sum;
  };
  const Index cells = problem.gradients ? problem.rows * problem.width : 0;
  if (own_cell() < cells)
    problem.gradient[own_cell()] = static_cast<T>(add(problem.gradients, cells));
  if (own_cell() < problem.rows) problem.losses[own_cell()] = add(problem.losses, problem.rows);
}

// One block sums the rows' losses.
template <class T>
__global__ void __launch_bounds__(kThreads) add_rows_kernel(const LossProblem<T> problem) {
  __shared__ double sums[kThreads];
  double sum = 0;
  for (Index row = threadIdx.x; row < problem.rows; row += kThreads) sum += problem.losses[row];
  for (unsigned active = kThreads / 2; active; active /= 2) {
    if (threadIdx.x / active == 1) sums[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x < active) sum += sums[threadIdx.x + active];
  }
  if (threadIdx.x == 0) *problem.loss = static_cast<T>(sum);
}

void score_on_tensor_cores(const Queue& queue, const LossProblem<float>& problem) {
  queue.clear(problem.declined, problem.rows);
  with_padded_width<8>(problem.width, [&](auto width) {
    using Tile = LossTile<width()>;
    const Splitting rows{problem.z, problem.rows, problem.width,  problem.width,
                         nullptr,   problem.z,    problem.labels, problem.split_rows};
    split_rows<width()>(queue, rows, 1);
    queue.launch(loss_tensor_kernel<width()>, problem, count_tiles(problem.rows, Tile::kRows),
                 problem.splits, Tile::kThreads);
  });
}

}  // namespace

template <class T>
Index launch_loss(Address z, Address labels, Index rows, Index width, double margin, double eps,
                  Address loss, Address gradient, Index splits, Address workspace, Index device,
                  Address stream) {
  constexpr bool kSingle = std::is_same_v<T, float>;
  const bool splits_rows = kSingle && width >= kNarrowestOnTensorCores;
  Workspace memory(workspace);
  const LossProblem<T> problem{reinterpret_cast<const T*>(z),
                               reinterpret_cast<const std::int64_t*>(labels),
                               rows,
                               width,
                               splits,
                               static_cast<T>(margin),
                               static_cast<T>(eps),
                               1.0 / rows / (rows - 1),
                               memory.take<double>(splits * rows),
                               memory.take<T>(gradient ? splits * rows * width : 0),
                               splits_rows ? take_split_rows(memory, 1, rows, width) : nullptr,
                               memory.take<bool>(rows),
                               reinterpret_cast<T*>(loss),
                               reinterpret_cast<T*>(gradient)};
  if (!workspace) return memory.bytes();

  const Queue queue(device, stream);
  if constexpr (kSingle) {
    if (problem.split_rows) score_on_tensor_cores(queue, problem);
  }
  queue.launch(loss_kernel<T>, problem, count_tiles(rows, PairTile<T>::Side::kRows), splits);
  queue.launch(add_shares_kernel<T>, problem,
               count_tiles(gradient ? rows * width : rows, kThreads));
  queue.launch(add_rows_kernel<T>, problem, 1);
  return memory.bytes();
}

template decltype(launch_loss<float>) launch_loss<float>;
template decltype(launch_loss<double>) launch_loss<double>;

}  // namespace algolearn::cuda
