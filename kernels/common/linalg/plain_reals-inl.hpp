// What steps-inl.hpp needs of a real number, for one with a single lane: a float or a double.

template <std::floating_point R>
HAARFLOW_INLINE R choose(bool mask, R yes, R no) {
  return mask ? yes : no;
}
/// sum + a b.
template <std::floating_point R>
HAARFLOW_INLINE R add_product(R sum, R a, R b) {
  return sum + a * b;
}
template <std::floating_point R>
HAARFLOW_INLINE R subtract_product(R sum, R a, R b) {
  return sum - a * b;
}
/// a b, which no compiler fuses with a sum.
template <std::floating_point R>
HAARFLOW_INLINE R rounded_product(R a, R b) {
#ifdef __CUDA_ARCH__
  return sizeof(R) == sizeof(float) ? __fmul_rn(a, b) : __dmul_rn(a, b);
#else
  return a * b;
#endif
}
template <std::floating_point R>
HAARFLOW_INLINE R root(R a) {
  return std::sqrt(a);
}
template <std::floating_point R>
HAARFLOW_INLINE R absolute(R a) {
  return std::fabs(a);
}
/// Either, if one is NaN.
template <std::floating_point R>
HAARFLOW_INLINE R larger(R a, R b) {
  return a > b ? a : b;
}
template <std::floating_point R>
HAARFLOW_INLINE R smaller(R a, R b) {
  return a < b ? a : b;
}
template <std::floating_point R>
HAARFLOW_INLINE R with_sign(R size, R sign) {
  return std::copysign(size, sign);
}
/// The largest power of two up to a normal a > 0.
template <std::floating_point R>
HAARFLOW_INLINE R power_of_two(R a) {
  int exponent = 0;
  std::frexp(a, &exponent);
  return std::ldexp(R(1), exponent - 1);
}
template <std::floating_point R>
HAARFLOW_INLINE R first_lane(R a) {
  return a;
}
HAARFLOW_INLINE bool in_any_lane(bool mask) { return mask; }
