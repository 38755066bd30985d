// Builds terms from the cheapest up, with their values on a few rows.
//
// Of the terms that agree on those rows, only the first is kept and built upon. Once the bank is
// full, a few more levels get cells alone: `d[i - 1][j - 1]` is long, but likelier than most short
// terms.
#pragma once

#include <functional>
#include <memory>

#include "objects.hpp"
#include "threads/tasks.hpp"

namespace algolearn::search {

// A term's number in its bank.
using Id = std::int32_t;
using Ids = std::vector<Id>;
constexpr Id kNoTerm = -1;

// One way to make new terms. They are tried in the order in which they are given.
struct Production {
  enum class Operands : std::uint8_t {
    one,            // A number or a container, as the operator takes.
    two,            //
    two_leaves,     // Two terms of cost 1, though any two as the last operation of a term.
    then_constant,  // x + 1
    after_constant  // 2 * x
  };

  Operator op;
  Operands operands;
  // What it adds to the cost of its operands, and what makes it less likely still in a condition.
  int cost;
  double surcharge;
  double constant;
  // In a condition, rounding to just two values only stands in for a comparison.
  bool rounds;

  bool is_binary() const { return operands == Operands::two || operands == Operands::two_leaves; }
};

struct Term {
  Operator op;
  // The operands. Of a leaf, `left` is the caller's number for it.
  Id left = kNoTerm, right = kNoTerm;
  int cost = 0;
  double surcharge = 0;
  // A constant or a label; a variable or a cell; a truth value.
  bool constant = false, plain = false, truth = false;
  // A term that was put together as an answer has none.
  Column values{};
};

// The terms of one cost. One that is a number on some rows only is among two kinds.
struct Level {
  Ids numbers, objects, truths;
};

// Takes an amount of work, in units of about a nanosecond. It stops a search by throwing.
using Spend = std::function<void(double)>;

class Bank {
 public:
  struct Options {
    Index rows;
    // How many terms it works out, those that it drops included.
    Index size;
    int most_cost;
    // A partial bank, for conditions, keeps terms that have no value on some rows.
    bool partial;
    int threads;
  };

  Bank(const Options& options, std::vector<Production> grammar, const Objects& objects,
       Spend spend);

  // Stores a term with its values, but builds nothing on it.
  Id store(Term term, Column values);
  // A leaf for the next level. Returns kNoTerm if it is not kept.
  Id offer(Term leaf, Column values);
  // Builds the next level, if there is one.
  void grow();
  bool can_grow() const { return std::ssize(levels_) < last_cost_; }

  // Puts an answer together. An answer's cost is only a guide.
  Id constant(Value value);
  Id combined(Operator op, Id left, Id right = kNoTerm);
  // The answer that a production of one operand makes.
  Id produced(const Production& production, Id operand);
  Value value(Id id, Index row) const;
  bool is_real(Id id) const;
  Value constant_value(Id id) const { return constants_[terms_[id].left]; }
  // As that of the leaf that it is, or else as any odd constant.
  int constant_cost(Value value) const;

  const Term& operator[](Id id) const { return terms_[id]; }
  Index size() const { return std::ssize(terms_); }
  Index rows() const { return options_.rows; }
  const std::vector<Level>& levels() const { return levels_; }
  // Those of all levels, the cheapest first.
  const Level& all() const { return all_; }
  const std::vector<Production>& grammar() const { return grammar_; }
  const Objects& objects() const { return objects_; }
  // A production's operands, given the one that is no constant.
  std::pair<Id, Id> operands(const Production& production, Id operand) const;

  void spend(double work) const { spend_(work); }
  Threading threading() const {
    return {options_.threads, [] {}};
  }

 private:
  // A term that may be a position, and whether it may count from the end.
  struct Position {
    Id id;
    bool backward;
  };

  template <class T>
  class Arena {
   public:
    const T* copy(const T* items, Index count);

   private:
    std::vector<std::unique_ptr<T[]>> blocks_;
    Index used_ = 0, size_ = 0;
  };

  const Level& level(int cost) const { return levels_[cost - 1]; }
  int cost_now() const { return static_cast<int>(levels_.size()) + 1; }
  Ids containers(int cost) const;
  const std::vector<Position>& positions(int cost);

  Id keep(Term term, Column values, bool rounds = false);
  void derive(const Production& production, Id left, Id right);
  void add_cell(Id container, Position key, bool truth);
  void add_cells();
  void add_measures(const Production& production);
  void add_unary(const Production& production, bool of_cells);
  void add_binary(const Production& production, int left_cost, int right_cost);
  template <class Make>
  void add_pairs(Index left_count, Index right_count, const Make& make);

  const Options options_;
  const std::vector<Production> grammar_;
  const Objects& objects_;
  const Spend spend_;
  // On how many rows a term needs a value.
  const double least_;

  std::vector<Term> terms_;
  std::vector<Value> constants_;
  // For each production, its constant.
  Ids fixed_;
  std::vector<Level> levels_;
  Level next_, all_;
  std::vector<std::optional<std::vector<Position>>> positions_;
  Arena<double> nears_;
  Arena<Word> rests_;
  std::vector<Hash> weights_;
  HashTable seen_;
  Cells cells_;
  Index room_;
  int last_cost_;
  bool full_ = false;
  double work_ = 0;
};

// The first `count` of them.
inline std::span<const Id> first(std::span<const Id> ids, Index count) {
  return ids.first(std::clamp<Index>(count, 0, std::ssize(ids)));
}

template <class Test>
Ids those(std::span<const Id> ids, const Test& test) {
  Ids kept;
  for (const Id id : ids) {
    if (test(id)) kept.push_back(id);
  }
  return kept;
}

// Terms of one cost, and those at least as dear that they are paired with.
struct Block {
  std::span<const Id> cheap, dear;
};

// Blocks of the bank's numbers that make about this many pairs, the cheapest included.
std::vector<Block> blocks_of_pairs(const Bank& bank, Index pairs);

}  // namespace algolearn::search
