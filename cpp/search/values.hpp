// What a term is on a row: a number, an object, or no value at all.
//
// A number is kept as the double that is nearest to it, so that vector lanes can work on integers
// and reals alike. Below 2**53 that is all of it. A larger integer also has the `rest` that the
// double lacks, and so stays exact. As to Python's `==`, 3 and 3.0 are the same.
#pragma once

#include <bit>
#include <cmath>
#include <compare>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "machine/integers.hpp"

namespace algolearn::search {

using Index = std::ptrdiff_t;
__extension__ using Wide = __int128;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
// The rest of an integer that is too large to keep exact, such as a product past 64 bits.
constexpr Word kRough = std::numeric_limits<Word>::min();
// Up to here the rest of an integer fits a word.
constexpr double kMostExact = 0x1p112;

// Whether a double this large may stand for several integers.
inline bool is_wide(double x) { return (std::abs(x) >= 0x1p53) & (std::abs(x) < kInfinity); }
inline bool is_whole(double x) { return (x == std::floor(x)) & (std::abs(x) < kInfinity); }

struct Value {
  double near = kNaN;
  // Beside NaN, the number of an object, or 0 for no value.
  Word rest = 0;

  static Value integer(Wide x) {
    const double near = x == static_cast<Word>(x) ? static_cast<double>(static_cast<Word>(x))
                                                  : static_cast<double>(x);
    if (!is_wide(near)) return {near, 0};
    if (std::abs(near) > kMostExact) return {near, kRough};
    return {near, static_cast<Word>(x - static_cast<Wide>(near))};
  }

  bool is_number() const { return near == near; }
  bool is_object() const { return !is_number() && rest != 0; }
  bool exists() const { return is_number() || rest != 0; }
  bool is_rough() const { return rest == kRough; }

  std::optional<Wide> whole() const {
    if (!is_whole(near) || is_rough() || std::abs(near) > kMostExact) return {};
    return is_wide(near) ? static_cast<Wide>(near) + rest : static_cast<Word>(near);
  }

  std::optional<Word> word() const {
    const auto x = whole();
    if (!x || *x != static_cast<Word>(*x)) return {};
    return static_cast<Word>(*x);
  }

  // Numbers have an order. An object only equals itself, and no value equals nothing.
  friend std::partial_ordering operator<=>(Value x, Value y) {
    return x.near == y.near ? x.rest <=> y.rest : x.near <=> y.near;
  }
  friend bool operator==(Value x, Value y) {
    return x.rest == y.rest && (x.near == y.near || (x.is_object() && y.is_object()));
  }
};

// The same for all NaNs, and for both zeros.
inline std::uint64_t bits_of(double x) {
  return x == x ? std::bit_cast<std::uint64_t>(x + 0.0) : 1;
}

// A term's values on all rows.
struct Column {
  const double* near = nullptr;
  // Null if there is no object and no wide integer.
  const Word* rest = nullptr;
  // Whether these are floats, whose arithmetic rounds.
  bool real = false;

  Value operator[](Index row) const { return {near[row], rest ? rest[row] : 0}; }
};

// A column that is being written.
class Cells {
 public:
  explicit Cells(Index rows) : near_(rows, kNaN), rest_(rows) {}

  // Before each new column. The doubles stay, to be overwritten.
  void reset(bool real) {
    if (has_rest_) std::fill(rest_.begin(), rest_.end(), 0);
    has_rest_ = false;
    real_ = real;
  }

  void set(Index row, Value value) {
    near_[row] = value.near;
    rest_[row] = value.rest;
    has_rest_ |= value.rest != 0 || is_wide(value.near);
  }

  void mark_real(bool real) { real_ |= real; }
  double* near() { return near_.data(); }
  Index rows() const { return std::ssize(near_); }
  Column column() const { return {near_.data(), has_rest_ ? rest_.data() : nullptr, real_}; }

 private:
  std::vector<double> near_;
  std::vector<Word> rest_;
  bool has_rest_ = false, real_ = false;
};

}  // namespace algolearn::search
