// A computation graph (thesis, Definition 2.1.7), as the machine receives it.
//
// An instruction means the same for operands of any type. A register has a kind, which says how
// its value is held: as a plain integer (i), a plain truth value (b), a list whose cells are plain
// integers (a), or any Value (v). Kinds only buy speed. The machine converts between them where it
// must, and a value that does not suit its register is a fault, never another value.
#pragma once

#include <stdexcept>
#include <string>

#include "library.hpp"

// X(name) for each instruction that is not a call of the library.
// clang-format off
#define ALGOLEARN_INSTRUCTIONS(X)                                            \
  X(push)    /* the constant with this number */                             \
  X(pop)                                                                     \
  X(load)    /* this register */                                             \
  X(store)                                                                   \
  X(require) /* pops a value, and fails with this cause if it is false */    \
  X(depth)   /* pushes the number of saved register files */                 \
  X(save)    /* this register file, whose registers then start afresh */     \
  X(restore)                                                                 \
  X(read)    /* in a predicate: pushes this property */

// X(name, operator, the relation that holds otherwise, the relation with its operands swapped)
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

enum class Opcode : std::uint8_t {
#define X(name) name,
  ALGOLEARN_INSTRUCTIONS(X)
#undef X
      call  // The library's function with this number.
};

struct Instruction {
  Opcode opcode;
  std::int64_t argument;
  int operands;  // Of a call.
  int site;
};
using Instructions = std::vector<Instruction>;

// A value read from memory by pure instructions (Definition 2.1.3).
struct Property {
  Instructions code;
  bool feature;  // Whether traces have a column for it.
  bool total;    // Whether a predicate reads it as traces show it: a number, and 0 if it fails.
  bool real;     // Whether traces show it as a float.
};

enum class Relation : std::uint8_t {
#define X(name, ...) name,
  ALGOLEARN_RELATIONS(X)
#undef X
};

struct Predicate {
  enum class Form : std::uint8_t { compare, all, any, negation };
  Form form = Form::compare;
  Relation relation = Relation::eq;
  Instructions left, right;
  int site = 0;
  std::vector<Predicate> parts;
};

struct Edge {
  int target;
  Predicate predicate;
};

struct Node {
  std::int64_t label;  // The state's number in traces.
  Instructions code;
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
  int start = 0, terminal = 0;
  std::vector<Property> properties;
  std::vector<File> files;
  // A kind for each. A run starts with its parameters on the stack and ends with its results there.
  std::string registers, parameters, results;
  std::vector<Value> constants;
  Heap pool;  // Holds the constants.
};

constexpr bool is_plain(char kind) { return kind == 'i' || kind == 'b'; }
inline char kind_of(Value constant) {
  if (constant.is_boolean()) return 'b';
  return constant.is(Type::integer) ? 'i' : 'v';
}

// The kinds on the stack on entry to each node.
using StackKinds = std::vector<std::string>;

// Proves that running the graph is memory-safe, or throws InvalidGraph: every number is in range,
// and the stack has one height at each node.
StackKinds verify(const Graph& graph);

// The kind of what the function gives for operands of these kinds.
char result_kind(const Function& function, std::string_view operands);

}  // namespace algolearn
