#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "haarflow/fields.hpp"

namespace haarflow {

/// A row-major array in memory. A complex one holds each element's real and imaginary parts in turn.
struct Array {
  std::vector<std::int64_t> shape;  ///< Empty if the array was not asked for.
  bool is_complex = false;
  std::vector<double> values;
};

/// Where a result is written. Files appear whole or not at all.
struct OutputOptions {
  std::filesystem::path out = {};
  /// Replace an earlier result, once the new one is finished. In a folder, only the files that its run.json lists are
  /// touched.
  bool force = false;
  bool no_figures = false;  ///< Leave the figures and report.html out of a run folder.

  Fields fields() {
    return {{"out", &out},
            {"force", &force, "Replace an earlier result"},
            {"no_figures", &no_figures, "Write no figures and no report.html"}};
  }
};

}  // namespace haarflow
