#include "host/vi/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

constexpr std::array<std::string_view, 3> kMethodNames = {"naive", "projected", "proximal"};  // As in ViMethod.
constexpr Index kMaxIterations = 1'000'000'000;

template <class T>
void drop_repeats(std::vector<T>& values) {
  std::set<T> seen;
  std::erase_if(values, [&](const T& value) { return !seen.insert(value).second; });
}

}  // namespace

ViMethod method_named(std::string_view name) {
  const auto* found = std::ranges::find(kMethodNames, name);
  if (found == kMethodNames.end()) {
    throw InvalidArgument(fmt::format("--method has {}, but takes only naive, projected and proximal", quote(name)));
  }
  return static_cast<ViMethod>(found - kMethodNames.begin());
}

ViOptions checked(ViOptions options) {
  check_range(options.iterations, 0, kMaxIterations, "--iterations");
  if (!(options.tolerance > 0) || !std::isfinite(options.tolerance)) {
    throw InvalidArgument(fmt::format("--tolerance is {}, but must be positive and finite", options.tolerance));
  }
  if (options.method.empty()) options.method.assign(kMethodNames.begin(), kMethodNames.end());
  if (options.rho.empty()) {
    for (int quarter = -24; quarter <= 8; ++quarter) options.rho.push_back(std::pow(10.0, quarter / 4.0));
  }
  bool has_naive = false;
  for (const std::string& name : options.method) has_naive |= method_named(name) == ViMethod::kNaive;
  for (double& rho : options.rho) {
    if (!(rho >= 0) || !std::isfinite(rho)) {
      throw InvalidArgument(fmt::format("--rho has {}, but each value must be finite and not negative", rho));
    }
    if (rho == 0 && has_naive) {
      throw InvalidArgument(
          "--rho has 0, by which the naive method would divide; leave it out, or give --method projected,proximal");
    }
    rho = std::abs(rho);  // Not -0.
  }
  drop_repeats(options.method);
  drop_repeats(options.rho);
  return options;
}

std::vector<Index> recorded_iterations(Index last) {
  std::vector<Index> iterations = {0};
  for (Index decade = 1; decade < last; decade *= 10) {
    for (const Index digit : {1, 2, 5}) {
      if (digit * decade < last) iterations.push_back(digit * decade);
    }
  }
  if (last > 0) iterations.push_back(last);
  return iterations;
}

}  // namespace haarflow
