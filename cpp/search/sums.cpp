#include "sums.hpp"

#include <algorithm>

#include "lanes.hpp"

namespace algolearn::search {
namespace {

using enum Operator;

constexpr double kTolerance = 1e-12, kLargestHash = 1e5;
constexpr Index kMatches = 6, kLeastRows = 3;

// The order of the additions is fixed, so every processor gives the same sum. A row of weight 0 may
// hold anything.
ALGOLEARN_LANES double weighted_sum(const double* values, const double* weights, Index rows) {
  constexpr Index kLanes = 8;
  double lanes[kLanes] = {}, total = 0;
  const auto product = [&](Index row) {
    return weights[row] != 0 ? values[row] * weights[row] : 0;
  };
  Index row = 0;
  for (; row + kLanes <= rows; row += kLanes) {
#pragma GCC unroll 1
    for (Index k = 0; k < kLanes; ++k) lanes[k] += product(row + k);
  }
  for (; row < rows; ++row) total += product(row);
  return total + ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
         ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
}

// Hashes fall in cells that are a few times wider than their rounding errors. These are the cells
// of `factor * hash + offset`, moved by `tolerance` times its size.
ALGOLEARN_LANES void cells_of(const double* hashes, Index count, double goal, double factor,
                              double offset, double tolerance, Hash* __restrict cells) {
  const double floor = std::abs(goal) + 1;
  for (Index k = 0; k < count; ++k) {
    const double x = factor * hashes[k] + offset + tolerance * (std::abs(hashes[k]) + floor);
    cells[k] = mixed(2 * (std::bit_cast<Hash>(std::abs(x) + floor) >> 16) + (x < 0 ? 1 : 0));
  }
}

// A Bloom filter with two bits in one word for each hash.
class Filter {
 public:
  explicit Filter(Index count) : words_(std::bit_ceil<Hash>(count / 3 + 1)) {}
  void add(Hash hash) { words_[hash & (words_.size() - 1)] |= bits(hash); }
  bool may_have(Hash hash) const { return (bits(hash) & ~words_[hash & (words_.size() - 1)]) == 0; }

 private:
  static Hash bits(Hash hash) { return Hash{1} << (hash >> 58) | Hash{1} << (hash >> 52 & 63); }
  std::vector<Hash> words_;
};

// A term, or an operation on two, which is put together only if it is needed.
struct Part {
  Id left, right;
  int cost;
  Operator op;
};

// Terms that have no place in the bank, with their values.
struct Factors {
  Ids ids;
  std::vector<double> values;
};

class Meeting {
 public:
  Meeting(Bank& bank, std::span<const double> wanted)
      : bank_(bank), wanted_(wanted), rows_(bank.rows()), weights_(rows_) {
    for (Index row = 0; row < rows_; ++row) {
      if (!std::isfinite(wanted[row])) continue;
      const double draw = 0.5 + static_cast<double>(mixed(row) >> 11) * 0x1p-53;
      weights_[row] = draw / (1 + std::abs(wanted[row]));
      ++used_rows_;
    }
    goal_ = hash(wanted.data());
  }

  double hash(const double* values) const { return weighted_sum(values, weights_.data(), rows_); }

  void add_terms(std::span<const Id> terms) {
    hashes_.reserve(terms.size());
    parts_.reserve(terms.size());
    for (const Id id : terms)
      offer(hash(bank_[id].values.near), {id, kNoTerm, bank_[id].cost, leaf});
  }

  void add_sums(std::span<const Id> terms) {
    std::vector<double> hashes;
    for (const Id id : terms) hashes.push_back(hash(bank_[id].values.near));
    for (std::size_t i = 0; i < terms.size(); ++i) {
      for (std::size_t j = 0; j < terms.size(); ++j) {
        const int cost = bank_[terms[i]].cost + bank_[terms[j]].cost + 1;
        if (i < j) offer(hashes[i] + hashes[j], {terms[i], terms[j], cost, add});
        if (i != j) offer(hashes[i] - hashes[j], {terms[i], terms[j], cost, subtract});
      }
    }
  }

  void add_products(const Factors& left, const Factors& right) {
    std::vector<double> weights(rows_);
    for (std::size_t i = 0; i < left.ids.size(); ++i) {
      for (Index row = 0; row < rows_; ++row) {
        weights[row] = weights_[row] != 0 ? weights_[row] * left.values[i * rows_ + row] : 0;
      }
      for (std::size_t j = &left == &right ? i : 0; j < right.ids.size(); ++j) {
        offer(weighted_sum(&right.values[j * rows_], weights.data(), rows_),
              {left.ids[i], right.ids[j], bank_[left.ids[i]].cost + bank_[right.ids[j]].cost + 2,
               multiply});
      }
    }
  }

  Factors factors(std::span<const Id> terms) const {
    Factors factors{{terms.begin(), terms.end()}, {}};
    for (const Id id : terms) {
      const double* const near = bank_[id].values.near;
      factors.values.insert(factors.values.end(), near, near + rows_);
    }
    return factors;
  }

  // The difference or the product of each two of these terms.
  Factors factors(Operator op, std::span<const Id> terms) {
    Factors factors;
    for (std::size_t i = 0; i < terms.size(); ++i) {
      for (std::size_t j = i + (op == subtract); j < terms.size(); ++j) {
        factors.ids.push_back(bank_.combined(op, terms[j], terms[i]));
        factors.values.resize(factors.values.size() + rows_);
        approximate(op, bank_[terms[j]].values.near, bank_[terms[i]].values.near, rows_,
                    &*(factors.values.end() - rows_));
      }
    }
    return factors;
  }

  Ids meet() {
    if (used_rows_ < kLeastRows) return {};
    bank_.spend((25 + 0.4 * rows_) * parts_.size() + 5'000);
    std::vector<Match> matches = match();
    const auto best = matches.begin() + std::min(20 * kMatches, std::ssize(matches));
    std::partial_sort(matches.begin(), best, matches.end());
    Ids found;
    HashTable seen;
    for (const Match& match : std::span(matches.begin(), best)) {
      const Id x = put_together(parts_[match.first]), y = put_together(parts_[match.second]);
      const Id sum =
          bank_.combined(match.signs ? subtract : add, match.signs > 1 ? negated(x) : x, y);
      // One order of the same parts is enough, since the caller regroups them.
      if (seen.insert(mixed(unordered(sum))) && is_close(sum)) found.push_back(sum);
      if (std::ssize(found) == kMatches) break;
    }
    return found;
  }

 private:
  struct Match {
    int cost;
    // x + y, x - y, and -x - y for products whose factors stand the other way round.
    int signs;
    std::int32_t first, second;
    auto operator<=>(const Match&) const = default;
  };

  void offer(double hash, const Part& part) {
    if (!(std::abs(hash) < kLargestHash)) return;
    hashes_.push_back(hash);
    parts_.push_back(part);
  }

  // Most parts have no partner. Small filters rule those out, and only the rest meet in a table.
  std::vector<Match> match() const {
    const Index count = std::ssize(parts_);
    std::vector<Hash> cells(count);
    cells_of(hashes_.data(), count, goal_, 1, 0, 0, cells.data());
    Filter present(count);
    for (const Hash cell : cells) present.add(cell);

    std::vector<std::pair<Hash, Match>> asked;
    constexpr Index kBatch = 512;
    Hash low[kBatch], high[kBatch];
    for (Index start = 0; start < count; start += kBatch) {
      const Index size = std::min(kBatch, count - start);
      for (int signs = 0; signs < 3; ++signs) {
        const double factor = signs == 1 ? 1 : -1, offset = signs == 0 ? goal_ : -goal_;
        cells_of(&hashes_[start], size, goal_, factor, offset, -kTolerance, low);
        cells_of(&hashes_[start], size, goal_, factor, offset, kTolerance, high);
        for (Index k = 0; k < size; ++k) {
          if (!(present.may_have(low[k]) | present.may_have(high[k]))) continue;
          const Match match{0, signs, static_cast<std::int32_t>(start + k), 0};
          asked.emplace_back(low[k], match);
          if (high[k] != low[k]) asked.emplace_back(high[k], match);
        }
      }
    }

    Filter needed(std::ssize(asked));
    for (const auto& [cell, _] : asked) needed.add(cell);
    HashTable cheapest;
    for (std::int32_t k = 0; k < count; ++k) {
      if (!needed.may_have(cells[k])) continue;
      std::int32_t& held = cheapest[cells[k]];
      if (held == HashTable::kAbsent || parts_[k].cost < parts_[held].cost) held = k;
    }
    std::vector<Match> matches;
    for (auto [cell, match] : asked) {
      if ((match.second = cheapest.find(cell)) == HashTable::kAbsent) continue;
      match.cost = parts_[match.first].cost + parts_[match.second].cost + (match.signs > 1);
      matches.push_back(match);
    }
    return matches;
  }

  Id put_together(const Part& part) {
    return part.op == leaf ? part.left : bank_.combined(part.op, part.left, part.right);
  }

  Id negated(Id id) {
    const Term term = bank_[id];
    if (term.op == subtract) return bank_.combined(subtract, term.right, term.left);
    if (term.op == multiply && bank_[term.left].op == subtract) {
      return bank_.combined(multiply, negated(term.left), term.right);
    }
    return bank_.combined(negate, id);
  }

  // A hash that the order of a sum's parts does not change.
  Hash unordered(Id id) const {
    const Term& term = bank_[id];
    if (term.op == add) return unordered(term.left) + unordered(term.right);
    if (term.op == subtract) return unordered(term.left) - unordered(term.right);
    if (term.op == multiply)
      return mixed(mixed(unordered(term.left)) + mixed(unordered(term.right)));
    return mixed(id);
  }

  bool is_close(Id id) const {
    for (Index row = 0; row < rows_; ++row) {
      if (weights_[row] == 0) continue;
      const double error = std::abs(bank_.value(id, row).near - wanted_[row]);
      if (!(error <= 1e-11 + 1e-9 * std::abs(wanted_[row]))) return false;
    }
    return true;
  }

  Bank& bank_;
  const std::span<const double> wanted_;
  const Index rows_;
  Index used_rows_ = 0;
  std::vector<double> weights_;
  double goal_;
  std::vector<double> hashes_;
  std::vector<Part> parts_;
};

int cells_read(const Bank& bank, Id id) {
  const Term& term = bank[id];
  if (term.op >= leaf) return 0;
  return (term.op == load_cell) + cells_read(bank, term.left) +
         (term.right == kNoTerm ? 0 : cells_read(bank, term.right));
}

}  // namespace

Ids sums(Bank& bank, std::span<const Id> terms, std::span<const double> wanted) {
  Meeting meeting(bank, wanted);
  meeting.add_terms(terms);
  return meeting.meet();
}

Ids wide_sums(Bank& bank, std::span<const double> wanted, bool deep) {
  Meeting meeting(bank, wanted);
  const Ids plain = those(bank.all().numbers, [&](Id id) {
    return bank[id].plain && std::isfinite(meeting.hash(bank[id].values.near));
  });
  // A product's factors are more often a list's cells than a table's.
  Ids shallow(plain.begin(), plain.begin() + std::min<Index>(400, std::ssize(plain)));
  std::ranges::stable_sort(shallow, {}, [&](Id id) { return std::max(cells_read(bank, id), 1); });
  const auto terms = first(plain, deep ? 500 : 250), few = first(shallow, deep ? 90 : 45);
  const Factors singles = meeting.factors(terms);
  const Factors differences = meeting.factors(subtract, first(shallow, deep ? 40 : 24));
  meeting.add_terms(bank.all().numbers);
  meeting.add_products(singles, singles);
  meeting.add_products(meeting.factors(multiply, few), meeting.factors(few));
  meeting.add_products(differences, differences);
  meeting.add_sums(terms);
  return meeting.meet();
}

}  // namespace algolearn::search
