// The numerical bounds and constants that the CPU and CUDA kernels share.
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

// Minimax polynomials for 2^x on [-1/2, 1/2], with relative errors of 2.6e-6 and 1.4e-14.
constexpr float kExp2Float[] = {0.9999992614476015f, 0.6931218147364674f, 0.24024744823308034f,
                                0.05591786032951559f, 0.009570102069324632f};
constexpr double kExp2Double[] = {
    1.0000000000000127,     0.693147180559871,     0.24022650695649653,    0.05550410866868563,
    0.009618129192067284,   0.0013333557617602597, 0.00015403434948048245, 1.5252984839442472e-05,
    1.3259405613860301e-06, 1.0150336585240275e-07};

}  // namespace algolearn::kernels
