#include "instruction_sets.hpp"

#include <stdexcept>

namespace algolearn::kernels {
namespace {

template <class T>
struct InstructionSet {
  std::string name;
  Loops<T> loops;
};

template <class T>
std::vector<InstructionSet<T>> supported() {
  std::vector<InstructionSet<T>> sets;
#ifdef __x86_64__
  // These checks cover the operating system too, which must save the wider registers.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      sets.push_back({"avx512", {avx512::kde_tile<T>, avx512::loss_tile<T>}});
    }
    sets.push_back({"avx2", {avx2::kde_tile<T>, avx2::loss_tile<T>}});
  }
#endif
  sets.push_back({"baseline", {baseline::kde_tile<T>, baseline::loss_tile<T>}});
  return sets;
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const auto& set : supported<float>()) names.push_back(set.name);
  return names;
}

template <class T>
Loops<T> loops_for(const std::string& name) {
  for (const auto& set : supported<T>()) {
    if (set.name == name) return set.loops;
  }
  throw std::invalid_argument("this processor does not run the instruction set " + name);
}

template Loops<float> loops_for(const std::string&);
template Loops<double> loops_for(const std::string&);

}  // namespace algolearn::kernels
