// The bank, and the search for terms. `synthesis/terms/bank.py` is their face in Python.
#include "search.hpp"
#include "search/numbers.hpp"
#include "search/sums.hpp"

namespace algolearn::search {
namespace {

constexpr std::string_view kOperandNames[] = {"one", "two", "two_leaves", "then_constant",
                                              "after_constant"};
constexpr int kMostCost = 64;

using Given = std::tuple<std::string, std::string, int, double, double, bool>;

std::unique_ptr<Bank> make_bank(const Encoder& encoder, const std::vector<Given>& productions,
                                Index rows, Index size, int most_cost, bool partial, int threads,
                                const py::function& spend) {
  require(rows > 0 && most_cost > 0 && most_cost <= kMostCost);
  std::vector<Production> grammar;
  for (const auto& [name, operands, cost, surcharge, constant, rounds] : productions) {
    const Production& own = grammar.emplace_back(Production{
        named<Operator>(kOperatorNames, name), named<Production::Operands>(kOperandNames, operands),
        cost, surcharge, constant, rounds});
    require(own.op < Operator::leaf && cost >= !own.is_binary() &&
            takes_two_numbers(own.op) == (own.operands != Production::Operands::one));
  }
  return std::make_unique<Bank>(Bank::Options{rows, size, most_cost, partial, threads},
                                std::move(grammar), encoder.objects(),
                                [spend](double work) { spend(work); });
}

Target make_target(Encoder& encoder,
                   const std::vector<std::vector<std::pair<py::object, py::object>>>& rows) {
  std::vector<std::vector<Range>> ranges(rows.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    require(!rows[row].empty());
    for (const auto& [low, high] : rows[row])
      ranges[row].push_back({encoder.encode(low), encoder.encode(high)});
  }
  return Target(std::move(ranges));
}

const Term& stored(const Bank& bank, Id id) {
  require(id >= 0 && id < bank.size() && bank[id].values.near);
  return bank[id];
}

const Level& level_of(const Bank& bank, int cost) {
  require(cost > 0 && cost <= std::ssize(bank.levels()));
  return bank.levels()[cost - 1];
}

// Binds a search that takes a bank and a target for its rows.
template <class AnyBank, class... Rest>
auto on_target(Ids (*search)(AnyBank&, const Target&, Rest...)) {
  return [search](Bank& bank, const Target& target, Rest... rest) {
    require(target.rows() == bank.rows());
    return search(bank, target, rest...);
  };
}

Ids matching(Bank& bank, const Target& target, int cost, Index most) {
  const Level& level = level_of(bank, cost);
  Ids found = target.matching(bank, level.objects, most);
  for (const Id id : target.matching(bank, level.numbers, most)) {
    if (std::ranges::count(found, id) == 0) found.push_back(id);
  }
  return found;
}

Ids plain_sums(Bank& bank, const Target& target) {
  return sums(bank, bank.all().numbers, target.numbers());
}

Ids longer_sums(Bank& bank, const Target& target, bool deep) {
  return wide_sums(bank, target.numbers(), deep);
}

}  // namespace

void register_terms(py::module_& module) {
  module.def("on_integers", [](std::string_view name, const Array<Word>& x, const Array<Word>& y) {
    require(x.size() == y.size());
    Array<Word> results(x.size());
    Array<bool> valid(x.size());
    on_integers(named<Operator>(kOperatorNames, name), x.data(), y.data(), x.size(),
                results.mutable_data(), valid.mutable_data());
    return py::make_tuple(results, valid);
  });

  py::class_<Encoder>(module, "Encoder").def(py::init<py::tuple>());

  py::class_<Target>(module, "Target")
      .def(py::init(&make_target))
      .def_property_readonly("has_objects", &Target::has_objects)
      .def_property_readonly("numbers", [](const Target& target) {
        return Array<double>(target.rows(), target.numbers().data());
      });

  py::class_<Bank>(module, "Bank")
      .def(py::init(&make_bank), py::keep_alive<1, 2>())
      .def("add_leaf",
           [](Bank& bank, Encoder& encoder, Id number, py::handle values, double surcharge,
              bool constant, bool plain, bool built_upon) {
             require(&encoder.objects() == &bank.objects());
             Cells cells(bank.rows());
             const bool truth = encoder.encode_column(values, cells);
             const Term leaf{Operator::leaf, number, kNoTerm, 0, surcharge, constant, plain, truth};
             return built_upon ? bank.offer(leaf, cells.column())
                               : bank.store(leaf, cells.column());
           })
      .def("grow", &Bank::grow)
      .def_property_readonly("can_grow", &Bank::can_grow)
      .def("tree", &tree_of)
      .def("numbers", [](const Bank& bank, int cost) { return level_of(bank, cost).numbers; })
      .def("plain",
           [](const Bank& bank, bool objects, Index most) {
             const Ids ids = those(objects ? bank.all().objects : bank.all().numbers,
                                   [&](Id id) { return bank[id].plain; });
             return Ids(ids.begin(), ids.begin() + first(ids, most).size());
           })
      .def("values",
           [](const Bank& bank, const Ids& ids) {
             Array<double> values({std::ssize(ids), static_cast<py::ssize_t>(bank.rows())});
             for (Index k = 0; k < std::ssize(ids); ++k) {
               std::copy_n(stored(bank, ids[k]).values.near, bank.rows(), values.mutable_data(k));
             }
             return values;
           })
      .def("matching", on_target(&matching))
      .def("closest", on_target(&closest))
      .def("with_constants", on_target(&with_constants))
      .def("clamped", on_target(&clamped))
      .def("sums", on_target(&plain_sums))
      .def("wide_sums", on_target(&longer_sums))
      .def("with_one_more_operation", on_target(&with_one_more_operation))
      .def("extrema", on_target(&extrema))
      .def("within_one_operation", on_target(&within_one_operation));
}

}  // namespace algolearn::search
