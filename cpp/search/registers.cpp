#include "search/registers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "search/lanes.hpp"

namespace algolearn::search {
namespace {

constexpr std::size_t kMostStatements = 6, kMostTests = 2, kKept = 12;
// In a round, so many registers are drawn, and then a few chains take so many steps each.
constexpr int kDraws = 1200, kSteps = 700;
constexpr double kLargest = 1e14, kUseless = std::numeric_limits<double>::infinity();
// By Update. Programs often add and reset, and a leaky average can imitate much.
constexpr double kUpdateBits[] = {0, 1, 1, 3, 3, 3, 7, 7, 6};

double rounded(double value, int digits) {
  if (value == 0) return 0;
  const int shift = digits - 1 - static_cast<int>(std::floor(std::log10(std::abs(value))));
  const double scale = std::pow(10.0, std::abs(shift));
  return shift >= 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
}

// By its significant digits, or those of its inverse.
double constant_bits(double value) {
  const double size = std::abs(value), sign = value < 0;
  if (size == 0 || size == 1) return sign + size / 4;
  if (const double inverse = 1 / size; size < 1 && inverse == std::round(inverse)) {
    return sign + 2 + constant_bits(inverse);
  }
  int digits = 1;
  while (digits < 9 && rounded(size, digits) != size) ++digits;
  return sign + 3 * digits + (size != std::round(size)) * 3 + std::abs(std::log10(size)) / 2;
}

bool holds(const RegisterTest& test, double value) {
  return (test.or_equal ? value >= test.bound : value > test.bound) != test.negated;
}

void narrow(const RegisterTest& test, const double* __restrict values, std::size_t count,
            std::uint8_t* __restrict holding) {
  const double bound = test.or_equal ? std::nextafter(test.bound, -kUseless) : test.bound;
  const bool negated = test.negated;
  for (std::size_t i = 0; i < count; ++i) holding[i] &= (values[i] > bound) != negated;
}

// On the runs whose tests came out as `wanted`. The source may be the register itself.
void apply(const Action& action, const double* source, const std::uint8_t* __restrict holding,
           std::uint8_t wanted, std::size_t count, double* own) {
  const double k = action.constant;
  const auto each = [&](auto update) {
    for (std::size_t i = 0; i < count; ++i) {
      const double old = own[i], changed = update(old, source[i]);
      own[i] = holding[i] == wanted ? changed : old;
    }
  };
  switch (action.update) {
    case Update::kKeep:
      return;
    case Update::kSet:
      return each([k](double, double s) { return k * s; });
    case Update::kAdd:
      return each([k](double h, double s) { return h + k * s; });
    case Update::kDrain:
      return each([k](double h, double s) { return std::max(0.0, h - k * s); });
    case Update::kMin:
      return each([k](double h, double s) { return std::min(h, k * s); });
    case Update::kMax:
      return each([k](double h, double s) { return std::max(h, k * s); });
    case Update::kBlend:
      return each([k](double h, double s) { return h + k * (s - h); });
    case Update::kQuotient:
      return each([k](double, double s) { return std::floor(s / k); });
    case Update::kRemainder:
      return each([k](double h, double) { return h - k * std::floor(h / k); });
  }
}

ALGOLEARN_LANES void run(const Register& program, const std::vector<Quantity>& quantities,
                         const std::vector<std::size_t>& widths, std::size_t rows,
                         std::uint8_t* holding, double* own, double* seen) {
  const auto& statements = program.statements;
  std::fill_n(holding, statements.size() * rows, 1);
  for (std::size_t k = 0; k < statements.size(); ++k) {
    for (const RegisterTest& test : statements[k].tests) {
      if (test.quantity == kOwn) continue;
      narrow(test, quantities[test.quantity].values.data(), rows, holding + k * rows);
    }
  }
  std::fill_n(own, widths[0], program.initial);
  std::size_t row = 0;
  for (const std::size_t width : widths) {
    const auto step = [&](std::size_t k) {
      std::uint8_t* here = holding + k * rows + row;
      for (const RegisterTest& test : statements[k].tests) {
        if (test.quantity != kOwn) continue;
        for (std::size_t i = 0; i < width; ++i) here[i] &= holds(test, own[i]);
      }
      for (const Action* action : {&statements[k].then, &statements[k].otherwise}) {
        if (action->update == Update::kKeep) continue;
        const int source = action->source;
        apply(*action, source == kOwn ? own : quantities[source].values.data() + row, here,
              action == &statements[k].then, width, own);
      }
    };
    std::size_t k = 0;
    for (; k < statements.size() && !statements[k].late; ++k) step(k);
    for (std::size_t i = 0; i < width; ++i) seen[row + i] = own[i];
    for (; k < statements.size(); ++k) step(k);
    row += width;
  }
}

// 0 if some value is too large, or no number.
ALGOLEARN_LANES std::uint64_t hash_of(const double* values, std::size_t count) {
  std::uint64_t sum = 0, wild = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<std::uint64_t>(values[i]);
    const std::uint64_t mixed = (bits ^ bits >> 32) + i * 0x9e3779b97f4a7c15;
    sum += (mixed & 0xffffffff) * (mixed >> 32) + mixed;
    wild |= !(std::abs(values[i]) < kLargest);
  }
  return wild ? 0 : sum | 1;
}

}  // namespace

// Draws registers, and changes them a little.
class Mutator {
 public:
  Mutator(const RegisterSearch& search, std::uint64_t seed) : search_(search), engine_(seed) {
    for (int k = 1; k < static_cast<int>(search.quantities_.size()); ++k) {
      const Quantity& quantity = search.quantities_[k];
      // A quantity that costs a bit more is drawn a third less often.
      const auto times = static_cast<std::size_t>(std::ceil(12 * std::pow(1.5, -quantity.bits)));
      tested_.insert(tested_.end(), times, k);
      if (quantity.is_source) sources_.insert(sources_.end(), times, k);
      if (quantity.is_source && !quantity.late) visible_.insert(visible_.end(), times, k);
    }
  }

  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  std::size_t below(std::size_t count) { return engine_() % count; }

  // One statement that takes something in, and mostly one that lets it out again.
  Register drawn() {
    Register program;
    RegisterStatement first{tests(0.6), {}, {}, chance(0.25)};
    const int source = chance(0.4) ? kOne : one_of(sources_);
    const double pick = uniform();
    if (pick < 0.7 || source == kOne) {
      first.then = {pick < 0.9 ? Update::kAdd : Update::kSet, source, 1};
    } else {
      constexpr Update kOthers[] = {Update::kSet, Update::kSet,   Update::kMax,
                                    Update::kMin, Update::kBlend, Update::kQuotient};
      first.then = action(kOthers[below(std::size(kOthers))], source);
    }
    if (first.then.update == Update::kMin) program.initial = 100 * sample(source);
    const Action reset{Update::kSet, kOne, 0};
    const double way = uniform();
    if (way < 0.15 && !first.tests.empty()) first.otherwise = reset;
    program.statements.push_back(first);
    if (way > 0.5) {
      program.statements.push_back({tests(1), reset, {}, chance(0.6)});
    } else if (way > 0.25) {
      constexpr Update kOuts[] = {Update::kDrain, Update::kDrain, Update::kDrain, Update::kAdd,
                                  Update::kRemainder};
      Action out = action(kOuts[below(std::size(kOuts))], chance(0.4) ? kOne : one_of(sources_));
      if (out.update == Update::kAdd) out.constant = -std::abs(out.constant);
      program.statements.push_back({tests(0.4), out, {}, chance(0.3)});
    }
    if (chance(0.3)) change_view(program);
    return program;
  }

  Register changed(Register program) {
    do change(program);
    while (chance(0.25));
    return program;
  }

 private:
  bool chance(double share) { return uniform() < share; }
  int one_of(const std::vector<int>& some) {
    return some.empty() ? kOne : some[below(some.size())];
  }
  int digits() { return 1 + static_cast<int>(below(2) + below(2) * below(3)); }

  // The register's values are those of the last one tried, which is like the one at hand.
  double sample(int quantity) {
    const auto& values = quantity == kOwn ? search_.values_ : search_.quantities_[quantity].values;
    const double value = values[below(values.size())];
    return std::abs(value) < kLargest ? value : 0;
  }

  // A constant that is compared with the quantity, or takes its place.
  double level(int quantity) {
    if (quantity == kOwn && chance(0.4)) return static_cast<double>(below(11));
    return rounded(sample(quantity), digits());
  }

  double multiplier() {
    if (chance(0.5)) return 1;
    const auto whole = static_cast<double>(2 + below(1 + below(9)));
    if (chance(0.7)) return chance(0.6) ? whole : 1 / whole;
    return rounded(std::pow(10.0, 4 * uniform() - 2), 1);
  }

  double nudged(double value, double unit) {
    const double sign = chance(0.5) ? 1 : -1;
    if (value == 0 || chance(0.3)) {
      const double step = unit > 0 ? unit : value == std::round(value) ? 1 : 0.1;
      return rounded(value + sign * step * static_cast<double>(1 + below(1 + below(4))), 12);
    }
    const double depth = 3 * uniform() * uniform();
    const double moved = value * std::pow(2.0, sign * std::pow(10.0, -depth));
    return rounded(moved, 1 + static_cast<int>(depth + 1.5 * uniform()));
  }

  RegisterTest test() {
    RegisterTest test;
    if (!search_.hints_.empty() && chance(0.3)) {
      test = search_.hints_[below(search_.hints_.size())];
    } else {
      test.quantity = chance(0.06) ? kOwn : one_of(tested_);
      if (!is_flag(test.quantity)) {
        test.bound = chance(0.25) ? 0 : level(test.quantity);
        test.or_equal = chance(0.5);
      }
    }
    test.negated = chance(is_flag(test.quantity) ? 0.35 : 0.5);
    return test;
  }

  std::vector<RegisterTest> tests(double share) {
    return chance(share) ? std::vector{test()} : std::vector<RegisterTest>{};
  }

  bool is_flag(int quantity) const {
    return quantity != kOwn && search_.quantities_[quantity].is_flag;
  }

  static bool is_level(const Action& action) {
    return action.source == kOne && action.update != Update::kBlend;
  }

  Action action(Update update, int source) {
    if (update == Update::kRemainder) return {update, kOne, static_cast<double>(2 + below(11))};
    if (update == Update::kQuotient) return {update, source, chance(0.6) ? 2.0 : 10.0};
    if (update == Update::kBlend) return {update, source, rounded(0.02 + 0.5 * uniform(), 1)};
    const bool adds = update == Update::kAdd || update == Update::kDrain;
    if (source == kOne && !adds) return {update, source, chance(0.45) ? 0 : level(kOwn)};
    if (source == kOne && chance(0.3)) return {update, source, level(kOwn)};
    if (!adds && source != kOwn && chance(0.7)) return {update, source, 1};
    return {update, source, multiplier() * (update == Update::kAdd && chance(0.4) ? -1 : 1)};
  }

  Action any_action() {
    constexpr Update kUpdates[] = {
        Update::kSet,      Update::kSet,      Update::kSet, Update::kSet,   Update::kAdd,
        Update::kAdd,      Update::kAdd,      Update::kAdd, Update::kDrain, Update::kDrain,
        Update::kMin,      Update::kMin,      Update::kMax, Update::kMax,   Update::kBlend,
        Update::kQuotient, Update::kRemainder};
    const Update update = kUpdates[below(std::size(kUpdates))];
    const bool scales = update == Update::kSet || update == Update::kQuotient;
    if (scales && chance(0.12)) return action(update, kOwn);
    const bool needs_source = update == Update::kBlend || update == Update::kQuotient;
    return action(update, !needs_source && chance(0.55) ? kOne : one_of(sources_));
  }

  void change_view(Register& program) {
    if (search_.scores_.number_rows() > 0 && chance(0.5)) {
      program.factor = chance(0.4) ? kOne : one_of(visible_);
      return;
    }
    program.beside = chance(0.2) ? kOne : one_of(visible_);
    program.weight = program.beside == kOne ? 0 : chance(0.6) ? -1 : 1;
  }

  void change_constant(Register& program) {
    struct Place {
      double* value;
      // The quantity that it is a level of, or kOne if it is a multiplier.
      int quantity;
    };
    std::vector<Place> places{{&program.initial, kOwn}};
    if (program.beside != kOne) places.push_back({&program.weight, kOne});
    for (RegisterStatement& statement : program.statements) {
      for (RegisterTest& test : statement.tests) {
        if (!is_flag(test.quantity)) places.push_back({&test.bound, test.quantity});
      }
      for (Action* action : {&statement.then, &statement.otherwise}) {
        if (action->update == Update::kKeep) continue;
        places.push_back({&action->constant, is_level(*action) ? kOwn : kOne});
      }
    }
    const auto [value, quantity] = places[below(places.size())];
    const double pick = uniform(), old = *value;
    if (pick < 0.65) {
      *value = nudged(old, quantity > kOne ? search_.quantities_[quantity].unit : 0);
    } else if (pick < 0.85) {
      *value = quantity == kOne ? multiplier() * (old < 0 ? -1 : 1) : level(quantity);
    } else if (pick < 0.95) {
      *value = *places[below(places.size())].value;
    } else {
      *value = -old;
    }
    // A bucket starts as full as it can be, and a timer is set to the same time in several places.
    if (chance(0.3)) {
      for (const Place& place : places) {
        if (*place.value == old && place.quantity == quantity) *place.value = *value;
      }
    }
  }

  void change(Register& program) {
    auto& statements = program.statements;
    const double pick = uniform();
    if (statements.empty() || pick < 0.2) {
      if (statements.size() == kMostStatements) statements.erase(place_in(statements, 0));
      const Action action = any_action();
      const bool limits = action.update == Update::kMin || action.update == Update::kMax;
      statements.insert(place_in(statements, 1),
                        {tests(limits ? 0.2 : 0.75), action, {}, chance(0.4)});
      return;
    }
    const auto statement = place_in(statements, 0);
    auto& own = statement->tests;
    if (pick < 0.52) {
      change_constant(program);
    } else if (pick < 0.64) {
      if (own.size() == kMostTests || (!own.empty() && chance(0.6))) own.erase(place_in(own, 0));
      own.push_back(test());
    } else if (pick < 0.68 && !own.empty()) {
      const auto test = place_in(own, 0);
      if (chance(0.5)) {
        own.erase(test);
      } else if (is_flag(test->quantity) || chance(0.5)) {
        test->negated ^= true;
      } else {
        test->or_equal ^= true;
      }
    } else if (pick < 0.74) {
      statement->then = any_action();
    } else if (pick < 0.78) {
      statement->then.source = chance(0.3) ? kOne : one_of(sources_);
    } else if (pick < 0.83) {
      statement->otherwise = chance(0.3) ? Action{} : any_action();
    } else if (pick < 0.88) {
      statements.erase(statement);
    } else if (pick < 0.95) {
      RegisterStatement moved = *statement;
      moved.late ^= chance(0.6);
      statements.erase(statement);
      statements.insert(place_in(statements, 1), moved);
    } else {
      change_view(program);
    }
  }

  template <class T>
  typename std::vector<T>::iterator place_in(std::vector<T>& items, std::size_t more) {
    return items.begin() + static_cast<std::ptrdiff_t>(below(items.size() + more));
  }

  const RegisterSearch& search_;
  std::mt19937_64 engine_;
  std::vector<int> tested_, sources_, visible_;
};

RegisterSearch::RegisterSearch(std::vector<Quantity> quantities, std::vector<std::size_t> widths,
                               std::vector<RegisterTest> hints, RegisterScores scores)
    : quantities_(std::move(quantities)),
      widths_(std::move(widths)),
      hints_(std::move(hints)),
      scores_(std::move(scores)),
      values_(quantities_[kOne].values.size()),
      holds_(kMostStatements * rows()) {}

double RegisterSearch::output_bits(const double* column, bool beside_sources) {
  if (hash_of(column, rows()) == 0) return kUseless;
  const double* ones = quantities_[kOne].values.data();
  bool pure = true;
  double labels = scores_.label_bits(column, ones, 0, pure);
  double numbers = scores_.number_bits(column, ones);
  for (const Quantity& quantity : quantities_) {
    if (!beside_sources || !quantity.is_source || quantity.late || quantity.bits > 0) continue;
    const double* other = quantity.values.data();
    for (const double weight : {-1.0, 1.0}) {
      labels = std::min(labels, scores_.label_bits(column, other, weight, pure));
    }
    numbers = std::min(numbers, scores_.number_bits(column, other));
  }
  return labels + numbers;
}

double RegisterSearch::own_bits(const Register& program) const {
  const double choice = std::log2(static_cast<double>(quantities_.size())) / 2 + 1;
  const auto read = [&](int k) {
    return k == kOne ? 0 : choice + (k == kOwn ? 2 : quantities_[k].bits);
  };
  double bits = constant_bits(program.initial) + read(program.beside) + read(program.factor);
  if (program.beside != kOne) bits += 2 * constant_bits(std::abs(program.weight));
  for (const RegisterStatement& statement : program.statements) {
    for (const RegisterTest& test : statement.tests) {
      bits += 1 + read(test.quantity) + constant_bits(test.bound) + test.negated / 4.0;
    }
    for (const Action* action : {&statement.then, &statement.otherwise}) {
      if (action->update == Update::kKeep) continue;
      bits += 3 + kUpdateBits[static_cast<int>(action->update)] + read(action->source) +
              constant_bits(action->constant);
    }
  }
  return bits;
}

void RegisterSearch::simulate(const Register& program) {
  std::vector<double> own(widths_[0]);
  run(program, quantities_, widths_, rows(), holds_.data(), own.data(), values_.data());
  const std::size_t for_a_statement = rows() + 12 * widths_.size();
  work_left_ -= 1500 + static_cast<double>((program.statements.size() + 1) * for_a_statement);
}

ScoredRegister RegisterSearch::scored(Register program) {
  const auto is_late = [&](int k) { return k != kOwn && quantities_[k].late; };
  for (RegisterStatement& statement : program.statements) {
    if (statement.tests.empty()) statement.otherwise = {};
    statement.late |= is_late(statement.then.source) || is_late(statement.otherwise.source);
    for (const RegisterTest& test : statement.tests) statement.late |= is_late(test.quantity);
  }
  std::ranges::stable_partition(program.statements, [](const auto& x) { return !x.late; });
  simulate(program);
  const double bits = own_bits(program);
  std::uint64_t key = hash_of(values_.data(), rows());
  if (key == 0) return {std::move(program), bits, kUseless, false};
  for (const double part : {program.weight, 1.0 * program.beside, 1.0 * program.factor}) {
    key = std::rotl(key * 0x9e3779b97f4a7c15, 29) + std::bit_cast<std::uint64_t>(part);
  }
  const auto [place, is_new] = known_.try_emplace(key);
  auto& [output, exact] = place->second;
  if (is_new) {
    const double* beside = quantities_[program.beside].values.data();
    const double numbers =
        scores_.number_bits(values_.data(), quantities_[program.factor].values.data());
    output = numbers + scores_.label_bits(values_.data(), beside, program.weight, exact);
    exact &= numbers == 0;
    work_left_ -= static_cast<double>(16 * scores_.labelled_rows() + 4 * scores_.number_rows());
  }
  return {std::move(program), bits, output, exact};
}

// Of registers that tell as much, only the shortest is kept.
void RegisterSearch::keep(const ScoredRegister& candidate) {
  if (candidate.output_bits == kUseless) return;
  const auto alike = std::ranges::find_if(best_, [&](const ScoredRegister& other) {
    return std::abs(other.output_bits - candidate.output_bits) < 1e-6;
  });
  if (alike == best_.end()) {
    best_.push_back(candidate);
  } else if (candidate.own_bits < alike->own_bits) {
    *alike = candidate;
  }
  std::ranges::stable_sort(best_, {}, &ScoredRegister::bits);
  if (best_.size() > kKept) best_.pop_back();
}

// The temperature is a share of the bits that are left, and falls to nothing.
void RegisterSearch::anneal(ScoredRegister current, Mutator& mutator, double heat) {
  ScoredRegister best = current;
  double record = best.bits();
  // A chain that still gains goes on.
  for (int step = 0, end = kSteps; step < end && work_left_ > 0; ++step) {
    ScoredRegister next = scored(mutator.changed(current.program));
    const double cooling = std::max(0.0, 1 - 1.0 * step / kSteps);
    const double temperature = 0.3 + cooling * (1.5 + heat * current.output_bits);
    if (next.bits() < current.bits() - temperature * std::log(1 - mutator.uniform())) {
      current = std::move(next);
      if (current.bits() < best.bits()) best = current;
      if (best.bits() < 0.98 * record) {
        record = best.bits();
        end = std::max(end, step + kSteps / 2);
      }
    }
  }
  keep(trimmed(std::move(best)));
}

// A chain may end with parts that do nothing, or that only make up for a statement's wrong place.
ScoredRegister RegisterSearch::trimmed(ScoredRegister best) {
  for (bool gained = true; gained;) {
    gained = false;
    const Register program = best.program;
    const auto attempt = [&](auto change) {
      for (const bool with_view : {true, false}) {
        if (!with_view && program.beside == kOne) return;
        Register other = program;
        if (!with_view) other.beside = kOne, other.weight = 0;
        change(other);
        if (ScoredRegister next = scored(std::move(other)); next.bits() < best.bits() - 1e-6) {
          best = std::move(next);
          gained = true;
        }
      }
    };
    attempt([](Register& x) { x.initial = 0; });
    attempt([](Register& x) {
      for (RegisterStatement& statement : x.statements) {
        for (Action* action : {&statement.then, &statement.otherwise}) {
          if (action->update == Update::kSet && action->constant == x.initial) action->constant = 0;
        }
      }
      x.initial = 0;
    });
    for (std::size_t k = 0; k < program.statements.size(); ++k) {
      const auto at = static_cast<std::ptrdiff_t>(k);
      attempt([&](Register& x) { x.statements.erase(x.statements.begin() + at); });
      attempt([&](Register& x) { x.statements[k].otherwise = {}; });
      // Two statements may add the same source.
      for (std::size_t j = 0; j < program.statements.size(); ++j) {
        const Action &own = program.statements[k].then, &other = program.statements[j].then;
        if (j == k || own.source != other.source) continue;
        attempt([&](Register& x) {
          x.statements[j].then.constant +=
              own.update == other.update ? own.constant : -own.constant;
          x.statements.erase(x.statements.begin() + at);
        });
      }
      attempt([&](Register& x) { x.statements[k].late ^= true; });
      for (std::ptrdiff_t j = 0; j < std::ssize(program.statements[k].tests); ++j) {
        attempt(
            [&](Register& x) { x.statements[k].tests.erase(x.statements[k].tests.begin() + j); });
      }
    }
  }
  return best;
}

std::vector<ScoredRegister> RegisterSearch::search(double work, std::uint64_t seed) {
  Mutator mutator(*this, seed);
  work_left_ = work;
  // Once a register is exact, a few more rounds look for a shorter one.
  for (int rounds_left = 6; work_left_ > 0 && rounds_left > 0;) {
    std::vector<ScoredRegister> drawn;
    for (int k = 0; k < kDraws; ++k) drawn.push_back(scored(mutator.drawn()));
    std::ranges::stable_sort(drawn, {}, &ScoredRegister::bits);
    keep(drawn[0]);
    anneal(drawn[0], mutator, 0.01);
    anneal(drawn[1 + mutator.below(1 + mutator.below(30))], mutator, 0.01);
    if (best_.empty()) break;
    anneal(best_[mutator.below(1 + mutator.below(best_.size()))], mutator, 0.03);
    anneal(best_[0], mutator, 0.01);
    rounds_left -= best_[0].exact;
  }
  return best_;
}

}  // namespace algolearn::search
