#pragma once

#include <future>

#include "host/cluster/sweep_checkpoint.hpp"
#include "host/core/stopwatch.hpp"
#include "host/io/job_folder.hpp"
#include "host/whitening/kept_arrays.hpp"

namespace haarflow {

/// For a finished sweep, which may have been killed before it had tidied up.
void remove_spent_checkpoint(RunFolder& folder, bool is_shard);

/// The run folder of a sweep that is under way, with the tally of its finished trajectories. Another thread writes the
/// checkpoints, so that a slow disk does not hold up the work.
class SweepFolder {
 public:
  /// Claims every name and the room for the arrays, and loads the folder's checkpoint if it is resumed. All but
  /// `record` must outlive it.
  SweepFolder(Device& device, JobFolder& place, const SweepPlan& plan, const JobOptions& job, RunRecord record,
              const Monitor& monitor);

  const SweepWriters& writers() const { return writers_; }
  const TallyPlan& tally_plan() const { return state_.plan; }
  Tally& tally() { return *tally_; }
  RunRecord& record() { return record_; }

  /// From one checkpoint to the next.
  double interval() const;
  double seconds_since_checkpoint() const { return since_.seconds(); }
  /// Starts one if it is due and the last is written. Throws what writing that threw.
  void checkpoint_if_due();
  /// Starts one, unless the tally is torn or has nothing new.
  void checkpoint();
  /// Waits until it is written.
  void wait();
  /// Such as "runs/a keeps the checkpoint of 3 of 8 trajectories"; empty if there is none. It waits, but does not
  /// throw.
  std::string describe_checkpoint();

  /// Once every trajectory is finished.
  SweepRun commit(const OutputOptions& output, const Monitor& monitor);

 private:
  struct KeptArray {
    std::string name;
    AtomicFile* file;
    OutputLayout layout;
    std::uint64_t* sum;  ///< In state_.
  };

  void open_array(std::optional<ArrayWriter>& writer, const char* name, const OutputLayout& layout, std::uint64_t& sum,
                  const SweepCheckpoint* earlier);
  /// The array_sum() of these trajectories, as the file has them; empty if it cannot be read.
  std::optional<std::uint64_t> sum_of(const KeptArray& array, const Ranges& trajectories) const;
  void add_checkpoint_files(const TallyImage& image, const Ranges& done);

  JobFolder& place_;
  RunFolder& folder_;  ///< Where it works, until commit().
  const SweepPlan& plan_;
  const JobOptions& job_;
  RunRecord record_;
  SweepState state_;
  std::optional<Tally> tally_;
  SweepWriters writers_;
  std::vector<KeptArray> arrays_;
  Ranges summed_;  ///< The trajectories in the arrays' sums.
  AtomicFile* values_ = nullptr;

  Stopwatch stopwatch_;
  double earlier_seconds_ = 0;
  Stopwatch since_;
  double last_bytes_ = 0;
  Index saved_ = 0;            ///< Trajectories in the last checkpoint that is known to be on the disk.
  std::future<Index> saving_;  ///< Gives the next value of that. While it runs, the folder and the state are its own.
};

}  // namespace haarflow
