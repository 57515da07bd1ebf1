#include "tests/reference/whitening.hpp"

#include <bit>
#include <numbers>
#include <random>

namespace haarflow::reference {

Matrix Matrix::diagonal(std::span<const double> entries) {
  Matrix out(std::ssize(entries));
  for (Index i = 0; i < out.dim(); ++i) out(i, i) = entries[i];
  return out;
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix out(a.dim());
  for (Index i = 0; i < a.dim(); ++i) {
    for (Index j = 0; j < a.dim(); ++j) {
      Number sum = 0;
      for (Index k = 0; k < a.dim(); ++k) sum += a(i, k) * b(k, j);
      out(i, j) = sum;
    }
  }
  return out;
}

Matrix adjoint(const Matrix& a) {
  Matrix out(a.dim());
  for (Index i = 0; i < a.dim(); ++i) {
    for (Index j = 0; j < a.dim(); ++j) out(i, j) = std::conj(a(j, i));
  }
  return out;
}

Number trace(const Matrix& a) {
  Number sum = 0;
  for (Index i = 0; i < a.dim(); ++i) sum += a(i, i);
  return sum;
}

namespace {

/// Subtracts row k from each row below it, so that column k vanishes there.
void eliminate(Matrix& a, Index k) {
  for (Index i = k + 1; i < a.dim(); ++i) {
    const Number multiple = a(i, k) / a(k, k);
    for (Index j = k; j < a.dim(); ++j) a(i, j) -= multiple * a(k, j);
  }
}

Matrix gaussian(bool complex, std::uint64_t seed, StreamId id, Index dim) {
  Matrix z(dim);
  Index element = 0;
  for (Index i = 0; i < dim; ++i) {
    for (Index j = 0; j < dim; j += complex ? 1 : 2) {
      const Words words = philox(counter_of(Purpose::kRotation, id, element++), seed);
      const long double radius = std::sqrt(-2 * std::log(static_cast<long double>(uniform(words.x, words.y))));
      const long double angle = 2 * std::numbers::pi_v<long double> * uniform(words.z, words.w);
      z(i, j) = {radius * std::sin(angle), complex ? radius * std::cos(angle) : 0};
      if (!complex && j + 1 < dim) z(i, j + 1) = radius * std::cos(angle);
    }
  }
  return z;
}

void orthonormalize_rows(Matrix& q) {
  for (Index i = 0; i < q.dim(); ++i) {
    for (Index k = 0; k < i; ++k) {
      Number along = 0;
      for (Index j = 0; j < q.dim(); ++j) along += q(i, j) * std::conj(q(k, j));
      for (Index j = 0; j < q.dim(); ++j) q(i, j) -= along * q(k, j);
    }
    long double length = 0;
    for (Index j = 0; j < q.dim(); ++j) length += std::norm(q(i, j));
    for (Index j = 0; j < q.dim(); ++j) q(i, j) /= std::sqrt(length);
  }
}

Matrix identity(Index dim) { return Matrix::diagonal(std::vector<double>(dim, 1)); }

long double sign_of(std::uint64_t seed, StreamId id, Index i) {
  const Words w = philox(counter_of(Purpose::kSigns, id, i / 128), seed);
  return (std::array{w.x, w.y, w.z, w.w}[i % 128 / 32] >> i % 32) % 2 == 1 ? -1 : 1;
}

Matrix hadamard(std::uint64_t seed, StreamId id, Index dim) {
  const auto n = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(dim)));
  Matrix q = identity(dim);
  for (Index pass = 0; pass < (n == dim ? 1 : 2); ++pass) {
    Matrix h = identity(dim);
    for (Index at = 0; at < n * n; ++at) {
      const long double entry = std::popcount(static_cast<std::uint64_t>(at / n & at % n)) % 2 == 1 ? -1 : 1;
      h(pass * (dim - n) + at / n, pass * (dim - n) + at % n) =
          entry * sign_of(seed, id, pass * n + at % n) / std::sqrt(1.0L * n);
    }
    q = h * q;
  }
  return adjoint(haar(Group::kPermutation, seed, id, dim)) * q;
}

Matrix butterfly(std::uint64_t seed, StreamId id, Index dim) {
  Matrix q = identity(dim);
  for (Index stage = 0; Index{1} << stage < dim; ++stage) {
    Matrix turns = identity(dim);
    for (Index i = 0; i < dim; ++i) {
      const Index j = i ^ Index { 1 } << stage;
      if (j < i || j >= dim) continue;
      const Words words = philox(counter_of(Purpose::kAngles, id, stage * dim + i), seed);
      const long double angle = 2 * std::numbers::pi_v<long double> * uniform(words.x, words.y);
      turns(i, i) = turns(j, j) = std::cos(angle);
      turns(i, j) = -(turns(j, i) = std::sin(angle));
    }
    q = turns * q;
  }
  return q;
}

Matrix householder(std::uint64_t seed, StreamId id, Index dim, Index reflections) {
  const Matrix z = gaussian(false, seed, id, dim);
  const Matrix squares = z * adjoint(z);
  Matrix q = identity(dim);
  for (Index k = 0; k < reflections; ++k) {
    Matrix h = identity(dim);
    for (Index at = 0; at < dim * dim; ++at)
      h(at / dim, at % dim) -= 2.0L * z(k, at / dim) * z(k, at % dim) / squares(k, k);
    q = h * q;
  }
  return q;
}

}  // namespace

Matrix own_variation(std::uint64_t seed, StreamId id, Index dim) {
  Matrix signs(dim);
  for (Index i = 0; i < dim; ++i) signs(i, i) = sign_of(seed, id, i);
  return id.layer > 0 ? signs : signs * adjoint(haar(Group::kPermutation, seed, id, dim));
}

Number determinant(Matrix a) {
  Number product = 1;
  for (Index k = 0; k < a.dim(); ++k) {
    Index pivot = k;
    for (Index i = k; i < a.dim(); ++i) pivot = std::norm(a(i, k)) > std::norm(a(pivot, k)) ? i : pivot;
    for (Index j = 0; j < a.dim(); ++j) std::swap(a(k, j), a(pivot, j));
    product *= pivot == k ? a(k, k) : -a(k, k);
    eliminate(a, k);
  }
  return product;
}

Matrix cholesky(const Matrix& a) {
  Matrix l(a.dim());
  for (Index i = 0; i < a.dim(); ++i) {
    for (Index j = 0; j <= i; ++j) {
      Number rest = a(i, j);
      for (Index k = 0; k < j; ++k) rest -= l(i, k) * std::conj(l(j, k));
      l(i, j) = i == j ? Number(std::sqrt(rest.real())) : rest / l(j, j);
    }
  }
  return l;
}

Matrix haar(Group group, std::uint64_t seed, StreamId id, Index dim, Index reflections) {
  if (group == Group::kHadamard) return hadamard(seed, id, dim);
  if (group == Group::kButterfly) return butterfly(seed, id, dim);
  if (group == Group::kHouseholder) return householder(seed, id, dim, reflections);
  if (group == Group::kPermutation) {
    std::vector<Index> order(dim);
    draw_permutation(seed, id, dim, order.data());
    Matrix q(dim);
    for (Index i = 0; i < dim; ++i) q(i, order[i]) = 1;
    return q;
  }
  Matrix q = gaussian(group == Group::kUnitary, seed, id, dim);
  orthonormalize_rows(q);
  orthonormalize_rows(q);  // Gram-Schmidt needs a second pass to be orthogonal to working precision.
  if (group == Group::kSpecialOrthogonal && determinant(q).real() < 0) {
    for (Index j = 0; j < dim; ++j) q(0, j) = -q(0, j);
  }
  return q;
}

Matrix unit_trace(Matrix covariance) {
  const long double mean = trace(covariance).real() / covariance.dim();
  for (Index i = 0; i < covariance.dim(); ++i) {
    for (Index j = 0; j < covariance.dim(); ++j) covariance(i, j) /= mean;
  }
  return covariance;
}

double non_standardness(const Matrix& covariance) {
  return static_cast<double>(trace(covariance).real() - covariance.dim() - std::log(determinant(covariance).real())) /
         2;
}

Matrix step(const Matrix& covariance, const Matrix& rotation, Index active) {
  const Index dim = covariance.dim();
  const Index passive = dim - active;
  const Matrix rotated = rotation * covariance * adjoint(rotation);
  Matrix reduced = rotated;  // Eliminating the passive columns leaves the Schur complement in the active block.
  for (Index k = 0; k < passive; ++k) eliminate(reduced, k);
  Matrix out(dim);
  for (Index i = 0; i < dim; ++i) {
    const Matrix& block = i < passive ? rotated : reduced;
    for (Index j = 0; j < dim; ++j) {
      if ((i < passive) == (j < passive)) out(i, j) = block(i, j) / std::sqrt(block(i, i).real() * block(j, j).real());
    }
  }
  return out;
}

Matrix random_covariance(Index dim, bool complex, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<double> spectrum(dim);
  for (double& value : spectrum) value = std::uniform_real_distribution(0.1, 2.0)(random);
  const Matrix q = haar(complex ? Group::kUnitary : Group::kOrthogonal, random(), {}, dim);
  return unit_trace(q * Matrix::diagonal(spectrum) * adjoint(q));
}

}  // namespace haarflow::reference
