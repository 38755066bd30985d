// Random numbers that depend only on a key and a run's number, never on the thread.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace algolearn {

// SplitMix64 (Steele, Lea and Flood, 2014). Its state is one word, so each run can afford its own.
class Random {
 public:
  Random(std::uint64_t key, std::uint64_t stream) : state_(mix(key + stream * kIncrement)) {}

  std::uint64_t bits() { return mix(state_ += kIncrement); }

  // In (0, 1].
  double uniform() {
    return static_cast<double>(static_cast<std::int64_t>(bits() >> 11) + 1) * 0x1p-53;
  }

  // From 0 to `most`, both included.
  std::uint64_t up_to(std::uint64_t most) {
    if (most == 0) return 0;
    const int spare_bits = std::countl_zero(most);
    for (;;) {
      if (const std::uint64_t number = bits() >> spare_bits; number <= most) return number;
    }
  }

  // Standard normal, by the ziggurat method (Marsaglia and Tsang, 2000).
  double normal() {
    for (;;) {
      if (const auto [x, accepted] = try_normal(); accepted) return x;
    }
  }

 private:
  friend struct RandomLanes;

  static constexpr std::uint64_t kIncrement = 0x9e3779b97f4a7c15;
  static constexpr std::size_t kLayers = 256;
  // Where the tail begins, and the area of each layer.
  static constexpr double kTail = 3.6541528853610088, kArea = 0.00492867323399;

  static double density(double x) { return std::exp(-0.5 * x * x); }

  struct Ziggurat {
    double width[kLayers + 1], height[kLayers + 1];
    Ziggurat() : width{kArea / density(kTail), kTail}, height{} {
      for (std::size_t i = 2; i < kLayers; ++i) {
        width[i] = std::sqrt(-2 * std::log(kArea / width[i - 1] + density(width[i - 1])));
      }
      for (std::size_t i = 0; i <= kLayers; ++i) height[i] = density(width[i]);
    }
  };
  static inline const Ziggurat kZiggurat;

  struct Attempt {
    double x;
    bool accepted;
  };
  Attempt try_normal() {
    const std::uint64_t word = bits();
    const std::size_t layer = word % kLayers;
    const double unit = static_cast<double>(static_cast<std::int64_t>(word) >> 11) * 0x1p-52;
    const double x = unit * kZiggurat.width[layer];
    if (std::abs(x) < kZiggurat.width[layer + 1]) [[likely]]
      return {x, true};
    if (layer == 0) return {std::copysign(tail(), x), true};
    const double low = kZiggurat.height[layer], high = kZiggurat.height[layer + 1];
    return {x, low + uniform() * (high - low) < density(x)};
  }

  // For one word, or for a vector of them.
  template <class Bits>
  [[gnu::always_inline]] static void scramble(Bits& z) {
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    z ^= z >> 31;
  }
  static std::uint64_t mix(std::uint64_t z) {
    scramble(z);
    return z;
  }

  double tail() {
    for (;;) {
      const double x = -std::log(uniform()) / kTail;
      if (-2 * std::log(uniform()) > x * x) return kTail + x;
    }
  }

  std::uint64_t state_;
};

}  // namespace algolearn
