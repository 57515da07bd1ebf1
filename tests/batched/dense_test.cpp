// The factorisations, solves and matrix functions, by the laws that define them.
#include "tests/batched/dense.hpp"

namespace haarflow::testing::dense {
namespace {

using enum Operation;
using Shapes = std::vector<std::pair<Index, Index>>;

class Dense : public OnEveryBackend {
 protected:
  /// Whether small matrices take our own factorisations, and not a library's.
  static bool is_own_code() {
    const std::string& name = GetParam().name;
    return name.starts_with("cpu_AVX") || name == "cpu_NEON" || name == "gpu" || name == "emulated_reverse" ||
           name == "emulated_shuffled";
  }

  /// The emulation is slow, so the two cards that run the same code share the types.
  static std::vector<Type> types() {
    const std::string& name = GetParam().name;
    if (emulated() && (name.ends_with("reverse") || name.ends_with("plain"))) return {kTypes[0], kTypes[3]};
    if (emulated()) return {kTypes[1], kTypes[2]};
    return {std::begin(kTypes), std::end(kTypes)};
  }

  /// Around the tiles and panels. On a card the first two take a thread for each matrix, and the others several.
  static Shapes squares() {
    return emulated() ? Shapes{{1, 1}, {3, 3}, {7, 7}} : Shapes{{1, 1}, {2, 2}, {3, 3}, {5, 5}, {8, 8}, {19, 19}};
  }
  static Shapes rectangles() {
    Shapes shapes = squares();
    shapes.insert(shapes.end(), {{1, 4}, {6, 5}, {2, 33}});
    if (!emulated()) shapes.insert(shapes.end(), {{4, 1}, {2, 5}, {40, 7}, {21, 10}, {11, 18}});
    return shapes;
  }

  void for_each(const Shapes& shapes, const std::function<void(Source&, Index, Index)>& body) {
    for (const Type type : types()) {
      Source source(type_ = type);
      for (const auto& [rows, cols] : shapes) {
        SCOPED_TRACE(::testing::Message() << rows << " x " << cols << " of " << type.name);
        body(source, rows, cols);
      }
    }
  }

  Answer answer(const Request& request) { return run(device(), type_, request); }
  Answer good(const Request& request) {
    Answer result = answer(request);
    EXPECT_EQ(result.status, Statuses(result.status.size(), kStatusGood));
    return result;
  }
  auto small(const Matrix& error, long double scale, Index size = 0) const {
    return is_small(type_, error, scale, size);
  }
  auto orthonormal(const Matrix& q) const { return small(adjoint(q) * q - identity(q.cols), 1, q.rows); }

  void expect_eigh(const Matrices& all) {
    const Answer both = good({kEigh, all}), alone = good({kEigvalsh, all});
    for (Index item = 0; const Matrix& a : all) {
      const Matrix &w = both(0, item), &v = both(1, item);
      EXPECT_TRUE(small(a * v - v * diagonal(w, a.rows, a.rows), norm(a))) << item;
      EXPECT_TRUE(orthonormal(v)) << item;
      EXPECT_TRUE(std::ranges::is_sorted(w.entries, {}, [](Number x) { return x.real(); })) << item;
      EXPECT_TRUE(small(alone(0, item) - w, norm(a))) << item;
      ++item;
    }
  }

  void expect_svd(const Matrices& all, SvdMode mode) {
    const Answer parts = good({kSvd, all, {}, static_cast<int>(mode)}), alone = good({kSvdvals, all});
    for (Index item = 0; const Matrix& a : all) {
      const Matrix &u = parts(0, item), &s = parts(1, item), &vh = parts(2, item);
      EXPECT_TRUE(small(a - u * diagonal(s, u.cols, vh.rows) * vh, norm(a))) << item;
      EXPECT_TRUE(orthonormal(u)) << item;
      EXPECT_TRUE(orthonormal(adjoint(vh))) << item;
      EXPECT_TRUE(std::ranges::is_sorted(s.entries, {}, [](Number x) { return -x.real(); })) << item;
      EXPECT_GE(s.entries.back().real(), 0) << item;
      EXPECT_TRUE(small(alone(0, item) - s, norm(a), a.rows + a.cols)) << item;
      ++item;
    }
  }

  void expect_qr(const Matrices& all, QrMode mode) {
    const Answer parts = good({kQr, all, {}, static_cast<int>(mode)}), alone = good({kQr, all, {}, 2});
    for (Index item = 0; const Matrix& a : all) {
      const Matrix &q = parts(0, item), &r = parts(1, item);
      EXPECT_TRUE(small(a - q * r, norm(a))) << item;
      EXPECT_TRUE(orthonormal(q)) << item;
      const auto upper = [&](Index i, Index j) { return j > i ? alone(1, item)(i, j) : j == i ? r(i, i).real() : 0; };
      EXPECT_TRUE(small(r - matrix_of(r.rows, r.cols, upper), norm(a))) << item;
      ++item;
    }
  }

  /// The solution of an ill-conditioned matrix may be refused; that of a Gaussian one, which is first, may not.
  void expect_solutions(Source& source, Matrices all, Index sides) {
    const Index n = all.front().rows;
    all.insert(all.begin(), source.gaussian(n, n));
    Matrices b;
    for (const Matrix& a : all) b.push_back(type_.rounded(norm(a) * source.gaussian(n, sides)));
    const Answer x = answer({kSolve, all, b}), inverse = answer({kInv, all});
    EXPECT_TRUE(x.status[0] == kStatusGood && inverse.status[0] == kStatusGood);
    for (Index item = 0; const Matrix& a : all) {
      EXPECT_TRUE(x.status[item] != kStatusGood || small(a * x(0, item) - b[item], norm(a) * norm(x(0, item)))) << item;
      EXPECT_TRUE(inverse.status[item] != kStatusGood ||
                  small(a * inverse(0, item) - identity(n), norm(a) * norm(inverse(0, item))))
          << item;
      ++item;
    }
  }

  Type type_ = kTypes[0];
};
INSTANTIATE_TEST_SUITE_P(Backends, Dense, ::testing::ValuesIn(every_backend()), ::testing::PrintToStringParamName());

Matrix literal(Index rows, std::vector<Number> entries) {
  return {rows, std::ssize(entries) / rows, std::move(entries)};
}

TEST_P(Dense, EighIsAccurateOnHardMatrices) {
  for_each(squares(), [&](Source& source, Index n, Index) { expect_eigh(source.hard_kinds(n, n, true)); });
}

TEST_P(Dense, SvdIsAccurateOnHardMatrices) {
  for_each(rectangles(), [&](Source& source, Index m, Index n) {
    expect_svd(source.hard_kinds(m, n, false), SvdMode::kFull);
    if (m != n) expect_svd({source.gaussian(m, n)}, SvdMode::kReduced);
  });
}

TEST_P(Dense, QrIsAccurateOnHardMatrices) {
  for_each(rectangles(), [&](Source& source, Index m, Index n) {
    expect_qr(source.hard_kinds(m, n, false), QrMode::kComplete);
    if (m != n) expect_qr({source.gaussian(m, n)}, QrMode::kReduced);
  });
}

TEST_P(Dense, SolvesAreBackwardStable) {
  for_each(squares(), [&](Source& source, Index n, Index) {
    expect_solutions(source, source.hard_kinds(n, n, false), n % 2 == 0 ? 5 : 1);
  });
}

// A = P L U, whose determinant is known. Its rows are in reverse order, so every step must pivot.
TEST_P(Dense, DeterminantsKeepTheirSignAndRange) {
  for_each(squares(), [&](Source& source, Index n, Index) {
    const Matrix g = source.gaussian(n, n);
    const Matrix l = matrix_of(n, n, [&](Index i, Index j) {
      return j < n - 1 - i ? g(i, j) / (9.0L * n) : j == n - 1 - i ? 1 : 0;
    });
    const Matrix u = matrix_of(n, n, [&](Index i, Index j) {
      return j > i ? g(i, j) / (9.0L * n) : j == i ? 1.5L * g(i, j) / std::abs(g(i, j)) : 0;
    });
    Number expected = n / 2 % 2 == 0 ? 1 : -1;
    for (Index i = 0; i < n; ++i) expected *= u(i, i);
    Matrices all;
    for (const long double scale : type_.scales()) all.push_back(type_.rounded(scale * (l * u)));
    EXPECT_TRUE(small(good({kDet, {all[0]}})(0, 0) - literal(1, {expected}), std::abs(expected), n));
    const Answer parts = good({kSlogdet, all});
    for (Index item = 0; item < 3; ++item) {
      const long double logarithm = n * std::log(1.5L * type_.scales()[item]);
      EXPECT_TRUE(small(parts(0, item) - literal(1, {expected / std::abs(expected)}), 1, n));
      EXPECT_TRUE(small(parts(1, item) - literal(1, {logarithm}), 1 + std::abs(logarithm) / n, n));
    }
  });
}

TEST_P(Dense, TriangularSolvesReadOneTriangle) {
  for_each({squares().back()}, [&](Source& source, Index n, Index) {
    for (int form = 0; form < 12; ++form) {
      const bool is_upper = form % 2 == 1, is_unit = form / 2 % 2 == 1;
      const Matrix g = source.gaussian(n, n), b = source.gaussian(n, form % 3 == 0 ? 1 : 6);
      const auto with = [&](Number outside, Number unit) {
        return matrix_of(n, n, [&](Index i, Index j) {
          return i == j && is_unit ? unit : i == j || (j > i) == is_upper ? g(i, j) : outside;
        });
      };
      const Matrix t = with(0, 1);
      const BatchOptions options = {.uplo = is_upper ? Uplo::kUpper : Uplo::kLower};
      const Matrix x = good({kSolveTriangular, {with(NAN, NAN)}, {b}, form / 4, is_unit, 0, options})(0, 0);
      const Matrix used = form / 4 == 0   ? t
                          : form / 4 == 2 ? adjoint(t)
                                          : matrix_of(n, n, [&](Index i, Index j) { return t(j, i); });
      EXPECT_TRUE(small(used * x - b, norm(used) * norm(x))) << form;
      if (form > 1) continue;
      const Matrix y = good({.operation = kChoSolve, .a = {with(NAN, 1)}, .b = {b}, .options = options})(0, 0);
      EXPECT_TRUE(small((is_upper ? adjoint(t) * t : t * adjoint(t)) * y - b, norm(t) * norm(adjoint(t)) * norm(y)))
          << form;
    }
  });
}

TEST_P(Dense, AGivenTriangleIsAllThatIsRead) {
  for_each({squares().back()}, [&](Source& source, Index n, Index) {
    const Matrix a = source.positive_definite(n, 10);
    for (const Uplo uplo : {Uplo::kLower, Uplo::kUpper}) {
      const auto entry = [&](Index i, Index j) { return i == j || (j > i) == (uplo == Uplo::kUpper) ? a(i, j) : NAN; };
      const auto of = [&](Operation operation) {
        return good({.operation = operation, .a = {matrix_of(n, n, entry)}, .options = {.uplo = uplo}})(0, 0);
      };
      const Matrix factor = of(kCholesky), root = of(kSqrtm);
      const Matrix l = uplo == Uplo::kUpper ? adjoint(factor) : factor;
      EXPECT_TRUE(small(l * adjoint(l) - a, norm(a)));
      EXPECT_EQ(l(0, n - 1), Number(0));
      EXPECT_TRUE(small(root * root - a, norm(a)));
      EXPECT_TRUE(small(of(kPinv) * a - identity(n), 10));
    }
  });
}

TEST_P(Dense, PseudoinversesAndLeastSquaresFindTheRank) {
  for_each(rectangles(), [&](Source& source, Index m, Index n) {
    std::vector<long double> values(std::min(m, n));
    for (Index i = 0; i < std::ssize(values); i += 2) values[i] = 1 + 0.1L * i;
    for (const long double scale : type_.scales()) {
      if (emulated() && scale != 1 && m != 3) continue;
      const Matrix a = type_.rounded(scale * source.with_values(values, m, n, false)), b = source.gaussian(m, 2);
      const Matrix x = good({kPinv, {a}})(0, 0);
      EXPECT_TRUE(small(a * x * a - a, norm(a)));
      EXPECT_TRUE(small(x * a * x - x, norm(x)));
      EXPECT_TRUE(small(a * x - adjoint(a * x), 1, n) && small(x * a - adjoint(x * a), 1, m));
      const Answer fit = good({kLstsq, {a}, {b}});
      const Matrix left = b - a * x * b;
      EXPECT_TRUE(small(fit(0, 0) - x * b, norm(x) * norm(b), m));
      EXPECT_TRUE(small(fit(1, 0) - matrix_of(1, 2, [&](Index, Index j) { return (adjoint(left) * left)(j, j); }),
                        norm(b) * norm(b), n));
      EXPECT_TRUE(small(literal(1, {fit(2, 0)(0, 0) - scale * std::ranges::max(values)}), norm(a), m + n));
      EXPECT_EQ(fit(3, 0)(0, 0).real(), (std::ssize(values) + 1) / 2);
    }
  });
}

TEST_P(Dense, PolarFactorsAreOrthonormalAndSemidefinite) {
  for_each(rectangles(), [&](Source& source, Index m, Index n) {
    const Matrices all = emulated() ? Matrices{source.gaussian(m, n)} : source.hard_kinds(m, n, false);
    for (const int is_left : {0, 1}) {
      const Answer parts = good({kPolar, all, {}, is_left});
      const Answer values = good({kEigvalsh, parts.outputs[1]});
      for (Index item = 0; const Matrix& a : all) {
        const Matrix &u = parts(0, item), &p = parts(1, item);
        EXPECT_TRUE(small(a - (is_left == 1 ? p * u : u * p), std::max(norm(a), norm(p)))) << item;
        EXPECT_TRUE(orthonormal(m < n ? adjoint(u) : u)) << item;
        EXPECT_EQ(p.entries, adjoint(p).entries) << item;
        EXPECT_GE(values(0, item++)(0, 0).real(), -30 * p.rows * type_.epsilon() * norm(p));
      }
    }
  });
}

TEST_P(Dense, FunctionsAreThoseOfTheEigenvalues) {
  for_each(squares(), [&](Source& source, Index n, Index) {
    const auto expect = [&](Operation operation, double power, long double scale, long double (*function)(long double),
                            long double size) {
      std::vector<long double> values(n), mapped(n);
      for (Index i = 0; i < n; ++i)
        mapped[i] = function(values[i] = scale * (0.5L + i % 3) * (power == 3 && i == 0 ? -1 : 1));
      Source twin = source;  // It draws the same vectors.
      const Matrix result =
          good({.operation = operation, .a = {source.with_values(values, n, n, true)}, .parameter = power})(0, 0);
      EXPECT_TRUE(small(result - twin.with_values(mapped, n, n, true), size))
          << static_cast<int>(operation) << " at " << scale;
      EXPECT_EQ(result.entries, adjoint(result).entries);
    };
    for (const long double scale : type_.scales()) {
      if (emulated() && scale != 1 && n != 3) continue;
      expect(kSqrtm, 0, scale, [](long double x) { return std::sqrt(x); }, std::sqrt(scale));
      expect(kInvsqrtm, 0, scale, [](long double x) { return 1 / std::sqrt(x); }, 2 / std::sqrt(scale));
      expect(kLogm, 0, scale, [](long double x) { return std::log(x); }, 2 + std::abs(std::log(scale)));
      expect(kPowm, -0.25, scale, [](long double x) { return std::pow(x, -0.25L); }, std::pow(scale, -0.25L));
    }
    expect(kExpm, 0, -1, [](long double x) { return std::exp(x); }, 1);
    expect(kPowm, 3, 1, [](long double x) { return x * x * x; }, 16);
  });
}

TEST_P(Dense, SinglePrecisionAgreesWithDouble) {
  for (const Type type : {kTypes[1], kTypes[3]}) {
    const Matrix a = Source(type).positive_definite(5, 4);
    const Matrix l = run(device(), type, {kCholesky, {a}})(0, 0);
    for (const Operation operation : {kCholesky, kLogdet, kSchur, kWhiten, kNonStandardness, kClamp, kProx}) {
      const Request request = {.operation = operation, .a = {operation == kProx ? l : a}, .parameter = 0.5};
      const Answer narrow = run(device(), type, request),
                   wide = run(device(), {"double", true, type.is_complex}, request);
      for (int output = 0; output < std::ssize(wide.outputs); ++output)
        EXPECT_TRUE(is_small(type, narrow(output, 0) - wide(output, 0), norm(wide(output, 0))))
            << static_cast<int>(operation);
    }
  }
}

TEST_P(Dense, StatusesNameTheFault) {
  for_each({{2, 2}}, [&](Source&, Index, Index) {
    const long double tiny = type_.is_double ? 1e-310L : 1e-40L;
    const Matrices all = {literal(2, {2, 1, 1, 2}),       literal(2, {49, 49, 49, 49}), literal(2, {0, 0, 0, 0}),
                          literal(2, {1, 2, 2, 1}),       literal(2, {1, 0, NAN, 1}),   literal(2, {2, 0, 1, 2}),
                          literal(2, {tiny, 0, 0, tiny}), literal(2, {900, 0, 0, 1})};
    constexpr std::int32_t kS = kStatusSingular, kN = kStatusNonFinite, kH = kStatusNotHermitian,
                           kI = kStatusIndefinite, kO = kStatusOverflow;
    const auto expect = [&](Operation operation, Statuses expected, double power = 0) {
      Statuses found = answer({.operation = operation, .a = all, .b = {literal(2, {1, 1})}, .parameter = power}).status;
      // A library multiplies by a pivot's reciprocal, so it need not see equal rows, nor get past a subnormal pivot.
      if (const bool is_lu = operation <= kSlogdet; is_lu && !is_own_code())
        std::tie(found[1], found[6]) = std::pair(expected[1], expected[6]);
      EXPECT_EQ(found, expected) << static_cast<int>(operation);
    };
    for (const Operation operation : {kSolve, kInv}) expect(operation, {0, kS, kS, 0, kN, 0, kO, 0});
    for (const Operation operation : {kSolveTriangular, kChoSolve}) expect(operation, {0, 0, kS, 0, kN, 0, kO, 0});
    for (const Operation operation : {kDet, kSlogdet, kQr, kSvd, kSvdvals, kPolar})
      expect(operation, {0, 0, 0, 0, kN, 0, 0, 0});
    for (const Operation operation : {kPinv, kLstsq}) expect(operation, {0, 0, 0, 0, kN, 0, kO, 0});
    expect(kEigh, {0, 0, 0, 0, kN, kH, 0, 0});
    expect(kSqrtm, {0, 0, 0, kI, kN, kH, 0, 0});
    for (const Operation operation : {kInvsqrtm, kLogm}) expect(operation, {0, kS, kS, kI, kN, kH, 0, 0});
    expect(kPowm, {0, kS, kS, 0, kN, kH, kO, 0}, -1);
    expect(kExpm, {0, type_.is_double ? 0 : kO, 0, 0, kN, kH, 0, kO});
    expect(kSchur, {0, 0, 1, 0, kN, kH, 0, 0});
    EXPECT_EQ(answer({kSolve, {all[0]}, {literal(2, {1, INFINITY})}}).status, Statuses{kN});

    const Answer singular = good({kSlogdet, {literal(2, {1, 2, 2, 4})}});
    EXPECT_EQ(std::pair(singular(0, 0)(0, 0), singular(1, 0)(0, 0)), std::pair(Number(0), Number(-INFINITY)));
    EXPECT_EQ(good({kSchur, {literal(2, {1, 1, 1, 1})}})(0, 0)(0, 0), Number(0));
  });
}

/// The operations with their modes, on items that suit each.
std::vector<Request> every_request(Source& source, Index n, Index count) {
  Matrices general, positive, b;
  for (Index item = 0; item < count; ++item) {
    general.push_back(source.gaussian(n, n));
    positive.push_back(source.positive_definite(n, 1.5 + item));
    b.push_back(source.gaussian(n, 1));
  }
  std::vector<Request> requests = {{kQr, general, {}, 2},
                                   {.operation = kCholesky, .a = positive, .options = {.uplo = Uplo::kLower}}};
  for (auto operation = kSolve; operation < kClamp; operation = Operation{static_cast<int>(operation) + 1})
    requests.push_back({.operation = operation, .a = operation < kEigh ? general : positive, .b = b, .parameter = 1.5});
  return requests;
}

bool have_equal_bits(const Matrix& a, const Matrix& b) {
  const auto same = [](long double x, long double y) { return x == y && std::signbit(x) == std::signbit(y); };
  return std::ranges::equal(a.entries, b.entries,
                            [&](Number x, Number y) { return same(x.real(), y.real()) && same(x.imag(), y.imag()); });
}

// A CPU has unrolled code for groups of tiny, good matrices without gaps, which must give the bits of the general code.
TEST_P(Dense, NoItemDependsOnItsNeighboursOrOnGaps) {
  const Shapes shapes =
      emulated() ? Shapes{{2, 2}} : Shapes{{2, 2}, {3, 3}, {4, 4}, {5, 5}, {6, 6}, {7, 7}, {8, 8}, {12, 12}};
  for_each(shapes, [&](Source& source, Index n, Index) {
    if (type_.is_complex && n > 3) return;
    const Index count = emulated() ? 3 : 49;
    const Matrices others = source.hard_kinds(n, n, true);
    for (Request request : every_request(source, n, count)) {
      const Answer plain = good(request);
      for (Index item = 1; item < count; item += 2) request.a[item] = others[item / 2 % std::ssize(others)];
      request.a[1](n - 1, 0) = NAN;
      request.gap = n % 3 == 2 ? 3 : 0;
      request.is_on_card = type_.is_double;
      const Answer mixed = answer(request);
      EXPECT_EQ(mixed.status[1], kStatusNonFinite);
      for (int output = 0; output < std::ssize(plain.outputs); ++output) {
        for (Index item = 0; item < count; item += 2) {
          const Matrix &x = plain(output, item), &y = mixed(output, item);
          ASSERT_TRUE(GetParam().exact ? have_equal_bits(x, y) : small(x - y, norm(x)))
              << static_cast<int>(request.operation) << ", item " << item;
        }
      }
    }
  });
}

TEST_P(Dense, OneMatrixGoesWithEveryItemOfTheOther) {
  for_each({{3, 3}}, [&](Source& source, Index n, Index) {
    set_chunk<double>(device(), 2, n);
    Matrices a, b;
    for (int item = 0; item < 5; ++item) {
      a.push_back(source.gaussian(n, n));
      b.push_back(source.gaussian(n, 2));
    }
    for (const bool is_on_card : {false, true}) {
      const Answer of_a = good({.operation = kSolve, .a = {a[0]}, .b = b, .is_on_card = is_on_card});
      const Answer of_b = good({.operation = kSolve, .a = a, .b = {b[0]}, .gap = 1, .is_on_card = is_on_card});
      for (int item = 0; item < 5; ++item) {
        EXPECT_TRUE(small(a[0] * of_a(0, item) - b[item], norm(a[0]) * norm(of_a(0, item))));
        EXPECT_TRUE(small(a[item] * of_b(0, item) - b[0], norm(a[item]) * norm(of_b(0, item))));
      }
    }
    EXPECT_TRUE(refuses([&] { answer({kSolve, a, {b[0], b[1]}}); }, "a has 5 matrices and b has 2"));
    EXPECT_TRUE(refuses([&] { answer({kSolve, a, {source.gaussian(2, 2)}}); }, "b has 2 rows, but needs the 3 of a"));
  });
}

TEST_P(Dense, EmptyMatricesHaveTheirConventionalResults) {
  for_each({{0, 0}}, [&](Source& source, Index, Index) {
    for (const Request& request : every_request(source, 0, 2)) good(request);
    EXPECT_EQ(good({kDet, {{0, 0}}})(0, 0)(0, 0), Number(1));
    EXPECT_EQ(good({kLogdet, {{0, 0}}})(0, 0)(0, 0), Number(0));
    EXPECT_EQ(good({kQr, {{3, 0}}, {}, 1})(0, 0).entries, identity(3).entries);
    EXPECT_EQ(good({kSvd, {{0, 3}}, {}, 1})(2, 0).entries, identity(3).entries);
    EXPECT_EQ(good({kPolar, {{0, 3}}})(1, 0).entries, (Matrix{3, 3}.entries));
    EXPECT_EQ(good({kLstsq, {{0, 2}}, {{0, 1}}})(0, 0).entries, (Matrix{2, 1}.entries));
    EXPECT_EQ(good({kLstsq, {{2, 0}}, {literal(2, {3, 4})}})(1, 0)(0, 0), Number(25));
  });
}

// Errors of this shape are those of a computed inverse. Its lower triangle alone is not positive definite.
TEST_P(Dense, AComputedInverseIsHermitianEnough) {
  for (const Type type : {kTypes[0], kTypes[2]}) {
    const Index n = emulated() ? 6 : 24;
    const Matrix a = Source(type).positive_definite(n, 1e9);
    const Answer result = run(device(), type, {kLogdet, run(device(), type, {kInv, {a}}).outputs[0]});
    EXPECT_NEAR(static_cast<double>(result(0, 0)(0, 0).real()), n * std::log(1e9) / 2, 1e-3);
  }
}

// With less shared memory than it needs, a card's kernel works in its main memory.
TEST_P(Dense, ATallMatrixNeedNotFitOnTheChip) {
  Source source(type_ = kTypes[2]);
  const Matrix a = source.gaussian(GetParam().name == "emulated_reverse" || !emulated() ? 5000 : 50, 3);
  expect_qr({a, a}, QrMode::kReduced);
  if (!emulated()) expect_svd({source.gaussian(100'000, 2)}, SvdMode::kReduced);
}

class DenseAtScale : public Dense {};
HAARFLOW_AT_SCALE(DenseAtScale);

TEST_P(DenseAtScale, EveryPathIsAccurate) {
  const bool is_card = device().backend() != "cpu";
  if (!is_card && !is_own_code() && GetParam().name != "cpu_blas") GTEST_SKIP() << "cpu_blas runs the same code";
  for_each(is_card ? Shapes{{33, 33}, {64, 64}, {120, 120}, {150, 150}} : Shapes{{41, 41}},
           [&](Source& source, Index n, Index) {
             const auto some = [&](bool is_hermitian) {
               Matrices all = source.hard_kinds(n, n, is_hermitian);
               return n > 64 ? Matrices{all[1], all[6]} : all;
             };
             expect_eigh(some(true));
             expect_svd(some(false), SvdMode::kReduced);
             expect_qr(some(false), QrMode::kReduced);
             expect_solutions(source, some(false), 7);
           });
}

}  // namespace
}  // namespace haarflow::testing::dense
