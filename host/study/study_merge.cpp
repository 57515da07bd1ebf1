// A study's shards hold different networks, so their folders are copied side by side, and gathered as one study's.
#include <fmt/format.h>

#include "host/cluster/shards.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/io/quote.hpp"
#include "host/report/saved_run.hpp"
#include "host/study/gathered.hpp"

namespace haarflow {

void merge_studies(const Shards& shards, RunFolder& folder, RunRecord& record, bool force, const Monitor& monitor) {
  const figures::SavedRun first(shards.folders.front(), record_text({}, record), monitor);
  const auto size = [&](const char* key) { return static_cast<Index>(std::clamp(first.number(key), 0.0, 1e9)); };
  const StudyOutline outline = {first.text("study_id"), first.is_set("images"), size("dim"), size("test_rows"),
                                first.number("options.noise")};
  Gathered gathered(outline);
  std::vector<NetworkFolder> networks;
  for (const std::filesystem::path& path : shards.folders) {
    const RunFolder shard(path);
    Index found = 0;
    for (const NetworkId& id : networks_in(path)) {
      const NetworkFolder network(path, id);
      std::optional<Scores> scores = network.saved_scores(outline);
      found += scores ? 1 : 0;
      // Shards that were extended by further depths may have trained the same network.
      if (!scores || gathered.has(id)) continue;
      gathered.add(std::move(*scores));
      networks.push_back(network);
    }
    const double promised = figures::SavedRun(path, shard.record(), monitor).number("networks");
    if (static_cast<double>(found) < promised) {
      throw InvalidArgument(
          fmt::format("cannot merge: {} has the scores of only {} of its {} networks; run its command again",
                      printable(path.string()), found, promised));
    }
  }

  if (!force && !networks_in(folder.path()).empty()) {
    throw InvalidArgument(fmt::format("{} holds networks already; add --force to replace them, or choose another --out",
                                      printable(folder.path().string())));
  }
  remove_networks(folder.path(), {});
  try {
    for (Index copied = 0; copied < std::ssize(networks); ++copied) {
      report(monitor, {"networks", copied, std::ssize(networks)});
      networks[copied].copy_to(folder.path());
    }
  } catch (const std::exception&) {  // So that the same command can be given again.
    remove_networks(folder.path(), {});
    throw;
  }
  gathered.check_dims(monitor);
  gathered.add_files(folder);
  const Study study = gathered.result();
  set_field(record.results, "networks", std::ssize(study.rows));
  set_field(record.results, "trained", Index{0});
  set_field(record.results, "diverged", study.diverged);
}

}  // namespace haarflow
