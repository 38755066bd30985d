// Builds an Executable from nested tuples, and exports the tables that Python shares with C++.
#include <map>

#include "bindings.hpp"
#include "machine/limits.hpp"
#include "machine/machine.hpp"

namespace algolearn {
namespace {

using CodeTuples = std::vector<std::tuple<std::uint8_t, std::int64_t, int>>;
using EdgeTuple = std::pair<int, py::tuple>;
using NodeTuple = std::tuple<std::int64_t, CodeTuples, std::vector<EdgeTuple>, bool, int>;

std::vector<Instruction> to_code(const CodeTuples& tuples) {
  std::vector<Instruction> code;
  for (const auto& [opcode, argument, site] : tuples) {
    code.push_back({static_cast<Opcode>(opcode), argument, site});
  }
  return code;
}

// ("and" | "or" | "not", parts), or (relation, (constant, value), (constant, value), site).
Predicate to_predicate(const py::tuple& tuple, int level) {
  using Kind = Predicate::Kind;
  static const std::map<std::string, Kind> kKinds{
      {"and", Kind::all}, {"or", Kind::any}, {"not", Kind::negation}};
  static const std::map<std::string, Relation> kRelations{
#define X(name, op, ...) {#op, Relation::name},
      ALGOLEARN_RELATIONS(X)
#undef X
  };
  if (level > kMaxNesting) throw InvalidGraph("a predicate is nested too deeply");
  const auto head = tuple[0].cast<std::string>();
  Predicate predicate;
  if (kKinds.contains(head)) {
    predicate.kind = kKinds.at(head);
    for (const auto& part : tuple[1].cast<std::vector<py::tuple>>()) {
      predicate.parts.push_back(to_predicate(part, level + 1));
    }
    return predicate;
  }
  if (!kRelations.contains(head)) throw InvalidGraph("unknown relation " + head);
  const auto operand = [&](int position) {
    const auto [constant, value] = tuple[position].cast<std::pair<bool, Value>>();
    return Operand{constant, value};
  };
  return {Kind::compare, kRelations.at(head), operand(1), operand(2), tuple[3].cast<int>(), {}};
}

std::unique_ptr<Executable> make_executable(
    const std::vector<NodeTuple>& nodes, int start, int terminal,
    const std::vector<std::tuple<CodeTuples, bool, bool>>& properties,
    const std::vector<std::pair<int, int>>& files, const std::string& registers,
    const std::string& parameters, const std::string& results) {
  Graph graph{{}, start, terminal, {}, {}, registers, parameters, results};
  for (const auto& [label, code, edges, decision, site] : nodes) {
    graph.nodes.push_back({label, to_code(code), {}, decision, site});
    for (const auto& [target, predicate] : edges) {
      graph.nodes.back().edges.push_back({target, to_predicate(predicate, 1)});
    }
  }
  for (const auto& [code, feature, total] : properties) {
    graph.properties.push_back({to_code(code), feature, total});
  }
  for (const auto& [first, count] : files) graph.files.push_back({first, count});
  return std::make_unique<Executable>(std::move(graph));
}

}  // namespace

void register_graph(py::module_& module) {
  py::register_exception<InvalidGraph>(module, "InvalidGraph");

  py::list instructions;
  for (const Signature& entry : kSignatures) {
    instructions.append(py::make_tuple(entry.name, entry.pops, entry.pushes));
  }
  module.attr("INSTRUCTIONS") = instructions;
  module.attr("CAUSES") = std::vector(std::begin(kCauseNames), std::end(kCauseNames));
  module.attr("MAX_CALL_DEPTH") = kMaxCallDepth;
  module.attr("MAX_ARRAY_LENGTH") = kMaxArrayLength;
  module.attr("MAX_CELLS") = kMaxCells;

  py::class_<Executable>(module, "Executable")
      .def(py::init(&make_executable), py::arg("nodes"), py::arg("start"), py::arg("terminal"),
           py::arg("properties"), py::arg("files"), py::arg("registers"), py::arg("parameters"),
           py::arg("results"));
}

}  // namespace algolearn
