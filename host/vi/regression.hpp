#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "haarflow/vi.hpp"
#include "host/io/source_file.hpp"

namespace haarflow {

struct Regression::Parts {
  bool logistic = false;
  std::int64_t rows = 0;
  std::int64_t dim = 0;
  std::vector<double> design;      ///< X: (rows, dim), row-major. Ones, then the standardised features.
  std::vector<double> response;    ///< y: standardised, or else +1 and -1.
  std::vector<std::string> names;  ///< (dim).
  std::optional<SourceFile> source = {};
};

}  // namespace haarflow
