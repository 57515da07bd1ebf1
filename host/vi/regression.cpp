#include "host/vi/regression.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

constexpr std::size_t kMostNamed = 20;

/// Centres each column of finite values and divides it by its deviation, with divisor n. Returns the constant columns,
/// which become zeros.
std::vector<Index> standardize(std::span<double> values, Index dim) {
  const auto rows = static_cast<double>(values.size()) / static_cast<double>(dim);
  const auto for_each = [&](const auto& visit) {
    for (Index at = 0; at < std::ssize(values); at += dim) {
      for (Index j = 0; j < dim; ++j) visit(j, values[at + j]);
    }
  };
  // A power of two brings each column near 1, so no square overflows or vanishes. It and the shift by the first value
  // cost no digit that the deviation would show, however large the mean.
  std::vector<double> scale(dim);
  for_each([&](Index j, double x) { scale[j] = std::max(scale[j], std::abs(x)); });
  std::vector<double> first(dim);
  for (Index j = 0; j < dim; ++j) {
    constexpr int kExponents = 1000;
    scale[j] = std::ldexp(1.0, -std::clamp(std::ilogb(scale[j]), -kExponents, kExponents));
    first[j] = values[j] * scale[j];
  }
  std::vector<double> mean(dim);
  for_each([&](Index j, double& x) { mean[j] += x = x * scale[j] - first[j]; });
  for (double& sum : mean) sum /= rows;

  std::vector<double> rest(dim);  // What rounding left of the mean.
  std::vector<double> deviation(dim);
  for_each([&](Index j, double& x) {
    rest[j] += x -= mean[j];
    deviation[j] += x * x;
  });
  std::vector<Index> constant;
  for (Index j = 0; j < dim; ++j) {
    if (deviation[j] == 0) constant.push_back(j);
    rest[j] /= rows;
    deviation[j] = deviation[j] == 0 ? 1 : std::sqrt(deviation[j] / rows - rest[j] * rest[j]);
  }
  for_each([&](Index j, double& x) { x = (x - rest[j]) / deviation[j]; });
  return constant;
}

void warn_of_constant(std::span<const Index> columns, const Observations& data, const Monitor& monitor) {
  if (columns.empty()) return;
  std::vector<std::string> names;
  for (const Index j : columns.first(std::min(columns.size(), kMostNamed))) names.push_back(quote(data.names[j - 1]));
  warn(monitor, fmt::format("{}the feature{} {}{} {} constant, and kept; the posterior there is the prior, N(0, 1)",
                            data.origin, columns.size() > 1 ? "s" : "", fmt::join(names, ", "),
                            columns.size() > kMostNamed ? fmt::format(" and {} more", columns.size() - kMostNamed) : "",
                            columns.size() > 1 ? "are" : "is"));
}

/// All but the response.
Observations copy_features(std::span<const double> features, Index rows, const std::vector<std::string>& names) {
  if (rows == 0) throw InvalidArgument("the response is empty; give at least one row");
  const Index count = std::ssize(features) / rows;
  if (count == 0 || count * rows != std::ssize(features)) {
    throw InvalidArgument(
        fmt::format("the features have {} values, but must have one or more for each of the {} rows "
                    "of the response",
                    features.size(), rows));
  }
  if (!names.empty() && std::ssize(names) != count) {
    throw InvalidArgument(
        fmt::format("there are {} names for {} features; give one each, or none", names.size(), count));
  }
  check_dim(count + 1, "the features with the intercept");
  check_fits_in_memory(static_cast<double>(rows) * static_cast<double>(count + 2) * sizeof(double),
                       "a copy of the features", "give fewer rows");
  Observations data = {.design = std::vector<double>(rows * (count + 1)), .response = {}, .names = names};
  for (Index j = std::ssize(names); j < count; ++j) data.names.push_back(std::to_string(j + 1));
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < count; ++j) {
      const double value = data.design[i * (count + 1) + j + 1] = features[i * count + j];
      if (is_finite(value)) continue;
      throw InvalidArgument(fmt::format("row {}, feature {}{} (counted from 1) is {}; correct it, or leave the row out",
                                        i + 1, j + 1, names.empty() ? "" : ", " + quote(names[j]), value));
    }
  }
  return data;
}

}  // namespace

bool is_logistic(const RegressionOptions& options) {
  if (options.model == "logistic") {
    if (!options.noise_variance) return true;
    throw InvalidArgument("a logistic model has no --noise-variance; leave it out, or give --model linear");
  }
  if (options.model != "linear") {
    throw InvalidArgument(fmt::format("--model is {}, but must be linear or logistic",
                                      options.model.empty() ? "missing" : quote(options.model)));
  }
  if (!options.positive.empty()) {
    throw InvalidArgument(
        "--positive names a class, and a linear model has none; leave it out, or give --model logistic");
  }
  if (const double variance = options.noise_variance.value_or(1); !(variance > 0) || !is_finite(variance)) {
    throw InvalidArgument(fmt::format("--noise-variance is {}, but must be positive and finite", variance));
  }
  return false;
}

Regression::Parts prepare(Observations data, const RegressionOptions& options, const Monitor& monitor) {
  Regression::Parts parts;
  parts.logistic = data.classes != nullptr;
  parts.noise_variance = options.noise_variance;
  parts.rows = std::ssize(data.response);
  parts.dim = std::ssize(data.names) + 1;
  if (parts.logistic) {
    const Index positive = data.classes->positive(options.positive, data.origin + data.subject);
    for (double& y : data.response) y = y == static_cast<double>(positive) ? 1 : -1;
    parts.positive = data.classes->label(positive);
    note(monitor,
         fmt::format("the positive class is {}, against {}{}", data.classes->describe(positive),
                     data.classes->describe(1 - positive), options.positive.empty() ? "; --positive chooses" : ""));
  } else if (!standardize(data.response, 1).empty()) {
    warn(monitor, fmt::format("{}{} is constant, so every coefficient has mean 0", data.origin, data.subject));
  }
  for (Index i = 0; i < parts.rows; ++i) data.design[i * parts.dim] = 0;
  const std::vector<Index> constant = standardize(data.design, parts.dim);
  warn_of_constant(std::span(constant).subspan(1), data, monitor);
  for (Index i = 0; i < parts.rows; ++i) data.design[i * parts.dim] = 1;
  parts.design = std::move(data.design);
  parts.response = std::move(data.response);
  parts.names = std::move(data.names);
  parts.names.insert(parts.names.begin(), "intercept");
  return parts;
}

Regression Regression::from_arrays(std::span<const double> features, std::span<const double> response,
                                   const RegressionOptions& options, const std::vector<std::string>& names,
                                   const Monitor& monitor) {
  const bool logistic = is_logistic(options);
  Observations data = copy_features(features, std::ssize(response), names);
  Classes classes;
  if (logistic) data.classes = &classes;
  for (const double y : response) {
    if (!is_finite(y)) {
      throw InvalidArgument(
          fmt::format("row {} (counted from 1) of the response is {}; correct it, or leave the row out",
                      data.response.size() + 1, y));
    }
    data.response.push_back(logistic ? static_cast<double>(classes.add(fmt::to_string(y))) : y);
  }
  return Regression(std::make_shared<const Parts>(prepare(std::move(data), options, monitor)));
}

std::int64_t Regression::rows() const { return parts_->rows; }
std::int64_t Regression::dim() const { return parts_->dim; }
std::vector<std::string> Regression::names() const { return parts_->names; }
std::string Regression::positive() const { return parts_->positive; }

}  // namespace haarflow
