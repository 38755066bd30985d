// Declared domains. The Python classes check their fields, and build these.
#include "sampling/distributions.hpp"

#include "conversion.hpp"
#include "sampling/inputs.hpp"

namespace algolearn {
namespace {

Distribution constant(py::handle value) {
  std::vector<Word> words;
  TypeSummary types;
  Packer(words).write(value, types);
  return distributions::constant(std::move(words));
}

Distribution graphs(Distribution vertices, Distribution density, Distribution weights,
                    Distribution no_edge, int form, bool directed, bool acyclic, bool connected,
                    bool loops, bool weighted, Word communities, double crossing) {
  return distributions::graphs(vertices, density, weights, no_edge,
                               {static_cast<GraphForm>(form), directed, acyclic, connected, loops,
                                weighted, communities, crossing});
}

// The values of the first runs, as Python's objects.
py::list draw_values(const Distribution& distribution, std::uint64_t key, std::uint64_t count) {
  py::list values;
  Heap heap;
  for (std::uint64_t run = 0; run < count; ++run) {
    check_signals();
    heap.clear();
    Draw draw(heap, key, run);
    values.append(Exporter()(distribution(draw)));
  }
  return values;
}

}  // namespace

void register_distributions(py::module_& module) {
  py::register_local_exception<ImpossibleDraw>(module, "ImpossibleDraw");

  py::class_<Distribution>(module, "Distribution")
      .def("draw", &draw_values)
      .def_static("constant", &constant)
      .def_static("shared", &distributions::shared)
      .def_static("choices", &distributions::choices)
      .def_static("integers", &distributions::integers)
      .def_static("arithmetic", &distributions::arithmetic)
      .def_static("floats", &distributions::floats)
      .def_static("quotients", &distributions::quotients)
      .def_static("lists", &distributions::lists)
      .def_static("distinct_integers", &distributions::distinct_integers)
      .def_static("sorted", &distributions::sorted)
      .def_static("matrices", &distributions::matrices)
      .def_static("tuples", &distributions::tuples)
      .def_static("strings", &distributions::strings)
      .def_static("slices", &distributions::slices)
      .def_static("column", &distributions::column)
      .def_static("graphs", &graphs);

  py::class_<DeclaredInputs, Inputs>(module, "DeclaredInputs")
      .def(py::init<std::uint64_t, std::vector<Distribution>>());
}

}  // namespace algolearn
