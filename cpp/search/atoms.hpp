// The atoms of formulas: each compares two of a bank's terms, or tests one.
//
// An atom is kept as the rows on which it holds, and has a doubt: its cost, with a little more or
// less for how likely a program is to have it. Atoms that no row tells apart are twins, and the
// least doubtful stands for them all.
#pragma once

#include "bank.hpp"
#include "row_sets.hpp"

// clang-format off
#define ALGOLEARN_TESTS(X)                                                                  \
  X(less) X(greater) X(equal) X(at_most) X(at_least) X(truth) X(member) X(above) X(below)
// clang-format on

namespace algolearn::search {

enum class Test : std::uint8_t {
#define X(name) name,
  ALGOLEARN_TESTS(X)
#undef X
};

inline constexpr std::string_view kTestNames[] = {
#define X(name) #name,
    ALGOLEARN_TESTS(X)
#undef X
};

// A threshold, `above` or `below`, fails at the constant `right` and holds at `beyond`.
struct Atom {
  Test test;
  Id left, right = kNoTerm, beyond = kNoTerm;
  bool negated = false;
};

// Atom 2k + 1 is the opposite of atom 2k. On a row where neither holds, they have no value. The
// pairs are in the order of their doubts.
class AtomTable {
 public:
  using Number = std::int32_t;

  Index rows() const { return rows_; }
  Index words() const { return words_for(rows_); }
  Number size() const { return static_cast<Number>(atoms_.size()); }
  const Bits* holds(Number k) const { return bits_.data() + k * words(); }
  const Bits* fails(Number k) const { return holds(k ^ 1); }
  const Atom& operator[](Number k) const { return atoms_[k]; }
  const std::vector<double>& doubts() const { return doubts_; }
  // What a formula search weighs against the rows that an atom covers.
  double cost(Number k) const { return priced_ ? doubts_[k] : 1; }
  // With the atom itself first. Only a table of given pairs keeps the others.
  std::vector<Atom> twins(Number k) const;

 private:
  friend class AtomSieve;

  struct Twin {
    Number number;
    double doubt;
    Atom atom;
  };

  Index rows_ = 0;
  bool priced_ = true;
  std::vector<Bits> bits_;
  std::vector<Atom> atoms_;
  std::vector<double> doubts_;
  std::vector<Twin> twins_;
};

// The atoms on the bank's terms that have a doubt under `ceiling`, with about `pairs` comparisons.
// Constants are chosen so as to set the wanted rows apart.
AtomTable atoms_of(Bank& bank, Index pairs, const RowSet& wanted, double ceiling);

struct Pair {
  Id left, right;
  double doubt;
};

// All comparisons of just these pairs. Each has a value on every row, as with Python's NaN.
AtomTable comparisons_of(const Bank& bank, std::span<const Pair> pairs);

// Single comparisons that hold on just the wanted rows, the cheapest first. Far more pairs are
// tried than a table could hold.
std::vector<Atom> separating(const Bank& bank, const RowSet& wanted, Index pairs, Index most);

// Those whose sides have these costs. The left side may be of the level after the bank's last.
std::vector<Atom> separating(Bank& bank, const RowSet& wanted, int left_cost, int right_cost,
                             Index pairs, Index most);

// The rows on which one column is less than another, greater, and equal.
struct Order {
  explicit Order(Index rows) : rows(rows), less(words_for(rows)), greater(less), equal(less) {}
  void of(Column x, Column y);

  Index rows;
  RowSet less, greater, equal;
};

}  // namespace algolearn::search
