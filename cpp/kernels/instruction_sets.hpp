// Picks vector loops at run time.
#pragma once

#include <string>
#include <vector>

#include "loops.hpp"

namespace algolearn::kernels {

// The instruction sets that this build has and this processor runs, fastest first.
std::vector<std::string> instruction_sets();

// Throws std::invalid_argument unless `name` is one of them.
template <class T>
Loops<T> loops_for(const std::string& name);

}  // namespace algolearn::kernels
