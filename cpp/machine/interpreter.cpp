// The hot loop: direct-threaded dispatch over register ops.
#include <iterator>

#include "limits.hpp"
#include "machine.hpp"

namespace algolearn {
namespace {

[[noreturn, gnu::cold, gnu::noinline]] void fail(Cause cause, int site, Value value = 0,
                                                 Value length = 0) {
  throw Fault{cause, site, value, length};
}

}  // namespace

const void* handler_for(OpKind kind, int moves) {
  const void* const* handlers = nullptr;
  Machine::interpret(nullptr, &handlers);
  return handlers[static_cast<int>(kind) * (kMovesPerOp + 1) + moves];
}

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define DISPATCH() goto * op->handler
#define NEXT() \
  ++op;        \
  DISPATCH()
#define JUMP()                                                                    \
  op = reinterpret_cast<const Op*>(reinterpret_cast<const char*>(op) + op->jump); \
  DISPATCH()
#define SITE machine->info(op).site
#define LEFT slots[op->left.slot]
#define RIGHT slots[op->right.slot]

// Stores what `operation` writes to `value` in the op's result.
#define COMPUTE(operation)                                 \
  {                                                        \
    Value value;                                           \
    const Cause cause = operation;                         \
    if (UNLIKELY(cause != Cause::none)) fail(cause, SITE); \
    slots[op->result] = value;                             \
  }

#define MOVE(i)                                                                           \
  {                                                                                       \
    const Move& move = op->moves[i];                                                      \
    Value value;                                                                          \
    if (UNLIKELY(__builtin_add_overflow(slots[move.from], Value{move.offset}, &value))) { \
      fail(Cause::overflow, machine->info(op).move_sites[i]);                             \
    }                                                                                     \
    slots[move.to] = value;                                                               \
  }

// An op is entered at one of three labels, by how many moves it has.
static_assert(kMovesPerOp == 2);
#define ENTRIES(name) &&name##_0, &&name##_1, &&name##_2,
// clang-format off
#define HANDLE(name) \
  name##_2: MOVE(0)  \
  name##_1: MOVE(1)  \
  name##_0:
// clang-format on

#define COUNT() \
  if (UNLIKELY(--countdown < 0)) goto pause
#define SPEND(steps) \
  if (UNLIKELY((machine->fuel_ -= (steps)) < 0)) goto refuel

#define OPERANDS_slot_slot(relation) LEFT relation RIGHT
#define OPERANDS_cell_slot(relation) cell(op->left) relation RIGHT
#define OPERANDS_cell_cell(relation) cell(op->left) relation cell(op->right)

// The table of labels is only valid for this one copy of the function.
[[gnu::noinline]] Machine::Event Machine::interpret(Machine* machine,
                                                    const void* const** handlers) {
  static const void* const kHandlers[] = {
#define Y(name, relation, operands, counts) ENTRIES(name##_##operands##_##counts)
#define X(name, relation, ...) ALGOLEARN_COMPARISONS(Y, name, relation)
      ALGOLEARN_OPS(ENTRIES) ALGOLEARN_RELATIONS(X)
#undef X
#undef Y
  };
  if (machine == nullptr) {
    *handlers = kHandlers;
    return Event::halted;
  }

  Memory& memory = machine->memory_;
  Value* const slots = memory.slots.data();
  Value* heap = memory.heap.data();
  const Op* op = machine->next_;
  std::int64_t countdown = machine->countdown_;
  Event event;

  const auto cell = [&](const Place& place) __attribute__((always_inline)) -> Value& {
    const Value array = slots[place.array];
    const auto length = static_cast<std::uint64_t>(array) >> 32;
    // An offset is too small to wrap a sum back into range.
    auto position = static_cast<std::uint64_t>(slots[place.slot]) + place.offset;
    if (UNLIKELY(position >= length)) {
      position += length;
      if (UNLIKELY(position >= length)) {
        if (SITE == kForgivingSite) return memory.outside = 0;
        Value index;
        const bool overflowed = __builtin_add_overflow(slots[place.slot], place.offset, &index);
        fail(overflowed ? Cause::overflow : Cause::index, SITE, index, length_of(array));
      }
    }
    return heap[first_of(array) + position];
  };

  DISPATCH();

  HANDLE(next) { NEXT(); }
  HANDLE(load_cell) {
    slots[op->result] = cell(op->left);
    NEXT();
  }
  HANDLE(store_cell) {
    cell(op->left) = RIGHT;
    NEXT();
  }
  HANDLE(copy_cell) {
    cell(op->left) = cell(op->right);
    NEXT();
  }
  HANDLE(swap_cells) {
    std::swap(cell(op->left), cell(op->right));
    NEXT();
  }

#define X(name)                                   \
  HANDLE(name) {                                  \
    COMPUTE(arithmetic::name(LEFT, RIGHT, value)) \
    NEXT();                                       \
  }
  ALGOLEARN_BINARY(X)
#undef X
#define X(name)                            \
  HANDLE(name) {                           \
    COMPUTE(arithmetic::name(LEFT, value)) \
    NEXT();                                \
  }
  ALGOLEARN_UNARY(X)
#undef X
  HANDLE(shift) {
    slots[op->result] = LEFT >> op->right.offset;
    NEXT();
  }
  HANDLE(mask) {
    slots[op->result] = LEFT & RIGHT;
    NEXT();
  }
#define X(name, is_largest)                                      \
  HANDLE(name) {                                                 \
    const Value array = LEFT;                                    \
    COMPUTE(arithmetic::extreme(heap, array, is_largest, value)) \
    SPEND(length_of(array) / kCellsPerStep);                     \
    NEXT();                                                      \
  }
  X(smallest, false)
  X(largest, true)
#undef X

  HANDLE(observe) {
    Fault ignored{};
    const Property& property = machine->executable_.graph.properties[op->left.slot];
    slots[op->result] = Observer::evaluate(property, memory, ignored);
    NEXT();
  }
  HANDLE(allocate) {
    const Value array = memory.allocate(machine->executable_.graph, LEFT, RIGHT,
                                        machine->code_.stack, machine->info(op).stack, SITE);
    slots[op->result] = array;
    heap = memory.heap.data();
    SPEND(length_of(array) / kCellsPerStep);
    NEXT();
  }
  HANDLE(require) {
    if (UNLIKELY(LEFT == 0)) fail(static_cast<Cause>(op->right.slot), SITE);
    NEXT();
  }
  HANDLE(depth) {
    slots[op->result] = memory.depth;
    NEXT();
  }

  // The file's registers are the `left.array` slots from `left.slot` on, and its number is
  // `right.slot`.
  HANDLE(save) {
    const std::int64_t count = op->left.array, size = memory.saved_size;
    if (UNLIKELY(memory.depth >= kMaxCallDepth || size + count >= std::ssize(memory.saved))) {
      memory.reserve_saved(count + 1, SITE);
    }
    Value* const file = &LEFT;
    Value* const copy = memory.saved.data() + size;
    for (std::int64_t i = 0; i < count; ++i) {
      copy[i] = file[i];
      file[i] = 0;
    }
    copy[count] = op->right.slot;
    memory.saved_size = size + count + 1;
    ++memory.depth;
    NEXT();
  }
  HANDLE(restore) {
    const std::int64_t count = op->left.array, size = memory.saved_size;
    if (UNLIKELY(size == 0 || memory.saved[size - 1] != op->right.slot)) {
      fail(Cause::unsaved_file, SITE);
    }
    Value* const file = &LEFT;
    const Value* const copy = memory.saved.data() + (size - count - 1);
    for (std::int64_t i = 0; i < count; ++i) file[i] = copy[i];
    memory.saved_size = size - count - 1;
    --memory.depth;
    NEXT();
  }

  HANDLE(jump) { JUMP(); }
  HANDLE(tick) {
    SPEND(1);
    NEXT();
  }
  HANDLE(visit) {
    COUNT();
    NEXT();
  }

#define Y(name, relation, operands, counts) \
  HANDLE(name##_##operands##_##counts) {    \
    if (counts) COUNT();                    \
    if (OPERANDS_##operands(relation)) {    \
      JUMP();                               \
    }                                       \
    NEXT();                                 \
  }
#define X(name, relation, ...) ALGOLEARN_COMPARISONS(Y, name, relation)
  ALGOLEARN_RELATIONS(X)
#undef X
#undef Y

  HANDLE(halt) {
    event = Event::halted;
    goto leave;
  }
pause:
  event = Event::paused;
  goto leave;
refuel:
  event = Event::out_of_fuel;
leave:
  machine->next_ = op;
  machine->countdown_ = countdown;
  return event;
}

}  // namespace algolearn
