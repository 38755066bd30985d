#include "translator.hpp"

#include <bit>

namespace algolearn {
namespace {

constexpr Relation kOpposite[] = {
#define X(name, op, opposite, swapped) Relation::opposite,
    ALGOLEARN_RELATIONS(X)
#undef X
};
constexpr Relation kSwapped[] = {
#define X(name, op, opposite, swapped) Relation::swapped,
    ALGOLEARN_RELATIONS(X)
#undef X
};

bool fits_offset(const std::optional<Value>& constant) {
  return constant && *constant > -(1 << 30) && *constant < 1 << 30;
}

bool is_power_of_two(const std::optional<Value>& constant) {
  return constant && *constant > 0 && std::has_single_bit(static_cast<std::uint64_t>(*constant));
}

// Whether the only failure to forgive is a bad index in the last instruction. Overflow in a sum or
// a product still stops the run: forgiving it would slow every such comparison.
bool fails_only_at_its_cell(const Property& property) {
  using enum Opcode;
  const auto& code = property.code;
  for (std::size_t i = 0; i < code.size(); ++i) {
    const Opcode opcode = code[i].opcode;
    if (opcode == require || opcode == smallest || opcode == largest) return false;
    if (opcode == load_cell && i + 1 < code.size()) return false;
    if ((opcode == divide || opcode == modulo) &&
        (code[i - 1].opcode != push || code[i - 1].argument == 0)) {
      return false;
    }
  }
  return true;
}

}  // namespace

void Translator::start(const std::string& kinds) {
  out_.release_temporaries();
  kinds_ = kinds;
  stack_.clear();
  for (std::size_t i = 0; i < kinds.size(); ++i) push(out_.stack_slot(i));
}

// An entry only ever reads the slots of its own position and those above, so going upwards never
// overwrites a slot that is still needed.
void Translator::settle() {
  for (std::size_t i = 0; i < stack_.size(); ++i) {
    assign(out_.stack_slot(i), stack_[i]);
    stack_[i] = {{out_.stack_slot(i)}};
  }
}

Translator::Entry Translator::pop() {
  const Entry entry = stack_.back();
  stack_.pop_back();
  return entry;
}

void Translator::assign(Slot slot, const Entry& entry) {
  if (entry.cell) {
    out_.emit(OpKind::load_cell, entry.site, slot, entry.place);
  } else {
    out_.move(slot, entry.place.slot, entry.place.offset, entry.site);
  }
}

void Translator::copy_to_temporary(Entry& entry) {
  const Slot slot = out_.temporary();
  assign(slot, entry);
  entry = {{slot}};
}

Place Translator::evaluate(Entry entry) {
  if (entry.cell || entry.place.offset != 0) copy_to_temporary(entry);
  return entry.place;
}

Translator::Entry Translator::pop_cell(int site) {
  Entry index = pop();
  if (index.cell) copy_to_temporary(index);
  return {{index.place.slot, pop().place.slot, index.place.offset}, true, site};
}

void Translator::protect(Slot first, Slot count) {
  const auto changes = [&](Slot slot) { return slot - first < count; };
  for (Entry& entry : stack_) {
    if (changes(entry.place.slot) || (entry.cell && changes(entry.place.array))) {
      copy_to_temporary(entry);
    }
  }
}

void Translator::compute(OpKind kind, int site, Place left, Place right) {
  const Slot result = out_.temporary();
  out_.emit(kind, site, result, left, right);
  push(result);
}

void Translator::binary(OpKind kind, int site) {
  Entry right = pop(), left = pop();
  if (kind == OpKind::add && left.constant) std::swap(left, right);
  const Place first = evaluate(left);
  if ((kind == OpKind::add || kind == OpKind::subtract) && fits_offset(right.constant)) {
    const Value offset = kind == OpKind::add ? *right.constant : -*right.constant;
    stack_.push_back({{first.slot, 0, static_cast<std::int32_t>(offset)}, false, site});
  } else if (kind == OpKind::divide && is_power_of_two(right.constant)) {
    const int bits = std::countr_zero(static_cast<std::uint64_t>(*right.constant));
    compute(OpKind::shift, site, first, {0, 0, bits});
  } else if (kind == OpKind::modulo && is_power_of_two(right.constant)) {
    compute(OpKind::mask, site, first, {out_.constant(*right.constant - 1)});
  } else {
    compute(kind, site, first, evaluate(right));
  }
}

void Translator::store_cell(int site) {
  const Place cell = pop_cell(site).place;
  const Entry value = pop();
  // Any two cells may be the same one.
  for (Entry& entry : stack_) {
    if (entry.cell) copy_to_temporary(entry);
  }
  if (value.cell && value.site == site) {
    out_.emit(OpKind::copy_cell, site, 0, cell, value.place);
  } else {
    out_.emit(OpKind::store_cell, site, 0, cell, evaluate(value));
  }
}

// Allocation may move arrays, and finds those on the stack by their slots.
void Translator::allocate(int site) {
  settle();
  const Place length = pop().place, fill = pop().place;
  const Slot result = out_.temporary();
  out_.emit_allocation(site, result, fill, length, kinds_.substr(0, stack_.size()));
  push(result);
}

void Translator::translate(const Instruction& instruction) {
  const auto& [opcode, argument, site] = instruction;
  const auto number = static_cast<Slot>(argument);
  switch (opcode) {
    case Opcode::push:
      stack_.push_back({{out_.constant(argument)}, false, site, argument});
      break;
    case Opcode::pop:
      evaluate(pop());  // It may fail.
      break;
    case Opcode::load:
      push(number);
      break;
    case Opcode::store: {
      const Entry value = pop();
      protect(number, 1);
      assign(number, value);
      break;
    }
#define X(name)                 \
  case Opcode::name:            \
    binary(OpKind::name, site); \
    break;
      ALGOLEARN_BINARY(X)
#undef X
#define X(name)                                   \
  case Opcode::name:                              \
    compute(OpKind::name, site, evaluate(pop())); \
    break;
      ALGOLEARN_UNARY(X)
      X(smallest)
      X(largest)
#undef X
    case Opcode::load_cell:
      stack_.push_back(pop_cell(site));
      break;
    case Opcode::store_cell:
      store_cell(site);
      break;
    case Opcode::allocate:
      allocate(site);
      break;
    case Opcode::require:
      out_.emit(OpKind::require, site, 0, evaluate(pop()), {number});
      break;
    case Opcode::depth:
      compute(OpKind::depth, site);
      break;
    case Opcode::save:
    case Opcode::restore: {
      const auto first = static_cast<Slot>(graph_.files[number].first);
      const auto count = static_cast<Slot>(graph_.files[number].count);
      protect(first, count);
      out_.emit(opcode == Opcode::save ? OpKind::save : OpKind::restore, site, 0, {first, count},
                {number});
      break;
    }
  }
  apply_signature(graph_, instruction, kinds_);
}

void Translator::push_operand(const Operand& operand, int site) {
  // A property has the whole height of the stack to itself.
  kinds_.clear();
  if (operand.constant) return translate({Opcode::push, operand.value, site});
  const Property& property = graph_.properties[operand.value];
  if (property.total && !(site == kForgivingSite && fails_only_at_its_cell(property))) {
    return compute(OpKind::observe, site, {static_cast<Slot>(operand.value)});
  }
  for (const Instruction& instruction : property.code) {
    translate({instruction.opcode, instruction.argument, site});
  }
}

void Translator::compare(const Predicate& predicate, bool outcome, Assembler::Label target,
                         bool counts) {
  const auto total = [&](const Operand& operand) {
    return operand.constant || graph_.properties[operand.value].total;
  };
  const int site =
      total(predicate.left) && total(predicate.right) ? kForgivingSite : predicate.site;
  push_operand(predicate.left, site);
  push_operand(predicate.right, site);
  Entry right = pop(), left = pop();
  Relation relation = predicate.relation;
  if (!outcome) relation = kOpposite[static_cast<int>(relation)];
  if (right.cell && !left.cell) {
    std::swap(left, right);
    relation = kSwapped[static_cast<int>(relation)];
  }
  const Place first = left.cell ? left.place : evaluate(left);
  const Place second = right.cell ? right.place : evaluate(right);
  out_.emit_jump(comparison(relation, left.cell + right.cell, counts), site, target, first, second);
}

}  // namespace algolearn
