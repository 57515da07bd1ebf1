#pragma once

#include "haarflow/vi.hpp"
#include "host/core/fields.hpp"

namespace haarflow {

struct Regression::Parts {
  bool logistic = false;
  std::int64_t rows = 0;
  std::int64_t dim = 0;
  std::vector<double> design;      ///< X: (rows, dim), row-major. Ones, then the standardised features.
  std::vector<double> response;    ///< y: standardised, or else +1 and -1.
  std::vector<std::string> names;  ///< (dim).
  std::optional<SourceFile> source = {};
  std::optional<double> noise_variance = {};  ///< Of a linear model, if it is given.
  std::string positive = {};                  ///< The class of +1, as the data spell it.
  RecordFields record = {};                   ///< The options that read the file, for run.json.
  Predictor terms = Predictor();              ///< Without the posterior.
  std::vector<std::string> categories = {}, reference = {};
  double prior_sd = 1;  ///< The options.
};

/// The finite number that a level spells, with either decimal mark.
std::optional<double> number_in(std::string_view label);

/// Fills in the effects and the predictor, from the result's posterior. Warns if the prior decides an effect.
void describe_effects(const Regression::Parts& data, ViResult& result, const Monitor& monitor);

}  // namespace haarflow
