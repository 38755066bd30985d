// Hands register code to the compiler in the Python package.
#pragma once

#include "bindings.hpp"
#include "sampling/runner.hpp"

namespace algolearn {

// `compile(listing, cautious)` gives the addresses of a NativeCode, or None. It may be None itself.
Compiler to_compiler(const py::object& compile);

// By the environment variable ALGOLEARN_BACK_END. The GIL must be held.
BackEndChoice chosen_back_end();

}  // namespace algolearn
