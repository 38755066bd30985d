// The sampler's own loops, across vector lanes where the processor has AVX-512. They give the same
// numbers as they do without.
#pragma once

#include <span>

#include "machine/integers.hpp"
#include "random.hpp"

namespace algolearn {

// ceil(N(whole + fraction, std)). The mean is split so that a large one does not round the noise
// away.
struct RoundedNormal {
  Word of(double standard) const;
  void fill(Random random, std::span<Word> cells) const;

  Word whole;
  double fraction, std;
};

// Fills the cells with `base` plus what `random.up_to(most)` gives.
void fill_uniform(Random& random, std::span<Word> cells, Word base, std::uint64_t most);

// Fills the numbers with what `random.uniform()` gives.
void fill_uniform(Random& random, std::span<double> numbers);

// The decisions, from 1, that a reservoir of size one takes in. They do not depend on the run.
struct Intake {
  // The reservoir holds decision c past decision n with probability c / n, so the next decision
  // that it takes can be drawn directly.
  void advance() {
    current = next;
    const double far = static_cast<double>(next) / random.uniform();
    next = static_cast<std::int64_t>(std::min(far, 0x1p62)) + 1;
  }
  // Goes on to the last decision up to the limit.
  void skip_to(std::int64_t limit) {
    while (next <= limit) advance();
  }

  Random random{0, 0};
  std::int64_t current = 0, next = 1;
};

// The intakes of runs that mostly follow one another, drawn ahead for several at once.
class Intakes {
 public:
  explicit Intakes(std::uint64_t key) : key_(key) {}
  // It stands at the last decision up to the limit, or at the first.
  Intake of(std::int64_t run, std::int64_t limit);

 private:
  friend struct RandomLanes;
  static constexpr std::int64_t kRuns = 16;
  static constexpr int kMostRounds = 16;

  const std::uint64_t key_;
  std::int64_t first_ = -kRuns;
  int rounds_ = 0;
  alignas(64) std::uint64_t states_[kRuns];
  alignas(64) std::int64_t decisions_[kMostRounds + 1][kRuns];  // Past `rounds_`, past any limit.
};

// std::ceil is a library call on the x86-64 baseline.
inline Word ceiling(double x) {
  const auto truncated = static_cast<Word>(x);
  return truncated + (static_cast<double>(truncated) < x);
}

}  // namespace algolearn
