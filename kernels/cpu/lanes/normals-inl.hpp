// Philox and Box-Muller in SIMD lanes: the numbers that kernels/common/random.hpp defines.
#if defined(HAARFLOW_LANES_NORMALS) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_NORMALS
#undef HAARFLOW_LANES_NORMALS
#else
#define HAARFLOW_LANES_NORMALS
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

#include "kernels/cpu/lanes/number-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// A 32-bit word in the low half of each 64-bit lane; the high half may hold anything.
using WordTag = hn::RebindToUnsigned<Tag>;
using Word = hn::Vec<WordTag>;

HWY_INLINE Word word(std::uint64_t value) { return hn::Set(WordTag(), value); }

struct LaneCounters {
  Word x, y, z, w;
};

/// The 64-bit product of two words.
HWY_INLINE Word multiply_words(Word a, std::uint32_t b) {
#if HWY_TARGET == HWY_SCALAR
  return word(static_cast<std::uint32_t>(hn::GetLane(a)) * std::uint64_t{b});
#else
  const hn::Repartition<std::uint32_t, Tag> halves;
  return hn::MulEven(hn::BitCast(halves, a), hn::Set(halves, b));
#endif
}

/// An integer below 2^52, exactly: it becomes the mantissa of 2^52.
HWY_INLINE Vec to_double(Word a) {
  const Vec offset = load(0x1p52);
  return hn::Sub(hn::Or(hn::BitCast(Tag(), a), offset), offset);
}

HWY_INLINE Vec uniforms(Word low, Word high) {
  const Word mask = word(0xFFFFFFFF);
  const Word bits = hn::Xor(hn::And(low, mask), hn::ShiftLeft<21>(hn::And(high, mask)));
  const Vec exact = hn::MulAdd(to_double(hn::ShiftRight<32>(bits)), load(0x1p32), to_double(hn::And(bits, mask)));
  return hn::MulAdd(exact, load(0x1p-53), load(0x1p-54));
}

/// Each stage below is a long chain of dependent instructions, so it works on this many blocks side by side.
inline constexpr int kBlocks = 4;

/// Sets each sum to the polynomial in x with these coefficients, lowest first.
template <std::size_t kTerms>
HWY_INLINE void evaluate(const std::array<double, kTerms>& coefficients, const Vec (&x)[kBlocks], Vec (&sum)[kBlocks]) {
  for (Vec& value : sum) value = load(coefficients.back());
  HWY_UNROLL(16)
  for (int term = kTerms - 2; term >= 0; --term) {
    for (int k = 0; k < kBlocks; ++k) sum[k] = hn::MulAdd(sum[k], x[k], load(coefficients[term]));
  }
}

/// Writes the two uniform numbers of kBlocks blocks as the two parts of a pair.
HWY_INLINE void draw_uniforms(const Word (&keys)[kPhiloxRounds][2], LaneCounters first, Cell<Complex>* pairs) {
  LaneCounters counters[kBlocks];
  for (LaneCounters& c : counters) {
    c = first;
    first.x = hn::Add(first.x, word(1));
  }
  HWY_UNROLL(10)
  for (const auto& key : keys) {
    for (LaneCounters& c : counters) {
      const Word a = multiply_words(c.x, kPhiloxMultiplier0);
      const Word b = multiply_words(c.z, kPhiloxMultiplier1);
      c = {hn::Xor(hn::ShiftRight<32>(b), hn::Xor(c.y, key[0])), b,
           hn::Xor(hn::ShiftRight<32>(a), hn::Xor(c.w, key[1])), a};
    }
  }
  for (const LaneCounters& c : counters) store({uniforms(c.x, c.y), uniforms(c.z, c.w)}, *pairs++);
}

/// Replaces each first part u by sqrt(-2 log u). With u = 2^-e m and 1/2 <= m² < 2, that is the root of
/// e log 4 + 4 atanh s, where s = (1 - m) / (1 + m). As s² < 0.03, ten terms of the series leave 3e-17.
HWY_INLINE void take_radii(Cell<Complex>* pairs) {
  static constexpr auto kSeries = [] {
    std::array<double, 10> terms{};
    for (int n = 0; n < std::ssize(terms); ++n) terms[n] = 4.0 / (2 * n + 1);
    return terms;
  }();
  const Word below_root_two = word(std::bit_cast<std::uint64_t>(std::numbers::sqrt2) - 1);
  Vec e[kBlocks], s[kBlocks], squares[kBlocks], sums[kBlocks];
  for (int k = 0; k < kBlocks; ++k) {
    const Word bits = hn::BitCast(WordTag(), load(pairs[k]).re);
    const Word exponent = hn::ShiftRight<52>(hn::Sub(below_root_two, bits));
    const Vec m = hn::BitCast(Tag(), hn::Add(bits, hn::ShiftLeft<52>(exponent)));
    e[k] = to_double(exponent);
    s[k] = hn::Div(hn::Sub(load(1.0), m), hn::Add(load(1.0), m));
    squares[k] = hn::Mul(s[k], s[k]);
  }
  evaluate(kSeries, squares, sums);
  for (int k = 0; k < kBlocks; ++k) {
    const Vec radius = hn::Sqrt(hn::MulAdd(s[k], sums[k], hn::Mul(e[k], load(2 * std::numbers::ln2))));
    hn::Store(radius, Tag(), pairs[k].part[0]);
  }
}

/// In powers of t², the series of cos 2 pi t if kOdd is 0, and of sin(2 pi t) / t if it is 1. For |t| <= 1/8 it leaves
/// 5e-17.
template <int kOdd>
inline constexpr auto kTurnSeries = [] {
  constexpr long double kTurn = 2 * std::numbers::pi_v<long double>;
  std::array<double, 9 - kOdd> terms{};
  long double term = kOdd ? kTurn : 1;
  for (int n = 0; n < std::ssize(terms); ++n) {
    terms[n] = static_cast<double>(term);
    term *= -kTurn * kTurn / ((2 * n + kOdd + 1) * (2 * n + kOdd + 2));
  }
  return terms;
}();

/// Replaces each (r, u) by (r sin 2 pi u, r cos 2 pi u). Whole quarter turns come off u without rounding.
HWY_INLINE void turn(Cell<Complex>* pairs) {
  const Vec offset = load(0x1p50);  // The last bit of a sum with this is a quarter.
  Vec rounded[kBlocks], t[kBlocks], squares[kBlocks], sines[kBlocks], cosines[kBlocks];
  for (int k = 0; k < kBlocks; ++k) {
    const Vec u = load(pairs[k]).im;
    rounded[k] = hn::Add(u, offset);
    t[k] = hn::Sub(u, hn::Sub(rounded[k], offset));
    squares[k] = hn::Mul(t[k], t[k]);
  }
  evaluate(kTurnSeries<1>, squares, sines);
  evaluate(kTurnSeries<0>, squares, cosines);
  for (int k = 0; k < kBlocks; ++k) {
    const Word quarters = hn::BitCast(WordTag(), rounded[k]);
    const Mask is_odd = hn::RebindMask(Tag(), hn::TestBit(quarters, word(1)));
    const Vec sign = hn::And(hn::BitCast(Tag(), hn::ShiftLeft<62>(quarters)), load(-0.0));
    const Vec sine = hn::Mul(sines[k], t[k]);
    const ComplexVec unit = choose(is_odd, {cosines[k], hn::Neg(sine)}, ComplexVec{sine, cosines[k]});
    store(scaled(unit, hn::Xor(load(pairs[k]).re, sign)), pairs[k]);
  }
}

/// Writes the two normals of `count` blocks, rounded up to a multiple of kBlocks. Their counters begin at `first`.
HWY_NOINLINE inline void draw_pairs(std::uint64_t seed, LaneCounters first, Index count, Cell<Complex>* pairs) {
  count = round_up(count, kBlocks);
  Word keys[kPhiloxRounds][2];
  for (std::uint64_t round = 0; round < kPhiloxRounds; ++round) {
    keys[round][0] = word(seed + round * kPhiloxBump0);
    keys[round][1] = word((seed >> 32) + round * kPhiloxBump1);
  }
  for (Index k = 0; k < count; k += kBlocks) {
    draw_uniforms(keys, first, pairs + k);
    first.x = hn::Add(first.x, word(kBlocks));
  }
  for (Index k = 0; k < count; k += kBlocks) take_radii(pairs + k);
  for (Index k = 0; k < count; k += kBlocks) turn(pairs + k);
}

/// The counter of block `element` of one stream in each lane; spare lanes repeat the last.
HWY_INLINE LaneCounters counters_of(Purpose purpose, std::span<const StreamId> ids, Index element) {
  HWY_ALIGN std::uint64_t words[4][kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const Words counter = counter_of(purpose, ids[std::min<Index>(lane, std::ssize(ids) - 1)], element);
    words[0][lane] = counter.x;
    words[1][lane] = counter.y;
    words[2][lane] = counter.z;
    words[3][lane] = counter.w;
  }
  const WordTag tag;
  return {hn::Load(tag, words[0]), hn::Load(tag, words[1]), hn::Load(tag, words[2]), hn::Load(tag, words[3])};
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
