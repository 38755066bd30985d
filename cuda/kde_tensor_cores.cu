// The density's sums in floats, on the tensor cores.
//
// Each query has an offset, and sums 2^(exponent - offset). The offset follows the largest exponent
// so far, but lazily: it is raised only when a term would outgrow half precision.
#include "kde.cuh"
#include "tensor_tiles.cuh"

namespace algolearn::cuda {
namespace {

// A largest term starts at 2^12, so that the small ones keep their bits in half precision.
constexpr float kFreshTerm = 12, kHighestTerm = 15;
// Splitting a longer query would cost more than 3e-5 of its density.
constexpr float kLongestQuery = 512;

template <int Width>
using KdeTile = TensorTile<Width, (Width > 64 ? 1 : 2), (Width > 16 ? 32 : 64), 128>;

template <int Width, bool WithGradient>
__global__ void __launch_bounds__(KdeTile<Width>::kThreads, 1)
    kde_tensor_kernel(const KdeProblem<float> problem) {
  using Tile = KdeTile<Width>;
  const KdeBlock<float> block(problem, Tile::kRows);
  Tile left(block.queries, block.query_count, nullptr, problem.width, kLongestQuery);
  float offsets[Tile::kOwned], sums[Tile::kOwned] = {};
#pragma unroll
  for (float& offset : offsets) offset = -kLargest<float>;

  const auto* const points = static_cast<const SplitRow<Width>*>(problem.split_points) +
                             block.member * pad_rows(problem.capacity);
  left.sweep(points, block.point_count, [&](const SplitRow<Width>* tile, Index) {
    typename Tile::Pairs pairs;
    left.compare(tile, pairs);
    float peaks[Tile::kOwned];
    bool outgrown = false;
#pragma unroll
    for (int i = 0; i < Tile::kOwned; ++i) {
      peaks[i] = pairs[i][0];
#pragma unroll
      for (const float pair : pairs[i]) peaks[i] = fmaxf(peaks[i], pair);
      outgrown |= 2 * peaks[i] - offsets[i] > kHighestTerm;
    }
    if (__any_sync(kWholeWarp, outgrown)) {
#pragma unroll
      for (int i = 0; i < Tile::kOwned; ++i) {
        const float raised = fmaxf(offsets[i], 2 * max_over_quad(peaks[i]) - kFreshTerm);
        const float kept = exp2f(offsets[i] - raised);
        offsets[i] = raised;
        sums[i] *= kept;
        if constexpr (WithGradient) left.scale_pull(i, kept);
      }
    }
#pragma unroll
    for (int i = 0; i < Tile::kOwned; ++i) {
#pragma unroll
      for (float& pair : pairs[i]) pair = exp2f(2 * pair - offsets[i]);
      sums[i] += Tile::sum(pairs[i]);
    }
    if constexpr (WithGradient) left.pull(tile, pairs);
  });

#pragma unroll
  for (int i = 0; i < Tile::kOwned; ++i) {
    const float sum = sum_over_quad(sums[i]);
    const int row = Tile::row(i);
    if (row >= block.query_count) continue;
    left.declines |= !(sum < INFINITY);
    if (place_in_quad() == 0) {
      block.log_sums[row] = kLn2 * (log2f(sum) + (offsets[i] + 2.0 * left.rests[i]));
    }
    if constexpr (WithGradient) {
      const float scale = sum > 0 ? static_cast<float>(2 * kLn2) / sum : 0;
      left.write_pull(i, scale, block.gradients + row * problem.width, problem.width);
    }
  }
  left.mark_declined(block.declined, block.query_count);
}

template <int Width, bool WithGradient>
void launch(const Queue& queue, const KdeProblem<float>& problem) {
  using Tile = KdeTile<Width>;
  queue.launch(kde_tensor_kernel<Width, WithGradient>, problem, problem.blocks(Tile::kRows),
               problem.splits, Tile::kThreads);
}

}  // namespace

void sum_on_tensor_cores(const Queue& queue, const KdeProblem<float>& problem) {
  with_padded_width<8>(problem.width, [&](auto width) {
    const Splitting points{problem.tables, problem.capacity,    problem.width + 2,
                           problem.width,  problem.counts,      nullptr,
                           nullptr,        problem.split_points};
    split_rows<width()>(queue, points, problem.batch);
    (problem.gradients ? launch<width(), true> : launch<width(), false>)(queue, problem);
  });
}

}  // namespace algolearn::cuda
