// A study of depth: its plan, its networks, and the work on them.
#pragma once

#include <compare>
#include "haarflow/study.hpp"
#include "host/flow/trainer.hpp"
#include "host/run/job.hpp"

namespace haarflow {

inline constexpr Index kStudySamples = 16;
inline constexpr double kStudyTemperature = 0.7;

struct NetworkId {
  /// Nothing unless `name` is a folder_name().
  static std::optional<NetworkId> from_folder_name(const std::string& name);
  /// Such as "rq-spline-depth04-run0".
  std::string folder_name() const;
  bool operator==(const NetworkId&) const = default;
  /// Couplings come in the order of their table, and not of the alphabet.
  std::strong_ordering operator<=>(const NetworkId& other) const;

  std::string coupling;
  Index depth = 0;
  Index run = 0;
};

/// What it takes to gather a study's results, without its data.
struct StudyOutline {
  std::string id;
  bool images = false;
  Index dim = 0;
  Index test_rows = 0;
  double noise = 0;
};

struct StudyPlan {
  /// Checks every option, and that the test rows suit the data. Throws InvalidArgument.
  StudyPlan(Device& device, const Dataset& training_data, const std::optional<Dataset>& test_data,
            const StudyOptions& given, const JobOptions& given_job, const Monitor& monitor);

  StudyOutline outline() const { return {id, data.is_images(), dim, test_rows, *training.options.noise}; }

  /// The shard's, in the order of work: run by run, so that a study that is stopped has whole curves.
  std::vector<NetworkId> networks() const;
  TrainOptions options_of(const NetworkId& network) const;
  Architecture architecture_of(const std::string& coupling, Index depth) const;

  Dataset data;
  std::optional<Dataset> test;
  StudyOptions options;  ///< The couplings and the depths are in order, each once.
  JobOptions job;
  std::vector<SourceFile> sources;

  TrainPlan training;  ///< Of the first coupling's deepest network, with the study's seed.
  Index dim = 0;       ///< The columns in use.
  Index test_rows = 0;

  RecordFields settings;  ///< The options that all networks share; a coupling's size is null at its default.
  std::string data_id;    ///< A hash of the data and the test rows.
  std::string id;         ///< A hash of that and the settings.
};

struct Job {
  NetworkId id;
  Index steps_taken = 0;
  // Workload fills these in.
  double step_seconds = 0;
  double seconds = 0;
};

/// What is left to do of a study, and what that will cost.
struct Workload {
  /// Times a few steps of each coupling, at up to four depths. Throws InvalidArgument if a network does not fit in
  /// memory.
  Workload(Device& device, const StudyPlan& plan, std::vector<Job> to_do, const Monitor& monitor);

  /// Among so many ranks: the longest jobs come first, so that the ranks end together.
  void share(int ranks);

  std::vector<Job> jobs;  ///< In the order of work.
  double seconds = 0;
  double bytes = 0;  ///< On the disk, beside what is there.
};

// One network of a study, in a folder of its own: a run of write_flow(), and beside it the scores and samples. Nothing
// here depends on another network.

struct Scores {
  bool diverged() const { return dim == 0; }

  StudyRow row;
  Index dim = 0;                     ///< The columns that the network models.
  std::vector<double> samples = {};  ///< For images: (kStudySamples, 28, 28).
};

/// Without a `study`, finish() works in memory.
class NetworkFolder {
 public:
  NetworkFolder(const std::filesystem::path& study, NetworkId id)
      : id_(std::move(id)), path_(study.empty() ? study : study / id_.folder_name()) {}

  /// What finish() wrote for this study, without loading the model. Nothing if that is missing or damaged.
  std::optional<Scores> saved_scores(const StudyOutline& study) const;
  /// By its last checkpoint.
  Index steps_taken(const StudyPlan& plan) const;

  /// Trains from the last checkpoint on, scores, and saves the scores. Divergence is a warning.
  Scores finish(Device& device, const StudyPlan& plan, const Monitor& monitor) const;

  /// Copies the files that haarflow wrote into a study that does not have this network.
  void copy_to(const std::filesystem::path& study) const;
  /// Throws InvalidArgument if one of those files is among the `inputs`, or the folder is foreign or in use.
  void check_removable(const std::vector<SourceFile>& inputs) const;
  /// After that check, removes those files, and the folder if that empties it.
  void discard(const std::vector<SourceFile>& inputs) const;

 private:
  Scores score(Device& device, const StudyPlan& plan, const Flow& flow, const Monitor& monitor) const;
  void save(const StudyPlan& plan, const Scores& scores) const;

  NetworkId id_;
  std::filesystem::path path_;
};

/// The networks that have a folder in `study`, finished or not.
std::vector<NetworkId> networks_in(const std::filesystem::path& study);
/// Discards each of those.
void remove_networks(const std::filesystem::path& study, const std::vector<SourceFile>& inputs);

/// Makes one progress of those of a study's networks. It counts steps of average cost, so that the time left is right
/// although a deep network's steps are slower.
class StudyMonitor {
 public:
  StudyMonitor(const StudyPlan& plan, const Workload& work, const Monitor& monitor);

  /// For a job that starts, and valid until its end(); several may be under way. Its warnings name the network, and
  /// none is given twice.
  Monitor begin(const Job& job);
  void end(const Job& job);
  /// Throws Cancelled if the monitor asks for that.
  void show() const;

 private:
  /// What the job's steps up to this one count for.
  double worth(const Job& job, double step) const;
  Progress progress() const;

  const Monitor& monitor_;
  double steps_;  ///< Of one network.
  double total_;
  double resumed_;
  double done_;
  double mean_step_seconds_ = 0;
  std::map<const Job*, double> under_way_;  ///< What each has done so far counts for.
  std::optional<double> loss_;
  std::set<std::string> warned_;
};

/// write_study() and write_linear(), but for the figures.
decltype(write_study) study_into_folder;
decltype(write_linear) linear_into_folder;

/// Copies the shards' networks into `folder`, and brings the record's results up to date.
void merge_studies(const Shards& shards, RunFolder& folder, RunRecord& record, bool force, const Monitor& monitor);

// A study on several ranks. Each trains one network at a time, into the study's folder, so they need a common disk.
// Rank 0 trains too, and between its steps answers the others, who ask for work and now and then tell how far they are.

struct StudyWork {
  const StudyPlan& plan;
  const Workload& work;
  std::filesystem::path folder;  ///< It has its run.json already.
  StudyMonitor& overall;         ///< It reports to the DeferredCancel.
  std::function<void(Scores)> take;
};

/// Rank 0's part, after greet_ranks().
void lead_study(Ranks& ranks, Device& device, const StudyWork& study, const DeferredCancel& deferred);

/// The other ranks' part, after await_greeting().
void follow_study(Ranks& ranks, Device& device, const StudyPlan& plan, const DeferredCancel& deferred);

}  // namespace haarflow
