// Searches for a hidden register: a number that a few conditional statements update at each step.
//
// A register is as good as it is short, counting the bits that the output still takes with it. The
// search draws simple ones at random, such as a sum that an event resets, and anneals the best.
// Statements read the logged outputs and not predicted ones, so one wrong step does not spread.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "search/register_scores.hpp"

namespace algolearn::search {

// As a quantity: the constant 1, which comes first among them, and the register itself.
constexpr int kOne = 0, kOwn = -1;

// With h for the register, and s for the constant times the source.
enum class Update {
  kKeep,
  kSet,        // s
  kAdd,        // h + s
  kDrain,      // max(0, h - s)
  kMin,        // min(h, s)
  kMax,        // max(h, s)
  kBlend,      // h + constant * (source - h)
  kQuotient,   // source // constant
  kRemainder,  // h % constant
};

struct Action {
  Update update = Update::kKeep;
  int source = kOne;
  double constant = 0;
};

// Whether the quantity is above the bound, or with `or_equal` not below it.
struct RegisterTest {
  int quantity = kOne;
  double bound = 0;
  bool or_equal = false, negated = false;
};

// If all tests hold, `then`. A `late` one runs after the outputs, and may read them.
struct RegisterStatement {
  std::vector<RegisterTest> tests;
  Action then, otherwise;
  bool late = false;
};

// Thresholds are on the register plus `weight` times `beside`, and lines in it times `factor`.
struct Register {
  double initial = 0;
  std::vector<RegisterStatement> statements;
  int beside = kOne, factor = kOne;
  double weight = 0;
};

struct ScoredRegister {
  Register program;
  double own_bits = 0, output_bits = 0;
  bool exact = false;

  double bits() const { return own_bits + output_bits; }
};

// A column that statements may read. A flag is 0 or 1, and is only tested.
struct Quantity {
  std::vector<double> values;
  bool is_flag = false, is_source = false, late = false;
  // The step of its grid, if any, and what reading it costs beyond the cheapest.
  double unit = 0, bits = 0;
};

class RegisterSearch {
 public:
  // Rows lie step by step, with the runs side by side, the longest first. `widths` says how many
  // runs have each step. `hints` are tests that are known to bear on the output.
  RegisterSearch(std::vector<Quantity> quantities, std::vector<std::size_t> widths,
                 std::vector<RegisterTest> hints, RegisterScores scores);

  std::size_t rows() const { return values_.size(); }
  // What the output takes with this column for a register, alone or beside the best source.
  double output_bits(const double* column, bool beside_sources);
  // The best few, the shortest first. `work` is about in nanoseconds. A further call goes on.
  std::vector<ScoredRegister> search(double work, std::uint64_t seed);

 private:
  friend class Mutator;

  // The first steps of the runs.
  struct Sample {
    std::size_t steps, rows;
    RegisterScores scores;
    // Many registers have the same values. For a hash of those: the output's bits, and if exact.
    std::unordered_map<std::uint64_t, std::pair<double, bool>> known;
  };

  ScoredRegister scored(Register program, Sample& sample);
  double own_bits(const Register& program) const;
  ScoredRegister annealed(const Register& start, Sample& sample, class Mutator& mutator, int steps,
                          double heat);
  ScoredRegister trimmed(ScoredRegister best);
  void keep(const ScoredRegister& candidate);

  std::vector<Quantity> quantities_;
  std::vector<std::size_t> widths_;
  std::vector<RegisterTest> hints_;
  // The last register's value as the outputs see it, and each statement's tests on each row.
  std::vector<double> values_;
  std::vector<std::uint8_t> holds_;
  Sample whole_, glance_;
  std::vector<ScoredRegister> best_;
  double work_left_ = 0;
};

}  // namespace algolearn::search
