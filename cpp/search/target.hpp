// The values that a term is to give on a bank's rows.
#pragma once

#include "bank.hpp"

namespace algolearn::search {

// An object is a range from itself to itself.
struct Range {
  Value low, high;
};

class Target {
 public:
  // On each row, a value must lie in one of the row's ranges. Every row has one.
  explicit Target(std::vector<std::vector<Range>> ranges);

  Index rows() const { return std::ssize(ranges_); }
  // Whether the row allows just one value, and whether all do.
  bool is_exact(Index row) const {
    return ranges_[row].size() == 1 && at(row) == ranges_[row][0].high;
  }
  bool is_exact() const { return exact_; }
  bool has_objects() const { return objects_; }
  bool is_wide() const { return wide_; }
  // The low end of the row's first range.
  Value at(Index row) const { return ranges_[row][0].low; }
  // Of the rows that allow just one finite number, that number, and NaN for the others.
  const std::vector<double>& numbers() const { return numbers_; }
  Index distinct_numbers() const { return distinct_; }
  // The rows, with those first that rule out the most terms.
  const std::vector<Index>& telling() const { return telling_; }
  // Doubles between which lies whatever the row allows, or comes near that.
  std::pair<double, double> hull(Index row) const;

  bool allows(Index row, Value value) const;

  template <class ValueAt>
  bool fits(const ValueAt& value_at) const {
    for (const Index row : telling_) {
      if (!allows(row, value_at(row))) return false;
    }
    return true;
  }

  // The first few of these terms that fit every row.
  Ids matching(const Bank& bank, std::span<const Id> terms, Index most) const;

 private:
  std::vector<std::vector<Range>> ranges_;
  std::vector<double> numbers_;
  std::vector<Index> telling_;
  Index distinct_ = 0;
  bool exact_ = true, objects_ = false, wide_ = false;
};

}  // namespace algolearn::search
