#include "host/scan/scan_plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "haarflow/error.hpp"
#include "host/core/active.hpp"
#include "host/core/limits.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

constexpr Index kMaxScales = 100'000;
constexpr Index kMaxScanRotations = 1'000'000'000;

struct Profile {
  std::string_view name;
  double (*mu)(double x);
};

constexpr std::array<Profile, 6> kProfiles = {{{"x", [](double x) { return x; }},
                                               {"x2", [](double x) { return x * x; }},
                                               {"x5", [](double x) { return std::pow(x, 5); }},
                                               {"x8", [](double x) { return std::pow(x, 8); }},
                                               {"pole", [](double x) { return 1 / (1.1 - x); }},
                                               {"exp", [](double x) { return std::exp(x); }}}};

/// The shapes that are asked for, once each and in the paper's order.
std::vector<Profile> chosen_profiles(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(kProfiles, name, &Profile::name) > 0) continue;
    std::vector<std::string_view> known(kProfiles.size());
    std::ranges::transform(kProfiles, known.begin(), &Profile::name);
    throw InvalidArgument(fmt::format("--shape is {}, but must be one of {}", quote(name), fmt::join(known, ", ")));
  }
  std::vector<Profile> chosen;
  for (const Profile& profile : kProfiles) {
    if (names.empty() || std::count(names.begin(), names.end(), profile.name) > 0) chosen.push_back(profile);
  }
  return chosen;
}

/// Point `index` of linspace(0, 1, count).
double fraction(Index index, Index count) {
  return count == 1 ? 0 : static_cast<double>(index) / static_cast<double>(count - 1);
}

ScanShape make_shape(const Profile& profile, Index dim, Index scales) {
  constexpr double kFlattest = 0.001;
  constexpr double kKnee = 0.9;
  constexpr double kSteepest = 0.999;
  ScanShape shape = {std::string(profile.name), std::vector<double>(dim), {}};
  for (Index i = 0; i < dim; ++i) shape.nu[i] = profile.mu(fraction(i, dim));
  const double mean = std::accumulate(shape.nu.begin(), shape.nu.end(), 0.0) / static_cast<double>(dim);
  for (double& value : shape.nu) value /= mean;

  const double singular = 1 / (1 - shape.nu.front());
  const Index geometric = scales / 3;
  for (Index k = 0; k < geometric; ++k) {
    const double t = fraction(k, geometric);
    shape.scales.push_back(singular * (std::pow(kFlattest, 1 - t) * std::pow(kKnee, t)));  // Exact at both ends.
  }
  for (Index k = 0; k < scales - geometric; ++k) {
    shape.scales.push_back(singular * std::lerp(kKnee, kSteepest, fraction(k, scales - geometric)));
  }
  return shape;
}

}  // namespace

ScanPlan::ScanPlan(ScanOptions given) : options(std::move(given)) {
  const std::vector<Profile> profiles = chosen_profiles(options.shape);
  check_dim(options.dim, "--dim");
  check_range(options.scales, 1, kMaxScales, "--scales");
  check_range(options.rotations, 1, kMaxScanRotations, "--rotations");
  options.active = checked_active(options.active, options.dim);
  // The spectra are held twice; and for each rotation of one spectrum, S before and after the block, and their ratio
  // twice.
  const auto values = static_cast<double>(2 * std::ssize(profiles) * options.scales * options.dim);
  check_fits_in_memory(sizeof(double) * (values + 4.0 * static_cast<double>(options.rotations)), "this scan",
                       "lower --scales, --dim or --rotations");

  options.shape.clear();
  for (const Profile& profile : profiles) {
    options.shape.emplace_back(profile.name);
    shapes.push_back(make_shape(profile, options.dim, options.scales));
  }
}

}  // namespace haarflow
