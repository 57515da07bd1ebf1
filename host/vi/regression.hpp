#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "haarflow/vi.hpp"
#include "host/io/record_fields.hpp"
#include "host/io/source_file.hpp"
#include "host/vi/classes.hpp"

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
};

/// Throws InvalidArgument for a bad option.
bool is_logistic(const RegressionOptions& options);

/// Finite rows as they were given.
struct Observations {
  std::vector<double> design = {};       ///< (rows, names.size() + 1); the first column is still to be filled.
  std::vector<double> response = {};     ///< (rows), at least one. For a logistic model, what `classes` gave.
  std::vector<std::string> names = {};   ///< Of the features.
  const Classes* classes = nullptr;      ///< Null for a linear model.
  std::string origin = {};               ///< Starts each message, as in "table.csv: ".
  std::string subject = "the response";  ///< In messages.
};

/// Standardises the rows, and tells which class is positive and which columns are constant.
Regression::Parts prepare(Observations data, const RegressionOptions& options, const Monitor& monitor);

}  // namespace haarflow
