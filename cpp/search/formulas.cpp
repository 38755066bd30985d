#include "formulas.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace algolearn::search {
namespace {

using Number = AtomTable::Number;
using Numbers = std::vector<Number>;

// How many parts are tried at each level, by the number of atoms that remain.
constexpr Index beam_for(int size) { return size == 2 ? 64 : size == 3 ? 24 : size == 4 ? 8 : 3; }
// Parts of two atoms are made of at most this many.
constexpr Index kPaired = 256;
// Bounds one search, in which a level with k atoms to go takes k * k steps.
constexpr Index kSteps = 2000;
// So many formulas that fit are weighed against each other.
constexpr std::size_t kMostFormulas = 64;
constexpr std::size_t kLongestChain = 8, kLongestCover = 14;

RowSet complement(const AtomTable& table, const RowSet& rows) {
  return without(rows_where(table.rows(), [](Index) { return true; }), rows.data());
}

bool is_defined(const AtomTable& table, Number k, const RowSet& rows) {
  const Bits *holds = table.holds(k), *fails = table.fails(k);
  for (const Bits word : rows) {
    if (word & ~(*holds++ | *fails++)) return false;
  }
  return true;
}

// The atoms that fail on all these rows.
Numbers avoiding(const AtomTable& table, const RowSet& rows) {
  // The best-filled word rules out nearly all.
  const Index word =
      std::ranges::max_element(rows, {}, [](Bits x) { return std::popcount(x); }) - rows.begin();
  Numbers pure;
  for (Number k = 0; k < table.size(); ++k) {
    const Bits* const fails = table.fails(k);
    if ((rows[word] & ~fails[word]) == 0 && is_within(rows, fails)) pure.push_back(k);
  }
  return pure;
}

std::vector<std::int64_t> gains_of(const AtomTable& table, const Numbers& atoms,
                                   const RowSet& rows) {
  std::vector<std::int64_t> gains(atoms.size());
  count_shared(table.holds(0), std::ssize(atoms), table.words(), rows.data(), gains.data(),
               atoms.data());
  return gains;
}

Numbers numbers_of(const Formula& formula) {
  Numbers numbers;
  for (const Part& part : formula) {
    numbers.push_back(part.first);
    if (part.second != kNoAtom) numbers.push_back(part.second);
  }
  return numbers;
}

class Search {
 public:
  explicit Search(const AtomTable& table) : table_(table), words_(table.words()) {}

  // If `flipped`, the formula is for the opposite of `wanted`, and so is written negated.
  void extend(const RowSet& wanted, const RowSet& others, int size, bool flipped) {
    steps_ -= size * size;
    if (is_over()) return;
    if (size == 1) return finish(wanted, pure(others), flipped);
    // By De Morgan's law, `and` is `or` with the two sets exchanged.
    for (const bool turn : {false, true}) {
      const RowSet &cover = turn ? others : wanted, &avoid = turn ? wanted : others;
      const bool flip = flipped != turn;
      if (is_over()) return;
      for (const Candidate& part : parts(cover, avoid, size)) {
        const bool two = part.second != kNoAtom;
        RowSet rest = cover;
        for (Index w = 0; w < words_; ++w) rest[w] &= ~holds(part, w);
        path_.push_back({part.first ^ flip, two ? part.second ^ flip : kNoAtom, flip});
        extend(rest, avoid, size - 1 - two, flip);
        path_.pop_back();
      }
    }
  }

  std::vector<Formula> found;
  double work = 0;

 private:
  // The conjunction of one or two atoms, and how many rows it covers for its cost.
  struct Candidate {
    Number first, second;
    double cost, merit;
  };

  bool is_over() const { return steps_ < 0 || found.size() >= kMostFormulas; }

  Bits holds(const Candidate& part, Index word) const {
    return table_.holds(part.first)[word] &
           (part.second == kNoAtom ? ~Bits{0} : table_.holds(part.second)[word]);
  }

  const Numbers& pure(const RowSet& avoid) {
    const auto [place, is_new] = pure_.try_emplace(avoid);
    if (is_new) {
      work += 1.5 * table_.size();
      place->second = avoiding(table_, avoid);
    }
    return place->second;
  }

  void finish(const RowSet& wanted, const Numbers& atoms, bool flipped) {
    work += 2.0 * atoms.size();
    for (const Number k : atoms) {
      if (!is_within(wanted, table_.holds(k))) continue;
      found.push_back(path_);
      found.back().push_back({k ^ flipped, kNoAtom, false});
      if (is_over()) return;
    }
  }

  // Conjunctions that hold on many rows of `cover` but not all, and on none of `avoid`.
  std::vector<Candidate> parts(const RowSet& cover, const RowSet& avoid, int size) {
    const Index total = count(cover);
    const Numbers& atoms = pure(avoid);
    const std::vector<std::int64_t> gains = gains_of(table_, atoms, cover);
    work += (8.0 + words_) * atoms.size();
    // With one atom to go, a part must leave no more rows than some atom covers.
    const Index least = size == 2 && !atoms.empty() ? total - std::ranges::max(gains) : 0;
    std::vector<Candidate> singles;
    for (std::size_t i = 0; i < atoms.size(); ++i) {
      if (gains[i] == 0 || gains[i] == total || gains[i] < least) continue;
      if (!is_defined(table_, atoms[i], cover)) continue;
      const double cost = table_.cost(atoms[i]);
      singles.push_back({atoms[i], kNoAtom, cost, gains[i] / (cost * cost)});
    }
    if (size == 2) steps_ -= beam_for(size) / 4;
    std::vector<Candidate> chosen = widest(std::move(singles), cover, beam_for(size));
    if (size >= 4) {
      for (const Candidate& part : widest(pairs(cover, avoid, size), cover, beam_for(size))) {
        chosen.push_back(part);
      }
    }
    return chosen;
  }

  std::vector<Candidate> pairs(const RowSet& cover, const RowSet& avoid, int size) {
    const Index total = count(cover), avoided = count(avoid);
    std::vector<std::int64_t> gains(table_.size()), losses(table_.size());
    count_shared(table_.holds(0), table_.size(), words_, cover.data(), gains.data());
    count_shared(table_.holds(0), table_.size(), words_, avoid.data(), losses.data());
    std::vector<std::pair<double, Number>> ranked;
    for (Number k = 0; k < table_.size(); ++k) {
      if (gains[k] == 0 || gains[k] * (size / 2) < total || losses[k] == 0) continue;
      if (!is_defined(table_, k, cover) || !is_defined(table_, k, avoid)) continue;
      const double purity = 1.0 * gains[k] / total - 1.0 * losses[k] / avoided;
      ranked.emplace_back(table_.cost(k) / 10 - purity, k);
    }
    const auto end = ranked.begin() + std::min(kPaired, std::ssize(ranked));
    std::nth_element(ranked.begin(), end, ranked.end());
    std::ranges::sort(ranked.begin(), end, {}, [](const auto& x) { return x.second; });
    work += (15.0 + 2 * words_) * table_.size() + 2.0 * kPaired * (end - ranked.begin());
    std::vector<Candidate> both;
    for (auto x = ranked.begin(); x != end; ++x) {
      for (auto y = x + 1; y != end; ++y) {
        Candidate part{x->second, y->second, table_.cost(x->second) + table_.cost(y->second), 0};
        Index word = 0, gain = 0;
        while (word < words_ && (holds(part, word) & avoid[word]) == 0) ++word;
        if (word < words_) continue;
        for (Index w = 0; w < words_; ++w) gain += std::popcount(holds(part, w) & cover[w]);
        part.merit = gain / (part.cost * part.cost);
        if (gain > 0 && gain < total) both.push_back(part);
      }
    }
    return both;
  }

  // The parts that cover most for their cost. One that lies within another is left out, unless it
  // costs less.
  std::vector<Candidate> widest(std::vector<Candidate> left, const RowSet& cover, Index beam) {
    std::vector<Candidate> chosen;
    while (!left.empty() && std::ssize(chosen) < beam) {
      work += 5.0 * left.size();
      const Candidate best = *std::ranges::max_element(left, {}, &Candidate::merit);
      chosen.push_back(best);
      std::erase_if(left, [&](const Candidate& part) {
        for (Index w = 0; w < words_; ++w) {
          if (holds(part, w) & cover[w] & ~holds(best, w)) return false;
        }
        return part.cost >= best.cost;
      });
    }
    return chosen;
  }

  const AtomTable& table_;
  const Index words_;
  Index steps_ = kSteps;
  std::map<RowSet, Numbers> pure_;
  Formula path_;
};

// Where something is true, and where false, in one word of rows.
struct Truth {
  Bits yes, no;
};

Truth join(bool conjunction, Truth first, Truth then) {
  if (conjunction) return {first.yes & then.yes, first.no | (first.yes & then.no)};
  return {first.yes | (first.no & then.yes), first.no & then.no};
}

// The rows that the formula gets wrong, if the atom at `place` is replaced by `stand_in`.
RowSet wrong_rows(const AtomTable& table, const Formula& formula, const RowSet& wanted,
                  const Number* place = nullptr, Truth stand_in = {}) {
  RowSet wrong = complement(table, wanted);
  for (Index w = 0; w < table.words(); ++w) {
    const auto atom = [&](const Number& k) {
      return &k == place ? stand_in : Truth{table.holds(k)[w], table.fails(k)[w]};
    };
    Truth truth = atom(formula.back().first);
    for (auto part = formula.rbegin() + 1; part != formula.rend(); ++part) {
      Truth own = atom(part->first);
      if (part->second != kNoAtom) own = join(!part->conjunction, own, atom(part->second));
      truth = join(part->conjunction, own, truth);
    }
    wrong[w] = (wrong[w] & ~truth.no) | (wanted[w] & ~truth.yes);
  }
  return wrong;
}

// By greedy cover. The higher the exponent, the more it minds an atom's doubt.
std::optional<Formula> chain(const AtomTable& table, const RowSet& wanted, const Numbers& pure,
                             bool conjunction, int exponent) {
  RowSet left = conjunction ? complement(table, wanted) : wanted;
  Formula formula;
  while (count(left) > 0) {
    const std::vector<std::int64_t> gains = gains_of(table, pure, left);
    Number best = kNoAtom;
    double most = 0;
    for (std::size_t i = 0; i < pure.size(); ++i) {
      const double doubt = table.doubts()[pure[i]] + 1, square = doubt * doubt;
      const double merit = gains[i] / (exponent == 2 ? square : square * square);
      if (merit <= most || !is_defined(table, pure[i], left)) continue;
      most = merit;
      best = pure[i];
    }
    if (best == kNoAtom || formula.size() == kLongestCover) return {};
    formula.push_back({best ^ conjunction, kNoAtom, conjunction});
    left = without(left, table.holds(best));
  }
  Numbers dearest = numbers_of(formula);
  std::ranges::stable_sort(dearest, {}, [&](Number k) { return -table.doubts()[k]; });
  for (const Number k : dearest) {
    Formula rest = formula;
    std::erase_if(rest, [&](const Part& part) { return part.first == k; });
    if (!rest.empty() && count(wrong_rows(table, rest, wanted)) == 0) formula = rest;
  }
  if (formula.size() <= 2 || formula.size() > kLongestChain) return {};
  return cheapened(table, formula, wanted);
}

}  // namespace

std::vector<Formula> fitting_formulas(const AtomTable& table, const RowSet& wanted,
                                      const RowSet& others, int size, const Spend& spend) {
  Search search(table);
  search.extend(wanted, others, size, false);
  spend(search.work);
  std::set<std::set<Number>> seen;
  std::multimap<std::pair<Index, Index>, Formula> ranked;
  for (const Formula& formula : search.found) {
    const Numbers numbers = numbers_of(formula);
    if (!seen.emplace(numbers.begin(), numbers.end()).second) continue;
    std::pair<Index, Index> doubt;
    for (const Number k : numbers) {
      doubt.first += std::lround(20 * table.doubts()[k]);
      doubt.second += k;
    }
    ranked.emplace(doubt, formula);
  }
  std::vector<Formula> formulas;
  for (const auto& [_, formula] : ranked) formulas.push_back(formula);
  return formulas;
}

Formula cheapened(const AtomTable& table, Formula formula, const RowSet& wanted) {
  const auto cheapen = [&](Number& own) {
    const RowSet must_hold = wrong_rows(table, formula, wanted, &own, {0, ~Bits{0}});
    const RowSet must_fail = wrong_rows(table, formula, wanted, &own, {~Bits{0}, 0});
    const RowSet reached = wrong_rows(table, formula, wanted, &own, {0, 0});
    for (Number k = 0; k < own; ++k) {
      if (is_within(must_hold, table.holds(k)) && is_within(must_fail, table.fails(k)) &&
          is_defined(table, k, reached)) {
        own = k;
      }
    }
  };
  for (auto part = formula.rbegin(); part != formula.rend(); ++part) {
    if (part->second != kNoAtom) cheapen(part->second);
    cheapen(part->first);
  }
  return formula;
}

std::vector<Formula> chains(const AtomTable& table, const RowSet& wanted, const Spend& spend) {
  std::vector<Formula> found;
  for (const bool conjunction : {true, false}) {
    const Numbers pure = avoiding(table, conjunction ? wanted : complement(table, wanted));
    spend(2.0 * table.size() + 100.0 * pure.size());
    for (const int exponent : {2, 4}) {
      if (auto formula = chain(table, wanted, pure, conjunction, exponent))
        found.push_back(*formula);
    }
  }
  return found;
}

std::optional<std::pair<Number, Number>> exclusive(const AtomTable& table, const RowSet& wanted) {
  const RowSet every = rows_where(table.rows(), [](Index) { return true; });
  const auto hash_of = [&](Number k, Bits flip) {
    Hash hash = 0;
    for (Index w = 0; w < table.words(); ++w) {
      hash = mixed(hash + (table.holds(k)[w] ^ (wanted[w] & flip)));
    }
    return hash;
  };
  // Neither guards the other, so each needs a value throughout.
  HashTable earlier;
  std::optional<std::pair<Number, Number>> best;
  double least = kInfinity;
  for (Number k = 0; k < table.size() && table.doubts()[k] < least; ++k) {
    if (!is_defined(table, k, every)) continue;
    const Number other = earlier.find(hash_of(k, ~Bits{0}));
    if (other != HashTable::kAbsent && table.doubts()[other] + table.doubts()[k] < least) {
      least = table.doubts()[other] + table.doubts()[k];
      best = {other, k};
    }
    earlier[hash_of(k, 0)] = k;
  }
  return best;
}

}  // namespace algolearn::search
