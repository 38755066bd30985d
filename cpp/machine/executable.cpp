#include "executable.hpp"

namespace algolearn {

Executable::Executable(Graph source, Compiler compiler)
    : graph(std::move(source)),
      kinds(verify(graph)),
      compiler(std::move(compiler)),
      by_decision(lower(graph, kinds, Counting::decisions, Target::interpreter)),
      by_state(lower(graph, kinds, Counting::states, Target::interpreter)) {
  graph.pool.freeze();
  for (const Property& property : graph.properties) {
    if (property.feature && property.real) real_columns.push_back(width);
    width += property.feature;
  }
}

}  // namespace algolearn
