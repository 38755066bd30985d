// Collects ops, fuses neighbours, and resolves jumps.
#pragma once

#include <map>

#include "code.hpp"

namespace algolearn {

class Assembler {
 public:
  using Label = int;

  // The first `labels` labels exist from the start.
  Assembler(std::size_t registers, std::size_t labels);

  Slot stack_slot(std::size_t position) const { return code_.stack + static_cast<Slot>(position); }
  Slot constant(Value value);
  // A slot that is written once and read once, until `release_temporaries`.
  Slot temporary();
  void release_temporaries() { temporaries_used_ = 0; }

  Label label();
  void bind(Label label);
  bool bound(Label label) const { return labels_[label] >= 0; }

  // Ops belong to this node from now on.
  void enter(int node) { node_ = node; }
  void emit(OpKind kind, int site, Slot result = 0, Place left = {}, Place right = {});
  void emit_jump(OpKind kind, int site, Label target, Place left = {}, Place right = {});
  void emit_allocation(int site, Slot result, Place fill, Place length, std::string stack);
  void move(Slot to, Slot from, std::int32_t offset, int site);

  // The first `entries` labels become the code's entries.
  Code finish(std::size_t entries) &&;

 private:
  // Whether no jump can land between the last `count` ops, or after them.
  bool straight(std::size_t count) const { return code_.ops.size() >= last_label_ + count; }
  bool is_temporary(Slot slot) const;
  void fuse_swap();

  Code code_;
  std::map<Value, Slot> constants_;
  std::vector<Slot> temporaries_;
  std::size_t temporaries_used_ = 0;
  std::vector<int> labels_;
  std::vector<std::pair<std::size_t, Label>> jumps_;
  std::size_t last_label_ = 0;
  int node_ = 0;
};

}  // namespace algolearn
