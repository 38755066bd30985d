#include "reductions.hpp"

namespace algolearn::search {

Ids reducing(const Bank& bank, std::span<const Index> starts, std::span<const double> wanted,
             Operator reduce, Operator each, Index most) {
  const auto fits = [&](const double* values, std::size_t group) {
    double total = kNaN;
    for (Index row = starts[group]; row < starts[group + 1]; ++row) {
      const double x = values[row];
      const double item = each == Operator::square     ? x * x
                          : each == Operator::absolute ? std::abs(x)
                                                       : x;
      total = row == starts[group]          ? item
              : reduce == Operator::add     ? total + item
              : reduce == Operator::maximum ? std::max(total, item)
                                            : std::min(total, item);
    }
    return total == wanted[group] ||
           std::abs(total - wanted[group]) < 1e-12 * std::abs(wanted[group]);
  };
  bank.spend(40.0 * bank.all().numbers.size());
  Ids found;
  for (const Id id : bank.all().numbers) {
    std::size_t group = 0;
    while (group < wanted.size() && fits(bank[id].values.near, group)) ++group;
    if (group == wanted.size()) found.push_back(id);
    if (std::ssize(found) == most) break;
  }
  return found;
}

std::vector<AtomTable::Number> counting(const AtomTable& table, std::span<const Index> starts,
                                        std::span<const double> wanted, bool any, Index most) {
  const auto fits = [&](const Bits* holds, std::size_t group) {
    Index total = 0;
    for (Index row = starts[group]; row < starts[group + 1]; ++row) total += has(holds, row);
    return static_cast<double>(any ? total > 0 : total) == wanted[group];
  };
  std::vector<AtomTable::Number> found;
  for (AtomTable::Number k = 0; k < table.size() && std::ssize(found) < most; ++k) {
    std::size_t group = 0;
    while (group < wanted.size() && fits(table.holds(k), group)) ++group;
    if (group == wanted.size()) found.push_back(k);
  }
  return found;
}

}  // namespace algolearn::search
