#include "host/inputs/spectrum.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/core/limits.hpp"
#include "kernels/common/non_standardness.hpp"

namespace haarflow {

double normalize_spectrum(std::span<double> values) {
  const auto count = static_cast<double>(values.size());
  const int exponent = std::ilogb(std::ranges::max(values));
  double sum = 0;
  for (double& value : values) {
    value = std::ldexp(value, -exponent);
    sum += value;
  }
  // The mean is rough + rest. Near the identity value - rough is exact, so delta keeps all of its digits.
  const double rough = sum / count;
  double rest = 0;
  for (const double value : values) rest += value - rough;
  rest /= count;
  const double mean = rough + rest;

  double s = 0;
  for (double& value : values) {
    const double delta = (value - rough - rest) / mean;
    value /= mean;
    s += excess_over_log(delta, std::log(value));
  }
  return s / 2;
}

bool exceeds_condition_limit(double condition) { return !(condition <= kMaxCondition * (1 + 1e-12)); }

std::string describe_condition(double condition, std::string_view relation) {
  if (!is_finite(condition)) return fmt::format("has a condition number far above the limit of {:g}", kMaxCondition);
  return fmt::format("has a condition number {} {:.7g}, above the limit of {:g}", relation, condition, kMaxCondition);
}

std::optional<std::string> spectrum_fault(std::span<const double> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    if (is_finite(value) && value > 0) continue;
    const char* kind = !is_finite(value) ? "non-finite" : value == 0 ? "singular" : "indefinite";
    return fmt::format("is {}: eigenvalue {} of {} is {}, but each must be positive and finite", kind, i + 1,
                       values.size(), value);
  }
  const auto [smallest, largest] = std::ranges::minmax(values);
  if (exceeds_condition_limit(largest / smallest)) return describe_condition(largest / smallest, "of");
  return std::nullopt;
}

}  // namespace haarflow
