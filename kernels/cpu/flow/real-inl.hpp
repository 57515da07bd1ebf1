// The `Real` of the couplings' formulas on the CPU: a vector of floats, with the functions of common/flow/math.hpp.
//
// The formulas are compiled for no instruction set in particular, and become vector code only where they are inlined.
// Where they are not, as in a debug build, a Real must be passed in the same way on both sides: its own copy
// constructor puts it in memory.
#if defined(HAARFLOW_FLOW_REAL) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_FLOW_REAL
#undef HAARFLOW_FLOW_REAL
#else
#define HAARFLOW_FLOW_REAL
#endif

#include "kernels/common/flow/math.hpp"
#include "kernels/cpu/flow/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE::tiles {

#if HWY_TARGET == HWY_SCALAR

using Real = float;

inline Vec vec(Real x) { return broadcast(x); }
inline Real real(Vec v) { return hn::GetLane(v); }

#else

struct Real {
  Real() {}
  Real(float value) : lanes(broadcast(value)) {}
  explicit Real(Vec v) : lanes(v) {}
  Real(const Real& other) : lanes(other.lanes) {}
  Real& operator=(const Real& other) {  // g++ would copy the struct by halves, and then wait to read it whole.
    lanes = other.lanes;
    return *this;
  }

  static Real read(const float* from) { return Real(load(from)); }
  void write(float* to) const { store(lanes, to); }

  Vec lanes;
};

struct Condition {
  Real bits;
};

inline Vec vec(const Real& x) { return x.lanes; }
inline Real real(Vec v) { return Real(v); }
inline Condition condition(hn::Mask<Tag> mask) { return {real(hn::VecFromMask(Tag(), mask))}; }

inline Real operator+(const Real& a, const Real& b) { return real(hn::Add(vec(a), vec(b))); }
inline Real operator-(const Real& a, const Real& b) { return real(hn::Sub(vec(a), vec(b))); }
inline Real operator*(const Real& a, const Real& b) { return real(hn::Mul(vec(a), vec(b))); }
inline Real operator/(const Real& a, const Real& b) { return real(hn::Div(vec(a), vec(b))); }
inline Real operator-(const Real& a) { return real(hn::Neg(vec(a))); }

inline Condition operator<(const Real& a, const Real& b) { return condition(hn::Lt(vec(a), vec(b))); }
inline Condition operator>(const Real& a, const Real& b) { return condition(hn::Gt(vec(a), vec(b))); }
inline Condition operator<=(const Real& a, const Real& b) { return condition(hn::Le(vec(a), vec(b))); }
inline Condition operator>=(const Real& a, const Real& b) { return condition(hn::Ge(vec(a), vec(b))); }
inline Condition operator==(const Real& a, const Real& b) { return condition(hn::Eq(vec(a), vec(b))); }
inline Condition operator&&(const Condition& a, const Condition& b) {
  return {real(hn::And(vec(a.bits), vec(b.bits)))};
}
inline Condition operator||(const Condition& a, const Condition& b) { return {real(hn::Or(vec(a.bits), vec(b.bits)))}; }
inline Condition operator!(const Condition& a) { return {real(hn::Not(vec(a.bits)))}; }

inline Real select(const Condition& c, const Real& yes, const Real& no) {
  return real(hn::IfThenElse(hn::MaskFromVec(vec(c.bits)), vec(yes), vec(no)));
}
inline bool all(const Condition& c) { return hn::AllTrue(Tag(), hn::MaskFromVec(vec(c.bits))); }
inline Real abs(const Real& x) { return real(hn::Abs(vec(x))); }
inline Real sqrt(const Real& x) { return real(hn::Sqrt(vec(x))); }
inline Real copysign(const Real& size, const Real& sign) { return real(hn::CopySign(vec(size), vec(sign))); }

inline Real power_of_two(const Real& rounded) {
  const hn::RebindToSigned<Tag> whole;
  return real(hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::Add(hn::BitCast(whole, vec(rounded)), hn::Set(whole, 127)))));
}

inline Real take_exponent(Real& x) {
  const hn::RebindToSigned<Tag> whole;
  const auto bits = hn::BitCast(whole, vec(x));
  const auto n = hn::ShiftRight<23>(hn::Sub(bits, hn::Set(whole, math::kRootHalfBits)));
  x = real(hn::BitCast(Tag(), hn::Sub(bits, hn::ShiftLeft<23>(n))));
  return real(hn::ConvertTo(Tag(), n));
}

HWY_FLATTEN inline Real exp(const Real& x) { return math::exp_of(x); }
HWY_FLATTEN inline Real exp_in_range(const Real& x) { return math::exp_in_range_of(x); }
HWY_FLATTEN inline Real log(const Real& x) { return math::log_of(x); }
HWY_FLATTEN inline Real tanh(const Real& x) { return math::tanh_of(x); }

#endif

}  // namespace haarflow::cpu::HWY_NAMESPACE::tiles
HWY_AFTER_NAMESPACE();

#endif
