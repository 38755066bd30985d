#include "search/registers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <span>

#include "search/lanes.hpp"

namespace algolearn::search {
namespace {

constexpr std::size_t kMostStatements = 6, kMostTests = 2, kKept = 12;
// A round is a tournament. Each of its chains starts from the best of a few registers of one kind,
// and after each stage the better quarter goes on for longer.
constexpr int kChains = 32, kDraws = 40, kSteps[] = {70, 220, 700};
// The first stages look at only so many of the rows as have these many bits.
constexpr double kBitsOfAGlance = 500;
// Three plain statements and a threshold.
constexpr double kBitsOfAShortOne = 45;
constexpr double kLargest = 1e14, kUseless = std::numeric_limits<double>::infinity();
// By Update. Programs often add and reset, and a leaky average can imitate much.
constexpr double kUpdateBits[] = {0, 1, 1, 3, 3, 3, 7, 7, 6};

double rounded(double value, int digits) {
  if (!std::isnormal(value)) return value == 0 ? 0 : value;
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

// Towards the register whose values are `scale` times these, plus `shift`. It tells just as much.
void transform(Register& program, double scale, double shift) {
  const auto move = [&](double& constant, bool is_level) {
    constant = rounded(constant * scale + (is_level ? shift : 0), 12);
  };
  move(program.initial, true);
  move(program.weight, false);
  for (RegisterStatement& statement : program.statements) {
    for (RegisterTest& test : statement.tests) {
      if (test.quantity == kOwn) move(test.bound, true);
    }
    for (Action* action : {&statement.then, &statement.otherwise}) {
      const bool adds = action->update == Update::kAdd || action->update == Update::kDrain;
      if (action->source != kOwn) move(action->constant, action->source == kOne && !adds);
    }
  }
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
                         std::span<const std::size_t> widths, std::size_t rows,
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
      // A quantity that costs a bit more is drawn half as often.
      const auto times = static_cast<std::size_t>(std::ceil(24 * std::exp2(-quantity.bits)));
      tested_.insert(tested_.end(), times, k);
      if (quantity.is_flag && quantity.late) replies_.insert(replies_.end(), times, k);
      if (quantity.is_source) sources_.insert(sources_.end(), times, k);
      if (quantity.is_source && !quantity.late) visible_.insert(visible_.end(), times, k);
    }
  }

  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  std::size_t below(std::size_t count) { return engine_() % count; }

  enum Kind { kCounter, kSum, kStreak, kBucket, kLatch, kExtreme, kAverage, kCycle, kKinds };

  Register drawn(Kind kind) {
    Register program;
    const int source = one_of(chance(0.5) ? visible_ : sources_);
    const Action reset{Update::kSet, kOne, 0}, count{Update::kAdd, kOne, 1};
    const Action sum{Update::kAdd, source, 1};
    const auto add = [&](double share, Action then, Action otherwise = {}) {
      program.statements.push_back({tests(share), then, otherwise, chance(0.3)});
    };
    const auto compare = [&](int beside, double weight) {
      if (beside == kOne || search_.quantities_[beside].late) return;
      program.beside = beside;
      program.weight = weight;
    };
    switch (kind) {
      case kCounter:
      case kSum:
        add(0.5, kind == kSum ? sum : count);
        if (chance(0.2)) add(0.7, {Update::kAdd, chance(0.5) ? kOne : one_of(sources_), -1});
        if (chance(0.75)) add(1, reset);
        break;
      case kStreak:
        add(1, chance(0.6) ? count : sum, chance(0.7) ? reset : action(Update::kDrain, kOne));
        break;
      case kBucket: {
        const Action in = chance(0.7) ? sum : count;
        add(0.2, action(Update::kDrain, chance(0.3) ? kOne : one_of(visible_)));
        add(0.4, in);
        if (chance(0.6) && !replies_.empty()) {
          program.statements.back().tests = {{one_of(replies_), 0, false, chance(0.5)}};
          compare(in.source, 1);
        }
        break;
      }
      case kLatch: {
        const bool is_flag = chance(0.3);
        add(1, is_flag ? Action{Update::kSet, kOne, 1}
                       : action(chance(0.7) ? Update::kSet : Update::kQuotient, source));
        if (is_flag) add(1, reset);
        if (!is_flag && chance(0.6)) program.initial = level(source) * (chance(0.5) ? 1 : 4);
        if (!is_flag && chance(0.6)) compare(chance(0.6) ? source : one_of(visible_), -1);
        break;
      }
      case kExtreme: {
        const bool is_low = chance(0.4);
        add(0.15, {is_low ? Update::kMin : Update::kMax, source, 1});
        if (is_low) program.initial = 100 * sample(source);
        if (chance(0.5)) add(1, is_low || chance(0.5) ? Action{Update::kSet, source, 1} : reset);
        if (chance(0.5)) compare(source, -1);
        break;
      }
      case kAverage:
        add(0.15, action(Update::kBlend, source));
        if (chance(0.3)) compare(source, -1);
        break;
      default:
        add(0.7, count);
        add(0, action(Update::kRemainder, kOne));
    }
    if (program.beside == kOne && chance(0.25)) change_view(program);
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
    if (search_.whole_.scores.number_rows() > 0 && chance(0.5)) {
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
      const Action other = any_action();
      statement->then = chance(0.5) ? other : action(other.update, statement->then.source);
    } else if (pick < 0.78) {
      statement->then.source = chance(0.3) ? kOne : one_of(sources_);
    } else if (pick < 0.83) {
      statement->otherwise = chance(0.3) ? Action{} : any_action();
    } else if (pick < 0.88) {
      statements.erase(statement);
    } else if (pick < 0.94) {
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
  std::vector<int> tested_, replies_, sources_, visible_;
};

RegisterSearch::RegisterSearch(std::vector<Quantity> quantities, std::vector<std::size_t> widths,
                               std::vector<RegisterTest> hints, RegisterScores scores)
    : quantities_(std::move(quantities)),
      widths_(std::move(widths)),
      hints_(std::move(hints)),
      values_(quantities_[kOne].values.size()),
      holds_(kMostStatements * rows()),
      whole_{widths_.size(), rows(), std::move(scores), {}},
      glance_(whole_) {
  const double share = kBitsOfAGlance / std::max(output_bits(values_.data(), false), 1.0);
  const auto least = static_cast<double>(rows()) * std::max(share, 0.3);
  for (glance_.steps = glance_.rows = 0; glance_.steps < widths_.size();) {
    glance_.rows += widths_[glance_.steps++];
    if (static_cast<double>(glance_.rows) >= least) break;
  }
  glance_.scores = whole_.scores.of_first(glance_.rows);
}

double RegisterSearch::output_bits(const double* column, bool beside_sources) {
  if (hash_of(column, rows()) == 0) return kUseless;
  const double* ones = quantities_[kOne].values.data();
  bool pure = true;
  double labels = whole_.scores.label_bits(column, ones, 0, pure);
  double numbers = whole_.scores.number_bits(column, ones);
  for (const Quantity& quantity : quantities_) {
    if (!beside_sources || !quantity.is_source || quantity.late || quantity.bits > 0) continue;
    const double* other = quantity.values.data();
    for (const double weight : {-1.0, 1.0}) {
      labels = std::min(labels, whole_.scores.label_bits(column, other, weight, pure));
    }
    numbers = std::min(numbers, whole_.scores.number_bits(column, other));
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
    // What a register has taken in before it is read, the output's formula need not add.
    bits += statement.late / 2.0;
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

ScoredRegister RegisterSearch::scored(Register program, Sample& sample) {
  const auto is_late = [&](int k) { return k != kOwn && quantities_[k].late; };
  for (RegisterStatement& statement : program.statements) {
    if (statement.tests.empty()) statement.otherwise = {};
    statement.late |= is_late(statement.then.source) || is_late(statement.otherwise.source);
    for (const RegisterTest& test : statement.tests) statement.late |= is_late(test.quantity);
  }
  std::stable_partition(program.statements.begin(), program.statements.end(),
                        [](const auto& x) { return !x.late; });
  std::vector<double> own(widths_[0]);
  run(program, quantities_, std::span(widths_).first(sample.steps), sample.rows, holds_.data(),
      own.data(), values_.data());
  const std::size_t for_a_statement = sample.rows + 12 * sample.steps;
  work_left_ -= 1000 + static_cast<double>((program.statements.size() + 1) * for_a_statement);
  const double bits = own_bits(program);
  std::uint64_t key = hash_of(values_.data(), sample.rows);
  if (key == 0) return {std::move(program), bits, kUseless, false};
  for (const double part : {program.weight, 1.0 * program.beside, 1.0 * program.factor}) {
    key = std::rotl(key * 0x9e3779b97f4a7c15, 29) + std::bit_cast<std::uint64_t>(part);
  }
  const auto [place, is_new] = sample.known.try_emplace(key);
  auto& [output, exact] = place->second;
  if (is_new) {
    const double* beside = quantities_[program.beside].values.data();
    const double numbers =
        sample.scores.number_bits(values_.data(), quantities_[program.factor].values.data());
    output = numbers + sample.scores.label_bits(values_.data(), beside, program.weight, exact);
    exact &= numbers == 0;
    work_left_ -=
        static_cast<double>(16 * sample.scores.labelled_rows() + 4 * sample.scores.number_rows());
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
ScoredRegister RegisterSearch::annealed(const Register& start, Sample& sample, Mutator& mutator,
                                        int steps, double heat) {
  ScoredRegister current = scored(start, sample), best = current;
  double record = best.bits();
  // A chain that still gains goes on.
  for (int step = 0, end = steps; step < end; ++step) {
    ScoredRegister next = scored(mutator.changed(current.program), sample);
    const double cooling = std::max(0.0, 1 - 1.0 * step / steps);
    const double temperature = 0.3 + cooling * (1 + heat * current.output_bits);
    if (next.bits() < current.bits() - temperature * std::log(1 - mutator.uniform())) {
      current = std::move(next);
      if (current.bits() < best.bits()) best = current;
      if (best.bits() < 0.97 * record) {
        record = best.bits();
        end = std::max(end, step + steps / 2);
      }
    }
  }
  return best;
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
        if (ScoredRegister next = scored(std::move(other), whole_);
            next.bits() < best.bits() - 1e-6) {
          best = std::move(next);
          gained = true;
        }
      }
    };
    attempt([](Register& x) { x.initial = 0; });
    attempt([](Register& x) { transform(x, 1, -x.initial); });
    for (std::size_t k = 0; k < program.statements.size(); ++k) {
      const auto at = static_cast<std::ptrdiff_t>(k);
      attempt([&](Register& x) { x.statements.erase(x.statements.begin() + at); });
      attempt([&](Register& x) { x.statements[k].otherwise = {}; });
      if (const Action& own = program.statements[k].then; own.constant != 0) {
        attempt([&](Register& x) { transform(x, 1 / own.constant, 0); });
        attempt([&](Register& x) { transform(x, 1, -own.constant); });
        attempt([&](Register& x) { x.initial = own.constant; });
      }
      // Rather half of a value than twice what it is compared with.
      if (const Action& own = program.statements[k].then; own.update == Update::kSet) {
        attempt([&](Register& x) {
          const double divisor = std::max(std::round(std::abs(x.weight / own.constant)), 2.0);
          x.statements[k].then = {Update::kQuotient, own.source, divisor};
          x.initial = rounded(x.initial / divisor, 2);
          if (own.source != kOwn && !quantities_[own.source].late) x.beside = own.source;
          x.weight = x.beside == kOne ? 0 : -1;
        });
      }
      // Two statements may add the same source.
      for (std::size_t j = 0; j < program.statements.size(); ++j) {
        const Action &own = program.statements[k].then, &other = program.statements[j].then;
        if (j == k || own.source != other.source) continue;
        attempt([&](Register& x) {
          const double sign = own.update == other.update ? 1 : -1;
          x.statements[j].then.constant = rounded(other.constant + sign * own.constant, 12);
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
  // Once a register is exact, one more round looks for a shorter one, or several if it is long.
  for (int rounds_left = 6; work_left_ > 0 && rounds_left > 0;) {
    std::vector<ScoredRegister> chains;
    for (int chain = 0; chain < kChains; ++chain) {
      const auto kind = static_cast<Mutator::Kind>(chain % Mutator::kKinds);
      ScoredRegister best = scored(mutator.drawn(kind), glance_);
      for (int k = 1; k < kDraws; ++k) {
        ScoredRegister next = scored(mutator.drawn(kind), glance_);
        if (next.bits() < best.bits()) best = std::move(next);
      }
      chains.push_back(std::move(best));
    }
    for (const int steps : kSteps) {
      Sample& sample = steps == kSteps[2] ? whole_ : glance_;
      for (ScoredRegister& chain : chains)
        chain = annealed(chain.program, sample, mutator, steps, 0.005);
      std::ranges::stable_sort(chains, {}, &ScoredRegister::bits);
      if (&sample == &glance_) chains.resize(chains.size() / 4);
    }
    for (ScoredRegister& chain : chains) keep(trimmed(std::move(chain)));
    if (best_.empty()) break;
    const Register again = best_[mutator.below(1 + mutator.below(best_.size()))].program;
    keep(trimmed(annealed(again, whole_, mutator, kSteps[2], 0.02)));
    if (best_[0].exact) rounds_left -= best_[0].bits() < kBitsOfAShortOne ? 3 : 1;
  }
  return best_;
}

}  // namespace algolearn::search
