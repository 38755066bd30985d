#include "machine.hpp"

namespace algolearn {

Machine::Machine(const Executable& executable, const ThreadedCode& code, std::int64_t max_steps,
                 Poll poll)
    : executable_(executable),
      max_steps_(max_steps),
      poll_(std::move(poll)),
      native_run_(graph(), memory_, cursor_,
                  [this](Status status, int node) { return end_slice(status, node); }),
      native_aside_(graph(), memory_, aside_) {
  use(code, nullptr);
}

void Machine::use(const ThreadedCode& code, const NativeCode* native) {
  native_ = native;
  if (code_ == &code) return;
  code_ = &code;
  memory_.slots = code.code().slots;
  native_run_.bind(code.code());
  native_aside_.bind(code.code());
}

void Machine::reset() {
  std::ranges::copy(code_->code().slots, memory_.slots.begin());
  memory_.saved_size = memory_.depth = 0;
  memory_.heap.clear();
  memory_.arguments.clear();
  go_to(graph().start);
  node_ = -1;
  finished_ = false;
  passed_ = ticks_ = 0;
  cursor_.fuel = kSlice;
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

void Machine::check_steps(int site) const {
  if (steps() > max_steps_) throw Fault{Cause::step_limit, max_steps_, 0, site};
}

void Machine::poll_after(std::int64_t work) {
  if ((unpolled_ += work) < kSlice) return;
  unpolled_ = 0;
  poll_();
}

void Machine::begin_slice() {
  slice_ = cursor_.countdown = std::min(wanted_, kSlice);
  slice_fuel_ = cursor_.fuel;
  node_ = -1;
}

bool Machine::end_slice(Status status, int node) {
  const std::int64_t done = slice_ - std::max<std::int64_t>(cursor_.countdown, 0);
  passed_ += done;
  wanted_ -= done;
  check_steps(graph().nodes[node].site);
  poll_after(done + 1 + slice_fuel_ - cursor_.fuel);
  if (status == Status::halted) {
    finished_ = true;
    return false;
  }
  if (status == Status::out_of_fuel) {
    ticks_ += kSlice - cursor_.fuel;
    cursor_.fuel = kSlice;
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
  if (native_) {
    const Status status = native_run_.run(*native_);
    if (status == Status::faulted) throw Miss{};
    if (status == Status::halted) end_slice(status, graph().terminal);
    return !finished_;
  }
  for (;;) {
    const Status status = interpret(graph(), *code_, memory_, cursor_);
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

void Machine::take(std::size_t edge) {
  const Node& paused = node();
  go_to(paused.edges.at(edge).target);
  node_ = -1;
  ++passed_;
  check_steps(paused.site);
}

Slot Machine::run_aside(int block) {
  aside_ = {code_->start_of(block), kToTheEnd, kToTheEnd};
  if (interpret(graph(), *code_, memory_, aside_) == Status::faulted) throw aside_.fault;
  unpolled_ += kToTheEnd - aside_.fuel;
  return aside_.op->left.slot;
}

// The block changes nothing that the run reads, so after a miss the interpreter can simply run it.
bool Machine::run_aside_natively(int block) {
  if (!native_) return false;
  aside_.fuel = kToTheEnd;
  native_aside_.enter(native_->aside, block);
  unpolled_ += kToTheEnd - aside_.fuel;
  return native_aside_.answer >= 0;
}

const Node& Machine::successor() {
  const int chooser = code_->code().choosers[node_];
  const auto edge = run_aside_natively(chooser) ? native_aside_.answer : run_aside(chooser);
  return graph().nodes[node().edges[edge].target];
}

void Machine::observe(Word* row) {
  const Code& code = code_->code();
  native_aside_.row = row;
  if (!run_aside_natively(code.observer)) {
    run_aside(code.observer);
    std::copy_n(memory_.slots.data() + code.features, code.width, row);
  }
  for (const std::int64_t column : executable_.real_columns) {
    row[column] = std::bit_cast<Word>(Value(row[column]).real());
  }
}

}  // namespace algolearn
