// Builds an Executable from nested tuples, and exports the tables that Python shares with C++.
#include <map>

#include "conversion.hpp"
#include "native.hpp"

namespace algolearn {
namespace {

using CodeTuples = std::vector<std::tuple<std::uint8_t, std::int64_t, int, int>>;
using EdgeTuple = std::pair<int, py::tuple>;
using NodeTuple = std::tuple<std::int64_t, CodeTuples, std::vector<EdgeTuple>, bool, int>;

Instructions to_code(const CodeTuples& tuples) {
  Instructions code;
  for (const auto& [opcode, argument, operands, site] : tuples) {
    code.push_back({static_cast<Opcode>(opcode), argument, operands, site});
  }
  return code;
}

// ("and" | "or" | "not", parts), or (relation, code, code, site).
Predicate to_predicate(const py::tuple& tuple, int level) {
  using Form = Predicate::Form;
  static const std::map<std::string, Form> kForms{
      {"and", Form::all}, {"or", Form::any}, {"not", Form::negation}};
  static const std::map<std::string, Relation> kRelations{
#define X(name, op, ...) {#op, Relation::name},
      ALGOLEARN_RELATIONS(X)
#undef X
  };
  if (level > kMaxNesting) throw InvalidGraph("a predicate is nested too deeply");
  const auto head = tuple[0].cast<std::string>();
  Predicate predicate;
  if (kForms.contains(head)) {
    predicate.form = kForms.at(head);
    for (const auto& part : tuple[1].cast<std::vector<py::tuple>>()) {
      predicate.parts.push_back(to_predicate(part, level + 1));
    }
    return predicate;
  }
  if (!kRelations.contains(head)) throw InvalidGraph("unknown relation " + head);
  predicate.relation = kRelations.at(head);
  predicate.left = to_code(tuple[1].cast<CodeTuples>());
  predicate.right = to_code(tuple[2].cast<CodeTuples>());
  predicate.site = tuple[3].cast<int>();
  return predicate;
}

void add_constants(Graph& graph, const std::vector<py::object>& constants) {
  std::vector<Word> words;
  Packer packer(words);
  TypeSummary unused;
  for (const py::object& constant : constants) packer.write(constant, unused);
  Unpacker unpacker(graph.pool, words.data());
  while (graph.constants.size() < constants.size()) graph.constants.push_back(unpacker.read());
}

std::unique_ptr<Executable> make_executable(
    const std::vector<NodeTuple>& nodes, int start, int terminal,
    const std::vector<std::tuple<CodeTuples, bool, bool, bool>>& properties,
    const std::vector<std::pair<int, int>>& files, const std::string& registers,
    const std::string& parameters, const std::string& results,
    const std::vector<py::object>& constants, const py::object& compiler) {
  Graph graph{{}, start, terminal, {}, {}, registers, parameters, results, {}, {}};
  for (const auto& [label, code, edges, decision, site] : nodes) {
    graph.nodes.push_back({label, to_code(code), {}, decision, site});
    for (const auto& [target, predicate] : edges) {
      graph.nodes.back().edges.push_back({target, to_predicate(predicate, 1)});
    }
  }
  for (const auto& [code, feature, total, real] : properties) {
    graph.properties.push_back({to_code(code), feature, total, real});
  }
  for (const auto& [first, count] : files) graph.files.push_back({first, count});
  add_constants(graph, constants);
  return std::make_unique<Executable>(std::move(graph), to_compiler(compiler));
}

template <class Names>
std::vector<std::string_view> listed(const Names& names) {
  return {std::begin(names), std::end(names)};
}

}  // namespace

void register_graph(py::module_& module) {
  py::register_exception<InvalidGraph>(module, "InvalidGraph");

  constexpr const char* kOpcodes[] = {
#define X(name) #name,
      ALGOLEARN_INSTRUCTIONS(X)
#undef X
  };
  constexpr const char* kTypes[] = {
#define X(name, text) text,
      ALGOLEARN_TYPES(X)
#undef X
  };
  constexpr const char* kEffects[] = {"pure", "allocates", "mutates"};
  py::list functions;
  for (const Function& function : library()) {
    functions.append(py::make_tuple(function.name, function.least, function.most, function.result,
                                    kEffects[static_cast<int>(function.effect)]));
  }
  module.attr("OPCODES") = listed(kOpcodes);
  module.attr("FUNCTIONS") = functions;
  module.attr("TYPES") = listed(kTypes);
  module.attr("FACTORIES") = listed(kFactoryNames);
  module.attr("CAUSES") = listed(kCauseNames);
  module.attr("MAX_CALL_DEPTH") = kMaxCallDepth;
  module.attr("MAX_ARRAY_LENGTH") = kMaxArrayLength;
  module.attr("MAX_CELLS") = kMaxCells;
  module.attr("MAX_NESTING") = kMaxNesting;

  py::class_<Executable>(module, "Executable")
      .def(py::init(&make_executable), py::arg("nodes"), py::arg("start"), py::arg("terminal"),
           py::arg("properties"), py::arg("files"), py::arg("registers"), py::arg("parameters"),
           py::arg("results"), py::arg("constants"), py::arg("compiler") = py::none())
      .def_property_readonly("native_runs", [](const Executable& executable) {
        return executable.by_decision.native_runs + executable.by_state.native_runs;
      });
}

}  // namespace algolearn
