// Vectors as wide as the instruction set that this file is compiled for.
#pragma once

#ifdef __x86_64__
// GCC 12 warns about the deliberately undefined vectors inside its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#include <type_traits>

#include "loops.hpp"
#include "number_limits.hpp"

// Arrays of vectors stay in registers only if every loop over them is unrolled and inlined.
#define ALGOLEARN_UNROLL _Pragma("GCC unroll 16")
#define ALGOLEARN_INLINE inline __attribute__((always_inline))

namespace algolearn::kernels::ALGOLEARN_TARGET {

#if defined(__AVX512F__)
constexpr int kBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kBytes = 16, kRegisters = 32;
#else
constexpr int kBytes = 16, kRegisters = 16;
#endif

template <class T, int Bytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Bytes)));
};
template <class T, int Bytes = kBytes>
using Vector = typename VectorOf<T, Bytes>::Type;
using Floats = Vector<float>;
using Doubles = Vector<double>;

template <class T>
constexpr int kLanes = kBytes / sizeof(T);

// As wide as T, so that comparing vectors of them gives a mask for a vector of T.
template <class T>
using Integer = std::conditional_t<sizeof(T) == sizeof(float), std::int32_t, std::int64_t>;

// 0, 1, 2 and so on.
template <class T, int... Lanes>
ALGOLEARN_INLINE Vector<Integer<T>> lane_numbers() {
  if constexpr (sizeof...(Lanes) < kLanes<T>) {
    return lane_numbers<T, Lanes..., sizeof...(Lanes)>();
  } else {
    return Vector<Integer<T>>{Lanes...};
  }
}

template <class T>
ALGOLEARN_INLINE Vector<T> load(const T* source) {
  Vector<T> vector;
  __builtin_memcpy(&vector, source, kBytes);
  return vector;
}

template <class T>
ALGOLEARN_INLINE void store(T* target, Vector<T> vector) {
  typedef T Unaligned __attribute__((vector_size(kBytes), aligned(sizeof(T))));
  *reinterpret_cast<Unaligned*>(target) = vector;
}

template <class T>
ALGOLEARN_INLINE Vector<T> broadcast(T value) {
  return value - Vector<T>{};  // Unlike adding zero, this changes no value and costs nothing.
}

// `larger` and `smaller` return `b` if either is NaN, as the x86 instructions do.
#if defined(__x86_64__)
#if defined(__AVX512F__)
#define ALGOLEARN_INTRINSIC(name) _mm512_##name
#elif defined(__AVX2__)
#define ALGOLEARN_INTRINSIC(name) _mm256_##name
#else
#define ALGOLEARN_INTRINSIC(name) _mm_##name
#endif
ALGOLEARN_INLINE Floats larger(Floats a, Floats b) { return ALGOLEARN_INTRINSIC(max_ps)(a, b); }
ALGOLEARN_INLINE Doubles larger(Doubles a, Doubles b) { return ALGOLEARN_INTRINSIC(max_pd)(a, b); }
ALGOLEARN_INLINE Floats smaller(Floats a, Floats b) { return ALGOLEARN_INTRINSIC(min_ps)(a, b); }
ALGOLEARN_INLINE Doubles smaller(Doubles a, Doubles b) { return ALGOLEARN_INTRINSIC(min_pd)(a, b); }
ALGOLEARN_INLINE Floats root(Floats a) { return ALGOLEARN_INTRINSIC(sqrt_ps)(a); }
ALGOLEARN_INLINE Doubles root(Doubles a) { return ALGOLEARN_INTRINSIC(sqrt_pd)(a); }
#undef ALGOLEARN_INTRINSIC
#else
template <class V>
ALGOLEARN_INLINE V larger(V a, V b) {
  return a > b ? a : b;
}
template <class V>
ALGOLEARN_INLINE V smaller(V a, V b) {
  return a < b ? a : b;
}
ALGOLEARN_INLINE Floats root(Floats a) {
  for (int lane = 0; lane < kLanes<float>; ++lane) a[lane] = __builtin_sqrtf(a[lane]);
  return a;
}
ALGOLEARN_INLINE Doubles root(Doubles a) {
  for (int lane = 0; lane < kLanes<double>; ++lane) a[lane] = __builtin_sqrt(a[lane]);
  return a;
}
#endif

// numerator / sqrt(x) for a normal x, with a relative error of at most 4e-7 in float.
ALGOLEARN_INLINE Doubles over_root(double numerator, Doubles x) { return numerator / root(x); }
ALGOLEARN_INLINE Floats over_root(float numerator, Floats x) {
#ifdef __AVX2__
#ifdef __AVX512F__
  const Floats guess = _mm512_rsqrt14_ps(x);
#else
  const Floats guess = _mm256_rsqrt_ps(x);
#endif
  // One step of Newton's method.
  return guess * (1.5f * numerator - 0.5f * numerator * (x * guess * guess));
#else
  return numerator / root(x);
#endif
}

template <class T, int Bytes = kBytes>
ALGOLEARN_INLINE T sum_lanes(Vector<T, Bytes> vector) {
  if constexpr (Bytes == 2 * sizeof(T)) {
    return vector[0] + vector[1];
  } else {
    Vector<T, Bytes / 2> halves[2];
    __builtin_memcpy(halves, &vector, Bytes);
    return sum_lanes<T, Bytes / 2>(halves[0] + halves[1]);
  }
}

// The sums of neighbouring lanes: those of `a`, then those of `b`.
template <class T, int... Lanes>
ALGOLEARN_INLINE Vector<T> add_neighbours(Vector<T> a, Vector<T> b) {
  if constexpr (sizeof...(Lanes) < kLanes<T>) {
    return add_neighbours<T, Lanes..., sizeof...(Lanes)>(a, b);
  } else {
#ifdef __clang__
    return __builtin_shufflevector(a, b, 2 * Lanes...) +
           __builtin_shufflevector(a, b, 2 * Lanes + 1 ...);
#else
    constexpr Vector<Integer<T>> kEven{2 * Lanes...};
    return __builtin_shuffle(a, b, kEven) + __builtin_shuffle(a, b, kEven + 1);
#endif
  }
}

// target[j * stride] -= sum_lanes(vectors[j]), in a third of the instructions. Overwrites the
// vectors.
template <class T, int Count>
ALGOLEARN_INLINE void subtract_lane_sums(T* target, Index stride, Vector<T>* vectors) {
  ALGOLEARN_UNROLL
  for (int merged = 2; merged <= kLanes<T>; merged *= 2) {
    ALGOLEARN_UNROLL
    for (int j = 0; j * merged < Count; ++j) {
      vectors[j] = add_neighbours<T>(vectors[2 * j], vectors[2 * j + (merged <= Count)]);
    }
  }
  T sums[Count];
  __builtin_memcpy(sums, vectors, sizeof sums);
  ALGOLEARN_UNROLL
  for (int j = 0; j < Count; ++j) target[j * stride] -= sums[j];
}

// Some of a vector's lanes, a bit for each. `below` gives those that are NaN too, and `compress`
// moves them to the front, in order.
using LaneSet = unsigned;

#if defined(__AVX512F__)
ALGOLEARN_INLINE LaneSet below(Floats x, float limit) {
  return _mm512_cmp_ps_mask(x, broadcast(limit), _CMP_NGE_UQ);
}
ALGOLEARN_INLINE LaneSet below(Doubles x, double limit) {
  return _mm512_cmp_pd_mask(x, broadcast(limit), _CMP_NGE_UQ);
}
template <class V>
ALGOLEARN_INLINE V compress(V vector, LaneSet lanes) {
  const auto bits = __m512i(vector);
  return V(sizeof vector[0] == 4 ? _mm512_mask_compress_epi32(bits, lanes, bits)
                                 : _mm512_mask_compress_epi64(bits, lanes, bits));
}
#elif defined(__AVX2__)
ALGOLEARN_INLINE LaneSet below(Floats x, float limit) {
  return _mm256_movemask_ps(_mm256_cmp_ps(x, broadcast(limit), _CMP_NGE_UQ));
}
ALGOLEARN_INLINE LaneSet below(Doubles x, double limit) {
  return _mm256_movemask_pd(_mm256_cmp_pd(x, broadcast(limit), _CMP_NGE_UQ));
}

// For each set of lanes, the 32-bit words that they consist of.
template <int Lanes>
struct Compressions {
  constexpr Compressions() {
    for (int set = 0; set < 1 << Lanes; ++set) {
      for (int word = 0, count = 0; word < 8; ++word) {
        if (set >> (word * Lanes / 8) & 1) words[set][count++] = word;
      }
    }
  }
  std::uint8_t words[1 << Lanes][8] = {};
};
template <class V>
ALGOLEARN_INLINE V compress(V vector, LaneSet lanes) {
  static constexpr Compressions<kBytes / sizeof vector[0]> kTable;
  const __m256i words = _mm256_cvtepu8_epi32(_mm_loadu_si64(kTable.words[lanes]));
  return V(_mm256_permutevar8x32_epi32(__m256i(vector), words));
}
#else
template <class T>
ALGOLEARN_INLINE LaneSet below(Vector<T> x, T limit) {
  LaneSet lanes = 0;
  for (int lane = 0; lane < kLanes<T>; ++lane) lanes |= !(x[lane] >= limit) << lane;
  return lanes;
}
template <class V>
ALGOLEARN_INLINE V compress(V vector, LaneSet lanes) {
  V front = vector;
  for (unsigned lane = 0, count = 0; lane < kBytes / sizeof vector[0]; ++lane) {
    front[count] = vector[lane];
    count += lanes >> lane & 1;
  }
  return front;
}
#endif

ALGOLEARN_INLINE int count_lanes(LaneSet lanes) { return __builtin_popcount(lanes); }

// As kExp2Float and kExp2Double, with the same errors, but on [0, 1].
constexpr float kExp2FloatFromZero[] = {1.0000025933696048f, 0.6930038344330108f,
                                        0.24144275714102276f, 0.05201146017741797f,
                                        0.013534168139733717f};
constexpr double kExp2DoubleFromZero[] = {
    0.9999999999999866,     0.6931471805627926,    0.24022650686058977,    0.055504109974612005,
    0.00961812033337673,    0.0013333893322591832, 0.00015395793680270947, 1.5362252456894748e-05,
    1.2291996600452818e-06, 1.4354743661498605e-07};

template <class T, int Terms>
ALGOLEARN_INLINE Vector<T> polynomial(const T (&coefficients)[Terms], Vector<T> x) {
  Vector<T> value = broadcast(coefficients[Terms - 1]);
  ALGOLEARN_UNROLL
  for (int term = Terms - 2; term >= 0; --term) value = value * x + coefficients[term];
  return value;
}

// power_of_two(x) is 2^x to the errors above for |x| <= kPowerRange<T>. Further out, infinities
// included, it is somewhere between that and the value at the end of the range.
template <class T>
constexpr T kPowerRange = sizeof(T) == sizeof(float) ? 100 : 900;

#ifdef __AVX512F__
constexpr int kFraction = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
ALGOLEARN_INLINE Floats power_of_two(Floats x) {
  return _mm512_scalef_ps(polynomial(kExp2FloatFromZero, _mm512_reduce_ps(x, kFraction)), x);
}
ALGOLEARN_INLINE Doubles power_of_two(Doubles x) {
  return _mm512_scalef_pd(polynomial(kExp2DoubleFromZero, _mm512_reduce_pd(x, kFraction)), x);
}
#else
template <int MantissaBits, int Bias, class T, int Terms>
ALGOLEARN_INLINE Vector<T> power_by_bits(const T (&coefficients)[Terms], Vector<T> x) {
  // Adding this rounds x to an integer, and leaves it, with the exponent's bias, in the low bits.
  constexpr T kRounder = T(3ll << (MantissaBits - 1)) + Bias;
  x = smaller(larger(x, broadcast(-kPowerRange<T>)), broadcast(kPowerRange<T>));
  const Vector<T> rounded = x + kRounder;
  const auto whole = Vector<T>(Vector<Integer<T>>(rounded) << MantissaBits);
  return polynomial(coefficients, x - (rounded - kRounder)) * whole;
}
ALGOLEARN_INLINE Floats power_of_two(Floats x) { return power_by_bits<23, 127>(kExp2Float, x); }
ALGOLEARN_INLINE Doubles power_of_two(Doubles x) { return power_by_bits<52, 1023>(kExp2Double, x); }
#endif

}  // namespace algolearn::kernels::ALGOLEARN_TARGET
