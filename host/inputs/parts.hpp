// What the public handles Inputs and Rotations hold.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "haarflow/inputs.hpp"
#include "haarflow/rotations.hpp"
#include "host/inputs/as_given.hpp"
#include "host/io/record_fields.hpp"
#include "host/io/source_file.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {

/// Row-major matrices, one after another.
using Matrices = std::variant<std::vector<double>, std::vector<Complex>>;

struct Inputs::Parts {
  Index count = 0;
  Index dim = 0;
  std::vector<double> spectra;      ///< (count, dim), each with mean 1; or empty.
  Matrices factors;                 ///< (count, dim, dim) if `spectra` is empty: lower triangular, tr L L* = dim.
  std::vector<double> s;            ///< (count): the non-Standardness of each.
  std::vector<std::string> labels;  ///< (count).
  std::vector<Index> columns;       ///< (dim) for samples: the columns of the file that were kept, from 0. Or empty.
  AsGiven first;                    ///< Of input 0.
  std::optional<SourceFile> source;
  /// How these inputs were asked for, by the options' names, for run.json.
  RecordFields options;
};

struct Rotations::Parts {
  Index layers = 0;
  Index count = 0;
  Index dim = 0;
  Matrices values;                ///< (layers, count, dim, dim).
  bool are_permutations = false;  ///< Whether every matrix only reorders the coordinates, up to their signs.
  std::optional<SourceFile> source;
};

}  // namespace haarflow
