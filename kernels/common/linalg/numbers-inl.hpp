// Part of steps-inl.hpp: real and complex numbers, and views of the workspace.

template <class R>
struct alignas(sizeof(R) <= sizeof(double) ? 2 * sizeof(R) : alignof(R)) Pair {
  R re, im;
};

template <class N>
inline constexpr bool kIsPair = false;
template <class R>
inline constexpr bool kIsPair<Pair<R>> = true;

template <class R>
HAARFLOW_INLINE R real_of(R a) {
  return a;
}
template <class R>
HAARFLOW_INLINE R real_of(Pair<R> a) {
  return a.re;
}
template <class N>
HAARFLOW_INLINE auto imaginary_of(N a) {
  if constexpr (kIsPair<N>) {
    return a.im;
  } else {
    return N(0);
  }
}

template <class N>
using RealOf = decltype(real_of(N()));
template <class N>
using ScalarOf = decltype(first_lane(RealOf<N>()));
template <class N>
using MaskOf = decltype(RealOf<N>() < RealOf<N>());

template <class N>
HAARFLOW_INLINE N from_real(RealOf<N> a) {
  if constexpr (kIsPair<N>) {
    return {a, RealOf<N>(0)};
  } else {
    return a;
  }
}
template <class N>
HAARFLOW_INLINE N constant(ScalarOf<N> a) {
  return from_real<N>(RealOf<N>(a));
}

template <class R>
HAARFLOW_INLINE Pair<R> operator+(Pair<R> a, Pair<R> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class R>
HAARFLOW_INLINE Pair<R> operator-(Pair<R> a, Pair<R> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class R>
HAARFLOW_INLINE Pair<R> operator*(Pair<R> a, R b) {
  return {a.re * b, a.im * b};
}
template <class R>
HAARFLOW_INLINE Pair<R> operator*(Pair<R> a, Pair<R> b) {
  return {subtract_product(a.re * b.re, a.im, b.im), add_product(a.re * b.im, a.im, b.re)};
}
template <class R>
HAARFLOW_INLINE Pair<R> rounded_product(Pair<R> a, Pair<R> b) {
  return {rounded_product(a.re, b.re) - rounded_product(a.im, b.im),
          rounded_product(a.re, b.im) + rounded_product(a.im, b.re)};
}
template <class R>
HAARFLOW_INLINE Pair<R> choose(MaskOf<R> mask, Pair<R> yes, Pair<R> no) {
  return {choose(mask, yes.re, no.re), choose(mask, yes.im, no.im)};
}
template <class R>
HAARFLOW_INLINE Pair<R> add_product(Pair<R> sum, Pair<R> a, R b) {
  return {add_product(sum.re, a.re, b), add_product(sum.im, a.im, b)};
}
template <class R>
HAARFLOW_INLINE Pair<R> subtract_product(Pair<R> sum, Pair<R> a, R b) {
  return {subtract_product(sum.re, a.re, b), subtract_product(sum.im, a.im, b)};
}
template <class R>
HAARFLOW_INLINE Pair<R> add_product(Pair<R> sum, Pair<R> a, Pair<R> b) {
  sum = add_product(sum, a, b.re);
  return {subtract_product(sum.re, a.im, b.im), add_product(sum.im, a.re, b.im)};
}
template <class R>
HAARFLOW_INLINE Pair<R> subtract_product(Pair<R> sum, Pair<R> a, Pair<R> b) {
  sum = subtract_product(sum, a, b.re);
  return {add_product(sum.re, a.im, b.im), subtract_product(sum.im, a.re, b.im)};
}

/// a with its imaginary part times `sign`.
template <class N>
HAARFLOW_INLINE N conjugate(N a, [[maybe_unused]] RealOf<N> sign) {
  if constexpr (kIsPair<N>) a.im = a.im * sign;
  return a;
}
template <class N>
HAARFLOW_INLINE N conjugate(N a) {
  if constexpr (kIsPair<N>) a.im = -a.im;
  return a;
}

/// sum + Re(conj(a) b).
template <class N>
HAARFLOW_INLINE RealOf<N> add_inner(RealOf<N> sum, N a, N b) {
  sum = add_product(sum, real_of(a), real_of(b));
  if constexpr (kIsPair<N>) sum = add_product(sum, a.im, b.im);
  return sum;
}

/// |Re a| + |Im a|, by which LAPACK chooses pivots.
template <class N>
HAARFLOW_INLINE RealOf<N> size_of(N a) {
  if constexpr (kIsPair<N>) {
    return absolute(a.re) + absolute(a.im);
  } else {
    return absolute(a);
  }
}

template <class R>
inline constexpr ScalarOf<R> kLeastNormal = sizeof(ScalarOf<R>) == sizeof(float) ? FLT_MIN : DBL_MIN;

/// A smaller sum of squares may have lost digits to underflow.
template <class R>
inline constexpr ScalarOf<R> kLeastSquares = kLeastNormal<R> / kEpsilon<ScalarOf<R>>;

/// A power of two near `size`, whose reciprocal is a normal number.
template <class R>
HAARFLOW_INLINE R unit_for(R size) {
  return power_of_two(smaller(larger(size, R(kLeastNormal<R>)), R(1 / kLeastNormal<R>)));
}

/// Divides by a number. A reciprocal would be quicker, but can overflow, and would not leave exact zeros of equal rows.
template <class N>
class Divisor {
 public:
  HAARFLOW_INLINE explicit Divisor(N by) : by_(by), scale_(1), square_(0) {
    if constexpr (kIsPair<N>) {
      scale_ = RealOf<N>(1) / unit_for(size_of(by));
      by_ = conjugate(by * scale_);
      square_ = real_of(rounded_product(conjugate(by_), by_));
    }
  }

  HAARFLOW_INLINE N operator()(N a) const {
    if constexpr (kIsPair<N>) {
      a = rounded_product(a * scale_, by_);
      return {a.re / square_, a.im / square_};
    } else {
      return a / by_;
    }
  }

 private:
  N by_;
  RealOf<N> scale_, square_;
};

template <class N>
struct Matrix {
  N* data;
  Size rows, cols, down, right;
  bool is_conjugated;

  HAARFLOW_INLINE N& operator()(Size i, Size j = 0) const { return data[i * down + j * right]; }
  HAARFLOW_INLINE Matrix part(Size i, Size j, Size height, Size width) const {
    return {data + (i * down + j * right), height, width, down, right, is_conjugated};
  }
  /// All from that entry on.
  HAARFLOW_INLINE Matrix from(Size i, Size j) const { return part(i, j, rows - i, cols - j); }
  HAARFLOW_INLINE Matrix column(Size j, Size first = 0) const { return part(first, j, rows - first, 1); }
  HAARFLOW_INLINE Matrix transposed() const { return {data, cols, rows, right, down, is_conjugated}; }
  HAARFLOW_INLINE Matrix adjoint() const { return {data, cols, rows, right, down, !is_conjugated}; }
  /// With the rows in reverse order.
  HAARFLOW_INLINE Matrix flipped() const { return {data + (rows - 1) * down, rows, cols, -down, right, is_conjugated}; }
  /// For conjugate().
  HAARFLOW_INLINE RealOf<N> sign() const { return RealOf<N>(is_conjugated ? -1 : 1); }
};

template <class Team>
HAARFLOW_INLINE Matrix<typename Team::Number> view(Team team, Block a) {
  const Size spacing = team.spacing();
  return {team.numbers(a.offset), a.rows, a.cols, a.down * spacing, a.right * spacing, a.is_conjugated != 0};
}

/// A column.
template <class Team>
HAARFLOW_INLINE Matrix<typename Team::Real> view(Team team, Reals x) {
  return {team.reals(x.offset), x.size, 1, team.spacing(), 0, false};
}

/// The numbers from `at` to before `limit`, for a loop.
struct Range {
  Size at, limit, step;

  HAARFLOW_INLINE Range begin() const { return *this; }
  HAARFLOW_INLINE Size end() const { return limit; }
  HAARFLOW_INLINE Size operator*() const { return at; }
  HAARFLOW_INLINE void operator++() { at += step; }
  HAARFLOW_INLINE bool operator!=(Size last) const { return at < last; }
};

HAARFLOW_INLINE Size lesser(Size a, Size b) { return a < b ? a : b; }

/// For one worker of each item.
template <class Team>
HAARFLOW_INLINE void fail(Team team, MaskOf<typename Team::Real> mask, typename Team::Real fault) {
  using Real = typename Team::Real;
  Real& status = *team.reals(kStatusCell);
  status = choose(mask && status == Real(0), fault, status);
}
