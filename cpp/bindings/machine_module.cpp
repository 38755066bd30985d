#include "bindings.hpp"

PYBIND11_MODULE(_machine, module) {
  module.doc() = "The machine that runs and samples computation graphs.";
  algolearn::register_graph(module);
  algolearn::register_machine(module);
  algolearn::register_distributions(module);
  algolearn::register_native(module);
  algolearn::register_sampler(module);
}
