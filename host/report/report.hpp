#pragma once

#include <string>

#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"
#include "host/io/job_folder.hpp"

namespace haarflow {

/// Commits the folder, then draws its figures and report.html from the committed files, unless `output.no_figures`.
/// Returns the text of run.json. Once the numbers are in place it no longer throws: if drawing fails or is cancelled, a
/// warning says so.
std::string commit_with_figures(RunFolder& folder, const RunRecord& record, const OutputOptions& output,
                                const Monitor& monitor);
std::string commit_with_figures(JobFolder& folder, const RunRecord& record, const OutputOptions& output,
                                const Monitor& monitor);

/// The drawing alone.
void add_figures(RunFolder& folder, const OutputOptions& output, const Monitor& monitor);

}  // namespace haarflow
