#include "library/protocols.hpp"

namespace algolearn {

const std::vector<Function>& library() {
  static const std::vector<Function> all = [] {
    std::vector<Function> functions;
    for (const auto& part : {operator_functions(), math_functions(), sequence_functions(),
                             method_functions(), ordering_functions(), string_functions(),
                             formatting_functions(), combinatoric_functions(), wide_functions()}) {
      functions.insert(functions.end(), part.begin(), part.end());
    }
    return functions;
  }();
  return all;
}

std::size_t function_number(std::string_view name) {
  return std::ranges::find(library(), name, &Function::name) - library().begin();
}

}  // namespace algolearn
