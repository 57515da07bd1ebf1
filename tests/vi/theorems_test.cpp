// The results of Domke (2020) as docs/vi-method.md states them, on seeded random cases.
#include <numeric>

#include "tests/vi/models.hpp"

namespace haarflow::testing {
namespace {

double inner(const Doubles& a, const Doubles& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

/// a + share b.
Doubles plus(Doubles a, double share, const Doubles& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += share * b[i];
  return a;
}

double distance(const Doubles& a, const Doubles& b) { return std::sqrt(inner(plus(a, -1, b), plus(a, -1, b))); }

/// A function of u in the plane, by its values on a grid that integrates these tests' functions to 1e-10.
struct OnGrid {
  static constexpr int kSide = 23;
  static constexpr double kStep = 0.7;

  static Doubles node(int index) {
    const auto coordinate = [](int k) { return kStep * (k - (kSide - 1) / 2.0); };
    return {coordinate(index / kSide), coordinate(index % kSide)};
  }

  /// t_w(u) = m + C u.
  static OnGrid map(const Doubles& w) {
    OnGrid t;
    for (int index = 0; index < kSide * kSide; ++index) {
      const Doubles u = node(index);
      t.values.insert(t.values.end(), {w[0] + w[2] * u[0] + w[3] * u[1], w[1] + w[4] * u[0] + w[5] * u[1]});
    }
    return t;
  }

  /// E a(u)ᵀ b(u).
  double dot(const OnGrid& other) const {
    double sum = 0;
    for (int at = 0; at < std::ssize(values); ++at)
      sum += std::exp(-inner(node(at / 2), node(at / 2)) / 2) * values[at] * other.values[at];
    return sum * kStep * kStep / (2 * std::numbers::pi);
  }

  Doubles values;
};

Doubles unit(int i) {
  Doubles w(6);
  w[i] = 1;
  return w;
}

class ViTheorems : public OnEveryBackend {
 protected:
  /// The values at each w. Its factor may be full, and is not projected.
  std::vector<Visited> at(ViProblem problem, const std::vector<Doubles>& ws) {
    problem.smoothness = 1e300;
    std::vector<ViPoint> points;
    points.reserve(ws.size());
    for (const Doubles& w : ws)
      points.push_back(
          {ViMethod::kProjected, {w.begin(), w.begin() + problem.dim}, {w.begin() + problem.dim, w.end()}});
    return visit(backend(), problem, points);
  }

  /// ∇f(t_w(u)), as the gradient at a point mass.
  OnGrid gradient_along(const ViProblem& problem, const Doubles& w) {
    const Doubles z = OnGrid::map(w).values;
    std::vector<ViPoint> masses;
    for (std::size_t i = 0; i < z.size(); i += 2) masses.push_back({.mean = {z[i], z[i + 1]}, .factor = Doubles(4)});
    OnGrid result;
    for (const Visited& mass : visit(backend(), problem, masses))
      result.values.insert(result.values.end(), mass.gradient.begin(), mass.gradient.end());
    return result;
  }

  /// f(z) = |z|² / 2 in the plane.
  ViProblem bowl() const { return {.dim = 2, .precision = identity_, .target = origin_}; }

  Doubles draw(Index dim, double scale) { return normal_values(random_, dim + dim * dim, scale); }
  ThreadPool& pool() { return device().parts().pool; }
  static int cases() { return emulated() ? 3 : 25; }

  std::mt19937_64 random_{7};
  const Doubles identity_ = {1, 0, 0, 1}, origin_ = {0, 0};
};

INSTANTIATE_TEST_SUITE_P(Backends, ViTheorems, ::testing::ValuesIn(every_backend()),
                         ::testing::PrintToStringParamName());

TEST_P(ViTheorems, Theorems1And9TheEnergyIsAsSmoothAndAsConvexAsTheTarget) {
  for (int seed = 0; seed < 2 * cases(); ++seed) {
    const Regression regression = random_regression(seed % 2 == 1, 3 + 2 * seed, 2 + seed % 5, seed);
    const RegressionModel model(regression, pool());
    const double scale = std::pow(10, seed % 3 - 1);
    const std::vector<Doubles> w = {draw(model.dim(), scale), draw(model.dim(), scale)};
    const std::vector<Visited> l = at(model.problem(1), w);
    const double gap = distance(w[0], w[1]);
    EXPECT_LE(distance(l[0].full_gradient(), l[1].full_gradient()), model.smoothness() * gap * (1 + 1e-12));
    const double above = l[1].energy - l[0].energy - inner(l[0].full_gradient(), plus(w[1], -1, w[0]));
    EXPECT_GE(above, model.convexity() / 2 * gap * gap * (1 - 1e-12));
  }
}

// Random pairs would not notice an M that is too large, or a c that is too small.
TEST_P(ViTheorems, Theorem1IsAttainedAtTheOriginAndTheorem9ForALinearModel) {
  for (const bool logistic : {false, true}) {
    const Regression regression =
        Regression::from_arrays(Doubles{1, 1, 2, 3, 3, 2, 4, 4}, Doubles{0, 1, 0, 1}, model_of(logistic));
    const RegressionModel model(regression, pool());
    const auto ratio = [&](const Doubles& mean) {
      const std::vector<Visited> l =
          visit(backend(), model.problem(1),
                {{.mean = Doubles(3), .factor = Doubles(9)}, {.mean = mean, .factor = Doubles(9)}});
      return distance(l[0].gradient, l[1].gradient) / std::sqrt(inner(mean, mean));
    };
    EXPECT_NEAR(ratio({0, 1e-5, 1e-5}) / model.smoothness(), 1, 1e-9);
    EXPECT_NEAR(model.convexity(), logistic ? 1 : ratio({0, 1, -1}), 1e-13);
  }
}

// With f = |z|² / 2, the kernels' l(w + v) - l(w) - l(v) is E t_wᵀ t_v.
TEST_P(ViTheorems, Lemma2TheMeanOfAProductIsAnInnerProduct) {
  const auto product = [&](const Doubles& w, const Doubles& v) {
    const std::vector<Visited> l = at(bowl(), {plus(w, 1, v), w, v});
    return l[0].energy - l[1].energy - l[2].energy;
  };
  for (int n = 0; n < cases(); ++n) {
    const Doubles a = draw(2, 1), b = draw(2, 1), c = draw(2, 1);
    EXPECT_NEAR(product(a, b), OnGrid::map(a).dot(OnGrid::map(b)), 1e-9);
    EXPECT_NEAR(product(plus(a, -2.5, b), c), product(c, a) - 2.5 * product(c, b), 1e-12);
    EXPECT_GT(product(a, a), 0);
    EXPECT_LE(abs2(product(a, b)), product(a, a) * product(b, b));
  }
}

TEST_P(ViTheorems, Lemma3EachDerivativeIsAnInnerProductWithTheTargetsGradient) {
  for (int seed = 0; seed < (emulated() ? 1 : 6); ++seed) {
    const Regression regression = random_regression(seed % 2 == 0, 6, 2, seed);
    const RegressionModel model(regression, pool());
    const Doubles w = draw(2, 0.15);
    const OnGrid along = gradient_along(model.problem(1), w);
    const Doubles gradient = at(model.problem(1), {w}).front().full_gradient();
    for (int i = 0; i < 6; ++i) EXPECT_NEAR(gradient[i], OnGrid::map(unit(i)).dot(along), 1e-9);  // t is linear in w.
  }
}

// With f = |z|² / 2, Lemma 3 makes dl/dw_i at w + e_j, less that at w, the inner product of dt/dw_i and dt/dw_j.
TEST_P(ViTheorems, Lemma4TheDerivativesOfTheMapAreOrthonormal) {
  const Doubles w = draw(2, 1);
  for (int j = 0; j < 6; ++j) {
    const std::vector<Visited> l = at(bowl(), {plus(w, 1, unit(j)), w});
    EXPECT_TRUE(all_close(plus(l[0].full_gradient(), -1, l[1].full_gradient()), unit(j), {.absolute = 1e-14}));
    for (int i = 0; i < 6; ++i) EXPECT_NEAR(OnGrid::map(unit(i)).dot(OnGrid::map(unit(j))), unit(j)[i], 1e-10);
  }
}

TEST_P(ViTheorems, Lemma5MapsAreAsFarApartAsTheirParameters) {
  for (int n = 0; n < cases(); ++n) {
    const Doubles w = draw(2, 1), v = draw(2, 1);
    const OnGrid gap = {plus(OnGrid::map(w).values, -1, OnGrid::map(v).values)};
    EXPECT_NEAR(gap.dot(gap), abs2(distance(w, v)), 1e-9);
    EXPECT_NEAR(2 * at(bowl(), {plus(w, -1, v)}).front().energy, abs2(distance(w, v)), 1e-13);
  }
}

TEST_P(ViTheorems, Theorem6AnIsotropicQuadraticTargetGivesSuchAnEnergy) {
  for (int n = 0; n < cases(); ++n) {
    const Index dim = 1 + n % 6;
    const double a = std::exp(normal_values(random_, 1)[0]);
    Doubles centre = normal_values(random_, dim);
    const Doubles precision = scaled_identity(ViMethod::kNaive, dim, a).factor, target = plus(Doubles(dim), a, centre);
    const Doubles w = draw(dim, 1);
    const Visited l =
        at({.dim = dim, .constant = a / 2 * inner(centre, centre), .precision = precision, .target = target}, {w})
            .front();
    centre.resize(w.size());
    EXPECT_NEAR(l.energy, a / 2 * abs2(distance(w, centre)), 1e-13 * l.energy);
    EXPECT_TRUE(all_close(l.full_gradient(), plus(Doubles(w.size()), a, plus(w, -1, centre)), {.absolute = 1e-13}));
  }
}

TEST_P(ViTheorems, Theorems7And10BoundTheOptimum) {
  for (int seed = 0; seed < (emulated() ? 2 : 50); ++seed) {
    const bool logistic = seed % 2 == 1;
    const Regression regression = random_regression(logistic, 3 + seed * seed / 8, 2 + seed % 7, seed, seed % 3);
    const ViResult result = vi(device(), regression, {.method = {"proximal"}, .rho = {1}, .iterations = 0});
    const exact::Point best = exact_point({.mean = result.mean, .factor = result.factor.values});
    EXPECT_TRUE(result.theorem7.holds && result.theorem10.holds);
    EXPECT_EQ(result.theorem7.right, 1 / std::sqrt(result.smoothness));
    EXPECT_GE(result.theorem7.left, result.theorem7.right * (1 - 1e-12));
    EXPECT_TRUE(logistic || result.theorem7.left < result.theorem7.right * (1 + 1e-12));
    const auto raised = [&](double floor) {
      return distance(joined({best.mean, exact::project(best.factor, floor)}), joined(best));
    };
    EXPECT_LT(raised(result.theorem7.left), 1e-13);
    EXPECT_GT(raised(result.theorem7.left + 1e-9), 0.99e-9);
    EXPECT_EQ(result.theorem10.right, static_cast<double>(regression.dim()) / result.convexity);
    EXPECT_LE(result.theorem10.left, result.theorem10.right * (1 + 1e-12));
  }
}

TEST_P(ViTheorems, Lemma8ADiagonalEntrysDerivativeVanishesWithIt) {
  for (int seed = 0; seed < 2 * cases(); ++seed) {
    const Index dim = 2 + seed % 4;
    const Regression regression = random_regression(seed % 2 == 1, 9, dim, seed);
    const RegressionModel model(regression, pool());
    ViPoint point = {.mean = normal_values(random_, dim, 0.1), .factor = Doubles(dim * dim)};
    for (Index i = 0; i < dim; ++i) point.factor[i * dim + i] = normal_values(random_, 1, std::pow(1e-3, i))[0];
    const Doubles gradient = visit(backend(), model.problem(1), {point}).front().full_gradient();
    for (Index at = 0; at < dim * dim; at += dim + 1) {
      EXPECT_LE(std::abs(gradient[dim + at]), model.smoothness() * std::abs(point.factor[at]) * (1 + 1e-12));
    }
  }
}

// Without an energy, a projected step adds C⁻ᵀ / (2 M).
TEST_P(ViTheorems, Lemma12TheEntropyIsSmoothAboveTheFloor) {
  constexpr double kSmoothness = 9;
  const auto ratio = [&](const std::vector<ViPoint>& pair) {
    const Doubles none(pair[0].factor.size()), nowhere(pair[0].mean.size());
    const ViProblem flat = {
        .dim = std::ssize(nowhere), .smoothness = kSmoothness, .precision = none, .target = nowhere};
    const std::vector<Visited> before = visit(backend(), flat, pair), after = visit(backend(), flat, pair, 1);
    return 2 * kSmoothness *
           distance(plus(after[0].factor, -1, before[0].factor), plus(after[1].factor, -1, before[1].factor)) /
           distance(before[0].factor, before[1].factor);
  };
  for (int n = 0; n < cases(); ++n) {
    const Index dim = 2 + n % 4;
    EXPECT_LE(ratio({random_point(random_, ViMethod::kProjected, dim, 0.3),
                     random_point(random_, ViMethod::kProjected, dim, 0.3)}),
              kSmoothness * (1 + 1e-12));
  }
  EXPECT_NEAR(
      ratio({scaled_identity(ViMethod::kProjected, 3, 0), scaled_identity(ViMethod::kProjected, 3, 1.0 / 3 + 1e-6)}),
      kSmoothness, 1e-4);
}

TEST_P(ViTheorems, Theorem13TheProximalStepMinimisesTheEntropyPlusADistance) {
  for (int seed = 0; seed < cases(); ++seed) {
    const Index dim = 2 + seed % 4;
    const Regression regression = random_regression(seed % 2 == 1, 9, dim, seed);
    const RegressionModel model(regression, pool());
    const double gamma = 1 / model.smoothness();
    const ViPoint start = random_point(random_, ViMethod::kProximal, dim, 1);
    const Doubles moved =
        plus(joined(start), -gamma, visit(backend(), model.problem(1), {start}).front().full_gradient());
    const auto cost = [&](const Doubles& v) {
      double sum = abs2(distance(v, moved)) / (2 * gamma);
      for (Index i = 0; i < dim; ++i) sum -= std::log(v[dim + i * dim + i]);
      return sum;
    };
    const Doubles found = joined(visit(backend(), model.problem(1), {start}, 1).front());
    for (int trial = 0; trial < 10; ++trial) {
      const Doubles nudge = joined(random_point(random_, ViMethod::kProximal, dim, 1e-6));
      for (const double sign : {-1, 1}) EXPECT_LT(cost(found), cost(plus(found, sign, nudge)));
    }
  }
}

TEST_P(ViTheorems, TheSafeMethodsNeverRiseAndTheProximalOneKeepsItsRate) {
  for (int seed = 0; seed < (emulated() ? 2 : 12); ++seed) {
    const Regression regression = random_regression(seed % 2 == 1, 4 + 5 * seed, 2 + seed % 5, seed);
    const ViResult result =
        vi(device(), regression,
           {.method = {"projected", "proximal"}, .rho = {1e-6, 30}, .iterations = emulated() ? 5 : 200});
    for (const ViDescent& descent : result.descents) {
      const double gap = distance(joined(scaled_identity(ViMethod::kProximal, regression.dim(), descent.rho)),
                                  joined(ViPoint{.mean = result.mean, .factor = result.factor.values}));
      for (std::size_t k = 1; k < result.iterations.size(); ++k) {
        EXPECT_LE(descent.objective[k], descent.objective[k - 1] + 1e-12);
        EXPECT_GE(descent.objective[k], result.optimum - 1e-12);
        const double bound = result.smoothness * gap * gap / (2 * static_cast<double>(result.iterations[k]));
        EXPECT_TRUE(descent.method != "proximal" || descent.objective[k] - result.optimum <= bound);
      }
    }
  }
}

}  // namespace
}  // namespace haarflow::testing
