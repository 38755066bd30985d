#include "machine.hpp"

#include "limits.hpp"

namespace algolearn {

Executable::Executable(Graph source) : Executable(std::move(source), verify(source)) {}

Executable::Executable(Graph&& source, const StackShapes& shapes)
    : graph(std::move(source)),
      by_decision(lower(graph, shapes, Counting::decisions)),
      by_state(lower(graph, shapes, Counting::states)),
      observer(graph) {}

Machine::Machine(const Executable& executable, Counting counting, std::int64_t max_steps, Poll poll)
    : executable_(executable),
      code_(counting == Counting::decisions ? executable.by_decision : executable.by_state),
      max_steps_(max_steps),
      poll_(std::move(poll)) {
  memory_.slots = code_.slots;
}

void Machine::reset() {
  std::fill_n(memory_.slots.begin(), code_.stack, 0);
  memory_.saved_size = memory_.depth = 0;
  memory_.heap_size = memory_.argument_cells = 0;
  memory_.collect_at = 1 << 16;
  arguments_.clear();
  go_to(executable_.graph.start);
  node_ = -1;
  finished_ = false;
  passed_ = ticks_ = 0;
  fuel_ = kSlice;
}

void Machine::pass(Value value) {
  memory_.slots[code_.stack + arguments_.size()] = value;
  arguments_.push_back(value);
}

Value Machine::new_array(std::int64_t length) {
  const int site = executable_.graph.nodes[executable_.graph.start].site;
  if (length > kMaxArrayLength) throw Fault{Cause::length_limit, site, length};
  if (memory_.heap_size + length > kMaxCells) throw Fault{Cause::memory_limit, site};
  poll_after(length);
  memory_.argument_cells += length;
  return memory_.extend(length);
}

void Machine::check_steps(int site) const {
  if (steps() > max_steps_) throw Fault{Cause::step_limit, site, max_steps_};
}

void Machine::poll_after(std::int64_t work) {
  if ((unpolled_ += work) < kSlice) return;
  unpolled_ = 0;
  poll_();
}

bool Machine::advance(std::int64_t count) {
  while (!finished_) {
    const std::int64_t slice = countdown_ = std::min(count, kSlice);
    node_ = -1;
    const Event event = interpret(this, nullptr);
    const std::int64_t done = slice - std::max<std::int64_t>(countdown_, 0);
    passed_ += done;
    count -= done;
    const int node = info(next_).node;
    check_steps(executable_.graph.nodes[node].site);
    poll_after(event == Event::out_of_fuel ? kSlice : done + 1);
    if (event == Event::halted) {
      finished_ = true;
      break;
    }
    if (event == Event::paused) {
      // The op that paused has done its moves, so the run resumes at the node's own entry.
      go_to(node);
      if (count == 0) {
        node_ = node;
        return true;
      }
    } else {
      ticks_ += kSlice - fuel_;
      fuel_ = kSlice;
      ++next_;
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

const Node& Machine::successor() const {
  const Graph& graph = executable_.graph;
  return graph.nodes[successor_of(node(), [&](std::int64_t property, int site) {
    Fault fault{Cause::none, site};
    const Value value = Observer::evaluate(graph.properties[property], memory_, fault);
    if (fault.cause != Cause::none && !graph.properties[property].total) throw fault;
    return value;
  })];
}

}  // namespace algolearn
