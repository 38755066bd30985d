// Turns stack instructions into register ops, by running them on a stack of unevaluated operands.
#pragma once

#include <optional>

#include "assembler.hpp"

namespace algolearn {

class Translator {
 public:
  Translator(const Graph& graph, Assembler& assembler) : graph_(graph), out_(assembler) {}

  // Begins with a stack of these kinds, each entry in its own slot.
  void start(const std::string& kinds);
  void translate(const Instruction& instruction);
  // Puts each entry of the stack into its own slot, as a jump requires.
  void settle();
  // Jumps to the target if the comparison comes out as `outcome`.
  void compare(const Predicate& predicate, bool outcome, Assembler::Label target, bool counts);

 private:
  // The value of place.slot + place.offset, or of the cell at that index.
  struct Entry {
    Place place;
    bool cell = false;
    int site = 0;
    std::optional<Value> constant = std::nullopt;
  };

  Entry pop();
  void push(Slot slot) { stack_.push_back({{slot}}); }
  void push_operand(const Operand& operand, int site);
  void assign(Slot slot, const Entry& entry);
  void copy_to_temporary(Entry& entry);
  Place evaluate(Entry entry);
  Entry pop_cell(int site);
  // Evaluates the entries that a change to these slots would spoil.
  void protect(Slot first, Slot count);
  void compute(OpKind kind, int site, Place left = {}, Place right = {});
  void binary(OpKind kind, int site);
  void store_cell(int site);
  void allocate(int site);

  const Graph& graph_;
  Assembler& out_;
  std::vector<Entry> stack_;
  std::string kinds_;
};

}  // namespace algolearn
