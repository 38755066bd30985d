// Lays a graph out as basic blocks, in an order in which the likely way needs no jump.
#include <iterator>
#include <utility>

#include "translator.hpp"

namespace algolearn {
namespace {

using Label = Assembler::Label;

// How much code one path may repeat in order to save a jump. This moves the test of a loop to its
// end, and lets a call put its arguments straight into the callee's registers.
constexpr int kRepeatBudget = 32;

// Marks a node on every cycle that holds no decision. Such a cycle needs a tick to be interrupted.
std::vector<bool> find_ticks(const Graph& graph) {
  enum class Mark { fresh, open, done };
  std::vector<Mark> marks(graph.nodes.size(), Mark::fresh);
  std::vector<bool> ticks(graph.nodes.size());
  std::vector<std::pair<int, std::size_t>> path;
  const auto open = [&](int node) {
    if (marks[node] == Mark::open) ticks[node] = true;
    if (marks[node] != Mark::fresh || graph.nodes[node].decision) return;
    marks[node] = Mark::open;
    path.emplace_back(node, 0);
  };
  for (int root = 0; root < std::ssize(graph.nodes); ++root) {
    for (open(root); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < graph.nodes[node].edges.size()) {
        open(graph.nodes[node].edges[next++].target);
      } else {
        marks[node] = Mark::done;
        path.pop_back();
      }
    }
  }
  return ticks;
}

class Layout {
 public:
  Layout(const Graph& graph, const StackKinds& kinds, Counting counting, Target target)
      : graph_(graph),
        kinds_(kinds),
        every_state_(counting == Counting::states),
        target_(target),
        repeat_budget_(every_state_ || target == Target::compiler ? 0 : kRepeatBudget),
        ticks_(find_ticks(graph)),
        predecessors_(graph.nodes.size()),
        out_(graph),
        translator_(graph, out_) {
    for (const Node& node : graph.nodes) {
      for (const Edge& edge : node.edges) ++predecessors_[edge.target];
      sizes_.push_back(size_of(node));
    }
  }

  // A node's label is its number.
  Code run() && {
    for (pending_ = {graph_.start}; !pending_.empty();) {
      const int node = pending_.back();
      pending_.pop_back();
      if (!out_.bound(node)) emit_path(node);
    }
    // Native code pauses in the middle of a node, with its temporaries in use.
    if (target_ == Target::compiler) out_.retire_temporaries();
    std::vector<Label> choosers;
    for (const Node& node : graph_.nodes)
      choosers.push_back(node.decision ? emit_chooser(node) : -1);
    const Label observer = emit_observer();
    return std::move(out_).finish(graph_, kinds_, choosers, observer);
  }

 private:
  std::int64_t size_of(const Predicate& predicate) const {
    std::int64_t size = 0;
    for (const Predicate& part : predicate.parts) size += size_of(part);
    for (const Instructions* operand : {&predicate.left, &predicate.right}) {
      for (const Instruction& instruction : *operand) {
        if (instruction.opcode != Opcode::read) continue;
        size += std::ssize(graph_.properties[instruction.argument].code);
      }
    }
    return size + (predicate.form == Predicate::Form::compare);
  }

  std::int64_t size_of(const Node& node) const {
    std::int64_t size = 1 + std::ssize(node.code);
    for (std::size_t i = 0; i + 1 < node.edges.size(); ++i)
      size += size_of(node.edges[i].predicate);
    return size;
  }

  void place(int node) {
    out_.bind(node);
    translator_.start(kinds_[node]);
  }

  // Emits the node and whatever can follow it, up to a jump or the end.
  void emit_path(int node) {
    place(node);
    std::int64_t budget = repeat_budget_;
    while (node != graph_.terminal) {
      node = emit_node(node);
      const Node& next = graph_.nodes[node];
      // Fusing chains is the quotient's job: here a link of a chain keeps its own ops.
      const bool link = predecessors_[node] == 1 && next.edges.size() == 1;
      if (!link && sizes_[node] <= budget) {
        budget -= sizes_[node];
        continue;
      }
      translator_.settle(kinds_[node], next.site);
      if (out_.bound(node)) return out_.emit_jump(OpKind::jump, next.site, node);
      place(node);
      budget = repeat_budget_;
    }
    out_.enter(node);
    translator_.settle(graph_.results, graph_.nodes[node].site);
    out_.emit_halt();
  }

  // Code that runs beside a paused run has the stack to itself.
  Label begin_aside() {
    const Label label = out_.label();
    out_.bind(label);
    translator_.start("");
    return label;
  }

  Label emit_chooser(const Node& node) {
    const Label chooser = begin_aside();
    for (Slot edge = 0; edge + 1 < node.edges.size(); ++edge) {
      const Label otherwise = out_.label();
      jump_if(node.edges[edge].predicate, false, otherwise);
      out_.emit_halt(edge);
      out_.bind(otherwise);
    }
    out_.emit_halt(static_cast<Slot>(node.edges.size() - 1));
    return chooser;
  }

  Label emit_observer() {
    const Label observer = begin_aside();
    int column = 0;
    for (const Property& property : graph_.properties) {
      if (!property.feature) continue;
      translator_.start("");
      translator_.observe(property, out_.feature_slot(column++));
    }
    out_.emit_halt();
    return observer;
  }

  // Returns the successor that the node's ops fall through to.
  int emit_node(int index) {
    const Node& node = graph_.nodes[index];
    out_.enter(index);
    if (every_state_) {
      out_.emit(OpKind::visit, node.site);
    } else if (ticks_[index]) {
      out_.emit(OpKind::tick, node.site);
    }
    for (const Instruction& instruction : node.code) translator_.translate(instruction);
    if (node.edges.size() == 1) return node.edges[0].target;

    translator_.settle(kinds_[index], node.site);
    // A paused run resumes at the node itself or at any of its successors.
    pending_.push_back(index);
    for (const Edge& edge : node.edges) pending_.push_back(edge.target);
    counts_ = node.decision && !every_state_;
    const std::size_t last = node.edges.size() - 1;
    for (std::size_t i = 0; i + 1 < last; ++i) {
      jump_if(node.edges[i].predicate, true, node.edges[i].target);
    }
    const Edge &yes = node.edges[last - 1], &no = node.edges[last];
    const bool jump_on_yes = out_.bound(yes.target);
    jump_if(yes.predicate, jump_on_yes, jump_on_yes ? yes.target : no.target);
    const int next = jump_on_yes ? no.target : yes.target;
    translator_.start(kinds_[next]);
    return next;
  }

  void jump_if(const Predicate& predicate, bool outcome, Label target) {
    using Form = Predicate::Form;
    if (predicate.form == Form::compare) {
      // The first comparison of a state always runs, so it does the counting.
      return translator_.compare(predicate, outcome, target, std::exchange(counts_, false));
    }
    if (predicate.form == Form::negation) return jump_if(predicate.parts[0], !outcome, target);
    const bool decisive = predicate.form == Form::any;
    const Label early = decisive == outcome ? target : out_.label();
    for (std::size_t i = 0; i + 1 < predicate.parts.size(); ++i) {
      jump_if(predicate.parts[i], decisive, early);
    }
    jump_if(predicate.parts.back(), outcome, target);
    if (early != target) out_.bind(early);
  }

  const Graph& graph_;
  const StackKinds& kinds_;
  const bool every_state_;
  const Target target_;
  const std::int64_t repeat_budget_;
  const std::vector<bool> ticks_;
  std::vector<int> predecessors_;
  std::vector<std::int64_t> sizes_;
  std::vector<int> pending_;
  bool counts_ = false;
  Assembler out_;
  Translator translator_;
};

}  // namespace

Code lower(const Graph& graph, const StackKinds& kinds, Counting counting, Target target) {
  return Layout(graph, kinds, counting, target).run();
}

}  // namespace algolearn
