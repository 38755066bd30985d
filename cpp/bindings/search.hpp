// What the bindings of the search share. Their checks only keep memory safe.
#pragma once

#include <stdexcept>

#include "bindings.hpp"

namespace algolearn::search {

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

inline void require(bool condition) {
  if (!condition) throw std::invalid_argument("the shapes of the arrays do not fit together");
}

void register_formulas(py::module_& module);

}  // namespace algolearn::search
