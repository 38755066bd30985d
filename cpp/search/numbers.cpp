#include "numbers.hpp"

#include <algorithm>
#include <numeric>

#include "lanes.hpp"
#include "row_sets.hpp"
#include "sums.hpp"

namespace algolearn::search {
namespace {

using enum Operator;
using Terms = std::span<const Id>;

// Of each form, so many answers are given.
constexpr Index kAnswers = 2;
// A free constant can fit any one value, so it needs several.
constexpr Index kValuesForAConstant = 3;
constexpr Index kMostArms = 4, kBeam = 3, kMostPeeled = 40;

void append(Ids& found, const Ids& more) { found.insert(found.end(), more.begin(), more.end()); }

// A constant in a program has few digits, and one that is solved for has a rounding error.
Value rounded(Value x) {
  return is_whole(x.near) ? x : Value{std::nearbyint(x.near * 1e9) / 1e9, 0};
}

Value with_constant(Operator op, Value x, Value y, bool real) {
  return apply(op, x, y, real || !is_whole(x.near) || !is_whole(y.near));
}

Value ratio(Value x, Value y, bool real) {
  return apply(!real && apply(modulo, x, y).near == 0 ? divide : true_divide, x, y, real);
}

// The constant c for which the operator on t and c gives the target, if there is one. A product and
// a difference have c first.
Value solved(Operator op, Column t, const Target& target, Index row) {
  const Value x = t[row], wanted = target.at(row);
  if (op == add) return with_constant(subtract, wanted, x, t.real);
  if (op == subtract) return with_constant(add, wanted, x, t.real);
  if (op == multiply) return ratio(wanted, x, t.real);
  if (op != modulo) return with_constant(op, x, wanted, t.real);
  Value modulus{0, 0};
  for (const Index other : target.telling()) {
    if (std::isnan(target.numbers()[other])) continue;
    modulus = apply(gcd, modulus, apply(subtract, t[other], target.at(other)));
    if (!(modulus.near == 0 || modulus.near > std::abs(wanted.near))) return {};
  }
  return modulus;
}

// The first few telling rows of some terms, a row at a time, so that lanes run across the terms.
class Sieve {
 public:
  // The operation that the target is, on what is sought and a fixed term.
  struct Outer {
    Operator op = leaf;
    Id by = kNoTerm;
  };

  Sieve(const Bank& bank, const Target& target, Terms terms)
      : bank_(bank), target_(target), terms_(terms), rows_(std::min(kRows, target.rows())) {
    values_.resize(rows_ * terms.size());
    for (std::size_t j = 0; j < terms.size(); ++j) {
      for (Index k = 0; k < rows_; ++k) {
        values_[k * terms.size() + j] = bank[terms[j]].values.near[target.telling()[k]];
      }
    }
  }

  // The first few of the terms y for which `x op y` fits, or `y op x` if `turned`.
  Ids partners(Operator op, Id x, bool turned, Outer outer) const {
    Ids found;
    if (op == gcd && !is_multiple(x)) return found;
    double fixed[kBatch], inner[kBatch], result[kBatch];
    Word alive[kBatch];
    for (Index start = 0; start < std::ssize(terms_); start += kBatch) {
      const Index count = std::min(kBatch, std::ssize(terms_) - start);
      std::fill_n(alive, count, 1);
      Index left = count;
      // Lanes pay while more than a few terms are left.
      for (Index k = 0; k < rows_ && 64 * left >= count; ++k) {
        const Index row = target_.telling()[k];
        const double* const others = &values_[k * terms_.size() + start];
        const double own = bank_[x].values.near[row];
        if (is_wide(own)) continue;
        std::fill_n(fixed, count, own);
        approximate(op, turned ? others : fixed, turned ? fixed : others, count, inner);
        const auto [low, high] = target_.hull(row);
        if (outer.by == kNoTerm) {
          left = sift(inner, others, low, high, count, alive);
        } else {
          std::fill_n(fixed, count, bank_[outer.by].values.near[row]);
          approximate(outer.op, inner, fixed, count, result);
          left = sift(result, inner, low, high, count, alive);
        }
      }
      for (Index j = 0; j < count && left > 0; ++j) {
        const Id y = terms_[start + j];
        if (alive[j] && fits(op, turned ? y : x, turned ? x : y, outer)) found.push_back(y);
        if (std::ssize(found) == kAnswers) return found;
      }
    }
    return found;
  }

 private:
  static constexpr Index kRows = 8, kBatch = 512;

  // Doubles say nothing sure of an operation on a wide integer, so such a term stays.
  ALGOLEARN_LANES static Index sift(const double* results, const double* operands, double low,
                                    double high, Index count, Word* __restrict alive) {
    Index left = 0;
    for (Index j = 0; j < count; ++j) {
      const double size = std::abs(operands[j]);
      const bool may_fit =
          ((results[j] >= low) & (results[j] <= high)) | ((size >= 0x1p53) & (size <= 0x1p64));
      left += alive[j] = may_fit ? alive[j] : 0;
    }
    return left;
  }

  bool is_multiple(Id x) const {
    return std::ranges::all_of(target_.telling(), [&](Index row) {
      const Value wanted = target_.at(row), value = bank_[x].values[row];
      return !target_.is_exact(row) || value.near == 0 || apply(modulo, value, wanted).near == 0;
    });
  }

  bool fits(Operator op, Id left, Id right, Outer outer) const {
    const Column x = bank_[left].values, y = bank_[right].values;
    return target_.fits([&](Index row) {
      const Value inner = apply(op, x[row], y[row], x.real || y.real);
      if (outer.by == kNoTerm) return inner;
      const Column by = bank_[outer.by].values;
      return apply(outer.op, inner, by[row], x.real || y.real || by.real);
    });
  }

  const Bank& bank_;
  const Target& target_;
  const Terms terms_;
  const Index rows_;
  std::vector<double> values_;
};

// The cheapest few that fit, of the operator on one of `few` and one of the sieve's `many` terms.
Ids fitting_pairs(Bank& bank, const Sieve& sieve, Index many, Terms few, Operator op, bool turned,
                  Sieve::Outer outer = {}) {
  const double work = (3.0 * many + 100) * few.size();
  bank.spend(work);
  std::vector<Ids> partners(few.size());
  run_tasks(bank.threading(), std::ssize(few), work,
            [&](Index i, Checkpoint&) { partners[i] = sieve.partners(op, few[i], turned, outer); });
  std::vector<std::pair<Id, Id>> pairs;
  for (std::size_t i = 0; i < few.size(); ++i) {
    for (const Id y : partners[i]) pairs.emplace_back(turned ? y : few[i], turned ? few[i] : y);
  }
  std::ranges::stable_sort(pairs, {}, [&](auto x) {
    return std::pair(bank[x.first].cost + bank[x.second].cost, x.first);
  });
  Ids found;
  for (const auto& [x, y] : std::span(pairs).first(std::min(kAnswers, std::ssize(pairs)))) {
    const Id inner = bank.combined(op, x, y);
    found.push_back(outer.by == kNoTerm ? inner : bank.combined(outer.op, inner, outer.by));
  }
  return found;
}

// Covers the rows with terms that are the target there, and nowhere pass it.
class Arms {
 public:
  Arms(Bank& bank, Terms terms, std::span<const double> wanted, Operator op, bool with_sums)
      : bank_(bank),
        terms_(terms),
        wanted_(wanted),
        op_(op),
        with_sums_(with_sums),
        words_(words_for(bank.rows())) {
    bank.spend(15.0 * terms.size());
    RowSet less(words_), greater(words_), equal(words_);
    for (const Id id : terms) {
      const double* const near = bank[id].values.near;
      if (!bounds([&](Index row) { return near[row]; }, 0)) continue;
      compare(near, wanted.data(), bank.rows(), less.data(), greater.data(), equal.data());
      if (count(equal) == 0) continue;
      arms_.push_back(id);
      tight_.insert(tight_.end(), equal.begin(), equal.end());
    }
  }

  Ids covers() {
    extend(rows_where(bank_.rows(), [](Index) { return true; }), kMostArms);
    return found_;
  }

 private:
  template <class ValueAt>
  bool bounds(const ValueAt& value_at, double tolerance) const {
    for (Index row = 0; row < bank_.rows(); ++row) {
      const double x = value_at(row), slack = op_ == maximum ? wanted_[row] - x : x - wanted_[row];
      if (!(x == wanted_[row] || slack >= 0 || slack >= -tolerance * std::abs(x))) return false;
    }
    return true;
  }

  void extend(const RowSet& rows, Index arms) {
    bank_.spend(10.0 * arms_.size());
    std::vector<std::int64_t> gains(arms_.size());
    count_shared(tight_.data(), std::ssize(arms_), words_, rows.data(), gains.data());
    std::vector<std::pair<double, Index>> ranked;
    const Index total = count(rows);
    for (Index k = 0; k < std::ssize(arms_); ++k) {
      // An arm that finishes the cover is worth more than its rows.
      const double size = bank_[arms_[k]].cost + 1,
                   gain = (gains[k] == total ? 2.0 : 1.0) * gains[k];
      if (gain > 0) ranked.emplace_back(-gain / (size * std::sqrt(size)), k);
    }
    const Index beam = std::min({kBeam, arms, std::ssize(ranked)});
    std::partial_sort(ranked.begin(), ranked.begin() + beam, ranked.end());
    for (Index rank = 0; rank < beam; ++rank) {
      const Index k = ranked[rank].second;
      const RowSet rest = without(rows, &tight_[k * words_]);
      chosen_.push_back(arms_[k]);
      if (gains[k] == total) {
        found_.push_back(joined(chosen_));
      } else {
        const bool likely = chosen_.size() == 1 || (chosen_.size() == 2 && rank == 0);
        if (with_sums_ && likely && count(rest) >= kValuesForAConstant) finish_with_a_sum(rest);
        if (arms > 1) extend(rest, arms - 1);
      }
      chosen_.pop_back();
    }
  }

  void finish_with_a_sum(const RowSet& rows) {
    std::vector<double> wanted(bank_.rows());
    for (Index row = 0; row < bank_.rows(); ++row) {
      wanted[row] = has(rows.data(), row) ? wanted_[row] : kNaN;
    }
    for (const Id sum : sums(bank_, terms_, wanted)) {
      if (!bounds([&](Index row) { return bank_.value(sum, row).near; }, 1e-9)) continue;
      return found_.push_back(bank_.combined(op_, joined(chosen_), sum));
    }
  }

  Id joined(Ids arms) {
    std::ranges::stable_sort(arms, {}, [&](Id id) { return bank_[id].cost; });
    return std::accumulate(arms.begin() + 1, arms.end(), arms[0],
                           [&](Id x, Id y) { return bank_.combined(op_, x, y); });
  }

  Bank& bank_;
  const Terms terms_;
  const std::span<const double> wanted_;
  const Operator op_;
  const bool with_sums_;
  const Index words_;
  Ids arms_, chosen_, found_;
  std::vector<Bits> tight_;
};

Ids extrema(Bank& bank, Terms terms, std::span<const double> wanted, bool with_sums) {
  Ids found;
  for (const Operator op : {maximum, minimum}) {
    append(found, Arms(bank, terms, wanted, op, with_sums).covers());
  }
  return found;
}

// Row by row, from the double that is nearest to the target.
template <class Change>
std::vector<double> mapped(const Target& target, const Change& change) {
  std::vector<double> values(target.rows());
  for (Index row = 0; row < target.rows(); ++row) values[row] = change(target.at(row).near, row);
  return values;
}

}  // namespace

Ids with_constants(Bank& bank, const Target& target, Index count) {
  if (target.distinct_numbers() < kValuesForAConstant) return {};
  const std::vector<double>& wanted = target.numbers();
  Index low = -1, high = -1;
  for (Index row = 0; row < target.rows(); ++row) {
    if (std::isnan(wanted[row])) continue;
    if (low < 0 || wanted[row] < wanted[low]) low = row;
    if (high < 0 || wanted[row] > wanted[high]) high = row;
  }
  const Index largest = std::abs(wanted[low]) > std::abs(wanted[high]) ? low : high;
  const Ids terms =
      those(first(bank.all().numbers, count), [&](Id id) { return !bank[id].constant; });
  bank.spend(600.0 * terms.size());
  Ids found;
  const auto take_first = [&](const auto& answer) {
    const Index before = std::ssize(found);
    for (const Id id : terms) {
      if (std::ssize(found) == before + kAnswers) break;
      if (const Id term = answer(id, bank[id].values); term != kNoTerm) found.push_back(term);
    }
  };
  for (const Operator op : {add, subtract, multiply, modulo, divide, true_divide}) {
    const bool turned = op == subtract || op == multiply;
    take_first([&](Id id, Column t) {
      const Value c = rounded(solved(op, t, target, largest));
      const auto value_at = [&](Index row) {
        return with_constant(op, turned ? c : t[row], turned ? t[row] : c, t.real);
      };
      if (!std::isfinite(c.near) || c.is_rough() || !target.fits(value_at)) return kNoTerm;
      const Id constant = bank.constant(c);
      return bank.combined(op, turned ? constant : id, turned ? id : constant);
    });
  }
  if (target.distinct_numbers() == kValuesForAConstant) return found;
  const Value rise = with_constant(subtract, target.at(high), target.at(low), false);
  take_first([&](Id id, Column t) {
    const Value slope = rounded(ratio(rise, apply(subtract, t[high], t[low], t.real), t.real));
    const auto scaled = [&](Index row) { return with_constant(multiply, slope, t[row], t.real); };
    const Value offset = rounded(with_constant(subtract, target.at(low), scaled(low), t.real));
    const auto value_at = [&](Index row) {
      return with_constant(add, scaled(row), offset, t.real);
    };
    if (!std::isfinite(slope.near + offset.near) || slope.is_rough() || offset.is_rough() ||
        !target.fits(value_at)) {
      return kNoTerm;
    }
    const Id product = bank.combined(multiply, bank.constant(slope), id);
    return bank.combined(add, product, bank.constant(offset));
  });
  return found;
}

Ids clamped(Bank& bank, const Target& target, Index count) {
  if (!target.is_exact() || target.distinct_numbers() < kValuesForAConstant) return {};
  Value least = target.at(0), most = least;
  for (Index row = 0; row < target.rows(); ++row) {
    if (target.at(row) < least) least = target.at(row);
    if (target.at(row) > most) most = target.at(row);
  }
  Ids found;
  for (const auto& [below, above] : {std::pair(false, true), {true, false}, {true, true}}) {
    std::vector<std::vector<Range>> ranges;
    for (Index row = 0; row < target.rows(); ++row) {
      const Value x = target.at(row);
      ranges.push_back({{below && x == least ? Value{-kInfinity, 0} : x,
                         above && x == most ? Value{kInfinity, 0} : x}});
    }
    const Target inner(std::move(ranges));
    Ids terms = inner.matching(bank, first(bank.all().numbers, count), kAnswers);
    append(terms, with_constants(bank, inner, count));
    for (Id id : terms) {
      if (below) id = bank.combined(maximum, id, bank.constant(least));
      found.push_back(above ? bank.combined(minimum, id, bank.constant(most)) : id);
    }
  }
  return found;
}

Ids with_one_more_operation(Bank& bank, const Target& target, Index pairs) {
  Ids found;
  const Terms terms = bank.all().numbers;
  const Sieve every(bank, target, terms);
  bank.spend(80.0 * terms.size());
  for (const Production& production : bank.grammar()) {
    if (production.is_binary() || !takes_numbers(production.op) || terms.empty()) continue;
    const auto [left, right] = bank.operands(production, kNoTerm);
    // An operator on one number ignores its second, for which any term will do.
    const Id fixed = left != kNoTerm ? left : right != kNoTerm ? right : terms[0];
    for (const Id id : every.partners(production.op, fixed, left == kNoTerm, {})) {
      found.push_back(bank.produced(production, id));
    }
  }
  for (const auto& [cheap, dear] : blocks_of_pairs(bank, pairs)) {
    const Sieve sieve(bank, target, dear);
    for (const Production& production : bank.grammar()) {
      const Operator op = production.op;
      // These have searches of their own, which reach further.
      const bool summed = (op == add || op == subtract) && target.is_exact() && !target.is_wide();
      if (!production.is_binary() || op == minimum || op == maximum || summed) continue;
      append(found, fitting_pairs(bank, sieve, std::ssize(dear), cheap, op, true));
      if (!commutes(op))
        append(found, fitting_pairs(bank, sieve, std::ssize(dear), cheap, op, false));
    }
  }
  return found;
}

Ids extrema(Bank& bank, const Target& target) {
  if (!target.is_exact()) return {};
  return extrema(bank, bank.all().numbers, mapped(target, [](double x, Index) { return x; }), true);
}

Ids within_one_operation(Bank& bank, const Target& target, Index count, bool deep) {
  if (!target.is_exact()) return {};
  const Terms terms = bank.all().numbers;
  const Ids plain = those(terms, [&](Id id) { return bank[id].plain; });
  const Ids simple = those(terms, [&](Id id) { return bank[id].plain || bank[id].constant; });
  Ids found;
  const auto wrap = [&](Operator op, const Ids& inner, Id operand) {
    for (const Id id : inner) found.push_back(bank.combined(op, id, operand));
  };
  for (const Id id : first(simple, 4 * kMostPeeled)) {
    const double* const u = bank[id].values.near;
    const auto rest = mapped(target, [&](double x, Index row) { return x - u[row]; });
    wrap(add, extrema(bank, first(simple, count / 50), rest, false), id);
  }
  for (const Id id : first(plain, kMostPeeled)) {
    const double* const u = bank[id].values.near;
    const auto times =
        mapped(target, [&](double x, Index row) { return u[row] ? x * u[row] : kNaN; });
    const auto over =
        mapped(target, [&](double x, Index row) { return u[row] ? x / u[row] : kNaN; });
    wrap(true_divide, sums(bank, first(terms, count / 10), times), id);
    wrap(multiply, sums(bank, first(terms, count / 10), over), id);
  }
  wrap(sqrt, sums(bank, terms, mapped(target, [](double x, Index) { return x * x; })), kNoTerm);

  // A sum that is rounded down or reduced is found among all sums of two cheap terms.
  const Ids divisors = those(terms, [&](Id id) {
    const std::span values(bank[id].values.near, bank.rows());
    return bank[id].cost <= 2 && std::ranges::all_of(values, [](double x) { return x > 0; });
  });
  const Terms many = first(terms, count / 40), few = first(terms, deep ? 300 : 120);
  const Sieve sieve(bank, target, many);
  for (const Operator outer : {modulo, divide}) {
    for (const Id by : first(divisors, kMostPeeled / 4)) {
      // No remainder reaches its divisor.
      const auto is_below = [&](Index row) {
        return target.at(row).near >= 0 && target.at(row) < bank[by].values[row];
      };
      if (outer == modulo && !std::ranges::all_of(target.telling(), is_below)) continue;
      for (const Operator op : {add, subtract, multiply}) {
        const Ids more = fitting_pairs(bank, sieve, std::ssize(many), few, op, true, {outer, by});
        if (!more.empty()) found.push_back(more[0]);
      }
    }
  }
  return found;
}

Ids closest(const Bank& bank, const Target& target, Index most) {
  std::vector<std::pair<double, Id>> ranked;
  for (const Terms terms : {Terms(bank.all().objects), Terms(bank.all().numbers)}) {
    bank.spend(4.0 * terms.size() * bank.rows());
    for (const Id id : terms) {
      Index hits = 0;
      for (Index row = 0; row < bank.rows(); ++row)
        hits += target.allows(row, bank[id].values[row]);
      ranked.emplace_back(-hits / (bank[id].cost + 1.0), id);
    }
  }
  std::ranges::sort(ranked);
  Ids found;
  for (const auto& [_, id] : ranked) {
    if (std::ssize(found) < most && (found.empty() || found.back() != id)) found.push_back(id);
  }
  return found;
}

}  // namespace algolearn::search
