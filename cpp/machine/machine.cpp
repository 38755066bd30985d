#include "machine.hpp"

namespace algolearn {

Executable::Executable(Graph source)
    : graph(std::move(source)),
      kinds(verify(graph)),
      by_decision(lower(graph, kinds, Counting::decisions)),
      by_state(lower(graph, kinds, Counting::states)) {
  graph.pool.freeze();
  for (const Property& property : graph.properties) {
    if (property.feature && property.real) real_columns.push_back(width);
    width += property.feature;
  }
}

Machine::Machine(const Executable& executable, Counting counting, std::int64_t max_steps, Poll poll)
    : executable_(executable),
      code_(counting == Counting::decisions ? executable.by_decision : executable.by_state),
      max_steps_(max_steps),
      poll_(std::move(poll)) {
  memory_.slots = code_.code().slots;
}

void Machine::reset() {
  const Code& code = code_.code();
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
  const char kind = executable_.kinds[graph().start][position];
  const bool suits = kind == 'a' ? memory_.heap.make_raw(argument) : kind == kind_of(argument);
  if (!suits && kind != 'v') fail(Cause::type);
  memory_.slots[code_.code().parameters[position]] =
      is_plain(kind) ? argument.whole() : argument.bits();
  memory_.arguments.push_back(argument);
}

Value Machine::result(std::size_t position) {
  const Word word = memory_.slots[code_.code().results[position]];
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

bool Machine::advance(std::int64_t count) {
  while (!finished_) {
    const std::int64_t slice = cursor_.countdown = std::min(count, kSlice);
    const std::int64_t fuel = cursor_.fuel;
    node_ = -1;
    const Status status = interpret(graph(), code_, memory_, cursor_);
    if (status == Status::faulted) throw cursor_.fault;
    const std::int64_t done = slice - std::max<std::int64_t>(cursor_.countdown, 0);
    passed_ += done;
    count -= done;
    const int node = code_.source(cursor_.op).node;
    check_steps(graph().nodes[node].site);
    poll_after(done + 1 + fuel - cursor_.fuel);
    if (status == Status::halted) {
      finished_ = true;
    } else if (status == Status::paused) {
      // The op that paused has done its moves, so the run resumes at the node's own entry.
      go_to(node);
      if (count == 0) {
        node_ = node;
        return true;
      }
    } else {
      ticks_ += kSlice - cursor_.fuel;
      cursor_.fuel = kSlice;
      ++cursor_.op;
    }
  }
  return false;
}

void Machine::take(std::size_t edge) {
  const Node& paused = node();
  go_to(paused.edges.at(edge).target);
  node_ = -1;
  ++passed_;
  check_steps(paused.site);
}

Slot Machine::run_aside(int block) {
  Cursor aside{code_.start_of(block), kToTheEnd, kToTheEnd};
  if (interpret(graph(), code_, memory_, aside) == Status::faulted) throw aside.fault;
  unpolled_ += kToTheEnd - aside.fuel;
  return aside.op->left.slot;
}

const Node& Machine::successor() {
  return graph().nodes[node().edges[run_aside(code_.code().choosers[node_])].target];
}

void Machine::observe(Word* row) {
  run_aside(code_.code().observer);
  std::copy_n(memory_.slots.data() + code_.code().features, executable_.width, row);
  for (const std::int64_t column : executable_.real_columns) {
    row[column] = std::bit_cast<Word>(Value(row[column]).real());
  }
}

}  // namespace algolearn
