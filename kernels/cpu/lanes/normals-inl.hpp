// Philox and Box-Muller in SIMD lanes: the numbers that kernels/common/random.hpp defines.
#if defined(HAARFLOW_LANES_NORMALS) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_NORMALS
#undef HAARFLOW_LANES_NORMALS
#else
#define HAARFLOW_LANES_NORMALS
#endif

#include <hwy/contrib/math/math-inl.h>

#include <algorithm>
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

/// The two normals of the block that lies `element` blocks after each lane's counter.
HWY_INLINE ComplexVec normal_pair(std::uint64_t seed, LaneCounters c, Index element) {
  c.x = hn::Add(c.x, word(element));
  std::uint64_t key0 = seed;
  std::uint64_t key1 = seed >> 32;
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const Word a = multiply_words(c.x, kPhiloxMultiplier0);
    const Word b = multiply_words(c.z, kPhiloxMultiplier1);
    c = {hn::Xor(hn::ShiftRight<32>(b), hn::Xor(c.y, word(key0))), b,
         hn::Xor(hn::ShiftRight<32>(a), hn::Xor(c.w, word(key1))), a};
    key0 += kPhiloxBump0;
    key1 += kPhiloxBump1;
  }
  const Vec radius = hn::Sqrt(hn::Mul(load(2.0), hn::Abs(hn::Log(Tag(), uniforms(c.x, c.y)))));
  const Vec angle = hn::Mul(load(2 * std::numbers::pi), uniforms(c.z, c.w));
  return {hn::Mul(radius, hn::Sin(Tag(), angle)), hn::Mul(radius, hn::Cos(Tag(), angle))};
}

/// The first counter of one stream in each lane; spare lanes repeat the last.
HWY_INLINE LaneCounters counters_of(Purpose purpose, std::span<const StreamId> ids) {
  HWY_ALIGN std::uint64_t words[4][kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const Words counter = counter_of(purpose, ids[std::min<Index>(lane, std::ssize(ids) - 1)], 0);
    words[0][lane] = counter.x;
    words[1][lane] = counter.y;
    words[2][lane] = counter.z;
    words[3][lane] = counter.w;
  }
  const WordTag tag;
  return {hn::Load(tag, words[0]), hn::Load(tag, words[1]), hn::Load(tag, words[2]), hn::Load(tag, words[3])};
}

/// A FillNormals: here the lanes hold consecutive blocks of one stream.
inline void fill_normals(std::uint64_t seed, Words counter, Index count, double* out) {
  const LaneCounters first{hn::Iota(WordTag(), counter.x), word(counter.y), word(counter.z), word(counter.w)};
  for (Index done = 0; done < count; done += 2 * kLanes) {
    Cell<Complex> pairs;
    store(normal_pair(seed, first, done / 2), pairs);
    for (Index i = 0; i < std::min<Index>(2 * kLanes, count - done); ++i) out[done + i] = pairs.part[i % 2][i / 2];
  }
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
