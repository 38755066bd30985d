#include "atoms.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace algolearn::search {

using Number = AtomTable::Number;

// Keeps the least doubtful of the atoms that split the rows alike.
class AtomSieve {
 public:
  AtomSieve(Index rows, Index expected, bool of_given_pairs)
      : words_(words_for(rows)), numbers_(expected) {
    table_.rows_ = rows;
    table_.priced_ = !of_given_pairs;
  }

  void add(const Bits* holds, const Bits* defined, Atom atom, double doubt, double opposite_doubt) {
    Hash hashes[2] = {};
    Bits some[2] = {};
    for (Index word = 0; word < words_; ++word) {
      const Bits sides[] = {defined[word] & holds[word], defined[word] & ~holds[word]};
      for (int side = 0; side < 2; ++side) {
        hashes[side] = std::rotl((hashes[side] ^ sides[side]) * 0x9e3779b97f4a7c15, 29);
        some[side] |= sides[side];
      }
    }
    if (!some[0] || !some[1]) return;
    // An atom and its opposite get the same key.
    const bool turned = hashes[1] < hashes[0];
    Number& first = numbers_[mixed(mixed(hashes[turned]) + hashes[!turned])];
    if (first == HashTable::kAbsent) {
      first = static_cast<Number>(best_.size());
      for (const Bits flip : {-Bits{turned}, -Bits{!turned}}) {
        for (Index w = 0; w < words_; ++w) bits_.push_back(defined[w] & (holds[w] ^ flip));
        best_.push_back({kInfinity, 0, atom});
      }
    }
    offer(first + turned, doubt, atom);
    atom.negated = true;
    offer(first + !turned, opposite_doubt, atom);
  }

  AtomTable table() && {
    std::vector<std::pair<std::uint64_t, Number>> order;
    for (Number k = 0; k < std::ssize(best_); k += 2) {
      const Number lead = k + (key(k + 1) < key(k));
      order.emplace_back(key(lead), lead);
    }
    sort(order);
    std::vector<Number> numbers(best_.size());
    table_.bits_.reserve(bits_.size());
    table_.atoms_.reserve(best_.size());
    for (const auto& [_, lead] : order) {
      for (const Number k : {lead, lead ^ 1}) {
        numbers[k] = table_.size();
        table_.atoms_.push_back(best_[k].atom);
        table_.doubts_.push_back(best_[k].doubt);
        for (Index w = 0; w < words_; ++w) table_.bits_.push_back(bits_[k * words_ + w]);
      }
    }
    for (AtomTable::Twin& twin : table_.twins_) twin.number = numbers[twin.number];
    return std::move(table_);
  }

 private:
  struct Candidate {
    double doubt;
    std::uint32_t arrival;
    Atom atom;
  };

  void offer(Number k, double doubt, const Atom& atom) {
    if (doubt < best_[k].doubt - 1e-9) best_[k] = {doubt, arrivals_, atom};
    if (!table_.priced_) table_.twins_.push_back({k, doubt, atom});
    ++arrivals_;
  }

  // Doubts go in twentieths.
  std::uint64_t key(Number k) const {
    const auto steps = static_cast<std::uint64_t>(std::max(20 * best_[k].doubt + 0.5, 0.0));
    return steps << 32 | best_[k].arrival;
  }

  // By radix, on just the bytes in which keys differ.
  static void sort(std::vector<std::pair<std::uint64_t, Number>>& order) {
    auto sorted = order;
    for (int shift = 0; shift < 64 && !order.empty(); shift += 8) {
      std::size_t starts[257] = {};
      for (const auto& entry : order) ++starts[(entry.first >> shift & 255) + 1];
      if (std::ranges::count(starts, order.size()) > 0) continue;
      std::partial_sum(starts, starts + 257, starts);
      for (const auto& entry : order) sorted[starts[entry.first >> shift & 255]++] = entry;
      order.swap(sorted);
    }
  }

  const Index words_;
  HashTable numbers_;
  std::vector<Bits> bits_;
  std::vector<Candidate> best_;
  std::uint32_t arrivals_ = 0;
  AtomTable table_;
};

namespace {

using Terms = std::span<const Id>;

// Of atoms that cost the same, an order is likelier than an equality.
constexpr double kEqualityDoubt = 0.1;
constexpr double kThresholdCost = 4;
// A remainder other than 0 needs this many differences to bear it out.
constexpr Index kLeastDifferences = 3;

Ids joined(Terms left, Terms right) {
  Ids both(left.begin(), left.end());
  both.insert(both.end(), right.begin(), right.end());
  return both;
}

// Each kind of atom that a program may have. The dearer kinds get a smaller share of the terms.
class Atoms {
 public:
  Atoms(Bank& bank, Index pairs, const RowSet& wanted, double ceiling)
      : bank_(bank),
        rows_(bank.rows()),
        words_(words_for(rows_)),
        wanted_(wanted),
        ceiling_(ceiling),
        order_(rows_),
        sieve_(rows_, std::min<Index>(pairs, 8 * bank.size()), false),
        zero_(bank.constant({0, 0})) {
    Ids numbers = bank.all().numbers;
    std::ranges::stable_sort(numbers, {}, [&](Id id) { return rank(id); });
    const Terms truths = first(bank.all().truths, pairs / 10), objects = bank.all().objects;
    test_numbers(joined(truths, first(numbers, pairs / 4)));
    test_containers(first(varying(objects), pairs / 50));
    equate(first(truths, 40), first(truths, 40));
    compare_numbers(numbers, pairs);
    relate_objects(first(numbers, pairs / 20), first(objects, pairs / 50));
    const Ids cheap = varying(first(numbers, pairs / 50));
    for (const bool side : {true, false}) add_thresholds(cheap, side);
    for (const bool side : {true, false}) add_remainders(cheap, side);
    bank.spend(work_);
  }

  AtomTable table() && { return std::move(sieve_).table(); }

 private:
  // Programs compare cells far more often than other terms of that cost.
  int rank(Id id) const { return bank_[id].cost - (bank_[id].plain && bank_[id].cost > 2); }
  // A term that the program uses elsewhere is likelier, but not as likely as a short one.
  double price(Id id) const { return bank_[id].cost + bank_[id].surcharge / 2; }
  // A constant other than 0 costs a little more: `i >= 0` reads better than `i > -1`.
  double operand_price(Id id) const {
    return price(id) + (bank_[id].constant && bank_[id].values.near[0] != 0 ? 0.05 : 0);
  }

  Ids varying(Terms terms) const {
    return those(terms, [&](Id id) { return !bank_[id].constant; });
  }

  void add(const RowSet& holds, const RowSet& defined, const Atom& atom, double doubt) {
    work_ += 60 + 5 * words_;
    if (doubt < ceiling_) sieve_.add(holds.data(), defined.data(), atom, doubt, doubt);
  }

  template <class Holds>
  RowSet where(const Holds& holds) {
    work_ += 2 * rows_;
    return rows_where(rows_, holds);
  }

  // Compares the term with a constant, into `order_`, and returns where it is a number.
  const RowSet& against(Id id, Value constant) {
    fixed_.assign(rows_, constant.near);
    rests_.assign(constant.rest != 0 ? rows_ : 0, constant.rest);
    return ordered(bank_[id].values, {fixed_.data(), constant.rest != 0 ? rests_.data() : nullptr});
  }

  const RowSet& ordered(Column x, Column y) {
    work_ += 15 * words_;
    order_.of(x, y);
    defined_.resize(words_);
    for (Index w = 0; w < words_; ++w) {
      defined_[w] = order_.less[w] | order_.greater[w] | order_.equal[w];
    }
    return defined_;
  }

  // A flag stands alone, and any number may be tested for being 0.
  void test_numbers(Terms terms) {
    for (const Id id : terms) {
      const auto is_flag = [](double x) { return x == 0 || x == 1 || x != x; };
      if (bank_[id].plain &&
          std::ranges::all_of(std::span(bank_[id].values.near, rows_), is_flag)) {
        const RowSet& defined = against(id, {0, 0});
        add(order_.greater, defined, {Test::truth, id}, price(id) + 0.5);
      }
    }
    for (const Id id : terms) {
      if (price(id) + 1 >= ceiling_) continue;
      const RowSet& defined = against(id, {0, 0});
      add(order_.equal, defined, {Test::equal, id, zero_}, price(id) + 1 + kEqualityDoubt);
    }
  }

  // A container stands alone too, for whether it has items.
  void test_containers(Terms terms) {
    for (const Id id : terms) {
      const auto object = [&](Index row) -> const Object& {
        return bank_.objects()[bank_[id].values[row]];
      };
      add(where([&](Index row) { return !object(row).items.empty(); }),
          where([&](Index row) { return object(row).is_container(); }), {Test::truth, id},
          price(id) + 0.9);
    }
  }

  void equate(Id left, Id right, double doubt) {
    if (doubt >= ceiling_) return;
    const Column x = bank_[left].values, y = bank_[right].values;
    add(where([&](Index row) { return x[row] == y[row]; }),
        where([&](Index row) { return x[row].exists() && y[row].exists(); }),
        {Test::equal, left, right}, doubt);
  }

  void equate(Terms left, Terms right) {
    for (const Id x : left) {
      for (const Id y : right) equate(x, y, operand_price(x) + operand_price(y) + kEqualityDoubt);
    }
  }

  void compare_numbers(Terms numbers, Index pairs) {
    std::map<int, Ids> groups;
    for (const Id id : numbers) groups[rank(id)].push_back(id);
    std::multimap<int, std::pair<Terms, Terms>> blocks;
    for (const auto& [high, left] : groups) {
      for (const auto& [low, right] : groups) {
        if (low <= high) blocks.emplace(low + high, std::pair<Terms, Terms>(left, right));
      }
    }
    for (const auto& [_, block] : blocks) {
      const Terms right = block.second, left = first(block.first, pairs / std::ssize(right));
      pairs -= std::ssize(left) * std::ssize(right);
      for (Index i = 0; i < std::ssize(left); ++i) {
        const Id x = left[i];
        // Within one group, each pair comes once.
        for (const Id y : right.subspan(left.data() == right.data() ? i + 1 : 0)) {
          const double doubt = operand_price(x) + operand_price(y);
          if (doubt >= ceiling_) continue;
          const RowSet& defined = ordered(bank_[x].values, bank_[y].values);
          add(order_.less, defined, {Test::less, x, y}, doubt);
          const bool within = left.data() == right.data();
          add(order_.greater, defined, within ? Atom{Test::less, y, x} : Atom{Test::greater, x, y},
              doubt);
          add(order_.equal, defined, {Test::equal, x, y}, doubt + kEqualityDoubt);
        }
      }
    }
  }

  void relate_objects(Terms numbers, Terms objects) {
    const Objects& heap = bank_.objects();
    const Ids labels = those(objects, [&](Id id) {
      return count(where([&](Index row) { return heap[bank_[id].values[row]].is_category(); })) > 0;
    });
    equate(labels, first(labels, 60));
    const Ids items = joined(numbers, labels);
    const Ids cheap = those(varying(objects), [&](Id id) { return bank_[id].cost <= 2; });
    const Terms containers = first(cheap, 12);
    for (Index k = 0; k < std::ssize(containers); ++k) {
      const Id id = containers[k];
      const Column container = bank_[id].values;
      for (const Id item : items) {
        const double doubt = price(item) + bank_[id].cost + 1;
        if (doubt >= ceiling_) continue;
        const Column x = bank_[item].values;
        work_ += 5 * rows_;
        add(where([&](Index row) { return heap.has(container[row], x[row]); }),
            where([&](Index row) { return heap.can_have(container[row], x[row]); }),
            {Test::member, item, id}, doubt);
      }
      for (const Id other : containers.first(k)) {
        equate(other, id, bank_[other].cost + bank_[id].cost + kEqualityDoubt);
      }
    }
  }

  // The term's numbers on the wanted rows, or on the others.
  std::vector<Value> on_side(Id id, bool side) {
    std::vector<Value> values;
    for (Index row = 0; row < rows_; ++row) {
      const Value value = bank_[id].values[row];
      if (has(wanted_.data(), row) == side && value.is_number()) values.push_back(value);
    }
    work_ += 25 * rows_;
    return values;
  }

  // Comparisons with a constant beyond which, or at which, only one kind of row lies.
  void add_thresholds(Terms terms, bool side) {
    const auto less = [](Value x, Value y) { return x < y; };
    for (const Id id : terms) {
      const double doubt = price(id) + kThresholdCost;
      if (doubt - 0.5 >= ceiling_) continue;
      std::vector<Value> own = on_side(id, side);
      if (own.empty()) continue;
      for (const Test test : {Test::above, Test::below}) {
        const auto before = [&](Value x, Value y) { return test == Test::above ? x < y : x > y; };
        const Value limit = std::ranges::max(own, before);
        const RowSet& defined = against(id, limit);
        const RowSet& beyond = test == Test::above ? order_.greater : order_.less;
        Value nearest;
        for (Index row = 0; row < rows_; ++row) {
          const Value value = bank_[id].values[row];
          if (has(beyond.data(), row) && !before(nearest, value)) nearest = value;
        }
        if (!is_constant(limit) || !is_constant(nearest)) continue;
        add(beyond, defined, {test, id, bank_.constant(limit), bank_.constant(nearest)}, doubt);
      }
      std::ranges::nth_element(own, own.begin() + own.size() / 2, less);
      const Value middle = own[own.size() / 2];
      if (!middle.whole()) continue;
      const RowSet& defined = against(id, middle);
      add(order_.equal, defined, {Test::equal, id, bank_.constant(middle)}, doubt - 0.5);
    }
  }

  static bool is_constant(Value x) { return std::isfinite(x.near) && !x.is_rough(); }

  // `x % m == r`, where `m` divides all the differences among one kind of row.
  void add_remainders(Terms terms, bool side) {
    for (const Id id : terms) {
      const Column x = bank_[id].values;
      if (!bank_[id].plain || price(id) + kThresholdCost >= ceiling_) continue;
      if (count(where([&](Index row) { return is_whole(x.near[row]); })) < rows_) continue;
      const std::vector<Value> own = on_side(id, side);
      Value modulus{0, 0};
      HashTable distinct;
      Index differences = -1;
      for (const Value value : own) {
        modulus = apply(Operator::gcd, modulus, apply(Operator::subtract, value, own[0]));
        differences += distinct.insert(mixed(bits_of(value.near) + value.rest));
        if (modulus.near != 0 && !(modulus.near > 2)) break;
      }
      if (!(modulus.near > 2) || modulus.is_rough()) continue;
      const Value rest = apply(Operator::modulo, own[0], modulus);
      // Any two numbers are congruent modulo their difference, but seldom both to 0.
      if (!rest.is_number() || (rest.near != 0 && differences < kLeastDifferences)) continue;
      const auto reduced = [&](Index row) { return apply(Operator::modulo, x[row], modulus); };
      const Id term = bank_.combined(Operator::modulo, id, bank_.constant(modulus));
      const Id constant = bank_.constant(rest);
      // `%` costs one more than the guide has it.
      const double cost = bank_[term].cost + 1 + bank_[constant].cost + bank_[id].surcharge;
      add(where([&](Index row) { return reduced(row) == rest; }),
          where([&](Index row) { return reduced(row).is_number(); }), {Test::equal, term, constant},
          cost + kEqualityDoubt);
    }
  }

  Bank& bank_;
  const Index rows_, words_;
  const RowSet& wanted_;
  const double ceiling_;
  Order order_;
  RowSet defined_;
  std::vector<double> fixed_;
  std::vector<Word> rests_;
  AtomSieve sieve_;
  const Id zero_;
  double work_ = 0;
};

}  // namespace

void Order::of(Column x, Column y) {
  compare(x.near, y.near, rows, less.data(), greater.data(), equal.data());
  if (!x.rest && !y.rest) return;
  // Wide integers may differ though their doubles do not.
  for (std::size_t word = 0; word < equal.size(); ++word) {
    for (Bits ties = equal[word]; ties != 0; ties &= ties - 1) {
      const Index row = 64 * word + std::countr_zero(ties);
      if (x[row] == y[row]) continue;
      equal[word] ^= ties & -ties;
      (x[row] < y[row] ? less : greater)[word] |= ties & -ties;
    }
  }
}

std::vector<Atom> AtomTable::twins(Number k) const {
  std::vector<Twin> own;
  std::ranges::copy_if(twins_, std::back_inserter(own), [&](auto& x) { return x.number == k; });
  if (own.empty()) return {atoms_[k]};
  std::ranges::stable_sort(own, {}, &Twin::doubt);
  std::vector<Atom> atoms;
  for (const Twin& twin : own) atoms.push_back(twin.atom);
  return atoms;
}

AtomTable atoms_of(Bank& bank, Index pairs, const RowSet& wanted, double ceiling) {
  return Atoms(bank, pairs, wanted, ceiling).table();
}

AtomTable comparisons_of(const Bank& bank, std::span<const Pair> pairs) {
  // People write `i < n` more often than `i <= m`. An order is safer than an equality: a loop that
  // it ends does end.
  constexpr double kStrict = 0, kLoose = 1, kEquality = 2;
  AtomSieve sieve(bank.rows(), 2 * std::ssize(pairs), true);
  const RowSet every = rows_where(bank.rows(), [](Index) { return true; });
  Order order(bank.rows());
  for (const Pair& pair : pairs) {
    order.of(bank[pair.left].values, bank[pair.right].values);
    const RowSet unordered = without(
        without(without(every, order.less.data()), order.greater.data()), order.equal.data());
    const bool has_nan = count(unordered) > 0;
    const auto add = [&](Test test, const RowSet& holds, double doubt, double opposite_doubt) {
      sieve.add(holds.data(), every.data(), {test, pair.left, pair.right}, pair.doubt + doubt,
                pair.doubt + opposite_doubt);
    };
    // Beside NaN, the opposite of `<` is not `>=`, but `<` under a `not`.
    add(Test::greater, order.greater, kStrict, has_nan ? kStrict + 0.05 : kLoose);
    add(Test::less, order.less, kStrict, has_nan ? kStrict + 0.05 : kLoose);
    if (has_nan) {
      const RowSet ordered = without(every, unordered.data());
      add(Test::at_least, without(ordered, order.less.data()), kLoose, kLoose + 0.05);
      add(Test::at_most, without(ordered, order.greater.data()), kLoose, kLoose + 0.05);
    }
    add(Test::equal, order.equal, kEquality, kEquality);
  }
  return std::move(sieve).table();
}

}  // namespace algolearn::search
