// The numerical bounds that the CPU and CUDA kernels share.
#pragma once

#include <cfloat>

namespace algolearn::kernels {

template <class T>
constexpr T kLargest = sizeof(T) == sizeof(float) ? FLT_MAX : DBL_MAX;
template <class T>
constexpr T kSmallest = sizeof(T) == sizeof(float) ? FLT_MIN : DBL_MIN;

// -|q - p|^2 = 2 q.p - |p|^2 - |q|^2 halves the arithmetic, but its rounding error grows with
// |q|^2. Up to this |q|^2 that is about 3e-5 in float and 1e-12 in double. Queries further out take
// the differences themselves.
template <class T>
constexpr double kExpansionLimit = sizeof(T) == sizeof(float) ? 256 : 4096;

constexpr double kLn2 = 0.6931471805599453;

}  // namespace algolearn::kernels
