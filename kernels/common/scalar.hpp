// The two scalar types of every kernel, double and Complex, for both compilers.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#ifdef __CUDACC__
#define HAARFLOW_HD __host__ __device__ inline
#else
#define HAARFLOW_HD inline
#endif

namespace haarflow {

/// Every size, count and index.
using Index = std::int64_t;

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// Has the layout of std::complex<double>, which miscompiles in device code.
struct Complex {
  double re;
  double im;

  Complex() = default;
  HAARFLOW_HD constexpr Complex(double real, double imaginary = 0) : re(real), im(imaginary) {}
};

template <class T>
inline constexpr bool kIsComplex = std::is_same_v<std::remove_cv_t<T>, Complex>;

/// Doubles in one T.
template <class T>
inline constexpr int kParts = kIsComplex<T> ? 2 : 1;

HAARFLOW_HD Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
HAARFLOW_HD Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
HAARFLOW_HD Complex operator-(Complex a) { return {-a.re, -a.im}; }
HAARFLOW_HD Complex operator*(Complex a, Complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
HAARFLOW_HD Complex operator*(Complex a, double b) { return {a.re * b, a.im * b}; }
HAARFLOW_HD Complex operator*(double a, Complex b) { return b * a; }
HAARFLOW_HD Complex operator/(Complex a, double b) { return {a.re / b, a.im / b}; }
HAARFLOW_HD Complex& operator+=(Complex& a, Complex b) { return a = a + b; }
HAARFLOW_HD Complex& operator-=(Complex& a, Complex b) { return a = a - b; }

HAARFLOW_HD double conj(double a) { return a; }
HAARFLOW_HD Complex conj(Complex a) { return {a.re, -a.im}; }
HAARFLOW_HD double real(double a) { return a; }
HAARFLOW_HD double real(Complex a) { return a.re; }

/// |a|².
HAARFLOW_HD double abs2(double a) { return a * a; }
HAARFLOW_HD double abs2(Complex a) { return a.re * a.re + a.im * a.im; }

/// False for NaN and for infinities.
HAARFLOW_HD bool is_finite(double a) { return a - a == 0; }  // NOLINT(misc-redundant-expression)
HAARFLOW_HD bool is_finite(Complex a) { return is_finite(a.re) && is_finite(a.im); }

/// a / |a|, and 1 for 0.
template <class T>
HAARFLOW_HD T phase(T a) {
  const double length = std::sqrt(abs2(a));
  return length > 0 ? a / length : T(1);
}

HAARFLOW_HD constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
HAARFLOW_HD constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

}  // namespace haarflow
