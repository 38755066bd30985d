#include "search.hpp"

PYBIND11_MODULE(_search, module) {
  using namespace algolearn::search;
  module.doc() = "The search for terms and formulas.";
  register_terms(module);
  register_formulas(module);
  register_registers(module);
}
