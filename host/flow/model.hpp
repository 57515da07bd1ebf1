#pragma once

#include <string>

#include "haarflow/flow.hpp"
#include "host/flow/architecture.hpp"
#include "host/flow/normalization.hpp"

namespace haarflow {

/// Calls visit(name, pointer to member) for each size of a Coupling. Options and files share the names.
template <class Visit>
void for_each_size(const Visit& visit) {
  visit("bins", &Coupling::bins);
  visit("components", &Coupling::components);
  visit("degree", &Coupling::degree);
  visit("bound", &Coupling::bound);
}

struct Flow::Parts {
  Design design;
  Weights weights;
  Normalization normalization;
  Columns columns;
  std::optional<bool> asked_to_transpose = {};  ///< When its images were read.
  double noise = 0;                             ///< That of the training.
  double gaussian_share = 0;                    ///< Of a table's density; see ScoredData.
  std::optional<Index> unfinished_step = {};    ///< If it is from a checkpoint of a training that had not ended.
};

/// For each use of a flow.
void warn_if_unfinished(const Flow::Parts& flow, const Monitor& monitor);

/// Throws InvalidArgument unless it is from 0 to a size that a float can square.
void check_deviation(double value, std::string_view option);

}  // namespace haarflow
