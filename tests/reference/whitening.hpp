// The mathematics in its slow and obvious form, in extended precision. It follows the textbook formulas, so that it
// shares no mistake with the product. Matrices are row-major and complex; a real one has no imaginary parts.
#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "haarflow/group.hpp"
#include "kernels/common/random.hpp"

namespace haarflow::reference {

using Number = std::complex<long double>;

class Matrix {
 public:
  explicit Matrix(Index dim) : dim_(dim), values_(dim * dim) {}
  template <class T>
  Matrix(const T* values, Index dim) : Matrix(dim) {
    for (Index i = 0; i < dim * dim; ++i) {
      const Complex value = values[i];
      values_[i] = {value.re, value.im};
    }
  }
  static Matrix diagonal(std::span<const double> entries);

  Index dim() const { return dim_; }
  Number& operator()(Index i, Index j) { return values_[i * dim_ + j]; }
  const Number& operator()(Index i, Index j) const { return values_[i * dim_ + j]; }

  /// Appends the entries, rounded to T.
  template <class T>
  void append_to(std::vector<T>& out) const {
    for (const Number& value : values_) {
      if constexpr (kIsComplex<T>) {
        out.emplace_back(static_cast<double>(value.real()), static_cast<double>(value.imag()));
      } else {
        out.push_back(static_cast<double>(value.real()));
      }
    }
  }

 private:
  Index dim_;
  std::vector<Number> values_;
};

Matrix operator*(const Matrix& a, const Matrix& b);
Matrix adjoint(const Matrix& a);
Number trace(const Matrix& a);
Number determinant(Matrix a);
Matrix cholesky(const Matrix& a);

/// The rotation of one stream, by Gram-Schmidt on the rows of its Gaussian matrix.
/// A structured one is the product of its dense factors, with up to `dim` reflections.
Matrix haar(Group group, std::uint64_t seed, StreamId id, Index dim, Index reflections = 0);

/// What a grouped trajectory puts between its covariance and its cluster's rotation.
Matrix own_variation(std::uint64_t seed, StreamId id, Index dim);

/// Divided by its mean eigenvalue.
Matrix unit_trace(Matrix covariance);

/// S = (tr Σ - D - log det Σ) / 2.
double non_standardness(const Matrix& covariance);

/// Q Σ Q*, then the best linear coupling: the passive block and the Schur complement, each scaled to a unit diagonal.
Matrix step(const Matrix& covariance, const Matrix& rotation, Index active);

/// A dense covariance of unit trace whose eigenvalues span a factor of about 20.
Matrix random_covariance(Index dim, bool complex, std::uint64_t seed);

/// S_0 to S_L of one real trajectory in 90 decimal digits; each rotation is first made orthogonal to that precision.
std::vector<double> exact_trajectory(std::span<const double> spectrum, std::span<const double> rotations, Index active);

}  // namespace haarflow::reference
