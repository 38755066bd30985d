#include <iterator>

#include "graph.hpp"
#include "limits.hpp"

namespace algolearn {
namespace {

void check(bool condition, const char* problem) {
  if (!condition) throw InvalidGraph(problem);
}

template <class Sized>
bool within(std::int64_t index, const Sized& items) {
  return index >= 0 && index < std::ssize(items);
}

// Runs `checks`, and puts the place in front of any problem that they find.
template <class Checks>
void at(const char* what, std::int64_t number, const Checks& checks) {
  try {
    checks();
  } catch (const InvalidGraph& error) {
    throw InvalidGraph(std::string(what) + " " + std::to_string(number) + ": " + error.what());
  }
}

void check_argument(const Graph& graph, const Instruction& instruction) {
  check(within(static_cast<int>(instruction.opcode), kSignatures), "unknown instruction");
  const std::int64_t argument = instruction.argument;
  switch (signature(instruction.opcode).argument) {
    case Argument::reg:
      return check(within(argument, graph.registers), "no such register");
    case Argument::file:
      return check(within(argument, graph.files), "no such register file");
    case Argument::cause:
      return check(argument != 0 && within(argument, kCauseNames), "no such cause");
    case Argument::none:
      return check(argument == 0, "the instruction takes no argument");
    case Argument::constant:
      return;
  }
}

void check_property(const Graph& graph, const Property& property) {
  std::string stack;
  for (const Instruction& instruction : property.code) {
    check_argument(graph, instruction);
    check(signature(instruction.opcode).pure, "a property may not change memory");
    apply_signature(graph, instruction, stack);
  }
  check(stack == "i", "a property must leave exactly one integer on the stack");
}

// Returns the size of the code that the predicate stands for.
std::int64_t check_predicate(const Graph& graph, const Predicate& predicate, bool decision,
                             int level) {
  check(level <= kMaxNesting, "a predicate is nested too deeply");
  std::int64_t size = 1;
  if (predicate.kind != Predicate::Kind::compare) {
    check(predicate.kind == Predicate::Kind::negation ? predicate.parts.size() == 1
                                                      : !predicate.parts.empty(),
          "a predicate has the wrong number of parts");
    for (const Predicate& part : predicate.parts) {
      size += check_predicate(graph, part, decision, level + 1);
    }
    return size;
  }
  for (const Operand& operand : {predicate.left, predicate.right}) {
    if (operand.constant) continue;
    check(within(operand.value, graph.properties), "no such property");
    const Property& property = graph.properties[operand.value];
    check(property.feature || !decision, "a branching state may only test features");
    size += std::ssize(property.code);
  }
  return size;
}

std::int64_t check_node(const Graph& graph, const Node& node, bool terminal) {
  check(node.edges.empty() == terminal, "the terminal node, and no other, must lack a successor");
  check(node.edges.size() == 1 || node.code.empty(),
        "only a node with exactly one successor may have an operation");
  check(!node.decision || node.edges.size() > 1, "a branching state needs two successors");
  for (const Instruction& instruction : node.code) check_argument(graph, instruction);
  std::int64_t size = 1 + std::ssize(node.code);
  for (const Edge& edge : node.edges) {
    check(within(edge.target, graph.nodes), "an edge leads to no node");
    if (node.edges.size() > 1) size += check_predicate(graph, edge.predicate, node.decision, 1);
  }
  return size;
}

StackShapes trace_stack(const Graph& graph) {
  StackShapes shapes{std::vector<std::string>(graph.nodes.size()),
                     std::vector<bool>(graph.nodes.size())};
  shapes.kinds[graph.start] = graph.parameters;
  shapes.reachable[graph.start] = true;
  for (std::vector<int> pending{graph.start}; !pending.empty();) {
    const Node& node = graph.nodes[pending.back()];
    std::string stack = shapes.kinds[pending.back()];
    pending.pop_back();
    at("node", node.label, [&] {
      for (const Instruction& instruction : node.code) apply_signature(graph, instruction, stack);
      for (const Edge& edge : node.edges) {
        if (!shapes.reachable[edge.target]) {
          shapes.reachable[edge.target] = true;
          shapes.kinds[edge.target] = stack;
          pending.push_back(edge.target);
        }
        check(shapes.kinds[edge.target] == stack,
              "its successor is also reached with another stack");
      }
      check(!node.edges.empty() || stack == graph.results,
            "the stack does not hold the graph's results");
    });
  }
  return shapes;
}

}  // namespace

void apply_signature(const Graph& graph, const Instruction& instruction, std::string& stack) {
  const Signature& effect = signature(instruction.opcode);
  const auto kind = [&](char letter) {
    return letter == 'r' ? graph.registers[instruction.argument] : letter;
  };
  for (auto letter = effect.pops.rbegin(); letter != effect.pops.rend(); ++letter) {
    check(!stack.empty(), "an instruction pops an empty stack");
    check(*letter == '*' || kind(*letter) == stack.back(),
          "an instruction takes an array for an integer, or an integer for an array");
    stack.pop_back();
  }
  for (char letter : effect.pushes) stack.push_back(kind(letter));
  check(std::ssize(stack) <= kMaxNesting, "the stack grows too deep");
}

StackShapes verify(const Graph& graph) {
  check(within(graph.start, graph.nodes) && within(graph.terminal, graph.nodes),
        "the start or the terminal is not a node");
  check((graph.registers + graph.parameters + graph.results).find_first_not_of("ia") ==
            std::string::npos,
        "a value is neither an integer nor an array");
  check(std::ssize(graph.parameters) <= kMaxNesting, "there are too many parameters");
  for (const File& file : graph.files) {
    check(file.first >= 0 && file.count >= 0 &&
              std::int64_t{file.first} + file.count <= std::ssize(graph.registers),
          "a register file reaches past the registers");
  }
  std::int64_t size = std::ssize(graph.registers);
  for (int i = 0; i < std::ssize(graph.properties); ++i) {
    at("property", i, [&] { check_property(graph, graph.properties[i]); });
    size += std::ssize(graph.properties[i].code);
  }
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const Node& node = graph.nodes[i];
    at("node", node.label, [&] { size += check_node(graph, node, i == graph.terminal); });
  }
  if (size > kMaxGraphSize) {
    throw InvalidGraph("the graph has more than " + std::to_string(kMaxGraphSize) +
                       " nodes, instructions and comparisons");
  }
  return trace_stack(graph);
}

}  // namespace algolearn
