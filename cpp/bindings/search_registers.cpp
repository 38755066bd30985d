// Registers cross the boundary as nested tuples, which _search.pyi spells out.
#include <numeric>
#include <tuple>

#include "search.hpp"
#include "search/registers.hpp"

namespace algolearn::search {
namespace {

using TestTuple = std::tuple<int, double, bool, bool>;
using ActionTuple = std::tuple<int, int, double>;
using StatementTuple = std::tuple<std::vector<TestTuple>, ActionTuple, ActionTuple, bool>;
using RegisterTuple = std::tuple<double, std::vector<StatementTuple>, int, int, double>;
using QuantityTuple = std::tuple<Array<double>, bool, bool, bool, double, double>;
using CellTuple = std::tuple<Array<std::int32_t>, Array<double>>;

RegisterTuple tuple_of(const Register& program) {
  const auto action = [](const Action& x) {
    return ActionTuple{static_cast<int>(x.update), x.source, x.constant};
  };
  std::vector<StatementTuple> statements;
  for (const RegisterStatement& x : program.statements) {
    std::vector<TestTuple> tests;
    for (const auto& y : x.tests) tests.emplace_back(y.quantity, y.bound, y.or_equal, y.negated);
    statements.emplace_back(tests, action(x.then), action(x.otherwise), x.late);
  }
  return {program.initial, statements, program.beside, program.factor, program.weight};
}

RegisterSearch search_of(const std::vector<QuantityTuple>& columns, std::vector<std::size_t> widths,
                         const std::vector<TestTuple>& tests, const Array<std::int32_t>& labels,
                         const std::vector<CellTuple>& cells, double variance) {
  const std::size_t rows = std::reduce(widths.begin(), widths.end());
  const auto is_row = [&](std::int32_t x) { return x >= 0 && static_cast<std::size_t>(x) < rows; };
  require(rows > 0 && !columns.empty() && std::ranges::is_sorted(widths, std::greater{}));
  std::vector<Quantity> quantities;
  for (const auto& [values, is_flag, is_source, late, unit, bits] : columns) {
    require(static_cast<std::size_t>(values.size()) == rows);
    quantities.push_back(
        {{values.data(), values.data() + rows}, is_flag, is_source, late, unit, bits});
  }
  std::vector<RegisterTest> hints;
  for (const auto& [quantity, bound, or_equal, negated] : tests) {
    require(quantity >= 0 && quantity < std::ssize(quantities));
    hints.push_back({quantity, bound, or_equal, negated});
  }
  require(labels.ndim() == 2 && labels.shape(1) == 3);
  std::vector<LabelledRow> labelled;
  for (py::ssize_t i = 0; i < labels.shape(0); ++i) {
    const std::int32_t* row = labels.data(i);
    require(is_row(row[0]) && row[2] >= 0 && row[2] < kMostLabels);
    labelled.push_back(
        {row[0], static_cast<std::uint8_t>(row[1]), static_cast<std::uint8_t>(row[2])});
  }
  std::vector<NumberCell> numbers;
  for (const auto& [own, lines] : cells) {
    require(lines.ndim() == 2 && lines.shape(0) == own.size() && lines.shape(1) <= kLineWidth);
    NumberCell& cell = numbers.emplace_back();
    cell.rows.assign(own.data(), own.data() + own.size());
    require(std::ranges::all_of(cell.rows, is_row));
    for (py::ssize_t i = 0; i < own.size(); ++i) {
      std::copy_n(lines.data(i), lines.shape(1), cell.lines.emplace_back().begin());
    }
  }
  return {std::move(quantities),
          std::move(widths),
          std::move(hints),
          {std::move(labelled), std::move(numbers), variance}};
}

}  // namespace

void register_registers(py::module_& module) {
  module.attr("MOST_LABELS") = kMostLabels;
  module.attr("LINE_WIDTH") = kLineWidth;
  py::class_<RegisterSearch>(module, "RegisterSearch")
      .def(py::init(&search_of))
      .def("output_bits",
           [](RegisterSearch& search, const Array<double>& column, bool beside_sources) {
             require(static_cast<std::size_t>(column.size()) == search.rows());
             return search.output_bits(column.data(), beside_sources);
           })
      .def("search", [](RegisterSearch& search, double work, std::uint64_t seed) {
        std::vector<std::tuple<RegisterTuple, double, double>> found;
        for (const ScoredRegister& x : search.search(work, seed)) {
          found.emplace_back(tuple_of(x.program), x.own_bits, x.output_bits);
        }
        return found;
      });
}

}  // namespace algolearn::search
