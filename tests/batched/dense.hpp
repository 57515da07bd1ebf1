// Test matrices of any shape and scalar type, and the batched operations on them. Checks are in extended precision.
#pragma once

#include <cfloat>
#include <random>

#include "tests/batched/support.hpp"

namespace haarflow::testing::dense {

using Number = std::complex<long double>;

struct Matrix {
  Index rows = 0;
  Index cols = 0;
  std::vector<Number> entries = std::vector<Number>(rows * cols);

  Number& operator()(Index i, Index j) { return entries[i * cols + j]; }
  Number operator()(Index i, Index j) const { return entries[i * cols + j]; }
};
using Matrices = std::vector<Matrix>;

template <class Entry>
Matrix matrix_of(Index rows, Index cols, const Entry& entry) {
  Matrix a{rows, cols};
  for (Index n = 0; n < rows * cols; ++n) a.entries[n] = entry(n / cols, n % cols);
  return a;
}

Matrix operator*(const Matrix& a, const Matrix& b);
Matrix operator-(const Matrix& a, const Matrix& b);
Matrix operator*(long double scale, const Matrix& a);
Matrix adjoint(const Matrix& a);
Matrix identity(Index n);
/// From a row of values.
Matrix diagonal(const Matrix& values, Index rows, Index cols);
/// The largest sum of a column; NaN if an entry is.
long double norm(const Matrix& a);

/// What a test needs to know of a scalar type.
struct Type {
  const char* name;
  bool is_double, is_complex;

  long double epsilon() const { return is_double ? DBL_EPSILON : FLT_EPSILON; }
  std::array<long double, 3> scales() const {
    return is_double ? std::array{1.0L, 1e-290L, 1e290L} : std::array{1.0L, 1e-20L, 1e30L};
  }
  Matrix rounded(Matrix a) const;
};
inline constexpr Type kTypes[] = {
    {"double", true, false}, {"float", false, false}, {"complex double", true, true}, {"complex float", false, true}};

/// Seeded matrices of one type.
class Source {
 public:
  explicit Source(Type type) : type_(type) {}

  Matrix gaussian(Index rows, Index cols);
  /// U diag(values) V* for random U and V; with V = U if Hermitian.
  Matrix with_values(const std::vector<long double>& values, Index rows, Index cols, bool is_hermitian);
  /// With eigenvalues from 1 / condition to 1.
  Matrix positive_definite(Index n, long double condition);
  /// One of each kind that is hard on some algorithm, at the type's scales in turn: with repeated, clustered, graded
  /// and missing values, with graded entries, bidiagonal, sparse, whole, constant and zero.
  Matrices hard_kinds(Index rows, Index cols, bool is_hermitian);

 private:
  Type type_;
  std::mt19937_64 random_;
  Index made_ = 0;
};

enum class Operation {
  kSolve,
  kInv,
  kDet,
  kSlogdet,
  kSolveTriangular,
  kChoSolve,
  kQr,
  kSvd,
  kSvdvals,
  kPinv,
  kLstsq,
  kPolar,
  kEigh,
  kEigvalsh,
  kSqrtm,
  kInvsqrtm,
  kLogm,
  kExpm,
  kPowm,
  kCholesky,
  kLogdet,
  kSchur,
  kWhiten,
  kNonStandardness,
  kClamp,
  kProx
};

struct Request {
  Operation operation;
  Matrices a;
  Matrices b = {};
  int mode = 0;  ///< Of the operation's enum.
  bool unit_diagonal = false;
  double parameter = 0;
  BatchOptions options = {};
  Index gap = 0;           ///< Elements between the rows of every array, and twice as many between its items.
  bool is_on_card = true;  ///< If there is one.
};

struct Answer {
  std::vector<Matrices> outputs;  ///< In the order of the function's arguments. A vector is a row.
  Statuses status;

  const Matrix& operator()(int output, Index item) const { return outputs[output][item]; }
};

/// Also expects that no gap in an output was written, and that just the bad items are NaN.
Answer run(Device& device, Type type, const Request& request);

/// |error| is at most 30 max(rows, columns) epsilons of `scale`.
::testing::AssertionResult is_small(Type type, const Matrix& error, long double scale, Index size = 0);

}  // namespace haarflow::testing::dense
