#include "observer.hpp"

#include <limits>

#include "limits.hpp"

namespace algolearn {

Observer::Observer(const Graph& graph) {
  using enum Opcode;
  for (const Property& property : graph.properties) {
    columns_.push_back(property.feature ? width_ : -1);
    if (!property.feature) continue;
    const int column = width_++;
    const auto& code = property.code;
    const auto is = [&](std::initializer_list<Opcode> pattern) {
      return std::ranges::equal(code, pattern, {}, &Instruction::opcode);
    };
    const auto slot = [&](int i) { return static_cast<Slot>(code[i].argument); };
    if (is({load})) {
      registers_.push_back({column, slot(0), 0, 0});
    } else if (is({load, load, load_cell})) {
      cells_.push_back({column, slot(1), slot(0), 0});
    } else if (is({load, load, push, add, load_cell})) {
      cells_.push_back({column, slot(1), slot(0), code[2].argument});
    } else if (is({load, load, push, subtract, load_cell}) &&
               code[2].argument != std::numeric_limits<Value>::min()) {
      cells_.push_back({column, slot(1), slot(0), -code[2].argument});
    } else {
      computed_.emplace_back(column, property);
    }
  }
}

void Observer::observe(const Memory& memory, Value* row) const {
  const Value* slots = memory.slots.data();
  for (const Direct& feature : registers_) row[feature.column] = slots[feature.slot];
  for (const Direct& feature : cells_) {
    const Value array = slots[feature.array];
    Value index;
    const bool valid = arithmetic::add(slots[feature.slot], feature.offset, index) == Cause::none &&
                       resolve_index(index, length_of(array));
    row[feature.column] = valid ? memory.heap[first_of(array) + index] : 0;
  }
  Fault ignored{};
  for (const auto& [column, property] : computed_)
    row[column] = evaluate(property, memory, ignored);
}

Value Observer::evaluate(const Property& property, const Memory& memory, Fault& fault) {
  Value stack[kMaxNesting + 1];
  stack[0] = 0;
  Value* top = stack;
  for (const Instruction& instruction : property.code) {
    Cause cause = Cause::none;
    switch (instruction.opcode) {
      case Opcode::push:
        *++top = instruction.argument;
        break;
      case Opcode::pop:
        --top;
        break;
      case Opcode::load:
        *++top = memory.slots[instruction.argument];
        break;
#define X(name)                                     \
  case Opcode::name:                                \
    --top;                                          \
    cause = arithmetic::name(top[0], top[1], *top); \
    break;
        ALGOLEARN_BINARY(X)
#undef X
#define X(name)                           \
  case Opcode::name:                      \
    cause = arithmetic::name(*top, *top); \
    break;
        ALGOLEARN_UNARY(X)
#undef X
      case Opcode::smallest:
      case Opcode::largest:
        cause = arithmetic::extreme(memory.heap.data(), *top, instruction.opcode == Opcode::largest,
                                    *top);
        break;
      case Opcode::load_cell: {
        Value index = *top--;
        if (resolve_index(index, length_of(*top))) {
          *top = memory.heap[first_of(*top) + index];
        } else {
          cause = Cause::index;
          fault.value = index;
          fault.length = length_of(*top);
        }
        break;
      }
      case Opcode::require:
        if (*top-- == 0) cause = static_cast<Cause>(instruction.argument);
        break;
      case Opcode::depth:
        *++top = memory.depth;
        break;
      default:  // `verify` admits no other instruction in a property.
        break;
    }
    if (cause != Cause::none) {
      fault.cause = cause;
      return 0;
    }
  }
  return *top;
}

}  // namespace algolearn
