// What every coupling must do for one element. Each test takes all the couplings of the list.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "tests/couplings/elements.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

constexpr double kMild = 0.5;
constexpr double kLarge = 5;
constexpr double kUlp = 0x1p-23;

class FlowCouplings : public OnEveryBackend {
 protected:
  static Index many() { return emulated() ? 5 : 203; }

  /// With the default sizes; and but for the emulated card, also the least and the most.
  void for_each_coupling(double deviation, const std::function<void(Elements&)>& body) {
    for (const std::string& name : coupling_names()) {
      const Coupling usual = resolve_coupling({name});
      const auto sized = [&](Index bins, Index components, Index degree, double bound) {
        const auto if_used = [](auto size, auto value) { return size ? decltype(size)(value) : size; };
        return Coupling{name, if_used(usual.bins, bins), if_used(usual.components, components),
                        if_used(usual.degree, degree), if_used(usual.bound, bound)};
      };
      const Index least_bins = name == "quadratic-spline" ? 3 : 2;
      std::vector<Coupling> all = {usual};
      if (!emulated())
        all.insert(all.end(), {sized(least_bins, 1, 1, 0.75), sized(kMaxBins, kMaxComponents, kMaxDegree, 5)});
      all.erase(std::unique(all.begin(), all.end()), all.end());
      for (const Coupling& coupling : all) {
        Elements elements(backend(), coupling, deviation);
        SCOPED_TRACE(name + ", outputs: " + std::to_string(reference::outputs_of(elements.exact())) +
                     ", deviation: " + std::to_string(deviation));
        body(elements);
      }
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Backends, FlowCouplings, ::testing::ValuesIn(every_backend()),
                         ::testing::PrintToStringParamName());

/// Near and far, and then each knot of one r with an ulp either side.
std::vector<Element> hard_points(Elements& c, Index count) {
  std::vector<Element> points = c.draw(count, 6);
  for (const float x : {0.0F, 15.0F, -15.0F, 1000.0F, -1000.0F}) {
    for (Index k = 0; k <= count / 20; ++k) points.push_back(c.draw(x));
  }
  for (Index k = 0; k <= count / 40; ++k) {
    const Element element = c.draw(0);
    for (const float knot : narrowed(reference::knots_of(c.exact(), element.r()))) {
      for (const float toward : {-INFINITY, knot, INFINITY}) points.push_back(element.at(std::nextafter(knot, toward)));
    }
  }
  return points;
}

/// What float32 leaves open of an x or a y: some ulp of the largest number that goes into it. That is itself, the
/// length 2B over which the knots add up, or an entry of r times a scale.
double rounding_of(const Elements& c, const Element& element, double value) {
  double size = std::max({1.0, std::abs(value), 2 * c.exact().bound});
  for (const double entry : c.exact().bins > 0 ? std::vector<double>() : element.r()) {
    size = std::max(size, std::exp(2) * std::abs(entry));
  }
  return 16 * kUlp * size;
}

/// Whether the exact graph passes through the box of that rounding around (x, y).
::testing::AssertionResult is_on_the_graph(const Elements& c, const Element& element, double x, double y) {
  const double dx = rounding_of(c, element, x);
  const double dy = rounding_of(c, element, y);
  if (c.exact_at(x - dx, element).value <= y + dy && y - dy <= c.exact_at(x + dx, element).value) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "c(" << x << ") is " << c.exact_at(x, element).value << ", not " << y;
}

TEST_P(FlowCouplings, StartAtOrNearTheIdentity) {
  for_each_coupling(0, [&](Elements& c) {
    // The components of a mixture start 0.2 apart. That bends it a little.
    const bool is_mixture = c.exact().name == "flowpp" || c.exact().name == "naf";
    const std::vector<Element> points = hard_points(c, many());
    const Forward found = c.forward(points);
    for (std::size_t i = 0; i < points.size(); ++i) {
      ASSERT_NEAR(found.values[i], points[i].x, (is_mixture ? 0.006 : 0) + rounding_of(c, points[i], points[i].x));
      ASSERT_NEAR(found.log_slopes[i], 0, is_mixture ? 0.006 : 2e-5) << points[i].x;
    }
  });
}

TEST_P(FlowCouplings, MatchTheReference) {
  for (const double deviation : {kMild, kLarge}) {
    for_each_coupling(deviation, [&](Elements& c) {
      const std::vector<Element> points = hard_points(c, many());
      const Forward found = c.forward(points);
      for (std::size_t i = 0; i < points.size(); ++i) {
        const Element& p = points[i];
        ASSERT_TRUE(is_on_the_graph(c, p, p.x, found.values[i]));
        // A narrow bin has the rounding of its knots, and the slope may change or jump within that of x.
        const double dx = rounding_of(c, p, p.x);
        std::vector<double> near = {c.exact_at(p.x - dx, p).log_slope, c.exact_at(p.x + dx, p).log_slope};
        near.push_back(c.exact_at(p.x, p).log_slope);
        for (const double knot : reference::knots_of(c.exact(), p.r())) {
          if (std::abs(knot - p.x) > dx) continue;
          for (const double side : {-1e-12, 1e-12}) near.push_back(c.exact_at(knot + side, p).log_slope);
        }
        const double slack = deviation == kMild ? 5e-5 : 1e-3;
        ASSERT_GT(found.log_slopes[i], std::ranges::min(near) - slack) << p.x;
        ASSERT_LT(found.log_slopes[i], std::ranges::max(near) + slack) << p.x;
      }
    });
  }
}

TEST_P(FlowCouplings, RiseStrictly) {
  for (const double deviation : {0.0, kMild, kLarge}) {
    for_each_coupling(deviation, [&](Elements& c) {
      for (Index round = 0; round <= many() / 50; ++round) {
        std::vector<Element> line(many() + 2, c.draw(-1000));
        for (Index i = 1; i <= many(); ++i) line[i].x = 12.0F * static_cast<float>(i) / static_cast<float>(many()) - 6;
        line.back().x = 1000;
        const Forward found = c.forward(line);
        for (std::size_t i = 1; i < line.size(); ++i) {
          ASSERT_TRUE(std::isfinite(found.log_slopes[i])) << line[i].x;
          if (found.values[i] > found.values[i - 1]) continue;
          // With large parameters, a stretch may rise by less than float32 can show.
          ASSERT_EQ(deviation, kLarge) << line[i].x;
          const double rise = c.exact_at(line[i].x, line[i]).value - c.exact_at(line[i - 1].x, line[i]).value;
          ASSERT_LT(rise + found.values[i - 1] - found.values[i], rounding_of(c, line[i], found.values[i]))
              << line[i].x;
        }
      }
    });
  }
}

/// Of f by `variable`, which it reads.
double central_difference(double& variable, const std::function<double()>& f) {
  constexpr double kStep = 1e-6;
  const double middle = variable;
  variable = middle + kStep;
  const double above = f();
  variable = middle - kStep;
  const double below = f();
  variable = middle;
  return (above - below) / (2 * kStep);
}

std::vector<Element> smooth_points(Elements& c, Index count) {
  std::vector<Element> points = c.draw(count, 6);
  std::erase_if(points, [&](const Element& p) { return reference::distance_to_knots(c.exact(), p.x, p.r()) < 1e-3; });
  return points;
}

TEST_P(FlowCouplings, TheLogSlopeMatchesFiniteDifferences) {
  for (const double deviation : {0.0, 1.0}) {
    for_each_coupling(deviation, [&](Elements& c) {
      std::vector<Element> points = smooth_points(c, many());
      points.insert(points.end(), {c.draw(1000), c.draw(-1000)});
      const Forward found = c.forward(points);
      for (std::size_t i = 0; i < points.size(); ++i) {
        double x = points[i].x;
        const double slope = central_difference(x, [&] { return c.exact_at(x, points[i]).value; });
        // The knots of 64 bins are rounded, and the differences have an error of their own.
        ASSERT_NEAR(std::exp(found.log_slopes[i]), slope, (c.exact().bins > 8 ? 2e-3 : 1e-4) * slope + 1e-8) << x;
      }
    });
  }
}

TEST_P(FlowCouplings, GradientsMatchFiniteDifferences) {
  constexpr float kByValue = 0.7F;
  for (const double deviation : {0.0, kMild, kLarge}) {
    for_each_coupling(deviation, [&](Elements& c) {
      std::vector<Element> points = smooth_points(c, std::min<Index>(many(), 19));
      points.insert(points.end(), {c.draw(0.3F), c.draw(-40), c.draw(1000), c.draw(-1000)});
      const Backward found = c.backward(points, kByValue);
      std::vector<double> shared = c.shared();
      std::vector<double> grad_shared(shared.size());
      const auto expect_close = [&](const std::vector<double>& actual, const std::vector<double>& expected,
                                    double rounding = 0) {
        const double norm = std::sqrt(std::inner_product(expected.begin(), expected.end(), expected.begin(), 1.0));
        // Narrow bins have the rounding of their knots: there are 64, or large parameters leave them a thousandth.
        const int bins = c.exact().bins;
        const double share = bins > 8                          ? (deviation == kLarge ? 1e-2 : 1e-3)
                             : bins > 0 && deviation == kLarge ? 1e-3
                                                               : 3e-5;
        EXPECT_TRUE(all_close(actual, expected, {.absolute = share * norm + rounding}));
      };
      for (std::size_t i = 0; i < points.size(); ++i) {
        double x = points[i].x;
        std::vector<double> r = points[i].r();
        const auto loss = [&] {
          const reference::Point p = reference::couple(c.exact(), x, r, shared.data());
          return kByValue * p.value - p.log_slope;
        };
        std::vector<double> grad_r(r.size());
        for (std::size_t k = 0; k < r.size(); ++k) grad_r[k] = central_difference(r[k], loss);
        for (std::size_t k = 0; k < shared.size(); ++k) grad_shared[k] += central_difference(shared[k], loss);
        SCOPED_TRACE(x);
        // Where tanh saturates, its derivative has the rounding of 1, which a scale and x multiply.
        expect_close(found.grad_r[i], grad_r, deviation == kLarge ? std::exp(2) * rounding_of(c, points[i], x) : 0);
        expect_close({found.grad_x[i]}, {central_difference(x, loss)});
      }
      if (!shared.empty()) expect_close(found.grad_shared, grad_shared);
    });
  }
}

TEST_P(FlowCouplings, GradientsStayFiniteWithLargeParameters) {
  for_each_coupling(10 * kLarge, [&](Elements& c) {
    std::vector<Element> points = emulated() ? c.draw(many(), 6) : hard_points(c, many());
    points.push_back(c.draw(1e6));
    Backward found = c.backward(points, 1);
    found.grad_r.insert(found.grad_r.end(), {found.grad_x, found.grad_shared, c.forward(points).log_slopes});
    for (const std::vector<double>& some : found.grad_r) {
      ASSERT_TRUE(std::ranges::all_of(some, [](double value) { return std::isfinite(value); }));
    }
  });
}

// For a row that is far out, a subnet's outputs are as large as x. If c then grew faster than x, a few blocks would
// take that row beyond float32. No coupling has more than three scales of e², each with its shift.
TEST_P(FlowCouplings, GrowNoFasterThanTheirEntriesAndX) {
  constexpr float kFar = 1e6;
  for_each_coupling(kFar, [&](Elements& c) {
    const std::vector<Element> points = {c.draw(kFar), c.draw(-kFar), c.draw(1), c.draw(-1)};
    for (const float value : c.forward(points).values) EXPECT_LT(std::abs(value), 10 * std::exp(6) * kFar);
  });
}

// A round trip ends within 1e-4 of x, or at 1000 within the rounding of x. Where large parameters make c so flat
// that the rounding of y spans more than that, no inverse can: it must then give an x that c takes to y within that
// rounding.
TEST_P(FlowCouplings, Invert) {
  for (const double deviation : {0.0, kMild, kLarge}) {
    for_each_coupling(deviation, [&](Elements& c) {
      const std::vector<Element> points = hard_points(c, many());
      std::vector<Element> images = points;
      const Forward found = c.forward(points);
      for (std::size_t i = 0; i < points.size(); ++i) images[i].x = found.values[i];
      const std::vector<float> back = c.inverse(images);
      Index flat = 0;
      for (std::size_t i = 0; i < points.size(); ++i) {
        const Element& p = points[i];
        const double tolerance = std::max(1e-4, 8 * kUlp * std::abs(p.x));
        if (std::abs(back[i] - p.x) <= tolerance) continue;
        ++flat;
        ASSERT_EQ(deviation, kLarge) << p.x << " comes back as " << back[i];
        ASSERT_NEAR(c.exact_at(back[i], p).value, c.exact_at(p.x, p).value, rounding_of(c, p, images[i].x))
            << p.x << " comes back as " << back[i];
      }
      EXPECT_LT(flat, std::ssize(points) / 2);
    });
  }
}

TEST_P(FlowCouplings, AtEachKnotOfYTheInverseIsOnTheGraph) {
  for_each_coupling(kLarge, [&](Elements& c) {
    std::vector<Element> images;
    for (Index round = 0; round <= many() / 20; ++round) {
      const Element element = c.draw(0);
      for (const double knot : reference::knots_of(c.exact(), element.r())) {
        const auto y = static_cast<float>(c.exact_at(knot, element).value);
        for (const float toward : {-INFINITY, y, INFINITY}) images.push_back(element.at(std::nextafter(y, toward)));
      }
    }
    if (images.empty()) return;
    const std::vector<float> back = c.inverse(images);
    for (std::size_t i = 0; i < images.size(); ++i) ASSERT_TRUE(is_on_the_graph(c, images[i], back[i], images[i].x));
  });
}

TEST_P(FlowCouplings, AnInverseIsRightOrNotFinite) {
  for_each_coupling(kLarge, [&](Elements& c) {
    std::vector<Element> images;
    for (Index round = 0; round <= many() / 10; ++round) {
      for (const float y : {1e6F, -1e20F, 3e38F, -3e38F, INFINITY, NAN}) images.push_back(c.draw(y));
    }
    const std::vector<float> back = c.inverse(images);
    for (std::size_t i = 0; i < images.size(); ++i) {
      const float y = images[i].x;
      if (std::abs(y) < 1e30F || std::isfinite(back[i])) {
        ASSERT_TRUE(is_on_the_graph(c, images[i], back[i], y));
      }
    }
  });
}

TEST_P(FlowCouplings, OutsideItsIntervalASplineIsTheIdentity) {
  for_each_coupling(kLarge, [&](Elements& c) {
    if (c.exact().bins == 0) return;
    const auto bound = static_cast<float>(c.exact().bound);
    const std::vector<Element> inside = c.draw(3, bound);
    std::vector<Element> outside;
    for (const float x : {bound, 1.01F * bound, 1e6F}) outside.insert(outside.end(), {c.draw(x), c.draw(-x)});
    std::vector<Element> mixed = outside;
    mixed.insert(mixed.end(), inside.begin(), inside.end());
    for (const std::vector<Element>& batch : {mixed, outside}) {
      const Forward found = c.forward(batch);
      const Backward gradients = c.backward(batch, 0.5F);
      const std::vector<float> back = c.inverse(batch);
      for (std::size_t i = 0; i < outside.size(); ++i) {
        EXPECT_EQ(found.values[i], batch[i].x);
        EXPECT_EQ(back[i], batch[i].x);
        EXPECT_NEAR(found.log_slopes[i], 0, 5e-7);  // The ActNorm's share is rounded.
        EXPECT_EQ(gradients.grad_x[i], 0.5);
        EXPECT_TRUE(same(gradients.grad_r[i], std::vector<double>(batch[i].raw.size())));
      }
    }
    EXPECT_EQ(c.forward(mixed).values.back(), c.forward(inside).values.back());
    EXPECT_TRUE(same(c.backward(mixed, 0.5F).grad_r.back(), c.backward(inside, 0.5F).grad_r.back()));
  });
}

TEST_P(FlowCouplings, NoElementDependsOnItsNeighbours) {
  for_each_coupling(kLarge, [&](Elements& c) {
    std::vector<Element> points = c.draw(std::min<Index>(many(), 19), 6);
    points[1].x = NAN;
    points[2].x = 1e30F;
    points[3].x = 0.1F;
    std::ranges::fill(points[3].raw, NAN);
    const std::vector<double> values = widened(c.forward(points).values);
    const std::vector<double> back = widened(c.inverse(points));
    EXPECT_TRUE(std::isnan(values[1]) && std::isnan(values[3]) && std::isnan(back[1]) && std::isnan(back[3]));
    for (const Index i : {Index{0}, Index{4}, std::ssize(points) - 1}) {
      EXPECT_EQ(c.forward({points[i]}).values[0], values[i]);
      EXPECT_EQ(c.inverse({points[i]})[0], back[i]);
    }
  });
}

}  // namespace
}  // namespace haarflow::testing
