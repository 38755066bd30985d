#include "assembler.hpp"

#include "limits.hpp"

namespace algolearn {

Assembler::Assembler(std::size_t registers, std::size_t labels) : labels_(labels, -1) {
  code_.stack = static_cast<Slot>(registers);
  code_.slots.resize(registers + kMaxNesting);
}

Slot Assembler::constant(Value value) {
  const auto [entry, added] = constants_.emplace(value, static_cast<Slot>(code_.slots.size()));
  if (added) code_.slots.push_back(value);
  return entry->second;
}

Slot Assembler::temporary() {
  if (temporaries_used_ == temporaries_.size()) {
    temporaries_.push_back(static_cast<Slot>(code_.slots.size()));
    code_.slots.push_back(0);
  }
  return temporaries_[temporaries_used_++];
}

bool Assembler::is_temporary(Slot slot) const {
  return std::binary_search(temporaries_.begin(), temporaries_.end(), slot);
}

Assembler::Label Assembler::label() {
  labels_.push_back(-1);
  return static_cast<Label>(labels_.size() - 1);
}

void Assembler::bind(Label label) {
  last_label_ = code_.ops.size();
  labels_[label] = static_cast<int>(last_label_);
}

void Assembler::emit(OpKind kind, int site, Slot result, Place left, Place right) {
  if (!straight(1) || code_.info.back().kind != OpKind::next) {
    code_.ops.emplace_back();
    code_.info.emplace_back();
  }
  Op& op = code_.ops.back();
  op.result = result;
  op.left = left;
  op.right = right;
  OpInfo& info = code_.info.back();
  info.kind = kind;
  info.node = node_;
  info.site = site;
  if (kind == OpKind::store_cell) fuse_swap();
}

void Assembler::emit_jump(OpKind kind, int site, Label target, Place left, Place right) {
  emit(kind, site, 0, left, right);
  jumps_.emplace_back(code_.ops.size() - 1, target);
}

void Assembler::emit_allocation(int site, Slot result, Place fill, Place length,
                                std::string stack) {
  emit(OpKind::allocate, site, result, fill, length);
  code_.info.back().stack = std::move(stack);
}

void Assembler::move(Slot to, Slot from, std::int32_t offset, int site) {
  if (offset == 0 && to == from) return;
  if (offset == 0 && straight(1) && is_temporary(from) && code_.ops.back().result == from) {
    code_.ops.back().result = to;
    return;
  }
  if (!straight(1) || code_.info.back().kind != OpKind::next ||
      code_.info.back().moves == kMovesPerOp) {
    code_.ops.emplace_back();
    code_.info.emplace_back().node = node_;
  }
  Op& op = code_.ops.back();
  OpInfo& info = code_.info.back();
  std::shift_left(op.moves, op.moves + kMovesPerOp, 1);
  std::shift_left(info.move_sites, info.move_sites + kMovesPerOp, 1);
  op.moves[kMovesPerOp - 1] = {to, from, offset};
  info.move_sites[kMovesPerOp - 1] = site;
  ++info.moves;
}

// t = p; p = q; q = t, for cells p and q and a temporary t, becomes one op.
void Assembler::fuse_swap() {
  if (!straight(3)) return;
  const std::size_t first = code_.ops.size() - 3;
  Op* op = &code_.ops[first];
  OpInfo* info = &code_.info[first];
  if (info[0].kind != OpKind::load_cell || info[1].kind != OpKind::copy_cell ||
      info[1].moves + info[2].moves > 0 || info[0].site != info[1].site ||
      !is_temporary(op[0].result) || op[0].result != op[2].right.slot || op[0].left != op[1].left ||
      op[1].right != op[2].left) {
    return;
  }
  info[0].kind = OpKind::swap_cells;
  op[0].right = op[1].right;
  op[0].result = 0;
  code_.ops.resize(first + 1);
  code_.info.resize(first + 1);
}

Code Assembler::finish(std::size_t entries) && {
  for (const auto& [position, label] : jumps_) {
    const std::int64_t distance = labels_[label] - static_cast<std::int64_t>(position);
    code_.ops[position].jump = static_cast<std::int32_t>(distance * std::int64_t{sizeof(Op)});
  }
  for (std::size_t i = 0; i < code_.ops.size(); ++i) {
    code_.ops[i].handler = handler_for(code_.info[i].kind, code_.info[i].moves);
  }
  code_.entries.assign(labels_.begin(), labels_.begin() + static_cast<std::ptrdiff_t>(entries));
  return std::move(code_);
}

}  // namespace algolearn
