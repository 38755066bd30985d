#include "native.hpp"

#include <cstddef>
#include <cstdlib>

#include "machine/calls.hpp"

namespace algolearn {
namespace {

using namespace py::literals;

template <class Pointer>
std::uintptr_t address(Pointer pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

py::tuple to_python(const Address& address) {
  return py::make_tuple(address.slot, address.array, address.offset);
}

const Function* function_of(const Op& op) {
  if (op.kind == OpKind::call) return &library()[op.left.slot];
  if (op.kind == OpKind::box) return &kBox;
  if (op.kind == OpKind::item) return &kItem;
  return op.kind == OpKind::to_list ? &kToList : nullptr;
}

py::dict to_python(const Op& op, const Code& code, const OpProfile& seen) {
  static constexpr const char* kNames[] = {
#define X(name) #name,
      ALGOLEARN_OPS(X)
#undef X
  };
  static constexpr const char* kRelations[] = {
#define X(name, ...) #name,
      ALGOLEARN_RELATIONS(X)
#undef X
  };
  py::list moves;
  for (const Move& move : op.moves) moves.append(py::make_tuple(move.to, move.from, move.offset));
  py::dict fields("moves"_a = moves, "result"_a = op.result, "left"_a = to_python(op.left),
                  "right"_a = to_python(op.right), "target"_a = op.target, "node"_a = op.node,
                  "forgiving"_a = op.site == kForgivingSite, "recovery"_a = py::none());
  fields["seen"] =
      py::make_tuple(seen.runs, seen.jumps, seen.mispredictions(),
                     std::vector<Shapes>(std::begin(seen.operands), std::end(seen.operands)),
                     seen.result, seen.negative);
  if (op.recovery) {
    fields["recovery"] = py::make_tuple(op.recovery->block, op.recovery->slot, op.recovery->value);
  }
  if (op.kind >= OpKind::first_comparison) {
    const auto [relation, cells, counts] = Comparison::of(op.kind);
    fields["kind"] = "compare";
    fields["relation"] = kRelations[static_cast<int>(relation)];
    fields["cells"] = cells;
    fields["counts"] = counts;
  } else {
    fields["kind"] = kNames[static_cast<int>(op.kind)];
  }
  if (const Function* const function = function_of(op)) {
    fields["function"] = function->name;
    fields["address"] = address(function);
  }
  if (op.kind == OpKind::call) {
    const auto first = code.operands.begin() + op.right.slot;
    fields["operands"] = std::vector<Slot>(first, first + op.left.array);
  }
  return fields;
}

py::dict listing(const Graph& graph, const Code& code, const Profile& profile) {
  py::list blocks;
  auto seen = profile.begin();
  for (const Block& block : code.blocks) {
    py::list ops;
    for (const Op& op : block) ops.append(to_python(op, code, *seen++));
    blocks.append(ops);
  }
  py::dict shapes;
  const auto note = [&](Value value) { shapes[py::int_(value.bits())] = shape_of(value); };
  for (const Value constant : graph.constants) note(constant);
  for (const Slot slot : code.references) note(Value(code.slots[slot]));
  note(Value::real(0));
  return py::dict(
      "blocks"_a = blocks, "start"_a = code.entries[graph.start], "observer"_a = code.observer,
      "choosers"_a = code.choosers, "initial"_a = code.slots, "references"_a = code.references,
      "registers"_a = graph.registers, "parameters"_a = code.parameters,
      "parameter_kinds"_a = code.parameter_kinds, "results"_a = code.results,
      "first_feature"_a = code.features, "features"_a = code.width, "shapes"_a = shapes);
}

}  // namespace

Compiler to_compiler(const py::object& compile) {
  if (compile.is_none()) return {};
  return [compile](const Graph& graph, const Code& code, const Profile& profile,
                   bool cautious) -> std::optional<NativeCode> {
    const py::gil_scoped_acquire gil;
    const py::object compiled = compile(listing(graph, code, profile), cautious);
    if (compiled.is_none()) return std::nullopt;
    const auto [run, aside] = compiled.cast<std::pair<std::uintptr_t, std::uintptr_t>>();
    return NativeCode{reinterpret_cast<decltype(NativeCode::run)>(run),
                      reinterpret_cast<decltype(NativeCode::aside)>(aside)};
  };
}

BackEndChoice chosen_back_end() {
  const char* const variable = std::getenv("ALGOLEARN_BACK_END");
  const std::string name = variable ? variable : "";
  if (name.empty()) return BackEndChoice::automatic;
  if (name == "interpreter") return BackEndChoice::interpreter;
  if (name == "native") return BackEndChoice::native;
  py::set_error(py::module_::import("algolearn.errors").attr("BackendError"),
                "ALGOLEARN_BACK_END must be interpreter, native or unset");
  throw py::error_already_set();
}

void register_native(py::module_& module) {
  static_assert(offsetof(Object, raw) == offsetof(Object, type) + 1);
#define FIELD(type, name) py::arg(#name) = offsetof(type, name)
  module.attr("FRAME_FIELDS") = py::dict(
      FIELD(Frame, countdown), FIELD(Frame, fuel), FIELD(Frame, depth), FIELD(Frame, saved_top),
      FIELD(Frame, saved_end), FIELD(Frame, first_slot), FIELD(Frame, row), FIELD(Frame, operands));
  module.attr("OBJECT_FIELDS") =
      py::dict(FIELD(Object, cells), FIELD(Object, length), FIELD(Object, type), FIELD(Object, raw),
               FIELD(Object, constant), FIELD(Object, version), FIELD(Object, end_of_room));
#undef FIELD
  module.attr("RUNTIME") = py::dict(
      "interrupt"_a = address(&Runtime::interrupt), "call"_a = address(&Runtime::call),
      "reserve"_a = address(&Runtime::reserve), "paused"_a = static_cast<int>(Status::paused),
      "out_of_fuel"_a = static_cast<int>(Status::out_of_fuel),
      "faulted"_a = static_cast<int>(Runtime::faulted), "slice"_a = kSlice,
      "large_integer"_a = kLargeInteger, "raw_list"_a = kRawList,
      "first_character"_a = address(ascii_strings().data()),
      "characters"_a = ascii_strings().size(), "object_size"_a = sizeof(Object));
}

}  // namespace algolearn
