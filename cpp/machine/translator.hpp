// Turns stack instructions into register ops, by running them on a stack of unevaluated operands.
// Where the kinds of the operands allow it, a call of the library becomes an op on plain integers.
#pragma once

#include "assembler.hpp"

namespace algolearn {

class Translator {
 public:
  Translator(const Graph& graph, Assembler& assembler) : graph_(graph), out_(assembler) {}

  // Begins with a stack of these kinds, each entry in its own slot.
  void start(const std::string& kinds);
  void translate(const Instruction& instruction);
  // Puts each entry of the stack into its own slot, in these kinds, as a jump requires.
  void settle(const std::string& kinds, int site);
  // Jumps to the target if the comparison comes out as `outcome`.
  void compare(const Predicate& predicate, bool outcome, Assembler::Label target, bool counts);
  // Writes a property to the slot, as traces show it.
  void observe(const Property& property, Slot slot);

 private:
  // The value of address.slot + address.offset, or of the cell at that index.
  struct Entry {
    Address address;
    char kind;
    bool cell = false;
    int site = 0;
    std::optional<Value> constant = std::nullopt;
  };

  Entry pop();
  Entry constant(Value value);
  void assign(Slot slot, const Entry& entry);
  void copy_to_temporary(Entry& entry);
  Address evaluate(Entry entry);
  Entry compute(OpKind op, char kind, int site, Address left = {}, Address right = {});
  Entry convert(Entry entry, char kind, int site);
  Entry as_index(Entry entry, int site);
  Entry cell_of(Entry list, Entry index, int site);
  // Evaluates the entries that a change to these slots, or to any cell, would spoil.
  void protect(Slot first, Slot count);
  void protect_cells();

  void call(std::size_t function, int count, int site);
  void call(std::string_view function, int count, int site);
  void count_state(int site);
  void call_library(std::size_t function, std::span<const Entry> operands, int site);
  Entry binary(OpKind op, char kind, Entry left, Entry right, int site);
  void store_cell(Entry value, Entry list, Entry index, int site);
  Entry observed(const Property& property);

  const Graph& graph_;
  Assembler& out_;
  std::vector<Entry> stack_;
  bool uncounted_ = false;  // Whether the comparison under way has yet to count its state.
};

}  // namespace algolearn
