// How many bits an output still takes, once a hidden variable's value is known on each row.
//
// The variable may decide between cases, or enter a value. So each row has a label, which says
// what case it is, and some rows have a number too. Rows come in cells, within which the visible
// columns tell no more. In each cell, labels are sent by thresholds on the variable, and numbers by
// a line in it and in the visible columns.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace algolearn::search {

constexpr int kMostLabels = 32;
// What a line misses with no variable, and then an orthonormal basis of its visible columns.
constexpr int kLineWidth = 16;

struct LabelledRow {
  std::int32_t row;
  std::uint8_t cell, label;
};

struct NumberCell {
  std::vector<std::int32_t> rows;
  std::vector<std::array<double, kLineWidth>> lines;
};

class RegisterScores {
 public:
  // A line that misses by no more than the `variance` is exact.
  RegisterScores(std::vector<LabelledRow> labelled, std::vector<NumberCell> numbers,
                 double variance);

  // The thresholds are on `values + weight * beside`. `pure` says whether they leave no doubt.
  double label_bits(const double* values, const double* beside, double weight, bool& pure);
  // The line is in `values * factor`.
  double number_bits(const double* values, const double* factor) const;

  // The scores of the rows below this one alone.
  RegisterScores of_first(std::size_t rows) const;

  std::size_t labelled_rows() const { return labelled_.size(); }
  std::size_t number_rows() const;

 private:
  struct Entry {
    std::uint32_t key;
    std::uint8_t cell, label;
  };

  template <int kBits>
  void sort_by_digit(int shift);
  double stretch_bits(const Entry* first, const Entry* last, int depth, bool& pure) const;

  std::vector<LabelledRow> labelled_;
  std::vector<NumberCell> numbers_;
  double variance_;
  std::vector<std::uint32_t> cell_starts_;
  // n * log2(n), and how much that grows from n to n + 1.
  std::vector<double> x_log_x_, growth_;
  std::vector<double> seen_;
  std::vector<Entry> entries_, spare_;
};

}  // namespace algolearn::search
