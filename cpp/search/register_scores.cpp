#include "search/register_scores.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>

#include "search/lanes.hpp"

namespace algolearn::search {
namespace {

// What a threshold costs, and the share of one more label between two thresholds.
constexpr double kThresholdBits = 10, kShareBits = 3;
constexpr int kDeepest = 8;
constexpr int kWideDigit = 11;

// The squared length of the variable, and its products with each line's entries.
ALGOLEARN_LANES double project(const NumberCell& cell, const double* values, const double* factor,
                               std::array<double, kLineWidth>& products) {
  std::array<double, kLineWidth> sums{};
  double square = 0;
  for (std::size_t i = 0; i < cell.rows.size(); ++i) {
    const double value = values[cell.rows[i]] * factor[cell.rows[i]];
    square += value * value;
    for (int k = 0; k < kLineWidth; ++k) sums[k] += value * cell.lines[i][k];
  }
  products = sums;
  return square;
}

}  // namespace

RegisterScores::RegisterScores(std::vector<LabelledRow> labelled, std::vector<NumberCell> numbers,
                               double variance)
    : labelled_(std::move(labelled)),
      numbers_(std::move(numbers)),
      variance_(variance),
      cell_starts_(257),
      x_log_x_(labelled_.size() + 2),
      growth_(labelled_.size() + 1),
      seen_(labelled_.size()),
      entries_(labelled_.size()),
      spare_(labelled_.size()) {
  for (const LabelledRow& row : labelled_) ++cell_starts_[row.cell + 1];
  while (cell_starts_.size() > 1 && cell_starts_.back() == 0) cell_starts_.pop_back();
  std::partial_sum(cell_starts_.begin(), cell_starts_.end(), cell_starts_.begin());
  for (std::size_t n = 1; n < x_log_x_.size(); ++n) {
    x_log_x_[n] = static_cast<double>(n) * std::log2(static_cast<double>(n));
    growth_[n - 1] = x_log_x_[n] - x_log_x_[n - 1];
  }
}

RegisterScores RegisterScores::of_first(std::size_t rows) const {
  const auto is_kept = [&](std::int32_t row) { return static_cast<std::size_t>(row) < rows; };
  std::vector<LabelledRow> labelled;
  std::ranges::copy_if(labelled_, std::back_inserter(labelled), is_kept, &LabelledRow::row);
  std::vector<NumberCell> numbers;
  for (const NumberCell& whole : numbers_) {
    NumberCell cell;
    for (std::size_t i = 0; i < whole.rows.size(); ++i) {
      if (!is_kept(whole.rows[i])) continue;
      cell.rows.push_back(whole.rows[i]);
      cell.lines.push_back(whole.lines[i]);
    }
    // On fewer rows the basis must be made orthonormal again, and what is missed orthogonal to it.
    for (int k = 1; k <= kLineWidth; ++k) {
      const int own = k % kLineWidth;
      const auto product = [&](int other) {
        double sum = 0;
        for (const auto& line : cell.lines) sum += line[own] * line[other];
        return sum;
      };
      for (int other = 1; other < k; ++other) {
        const double share = product(other);
        for (auto& line : cell.lines) line[own] -= share * line[other];
      }
      if (own == 0) break;
      const double length = std::sqrt(product(own));
      for (auto& line : cell.lines) line[own] = length > 1e-6 ? line[own] / length : 0;
    }
    if (cell.rows.size() > kLineWidth) numbers.push_back(std::move(cell));
  }
  return {std::move(labelled), std::move(numbers), variance_};
}

std::size_t RegisterScores::number_rows() const {
  std::size_t count = 0;
  for (const NumberCell& cell : numbers_) count += cell.rows.size();
  return count;
}

template <int kBits>
void RegisterScores::sort_by_digit(int shift) {
  constexpr std::uint32_t kMask = (1u << kBits) - 1;
  std::array<std::uint32_t, kMask + 1> places{};
  for (const Entry& entry : entries_) ++places[entry.key >> shift & kMask];
  std::exclusive_scan(places.begin(), places.end(), places.begin(), 0u);
  for (const Entry& entry : entries_) spare_[places[entry.key >> shift & kMask]++] = entry;
  entries_.swap(spare_);
}

double RegisterScores::label_bits(const double* values, const double* beside, double weight,
                                  bool& pure) {
  pure = true;
  if (labelled_.empty()) return 0;
  double low = std::numeric_limits<double>::infinity(), high = -low;
  bool whole = true;
  for (std::size_t i = 0; i < labelled_.size(); ++i) {
    const double value = seen_[i] = values[labelled_[i].row] + weight * beside[labelled_[i].row];
    low = std::min(low, value);
    high = std::max(high, value);
    whole &= value == static_cast<double>(static_cast<std::int64_t>(value));
  }
  // The rows are sorted by a key of one narrow digit where that is exact, or else of two wide ones.
  const bool narrow = (whole && high - low < 256) || high - low < 1e-9;
  const double scale = narrow ? 1 : ((1 << 2 * kWideDigit) - 2) / (high - low);
  for (std::size_t i = 0; i < labelled_.size(); ++i) {
    const auto key = static_cast<std::uint32_t>((seen_[i] - low) * scale + 0.5);
    entries_[i] = {key, labelled_[i].cell, labelled_[i].label};
  }
  if (narrow) {
    sort_by_digit<8>(0);
  } else {
    sort_by_digit<kWideDigit>(0);
    sort_by_digit<kWideDigit>(kWideDigit);
  }
  std::array<std::uint32_t, 257> places;
  std::copy(cell_starts_.begin(), cell_starts_.end(), places.begin());
  for (const Entry& entry : entries_) spare_[places[entry.cell]++] = entry;
  double bits = 0;
  for (std::size_t cell = 0; cell + 1 < cell_starts_.size(); ++cell) {
    const Entry* first = spare_.data();
    bits += stretch_bits(first + cell_starts_[cell], first + cell_starts_[cell + 1], 0, pure);
  }
  return bits;
}

// The stretch is cut where that lowers the entropy most, and so on within each side.
double RegisterScores::stretch_bits(const Entry* first, const Entry* last, int depth,
                                    bool& pure) const {
  const auto size = static_cast<std::size_t>(last - first);
  std::array<std::uint32_t, kMostLabels> left{}, right{};
  for (const Entry* entry = first; entry < last; ++entry) ++right[entry->label];
  int present = 0;
  double sum = 0;
  for (const std::uint32_t count : right) {
    present += count > 0;
    sum += x_log_x_[count];
  }
  if (present < 2) return 0;
  const double entropy = x_log_x_[size] - sum, uncut = entropy + kShareBits * (present - 1);
  double least = entropy;
  std::size_t cut = 0;
  for (std::size_t i = 1; i < size && depth < kDeepest; ++i) {
    const std::uint8_t label = first[i - 1].label;
    sum += growth_[left[label]++] - growth_[--right[label]];
    const double sides = x_log_x_[i] + x_log_x_[size - i] - sum;
    if (sides < least && first[i].key != first[i - 1].key) {
      least = sides;
      cut = i;
    }
  }
  // A band takes two cuts, of which the first may not pay by itself.
  if (entropy - least > kThresholdBits / 2) {
    bool sides_pure = true;
    double bits = kThresholdBits + stretch_bits(first, first + cut, depth + 1, sides_pure);
    bits += stretch_bits(first + cut, last, depth + 1, sides_pure);
    if (bits < uncut) {
      pure &= sides_pure;
      return bits;
    }
  }
  pure &= uncut <= kThresholdBits + kShareBits;
  return uncut;
}

double RegisterScores::number_bits(const double* values, const double* factor) const {
  double bits = 0;
  for (const NumberCell& cell : numbers_) {
    std::array<double, kLineWidth> products;
    const double square = project(cell, values, factor, products);
    double apart = square, missed = 0;
    for (int k = 1; k < kLineWidth; ++k) apart -= products[k] * products[k];
    for (const auto& line : cell.lines) missed += line[0] * line[0];
    // What is left of a variable that the visible columns give is only their rounding.
    if (apart > 1e-10 * square) missed -= products[0] * products[0] / apart;
    const auto count = static_cast<double>(cell.rows.size());
    bits += count / 2 * std::log2(std::max(missed / (count * variance_), 1.0));
  }
  return bits;
}

}  // namespace algolearn::search
