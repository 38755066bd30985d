#include "machine.hpp"

namespace algolearn {

Machine::Machine(const Executable& executable, const ThreadedCode& code, std::int64_t max_steps,
                 Poll poll)
    : executable_(executable),
      max_steps_(max_steps),
      poll_(std::move(poll)),
      interruption_([this](Status status, int node) { return end_slice(status, node); }) {
  use(code, nullptr);
}

void Machine::use(const ThreadedCode& code, const NativeCode* native) {
  if (code_ != &code) memory_.slots = code.code().slots;
  code_ = &code;
  native_ = native;
}

void Machine::reset() {
  const Code& code = code_->code();
  std::copy_n(code.slots.begin(), graph().registers.size(), memory_.slots.begin());
  for (const Slot slot : code.references) memory_.slots[slot] = code.slots[slot];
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
    const Status status =
        run_natively(*native_, graph(), code_->code(), memory_, cursor_, interruption_);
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
  Cursor aside{code_->start_of(block), kToTheEnd, kToTheEnd};
  int answer = -1;
  if (native_) answer = run_aside_natively(*native_, block, graph(), code_->code(), memory_, aside);
  // The block changes nothing that the run reads, so after a miss it can simply be run again.
  if (answer < 0) {
    if (interpret(graph(), *code_, memory_, aside) == Status::faulted) throw aside.fault;
    answer = static_cast<int>(aside.op->left.slot);
  }
  unpolled_ += kToTheEnd - aside.fuel;
  return answer;
}

const Node& Machine::successor() {
  return graph().nodes[node().edges[run_aside(code_->code().choosers[node_])].target];
}

void Machine::observe(Word* row) {
  run_aside(code_->code().observer);
  std::copy_n(memory_.slots.data() + code_->code().features, executable_.width, row);
  for (const std::int64_t column : executable_.real_columns) {
    row[column] = std::bit_cast<Word>(Value(row[column]).real());
  }
}

}  // namespace algolearn
