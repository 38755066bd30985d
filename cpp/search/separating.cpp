// Finds single comparisons that hold on just the wanted rows. All pairs are tried on a few rows, in
// lanes that run across the terms, and the few pairs that pass on all rows.
#include <algorithm>

#include "atoms.hpp"
#include "lanes.hpp"

namespace algolearn::search {
namespace {

using Terms = std::span<const Id>;

constexpr Index kRows = 16, kLanes = 16;

// For each of `count` terms, a multiple of kLanes, whether some comparison with `own` gives the
// bits `wanted`, or their opposite. Rounding to a float keeps every order, but may turn one into a
// tie.
ALGOLEARN_LANES bool sift(const float* own, const float* values, Index count, std::int32_t wanted,
                          std::int32_t* __restrict passes) {
  std::int32_t any = 0;
  const std::int32_t others = ~wanted & ((1 << kRows) - 1);
  for (Index start = 0; start < count; start += kLanes, values += kRows * kLanes) {
#pragma GCC unroll 1
    for (Index j = 0; j < kLanes; ++j) {
      std::int32_t less = 0, greater = 0;
#pragma GCC unroll 16
      for (Index k = 0; k < kRows; ++k) {
        less |= own[k] < values[k * kLanes + j] ? 1 << k : 0;
        greater |= own[k] > values[k * kLanes + j] ? 1 << k : 0;
      }
      // One side may be taken by an order, or by the ties.
      const std::int32_t differ = less | greater;
      const bool pass = (((less & others) | (greater & wanted)) == 0) |
                        (((less & wanted) | (greater & others)) == 0) | ((differ & wanted) == 0) |
                        ((differ & others) == 0);
      any |= passes[start + j] = pass ? 1 : 0;
    }
  }
  return any != 0;
}

class Separator {
 public:
  Separator(const Bank& bank, const RowSet& wanted, Terms terms)
      : bank_(bank),
        wanted_(wanted),
        others_(without(rows_where(bank.rows(), [](Index) { return true; }), wanted.data())),
        terms_(terms),
        padded_((std::ssize(terms) + kLanes - 1) / kLanes * kLanes),
        values_(kRows * padded_) {
    // Wanted rows and others take turns.
    Index last[] = {-1, -1};
    for (Index k = 0; k < kRows; ++k) {
      Index& row = last[k % 2];
      for (Index tried = 0; tried < bank.rows(); ++tried) {
        row = (row + 1) % bank.rows();
        if (has(wanted.data(), row) == (k % 2 == 1)) break;
      }
      rows_[k] = row;
      pattern_ |= has(wanted.data(), row) << k;
    }
    for (Index j = 0; j < std::ssize(terms); ++j) {
      float* const batch = &values_[j / kLanes * kLanes * kRows + j % kLanes];
      for (Index k = 0; k < kRows; ++k) batch[k * kLanes] = narrowed(bank[terms[j]].values, k);
    }
  }

  // What one thread writes to.
  struct Scratch {
    explicit Scratch(const Separator& own) : passes(own.padded_), order(own.bank_.rows()) {}
    std::vector<std::int32_t> passes;
    Order order;
  };

  // The first few atoms that compare `x`, on their left, with one of the terms.
  std::vector<Atom> atoms(Id id, Column x, Index most, Scratch& scratch) const {
    std::vector<Atom> found;
    float own[kRows];
    for (Index k = 0; k < kRows; ++k) own[k] = narrowed(x, k);
    if (!sift(own, values_.data(), padded_, pattern_, scratch.passes.data())) return found;
    Order& order = scratch.order;
    for (Index j = 0; j < std::ssize(terms_) && std::ssize(found) < most; ++j) {
      if (!scratch.passes[j]) continue;
      order.of(x, bank_[terms_[j]].values);
      for (const auto& [test, holds] : {std::pair(Test::less, &order.less),
                                        {Test::greater, &order.greater},
                                        {Test::equal, &order.equal}}) {
        if (*holds != wanted_ && *holds != others_) continue;
        found.push_back({test, id, terms_[j], kNoTerm, *holds == others_});
      }
    }
    return found;
  }

 private:
  float narrowed(Column x, Index k) const {
    return static_cast<float>(std::clamp(x.near[rows_[k]], -1e38, 1e38));
  }

  const Bank& bank_;
  const RowSet wanted_, others_;
  const Terms terms_;
  const Index padded_;
  std::vector<float> values_;
  Index rows_[kRows];
  std::int32_t pattern_ = 0;
};

// Finds atoms for each of `count` terms, on several threads, and joins them in the terms' order.
template <class Find>
std::vector<Atom> for_each(const Bank& bank, const Separator& separator, Index count, double work,
                           const Find& find) {
  constexpr Index kTermsInTask = 16;
  bank.spend(work);
  std::vector<std::vector<Atom>> parts((count + kTermsInTask - 1) / kTermsInTask);
  run_tasks(bank.threading(), std::ssize(parts), work, [&](Index task, Checkpoint&) {
    Separator::Scratch scratch(separator);
    for (Index k = task * kTermsInTask; k < std::min(count, (task + 1) * kTermsInTask); ++k) {
      for (const Atom& atom : find(k, scratch)) parts[task].push_back(atom);
    }
  });
  std::vector<Atom> found;
  for (const auto& part : parts) found.insert(found.end(), part.begin(), part.end());
  return found;
}

std::vector<Atom> between(const Bank& bank, const RowSet& wanted, Terms left, Terms right,
                          Index most) {
  const Separator separator(bank, wanted, right);
  const double work = (2.0 * right.size() + 50) * left.size() + 50.0 * right.size();
  return for_each(bank, separator, std::ssize(left), work, [&](Index k, auto& scratch) {
    return separator.atoms(left[k], bank[left[k]].values, most, scratch);
  });
}

// The left sides are worked out one by one, and only those that serve are kept.
std::vector<Atom> on_products(Bank& bank, const RowSet& wanted, Operator op, Terms left,
                              Terms right, Terms others, Index most) {
  const Separator separator(bank, wanted, others);
  const double work = (2.0 * others.size() + 60) * left.size() * right.size();
  // Until its left side is put together, an atom holds that side's operands.
  std::vector<Atom> found =
      for_each(bank, separator, std::ssize(left), work, [&](Index k, auto& scratch) {
        std::vector<Atom> own;
        Cells cells(bank.rows());
        for (const Id y : right) {
          if (std::ssize(own) >= most) break;
          apply(op, bank[left[k]].values, bank[y].values, cells);
          const std::span values(cells.near(), bank.rows());
          if (std::ranges::any_of(values, [](double x) { return x != x; })) continue;
          for (Atom atom : separator.atoms(left[k], cells.column(), most, scratch)) {
            atom.beyond = y;
            own.push_back(atom);
          }
        }
        return own;
      });
  if (std::ssize(found) > most) found.resize(most, found[0]);
  for (Atom& atom : found) {
    atom.left = bank.combined(op, atom.left, std::exchange(atom.beyond, kNoTerm));
  }
  return found;
}

}  // namespace

std::vector<Atom> separating(const Bank& bank, const RowSet& wanted, Index pairs, Index most) {
  std::vector<Atom> found;
  for (const auto& [cheap, dear] : blocks_of_pairs(bank, pairs)) {
    for (Atom atom : between(bank, wanted, cheap, dear, 1)) {
      // The longer side reads better on the left.
      std::swap(atom.left, atom.right);
      if (atom.test != Test::equal)
        atom.test = atom.test == Test::less ? Test::greater : Test::less;
      found.push_back(atom);
    }
  }
  std::ranges::stable_sort(found, {}, [&](const Atom& atom) {
    return std::tuple(bank[atom.left].cost + bank[atom.right].cost, bank[atom.right].cost,
                      atom.test);
  });
  if (std::ssize(found) > most) found.resize(most, found[0]);
  return found;
}

std::vector<Atom> separating(Bank& bank, const RowSet& wanted, int left_cost, int right_cost,
                             Index pairs, Index most) {
  const auto numbers = [&](int cost) -> Terms { return bank.levels()[cost - 1].numbers; };
  const Terms others = numbers(right_cost);
  std::vector<Atom> found;
  if (left_cost <= std::ssize(bank.levels())) {
    const Index count = pairs / std::max<Index>(std::ssize(others), 1);
    found = between(bank, wanted, first(numbers(left_cost), count), others, most);
  } else {
    for (int cost = left_cost - 1; cost > 0; --cost) {
      for (const Production& production : bank.grammar()) {
        const int rest = left_cost - production.cost - cost;
        if (production.operands != Production::Operands::two || rest < 1) continue;
        if (commutes(production.op) && rest > cost) continue;
        pairs -= std::ssize(numbers(cost)) * std::ssize(numbers(rest)) * std::ssize(others);
        if (pairs < 0 || std::ssize(found) >= most) break;
        const auto more =
            on_products(bank, wanted, production.op, numbers(cost), numbers(rest), others, most);
        found.insert(found.end(), more.begin(), more.end());
      }
    }
  }
  if (std::ssize(found) > most) found.resize(most, found[0]);
  return found;
}

}  // namespace algolearn::search
