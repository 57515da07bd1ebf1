// What sweeps and studies share, when they are resumed, sharded or spread over ranks.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "haarflow/cluster.hpp"
#include "haarflow/device.hpp"
#include "host/io/run_record.hpp"

namespace haarflow {

/// Throws InvalidArgument for a bad option. `ranks` is null in the result unless there are several.
JobOptions checked_job(JobOptions job);

/// Such as "2/8", or null; the option `shard` of run.json.
RecordValue shard_field(const std::optional<Shard>& shard);
/// Nothing unless the record has a valid one.
std::optional<Shard> shard_of(const RunRecord& record);

/// What `theirs` has in place of that which decides the result of `ours`, such as "--layers 8, not 4" or "other
/// inputs". Empty if nothing differs but paths, threads and the like.
std::string difference(const RunRecord& ours, const RunRecord& theirs);

/// The same for all records without a difference().
std::string id_of(const RunRecord& record);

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
class Patient {
 public:
  explicit Patient(const Monitor& monitor);
  Patient(const Patient&) = delete;
  Patient& operator=(const Patient&) = delete;

  const Monitor& monitor() const { return monitor_; }
  bool is_cancelled() const { return is_cancelled_; }

 private:
  Monitor monitor_;
  mutable bool is_cancelled_ = false;
};

}  // namespace haarflow
