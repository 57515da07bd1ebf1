// A float or a double in each SIMD lane, with what kernels/common/linalg/steps-inl.hpp needs of it. Include it inside
// the namespace of one instruction set.

template <class S>
using PackTag = hn::ScalableTag<S>;

template <class S>
struct Pack {
  static constexpr int kLanes = hn::MaxLanes(PackTag<S>());

  hn::Vec<PackTag<S>> lanes;

  Pack() = default;
  HWY_INLINE Pack(hn::Vec<PackTag<S>> values) : lanes(values) {}
  template <class Value>
    requires std::is_arithmetic_v<Value> || std::is_enum_v<Value>
  HWY_INLINE explicit Pack(Value value) : lanes(hn::Set(PackTag<S>(), static_cast<S>(value))) {}
};

template <class S>
struct PackMask {
  hn::Mask<PackTag<S>> lanes;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define HAARFLOW_LANEWISE(Result, name, Operand, function) \
  template <class S>                                       \
  HWY_INLINE Result<S> name(Operand<S> a, Operand<S> b) {  \
    return {hn::function(a.lanes, b.lanes)};               \
  }
// NOLINTEND(bugprone-macro-parentheses)
HAARFLOW_LANEWISE(Pack, operator+, Pack, Add)
HAARFLOW_LANEWISE(Pack, operator-, Pack, Sub)
HAARFLOW_LANEWISE(Pack, operator*, Pack, Mul)
HAARFLOW_LANEWISE(Pack, operator/, Pack, Div)
HAARFLOW_LANEWISE(Pack, rounded_product, Pack, Mul)
HAARFLOW_LANEWISE(Pack, larger, Pack, Max)
HAARFLOW_LANEWISE(Pack, smaller, Pack, Min)
HAARFLOW_LANEWISE(Pack, with_sign, Pack, CopySign)
HAARFLOW_LANEWISE(PackMask, operator==, Pack, Eq)
HAARFLOW_LANEWISE(PackMask, operator<, Pack, Lt)
HAARFLOW_LANEWISE(PackMask, operator<=, Pack, Le)
HAARFLOW_LANEWISE(PackMask, operator>, Pack, Gt)
HAARFLOW_LANEWISE(PackMask, operator&&, PackMask, And)
HAARFLOW_LANEWISE(PackMask, operator||, PackMask, Or)
#undef HAARFLOW_LANEWISE

template <class S>
HWY_INLINE PackMask<S> operator!(PackMask<S> mask) {
  return {hn::Not(mask.lanes)};
}
template <class S>
HWY_INLINE bool in_any_lane(PackMask<S> mask) {
  return !hn::AllFalse(PackTag<S>(), mask.lanes);
}
template <class S>
HWY_INLINE Pack<S> choose(PackMask<S> mask, Pack<S> yes, Pack<S> no) {
  return hn::IfThenElse(mask.lanes, yes.lanes, no.lanes);
}
template <class S>
HWY_INLINE Pack<S> operator-(Pack<S> a) {
  return hn::Neg(a.lanes);
}
template <class S>
HWY_INLINE Pack<S> add_product(Pack<S> sum, Pack<S> a, Pack<S> b) {
  return hn::MulAdd(a.lanes, b.lanes, sum.lanes);
}
template <class S>
HWY_INLINE Pack<S> subtract_product(Pack<S> sum, Pack<S> a, Pack<S> b) {
  return hn::NegMulAdd(a.lanes, b.lanes, sum.lanes);
}
template <class S>
HWY_INLINE Pack<S> root(Pack<S> a) {
  return hn::Sqrt(a.lanes);
}
template <class S>
HWY_INLINE Pack<S> absolute(Pack<S> a) {
  return hn::Abs(a.lanes);
}
/// The bits of an infinity are those of the exponent.
template <class S>
HWY_INLINE Pack<S> power_of_two(Pack<S> a) {
  return hn::And(a.lanes, Pack<S>(HUGE_VAL).lanes);
}
template <class S>
HWY_INLINE S first_lane(Pack<S> a) {
  return hn::GetLane(a.lanes);
}

/// Lane j of rows[i] changes places with lane i of rows[j].
template <class S>
HWY_INLINE void transpose(Pack<S> (&rows)[Pack<S>::kLanes]) {
  constexpr int kLanes = Pack<S>::kLanes;
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Pack<S> dealt[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      dealt[i] = hn::ConcatEven(PackTag<S>(), rows[2 * i + 1].lanes, rows[2 * i].lanes);
      dealt[i + kLanes / 2] = hn::ConcatOdd(PackTag<S>(), rows[2 * i + 1].lanes, rows[2 * i].lanes);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = dealt[i];
  }
}
