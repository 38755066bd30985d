// Register code: what a graph is lowered to, and what a back end runs.
//
// The stack has one height at each node, so each of its entries gets a fixed slot beside the
// registers, temporaries and constants. An op then names its operands directly. Ops stand in basic
// blocks. None of them throws: one that fails ends the run with a Cause as its status.
#pragma once

#include <optional>

#include "graph.hpp"

// X(name) for each op but the comparisons. `left`, `right` and `result` are the op's fields. A cell
// is one of a list of plain integers.
// clang-format off
#define ALGOLEARN_OPS(X)                                                              \
  X(next)       /* nothing but its moves */                                           \
  X(load_cell)  /* result = cell left */                                              \
  X(store_cell) /* cell left = right */                                               \
  X(copy_cell)  /* cell left = cell right */                                          \
  X(swap_cells)                                                                       \
  X(length)                                                                           \
  ALGOLEARN_BINARY(X) ALGOLEARN_UNARY(X)                                              \
  X(halve)      /* result = left // 2 ** right.offset */                              \
  X(box)        /* result = the Value of the integer left */                          \
  X(to_integer) X(to_index) X(to_boolean) X(to_list) /* the other way, or a fault */  \
  X(call)       /* result = function left.slot of left.array operands from right.slot on */ \
  X(item)       /* result = left[right], for a Value and a plain integer */           \
  X(require)    /* fails with the cause right.slot if left is 0 */                    \
  X(depth)                                                                            \
  X(save) X(restore) /* the file right.slot: left.array slots from left.slot on */    \
  X(jump)                                                                             \
  X(tick)       /* a step of a cycle that holds no counted state */                   \
  X(visit)      /* counts a state that has no comparison to do it */                  \
  X(halt)       /* with the answer left.slot */

// X(name, operator, operands, counts) for the ops of one relation, in the order of `comparison`.
#define ALGOLEARN_COMPARISONS(X, name, op)                   \
  X(name, op, slot_slot, 0) X(name, op, slot_slot, 1)        \
  X(name, op, cell_slot, 0) X(name, op, cell_slot, 1)        \
  X(name, op, cell_cell, 0) X(name, op, cell_cell, 1)
// clang-format on

namespace algolearn {

enum class OpKind : std::uint8_t {
#define X(name) name,
  ALGOLEARN_OPS(X)
#undef X
      first_comparison
};

// The op that jumps if the relation holds between integers of which the first `cells` are cells.
constexpr OpKind comparison(Relation relation, int cells, bool counts) {
  return static_cast<OpKind>(static_cast<int>(OpKind::first_comparison) +
                             static_cast<int>(relation) * 6 + cells * 2 + counts);
}

struct Comparison {
  static constexpr Comparison of(OpKind kind) {
    const int number = static_cast<int>(kind) - static_cast<int>(OpKind::first_comparison);
    return {static_cast<Relation>(number / 6), number % 6 / 2, number % 2 == 1};
  }
  Relation relation;
  int cells;
  bool counts;
};

// The op that does a function's work on plain operands of these kinds, if there is one.
std::optional<OpKind> plain_op(const Function& function, std::string_view kinds);

using Slot = std::uint32_t;

// A slot, or as a cell, array[slot + offset].
struct Address {
  Slot slot = 0, array = 0;
  std::int32_t offset = 0;
  bool operator==(const Address&) const = default;
};

// to = from + offset. Most assignments have this form, so they ride in front of the next op and
// cost no dispatch of their own.
struct Move {
  Slot to = 0, from = 0;
  std::int32_t offset = 0;
};
inline constexpr int kMovesPerOp = 2;

// At this site, a cell that is out of range reads as 0.
inline constexpr int kForgivingSite = -1;

// What a fault does in place of ending the run: it sets a slot, and goes on at a block.
struct Recovery {
  int block;
  Slot slot;
  Word value;
};

struct Op {
  OpKind kind = OpKind::next;
  Slot result = 0;
  Address left, right;
  int target = -1;  // The block that it may jump to.
  std::vector<Move> moves;
  std::vector<int> move_sites;
  int node = 0, site = 0;
  std::optional<Recovery> recovery;
};

// Only a block's last op may jump. Otherwise the run goes on with the next block.
using Block = std::vector<Op>;

// Which states a run counts, and so can pause at.
enum class Counting { decisions, states };

// The interpreter gains from code that is repeated in place of a jump. A compiler needs to see
// where paths join.
enum class Target { interpreter, compiler };

struct Code {
  std::vector<Block> blocks;
  // For each node, the block at which a run starts or resumes there, and for a branching state, the
  // block that halts with the number of the edge that its predicates choose.
  std::vector<int> entries, choosers;
  int observer = 0;  // The block that writes the features to their slots, and halts.

  std::vector<Word> slots;       // Initial values. The registers come first.
  std::vector<Slot> references;  // The slots that hold Values, and so keep objects alive.
  std::vector<Slot> operands;    // Of all calls, one after another.
  std::vector<Slot> parameters, results;
  std::string parameter_kinds;
  Slot features = 0, width = 0;  // The first of so many. A real one is held as a Value.
};

// The graph must have passed `verify`, which gave the kinds.
Code lower(const Graph& graph, const StackKinds& kinds, Counting counting, Target target);

}  // namespace algolearn
