// Register code: what a graph is lowered to, and what the interpreter runs.
//
// The stack has one shape at each node, so each of its entries gets a fixed slot beside the
// registers, temporaries and constants. An op then names its operands directly.
#pragma once

#include <string>
#include <vector>

#include "graph.hpp"

// X(name) for each op but the comparisons. `left`, `right` and `result` are the op's fields.
// clang-format off
#define ALGOLEARN_OPS(X)                                                     \
  X(next)       /* nothing but its moves */                                  \
  X(load_cell)  /* result = cell left */                                     \
  X(store_cell) /* cell left = right */                                      \
  X(copy_cell)  /* cell left = cell right */                                 \
  X(swap_cells)                                                              \
  ALGOLEARN_BINARY(X) ALGOLEARN_UNARY(X)                                     \
  X(shift)      /* result = left // 2 ** right.offset */                     \
  X(mask)       /* result = left & right */                                  \
  X(observe)    /* result = property left.slot, or 0 if it fails */          \
  X(smallest) X(largest) X(allocate) X(require) X(depth) X(save) X(restore)  \
  X(jump)                                                                    \
  X(tick)       /* a step of a cycle that holds no counted state */          \
  X(visit)      /* counts a state that has no comparison to do it */         \
  X(halt)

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

// The op that jumps if the relation holds between operands of which the first `cells` are cells.
constexpr OpKind comparison(Relation relation, int cells, bool counts) {
  return static_cast<OpKind>(static_cast<int>(OpKind::first_comparison) +
                             static_cast<int>(relation) * 6 + cells * 2 + counts);
}

using Slot = std::uint32_t;

// A slot, or as a cell, array[slot + offset].
struct Place {
  Slot slot = 0, array = 0;
  std::int32_t offset = 0;
  bool operator==(const Place&) const = default;
};

// to = from + offset. Most assignments have this form, so they ride in front of the next op and
// cost no dispatch of their own.
struct Move {
  Slot to = 0, from = 0;
  std::int32_t offset = 0;
};
inline constexpr int kMovesPerOp = 2;

struct alignas(64) Op {
  const void* handler = nullptr;
  std::int32_t jump = 0;  // In bytes, from this op.
  Slot result = 0;
  Place left, right;
  Move moves[kMovesPerOp];  // Those in use stand last.
};

// At this site, a cell that is out of range reads as 0.
inline constexpr int kForgivingSite = -1;

// What only the slow paths need to know of an op.
struct OpInfo {
  OpKind kind = OpKind::next;
  int moves = 0;
  int node = 0;
  int site = 0;
  int move_sites[kMovesPerOp] = {};
  std::string stack;  // For `allocate`: the kinds of the stack below its operands.
};

// Which states a run counts, and so can pause at.
enum class Counting { decisions, states };

struct Code {
  std::vector<Op> ops;
  std::vector<OpInfo> info;
  std::vector<int> entries;  // The first op of each node at which a run can start or resume.
  std::vector<Value> slots;  // Initial values: zeros and the constants.
  Slot stack = 0;            // The slot of the bottom of the stack.
};

// The graph must have passed `verify`, which gave the shapes.
Code lower(const Graph& graph, const StackShapes& shapes, Counting counting);

// Where the interpreter enters an op of this kind that has this many moves.
const void* handler_for(OpKind kind, int moves);

}  // namespace algolearn
