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
  Word operator()(Random& random) const;
  void fill(Random& random, std::span<Word> cells) const;

  Word whole;
  double fraction, std;
};

// The decisions, from 1, that a reservoir of size one takes in. They do not depend on the run.
struct Intake {
  // Begins with the last up to `limit`.
  static Intake from(Random random, std::int64_t limit);
  // The same for one run after another, from this one on.
  static void fill(std::span<Intake, 16> intakes, std::uint64_t key, std::int64_t run,
                   std::int64_t limit);

  // The reservoir holds decision c past decision n with probability c / n, so the next decision
  // that it takes can be drawn directly.
  void advance() {
    current = next;
    next = static_cast<std::int64_t>(std::min(static_cast<double>(next) / random.uniform(), 0x1p62));
    ++next;
  }

  Random random{0, 0};
  std::int64_t current = 0, next = 1;
};

// std::ceil is a library call on the x86-64 baseline.
inline Word ceiling(double x) {
  const auto truncated = static_cast<Word>(x);
  return truncated + (static_cast<double>(truncated) < x);
}

}  // namespace algolearn
