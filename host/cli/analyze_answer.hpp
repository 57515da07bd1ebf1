#pragma once

#include <string>

#include "haarflow/analyze.hpp"
#include "host/cli/inputs.hpp"

namespace haarflow::cli {

/// A few sentences and one table: the depth, where S comes from, and what the number does and does not mean.
std::string analysis_answer(const Analysis& analysis, const AnalyzeOptions& options, const FileOptions& file);

}  // namespace haarflow::cli
