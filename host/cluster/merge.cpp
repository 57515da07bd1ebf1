#include <fmt/format.h>

#include "haarflow/error.hpp"
#include "host/cluster/shards.hpp"
#include "host/io/quote.hpp"
#include "host/report/report.hpp"
#include "host/study/network_folder.hpp"

namespace haarflow {

MergeRun merge(const std::vector<std::filesystem::path>& shards, const OutputOptions& output, const Monitor& monitor) {
  for (const std::filesystem::path& shard : shards) {
    if (std::error_code ignored; equivalent(shard, output.out, ignored)) {
      throw InvalidArgument(
          fmt::format("{} is both --out and one of the shards; choose another --out", printable(shard.string())));
    }
  }
  const Shards all(shards);
  const bool is_sweep = all.command == "sweep";
  if (!is_sweep && all.command != "flow study") {
    throw InvalidArgument(fmt::format("these shards are from {}, which this version cannot merge", quote(all.command)));
  }
  JobFolder place(all.command, output, {}, false, {.remove_parts = [&](const std::filesystem::path& folder) {
                    if (!is_sweep) remove_networks(folder, {});
                  }});
  place.begin(monitor);
  RunFolder& folder = place.work();
  RunRecord record = all.record;
  is_sweep ? merge_sweeps(all, folder, record, monitor) : merge_studies(all, folder, record, output.force, monitor);
  note_mixed_devices(record, monitor);
  std::string run_json = commit_with_figures(place, record, output, monitor);
  return {place.home().path(), std::move(run_json)};
}

}  // namespace haarflow
