#include "profile.hpp"

namespace algolearn {
namespace {

// How many of the op's addresses, the left first, are cells.
int cells_of(OpKind kind) {
  if (kind >= OpKind::first_comparison) return Comparison::of(kind).cells;
  if (kind == OpKind::copy_cell || kind == OpKind::swap_cells) return 2;
  return kind == OpKind::load_cell || kind == OpKind::store_cell;
}

}  // namespace

Shapes shape_of(Value value) {
  if (value.is_object() && value.is(Type::integer)) return kLargeInteger;
  if (value.is(Type::list) && value.object().raw) return kRawList;
  return 1 << static_cast<int>(value.type());
}

void OpProfile::before(const Op& op, const Code& code, const Word* slots) {
  using enum OpKind;
  ++runs;
  const int cells = cells_of(op.kind);
  if (cells > 0) negative |= slots[op.left.slot] < -op.left.offset;
  if (cells > 1) negative |= slots[op.right.slot] < -op.right.offset;
  if (op.kind == item) negative |= slots[op.right.slot] < 0;
  if (op.kind == item || (op.kind >= to_integer && op.kind <= to_list)) {
    operands[0] |= shape_of(Value(slots[op.left.slot]));
  }
  if (op.kind != call) return;
  for (Slot i = 0; i < std::min<Slot>(op.left.array, kOperands); ++i) {
    const Value operand(slots[code.operands[op.right.slot + i]]);
    operands[i] |= shape_of(operand);
    if (i + 1 == op.left.array) negative |= operand.is_small() && operand.whole() < 0;
  }
}

void OpProfile::after(const Op& op, bool jumped, const Word* slots) {
  using enum OpKind;
  if (op.kind >= first_comparison) {
    jumps += jumped;
    ++outcomes[history][jumped];
    history = (2 * history + jumped) % kHistories;
  } else if (op.kind == call || op.kind == item || op.kind == box) {
    result |= shape_of(Value(slots[op.result]));
  }
}

std::int64_t OpProfile::mispredictions() const {
  std::int64_t count = 0;
  for (const auto& [fell_through, jumped] : outcomes) count += std::min(fell_through, jumped);
  return count;
}

}  // namespace algolearn
