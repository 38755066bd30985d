// A task takes one tile of queries. With many points and queries in few dimensions, both are first
// sorted into k-d trees. A tile then lies in a small box, and most boxes of points are too far from
// it to matter.
#include "kde.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "buffer.hpp"
#include "kd_tree.hpp"
#include "number_limits.hpp"

namespace algolearn::kernels {
namespace {

// Sorting a row takes about as long as this many pairs, and should be a small part of the whole.
constexpr double kPairsPerSortedRow = 768;

// One member of the batch, as its tasks see it.
template <class T>
struct Member {
  KdTree<T> points;
  std::vector<T> sorted_table;
  std::vector<Index> query_order;  // Empty if the queries stay as they are.
  double log_weight = 0;           // log2 of a bound on the sum of the weights
};

// The more dimensions, the more rows it takes before boxes are small.
template <class T>
bool is_worth_sorting(const KdeProblem<T>& problem) {
  const double points = problem.capacity, queries = problem.query_count;
  return points * queries >= 2 * problem.width * kPairsPerSortedRow * (points + queries);
}

template <class T>
void sort_points(const KdeProblem<T>& problem, Index index, Member<T>& member,
                 Checkpoint& checkpoint) {
  const Index width = problem.width, stride = width + 2, rows = problem.counts[index];
  const T* const table = problem.tables + index * problem.capacity * stride;
  member.points = build_kd_tree<T>({table, rows, width, stride}, kKdeLeafPoints, checkpoint);
  member.sorted_table.reserve(rows * stride);
  T heaviest = table[width];
  for (const Index row : member.points.order) {
    const T* const values = table + row * stride;
    member.sorted_table.insert(member.sorted_table.end(), values, values + stride);
    heaviest = std::max(heaviest, values[width]);
  }
  member.log_weight = heaviest + std::log2(rows);
  if (problem.leave_one_out) member.query_order = member.points.order;
}

template <class T>
void sort_queries(const KdeProblem<T>& problem, Index index, Member<T>& member,
                  Checkpoint& checkpoint) {
  const Index width = problem.width, rows = problem.query_count;
  const Matrix<T> queries{problem.queries + index * rows * width, rows, width, width};
  member.query_order = build_kd_tree(queries, kKdeQueries<T>, checkpoint).order;
}

template <class T>
void sum_tile(const KdeProblem<T>& problem, const Loops<T>& loops, Index index,
              const Member<T>& member, Index first, Checkpoint& checkpoint) {
  constexpr Index kQueries = kKdeQueries<T>;
  const Index width = problem.width, count = std::min(kQueries, problem.query_count - first);
  const bool sorted = !member.query_order.empty();
  Index rows[kQueries];
  for (Index i = 0; i < count; ++i) {
    rows[i] = index * problem.query_count + (sorted ? member.query_order[first + i] : first + i);
  }
  const KdNode all_points{0, problem.counts[index], 0};
  const Buffer<T> columns(width * kQueries), box(2 * width);
  const Buffer<double> moments(problem.gradients ? width * kQueries : 0);
  loops.kde_tile({.table = sorted ? member.sorted_table.data()
                                  : problem.tables + index * problem.capacity * (width + 2),
                  .nodes = sorted ? member.points.nodes.data() : &all_points,
                  .boxes = member.points.boxes.data(),
                  .log_weight = member.log_weight,
                  .width = width,
                  .queries = problem.queries,
                  .log_sums = problem.log_sums,
                  .gradients = problem.gradients,
                  .rows = rows,
                  .count = count,
                  .own_point = problem.leave_one_out ? first : -kQueries,
                  .columns = columns.data(),
                  .box = box.data(),
                  .moments = moments.data()},
                 checkpoint);
}

}  // namespace

template <class T>
void write_table(const T* points, const double* shares, Index rows, Index width, T* table) {
  double log_share = 0;
  for (Index row = 0; row < rows; ++row, points += width, table += width + 2) {
    if (row == 0 || shares[row] != shares[row - 1]) {
      log_share = shares[row] > 0 ? std::log2(shares[row]) : 0;
    }
    double norm = 0;
    for (Index k = 0; k < width; ++k) {
      table[k] = points[k];
      norm += double{points[k]} * points[k];
    }
    if (!(norm < kLargest<T>)) throw std::overflow_error("a point's squared norm");
    table[width] = log_share;
    table[width + 1] = log_share - norm;
  }
}

template <class T>
void kde_log_sums(const KdeProblem<T>& problem, const Loops<T>& loops, const Threading& threading) {
  const double pairs = 1.0 * problem.batch * problem.capacity * problem.query_count;
  const double operations = pairs * (problem.width + 8);
  std::vector<Member<T>> members(problem.batch);
  if (is_worth_sorting(problem)) {
    run_tasks(threading, 2 * problem.batch, operations, [&](Index task, Checkpoint& checkpoint) {
      if (task % 2 == 0) {
        sort_points(problem, task / 2, members[task / 2], checkpoint);
      } else if (!problem.leave_one_out) {
        sort_queries(problem, task / 2, members[task / 2], checkpoint);
      }
    });
  }
  const Index tiles = (problem.query_count + kKdeQueries<T> - 1) / kKdeQueries<T>;
  run_tasks(threading, problem.batch * tiles, operations, [&](Index task, Checkpoint& checkpoint) {
    const Index index = task / tiles, first = task % tiles * kKdeQueries<T>;
    sum_tile(problem, loops, index, members[index], first, checkpoint);
  });
}

template void write_table(const float*, const double*, Index, Index, float*);
template void write_table(const double*, const double*, Index, Index, double*);
template void kde_log_sums(const KdeProblem<float>&, const Loops<float>&, const Threading&);
template void kde_log_sums(const KdeProblem<double>&, const Loops<double>&, const Threading&);

}  // namespace algolearn::kernels
