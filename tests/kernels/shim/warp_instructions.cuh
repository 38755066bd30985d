// Stands in for cuda/warp_instructions.cuh, which says what each function does.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

inline void __pipeline_memcpy_async(void* target, const void* source, std::size_t bytes) {
  std::memcpy(target, source, bytes);
}
inline void __pipeline_commit() {}
inline void __pipeline_wait_prior(int) {}

namespace algolearn::cuda {

using Halves = std::uint32_t;
using HalfPair = std::array<_Float16, 2>;

inline Halves to_halves(float first, float second) {
  return std::bit_cast<Halves>(
      HalfPair{static_cast<_Float16>(first), static_cast<_Float16>(second)});
}

inline float2 to_floats(Halves pair) {
  const auto halves = std::bit_cast<HalfPair>(pair);
  return {static_cast<float>(halves[0]), static_cast<float>(halves[1])};
}

template <bool Transposed>
void load_blocks(Halves (&blocks)[4], const Halves* row) {
  const unsigned g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  const Halves* const* rows = shim::gather(row);
  for (Halves& block : blocks) {
    const auto cell = [&](unsigned r) { return rows[r][g / 2] >> g % 2 * 16 & 0xffff; };
    block = Transposed ? cell(2 * t) | cell(2 * t + 1) << 16 : rows[g][t];
    rows += 8;
  }
}

// As on the device, each term loses the bits that lie below the last of the largest, and the sum is
// rounded towards zero.
inline float add_as_tensor_cores(const std::array<float, 17>& terms) {
  float largest = 0;
  for (const float term : terms) largest = std::max(largest, std::abs(term));
  int exponent;
  std::frexp(largest, &exponent);
  const double unit = std::ldexp(1, exponent - 24);
  double sum = 0;
  for (const float term : terms) sum += std::trunc(term / unit) * unit;
  const auto rounded = static_cast<float>(sum);
  return std::abs(rounded) > std::abs(sum) ? std::nextafter(rounded, 0.0f) : rounded;
}

inline void multiply_add(float (&sums)[4], const Halves (&a)[2], Halves b, const Halves (&c)[2],
                         Halves d) {
  struct Operands {
    float2 left[2][2], right[2];
  };
  const Operands* const lanes = shim::gather(
      Operands{{{to_floats(a[0]), to_floats(a[1])}, {to_floats(c[0]), to_floats(c[1])}},
               {to_floats(b), to_floats(d)}});
  for (unsigned cell = 0; cell < 4; ++cell) {
    const unsigned row = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2 + cell % 2;
    std::array<float, 17> terms{sums[cell]};
    for (unsigned k = 0; k < 8; ++k) {
      const float2 left = lanes[4 * row + k % 4].left[k / 4][cell / 2];
      const float2 right = lanes[4 * column + k % 4].right[k / 4];
      terms[1 + 2 * k] = left.x * right.x;
      terms[2 + 2 * k] = left.y * right.y;
    }
    sums[cell] = add_as_tensor_cores(terms);
  }
}

inline void multiply_add(float (&sums)[4], const Halves (&a)[2], Halves b) {
  multiply_add(sums, a, b, {0, 0}, 0);
}

}  // namespace algolearn::cuda
