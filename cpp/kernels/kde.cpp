#include "kde.hpp"

#include <algorithm>

#include "buffer.hpp"

namespace algolearn::kernels {

template <class T>
void kde_log_sums(const KdeProblem<T>& problem, const Loops<T>& loops, const Execution& execution) {
  constexpr Index kQueries = kKdeQueries<T>;
  const Index width = problem.width, tiles = (problem.query_count + kQueries - 1) / kQueries;
  const double pairs = 1.0 * problem.batch * problem.capacity * problem.query_count;
  run_tasks(execution, problem.batch * tiles, pairs * (width + 8),
            [&](Index task, Checkpoint& checkpoint) {
              const Index member = task / tiles, first = task % tiles * kQueries;
              const Index query = member * problem.query_count + first;
              const Buffer<T> scratch(width * kQueries);
              loops.kde_tile({.table = problem.tables + member * problem.capacity * (width + 2),
                              .points = problem.counts[member],
                              .width = width,
                              .queries = problem.queries + query * width,
                              .count = std::min(kQueries, problem.query_count - first),
                              .scratch = scratch.data(),
                              .log_sums = problem.log_sums + query},
                             checkpoint);
            });
}

template void kde_log_sums(const KdeProblem<float>&, const Loops<float>&, const Execution&);
template void kde_log_sums(const KdeProblem<double>&, const Loops<double>&, const Execution&);

}  // namespace algolearn::kernels
