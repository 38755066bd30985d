#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>

namespace algolearn {

namespace py = pybind11;

using Integers = py::array_t<std::int64_t, py::array::c_style>;

// Raises KeyboardInterrupt after Ctrl-C. The GIL must be held.
inline void check_signals() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void register_distributions(py::module_& module);
void register_graph(py::module_& module);
void register_machine(py::module_& module);
void register_native(py::module_& module);
void register_sampler(py::module_& module);

}  // namespace algolearn
