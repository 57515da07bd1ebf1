// A real or complex number in each SIMD lane. Each lane belongs to another matrix, so the routines built on these
// read like scalar code and never mix lanes. Like every -inl header, this is compiled once for each instruction set.
#if defined(HAARFLOW_LANES_NUMBER) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_NUMBER
#undef HAARFLOW_LANES_NUMBER
#else
#define HAARFLOW_LANES_NUMBER
#endif

#include <hwy/highway.h>

#include <cmath>
#include <vector>

#include "kernels/cpu/engine.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<double, kMaxWidth>;
using Vec = hn::Vec<Tag>;
using Mask = hn::Mask<Tag>;

inline constexpr int kLanes = hn::MaxLanes(Tag());

/// AVX2 and SSE4 have 16 vector registers, AVX-512 and NEON 32. The portable target takes the wide tiles too, so that
/// they are tested on every machine.
inline constexpr bool kManyRegisters = HWY_TARGET != HWY_AVX2 && HWY_TARGET != HWY_SSE4;

/// The side of a square tile of accumulators that fits the registers beside its operands.
template <class T>
inline constexpr int kTile = (kIsComplex<T> ? 2 : 3) + (kManyRegisters ? 1 : 0);

/// In memory.
template <class T>
struct alignas(kLanes * sizeof(double)) Cell {
  double part[kParts<T>][kLanes];

  T get(Index lane) const {
    if constexpr (kIsComplex<T>) {
      return {part[0][lane], part[1][lane]};
    } else {
      return part[0][lane];
    }
  }
  void set(Index lane, T value) {
    part[0][lane] = real(value);
    if constexpr (kIsComplex<T>) part[1][lane] = value.im;
  }
};

template <class T>
using Cells = std::vector<Cell<T>>;

/// Grows `cells` to at least `size`; new cells are zero.
template <class T>
Cell<T>* workspace(Cells<T>& cells, Index size) {
  if (std::ssize(cells) < size) cells.resize(size);
  return cells.data();
}

/// In registers.
struct ComplexVec {
  Vec re, im;
};

template <class T>
using Number = std::conditional_t<kIsComplex<T>, ComplexVec, Vec>;

HWY_INLINE Vec load(double a) { return hn::Set(Tag(), a); }
HWY_INLINE ComplexVec load(const Complex& a) { return {load(a.re), load(a.im)}; }
HWY_INLINE Vec load(const Cell<double>& a) { return hn::Load(Tag(), a.part[0]); }
HWY_INLINE ComplexVec load(const Cell<Complex>& a) { return {hn::Load(Tag(), a.part[0]), hn::Load(Tag(), a.part[1])}; }

HWY_INLINE void store(Vec a, Cell<double>& to) { hn::Store(a, Tag(), to.part[0]); }
HWY_INLINE void store(ComplexVec a, Cell<Complex>& to) {
  hn::Store(a.re, Tag(), to.part[0]);
  hn::Store(a.im, Tag(), to.part[1]);
}

template <class T>
HWY_INLINE Number<T> from_real(Vec a) {
  if constexpr (kIsComplex<T>) {
    return {a, load(0.0)};
  } else {
    return a;
  }
}

template <class T>
HWY_INLINE Number<T> zero() {
  return from_real<T>(load(0.0));
}

HWY_INLINE Vec real_part(Vec a) { return a; }
HWY_INLINE Vec real_part(ComplexVec a) { return a.re; }
HWY_INLINE Vec conjugate(Vec a) { return a; }
HWY_INLINE ComplexVec conjugate(ComplexVec a) { return {a.re, hn::Neg(a.im)}; }
HWY_INLINE Vec scaled(Vec a, Vec by) { return hn::Mul(a, by); }
HWY_INLINE ComplexVec scaled(ComplexVec a, Vec by) { return {hn::Mul(a.re, by), hn::Mul(a.im, by)}; }

HWY_INLINE Vec quotient(Vec a, Vec b) {
  if constexpr (HWY_TARGET == HWY_EMU128) {  // Some versions divide by zero to 0, which would hide a breakdown.
    return hn::IfThenElse(hn::Eq(b, load(0.0)), hn::Mul(a, load(HUGE_VAL)), hn::Div(a, b));
  }
  return hn::Div(a, b);
}
HWY_INLINE Vec reciprocal(Vec a) { return quotient(load(1.0), a); }

HWY_INLINE Vec choose(Mask mask, Vec yes, Vec no) { return hn::IfThenElse(mask, yes, no); }
HWY_INLINE ComplexVec choose(Mask mask, ComplexVec yes, ComplexVec no) {
  return {choose(mask, yes.re, no.re), choose(mask, yes.im, no.im)};
}

/// sum + |a|².
HWY_INLINE Vec add_abs2(Vec sum, Vec a) { return hn::MulAdd(a, a, sum); }
HWY_INLINE Vec add_abs2(Vec sum, ComplexVec a) { return add_abs2(add_abs2(sum, a.re), a.im); }

/// sum + Re(a conj b).
HWY_INLINE Vec add_real_product(Vec sum, Vec a, Vec b) { return hn::MulAdd(a, b, sum); }
HWY_INLINE Vec add_real_product(Vec sum, ComplexVec a, ComplexVec b) {
  return hn::MulAdd(a.im, b.im, hn::MulAdd(a.re, b.re, sum));
}

/// sum + kSign a b, with b conjugated if kConjugate.
template <int kSign, bool kConjugate = false>
HWY_INLINE Vec add_product(Vec sum, Vec a, Vec b) {
  return kSign > 0 ? hn::MulAdd(a, b, sum) : hn::NegMulAdd(a, b, sum);
}
template <int kSign, bool kConjugate = false>
HWY_INLINE ComplexVec add_product(ComplexVec sum, ComplexVec a, ComplexVec b) {
  constexpr int kSignOfIm = kConjugate ? -kSign : kSign;
  return {add_product<-kSignOfIm>(add_product<kSign>(sum.re, a.re, b.re), a.im, b.im),
          add_product<kSignOfIm>(add_product<kSign>(sum.im, a.im, b.re), a.re, b.im)};
}

inline constexpr bool kConjugated = true;

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
