// Runs a graph, with pauses at the states that the caller asks for.
#pragma once

#include <functional>
#include <limits>

#include "memory.hpp"
#include "observer.hpp"

namespace algolearn {

// A verified graph with all that is derived from it. Any number of machines can share one.
struct Executable {
  explicit Executable(Graph source);

  Graph graph;
  Code by_decision, by_state;
  Observer observer;

 private:
  Executable(Graph&& source, const StackShapes& shapes);
};

// Called every few thousand steps. It stops the run by throwing.
using Poll = std::function<void()>;

class Machine {
 public:
  static constexpr std::int64_t kToTheEnd = std::numeric_limits<std::int64_t>::max();

  Machine(const Executable& executable, Counting counting, std::int64_t max_steps, Poll poll);

  // Starts a new run. The caller then gives each argument in turn.
  void reset();
  void pass(Value value);
  Value new_array(std::int64_t length);

  // Goes past `count` counted states and pauses at the next. False if the run ended first.
  bool advance(std::int64_t count);
  // Leaves the paused state by one of its edges, whatever its predicates say.
  void take(std::size_t edge);

  bool paused() const { return node_ >= 0; }
  bool finished() const { return finished_; }
  // The node at which the run is paused.
  const Node& node() const { return executable_.graph.nodes[node_]; }
  // The successor that the paused state's predicates choose.
  const Node& successor() const;
  void observe(Value* row) const { executable_.observer.observe(memory_, row); }
  // How many counted states the run has passed.
  std::int64_t passed() const { return passed_; }
  std::int64_t steps() const { return passed_ + ticks_ + kSlice - fuel_; }

  const std::vector<Value>& arguments() const { return arguments_; }
  Value result(std::size_t position) const { return memory_.slots[code_.stack + position]; }
  std::span<Value> cells(Value array) { return memory_.cells(array); }

 private:
  // The most steps between two polls, by decisions and again by ticks.
  static constexpr std::int64_t kSlice = 1 << 14;
  // Filling or scanning this many cells counts as a step.
  static constexpr std::int64_t kCellsPerStep = 16;

  enum class Event { halted, paused, out_of_fuel };

  // The interpreter. Without a machine, it only reports where its handlers are.
  static Event interpret(Machine* machine, const void* const** handlers);
  friend const void* handler_for(OpKind kind, int moves);

  const OpInfo& info(const Op* op) const { return code_.info[op - code_.ops.data()]; }
  void go_to(int node) { next_ = &code_.ops[code_.entries[node]]; }
  void check_steps(int site) const;
  void poll_after(std::int64_t work);

  const Executable& executable_;
  const Code& code_;
  const std::int64_t max_steps_;
  const Poll poll_;

  Memory memory_;
  std::vector<Value> arguments_;
  const Op* next_ = nullptr;
  int node_ = -1;
  bool finished_ = false;
  std::int64_t countdown_ = 0, passed_ = 0;
  std::int64_t fuel_ = 0, ticks_ = 0;
  std::int64_t unpolled_ = 0;  // Work since the last poll, over however many runs and pauses.
};

}  // namespace algolearn
