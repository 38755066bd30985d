#include "lanes.hpp"

#include <cstdlib>
#include <string_view>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace algolearn {

#ifdef __x86_64__
#define AVX512 [[gnu::target("avx512f,avx512dq")]]

// Eight generators side by side.
struct RandomLanes {
  using Bits [[gnu::vector_size(64)]] = std::uint64_t;
  using Words [[gnu::vector_size(64)]] = std::int64_t;
  static constexpr std::size_t kCount = 8;

  AVX512 static Bits steps() { return Bits{0, 1, 2, 3, 4, 5, 6, 7} * Random::kIncrement; }
  AVX512 static Bits mix(Bits z) {
    Random::scramble(z);
    return z;
  }
  AVX512 static __m512d to_real(Words words) { return __builtin_convertvector(words, __m512d); }
  AVX512 static __m512d look_up(const double* table, Bits positions) {
    return _mm512_mask_i64gather_pd(__m512d{}, 0xff, __m512i(positions), table, sizeof(double));
  }

  // Nearly every draw of the ziggurat takes one number, so lane i guesses that it has number i.
  AVX512 static void fill(const RoundedNormal normal, Random& random, std::span<Word> cells) {
    const double* const width = Random::kZiggurat.width;
    std::uint64_t state = random.state_;
    for (std::size_t done = 0; done < cells.size();) {
      const Bits word = mix(state + Random::kIncrement + steps());
      const Bits layer = word % Random::kLayers;
      const __m512d x = to_real(Words(word) >> 11) * 0x1p-52 * look_up(width, layer);
      const __m512i rounded = _mm512_cvt_roundpd_epi64(normal.fraction + normal.std * x,
                                                       _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
      const std::size_t count = std::min(cells.size() - done, kCount);
      const auto wanted = static_cast<__mmask8>((1 << count) - 1);
      _mm512_mask_storeu_epi64(&cells[done], wanted, rounded + normal.whole);
      const unsigned rejected =
          _mm512_mask_cmp_pd_mask(wanted, _mm512_abs_pd(x), look_up(width + 1, layer), _CMP_GE_OQ);
      if (rejected == 0) [[likely]] {
        state += count * Random::kIncrement;
        done += count;
      } else {
        const int accepted = std::countr_zero(rejected);
        random.state_ = state + accepted * Random::kIncrement;
        done += accepted;
        cells[done++] = normal(random);
        state = random.state_;
      }
    }
    random.state_ = state;
  }

  // Two sets of lanes take turns, since each round waits long for its division.
  AVX512 static void fill(std::span<Intake, 2 * kCount> intakes, std::uint64_t key,
                          std::uint64_t run, std::int64_t limit) {
    Bits state[2];
    Words current[2] = {}, next[2];
    __mmask8 active[2] = {0xff, 0xff};
    for (int i = 0; i < 2; ++i) {
      state[i] = mix(key + (run + i * kCount) * Random::kIncrement + steps());
      next[i] = Words{} + 1;
    }
    while (active[0] | active[1]) {
      for (int i = 0; i < 2; ++i) {
        const Bits advanced = state[i] + Random::kIncrement;
        const __m512d uniform = to_real(Words(mix(advanced) >> 11) + 1) * 0x1p-53;
        const __m512d far = to_real(next[i]) / uniform;
        const Words drawn = __builtin_convertvector(far < 0x1p62 ? far : 0x1p62, Words) + 1;
        state[i] = Bits(_mm512_mask_mov_epi64(__m512i(state[i]), active[i], __m512i(advanced)));
        current[i] = Words(_mm512_mask_mov_epi64(__m512i(current[i]), active[i], __m512i(next[i])));
        next[i] = Words(_mm512_mask_mov_epi64(__m512i(next[i]), active[i], __m512i(drawn)));
        active[i] = _mm512_cmple_epi64_mask(__m512i(next[i]), _mm512_set1_epi64(limit));
      }
    }
    for (std::size_t i = 0; i < intakes.size(); ++i) {
      intakes[i].random.state_ = state[i / kCount][i % kCount];
      intakes[i].current = current[i / kCount][i % kCount];
      intakes[i].next = next[i / kCount][i % kCount];
    }
  }
};

namespace {

// ALGOLEARN_SIMD may name a narrower instruction set, as it does for the kernels.
const bool kHasLanes = [] {
  const char* const variable = std::getenv("ALGOLEARN_SIMD");
  const std::string_view name = variable ? variable : "";
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
         (name.empty() || name == "avx512");
}();

}  // namespace
#endif

Word RoundedNormal::operator()(Random& random) const {
  return whole + ceiling(fraction + std * random.normal());
}

void RoundedNormal::fill(Random& random, std::span<Word> cells) const {
#ifdef __x86_64__
  if (kHasLanes) return RandomLanes::fill(*this, random, cells);
#endif
  // Copies stay in registers, where the originals might be among the cells.
  const RoundedNormal normal = *this;
  Random own = random;
  for (Word& cell : cells) cell = normal(own);
  random = own;
}

Intake Intake::from(Random random, std::int64_t limit) {
  Intake intake{random};
  do {
    intake.advance();
  } while (intake.next <= limit);
  return intake;
}

void Intake::fill(std::span<Intake, 16> intakes, std::uint64_t key, std::int64_t run,
                  std::int64_t limit) {
#ifdef __x86_64__
  if (kHasLanes) return RandomLanes::fill(intakes, key, run, limit);
#endif
  for (Intake& intake : intakes) intake = from(Random(key, run++), limit);
}

}  // namespace algolearn
