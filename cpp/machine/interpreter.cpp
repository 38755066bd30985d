#include "interpreter.hpp"

#include <iterator>

#include "calls.hpp"

namespace algolearn {
namespace {

struct Context {
  const Graph& graph;
  const ThreadedCode& code;
  Memory& memory;
  Cursor& cursor;
  Word outside = 0;  // Stands in for a cell that is out of range. It is never written.
  const ThreadedOp* watched = nullptr;
};

// The cell for an index that is negative or out of range, or null after a fault.
[[gnu::noinline, gnu::cold]] Word* find_slowly(Context& context, const ThreadedOp* op,
                                               const Address& address) {
  const std::vector<Word>& slots = context.memory.slots;
  const Object& list = Value(slots[address.array]).object();
  Word index;
  const Cause cause = integers::add(slots[address.slot], address.offset, index);
  if (cause == Cause::none && resolve_index(index, list.length)) return list.cells + index;
  const int site = context.code.source(op).site;
  if (site == kForgivingSite) return &context.outside;
  context.cursor.fault = {cause == Cause::none ? Cause::index : cause, index, list.length, site};
  return nullptr;
}

// `op` stands in front of the one to watch, and has done its moves. It also sees how the last
// ended.
[[gnu::noinline]] void watch(Context& context, const ThreadedOp* op) {
  const ThreadedCode& code = context.code;
  const Word* const slots = context.memory.slots.data();
  if (const ThreadedOp* const last = context.watched) {
    code.profile(last).after(code.source(last), op != last + 1, slots);
  }
  code.profile(op).before(code.source(op), code.code(), slots);
  context.watched = op + 1;
}

[[gnu::noinline]] Cause call_and_collect(Context& context, const Function& function,
                                         std::size_t count, Word& result) {
  const Cause cause = call(function, count, result, context.memory, context.cursor.fault);
  if (cause != Cause::none) return cause;
  return context.memory.collect_if_due(context.graph, context.code.code());
}

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define DISPATCH() goto * op->handler
#define NEXT() \
  ++op;        \
  DISPATCH()
#define JUMP()     \
  op = op->target; \
  DISPATCH()
#define LEFT slots[op->left.slot]
#define RIGHT slots[op->right.slot]
#define SOURCE context->code.source(op)

#define FAIL_AT(why, where)             \
  {                                     \
    context->cursor.fault.cause = why;  \
    context->cursor.fault.site = where; \
    goto fault;                         \
  }
#define CHECK(operation) \
  if (const Cause cause = operation; UNLIKELY(cause != Cause::none)) FAIL_AT(cause, SOURCE.site)
#define CHECK_TYPE(condition) CHECK((condition) ? Cause::none : Cause::type)

// Stores what `operation` writes to `value` in the op's result.
#define COMPUTE(operation)     \
  {                            \
    Word value;                \
    CHECK(operation)           \
    slots[op->result] = value; \
  }

#define MOVE(i)                                                                          \
  {                                                                                      \
    const Move& move = op->moves[i];                                                     \
    Word value;                                                                          \
    if (UNLIKELY(__builtin_add_overflow(slots[move.from], Word{move.offset}, &value))) { \
      FAIL_AT(Cause::overflow, SOURCE.move_sites.end()[i - kMovesPerOp])                 \
    }                                                                                    \
    slots[move.to] = value;                                                              \
  }

// Points `cell` at the list's cell with this address. An offset is too small to wrap a sum back
// into range.
#define FIND_IN(list, cell, address)                                                     \
  Word* cell;                                                                            \
  {                                                                                      \
    const auto index = static_cast<std::uint64_t>(slots[address.slot]) + address.offset; \
    if (!UNLIKELY(index >= static_cast<std::uint64_t>(list.length))) {                   \
      cell = list.cells + index;                                                         \
    } else {                                                                             \
      cell = find_slowly(*context, op, address);                                         \
      if (cell == nullptr) goto fault;                                                   \
    }                                                                                    \
  }
#define LIST(address) Value(slots[address.array]).object()
#define FIND(cell, address) FIND_IN(LIST(address), cell, address)

#define CALL(function, count)                                           \
  CHECK(call_and_collect(*context, function, count, slots[op->result])) \
  if (UNLIKELY(memory.fuel < 0)) goto refuel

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

#define OPERANDS_slot_slot const Word *left = &LEFT, *right = &RIGHT;
#define OPERANDS_cell_slot FIND(left, op->left) const Word* right = &RIGHT;
#define OPERANDS_cell_cell FIND(left, op->left) FIND(right, op->right)
#define OPERANDS_in_one_list           \
  const Object& list = LIST(op->left); \
  FIND_IN(list, left, op->left) FIND_IN(list, right, op->right)

// Handlers for common cases of an op, which have less to load.
// clang-format off
#define SPECIAL_COMPARISONS(X, name, relation) \
  X(name, relation, in_one_list, 0) X(name, relation, in_one_list, 1)
// clang-format on
enum Special {
  copy_in_one_list = static_cast<int>(comparison(Relation::ge, 2, true)) + 1,
  swap_in_one_list,
  watch_next,
  first_special_comparison
};
constexpr int kSpecialsPerRelation = 3;  // The two above, and a loop's step with its test.

int handler_for(const Op& op, std::span<const Move> moves) {
  const bool one_list = op.left.array == op.right.array;
  if (op.kind == OpKind::copy_cell && one_list) return copy_in_one_list;
  if (op.kind == OpKind::swap_cells && one_list) return swap_in_one_list;
  if (op.kind >= OpKind::first_comparison) {
    const auto [relation, cells, counts] = Comparison::of(op.kind);
    const int first = first_special_comparison + static_cast<int>(relation) * kSpecialsPerRelation;
    if (cells == 2 && one_list) return first + counts;
    const bool steps =
        !moves.empty() && moves.back().to == op.left.slot && moves.back().from == op.left.slot;
    if (cells == 0 && counts && steps) return first + 2;
  }
  return static_cast<int>(op.kind);
}

// Without a context, it only tells where its handlers are. That table is valid for this one copy of
// the function.
[[gnu::noinline]] Status run(Context* context, const void* const** handlers) {
  static const void* const kHandlers[] = {
#define Y(name, relation, operands, counts) ENTRIES(name##_##operands##_##counts)
#define X(name, relation, ...) ALGOLEARN_COMPARISONS(Y, name, relation)
      ALGOLEARN_OPS(ENTRIES) ALGOLEARN_RELATIONS(X)
#undef X
#define X(name, relation, ...) \
  SPECIAL_COMPARISONS(Y, name, relation) nullptr, &&name##_step_1, &&name##_step_2,
          ENTRIES(copy_in_one_list) ENTRIES(swap_in_one_list) ENTRIES(watch_next)
              ALGOLEARN_RELATIONS(X)
#undef X
#undef Y
  };
  if (context == nullptr) {
    *handlers = kHandlers;
    return Status::halted;
  }

  static const Function* const functions = library().data();
  Memory& memory = context->memory;
  Word* const slots = memory.slots.data();
  const ThreadedOp* op = context->cursor.op;
  std::int64_t countdown = memory.countdown;
  Status status;

  DISPATCH();

  HANDLE(next) { NEXT(); }
  HANDLE(watch_next) {
    watch(*context, op);
    NEXT();
  }
  HANDLE(load_cell) {
    FIND(cell, op->left)
    slots[op->result] = *cell;
    NEXT();
  }
  HANDLE(store_cell) {
    FIND(cell, op->left)
    *cell = RIGHT;
    NEXT();
  }
  HANDLE(copy_cell) {
    FIND(from, op->right)
    FIND(to, op->left)
    *to = *from;
    NEXT();
  }
  HANDLE(swap_cells) {
    OPERANDS_cell_cell std::swap(*left, *right);
    NEXT();
  }
  HANDLE(copy_in_one_list) {
    const Object& list = LIST(op->left);
    FIND_IN(list, from, op->right)
    FIND_IN(list, to, op->left)
    *to = *from;
    NEXT();
  }
  HANDLE(swap_in_one_list) {
    OPERANDS_in_one_list std::swap(*left, *right);
    NEXT();
  }
  HANDLE(length) {
    slots[op->result] = Value(LEFT).object().length;
    NEXT();
  }

#define X(name)                                 \
  HANDLE(name) {                                \
    COMPUTE(integers::name(LEFT, RIGHT, value)) \
    NEXT();                                     \
  }
  ALGOLEARN_BINARY(X)
#undef X
#define X(name)                          \
  HANDLE(name) {                         \
    COMPUTE(integers::name(LEFT, value)) \
    NEXT();                              \
  }
  ALGOLEARN_UNARY(X)
#undef X
  HANDLE(halve) {
    slots[op->result] = LEFT >> op->right.offset;
    NEXT();
  }

  HANDLE(box) {
    if (!UNLIKELY(!Value::fits_small(LEFT))) {
      slots[op->result] = Value::small(LEFT).bits();
    } else {
      memory.operands[0] = Value(LEFT);
      CALL(kBox, 1);
    }
    NEXT();
  }
  HANDLE(to_integer) {
    CHECK_TYPE(Value(LEFT).is_small() || Value(LEFT).is(Type::integer))
    slots[op->result] = Value(LEFT).whole();
    NEXT();
  }
  HANDLE(to_index) {
    CHECK_TYPE(Value(LEFT).is_whole())
    slots[op->result] = Value(LEFT).whole();
    NEXT();
  }
  HANDLE(to_boolean) {
    CHECK_TYPE(Value(LEFT).is_boolean())
    slots[op->result] = LEFT - Value::kFalse;
    NEXT();
  }
  HANDLE(to_list) {
    CHECK_TYPE(memory.heap.make_raw(Value(LEFT)))
    slots[op->result] = LEFT;
    NEXT();
  }

  HANDLE(call) {
    const Slot* const operands = context->code.code().operands.data() + op->right.slot;
    for (Slot i = 0; i < op->left.array; ++i) memory.operands[i] = Value(slots[operands[i]]);
    CALL(functions[op->left.slot], op->left.array);
    NEXT();
  }
  HANDLE(item) {
    const Value container(LEFT);
    if (container.is(Type::list) || container.is(Type::tuple)) {
      const Object& sequence = container.object();
      if (static_cast<std::uint64_t>(RIGHT) < static_cast<std::uint64_t>(sequence.length)) {
        const Word cell = sequence.cells[RIGHT];
        if (!sequence.raw || Value::fits_small(cell)) {
          slots[op->result] = sequence.raw ? Value::small(cell).bits() : cell;
          NEXT();
        }
      }
    }
    memory.operands[0] = container;
    memory.operands[1] = Value(RIGHT);
    CALL(kItem, 2);
    NEXT();
  }

  HANDLE(require) {
    CHECK(LEFT != 0 ? Cause::none : static_cast<Cause>(op->right.slot))
    NEXT();
  }
  HANDLE(depth) {
    slots[op->result] = memory.depth;
    NEXT();
  }
  HANDLE(save) {
    const std::int64_t count = op->left.array;
    if (UNLIKELY(memory.depth >= kMaxCallDepth || count >= memory.saved_end - memory.saved_top)) {
      CHECK(memory.reserve_saved(count + 1))
    }
    Word* const file = slots + op->left.slot;
    Word* const copy = memory.saved_top;
    const Word* const initial = context->code.code().slots.data() + op->left.slot;
    for (std::int64_t i = 0; i < count; ++i) {
      copy[i] = file[i];
      file[i] = initial[i];
    }
    copy[count] = op->right.slot;
    memory.saved_top = copy + count + 1;
    ++memory.depth;
    NEXT();
  }
  HANDLE(restore) {
    const std::int64_t count = op->left.array;
    const bool is_saved = memory.depth > 0 && memory.saved_top[-1] == op->right.slot;
    CHECK(is_saved ? Cause::none : Cause::unsaved_file)
    Word* const file = slots + op->left.slot;
    Word* const copy = memory.saved_top - count - 1;
    for (std::int64_t i = 0; i < count; ++i) file[i] = copy[i];
    memory.saved_top = copy;
    --memory.depth;
    NEXT();
  }

  HANDLE(jump) { JUMP(); }
  HANDLE(tick) {
    if (UNLIKELY(--memory.fuel < 0)) goto refuel;
    NEXT();
  }
  HANDLE(visit) {
    COUNT();
    NEXT();
  }

#define Y(name, relation, operands, counts)                     \
  HANDLE(name##_##operands##_##counts) {                        \
    if (counts) COUNT();                                        \
    OPERANDS_##operands if (*left relation * right) { JUMP(); } \
    NEXT();                                                     \
  }
#define X(name, relation, ...) \
  ALGOLEARN_COMPARISONS(Y, name, relation) SPECIAL_COMPARISONS(Y, name, relation)
  ALGOLEARN_RELATIONS(X)
#undef X
#undef Y

// A loop's step and its test: the last move adds to the slot that is then compared.
#define X(name, relation, ...)                                                       \
  name##_step_2 : MOVE(0) name##_step_1 : {                                          \
    Word value;                                                                      \
    if (UNLIKELY(__builtin_add_overflow(LEFT, Word{op->moves[1].offset}, &value))) { \
      FAIL_AT(Cause::overflow, SOURCE.move_sites.back())                             \
    }                                                                                \
    LEFT = value;                                                                    \
    COUNT();                                                                         \
    if (value relation RIGHT) {                                                      \
      JUMP();                                                                        \
    }                                                                                \
    NEXT();                                                                          \
  }
  ALGOLEARN_RELATIONS(X)
#undef X

  HANDLE(halt) {
    status = Status::halted;
    goto leave;
  }
fault:
  context->watched = nullptr;
  if (const std::optional<Recovery>& recovery = SOURCE.recovery) {
    slots[recovery->slot] = recovery->value;
    op = context->code.start_of(recovery->block);
    DISPATCH();
  }
  status = Status::faulted;
  goto leave;
pause:
  status = Status::paused;
  goto leave;
refuel:
  status = Status::out_of_fuel;
leave:
  context->cursor.op = op;
  memory.countdown = countdown;
  return status;
}

}  // namespace

ThreadedCode::ThreadedCode(Code source, Profile* profile)
    : code_(std::move(source)), profile_(profile) {
  for (const Block& block : code_.blocks) {
    starts_.push_back(sources_.size());
    for (const Op& op : block) sources_.insert(sources_.end(), profile ? 2 : 1, &op);
  }
  const void* const* handlers = nullptr;
  run(nullptr, &handlers);
  ops_.resize(sources_.size());
  for (std::size_t i = 0; i < ops_.size(); ++i) {
    const Op& op = *sources_[i];
    const bool watches = profile && i % 2 == 0;
    const std::span moves(op.moves.data(), profile && !watches ? 0 : op.moves.size());
    const int handler = watches ? watch_next : handler_for(op, moves);
    ThreadedOp& threaded = ops_[i];
    threaded.handler = handlers[handler * (kMovesPerOp + 1) + moves.size()];
    if (op.target >= 0) {
      threaded.target = start_of(op.target);
    } else {
      threaded.result = op.result;
    }
    threaded.left = op.left;
    threaded.right = op.right;
    std::ranges::copy(moves, std::end(threaded.moves) - moves.size());
  }
}

Status interpret(const Graph& graph, const ThreadedCode& code, Memory& memory, Cursor& cursor) {
  Context context{graph, code, memory, cursor};
  return run(&context, nullptr);
}

}  // namespace algolearn
