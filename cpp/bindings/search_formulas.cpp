// Atoms, and the search for formulas. `synthesis/terms/atoms.py` is their face in Python.
#include "search.hpp"
#include "search/formulas.hpp"
#include "search/reductions.hpp"

namespace algolearn::search {
namespace {

using Mask = Array<bool>;
using Number = AtomTable::Number;
// Each part's atoms, and whether `and` joins it to the parts after it.
using Parts = std::vector<std::pair<std::vector<Number>, bool>>;

constexpr int kMostAtoms = 16;

// A table keeps its bank alive, for the terms of its atoms.
struct Atoms {
  const Bank& bank;
  AtomTable table;
};

RowSet rows_of(const Mask& mask, Index rows) {
  require(mask.ndim() == 1 && mask.size() == rows);
  return rows_where(rows, [data = mask.data()](Index row) { return data[row]; });
}

py::list trees_of(const Bank& bank, const std::vector<Atom>& atoms) {
  py::list trees;
  for (const Atom& atom : atoms) {
    py::list operands;
    for (const Id id : {atom.left, atom.right, atom.beyond}) {
      if (id != kNoTerm) operands.append(tree_of(bank, id));
    }
    trees.append(py::make_tuple(kTestNames[static_cast<int>(atom.test)], atom.negated, operands));
  }
  return trees;
}

std::vector<Parts> parts_of(const std::vector<Formula>& formulas) {
  std::vector<Parts> all;
  for (const Formula& formula : formulas) {
    Parts& parts = all.emplace_back();
    for (const Part& part : formula) {
      parts.emplace_back(std::vector{part.first}, part.conjunction);
      if (part.second != kNoAtom) parts.back().first.push_back(part.second);
    }
  }
  return all;
}

Spend spender(const Bank& bank) {
  return [&bank](double work) { bank.spend(work); };
}

void check_groups(const Bank& bank, const std::vector<Index>& starts, std::size_t groups) {
  require(starts.size() == groups + 1 && std::ranges::is_sorted(starts) && starts.front() >= 0 &&
          starts.back() <= bank.rows());
}

Atoms all_atoms(Bank& bank, Index pairs, const Mask& wanted, double ceiling) {
  require(pairs >= 0);
  return {bank, atoms_of(bank, pairs, rows_of(wanted, bank.rows()), ceiling)};
}

Atoms given_atoms(Bank& bank, const std::vector<std::tuple<Id, Id, double>>& given) {
  std::vector<Pair> pairs;
  for (const auto& [left, right, doubt] : given) {
    for (const Id id : {left, right}) require(id >= 0 && id < bank.size() && bank[id].values.near);
    pairs.push_back({left, right, doubt});
  }
  return {bank, comparisons_of(bank, pairs)};
}

}  // namespace

void register_formulas(py::module_& module) {
  py::class_<Atoms>(module, "Atoms")
      .def(py::init(&all_atoms), py::keep_alive<1, 2>())
      .def(py::init(&given_atoms), py::keep_alive<1, 2>())
      .def_property_readonly("doubts",
                             [](const Atoms& own) {
                               return Array<double>(own.table.size(), own.table.doubts().data());
                             })
      .def("twins",
           [](const Atoms& own, Number k, bool all) {
             require(k >= 0 && k < own.table.size());
             return trees_of(own.bank, all ? own.table.twins(k) : std::vector{own.table[k]});
           })
      .def("sides",
           [](const Atoms& own) {
             std::vector<Id> sides;
             for (Number k = 0; k < own.table.size(); ++k) {
               sides.insert(sides.end(), {own.table[k].left, own.table[k].right});
             }
             return Array<Id>({static_cast<py::ssize_t>(own.table.size()), py::ssize_t{2}},
                              sides.data());
           })
      .def("counts",
           [](const Atoms& own, const Mask& rows) {
             const AtomTable& table = own.table;
             Integers counts(table.size());
             count_shared(table.holds(0), table.size(), table.words(),
                          rows_of(rows, table.rows()).data(), counts.mutable_data());
             return counts;
           })
      .def("formulas",
           [](const Atoms& own, const Mask& wanted, const Mask& others, int size, Index cheapest) {
             require(size > 0 && size <= kMostAtoms);
             const RowSet yes = rows_of(wanted, own.table.rows()),
                          no = rows_of(others, own.table.rows());
             auto found = fitting_formulas(own.table, yes, no, size, spender(own.bank));
             if (cheapest > 0) {
               found.resize(std::min(cheapest, std::ssize(found)));
               for (Formula& formula : found) formula = cheapened(own.table, formula, yes);
             }
             return parts_of(found);
           })
      .def("chains",
           [](const Atoms& own, const Mask& wanted) {
             return parts_of(
                 chains(own.table, rows_of(wanted, own.table.rows()), spender(own.bank)));
           })
      .def("exclusive",
           [](const Atoms& own, const Mask& wanted) {
             return exclusive(own.table, rows_of(wanted, own.table.rows()));
           })
      .def("counting", [](const Atoms& own, const std::vector<Index>& starts,
                          const std::vector<double>& wanted, bool any, Index most) {
        check_groups(own.bank, starts, wanted.size());
        own.bank.spend(20.0 * own.table.size());
        return counting(own.table, starts, wanted, any, most);
      });

  module.def("separating", [](const Bank& bank, const Mask& wanted, Index pairs, Index most) {
    require(most > 0);
    return trees_of(bank, separating(bank, rows_of(wanted, bank.rows()), pairs, most));
  });
  module.def("separating_at", [](Bank& bank, const Mask& wanted, int left_cost, int right_cost,
                                 Index pairs, Index most) {
    const Index levels = std::ssize(bank.levels());
    require(left_cost > 0 && left_cost <= levels + 1 && right_cost > 0 && right_cost <= levels &&
            most > 0);
    return trees_of(
        bank, separating(bank, rows_of(wanted, bank.rows()), left_cost, right_cost, pairs, most));
  });
  module.def("reducing", [](const Bank& bank, const std::vector<Index>& starts,
                            const std::vector<double>& wanted, std::string_view reduce,
                            std::string_view each, Index most) {
    check_groups(bank, starts, wanted.size());
    return reducing(bank, starts, wanted, named<Operator>(kOperatorNames, reduce),
                    named<Operator>(kOperatorNames, each), most);
  });
}

}  // namespace algolearn::search
