#pragma once

#include "host/cluster/job.hpp"
#include "host/io/run_folder.hpp"

namespace haarflow {

/// All the shards of one run, finished, in their order.
struct Shards {
  /// Throws InvalidArgument with every fault that it finds.
  explicit Shards(const std::vector<std::filesystem::path>& given);

  std::string command;
  std::vector<std::filesystem::path> folders;
  std::vector<RunRecord> records;
  RunRecord record;  ///< That of shard 0, without its `shard`, and with the seconds and devices of all.
};

/// Each adds the joined files to `folder`, and brings the record's results up to date.
void merge_sweeps(const Shards& shards, RunFolder& folder, RunRecord& record, const Monitor& monitor);
void merge_studies(const Shards& shards, RunFolder& folder, RunRecord& record, bool force, const Monitor& monitor);

}  // namespace haarflow
