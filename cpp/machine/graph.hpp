// A computation graph over the sorting algebra (Definition 2.1.7), as the machine receives it.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "instructions.hpp"
#include "values.hpp"

// X(name, operator, the relation that holds otherwise, the relation with its operands swapped)
// clang-format off
#define ALGOLEARN_RELATIONS(X) \
  X(lt, <,  ge, gt)            \
  X(le, <=, gt, ge)            \
  X(eq, ==, ne, eq)            \
  X(ne, !=, eq, ne)            \
  X(gt, >,  le, lt)            \
  X(ge, >=, lt, le)
// clang-format on

namespace algolearn {

struct InvalidGraph : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Instruction {
  Opcode opcode;
  std::int64_t argument;
  int site;
};

// A value read from memory by pure instructions (Definition 2.1.3).
struct Property {
  std::vector<Instruction> code;
  bool feature;  // Whether traces have a column for it.
  bool total;    // Whether a predicate reads it as 0 where it would fail, as traces show it.
};

enum class Relation : std::uint8_t {
#define X(name, ...) name,
  ALGOLEARN_RELATIONS(X)
#undef X
};

struct Operand {
  bool constant = true;
  Value value = 0;  // The constant, or the number of a property.
};

struct Predicate {
  enum class Kind : std::uint8_t { compare, all, any, negation };
  Kind kind = Kind::compare;
  Relation relation = Relation::eq;
  Operand left, right;
  int site = 0;
  std::vector<Predicate> parts;
};

struct Edge {
  int target;
  Predicate predicate;
};

struct Node {
  std::int64_t label;  // The state's number in traces.
  std::vector<Instruction> code;
  // A run takes the first edge whose predicate holds. The last is taken without a test.
  std::vector<Edge> edges;
  bool decision;  // A branching state, as opposed to a return or a guard.
  int site;
};

// A range of registers that `save` and `restore` move together.
struct File {
  int first, count;
};

struct Graph {
  std::vector<Node> nodes;
  int start, terminal;
  std::vector<Property> properties;
  std::vector<File> files;
  // One letter a value: i for an integer, a for an array. A run starts with its parameters on the
  // stack and ends with its results there.
  std::string registers, parameters, results;
};

// What the stack holds on entry to each node.
struct StackShapes {
  std::vector<std::string> kinds;
  std::vector<bool> reachable;
};

// Proves that running the graph is memory-safe, or throws InvalidGraph: every number is in range,
// the stack has one shape at each node, and no integer is ever used as an array.
StackShapes verify(const Graph& graph);

// Changes the kinds on the stack as the instruction does, or throws InvalidGraph.
void apply_signature(const Graph& graph, const Instruction& instruction, std::string& stack);

// `read(property, site)` gives a property's value. Parts that short-circuiting skips are not read.
template <class Read>
bool holds(const Predicate& predicate, const Read& read) {
  const auto part_holds = [&](const Predicate& part) { return holds(part, read); };
  switch (predicate.kind) {
    case Predicate::Kind::all:
      return std::all_of(predicate.parts.begin(), predicate.parts.end(), part_holds);
    case Predicate::Kind::any:
      return std::any_of(predicate.parts.begin(), predicate.parts.end(), part_holds);
    case Predicate::Kind::negation:
      return !part_holds(predicate.parts[0]);
    case Predicate::Kind::compare:
      break;
  }
  const auto value = [&](const Operand& operand) {
    return operand.constant ? operand.value : read(operand.value, predicate.site);
  };
  const Value left = value(predicate.left), right = value(predicate.right);
  switch (predicate.relation) {
#define X(name, op, ...) \
  case Relation::name:   \
    return left op right;
    ALGOLEARN_RELATIONS(X)
#undef X
  }
  return false;
}

// The node that the predicates of `node` lead to.
template <class Read>
int successor_of(const Node& node, const Read& read) {
  for (std::size_t i = 0; i + 1 < node.edges.size(); ++i) {
    if (holds(node.edges[i].predicate, read)) return node.edges[i].target;
  }
  return node.edges.back().target;
}

}  // namespace algolearn
