// Queries lie across the lanes, and points are broadcast against them, as in a matrix product.
//
// Each query sums 2^(exponent - shift), where its shift is an exponent that it has met. So the sum
// is at least 1 and cannot underflow. Tracking the largest exponent would cost time on every pair;
// instead a chunk of points is summed again, with new shifts, on the rare occasion that it
// comes near to overflow.
#include "kde_limits.hpp"
#include "simd.hpp"
#include "tasks.hpp"

namespace algolearn::kernels::ALGOLEARN_TARGET {
namespace {

constexpr int kVectors = kRegisters / 8;           // vectors of queries at a time
constexpr int kPoints = kRegisters == 32 ? 4 : 6;  // points at a time
constexpr Index kChunk = 240;                      // points between two checks for overflow
constexpr Index kFirstChunk = 12;                  // points that set the first shifts
constexpr Index kChunksPerCheckpoint = 64;

// Below 2^kPowerRange, so that no term of an accepted sum was cut off.
template <class T>
constexpr double kLargestSum = sizeof(T) == sizeof(float) ? 0x1p96 : 0x1p896;

// Most terms of a sum underflow, and some processors take a hundred cycles for a subnormal result.
class FlushSubnormals {
#ifdef __AVX512F__
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  const unsigned saved_ = _mm_getcsr();
#endif
};

// Calls visit(v, exponents) for each vector v of queries and each of `Points` rows of the table.
// `columns` holds 2q if `Expanded`, and then the exponents lack their -|q|^2; otherwise it holds q.
template <class T, int Vectors, bool Expanded, int Points, class Visit>
ALGOLEARN_INLINE void visit_rows(const T* columns, const T* rows, Index width, const Visit& visit) {
  const Index stride = width + 2;
  Vector<T> exponents[Points][Vectors];
  ALGOLEARN_UNROLL
  for (int p = 0; p < Points; ++p) {
    ALGOLEARN_UNROLL
    for (Vector<T>& vector : exponents[p]) vector = broadcast(rows[p * stride + width + Expanded]);
  }
  Index k = 0;
  do {
    ALGOLEARN_UNROLL
    for (int p = 0; p < Points; ++p) {
      ALGOLEARN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Vector<T> queries = load(columns + (k * Vectors + v) * kLanes<T>);
        if constexpr (Expanded) {
          exponents[p][v] += queries * rows[p * stride + k];
        } else {
          const Vector<T> difference = queries - rows[p * stride + k];
          exponents[p][v] -= difference * difference;
        }
      }
    }
  } while (++k < width);
  ALGOLEARN_UNROLL
  for (int p = 0; p < Points; ++p) {
    ALGOLEARN_UNROLL
    for (int v = 0; v < Vectors; ++v) visit(v, exponents[p][v]);
  }
}

template <class T, int Vectors, bool Expanded>
class Sums {
 public:
  static constexpr int kQueries = Vectors * kLanes<T>;

  explicit Sums(const KdeTile<T>& tile) : tile_(tile) {
    for (T& shift : shifts_) shift = -kLargest<T>;
  }

  void add(Index begin, Index end) {
    [[maybe_unused]] const FlushSubnormals flush;
    if (begin == 0 || !try_to_add(begin, end)) {
      raise_shifts(begin, end);
      try_to_add(begin, end);
    }
  }

  double log_sum(int query) const {
    if (shifts_[query] == -kLargest<T>) return -__builtin_inf();
    return __builtin_log(totals_[query]) + kLn2 * shifts_[query];
  }

 private:
  template <class Visit>
  ALGOLEARN_INLINE void visit_points(Index begin, Index end, const Visit& visit) const {
    const Index width = tile_.width, stride = width + 2;
    const T* rows = tile_.table + begin * stride;
    for (; begin + kPoints <= end; begin += kPoints, rows += kPoints * stride) {
      visit_rows<T, Vectors, Expanded, kPoints>(tile_.scratch, rows, width, visit);
    }
    for (; begin < end; ++begin, rows += stride) {
      visit_rows<T, Vectors, Expanded, 1>(tile_.scratch, rows, width, visit);
    }
  }

  __attribute__((noinline)) bool try_to_add(Index begin, Index end) {
    Vector<T> sums[Vectors] = {};
    visit_points(begin, end, [&](int v, Vector<T> exponents) {
      sums[v] += power_of_two(exponents - load(shifts_ + v * kLanes<T>));
    });
    T terms[kQueries];
    Vector<T> all{};
    ALGOLEARN_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      store(terms + v * kLanes<T>, sums[v]);
      all += sums[v];
    }
    if (!(sum_lanes<T>(all) < kLargestSum<T>)) return false;
    for (int query = 0; query < kQueries; ++query) totals_[query] += terms[query];
    return true;
  }

  __attribute__((noinline)) void raise_shifts(Index begin, Index end) {
    Vector<T> peaks[Vectors];
    ALGOLEARN_UNROLL
    for (int v = 0; v < Vectors; ++v) peaks[v] = load(shifts_ + v * kLanes<T>);
    visit_points(begin, end,
                 [&](int v, Vector<T> exponents) { peaks[v] = larger(exponents, peaks[v]); });
    T raised[kQueries];
    ALGOLEARN_UNROLL
    for (int v = 0; v < Vectors; ++v) store(raised + v * kLanes<T>, peaks[v]);
    for (int query = 0; query < kQueries; ++query) {
      if (begin > 0 && raised[query] > shifts_[query]) {
        totals_[query] *= __builtin_exp2(double{shifts_[query]} - raised[query]);
      }
      shifts_[query] = raised[query];
    }
  }

  const KdeTile<T>& tile_;
  alignas(kBytes) T shifts_[kQueries];
  double totals_[kQueries] = {};  // In float, a sum over millions of points would drift.
};

// `norms` holds |q|^2. The tile has no more queries than fit the vectors.
template <class T, int Vectors, bool Expanded>
void sum_queries(const KdeTile<T>& tile, const double* norms, Checkpoint& checkpoint) {
  Sums<T, Vectors, Expanded> sums(tile);
  for (int lane = 0; lane < sums.kQueries; ++lane) {
    const Index query = lane < tile.count ? lane : 0;
    const bool usable = norms[query] < kLargest<T>;
    for (Index k = 0; k < tile.width; ++k) {
      const T value = usable ? tile.queries[query * tile.width + k] : 0;
      tile.scratch[k * sums.kQueries + lane] = Expanded ? 2 * value : value;
    }
  }
  for (Index begin = 0, chunk = 1; begin < tile.points; ++chunk) {
    const Index next = begin + (begin == 0 ? kFirstChunk : kChunk);
    sums.add(begin, next < tile.points ? next : tile.points);
    begin = next;
    if (chunk % kChunksPerCheckpoint == 0) checkpoint();
  }
  for (int query = 0; query < tile.count; ++query) {
    tile.log_sums[query] = norms[query] < kLargest<T>
                               ? sums.log_sum(query) - (Expanded ? kLn2 * norms[query] : 0)
                               : -__builtin_inf();
  }
}

template <class T, int Vectors>
void sum_queries(const KdeTile<T>& tile, Checkpoint& checkpoint) {
  double norms[Vectors * kLanes<T>] = {};
  bool near = true;
  for (Index query = 0; query < tile.count; ++query) {
    for (Index k = 0; k < tile.width; ++k) {
      const double value = tile.queries[query * tile.width + k];
      norms[query] += value * value;
    }
    near &= norms[query] <= kExpansionLimit<T>;
  }
  if (near) {
    sum_queries<T, Vectors, true>(tile, norms, checkpoint);
  } else {
    sum_queries<T, Vectors, false>(tile, norms, checkpoint);
  }
}

}  // namespace

template <class T>
void kde_tile(const KdeTile<T>& tile, Checkpoint& checkpoint) {
  constexpr Index kStep = kVectors * kLanes<T>;
  for (Index first = 0; first < tile.count; first += kStep) {
    KdeTile<T> part = tile;
    part.queries += first * tile.width;
    part.log_sums += first;
    part.count = tile.count - first < kStep ? tile.count - first : kStep;
    if (part.count <= kLanes<T>) {
      sum_queries<T, 1>(part, checkpoint);
    } else {
      sum_queries<T, kVectors>(part, checkpoint);
    }
  }
}

template void kde_tile(const KdeTile<float>&, Checkpoint&);
template void kde_tile(const KdeTile<double>&, Checkpoint&);

}  // namespace algolearn::kernels::ALGOLEARN_TARGET
