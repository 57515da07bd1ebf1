// The .npz file of --export. docs/analyze.md describes each array.
#pragma once

#include <filesystem>

#include "host/analysis/plan.hpp"
#include "host/io/atomic_file.hpp"

namespace haarflow {

/// Throws InvalidArgument unless blocks may be written to `path`. `force` lets them replace an earlier export.
void check_export_path(const std::filesystem::path& path, bool force);

/// Writes the first `blocks` blocks of one trajectory of the plan, a matrix at a time. Warns if, applied to the data in
/// double precision, they may miss the target.
void write_blocks(Device& device, const AnalysisPlan& plan, Index rotation, Index blocks, AtomicFile& file,
                  const Monitor& monitor);

}  // namespace haarflow
