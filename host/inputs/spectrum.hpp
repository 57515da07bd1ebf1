// One spectrum, or the diagonal of one covariance: its checks, its scaling and its non-Standardness.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace haarflow {

/// Divides positive, finite `values` by their mean, at any magnitude, and returns S = 1/2 sum(delta - log1p delta) with
/// delta = value - 1. S is that of the values as given, to a few ulps however small it is, and 0 if they are equal.
double normalize_spectrum(std::span<double> values);

/// Whether a computed condition number is past kMaxCondition by more than its own rounding. True for NaN.
bool exceeds_condition_limit(double condition);

/// Such as "has a condition number of 1e+30, above the limit of 1e+24". `relation` is "of" or "of at least".
std::string describe_condition(double condition, std::string_view relation);

/// Why `values` cannot be a spectrum, to follow the item's name in a message; or nothing.
std::optional<std::string> spectrum_fault(std::span<const double> values);

}  // namespace haarflow
