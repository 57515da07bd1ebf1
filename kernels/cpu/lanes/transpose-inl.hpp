// Between lanes and dense matrices, two doubles of each matrix at a time: one complex number or two real ones.
#if defined(HAARFLOW_LANES_TRANSPOSE) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_TRANSPOSE
#undef HAARFLOW_LANES_TRANSPOSE
#else
#define HAARFLOW_LANES_TRANSPOSE
#endif

#include <algorithm>
#include <array>

#include "kernels/cpu/lanes/number-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// A dense matrix for each lane.
template <class T>
using Members = std::array<T*, kLanes>;

/// Of `count` consecutive matrices. Spare lanes repeat the last.
template <class T>
Members<T> members_of(T* first, Index size, Index count) {
  Members<T> members;
  for (Index lane = 0; lane < kLanes; ++lane) members[lane] = first + std::min(lane, count - 1) * size;
  return members;
}

#if HWY_TARGET == HWY_SCALAR

template <class T>
HWY_INLINE ComplexVec read_pair(const Members<const T>& from, Index at) {
  const auto* pair = reinterpret_cast<const double*>(from[0] + at);
  return {load(pair[0]), load(pair[1])};
}

template <class T>
HWY_INLINE void write_pair(ComplexVec pair, const Members<T>& to, Index at) {
  hn::StoreU(pair.re, Tag(), reinterpret_cast<double*>(to[0] + at));
  hn::StoreU(pair.im, Tag(), reinterpret_cast<double*>(to[0] + at) + 1);
}

#else

/// The pairs of every second member, side by side.
template <class Part, class T>
HWY_INLINE hn::Vec<Part> read_blocks(const T* const* from, Index at) {
  if constexpr (constexpr int kHalf = hn::MaxLanes(Part()) / 2; kHalf == 1) {
    return hn::LoadU(Part(), reinterpret_cast<const double*>(*from + at));
  } else {
    return hn::Combine(Part(), read_blocks<hn::Half<Part>>(from + kHalf, at), read_blocks<hn::Half<Part>>(from, at));
  }
}

template <class Part, class T>
HWY_INLINE void write_blocks(hn::Vec<Part> blocks, T* const* to, Index at) {
  if constexpr (constexpr int kHalf = hn::MaxLanes(Part()) / 2; kHalf == 1) {
    hn::StoreU(blocks, Part(), reinterpret_cast<double*>(*to + at));
  } else {
    write_blocks<hn::Half<Part>>(hn::LowerHalf(hn::Half<Part>(), blocks), to, at);
    write_blocks<hn::Half<Part>>(hn::UpperHalf(hn::Half<Part>(), blocks), to + kHalf, at);
  }
}

template <class T>
HWY_INLINE ComplexVec read_pair(const Members<const T>& from, Index at) {
  const Vec even = read_blocks<Tag>(from.data(), at);
  const Vec odd = read_blocks<Tag>(from.data() + 1, at);
  return {hn::InterleaveLower(Tag(), even, odd), hn::InterleaveUpper(Tag(), even, odd)};
}

template <class T>
HWY_INLINE void write_pair(ComplexVec pair, const Members<T>& to, Index at) {
  write_blocks<Tag>(hn::InterleaveLower(Tag(), pair.re, pair.im), to.data(), at);
  write_blocks<Tag>(hn::InterleaveUpper(Tag(), pair.re, pair.im), to.data() + 1, at);
}

#endif

/// Calls take(j, entry) for the `count` entries from `first` on.
template <class T, class Take>
HWY_INLINE void read_entries(const Members<const T> from, Index first, Index count, const Take& take) {
  if constexpr (kIsComplex<T>) {
    for (Index j = 0; j < count; ++j) take(j, read_pair<T>(from, first + j));
  } else {
    for (Index j = 0; j + 1 < count; j += 2) {
      const ComplexVec pair = read_pair<T>(from, first + j);
      take(j, pair.re);
      take(j + 1, pair.im);
    }
    if (count % 2 == 0) return;
    // A matrix has at least four entries, so the last one's neighbour on one side is within it.
    const Index last = first + count - 1;
    take(count - 1, last == 0 ? read_pair<T>(from, 0).re : read_pair<T>(from, last - 1).im);
  }
}

/// Writes `count` entries from `first` on, from cells that lie `stride` apart. Spare lanes must equal the last member.
template <class T>
HWY_INLINE void write_entries(const Cell<T>* cells, Index stride, const Members<T> to, Index first, Index count) {
  if constexpr (kIsComplex<T>) {
    for (Index j = 0; j < count; ++j) write_pair(load(cells[j * stride]), to, first + j);
  } else {
    for (Index j = 0; j + 1 < count; j += 2) {
      write_pair({load(cells[j * stride]), load(cells[(j + 1) * stride])}, to, first + j);
    }
    if (count % 2 == 0) return;
    for (int lane = 0; lane < kLanes; ++lane) to[lane][first + count - 1] = cells[(count - 1) * stride].get(lane);
  }
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
