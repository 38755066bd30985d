#include "assembler.hpp"

namespace algolearn {
namespace {

const Object kEmptyList{nullptr, 0, Type::list, true, true};

// What a register holds before its first assignment.
Word initial_value(char kind) {
  if (is_plain(kind)) return 0;
  return (kind == 'a' ? Value(&kEmptyList) : Value::small(0)).bits();
}

}  // namespace

Assembler::Assembler(const Graph& graph) : labels_(graph.nodes.size(), -1) {
  code_.blocks.emplace_back();
  for (const char kind : graph.registers) new_slot(kind);
  code_.features = static_cast<Slot>(code_.slots.size());
  for (const Property& property : graph.properties) {
    if (property.feature) new_slot('i');
  }
  code_.width = static_cast<Slot>(code_.slots.size()) - code_.features;
}

Slot Assembler::new_slot(char kind) {
  const auto slot = static_cast<Slot>(code_.slots.size());
  code_.slots.push_back(initial_value(kind));
  if (!is_plain(kind)) code_.references.push_back(slot);
  return slot;
}

// The collector must know what a slot holds, so plain integers and Values never share one.
Slot Assembler::stack_slot(std::size_t position, char kind) {
  const auto [entry, added] = stack_.try_emplace({position, is_plain(kind)});
  if (added) entry->second = new_slot(kind);
  return entry->second;
}

Slot Assembler::constant(Word word) {
  const auto [entry, added] = constants_.try_emplace(word);
  if (added) {
    entry->second = new_slot('i');
    code_.slots.back() = word;
  }
  return entry->second;
}

Slot Assembler::temporary(char kind) {
  Pool& pool = is_plain(kind) ? plain_ : values_;
  if (pool.used == pool.slots.size()) pool.slots.push_back(new_slot(kind));
  return pool.slots[pool.used++];
}

bool Assembler::is_temporary(Slot slot) const {
  return std::ranges::binary_search(plain_.slots, slot) ||
         std::ranges::binary_search(values_.slots, slot);
}

Assembler::Label Assembler::label() {
  labels_.push_back(-1);
  return static_cast<Label>(labels_.size() - 1);
}

void Assembler::end_block() {
  if (!block().empty()) code_.blocks.emplace_back();
}

void Assembler::bind(Label label) {
  end_block();
  labels_[label] = static_cast<int>(code_.blocks.size() - 1);
}

void Assembler::begin_recovery(Slot slot, Word value) {
  end_block();
  recovery_ = {label(), slot, value};
}

void Assembler::end_recovery() {
  bind(recovery_->block);
  recovery_.reset();
}

Op& Assembler::open_op(std::size_t moves) {
  if (block().empty() || block().back().kind != OpKind::next ||
      block().back().moves.size() + moves > kMovesPerOp) {
    block().emplace_back();
  }
  Op& op = block().back();
  op.node = node_;
  op.recovery = recovery_;
  return op;
}

void Assembler::emit(OpKind kind, int site, Slot result, Address left, Address right) {
  Op& op = open_op(0);
  op.kind = kind;
  op.result = result;
  op.left = left;
  op.right = right;
  op.site = site;
  if (kind == OpKind::store_cell) fuse_swap();
}

void Assembler::emit_jump(OpKind kind, int site, Label target, Address left, Address right) {
  emit(kind, site, 0, left, right);
  block().back().target = target;
  end_block();
}

void Assembler::emit_call(int site, Slot result, std::size_t function,
                          std::span<const Slot> operands) {
  emit(OpKind::call, site, result,
       {static_cast<Slot>(function), static_cast<Slot>(operands.size())},
       {static_cast<Slot>(code_.operands.size())});
  code_.operands.insert(code_.operands.end(), operands.begin(), operands.end());
}

void Assembler::emit_halt(Slot answer) {
  emit(OpKind::halt, 0, 0, {answer});
  end_block();
}

void Assembler::move(Slot to, Slot from, std::int32_t offset, int site) {
  if (offset == 0 && to == from) return;
  if (offset == 0 && !block().empty() && is_temporary(from) && block().back().result == from) {
    block().back().result = to;
    return;
  }
  Op& op = open_op(1);
  op.moves.push_back({to, from, offset});
  op.move_sites.push_back(site);
}

// t = p; p = q; q = t, for cells p and q and a temporary t, becomes one op.
void Assembler::fuse_swap() {
  if (block().size() < 3) return;
  Op* const op = &block()[block().size() - 3];
  if (op[0].kind != OpKind::load_cell || op[1].kind != OpKind::copy_cell || !op[1].moves.empty() ||
      !op[2].moves.empty() || op[0].site != op[1].site || !is_temporary(op[0].result) ||
      op[0].result != op[2].right.slot || op[0].left != op[1].left || op[1].right != op[2].left) {
    return;
  }
  op[0].kind = OpKind::swap_cells;
  op[0].right = op[1].right;
  op[0].result = 0;
  block().resize(block().size() - 2);
}

Code Assembler::finish(const Graph& graph, const StackKinds& kinds,
                       const std::vector<Label>& choosers, Label observer) && {
  for (Block& ops : code_.blocks) {
    for (Op& op : ops) {
      if (op.target >= 0) op.target = labels_[op.target];
      if (op.recovery) op.recovery->block = labels_[op.recovery->block];
    }
  }
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    code_.entries.push_back(labels_[node]);
    code_.choosers.push_back(choosers[node] < 0 ? -1 : labels_[choosers[node]]);
  }
  code_.observer = labels_[observer];
  code_.parameter_kinds = kinds[graph.start];
  for (std::size_t i = 0; i < graph.parameters.size(); ++i) {
    code_.parameters.push_back(stack_slot(i, kinds[graph.start][i]));
  }
  for (std::size_t i = 0; i < graph.results.size(); ++i) {
    code_.results.push_back(stack_slot(i, graph.results[i]));
  }
  return std::move(code_);
}

}  // namespace algolearn
