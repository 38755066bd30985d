#include "bank.hpp"

#include <algorithm>
#include <cstring>

#include "lanes.hpp"

namespace algolearn::search {
namespace {

using Operands = Production::Operands;

constexpr int kLevelsOfCells = 3;
constexpr int kOddConstantCost = 3;
// In a partial bank, a term needs a value on this share of the rows.
constexpr double kLeastDefined = 0.15;
// Pairs are worked out in batches of this many values, and a batch is never cut short.
constexpr Index kValuesInBatch = 1 << 16;

struct Digest {
  Hash hash;
  Index numbers;
};

ALGOLEARN_LANES Digest digest(const double* near, const Hash* weights, Index rows) {
  Hash hash = 0;
  Index numbers = 0;
  for (Index row = 0; row < rows; ++row) {
    // A small integer's bits are all near the top, where a product would lose them.
    const Hash bits = bits_of(near[row]);
    hash += (bits ^ (bits >> 29) ^ (bits >> 48)) * weights[row];
    numbers += near[row] == near[row];
  }
  return {hash, numbers};
}

// How many of the values are whole numbers from `low` up to, but not including, `high`.
ALGOLEARN_LANES Index count_whole(const double* values, Index rows, double low, double high) {
  Index count = 0;
  for (Index row = 0; row < rows; ++row) {
    const double x = values[row];
    count += ((x >= low) & (x < high) & (x == std::floor(x))) ? 1 : 0;
  }
  return count;
}

bool is_two_valued(Column values, Index rows) {
  double one = kNaN, other = kNaN;
  for (const double x : std::span(values.near, rows)) {
    if (x != x || x == one || x == other) continue;
    if (other == other) return false;
    (one == one ? other : one) = x;
  }
  return true;
}

template <class Test>
bool on_some_row(const Bank& bank, Id id, const Test& test) {
  for (Index row = 0; row < bank.rows(); ++row) {
    if (test(bank.objects()[bank[id].values[row]])) return true;
  }
  return false;
}

}  // namespace

template <class T>
const T* Bank::Arena<T>::copy(const T* items, Index count) {
  if (used_ + count > size_) {
    size_ = std::max(count, std::clamp<Index>(2 * size_, 1 << 13, 1 << 19));
    blocks_.emplace_back(new T[size_]);
    used_ = 0;
  }
  T* const place = blocks_.back().get() + used_;
  used_ += count;
  return static_cast<T*>(std::memcpy(place, items, count * sizeof(T)));
}

Bank::Bank(const Options& options, std::vector<Production> grammar, const Objects& objects,
           Spend spend)
    : options_(options),
      grammar_(std::move(grammar)),
      objects_(objects),
      spend_(std::move(spend)),
      least_(options.partial ? std::max(kLeastDefined * options.rows, 1.0) : options.rows),
      cells_(options.rows),
      room_(options.size),
      last_cost_(options.most_cost) {
  for (Index row = 0; row < rows(); ++row) weights_.push_back(mixed(row) | 1);
  positions_.resize(options.most_cost);
  for (const Production& production : grammar_) {
    fixed_.push_back(kNoTerm);
    if (production.operands < Operands::then_constant) continue;
    const std::vector<double> near(rows(), production.constant);
    fixed_.back() = constant({production.constant, 0});
    terms_.back().values = {nears_.copy(near.data(), rows())};
  }
}

Id Bank::store(Term term, Column values) {
  term.values = {nears_.copy(values.near, rows()),
                 values.rest ? rests_.copy(values.rest, rows()) : nullptr, values.real};
  terms_.push_back(term);
  return static_cast<Id>(terms_.size()) - 1;
}

Id Bank::offer(Term leaf, Column values) { return keep(leaf, values); }

Id Bank::keep(Term term, Column values, bool rounds) {
  work_ += 20 + 0.6 * rows();
  auto [hash, numbers] = digest(values.near, weights_.data(), rows());
  Index objects = 0;
  if (values.rest) {
    work_ += 5 * rows();
    for (Index row = 0; row < rows(); ++row) {
      if (values.rest[row] != 0) hash += mixed(values.rest[row] + weights_[row]);
      objects += values[row].is_object();
    }
  }
  if (numbers + objects < least_) return kNoTerm;
  if (rounds && options_.partial && is_two_valued(values, rows())) return kNoTerm;
  if (!seen_.insert(mixed(hash))) return kNoTerm;
  work_ += 40 + 2 * rows();
  term.cost = cost_now();
  const Id id = store(term, values);
  if (term.truth) next_.truths.push_back(id);
  if (!term.truth && numbers >= least_) next_.numbers.push_back(id);
  if (!term.truth && objects > 0) next_.objects.push_back(id);
  return id;
}

void Bank::grow() {
  if (!can_grow()) return;
  const int cost = cost_now();
  full_ |= room_ <= 0;
  if (full_) {
    last_cost_ = std::min(last_cost_, cost + kLevelsOfCells - 1);
    room_ = options_.size / 2;
  }
  add_cells();
  for (const Production& production : grammar_) {
    const int left = cost - production.cost;
    if (left < 1 || left >= cost + production.is_binary()) continue;
    if (full_) {
      // A step from a cell is still likely.
      const bool steps = production.op == Operator::add || production.op == Operator::subtract;
      if (steps && !production.is_binary()) add_unary(production, true);
    } else if (!takes_numbers(production.op)) {
      add_measures(production);
    } else if (!production.is_binary()) {
      add_unary(production, false);
    } else if (production.operands == Operands::two) {
      for (int k = left - 1; k > (commutes(production.op) ? (left - 1) / 2 : 0); --k) {
        add_binary(production, k, left - k);
      }
    } else if (left == 2) {
      add_binary(production, 1, 1);
    }
  }
  for (const auto kind : {&Level::numbers, &Level::objects, &Level::truths}) {
    (all_.*kind).insert((all_.*kind).end(), (next_.*kind).begin(), (next_.*kind).end());
  }
  levels_.push_back(std::exchange(next_, {}));
  spend(std::exchange(work_, 0));
}

void Bank::derive(const Production& production, Id left, Id right) {
  --room_;
  const Term &x = terms_[left], &y = terms_[right == kNoTerm ? left : right];
  apply(production.op, x.values, y.values, cells_);
  const double surcharge = x.surcharge + (right == kNoTerm ? 0 : y.surcharge);
  keep({production.op, left, right, 0, surcharge + production.surcharge}, cells_.column(),
       production.rounds);
}

std::pair<Id, Id> Bank::operands(const Production& production, Id operand) const {
  const Id fixed = fixed_[&production - grammar_.data()];
  if (production.operands == Operands::after_constant) return {fixed, operand};
  return {operand, fixed};
}

void Bank::add_unary(const Production& production, bool of_cells) {
  const Ids terms = those(level(cost_now() - production.cost).numbers, [&](Id id) {
    return of_cells ? terms_[id].plain : !terms_[id].constant;
  });
  for (const Id id : first(terms, of_cells ? options_.size / 4 : room_)) {
    const auto [left, right] = operands(production, id);
    derive(production, left, right);
  }
}

template <class Make>
void Bank::add_pairs(Index left_count, Index right_count, const Make& make) {
  const Index batch = std::max<Index>(kValuesInBatch / std::max<Index>(right_count * rows(), 1), 1);
  for (Index i = 0; i < left_count && (i % batch != 0 || room_ > 0); ++i) {
    for (Index j = 0; j < right_count; ++j) make(i, j);
  }
}

void Bank::add_binary(const Production& production, int left_cost, int right_cost) {
  const auto constant = [&](Id id) { return terms_[id].constant; };
  const auto add = [&](const Ids& left, const Ids& right) {
    add_pairs(std::ssize(left), std::ssize(right),
              [&](Index i, Index j) { derive(production, left[i], right[j]); });
  };
  if (room_ <= 0) return;
  const Ids &left = level(left_cost).numbers, &right = level(right_cost).numbers;
  add(those(left, std::not_fn(constant)), right);
  if (left_cost != right_cost || !commutes(production.op)) {
    add(those(left, constant), those(right, std::not_fn(constant)));
  }
}

Ids Bank::containers(int cost) const {
  return those(level(cost).objects, [&](Id id) { return !terms_[id].constant; });
}

void Bank::add_measures(const Production& production) {
  for (const Id id : containers(cost_now() - production.cost)) {
    --room_;
    cells_.reset(false);
    for (Index row = 0; row < rows(); ++row) {
      const Value container = terms_[id].values[row];
      cells_.set(row, objects_.measure(production.op, container));
      if (production.op != Operator::length) cells_.mark_real(objects_[container].holds_reals);
    }
    work_ += 10 * rows();
    keep({production.op, id, kNoTerm, 0, terms_[id].surcharge + production.surcharge},
         cells_.column());
  }
}

// Only a short term may count from the end.
const std::vector<Bank::Position>& Bank::positions(int cost) {
  auto& found = positions_[cost - 1];
  if (found) return *found;
  found.emplace();
  const auto limit = static_cast<double>(objects_.longest());
  for (const Id id : level(cost).numbers) {
    const std::span values(terms_[id].values.near, rows());
    const bool backward =
        cost <= 3 && (terms_[id].plain || (cost <= 2 && !options_.partial) ||
                      std::ranges::all_of(values, [](double x) { return x < 0; }));
    const double low = backward ? -limit : 0;
    if (count_whole(values.data(), rows(), low, limit) >= least_) found->push_back({id, backward});
    work_ += 10 + 0.3 * rows();
  }
  return *found;
}

void Bank::add_cell(Id container, Position key, bool truth) {
  --room_;
  const Term &x = terms_[container], &y = terms_[key.id];
  cells_.reset(false);
  Index missing = 0;
  for (Index row = 0; row < rows(); ++row) {
    const Value cell = objects_.cell(x.values[row], y.values[row], key.backward);
    work_ += 5;
    if (!cell.exists() && rows() - ++missing < least_) return;
    cells_.set(row, cell);
    cells_.mark_real(objects_[x.values[row]].holds_reals);
  }
  keep({Operator::load_cell, container, key.id, 0, x.surcharge + y.surcharge, false, true, truth},
       cells_.column());
}

void Bank::add_cells() {
  const auto is_dict = [](const Object& x) { return x.kind == Object::Kind::dict; };
  const auto has_items = [](const Object& x) { return x.is_sequence() && !x.items.empty(); };
  struct Pairs {
    Ids sequences;
    const std::vector<Position>* positions;
  };
  std::vector<Pairs> pairs;
  for (int cost = 1; cost < cost_now(); ++cost) {
    const int key_cost = cost_now() - cost;
    Ids sequences;
    for (const Id id : containers(cost)) {
      if (on_some_row(*this, id, has_items)) sequences.push_back(id);
      if (!on_some_row(*this, id, is_dict)) continue;
      for (const Ids* keys : {&level(key_cost).numbers, &level(key_cost).objects}) {
        for (const Id key : first(*keys, room_)) add_cell(id, {key, false}, false);
      }
    }
    if (!sequences.empty()) pairs.push_back({std::move(sequences), &positions(key_cost)});
  }
  // The smaller sets go first, so that they are whole if the room runs out.
  std::ranges::stable_sort(pairs, {},
                           [](const Pairs& x) { return x.sequences.size() * x.positions->size(); });
  for (const Pairs& own : pairs) {
    bool truth = false;
    add_pairs(std::ssize(own.sequences), std::ssize(*own.positions), [&](Index i, Index j) {
      if (j == 0) {
        truth =
            on_some_row(*this, own.sequences[i], [](const Object& x) { return x.holds_truths; });
      }
      add_cell(own.sequences[i], (*own.positions)[j], truth);
    });
  }
}

Id Bank::constant(Value value) {
  constants_.push_back(value);
  const Id position = static_cast<Id>(constants_.size()) - 1;
  terms_.push_back({Operator::constant, position, kNoTerm, constant_cost(value), 0, true});
  return static_cast<Id>(terms_.size()) - 1;
}

int Bank::constant_cost(Value value) const {
  for (const Id id : all_.numbers) {
    if (terms_[id].cost >= kOddConstantCost) break;
    if (terms_[id].constant && terms_[id].values[0] == value) return terms_[id].cost;
  }
  return kOddConstantCost;
}

Id Bank::combined(Operator op, Id left, Id right) {
  const int cost = terms_[left].cost + (right == kNoTerm ? 0 : terms_[right].cost) + 1;
  terms_.push_back({op, left, right, cost});
  return static_cast<Id>(terms_.size()) - 1;
}

Id Bank::produced(const Production& production, Id operand) {
  const auto [left, right] = operands(production, operand);
  return combined(production.op, left, right);
}

bool Bank::is_real(Id id) const {
  const Term& term = terms_[id];
  if (term.values.near) return term.values.real;
  if (term.op == Operator::constant) return !is_whole(constant_value(id).near);
  return gives_real(term.op, is_real(term.left) || (term.right != kNoTerm && is_real(term.right)));
}

Value Bank::value(Id id, Index row) const {
  const Term& term = terms_[id];
  if (term.values.near) return term.values[row];
  if (term.op == Operator::constant) return constant_value(id);
  const Id right = term.right == kNoTerm ? term.left : term.right;
  return apply(term.op, value(term.left, row), value(right, row),
               is_real(term.left) || is_real(right));
}

std::vector<Block> blocks_of_pairs(const Bank& bank, Index pairs) {
  const std::span<const Id> numbers = bank.all().numbers;
  const Index levels = std::ranges::count_if(
      bank.levels(), [](const Level& level) { return !level.numbers.empty(); });
  std::vector<Block> blocks;
  Index start = 0;
  for (const Level& level : bank.levels()) {
    const Index count = std::ssize(level.numbers);
    const Index partners = count > 0 ? 2 * pairs / (levels * count) : 0;
    if (partners > start) {
      blocks.push_back({level.numbers, first(numbers.subspan(start), partners - start)});
    }
    start += count;
  }
  return blocks;
}

}  // namespace algolearn::search
