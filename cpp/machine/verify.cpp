#include <iterator>

#include "code.hpp"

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
  const std::int64_t argument = instruction.argument;
  check(instruction.site >= 0, "no such site");
  switch (instruction.opcode) {
    case Opcode::push:
      return check(within(argument, graph.constants), "no such constant");
    case Opcode::load:
    case Opcode::store:
      return check(within(argument, graph.registers), "no such register");
    case Opcode::save:
    case Opcode::restore:
      return check(within(argument, graph.files), "no such register file");
    case Opcode::require:
      return check(argument != 0 && within(argument, kCauseNames), "no such cause");
    case Opcode::read:
      return check(within(argument, graph.properties), "no such property");
    case Opcode::pop:
    case Opcode::depth:
      return;
    case Opcode::call:
      check(within(argument, library()), "no such function");
      return check(library()[argument].least <= instruction.operands &&
                       instruction.operands <= library()[argument].most,
                   "a function has the wrong number of operands");
  }
  check(false, "unknown instruction");
}

// Changes the kinds on the stack as the instruction does.
void apply(const Graph& graph, const Instruction& instruction, std::string& stack) {
  const auto pop = [&](std::size_t count) {
    check(count <= stack.size(), "an instruction pops an empty stack");
    const std::string popped = stack.substr(stack.size() - count);
    stack.resize(stack.size() - count);
    return popped;
  };
  switch (instruction.opcode) {
    case Opcode::push:
      stack += kind_of(graph.constants[instruction.argument]);
      break;
    case Opcode::load:
      stack += graph.registers[instruction.argument];
      break;
    case Opcode::depth:
      stack += 'i';
      break;
    case Opcode::read:
      stack += 'v';  // Nothing that a predicate pushes outlasts it, so any kind will do.
      break;
    case Opcode::pop:
    case Opcode::store:
    case Opcode::require:
      pop(1);
      break;
    case Opcode::save:
    case Opcode::restore:
      break;
    case Opcode::call:
      const char kind = result_kind(library()[instruction.argument], pop(instruction.operands));
      if (kind != 'x') stack += kind;
  }
  check(std::ssize(stack) <= kMaxNesting, "the stack grows too deep");
}

bool is_pure(const Instruction& instruction) {
  using enum Opcode;
  const Opcode opcode = instruction.opcode;
  if (opcode == call) return library()[instruction.argument].effect == Effect::pure;
  return opcode != store && opcode != save && opcode != restore;
}

// Checks a property or the operand of a comparison, and returns the size of its code.
std::int64_t check_term(const Graph& graph, const Instructions& code) {
  std::string stack;
  std::int64_t size = std::ssize(code);
  for (const Instruction& instruction : code) {
    check_argument(graph, instruction);
    check(is_pure(instruction), "a property or a predicate may not change memory");
    apply(graph, instruction, stack);
    if (instruction.opcode == Opcode::read) {
      size += std::ssize(graph.properties[instruction.argument].code);
    }
  }
  check(stack.size() == 1, "a property or an operand must leave exactly one value on the stack");
  return size;
}

void check_no_read(const Instructions& code) {
  check(std::ranges::count(code, Opcode::read, &Instruction::opcode) == 0,
        "only a predicate may read a property");
}

// Returns the size of the code that the predicate stands for.
std::int64_t check_predicate(const Graph& graph, const Predicate& predicate, bool decision,
                             int level) {
  check(level <= kMaxNesting, "a predicate is nested too deeply");
  std::int64_t size = 1;
  if (predicate.form != Predicate::Form::compare) {
    check(predicate.form == Predicate::Form::negation ? predicate.parts.size() == 1
                                                      : !predicate.parts.empty(),
          "a predicate has the wrong number of parts");
    for (const Predicate& part : predicate.parts) {
      size += check_predicate(graph, part, decision, level + 1);
    }
    return size;
  }
  check(predicate.site >= 0, "no such site");
  for (const Instructions* operand : {&predicate.left, &predicate.right}) {
    size += check_term(graph, *operand);
    for (const Instruction& instruction : *operand) {
      const bool hidden =
          instruction.opcode == Opcode::read && !graph.properties[instruction.argument].feature;
      check(!decision || !(hidden || instruction.opcode == Opcode::load),
            "a branching state may only test features");
    }
  }
  return size;
}

std::int64_t check_node(const Graph& graph, const Node& node, bool terminal) {
  check(node.edges.empty() == terminal, "the terminal node, and no other, must lack a successor");
  check(node.edges.size() == 1 || node.code.empty(),
        "only a node with exactly one successor may have an operation");
  check(!node.decision || node.edges.size() > 1, "a branching state needs two successors");
  check_no_read(node.code);
  for (const Instruction& instruction : node.code) check_argument(graph, instruction);
  std::int64_t size = 1 + std::ssize(node.code);
  for (const Edge& edge : node.edges) {
    check(within(edge.target, graph.nodes), "an edge leads to no node");
    if (node.edges.size() > 1) size += check_predicate(graph, edge.predicate, node.decision, 1);
  }
  return size;
}

// Where paths bring different kinds to a node, the entry is a Value on all of them.
StackKinds trace_stack(const Graph& graph) {
  StackKinds kinds(graph.nodes.size());
  std::vector<bool> reached(graph.nodes.size());
  std::vector<int> pending;
  const auto arrive = [&](int node, const std::string& stack) {
    check(!reached[node] || kinds[node].size() == stack.size(),
          "its successor is also reached with another stack");
    std::string merged = stack;
    for (std::size_t i = 0; reached[node] && i < stack.size(); ++i) {
      if (kinds[node][i] != stack[i]) merged[i] = 'v';
    }
    if (!reached[node] || kinds[node] != merged) pending.push_back(node);
    reached[node] = true;
    kinds[node] = merged;
  };
  for (arrive(graph.start, graph.parameters); !pending.empty();) {
    const int index = pending.back();
    const Node& node = graph.nodes[index];
    pending.pop_back();
    at("node", node.label, [&] {
      std::string stack = kinds[index];
      for (const Instruction& instruction : node.code) apply(graph, instruction, stack);
      for (const Edge& edge : node.edges) arrive(edge.target, stack);
      check(!node.edges.empty() || stack.size() == graph.results.size(),
            "the stack does not hold the graph's results");
    });
    // A branch cannot convert on its way out, so it must agree with all its successors.
    if (!pending.empty()) continue;
    for (int other = 0; other < std::ssize(graph.nodes); ++other) {
      const std::vector<Edge>& edges = graph.nodes[other].edges;
      if (!reached[other] || edges.size() < 2) continue;
      for (const Edge& edge : edges) arrive(other, kinds[edge.target]);
    }
  }
  return kinds;
}

}  // namespace

char result_kind(const Function& function, std::string_view operands) {
  if (const auto op = plain_op(function, operands)) {
    const bool logical = op == OpKind::bit_and || op == OpKind::bit_or || op == OpKind::bit_xor;
    return logical && operands == "bb" ? 'b' : 'i';
  }
  if (function.name == "load_cell" && operands[0] == 'a') return 'i';
  return is_plain(function.result) || function.result == 'x' ? function.result : 'v';
}

StackKinds verify(const Graph& graph) {
  check(within(graph.start, graph.nodes) && within(graph.terminal, graph.nodes),
        "the start or the terminal is not a node");
  check((graph.registers + graph.parameters + graph.results).find_first_not_of("ibav") ==
            std::string::npos,
        "no such kind");
  check(std::ssize(graph.parameters) <= kMaxNesting, "there are too many parameters");
  for (const File& file : graph.files) {
    check(file.first >= 0 && file.count >= 0 &&
              std::int64_t{file.first} + file.count <= std::ssize(graph.registers),
          "a register file reaches past the registers");
  }
  std::int64_t size = std::ssize(graph.registers);
  for (int i = 0; i < std::ssize(graph.properties); ++i) {
    at("property", i, [&] {
      check_no_read(graph.properties[i].code);
      size += check_term(graph, graph.properties[i].code);
    });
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
