// What sweeps and studies share, when they are resumed, sharded or spread over ranks.
#pragma once

#include "haarflow/cluster.hpp"
#include "host/run/folder.hpp"

namespace haarflow {

/// Throws InvalidArgument for a bad option. `ranks` is null in the result unless there are several.
JobOptions checked_job(JobOptions job);

/// Those under runs/, the latest first.
std::vector<std::filesystem::path> sweep_folders();

/// Such as "2/8", or null; the option `shard` of run.json.
RecordValue shard_field(const std::optional<Shard>& shard);

/// What decides a run's result. Sweeps, training and studies go on, merge and share work only if theirs agree.
struct Identity {
  /// Of these options as run.json or a model has them, but for paths, threads and the like, and of data of this hash.
  Identity(const RecordFields& given, std::string data_hash);
  explicit Identity(const RunRecord& record);

  std::string hash() const;

  std::map<std::string, std::string> options;  ///< Those that are set. A flag's value is empty, and so is a path.
  std::string data;
  std::vector<SourceFile> inputs;
};

/// What `theirs` has in place of `ours`, such as "--layers 8, not 4" or "other inputs"; empty if they agree.
std::string difference(const Identity& ours, const Identity& theirs);
inline std::string difference(const RunRecord& ours, const RunRecord& theirs) {
  return difference(Identity(ours), Identity(theirs));
}

/// Such as "cuda: NVIDIA H100", an entry of the list `devices` of run.json.
std::string kind_of(const Device& device);
void add_device(RunRecord& record, const std::string& kind);
void add_devices(RunRecord& record, const RunRecord& other);
/// Says so if the work was done on several kinds of device.
void note_mixed_devices(const RunRecord& record, const Monitor& monitor);

/// Rank 0's first message. It says whether there is work.
void greet_ranks(Ranks& ranks, const RunRecord& record, bool has_work);
/// The other side. Returns rank 0's run.json if there is work. `own` gives this rank's record beside that text. Throws
/// InvalidArgument if rank 0 has another version, other options or other inputs.
std::optional<std::string> await_greeting(Ranks& ranks, const std::function<RunRecord(const std::string&)>& own);

/// A rank that left its job at will would keep the others waiting. This passes everything on to `monitor`, but only
/// notes that it cancels.
class DeferredCancel {
 public:
  explicit DeferredCancel(const Monitor& monitor);
  DeferredCancel(const DeferredCancel&) = delete;
  DeferredCancel& operator=(const DeferredCancel&) = delete;

  const Monitor& monitor() const { return monitor_; }
  bool is_cancelled() const { return is_cancelled_; }

 private:
  Monitor monitor_;
  mutable bool is_cancelled_ = false;
};

/// All the shards of one run, finished, in their order.
struct Shards {
  /// Throws InvalidArgument with every fault that it finds.
  explicit Shards(const std::vector<std::filesystem::path>& given);

  std::string command;
  std::vector<std::filesystem::path> folders;
  std::vector<RunRecord> records;
  RunRecord record;  ///< That of shard 0, without its `shard`, and with the seconds and devices of all.
};

}  // namespace haarflow
