#include "machine.hpp"

#include <utility>

namespace algolearn {

Machine::Machine(const Executable& executable, const ThreadedCode& code, std::int64_t max_steps,
                 Poll poll)
    : executable_(executable), max_steps_(max_steps) {
  memory_.heap.poll = std::move(poll);
  memory_.machine = this;
  use(code, nullptr);
}

void Machine::use(const ThreadedCode& code, const NativeCode* native) {
  native_ = native;
  if (code_ == &code) return;
  code_ = &code;
  first_op_ = code.start_of(code.code().entries[graph().start]);
  memory_.slots = code.code().slots;
  memory_.first_slot = memory_.slots.data();
}

void Machine::reset() {
  std::copy_n(code_->code().slots.data(), memory_.slots.size(), memory_.first_slot);
  memory_.saved_top = memory_.saved.data();
  memory_.depth = 0;
  memory_.heap.clear();
  memory_.arguments.clear();
  cursor_.op = first_op_;
  node_ = -1;
  finished_ = false;
  passed_ = ticks_ = 0;
  memory_.fuel = kSlice;
}

void Machine::pass(Value argument) {
  const std::size_t position = memory_.arguments.size();
  const char kind = code_->code().parameter_kinds[position];
  const bool suits = kind == 'a' ? memory_.heap.make_raw(argument) : kind == kind_of(argument);
  if (!suits && kind != 'v') fail(Cause::type);
  memory_.slots[code_->code().parameters[position]] =
      is_plain(kind) ? argument.whole() : argument.bits();
  memory_.arguments.push_back(argument);
}

Value Machine::result(std::size_t position) {
  const Word word = memory_.slots[code_->code().results[position]];
  const char kind = graph().results[position];
  if (kind == 'i') return memory_.heap.integer(word);
  return kind == 'b' ? Value::boolean(word) : Value(word);
}

void Machine::check_steps(int node) const {
  if (steps() > max_steps_) fail_at_step_limit(node);
}

[[gnu::noinline]] void Machine::fail_at_step_limit(int node) const {
  throw Fault{Cause::step_limit, max_steps_, 0, graph().nodes[node].site};
}

void Machine::poll_after(std::int64_t work) {
  if ((unpolled_ += work) < kSlice) return;
  unpolled_ = 0;
  throw_interruption();
  memory_.heap.poll();
}

void Machine::throw_interruption() {
  std::exception_ptr& interruption = memory_.heap.interruption;
  if (interruption) std::rethrow_exception(std::exchange(interruption, nullptr));
}

void Machine::begin_slice() {
  slice_ = memory_.countdown = std::min(wanted_, kSlice);
  slice_fuel_ = memory_.fuel;
  node_ = -1;
}

bool Machine::end_slice(Status status, int node) {
  const std::int64_t done = slice_ - std::max<std::int64_t>(memory_.countdown, 0);
  passed_ += done;
  wanted_ -= done;
  check_steps(node);
  poll_after(done + 1 + slice_fuel_ - memory_.fuel);
  if (status == Status::halted) {
    finished_ = true;
    return false;
  }
  if (status == Status::out_of_fuel) {
    ticks_ += kSlice - memory_.fuel;
    memory_.fuel = kSlice;
  } else if (wanted_ == 0) {
    node_ = node;
    if (!*visit_) return false;
    wanted_ = (*visit_)();
  }
  begin_slice();
  return true;
}

bool Machine::advance(std::int64_t count, const Visit& visit) {
  if (finished_) return false;
  wanted_ = count;
  visit_ = &visit;
  begin_slice();
  return native_ ? advance_natively() : advance_interpreted();
}

[[gnu::noinline]] bool Machine::advance_interpreted() {
  for (;;) {
    const Status status = interpret(graph(), *code_, memory_, cursor_);
    throw_interruption();
    if (status == Status::faulted) throw cursor_.fault;
    const int node = code_->source(cursor_.op).node;
    if (status == Status::paused) {
      // The op that paused has done its moves, so the run resumes at the node's own entry.
      go_to(node);
    } else {
      ++cursor_.op;
    }
    if (!end_slice(status, node)) return !finished_;
  }
}

bool Machine::advance_natively() {
  stopped_ = false;
  const bool halted = native_->run(&memory_, 0) >= 0;
  throw_interruption();
  if (halted) return end_slice(Status::halted, graph().terminal);
  if (!stopped_) throw Miss{};
  return true;
}

void Machine::take(std::size_t edge) {
  go_to(node().edges.at(edge).target);
  ++passed_;
  check_steps(std::exchange(node_, -1));
}

template <class Run>
auto Machine::with_own_fuel(const Run& run) {
  const std::int64_t fuel = std::exchange(memory_.fuel, kToTheEnd);
  const auto outcome = run();
  unpolled_ += kToTheEnd - std::exchange(memory_.fuel, fuel);
  // A feature that faults counts as 0, so the outcome may not show it.
  throw_interruption();
  return outcome;
}

[[gnu::noinline]] Slot Machine::run_aside(int block) {
  Cursor aside{code_->start_of(block)};
  const Status status = with_own_fuel([&] { return interpret(graph(), *code_, memory_, aside); });
  if (status == Status::faulted) throw aside.fault;
  return aside.op->left.slot;
}

// The block changes nothing that the run reads, so after a miss the interpreter can simply run it.
std::int64_t Machine::observe_natively(int block, Word* row) {
  if (!native_) return -1;
  memory_.row = row;
  return with_own_fuel([&] { return native_->aside(&memory_, block); });
}

[[gnu::noinline]] void Machine::observe_interpreted(Word* row) {
  const Code& code = code_->code();
  run_aside(code.observer);
  std::copy_n(memory_.slots.data() + code.features, code.width, row);
}

const Node& Machine::successor() {
  return graph().nodes[node().edges[run_aside(code_->code().choosers[node_])].target];
}

void Machine::observe(Word* row) {
  if (observe_natively(code_->code().observer, row) < 0) observe_interpreted(row);
  untag_reals(row);
}

const Node& Machine::observe_decision(Word* row) {
  const int chooser = code_->code().choosers[node_];
  std::int64_t edge = observe_natively(chooser, row);
  if (edge < 0) {
    observe_interpreted(row);
    edge = run_aside(chooser);
  }
  untag_reals(row);
  return graph().nodes[node().edges[edge].target];
}

void Machine::untag_reals(Word* row) const {
  for (const std::int64_t column : executable_.real_columns) {
    row[column] = std::bit_cast<Word>(Value(row[column]).real());
  }
}

}  // namespace algolearn
