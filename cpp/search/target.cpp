#include "target.hpp"

#include <map>
#include <numeric>
#include <set>

namespace algolearn::search {
namespace {

// How far a rough integer may be off, for its size.
constexpr double kRoughness = 1e-12;

double widened(double x, double sign) {
  return std::isinf(x) ? x : x + sign * kRoughness * std::abs(x);
}

}  // namespace

Target::Target(std::vector<std::vector<Range>> ranges)
    : ranges_(std::move(ranges)), numbers_(rows(), kNaN), telling_(rows()) {
  std::map<Hash, Index> counts;
  std::set<double> distinct;
  for (Index row = 0; row < rows(); ++row) {
    const Value value = at(row);
    ++counts[bits_of(value.near) + value.rest];
    exact_ &= is_exact(row);
    objects_ |= value.is_object();
    wide_ |= search::is_wide(value.near);
    if (is_exact(row) && std::isfinite(value.near)) distinct.insert(numbers_[row] = value.near);
  }
  distinct_ = std::ssize(distinct);
  std::iota(telling_.begin(), telling_.end(), 0);
  // A value that is rare and large is seldom hit by chance.
  std::ranges::stable_sort(telling_, {}, [&](Index row) {
    const Value value = at(row);
    return std::tuple(!is_exact(row), counts[bits_of(value.near) + value.rest],
                      value.is_number() ? -std::abs(value.near) : 0);
  });
}

std::pair<double, double> Target::hull(Index row) const {
  double low = kInfinity, high = -kInfinity;
  for (const Range& range : ranges_[row]) {
    low = std::min(low, range.low.near);
    high = std::max(high, range.high.near);
  }
  return {widened(low, -1), widened(high, 1)};
}

bool Target::allows(Index row, Value value) const {
  for (const auto& [low, high] : ranges_[row]) {
    if (value.is_rough() || low.is_rough()
            ? widened(low.near, -1) <= value.near && value.near <= widened(high.near, 1)
            : (low <= value && value <= high) || value == low) {
      return true;
    }
  }
  return false;
}

Ids Target::matching(const Bank& bank, std::span<const Id> terms, Index most) const {
  Ids found;
  for (const Id id : terms) {
    if (std::ssize(found) == most) break;
    if (fits([&](Index row) { return bank[id].values[row]; })) found.push_back(id);
  }
  return found;
}

}  // namespace algolearn::search
