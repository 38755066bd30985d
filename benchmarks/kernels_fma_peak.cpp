// Prints how many float32 multiply-adds one core does in a second, on vectors of BYTES bytes.
#include <algorithm>
#include <chrono>
#include <cstdio>

typedef float Vector __attribute__((vector_size(BYTES)));

int main(int count, char**) {
  // Enough independent chains to hide the latency, and few enough for 16 registers.
  constexpr int kChains = 12, kSteps = 2'000'000;
  const Vector factor = Vector{} + 0.5f * count, addend = Vector{} + 1.0f * count;
  Vector chains[kChains];
  for (int chain = 0; chain < kChains; ++chain) chains[chain] = addend + 1.0f * chain;

  double best = 0;
  for (int round = 0; round < 50; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
      for (Vector& chain : chains) chain = chain * factor + addend;
    }
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, 1.0 * kSteps * kChains * (BYTES / sizeof(float)) / time.count());
  }
  // Using the chains keeps the compiler from dropping them.
  Vector sum{};
  for (const Vector& chain : chains) sum += chain;
  [[maybe_unused]] volatile Vector kept = sum;
  std::printf("%g\n", best);
}
