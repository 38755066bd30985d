#include "tree.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <vector>

namespace algolearn::kernels {
namespace {

// Sums are in fixed point, so a node's histogram less one child's is exactly the other child's.
constexpr double kUnit = 0x1p30;

struct Sums {
  std::int32_t slope = 0, curvature = 0;
  Sums operator+(Sums other) const { return {slope + other.slope, curvature + other.curvature}; }
  Sums operator-(Sums other) const { return {slope - other.slope, curvature - other.curvature}; }
};

// Rows above the bin go right. By default all go left.
struct Split {
  std::size_t column = 0;
  std::uint8_t bin = kBins;
};

// The nodes are numbered from 1 as in a heap, and all leaves are on the last level.
class Tree {
 public:
  explicit Tree(const TreeProblem& problem)
      : problem_(problem),
        width_(problem.width),
        leaves_(std::size_t{1} << problem.depth),
        ridge_(static_cast<float>(problem.ridge * kUnit)),
        sums_(problem.fitted),
        spare_(problem.fitted),
        histograms_(problem.depth * kBins * width_),
        below_(width_),
        gains_(width_),
        places_(width_) {
    Sums total;
    for (Index row = 0; row < problem.fitted; ++row) {
      sums_[row] = {static_cast<std::int32_t>(problem.slopes[row] * kUnit),
                    static_cast<std::int32_t>(problem.curvatures[row] * kUnit)};
      total = total + sums_[row];
    }
    std::vector<std::uint32_t> rows(problem.fitted);
    std::iota(rows.begin(), rows.end(), 0);
    count(rows, histograms_.data());
    grow(1, rows, total, histograms_.data());
  }

  // Level by level, so that no row's loads wait for those of the row before.
  void write_steps() const {
    std::vector<std::uint32_t> nodes(problem_.rows, 1);
    for (int level = 0; level < problem_.depth; ++level) {
      for (std::size_t row = 0; row < nodes.size(); ++row) {
        nodes[row] = 2 * nodes[row] + goes_right(row, splits_[nodes[row]]);
      }
    }
    for (std::size_t row = 0; row < nodes.size(); ++row) {
      problem_.steps[row] = steps_[nodes[row] - leaves_];
    }
  }

 private:
  using Rows = std::span<std::uint32_t>;

  bool goes_right(std::size_t row, Split split) const {
    return problem_.bins[row * width_ + split.column] > split.bin;
  }

  float score(Sums sums) const {
    const auto slope = static_cast<float>(sums.slope);
    return slope * slope / (static_cast<float>(sums.curvature) + ridge_);
  }

  // A histogram is kBins x width, so that the search for a split takes many columns at once.
  void count(Rows rows, Sums* histogram) const {
    const std::size_t width = width_;
    std::fill_n(histogram, kBins * width, Sums{});
    for (const std::size_t row : rows) {
      const std::uint8_t* const bins = problem_.bins + row * width;
      const Sums own = sums_[row];
#pragma GCC unroll 4
      for (std::size_t column = 0; column < width; ++column) {
        Sums& cell = histogram[bins[column] * width + column];
        cell = cell + own;
      }
    }
  }

  Split best_split(const Sums* histogram, Sums total) {
    std::ranges::fill(below_, Sums{});
    std::ranges::fill(gains_, score(total));
    std::ranges::fill(places_, kBins);
    for (std::int32_t bin = 0; bin < kBins; ++bin) {
      for (std::size_t column = 0; column < width_; ++column) {
        const Sums left = below_[column] = below_[column] + histogram[bin * width_ + column];
        const float gain = score(left) + score(total - left), best = gains_[column];
        places_[column] += (bin - places_[column]) & -std::int32_t{gain > best};
        gains_[column] = std::max(gain, best);
      }
    }
    const std::size_t column = std::ranges::max_element(gains_) - gains_.begin();
    return {column, static_cast<std::uint8_t>(places_[column])};
  }

  // Gives the number of rows that go left, which then come first. It has no branch to mispredict.
  std::size_t partition(Rows rows, Split split) {
    std::size_t left = 0, right = 0;
    for (const std::uint32_t row : rows) {
      const bool is_right = goes_right(row, split);
      rows[left] = spare_[right] = row;
      left += !is_right;
      right += is_right;
    }
    std::copy_n(spare_.begin(), right, rows.begin() + left);
    return left;
  }

  // The histograms after the node's own are free.
  void grow(std::size_t node, Rows rows, Sums total, Sums* histogram) {
    const Split split = node < leaves_ ? best_split(histogram, total) : Split{};
    if (split.bin == kBins) {
      while (node < leaves_) node *= 2;
      steps_[node - leaves_] = -total.slope / (total.curvature + double{ridge_});
      return;
    }
    splits_[node] = split;
    Sums left;
    for (std::size_t bin = 0; bin <= split.bin; ++bin) {
      left = left + histogram[bin * width_ + split.column];
    }
    const Sums totals[] = {left, total - left};
    if (2 * node >= leaves_) {
      for (const int side : {0, 1}) grow(2 * node + side, {}, totals[side], nullptr);
      return;
    }
    const std::size_t middle = partition(rows, split), cells = kBins * width_;
    const Rows sides[] = {rows.first(middle), rows.subspan(middle)};
    const bool smaller = sides[1].size() < sides[0].size();
    Sums* const next = histogram + cells;
    count(sides[smaller], next);
    std::transform(histogram, next, next, histogram, std::minus<>());
    grow(2 * node + smaller, sides[smaller], totals[smaller], next);
    grow(2 * node + !smaller, sides[!smaller], totals[!smaller], histogram);
  }

  const TreeProblem& problem_;
  const std::size_t width_, leaves_;
  const float ridge_;
  std::vector<Sums> sums_;
  std::vector<std::uint32_t> spare_;
  std::vector<Sums> histograms_;
  // For each column, in the search for a split: the sums so far, the best gain, and its bin.
  std::vector<Sums> below_;
  std::vector<float> gains_;
  std::vector<std::int32_t> places_;
  std::array<Split, 1 << kMostDepth> splits_ = {};
  std::array<double, 1 << kMostDepth> steps_ = {};
};

}  // namespace

void fit_tree(const TreeProblem& problem) { Tree(problem).write_steps(); }

}  // namespace algolearn::kernels
