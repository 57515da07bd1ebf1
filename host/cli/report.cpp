#include "haarflow/report.hpp"

#include "host/cli/console.hpp"
#include "host/cli/signals.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {

std::string report_command(Words words) {
  CommonArguments common;
  std::filesystem::path folder;
  Parser parser("report", "runs/paper");
  parser.text("DIR", "", folder, "The run folder of a sweep, a scan or an analysis");
  parser.require("DIR");
  parser.common(common, "Not used: the report goes into DIR");
  if (auto text = parser.parse(words)) return *text;

  Console console(common);
  if (parser.given("--out")) console.warn("--out has no effect: the report goes into the run's own folder");
  defer_signals();
  const ReportRun run = report(folder, console.monitor());
  if (common.json) return run.run_json;
  if (common.quiet) return "";
  std::string text;
  for (const std::string& name : run.files) text += fmt::format("Wrote {}\n", printable((folder / name).string()));
  return text;
}

}  // namespace haarflow::cli
