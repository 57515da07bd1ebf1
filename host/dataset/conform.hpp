#pragma once

#include <string>
#include <vector>

#include "host/dataset/dataset.hpp"

namespace haarflow {

/// For each of the `fitted` columns, which of the `held` ones of the file `name` it is, by the rules of conform().
std::vector<Index> match_columns(const Columns& held, const Columns& fitted, const std::string& name);

}  // namespace haarflow
