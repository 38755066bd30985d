#include "translator.hpp"

#include <utility>

namespace algolearn {
namespace {

struct RelationFacts {
  std::string_view symbol;
  Relation opposite, swapped;
};
constexpr RelationFacts kRelations[] = {
#define X(name, op, opposite, swapped) {#op, Relation::opposite, Relation::swapped},
    ALGOLEARN_RELATIONS(X)
#undef X
};
const RelationFacts& facts(Relation relation) { return kRelations[static_cast<int>(relation)]; }

bool fits_offset(const std::optional<Value>& constant) {
  return constant && constant->whole() > -(1 << 30) && constant->whole() < 1 << 30;
}

bool is_power_of_two(const std::optional<Value>& constant) {
  return constant && constant->whole() > 0 &&
         std::has_single_bit(static_cast<std::uint64_t>(constant->whole()));
}

// Whether the property is a plain register or constant, or a cell at one such plus a small offset.
// Nearly all features are, and the only fault that they can meet is a bad index.
bool is_direct(const Graph& graph, const Property& property) {
  std::string shape;
  for (const auto& [opcode, argument, operands, site] : property.code) {
    if (opcode == Opcode::load) {
      shape += graph.registers[argument];
    } else if (opcode == Opcode::push) {
      const Value value = graph.constants[argument];
      shape += value.is_whole() && fits_offset(value) ? 'c' : '?';
    } else if (opcode == Opcode::call) {
      const std::string_view name = library()[argument].name;
      shape += name == "add" || name == "subtract" ? '+' : name == "load_cell" ? ']' : '?';
    } else {
      return false;
    }
  }
  constexpr std::string_view kShapes[] = {"i", "b", "c", "ai]", "ac]", "aic+]"};
  return !property.real && std::ranges::count(kShapes, shape) > 0;
}

}  // namespace

std::optional<OpKind> plain_op(const Function& function, std::string_view kinds) {
  static const std::map<std::string_view, OpKind> kOps{
#define X(name) {#name, OpKind::name},
      ALGOLEARN_BINARY(X) ALGOLEARN_UNARY(X)
#undef X
  };
  if (function.name == "length" && kinds == "a") return OpKind::length;
  const auto found = kOps.find(function.name);
  if (found == kOps.end() || !std::ranges::all_of(kinds, is_plain)) return std::nullopt;
  // The smaller of True and 2 is True, not 1.
  const bool chooses = found->second == OpKind::minimum || found->second == OpKind::maximum;
  if (chooses && kinds != "ii") return std::nullopt;
  return found->second;
}

void Translator::start(const std::string& kinds) {
  out_.release_temporaries();
  stack_.clear();
  for (const char kind : kinds) stack_.push_back({{out_.stack_slot(stack_.size(), kind)}, kind});
}

// An entry only ever reads the slots of its own position and those above, so going upwards never
// overwrites a slot that is still needed.
void Translator::settle(const std::string& kinds, int site) {
  for (std::size_t i = 0; i < stack_.size(); ++i) {
    const Slot slot = out_.stack_slot(i, kinds[i]);
    assign(slot, convert(stack_[i], kinds[i], site));
    stack_[i] = {{slot}, kinds[i]};
  }
}

Translator::Entry Translator::pop() {
  const Entry entry = stack_.back();
  stack_.pop_back();
  return entry;
}

Translator::Entry Translator::constant(Value value) {
  const char kind = kind_of(value);
  return {{out_.constant(is_plain(kind) ? value.whole() : value.bits())}, kind, false, 0, value};
}

void Translator::assign(Slot slot, const Entry& entry) {
  if (entry.cell) {
    out_.emit(OpKind::load_cell, entry.site, slot, entry.address);
  } else {
    out_.move(slot, entry.address.slot, entry.address.offset, entry.site);
  }
}

void Translator::copy_to_temporary(Entry& entry) {
  const Slot slot = out_.temporary(entry.kind);
  assign(slot, entry);
  entry = {{slot}, entry.kind};
}

Address Translator::evaluate(Entry entry) {
  if (entry.cell || entry.address.offset != 0) copy_to_temporary(entry);
  return entry.address;
}

Translator::Entry Translator::compute(OpKind op, char kind, int site, Address left, Address right) {
  const Slot result = out_.temporary(kind);
  out_.emit(op, site, result, left, right);
  return {{result}, kind};
}

Translator::Entry Translator::convert(Entry entry, char kind, int site) {
  if (entry.kind == kind) return entry;
  if (kind != 'v') {
    const OpKind op = kind == 'i'   ? OpKind::to_integer
                      : kind == 'b' ? OpKind::to_boolean
                                    : OpKind::to_list;
    return compute(op, kind, site, evaluate(convert(entry, 'v', site)));
  }
  if (entry.constant) return {{out_.constant(entry.constant->bits())}, 'v'};
  if (entry.kind == 'i') return compute(OpKind::box, 'v', site, evaluate(entry));
  if (entry.kind == 'b') entry.address.offset = Value::kFalse;
  entry.kind = 'v';
  return entry;
}

Translator::Entry Translator::as_index(Entry entry, int site) {
  return is_plain(entry.kind) ? entry : compute(OpKind::to_index, 'i', site, evaluate(entry));
}

Translator::Entry Translator::cell_of(Entry list, Entry index, int site) {
  index = as_index(index, site);
  if (index.cell) copy_to_temporary(index);
  return {{index.address.slot, list.address.slot, index.address.offset}, 'i', true, site};
}

void Translator::protect(Slot first, Slot count) {
  const auto changes = [&](Slot slot) { return slot - first < count; };
  for (Entry& entry : stack_) {
    if (changes(entry.address.slot) || (entry.cell && changes(entry.address.array))) {
      copy_to_temporary(entry);
    }
  }
}

void Translator::protect_cells() {
  for (Entry& entry : stack_) {
    if (entry.cell) copy_to_temporary(entry);
  }
}

Translator::Entry Translator::binary(OpKind op, char kind, Entry left, Entry right, int site) {
  if (op == OpKind::add && left.constant) std::swap(left, right);
  const Address first = evaluate(left);
  if ((op == OpKind::add || op == OpKind::subtract) && fits_offset(right.constant)) {
    const auto offset = static_cast<std::int32_t>(right.constant->whole());
    return {{first.slot, 0, op == OpKind::add ? offset : -offset}, 'i', false, site};
  }
  if (op == OpKind::divide && is_power_of_two(right.constant)) {
    const int bits = std::countr_zero(static_cast<std::uint64_t>(right.constant->whole()));
    return compute(OpKind::halve, 'i', site, first, {0, 0, bits});
  }
  if (op == OpKind::modulo && is_power_of_two(right.constant)) {
    return compute(OpKind::bit_and, 'i', site, first, {out_.constant(right.constant->whole() - 1)});
  }
  return compute(op, kind, site, first, evaluate(right));
}

void Translator::store_cell(Entry value, Entry list, Entry index, int site) {
  const Address cell = cell_of(list, index, site).address;
  value = convert(value, 'i', site);
  protect_cells();
  if (value.cell && value.site == site) {
    out_.emit(OpKind::copy_cell, site, 0, cell, value.address);
  } else {
    out_.emit(OpKind::store_cell, site, 0, cell, evaluate(value));
  }
}

// A paused run resumes at the start of its node, and a call must not take its steps twice. So the
// state is counted ahead of any call.
void Translator::count_state(int site) {
  if (std::exchange(uncounted_, false)) out_.emit(OpKind::visit, site);
}

void Translator::call_library(std::size_t function, std::span<const Entry> operands, int site) {
  count_state(site);
  std::vector<Slot> slots;
  for (const Entry& operand : operands) slots.push_back(evaluate(convert(operand, 'v', site)).slot);
  if (library()[function].effect == Effect::mutates) protect_cells();
  const Entry result{{out_.temporary('v')}, 'v'};
  out_.emit_call(site, result.address.slot, function, slots);
  const char kind = library()[function].result;
  if (kind != 'x') stack_.push_back(is_plain(kind) ? convert(result, kind, site) : result);
}

void Translator::call(std::size_t number, int count, int site) {
  const Function& function = library()[number];
  const std::vector<Entry> x(stack_.end() - count, stack_.end());
  stack_.erase(stack_.end() - count, stack_.end());
  std::string kinds;
  for (const Entry& operand : x) kinds += operand.kind;
  if (const auto op = plain_op(function, kinds)) {
    const char kind = result_kind(function, kinds);
    stack_.push_back(count == 2 ? binary(*op, kind, x[0], x[1], site)
                                : compute(*op, kind, site, evaluate(x[0])));
  } else if (function.name == "load_cell" && kinds[0] == 'a') {
    stack_.push_back(cell_of(x[0], x[1], site));
  } else if (function.name == "load_cell" && kinds == "vi") {
    const Address container = evaluate(x[0]), index = evaluate(x[1]);
    stack_.push_back(compute(OpKind::item, 'v', site, container, index));
  } else if (function.name == "store_cell" && kinds[1] == 'a') {
    store_cell(x[0], x[1], x[2], site);
  } else {
    call_library(number, x, site);
  }
}

void Translator::call(std::string_view function, int count, int site) {
  call(function_number(function), count, site);
}

void Translator::translate(const Instruction& instruction) {
  const auto& [opcode, argument, operands, site] = instruction;
  const auto number = static_cast<Slot>(argument);
  switch (opcode) {
    case Opcode::push:
      return stack_.push_back(constant(graph_.constants[number]));
    case Opcode::pop:
      evaluate(pop());  // It may fail.
      return;
    case Opcode::load:
      return stack_.push_back({{number}, graph_.registers[number]});
    case Opcode::store: {
      const Entry value = pop();
      protect(number, 1);
      return assign(number, convert(value, graph_.registers[number], site));
    }
    case Opcode::require:
      if (!is_plain(stack_.back().kind)) call("bool", 1, site);
      return out_.emit(OpKind::require, site, 0, evaluate(pop()), {number});
    case Opcode::depth:
      return stack_.push_back(compute(OpKind::depth, 'i', site));
    case Opcode::save:
    case Opcode::restore: {
      const auto first = static_cast<Slot>(graph_.files[number].first);
      const auto count = static_cast<Slot>(graph_.files[number].count);
      protect(first, count);
      return out_.emit(opcode == Opcode::save ? OpKind::save : OpKind::restore, site, 0,
                       {first, count}, {number});
    }
    case Opcode::read: {
      const Property& property = graph_.properties[number];
      if (property.total) return stack_.push_back(observed(property));
      for (const Instruction& step : property.code) {
        translate({step.opcode, step.argument, step.operands, site});
      }
      return;
    }
    case Opcode::call:
      return call(number, operands, site);
  }
}

Translator::Entry Translator::observed(const Property& property) {
  if (is_direct(graph_, property)) {
    for (const Instruction& step : property.code) {
      translate({step.opcode, step.argument, step.operands, kForgivingSite});
    }
    return pop();
  }
  count_state(0);
  const char kind = property.real ? 'v' : 'i';
  const Slot slot = out_.temporary(kind);
  observe(property, slot);
  return {{slot}, kind};
}

void Translator::observe(const Property& property, Slot slot) {
  if (is_direct(graph_, property)) return assign(slot, observed(property));
  out_.begin_recovery(slot, property.real ? Value::real(0).bits() : 0);
  for (const Instruction& step : property.code) translate(step);
  if (property.real || !is_plain(stack_.back().kind)) {
    call(property.real ? "as_real" : "as_integer", 1, 0);
  }
  assign(slot, pop());
  out_.end_recovery();
}

void Translator::compare(const Predicate& predicate, bool outcome, Assembler::Label target,
                         bool counts) {
  uncounted_ = counts;
  for (const Instruction& instruction : predicate.left) translate(instruction);
  for (const Instruction& instruction : predicate.right) translate(instruction);
  Relation relation = predicate.relation;
  if (!is_plain(stack_.back().kind) || !is_plain(stack_[stack_.size() - 2].kind)) {
    // With a NaN about, no relation is the opposite of another. So test the answer itself.
    call(facts(relation).symbol, 2, predicate.site);
    stack_.push_back(constant(Value::boolean(false)));
    relation = Relation::ne;
  }
  Entry right = pop(), left = pop();
  if (!outcome) relation = facts(relation).opposite;
  if (right.cell && left.cell && right.site != left.site) copy_to_temporary(right);
  if (right.cell && !left.cell) {
    std::swap(left, right);
    relation = facts(relation).swapped;
  }
  const Address first = left.cell ? left.address : evaluate(left);
  const Address second = right.cell ? right.address : evaluate(right);
  counts = std::exchange(uncounted_, false);
  out_.emit_jump(comparison(relation, left.cell + right.cell, counts), left.site, target, first,
                 second);
}

}  // namespace algolearn
