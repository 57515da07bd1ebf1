#include "haarflow/cluster.hpp"
#include "host/cli/console.hpp"
#include "host/cli/signals.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {

std::string merge_command(Words words) {
  CommonArguments common;
  std::vector<std::filesystem::path> shards;
  Parser parser("merge", "shards/* --out runs/whole");
  parser.list("DIR", "", "The folders of all the shards, in any order",
              [&](const std::string& word) { shards.emplace_back(word); });
  parser.require("DIR");
  parser.common_with_folder(common);
  if (auto text = parser.parse(words)) return *text;

  Console console(common);
  defer_signals();
  const MergeRun run = merge(shards, common.output, console.monitor());
  if (common.json) return run.run_json;
  if (common.quiet) return "";
  return fmt::format("Merged {}.\n{}", counted(std::ssize(shards), "shard"), wrote_folder(run.folder, common.output));
}

}  // namespace haarflow::cli
