// A sweep in its run folder: its tables, its checkpoints, and its ranks.
#pragma once

#include <future>
#include "haarflow/grid.hpp"
#include "host/data/inputs.hpp"
#include "host/run/job.hpp"
#include "host/run/saved.hpp"
#include "host/whitening/driver.hpp"

namespace haarflow {

/// Of the words from the array's `first` on. Each is mixed with its place by SplitMix64 (Steele, Lea and Flood 2014).
inline std::uint64_t array_sum(Index first, std::span<const double> words) {
  std::uint64_t sum = 0;
  for (const double word : words) {
    std::uint64_t z = std::bit_cast<std::uint64_t>(word) + static_cast<std::uint64_t>(++first) * 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    sum += z ^ z >> 31;
  }
  return sum;
}

/// trajectories.npy or covariances.npy, in its file.
struct KeptArray {
  /// The words of one trajectory.
  Index words_each() const;
  /// Whether the file has the size of the layout.
  bool is_whole() const;
  /// The array_sum() of these trajectories; empty if they cannot be read.
  std::optional<std::uint64_t> sum_of(const Ranges& trajectories) const;
  /// Into an array of the same first rotation, whose second axis is `room`.
  void copy(const Ranges& trajectories, const ArrayWriter& to, Index room) const;
  /// Gives the words of these trajectories piece by piece, with their place among those of their input.
  bool read(const Ranges& trajectories,
            const std::function<void(Index input, Index word, std::span<const double>)>& take) const;

  std::string name;
  AtomicFile* file;
  OutputLayout layout;
  Range rotations;  ///< Those of the plan, by which the sum counts places. The layout may end before them.
};

// A sweep's result in its run folder: its tables, and the keys of run.json. docs/sweep.md describes each.

inline constexpr const char* kLayersName = "layers.csv";
inline constexpr const char* kInputsName = "inputs.csv";
inline constexpr const char* kQuantilesName = "quantiles.csv";
inline constexpr const char* kHistogramsName = "histograms.csv";
inline constexpr const char* kTrajectoriesName = "trajectories.npy";
/// Those of a run that was extended past the size up to which they are kept.
inline constexpr const char* kFirstTrajectoriesName = "first_trajectories.npy";
inline constexpr const char* kCovariancesName = "covariances.npy";

/// Adds the CSV files to the folder, and the keys to the record.
void add_sweep_tables(RunFolder& folder, RunRecord& record, const SweepResult& result,
                      const std::vector<std::string>& labels, const Monitor& monitor);

/// The same back from a finished run of that size, without the bounds and what follows from them. S is over all
/// trajectories, also where the files have it over those that took a step. Throws InvalidArgument for damage.
SweepResult read_sweep_tables(const RunFolder& folder, Index inputs, Index layers, const Monitor& monitor);

/// What write_table() wrote; no rows if run.json does not list the file.
template <class Row>
std::vector<Row> read_table(const figures::SavedRun& run, const char* name) {
  std::vector<Row> rows;
  if (run.text("files").find(name) == std::string::npos) return rows;
  for (figures::SavedCsv csv(run, name); csv.next();) csv.read(rows.emplace_back().fields());
  return rows;
}

/// The rows that inputs.csv has for each input, in a sweep of so many layers.
Index rows_of_each_input(const figures::SavedRun& run, Index layers);

/// Without the key `s_over_all`, a folder has S over the `count` trajectories that took a step. This is its mean over
/// `all`, with 0 for the others, and the note tells the user so.
inline double mean_over_all(double mean, double count, double all) { return count > 0 ? mean * (count / all) : 0; }
std::string correction_note(const figures::SavedRun& run);

/// Whether the sweep of this record keeps every S. Release 0.1 does not say, and kept it if the quartiles were exact.
bool keeps_trajectories(const RunRecord& record, bool exact_quartiles);

// The files from which a sweep goes on, and from which a shard is merged. docs/formats.md describes them.

inline constexpr int kSweepCheckpointFormat = 1;
inline constexpr const char* kSweepCheckpointName = "checkpoint.safetensors";
/// The numbers behind exact quartiles. Each checkpoint appends its new ones, so that none is written twice.
inline constexpr const char* kValuesName = "checkpoint.values";

/// All that a checkpoint holds beside the tally.
struct SweepState {
  std::string id = {};  ///< The `sweep_id` of run.json.
  TallyPlan plan = TallyPlan();
  std::vector<std::string> labels = {};
  double seconds = 0;
  Index values = 0;  ///< How much of the file of values is in use.
  std::uint32_t values_crc = 0;
  std::uint64_t trajectories_sum = 0;  ///< The array_sum() of the finished trajectories; 0 if the array is not kept.
  std::uint64_t covariances_sum = 0;

  std::uint64_t& sum_for(std::string_view array) {
    return array == kTrajectoriesName ? trajectories_sum : covariances_sum;
  }
};

/// Appends the snapshot's values to `values`, which is null unless quartiles are exact, and counts them in `state`.
void write_sweep_checkpoint(AtomicFile& file, AtomicFile* values, SweepState& state, const TallySnapshot& snapshot);

struct SweepCheckpoint {
  /// Throws InvalidArgument if it is damaged, of a later format, or not that of the folder's run.json.
  explicit SweepCheckpoint(const RunFolder& folder);

  /// Takes the snapshot. `plan` outlives the tally, and all trajectories must lie within `all`.
  Tally take_tally(ThreadPool& pool, const TallyPlan& plan, Range all);
  [[noreturn]] void refuse(std::string_view fault) const;

  std::filesystem::path path;
  SweepState state;
  TallySnapshot snapshot;
};

/// A call's arguments. Each `earlier` is the text of a sweep's run.json.
struct SweepRequest {
  std::vector<SourceFile> sources() const;
  /// For these two it may be empty.
  SweepPlan plan_beside(const std::string& earlier) const;
  RunRecord record_beside(const std::string& earlier) const;

  bool is_same(const std::string& earlier) const;
  /// Why this cannot take over that run's work, and the way out; empty if it can.
  std::string obstacle(const std::string& earlier) const;
  /// Whether it is the same, or unfinished and with files that would be no different.
  bool goes_on_in_place(const std::string& earlier) const;
  /// Whether this is to replace the run in the folder, beginning with its work. Throws InvalidArgument if it can do
  /// neither that nor go on in place.
  bool extends(const std::filesystem::path& folder, const std::string& earlier, bool force) const;

  Device& device;
  const Inputs& inputs;
  const SweepOptions& options;
  const JobOptions& job;
};

/// write_sweep(), but for the figures.
decltype(write_sweep) sweep_into_folder;

/// checked_job(), which also refuses a shard of a run with a target.
JobOptions checked_sweep_job(const JobOptions& job, const SweepOptions& options);

/// The latest folder under runs/ that holds this run of that command; empty if there is none.
std::filesystem::path latest_run(std::string_view command, const std::function<bool(const std::string&)>& is_same);

/// `record` with the values that `other` has for the options in which a run that goes on may grow.
RunRecord grown_like(RunRecord record, const RunRecord& other);

/// Adds the joined files of the shards to `folder`, and brings the record's results up to date.
void merge_sweeps(const Shards& shards, RunFolder& folder, RunRecord& record, const Monitor& monitor);

// A grid's run folder has one of a sweep for each cell.

inline constexpr const char* kGridCommand = "sweep grid";
inline constexpr const char* kGridName = "grid.csv";

/// write_sweep_grid(), but for the figures.
decltype(write_sweep_grid) grid_into_folder;
/// As merge_sweeps().
void merge_grids(const Shards& shards, RunFolder& folder, RunRecord& record, bool force, const Monitor& monitor);
/// Removes the cells' folders, if this is the folder of a grid.
void remove_cells(const std::filesystem::path& folder);

/// Throws InvalidArgument unless the run in the folder, by the S that it has stored, began from this input.
void check_initial_s(const RunFolder& folder, const SweepPlan& plan, Index input, double stored);

/// For a finished sweep, which may have been killed before it had tidied up.
void remove_unfinished_arrays(RunFolder& folder);

/// Such as "3 of 8 trajectories"; a target without a cap has no "of".
std::string count_among(Index finished, const SweepPlan& plan);

/// The run folder of a sweep that is under way, with the tally of its finished trajectories. Another thread writes the
/// checkpoints, so that a slow disk does not hold up the work.
class SweepFolder {
 public:
  /// Claims every name and the room for the arrays, and loads the folder's checkpoint if it is resumed. All but
  /// `record` must outlive it. With `extends`, the folder is new, and begins with the work of the run in its home.
  SweepFolder(Device& device, JobFolder& place, const SweepPlan& plan, const JobOptions& job, RunRecord record,
              bool extends, const Monitor& monitor);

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
  SweepRun commit(const Monitor& monitor);

 private:
  void open_array(std::optional<ArrayWriter>& writer, const char* name, const OutputLayout& layout,
                  const SweepCheckpoint* earlier);
  /// Takes over the trajectories of the run in the home folder. Returns why it cannot, or nothing.
  std::string take_over(ThreadPool& pool);
  void add_checkpoint_files(const TallySnapshot& snapshot, const Ranges& done);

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

// A sweep on several ranks. They work in rounds of a few seconds:
//   1. Rank 0 deals out trajectories, itself included.
//   2. Each rank runs its share until the round's deadline, and reports how far it came and whether it was cancelled.
//   3. Rank 0 collects and writes their parts of the kept arrays, so the ranks need no common disk for those.
//   4. If a checkpoint is due or the work ends, their tallies are merged pairwise, up to rank 0.

/// Rank 0's part, after greet_ranks(). Before it throws Cancelled, the folder's tally has all that any rank finished.
void lead_rounds(Ranks& ranks, Device& device, const SweepPlan& plan, SweepFolder& folder,
                 const DeferredCancel& deferred);

/// The other ranks' part, after await_greeting().
void follow_rounds(Ranks& ranks, Device& device, const SweepPlan& plan, const DeferredCancel& deferred);

}  // namespace haarflow
