// Queries lie across the lanes, and points are broadcast against them, as in a matrix product.
//
// Each query sums 2^(exponent - shift), where its shift is an exponent that it has met. So the sum
// is at least 1 and cannot underflow. Tracking the largest exponent would cost time on every pair;
// instead a chunk of points is summed again, with new shifts, on the rare occasion that it
// comes near to overflow.
//
// The gradient is the mean of p - q under the terms of the sum. So each chunk's terms are kept, and
// multiplied by its points while both are in the cache.
//
// A tile walks the k-d tree of the points, nearer boxes first. It skips a box if all points of the
// estimate, were they as near as that box, could not change any of its sums so far.
#include "number_limits.hpp"
#include "simd.hpp"
#include "threads/tasks.hpp"

namespace algolearn::kernels::ALGOLEARN_TARGET {
namespace {

constexpr int kVectors = kRegisters / 8;           // vectors of queries at a time
constexpr int kPoints = kRegisters == 32 ? 4 : 6;  // points at a time
constexpr int kColumns = 5;                        // columns of the gradient at a time
constexpr Index kChunk = 96;                       // points between two checks for overflow
constexpr Index kFirstPoints = 12;                 // points that set the first shifts
constexpr Index kChunksPerCheckpoint = 128;

// All skipped points together are less than 2^-kSkippedBits of a sum: 1e-6 and 2e-13.
template <class T>
constexpr int kSkippedBits = sizeof(T) == sizeof(float) ? 20 : 42;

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

// Calls visit(p, v, exponents) for each of `Points` rows p of the table and vectors v of queries.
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
    for (int v = 0; v < Vectors; ++v) visit(p, v, exponents[p][v]);
  }
}

// The sums of one tile, whose queries stand in its `columns`.
template <class T, int Vectors, bool Expanded>
class Sums {
 public:
  static constexpr int kQueries = Vectors * kLanes<T>;

  Sums(const KdeTile<T>& tile, const double* norms) : tile_(tile), norms_(norms) {
    for (T& shift : shifts_) shift = -kLargest<T>;
    for (Index cell = 0; tile.gradients && cell < tile.width * kQueries; ++cell) {
      tile.moments[cell] = 0;
    }
  }

  // Adds up to kChunk points.
  void add(Index begin, Index end) {
    [[maybe_unused]] const FlushSubnormals flush;
    if (empty_) raise_shifts(begin, end - begin < kFirstPoints ? end : begin + kFirstPoints);
    empty_ = false;
    const auto try_to_add = tile_.gradients ? &Sums::try_to_add<true> : &Sums::try_to_add<false>;
    if (!(this->*try_to_add)(begin, end)) {
      raise_shifts(begin, end);
      (this->*try_to_add)(begin, end);
    }
    if (tile_.gradients) add_moments<kColumns>(begin, end, 0);
  }

  double log_sum(int query) const {
    if (shifts_[query] == -kLargest<T>) return -__builtin_inf();
    return __builtin_log(totals_[query]) + kLn2 * (shifts_[query] - (Expanded ? norms_[query] : 0));
  }

  // Only for a query whose log_sum is finite.
  double derivative(int query, Index column) const {
    const Index cell = column * kQueries + query;
    return kLn2 * (2 * tile_.moments[cell] / totals_[query] - (Expanded ? tile_.columns[cell] : 0));
  }

 private:
  // Calls visit(point, v, exponents). A query's exponent at its own point is -inf.
  template <class Visit>
  ALGOLEARN_INLINE void visit_points(Index begin, Index end, const Visit& visit) const {
    const Index width = tile_.width, stride = width + 2, own = tile_.own_point;
    const T* rows = tile_.table + begin * stride;
    const bool has_own = own < end && begin < own + kQueries;
    for (; !has_own && begin + kPoints <= end; begin += kPoints, rows += kPoints * stride) {
      visit_rows<T, Vectors, Expanded, kPoints>(
          tile_.columns, rows, width,
          [&](int p, int v, Vector<T> exponents) { visit(begin + p, v, exponents); });
    }
    for (; begin < end; ++begin, rows += stride) {
      const Integer<T> owner = has_own ? begin - own : -1;
      visit_rows<T, Vectors, Expanded, 1>(
          tile_.columns, rows, width, [&](int, int v, Vector<T> exponents) {
            const auto left_out = lane_numbers<T>() + v * kLanes<T> == owner;
            visit(begin, v, left_out ? broadcast(T(-__builtin_inf())) : exponents);
          });
    }
  }

  template <bool KeepTerms>
  bool try_to_add(Index begin, Index end) {
    Vector<T> sums[Vectors] = {};
    visit_points(begin, end, [&](Index point, int v, Vector<T> exponents) {
      const Vector<T> terms = power_of_two(exponents - load(shifts_ + v * kLanes<T>));
      sums[v] += terms;
      if constexpr (KeepTerms) store(terms_[point - begin] + v * kLanes<T>, terms);
    });
    Vector<T> all{};
    ALGOLEARN_UNROLL
    for (const Vector<T>& sum : sums) all += sum;
    if (!(sum_lanes<T>(all) < kLargestSum<T>)) return false;
    add_to(totals_, sums);
    return true;
  }

  // From `first` on, adds the terms times p to the moments if `Expanded`, and else times p - q.
  template <int Columns>
  void add_moments(Index begin, Index end, Index first) {
    const Index stride = tile_.width + 2;
    for (; first + Columns <= tile_.width; first += Columns) {
      const T* const queries = tile_.columns + first * kQueries;
      const T* row = tile_.table + begin * stride + first;
      Vector<T> sums[Columns][Vectors] = {};
      for (Index point = 0; point < end - begin; ++point, row += stride) {
        ALGOLEARN_UNROLL
        for (int k = 0; k < Columns; ++k) {
          ALGOLEARN_UNROLL
          for (int v = 0; v < Vectors; ++v) {
            Vector<T> arm = broadcast(row[k]);
            if constexpr (!Expanded) arm -= load(queries + k * kQueries + v * kLanes<T>);
            sums[k][v] += load(terms_[point] + v * kLanes<T>) * arm;
          }
        }
      }
      ALGOLEARN_UNROLL
      for (int k = 0; k < Columns; ++k) add_to(tile_.moments + (first + k) * kQueries, sums[k]);
    }
    if constexpr (Columns > 1) add_moments<Columns - 1>(begin, end, first);
  }

  static ALGOLEARN_INLINE void add_to(double* totals, const Vector<T> (&sums)[Vectors]) {
    T terms[kQueries];
    ALGOLEARN_UNROLL
    for (int v = 0; v < Vectors; ++v) store(terms + v * kLanes<T>, sums[v]);
    for (int query = 0; query < kQueries; ++query) totals[query] += terms[query];
  }

  __attribute__((noinline)) void raise_shifts(Index begin, Index end) {
    Vector<T> peaks[Vectors];
    ALGOLEARN_UNROLL
    for (int v = 0; v < Vectors; ++v) peaks[v] = load(shifts_ + v * kLanes<T>);
    visit_points(begin, end, [&](Index, int v, Vector<T> exponents) {
      peaks[v] = larger(exponents, peaks[v]);
    });
    T raised[kQueries];
    ALGOLEARN_UNROLL
    for (int v = 0; v < Vectors; ++v) store(raised + v * kLanes<T>, peaks[v]);
    for (int query = 0; query < kQueries; ++query) {
      if (!empty_ && raised[query] > shifts_[query]) {
        const double factor = __builtin_exp2(double{shifts_[query]} - raised[query]);
        totals_[query] *= factor;
        for (Index k = 0; tile_.gradients && k < tile_.width; ++k) {
          tile_.moments[k * kQueries + query] *= factor;
        }
      }
      shifts_[query] = raised[query];
    }
  }

  const KdeTile<T>& tile_;
  const double* const norms_;  // |q|^2
  bool empty_ = true;
  alignas(kBytes) T shifts_[kQueries];
  alignas(kBytes) T terms_[kChunk][kQueries];
  double totals_[kQueries] = {};  // In float, a sum over millions of points would drift.
};

// Takes the sums of a tile, whose queries lie in its `box`, through the boxes that matter to them.
template <class T, class TileSums>
class Walk {
 public:
  Walk(const KdeTile<T>& tile, TileSums& sums, Checkpoint& checkpoint)
      : tile_(tile), sums_(sums), checkpoint_(checkpoint) {}

  void visit(Index node) {
    const auto [begin, end, second_child] = tile_.nodes[node];
    if (second_child == 0) return add_leaf(begin, end);
    const Index children[] = {node + 1, second_child};
    const double gaps[] = {squared_gap(children[0]), squared_gap(children[1])};
    const int nearer = gaps[1] < gaps[0];
    if (gaps[nearer] <= reach_) visit(children[nearer]);
    if (gaps[1 - nearer] <= reach_) visit(children[1 - nearer]);
  }

 private:
  double squared_gap(Index node) const {
    const Index width = tile_.width;
    const T *const points = tile_.boxes + 2 * node * width, *const queries = tile_.box;
    double sum = 0;
    for (Index k = 0; k < width; ++k) {
      const double above = double{points[k]} - queries[width + k];
      const double below = double{queries[k]} - points[width + k];
      const double gap = above > 0 ? above : below > 0 ? below : 0;
      sum += gap * gap;
    }
    return sum;
  }

  void add_leaf(Index begin, Index end) {
    for (; begin < end; begin += kChunk) {
      sums_.add(begin, end - begin < kChunk ? end : begin + kChunk);
      if (++chunks_ % kChunksPerCheckpoint == 0) checkpoint_();
    }
    // Sums only grow, so an old reach is safe, and it changes little until the points have doubled.
    if (tile_.nodes[0].second_child != 0 && chunks_ >= 2 * chunks_in_reach_) shorten_reach();
  }

  void shorten_reach() {
    double least = __builtin_inf();
    for (int query = 0; query < tile_.count; ++query) {
      const double log_sum = sums_.log_sum(query);
      if (log_sum < least) least = log_sum;
    }
    reach_ = tile_.log_weight + kSkippedBits<T> - least / kLn2;
    chunks_in_reach_ = chunks_;
  }

  const KdeTile<T>& tile_;
  TileSums& sums_;
  Checkpoint& checkpoint_;
  double reach_ = __builtin_inf();  // A box matters if its squared gap is no more than this.
  Index chunks_ = 0, chunks_in_reach_ = 0;
};

// `norms` holds |q|^2. The tile has no more queries than fit the vectors.
template <class T, int Vectors, bool Expanded>
void sum_queries(const KdeTile<T>& tile, const double* norms, Checkpoint& checkpoint) {
  const Index width = tile.width;
  Sums<T, Vectors, Expanded> sums(tile, norms);
  T *const low = tile.box, *const high = low + width;
  for (int lane = 0; lane < sums.kQueries; ++lane) {
    const Index query = lane < tile.count ? lane : 0;
    const bool usable = norms[query] < kLargest<T>;
    for (Index k = 0; k < width; ++k) {
      const T value = usable ? tile.queries[tile.rows[query] * width + k] : 0;
      tile.columns[k * sums.kQueries + lane] = Expanded ? 2 * value : value;
      if (lane == 0 || value < low[k]) low[k] = value;
      if (lane == 0 || value > high[k]) high[k] = value;
    }
  }
  Walk(tile, sums, checkpoint).visit(0);
  for (int query = 0; query < tile.count; ++query) {
    const Index row = tile.rows[query];
    tile.log_sums[row] = norms[query] < kLargest<T> ? sums.log_sum(query) : -__builtin_inf();
    const bool finite = tile.log_sums[row] > -__builtin_inf();
    for (Index k = 0; tile.gradients && k < width; ++k) {
      tile.gradients[row * width + k] = finite ? sums.derivative(query, k) : 0;
    }
  }
}

template <class T, int Vectors>
void sum_queries(const KdeTile<T>& tile, Checkpoint& checkpoint) {
  double norms[Vectors * kLanes<T>] = {};
  bool near = true;
  for (Index query = 0; query < tile.count; ++query) {
    for (Index k = 0; k < tile.width; ++k) {
      const double value = tile.queries[tile.rows[query] * tile.width + k];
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
    part.rows += first;
    part.own_point += first;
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
