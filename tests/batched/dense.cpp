#include "tests/batched/dense.hpp"

#include <list>

namespace haarflow::testing::dense {

Matrix operator*(const Matrix& a, const Matrix& b) {
  return matrix_of(a.rows, b.cols, [&](Index i, Index j) {
    long double re = 0, im = 0;
    for (Index k = 0; k < a.cols; ++k) {
      const Number x = a(i, k), y = b(k, j);
      re += x.real() * y.real() - x.imag() * y.imag();
      im += x.real() * y.imag() + x.imag() * y.real();
    }
    return Number(re, im);
  });
}

Matrix operator-(const Matrix& a, const Matrix& b) {
  EXPECT_EQ(std::pair(a.rows, a.cols), std::pair(b.rows, b.cols));
  return matrix_of(a.rows, a.cols, [&](Index i, Index j) { return a(i, j) - b.entries.at(i * b.cols + j); });
}

Matrix operator*(long double scale, const Matrix& a) {
  return matrix_of(a.rows, a.cols, [&](Index i, Index j) { return scale * a(i, j); });
}

Matrix adjoint(const Matrix& a) {
  return matrix_of(a.cols, a.rows, [&](Index i, Index j) { return std::conj(a(j, i)); });
}

Matrix identity(Index n) {
  return matrix_of(n, n, [](Index i, Index j) { return i == j ? 1 : 0; });
}

Matrix diagonal(const Matrix& values, Index rows, Index cols) {
  return matrix_of(rows, cols, [&](Index i, Index j) { return i == j ? values.entries.at(i) : 0; });
}

long double norm(const Matrix& a) {
  long double largest = 0;
  for (Index j = 0; j < a.cols; ++j) {
    long double sum = 0;
    for (Index i = 0; i < a.rows; ++i) sum += std::abs(a(i, j));
    if (std::isnan(sum) || sum > largest) largest = sum;
  }
  return largest;
}

::testing::AssertionResult is_small(Type type, const Matrix& error, long double scale, Index size) {
  const long double unit = std::max({error.rows, error.cols, size}) * type.epsilon() * scale;
  if (norm(error) <= 30 * unit) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the error is " << norm(error) / unit << " n epsilons in " << type.name;
}

Matrix Type::rounded(Matrix a) const {
  const auto round = [&](long double x) { return is_double ? static_cast<double>(x) : static_cast<float>(x); };
  for (Number& x : a.entries) x = Number(round(x.real()), is_complex ? round(x.imag()) : 0);
  return a;
}

Matrix Source::gaussian(Index rows, Index cols) {
  std::normal_distribution<double> normal;
  return type_.rounded(matrix_of(rows, cols, [&](Index, Index) { return Number{normal(random_), normal(random_)}; }));
}

Matrix Source::with_values(const std::vector<long double>& values, Index rows, Index cols, bool is_hermitian) {
  const auto reflect = [](const Matrix& a, const Matrix& v) {
    return a - (2 / (adjoint(v) * v)(0, 0).real()) * (v * (adjoint(v) * a));
  };
  Matrix a = matrix_of(rows, cols, [&](Index i, Index j) { return i == j ? values[i] : 0; });
  for (int round = 0; round < 4; ++round) {
    const Matrix v = gaussian(rows, 1);
    a = adjoint(reflect(adjoint(reflect(a, v)), is_hermitian ? v : gaussian(cols, 1)));
  }
  return type_.rounded(is_hermitian ? 0.5L * (a - -1 * adjoint(a)) : a);
}

Matrix Source::positive_definite(Index n, long double condition) {
  std::vector<long double> values(n);
  for (Index i = 0; i < n; ++i) values[i] = std::pow(condition, -1.0L * i / std::max<Index>(n - 1, 1));
  return with_values(values, n, n, true);
}

Matrices Source::hard_kinds(Index rows, Index cols, bool is_hermitian) {
  const long double eps = type_.epsilon(), span = rows + cols;
  const auto whole = [&](int choices) { return static_cast<long double>(random_() % choices); };
  const std::function<long double(Index)> spectra[] = {[](Index) { return 1; },
                                                       [&](Index) { return whole(3); },
                                                       [&](Index) { return 1 + eps * whole(8); },
                                                       [&](Index i) { return i == 0 ? 1 : eps; },
                                                       [&](Index i) { return std::pow(eps, 4 * i / span); },
                                                       [&](Index i) { return i % 2 == 0 ? 0 : 1.0L + i; }};
  const std::function<Number(Index, Index, Number)> entries[] = {
      [](Index, Index, Number x) { return x; },
      [](Index, Index, Number) { return 0; },
      [](Index, Index, Number) { return 1; },
      [&](Index, Index, Number) { return whole(3) - 1; },
      [&](Index i, Index j, Number x) { return x * std::pow(eps, 3 * (i + j) / span); },
      [&](Index i, Index j, Number x) { return x * std::pow(eps, 3 * (span - 2 - i - j) / span); },
      [&](Index, Index, Number x) { return x * std::pow(eps, whole(100) / 25); },
      [&](Index i, Index j, Number) { return j == i || j == i + 1 ? whole(3) - 1 : 0; },
      [&](Index i, Index j, Number) { return j == i || j == i + 1 ? std::pow(eps, whole(100) / 50) : 0; },
      [&](Index i, Index j, Number) { return i == j ? std::abs(i - rows / 2) : std::abs(i - j) == 1; }};
  Matrices all;
  const auto add = [&](Matrix a) {
    if (is_hermitian) a = a - -1 * adjoint(a);
    all.push_back(type_.rounded((type_.scales()[made_++ % 3] / (norm(a) > 0 ? norm(a) : 1)) * a));
  };
  for (const auto& value : spectra) {
    std::vector<long double> values(std::min(rows, cols));
    for (Index i = 0; i < std::ssize(values); ++i) values[i] = value(i) * (is_hermitian && i % 3 == 2 ? -1 : 1);
    add(with_values(values, rows, cols, is_hermitian));
  }
  for (const auto& entry : entries) {
    const Matrix normal = gaussian(rows, cols);
    add(matrix_of(rows, cols, [&](Index i, Index j) { return entry(i, j, normal(i, j)); }));
  }
  return all;
}

namespace {

/// One of a call's arrays, as its real numbers. The gaps hold a mark.
template <class Real>
class Array {
 public:
  Array(Device& device, const Request& request, const Matrices& matrices, Index parts)
      : shape_(matrices.front()),
        count_(std::ssize(matrices)),
        parts_(parts),
        leading_(shape_.cols + request.gap),
        stride_(shape_.rows * leading_ + 2 * request.gap),
        placed_(device, request.is_on_card ? memories_of(device).back() : Memory::kHost, numbers_of(matrices)) {}

  template <class T>
  Results<T> as() {
    const Span<Real> all = placed_.span();
    return {{reinterpret_cast<T*>(all.data), all.size / parts_, all.memory}, {leading_, stride_}};
  }

  template <class T>
  MatrixBatch<T> batch() {
    const Results<T> all = as<T>();
    return {{all.data, all.size, all.memory}, shape_.rows, shape_.cols, all.strides, count_};
  }

  Matrices read() {
    std::vector<Real> numbers = placed_.read();
    Matrices matrices(count_, shape_);
    for_each_entry([&](Index item, Index entry, Index at) {
      const Real re = std::exchange(numbers[at], kMark), im = parts_ == 2 ? std::exchange(numbers[at + 1], kMark) : 0;
      matrices[item].entries[entry] = Number(re, im);
    });
    EXPECT_EQ(std::ranges::count(numbers, kMark), std::ssize(numbers)) << "a gap was written";
    return matrices;
  }

 private:
  static constexpr Real kMark = 77;

  void for_each_entry(const std::function<void(Index, Index, Index)>& visit) const {
    for (Index item = 0; item < count_; ++item) {
      for (Index n = 0; n < std::ssize(shape_.entries); ++n)
        visit(item, n, (item * stride_ + n / shape_.cols * leading_ + n % shape_.cols) * parts_);
    }
  }

  std::vector<Real> numbers_of(const Matrices& matrices) const {
    std::vector<Real> numbers(shape_.entries.empty() ? 0 : count_ * stride_ * parts_, kMark);
    for_each_entry([&](Index item, Index entry, Index at) {
      numbers[at] = static_cast<Real>(matrices[item].entries[entry].real());
      if (parts_ == 2) numbers[at + 1] = static_cast<Real>(matrices[item].entries[entry].imag());
    });
    return numbers;
  }

  Matrix shape_;
  Index count_, parts_, leading_, stride_;
  Placed<Real> placed_;
};

template <class T, class Real>
Answer run_as(Device& d, const Request& request) {
  using enum Operation;
  constexpr Index kEntryParts = RealScalar<T> ? 1 : 2;
  const Index m = request.a.front().rows, n = request.a.front().cols, k = std::min(m, n);
  const Index count = request.a.size() == 1 ? std::max<Index>(std::ssize(request.b), 1) : std::ssize(request.a);
  const Index sides = request.b.empty() ? 0 : request.b.front().cols;
  Array<Real> first(d, request, request.a, kEntryParts),
      second(d, request, request.b.empty() ? request.a : request.b, kEntryParts);
  const MatrixBatch<T> a = first.template batch<T>(), b = second.template batch<T>();
  std::list<Array<Real>> outputs;
  const auto add = [&](Index rows, Index cols, Index parts) -> Array<Real>& {
    return outputs.emplace_back(d, request, Matrices(count, matrix_of(rows, cols, [](Index, Index) { return 55; })),
                                parts);
  };
  const auto out = [&](Index rows, Index cols) { return add(rows, cols, kEntryParts).template as<T>(); };
  const auto real = [&](Index size) { return add(1, size, 1).template as<Real>(); };
  Placed<std::int32_t> status(d, a.values.memory, count), ranks(d, a.values.memory, count);
  BatchOptions o = request.options;
  o.status = status.span();
  // Arguments are evaluated in any order, so all outputs but the last are named first.
  const Index inner = request.mode == 1 ? m : k;
  switch (request.operation) {
    case kSolve:
      solve(d, a, b, out(n, sides), o);
      break;
    case kInv:
      inv(d, a, out(n, n), o);
      break;
    case kDet:
      det(d, a, out(1, 1), o);
      break;
    case kSlogdet: {
      const auto signs = out(1, 1);
      slogdet(d, a, signs, real(1), o);
      break;
    }
    case kSolveTriangular:
      solve_triangular(d, a, b, {static_cast<Transpose>(request.mode), request.unit_diagonal}, out(n, sides), o);
      break;
    case kChoSolve:
      cho_solve(d, a, b, out(n, sides), o);
      break;
    case kQr: {
      const auto q = out(m, request.mode == 2 ? 0 : inner);
      qr(d, a, static_cast<QrMode>(request.mode), q, out(inner, n), o);
      break;
    }
    case kSvd: {
      const auto u = out(m, inner);
      const auto s = real(k);
      svd(d, a, static_cast<SvdMode>(request.mode), u, s, out(request.mode == 1 ? n : k, n), o);
      break;
    }
    case kSvdvals:
      svdvals(d, a, real(k), o);
      break;
    case kPinv:
      pinv(d, a, out(n, m), o);
      break;
    case kLstsq:
      lstsq(d, a, b, {out(n, sides), real(sides), ranks.span(), real(k)}, o);
      break;
    case kPolar: {
      const auto u = out(m, n);
      polar(d, a, static_cast<PolarSide>(request.mode), u, request.mode == 1 ? out(m, m) : out(n, n), o);
      break;
    }
    case kEigh: {
      const auto values = real(n);
      eigh(d, a, values, out(n, n), o);
      break;
    }
    case kEigvalsh:
      eigvalsh(d, a, real(n), o);
      break;
    case kSqrtm:
      sqrtm(d, a, out(n, n), o);
      break;
    case kInvsqrtm:
      invsqrtm(d, a, out(n, n), o);
      break;
    case kLogm:
      logm(d, a, out(n, n), o);
      break;
    case kExpm:
      expm(d, a, out(n, n), o);
      break;
    case kPowm:
      powm(d, a, request.parameter, out(n, n), o);
      break;
    case kCholesky:
      cholesky(d, a, out(n, n), o);
      break;
    case kLogdet:
      logdet(d, a, real(1), o);
      break;
    case kSchur:
      schur_complement(d, a, out(n / 2, n / 2), o);
      break;
    case kWhiten: {
      const auto white = out(n, n);
      whiten(d, a, white, out(n, n), o);
      break;
    }
    case kNonStandardness:
      non_standardness(d, a, real(1), o);
      break;
    case kClamp:
    case kProx:
      if constexpr (RealScalar<T>) {
        request.operation == kClamp ? clamp_singular_values(d, a, request.parameter, out(n, n), o)
                                    : entropy_prox(d, a, request.parameter, out(n, n), o);
      }
  }
  Answer answer = {{}, status.read()};
  for (Array<Real>& output : outputs) answer.outputs.push_back(output.read());
  for (const Matrices& output : answer.outputs) {
    for (Index item = 0; item < count; ++item) {
      const auto nans = std::ranges::count_if(output[item].entries,
                                              [](Number x) { return std::isnan(x.real()) || std::isnan(x.imag()); });
      EXPECT_EQ(nans, answer.status[item] == kStatusGood ? 0 : std::ssize(output[item].entries)) << "item " << item;
    }
  }
  if (request.operation == kLstsq) {
    Matrices& last = answer.outputs.emplace_back();
    for (const std::int32_t rank : ranks.read()) last.push_back({1, 1, {Number(rank)}});
  }
  return answer;
}

}  // namespace

Answer run(Device& device, Type type, const Request& request) {
  const auto real = type.is_double ? run_as<double, double> : run_as<float, float>;
  const auto complex = type.is_double ? run_as<std::complex<double>, double> : run_as<std::complex<float>, float>;
  return (type.is_complex ? complex : real)(device, request);
}

}  // namespace haarflow::testing::dense
