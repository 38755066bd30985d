#include "lanes.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <string_view>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace algolearn {

#ifdef __x86_64__
#define AVX512 [[gnu::target("avx512f,avx512dq,bmi2,popcnt")]]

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
  AVX512 static __m512d uniform(Bits state) {
    return to_real(Words(mix(state) >> 11) + 1) * 0x1p-53;
  }

  // A look-up across lanes is slow, so one word holds both things that a layer needs. Below is its
  // width, less the bits of kLeastWidth. On top is the share of it that the next layer covers, in
  // 512ths and rounded down.
  static constexpr int kShareShift = 55;
  static constexpr double kLeastWidth = 0.125;
  static inline const auto kPackedLayers = [] {
    const Random::Ziggurat ziggurat;
    std::array<std::uint64_t, Random::kLayers> packed;
    for (std::size_t i = 0; i < packed.size(); ++i) {
      const double share = ziggurat.width[i + 1] / ziggurat.width[i] * (1 - 0x1p-30);
      packed[i] = static_cast<std::uint64_t>(share * 512) << kShareShift |
                  (std::bit_cast<std::uint64_t>(ziggurat.width[i]) -
                   std::bit_cast<std::uint64_t>(kLeastWidth));
    }
    return packed;
  }();

  // Eight loads are faster than the instruction that gathers.
  AVX512 static Bits layers_of(Bits words) {
    const auto numbers = _mm512_maskz_cvtepi64_epi8(0xff, __m512i(words));
    const auto bytes = static_cast<std::uint64_t>(_mm_cvtsi128_si64(numbers));
    const auto at = [&](int lane) { return kPackedLayers[bytes >> 8 * lane & 0xff]; };
    return Bits{at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
  }

  // Nearly every draw of the ziggurat takes one number, so lane i guesses that it has number i.
  AVX512 static void fill(const RoundedNormal& given, Random random, std::span<Word> cells) {
    const RoundedNormal normal = given;
    Word* cell = cells.data();
    for (auto left = std::ssize(cells); left > 0;) {
      const Bits word = mix(random.state_ + (Random::kIncrement + steps()));
      const Bits layer = layers_of(word);
      // It is scaled by 2**-52, which is exact.
      const auto width = __m512d(layer % (std::uint64_t{1} << kShareShift) +
                                 std::bit_cast<std::uint64_t>(kLeastWidth * 0x1p-52));
      const __m512d x = to_real(Words(word) >> 11) * width;
      const __m512i rounded = _mm512_cvt_roundpd_epi64(normal.fraction + normal.std * x,
                                                       _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
      const auto wanted = static_cast<__mmask8>(_bzhi_u32(0xff, std::min<Word>(left, kCount)));
      _mm512_mask_storeu_epi64(cell, wanted, rounded + normal.whole);
      const Bits share = (word ^ Bits(Words(word) >> 63)) >> (kShareShift - 1);
      const unsigned doubtful =
          _mm512_mask_cmpge_epu64_mask(wanted, __m512i(share), __m512i(layer >> kShareShift));
      Word done = kCount;
      if (doubtful == 0) [[likely]] {
        random.state_ += kCount * Random::kIncrement;
      } else {
        done = std::countr_zero(doubtful);
        random.state_ += done * Random::kIncrement;
        // Half of these attempts fail, so a branch would wait for the outcome and then miss.
        const Random::Attempt attempt = random.try_normal();
        cell[done] = normal.of(attempt.x);
        done += attempt.accepted;
      }
      cell += done;
      left -= done;
    }
  }

  AVX512 static void fill(Random& random, std::span<Word> cells, Word base, std::uint64_t most) {
    const int spare_bits = std::countl_zero(most);
    std::uint64_t state = random.state_;
    for (std::size_t done = 0; done < cells.size();) {
      const Bits numbers = mix(state + Random::kIncrement + steps()) >> spare_bits;
      unsigned taken = _mm512_cmple_epu64_mask(__m512i(numbers), _mm512_set1_epi64(most));
      std::size_t used = kCount;
      if (const std::size_t left = cells.size() - done; left <= std::size_t(std::popcount(taken))) {
        taken = _pdep_u32((1 << left) - 1, taken);
        used = std::bit_width(taken);
      }
      const int count = std::popcount(taken);
      _mm512_mask_storeu_epi64(&cells[done], (1 << count) - 1,
                               _mm512_maskz_compress_epi64(taken, __m512i(numbers + base)));
      done += count;
      state += used * Random::kIncrement;
    }
    random.state_ = state;
  }

  AVX512 static void fill(Random& random, std::span<double> numbers) {
    const std::uint64_t state = random.state_;
    for (std::size_t done = 0; done < numbers.size(); done += kCount) {
      const std::size_t count = std::min(numbers.size() - done, kCount);
      _mm512_mask_storeu_pd(&numbers[done], (1 << count) - 1,
                            uniform(state + (done + 1) * Random::kIncrement + steps()));
    }
    random.state_ = state + numbers.size() * Random::kIncrement;
  }

  // Draws rounds until each run's decision is past the limit. Two sets of lanes take turns, since
  // each waits long for its division.
  [[gnu::noinline]] AVX512 static void draw_ahead(Intakes& intakes, std::int64_t limit) {
    constexpr int kSets = Intakes::kRuns / kCount;
    Bits state[kSets];
    Words decision[kSets];
    for (int i = 0; i < kSets; ++i) {
      state[i] = mix(intakes.key_ + (intakes.first_ + i * kCount) * Random::kIncrement + steps());
      decision[i] = Words{} + 1;
    }
    std::memcpy(intakes.states_, state, sizeof state);
    std::memcpy(intakes.decisions_[0], decision, sizeof decision);
    int round = 0;
    for (unsigned within = 1; within != 0 && round < Intakes::kMostRounds;) {
      within = 0;
      for (int i = 0; i < kSets; ++i) {
        state[i] += Random::kIncrement;
        const __m512d far = to_real(decision[i]) / uniform(state[i]);
        decision[i] = __builtin_convertvector(far < 0x1p62 ? far : 0x1p62, Words) + 1;
        within |= _mm512_cmple_epi64_mask(__m512i(decision[i]), _mm512_set1_epi64(limit));
      }
      std::memcpy(intakes.decisions_[++round], decision, sizeof decision);
    }
    intakes.rounds_ = round;
    while (round < Intakes::kMostRounds) {
      std::ranges::fill(intakes.decisions_[++round], std::numeric_limits<std::int64_t>::max());
    }
  }

  static Intake look_up(const Intakes& intakes, std::int64_t lane, std::int64_t limit) {
    // A binary search with no branch, for the first round that is past the limit, or else the last.
    std::int64_t round = 1;
    for (std::int64_t step = Intakes::kMostRounds / 2; step > 0; step /= 2) {
      round += step * (intakes.decisions_[round + step - 1][lane] <= limit);
    }
    round = std::min<std::int64_t>(round, intakes.rounds_);
    Intake intake{{0, 0}, intakes.decisions_[round - 1][lane], intakes.decisions_[round][lane]};
    intake.random.state_ = intakes.states_[lane] + round * Random::kIncrement;
    return intake;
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

Word RoundedNormal::of(double standard) const { return whole + ceiling(fraction + std * standard); }

void RoundedNormal::fill(Random random, std::span<Word> cells) const {
#ifdef __x86_64__
  if (kHasLanes) return RandomLanes::fill(*this, random, cells);
#endif
  // A copy stays in registers, where the original might be among the cells.
  const RoundedNormal normal = *this;
  for (Word& cell : cells) cell = normal.of(random.normal());
}

void fill_uniform(Random& random, std::span<Word> cells, Word base, std::uint64_t most) {
#ifdef __x86_64__
  if (kHasLanes && most > 0) return RandomLanes::fill(random, cells, base, most);
#endif
  Random own = random;
  for (Word& cell : cells) cell = static_cast<Word>(base + own.up_to(most));
  random = own;
}

void fill_uniform(Random& random, std::span<double> numbers) {
#ifdef __x86_64__
  if (kHasLanes) return RandomLanes::fill(random, numbers);
#endif
  for (double& number : numbers) number = random.uniform();
}

Intake Intakes::of(std::int64_t run, std::int64_t limit) {
  Intake intake{Random(key_, static_cast<std::uint64_t>(run))};
#ifdef __x86_64__
  if (kHasLanes) {
    if (run < first_ || run >= first_ + kRuns) {
      first_ = run;
      RandomLanes::draw_ahead(*this, limit);
    }
    intake = RandomLanes::look_up(*this, run - first_, limit);
  }
#endif
  intake.skip_to(std::max<std::int64_t>(limit, 1));
  return intake;
}

}  // namespace algolearn
