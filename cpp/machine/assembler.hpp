// Hands out slots, collects ops into basic blocks, and fuses neighbours.
#pragma once

#include <map>

#include "code.hpp"

namespace algolearn {

class Assembler {
 public:
  using Label = int;

  // There is a slot for each register and feature, and a label with each node's number.
  explicit Assembler(const Graph& graph);

  Slot feature_slot(int column) const { return code_.features + column; }
  Slot stack_slot(std::size_t position, char kind);
  Slot constant(Word word);
  // A slot that is written once and read once, until `release_temporaries`.
  Slot temporary(char kind);
  void release_temporaries() { plain_.used = values_.used = 0; }
  // Later temporaries get new slots.
  void retire_temporaries() { plain_ = values_ = {}; }

  Label label();
  void bind(Label label);
  bool bound(Label label) const { return labels_[label] >= 0; }

  // Ops belong to this node from now on.
  void enter(int node) { node_ = node; }
  // Until `end_recovery`, a fault sets the slot to the value and skips to there.
  void begin_recovery(Slot slot, Word value);
  void end_recovery();

  void emit(OpKind kind, int site, Slot result = 0, Address left = {}, Address right = {});
  void emit_jump(OpKind kind, int site, Label target, Address left = {}, Address right = {});
  void emit_call(int site, Slot result, std::size_t function, std::span<const Slot> operands);
  void emit_halt(Slot answer = 0);
  void move(Slot to, Slot from, std::int32_t offset, int site);

  // A chooser of -1 is none.
  Code finish(const Graph& graph, const StackKinds& kinds, const std::vector<Label>& choosers,
              Label observer) &&;

 private:
  struct Pool {
    std::vector<Slot> slots;
    std::size_t used = 0;
  };

  Slot new_slot(char kind);
  Block& block() { return code_.blocks.back(); }
  void end_block();
  // The last op if it has only moves so far, and room for this many more. Otherwise a new one.
  Op& open_op(std::size_t moves);
  bool is_temporary(Slot slot) const;
  void fuse_swap();

  Code code_;
  std::map<Word, Slot> constants_;
  std::map<std::pair<std::size_t, bool>, Slot> stack_;
  Pool plain_, values_;
  std::vector<int> labels_;
  std::optional<Recovery> recovery_;
  int node_ = 0;
};

}  // namespace algolearn
