#include "fold.hpp"

#include <algorithm>
#include <bit>
#include <vector>

namespace algolearn::kernels {
namespace {

constexpr Index kRowsPerCheckpoint = 4096;
constexpr std::int32_t kFree = -1;

std::uint64_t hash_row(const double* row, Index width) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  std::uint64_t hash = 0;
  for (Index k = 0; k < width; ++k) {
    // Adding zero turns -0 into 0. Small integers differ only in their top bits, which a product
    // would not spread, hence the shift.
    hash ^= std::bit_cast<std::uint64_t>(row[k] + 0.0);
    hash = (hash ^ (hash >> 32)) * kOdd;
  }
  return hash;
}

void fold_member(const FoldProblem& problem, Index member, Checkpoint& checkpoint) {
  const Index width = problem.width, offset = member * problem.rows;
  const double* const points = problem.points + offset * width;
  std::int64_t* const firsts = problem.firsts + offset;
  double* const folded = problem.folded_weights + offset;

  // Open addressing, at most half full.
  const int bits = std::bit_width(static_cast<std::uint64_t>(2 * problem.rows - 1));
  std::vector<std::int32_t> slots(Index{1} << bits, kFree);
  Index count = 0;
  for (Index row = 0; row < problem.rows; ++row) {
    if (row % kRowsPerCheckpoint == 0) checkpoint();
    const double weight = problem.weights[offset + row];
    problem.places[offset + row] = -1;
    if (weight == 0) continue;
    const double* const values = points + row * width;
    std::uint64_t slot = hash_row(values, width) >> (64 - bits);
    while (slots[slot] != kFree &&
           !std::equal(values, values + width, points + firsts[slots[slot]] * width)) {
      slot = (slot + 1) & (slots.size() - 1);
    }
    if (slots[slot] == kFree) {
      slots[slot] = count;
      firsts[count] = row;
      folded[count++] = 0;
    }
    folded[slots[slot]] += weight;
    problem.places[offset + row] = slots[slot];
  }
  std::fill(firsts + count, firsts + problem.rows, count ? firsts[0] : 0);
  std::fill(folded + count, folded + problem.rows, 0);
  problem.counts[member] = count;
}

}  // namespace

void fold_rows(const FoldProblem& problem, const Threading& threading) {
  // A scalar step with a cache miss takes as long as a hundred vector lanes.
  const double operations = 100.0 * problem.batch * problem.rows * problem.width;
  run_tasks(threading, problem.batch, operations, [&](Index member, Checkpoint& checkpoint) {
    fold_member(problem, member, checkpoint);
  });
}

}  // namespace algolearn::kernels
