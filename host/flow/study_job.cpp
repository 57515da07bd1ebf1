// The run folder of a study of depth. docs/study.md describes each file.
#include "host/flow/study.hpp"
#include "host/run/saved.hpp"

namespace haarflow {
namespace {

/// How the study whose run.json is `text` differs from the plan's.
std::string changed_setting(const StudyPlan& plan, const std::string& text) {
  const RunRecord earlier = parse_record(text);
  RecordFields theirs = plan.settings;
  for (auto& [name, value] : theirs) value = field(earlier.options, name);
  const std::string other =
      difference(Identity(plan.settings, plan.data_id), {theirs, text_of(field(earlier.results, "data_id"))});
  return other.empty() ? "other options" : other;
}

/// Whether what the folder holds must go. The same study stays even under `force`: it would only be done again.
bool replaces(const StudyPlan& plan, const RunFolder& folder, bool force, const Monitor& monitor) {
  if (folder.record().empty()) return force;
  const figures::SavedRun earlier(folder.path(), folder.record(), monitor);
  if (earlier.text("study_id") == plan.id) {
    const std::string shard = earlier.text("options.shard");
    if (!plan.job.shard || shard == text_of(shard_field(plan.job.shard))) return false;
    reject("{} holds {} of this study; give each ⟨shard⟩ an ⟨out⟩ of its own", printable(folder.path().string()),
           shard.empty() ? "the whole" : "shard " + printable(shard));
  }
  if (force && !plan.job.resume) return true;
  reject("{} holds a study with {}; choose another ⟨out⟩, or add ⟨force⟩{} to replace it",
         printable(folder.path().string()), changed_setting(plan, folder.record()),
         plan.job.resume ? " without ⟨resume⟩" : "");
}

void warn_of_test_rows(const StudyPlan& plan, const Monitor& monitor) {
  if (!plan.test) {
    warn(monitor,
         "there are no test rows, so the networks are scored on the first {} rows of {}, which include those that they "
         "were trained on; give ⟨test⟩",
         plan.test_rows, plan.data.parts().name);
  }
  if (plan.test_rows <= plan.dim) {
    warn(monitor, "S and G will be left empty: they need more than {} rows to score, and there are {}", plan.dim,
         plan.test_rows);
  }
}

void announce(const StudyPlan& plan, const Workload& work, const std::filesystem::path& folder,
              const Monitor& monitor) {
  const std::string name = printable(folder.string());
  warn_of_test_rows(plan, monitor);
  if (plan.networks().empty()) return warn(monitor, "this shard is empty, since there are fewer networks than shards");
  if (work.jobs.empty()) return note(monitor, "every network in {} is finished", name);
  note(monitor,
       "{} of {} networks to train, of {}{} steps each: {}about {}, and {} in {}. If it is stopped, the same command "
       "goes on",
       work.jobs.size(), plan.networks().size(), plan.training.keeps_best ? "up to " : "", plan.training.steps,
       plan.training.keeps_best ? "at most " : "", format_seconds(work.seconds), format_bytes(work.bytes), name);
  std::error_code error;
  const auto room = static_cast<double>(std::filesystem::space(folder, error).available);
  if (!error && room < work.bytes) warn(monitor, "the disk of {} has only {} free", name, format_bytes(room));
}

void train_alone(Device& device, const StudyWork& study) {
  for (const Job& next : study.work.jobs) {
    study.overall.show();
    study.take(NetworkFolder(study.folder, next.id).finish(device, study.plan, study.overall.begin(next)));
    study.overall.end(next);
  }
}

RunRecord record_of(const StudyPlan& plan, const Study& study, const Device& device) {
  RunRecord record = begin_record(
      device, plan.sources,
      {plan.data.parts().options, values_of(plan.options), plan.settings, {{"shard", shard_field(plan.job.shard)}}});
  record.seconds = study.seconds;
  record.results = joined({{{"study_id", plan.id},
                            {"data_id", plan.data_id},
                            {"dim", plan.dim},
                            {"images", plan.data.is_images()},
                            {"networks", std::ssize(study.rows)},
                            {"unseen", plan.test.has_value()},
                            {"ranks", Index{plan.job.ranks != nullptr ? plan.job.ranks->size() : 1}}},
                           values_of(study, {"noise"})});
  return record;
}

/// The results of a study's finished networks, and the files that hold them all.
class Gathered {
 public:
  explicit Gathered(StudyOutline outline) : outline_(std::move(outline)) {}

  void add(Scores scores) {
    const StudyRow& row = scores.row;
    scores_[{row.coupling, row.depth, row.run}] = {row, scores.dim};
    Scores& shown = shown_[{row.coupling, row.depth, 0}];
    if (shown.diverged() || (!scores.diverged() && row.run < shown.row.run)) shown = std::move(scores);
  }

  /// Every finished network in the folder, whether the plan lists it or not.
  void add_saved(const std::filesystem::path& study) {
    for (const NetworkId& id : networks_in(study)) {
      if (std::optional<Scores> scores = NetworkFolder(study, id).saved_scores(outline_)) add(std::move(*scores));
    }
  }

  bool has(const NetworkId& id) const { return scores_.contains(id); }

  /// All but `trained` and `seconds`.
  Study result() const {
    const auto dim = static_cast<double>(outline_.dim);
    const auto rows = static_cast<double>(outline_.test_rows);
    Study study;
    for (const auto& [id, scores] : scores_) {
      study.rows.push_back(scores.row);
      study.diverged += scores.diverged() ? 1 : 0;
    }
    study.test_rows = outline_.test_rows;
    study.s_floor = rows > dim ? s_floor_of(dim, rows) : NAN;
    study.noise = outline_.noise;
    return study;
  }

  /// Warns if some networks model fewer columns than others.
  void check_dims(const Monitor& monitor) const {
    std::set<Index> dims;
    for (const auto& [id, scores] : scores_) {
      if (!scores.diverged()) dims.insert(scores.dim);
    }
    if (dims.size() <= 1) return;
    warn(monitor,
         "some networks left out a column that is constant or dependent in their training rows, so their scores "
         "cannot be compared with the others'; ⟨drop⟩ that column");
  }

  /// Adds study.csv and, for images, samples.npy.
  void add_files(RunFolder& folder) const {
    write_table(folder.add("study.csv"), result().rows);
    if (!outline_.images) return;

    const ArrayWriter samples({{std::ssize(shown_), kStudySamples, kImageSide, kImageSide}}, folder.add("samples.npy"));
    const std::vector<double> none(kStudySamples * kImageDim, NAN);
    Index first = 0;
    for (const auto& [id, scores] : shown_) {
      samples.write<double>(first, scores.diverged() ? none : scores.samples);
      first += std::ssize(none);
    }
  }

 private:
  StudyOutline outline_;
  std::map<NetworkId, Scores> scores_;  ///< Without their samples.
  /// Under the id of each run 0, the first run that did not diverge, if there is one.
  std::map<NetworkId, Scores> shown_;
};

}  // namespace

Study study_flows(Device& device, const Dataset& data, const std::optional<Dataset>& test, const StudyOptions& options,
                  const Monitor& monitor) {
  const Stopwatch stopwatch;
  const StudyPlan plan(device, data, test, options, {}, monitor);
  warn_of_test_rows(plan, monitor);
  std::vector<Job> jobs;
  for (const NetworkId& id : plan.networks()) jobs.push_back({id});
  const Workload work(device, plan, std::move(jobs), monitor);
  Gathered gathered(plan.outline());
  StudyMonitor overall(plan, work, monitor);
  train_alone(device, {plan, work, {}, overall, [&](Scores scores) { gathered.add(std::move(scores)); }});
  gathered.check_dims(monitor);
  Study study = gathered.result();
  study.trained = std::ssize(work.jobs);
  study.seconds = stopwatch.seconds();
  return study;
}

StudyRun study_into_folder(Device& device, const Dataset& data, const std::optional<Dataset>& test,
                           const StudyOptions& options, const OutputOptions& given_output, const JobOptions& job,
                           const Monitor& monitor) {
  const Stopwatch stopwatch;
  Ranks* const ranks = checked_job(job).ranks;
  const DeferredCancel deferred(monitor);
  if (ranks != nullptr && ranks->rank() > 0) {
    const StudyPlan plan(device, data, test, options, job, {deferred.monitor().progress, {}});  // Rank 0 warns.
    const auto own = [&](const std::string& /*leader*/) { return record_of(plan, {}, device); };
    if (await_greeting(*ranks, own)) follow_study(*ranks, device, plan, deferred);
    return {};
  }
  const Monitor& before_work = ranks != nullptr ? deferred.monitor() : monitor;
  const StudyPlan plan(device, data, test, options, job, before_work);
  OutputOptions output = given_output;
  if (output.out.empty()) {
    output.out = "runs/flow-study-" + plan.id +
                 (job.shard ? fmt::format("-shard{}of{}", job.shard->index, job.shard->count) : "");
  }

  const auto is_same = [&](const std::string& earlier) {
    return text_of(field(parse_record(earlier).results, "study_id")) == plan.id;
  };
  const auto remove_parts = [&](const std::filesystem::path& path) { remove_networks(path, plan.sources); };
  JobFolder place("flow study", output, plan.sources, true, {is_same, remove_parts});
  const bool anew = replaces(plan, place.work(), output.force, monitor);

  Gathered gathered(plan.outline());
  if (!anew) gathered.add_saved(place.work().path());
  std::vector<Job> jobs;
  for (const NetworkId& id : plan.networks()) {
    if (!gathered.has(id)) jobs.push_back({id, anew ? 0 : NetworkFolder(place.work().path(), id).steps_taken(plan)});
  }
  Workload work(device, plan, std::move(jobs), before_work);
  if (ranks != nullptr) work.share(ranks->size());
  if (anew) {  // Only now that nothing is left to refuse.
    const std::filesystem::path& home = place.home().path();
    for (const NetworkId& id : networks_in(home)) NetworkFolder(home, id).check_removable(plan.sources);
    place.begin(monitor);
    remove_parts(place.work().path());
  }
  RunFolder& folder = place.work();
  announce(plan, work, folder.path(), monitor);

  Study study = gathered.result();
  const figures::SavedRun earlier(folder.path(), anew || folder.record().empty() ? "{}" : folder.record(), monitor);
  const double earlier_seconds = std::fmax(earlier.number_or_nan("seconds"), 0);
  if (folder.was_complete() && work.jobs.empty() && folder.has("study.csv") &&
      earlier.number_or_nan("networks") == static_cast<double>(study.rows.size())) {
    if (ranks != nullptr) greet_ranks(*ranks, record_of(plan, {}, device), false);
    study.seconds = earlier_seconds;
    return {std::move(study), folder.path(), folder.record()};
  }

  Index trained = 0;
  const auto stage_files = [&] {
    study = gathered.result();
    study.trained = trained;
    study.seconds = earlier_seconds + stopwatch.seconds();
    gathered.add_files(folder);
    return record_of(plan, study, device);
  };
  const auto take = [&](Scores scores) {
    gathered.add(std::move(scores));
    if (++trained < std::ssize(work.jobs)) folder.checkpoint(stage_files());
  };
  if (!work.jobs.empty()) folder.checkpoint(stage_files());
  StudyMonitor overall(plan, work, before_work);
  if (ranks != nullptr) {
    greet_ranks(*ranks, record_of(plan, {}, device), true);
    lead_study(*ranks, device, {plan, work, folder.path(), overall, take}, deferred);
  } else {
    train_alone(device, {plan, work, folder.path(), overall, take});
  }
  gathered.check_dims(monitor);
  const RunRecord record = stage_files();
  if (place.is_replacing() && study.diverged > 0) {
    fail_with("{} of {} networks diverged, so {} keeps its earlier run; lower ⟨lr⟩, or choose another ⟨out⟩",
              study.diverged, study.rows.size(), printable(place.home().path().string()));
  }
  std::string run_json = place.commit(record);
  return {std::move(study), place.home().path(), std::move(run_json)};
}

// A study's shards hold different networks, so their folders are copied side by side, and gathered as one study's.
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
      reject("cannot merge: {} has the scores of only {} of its {} networks; run its command again",
             printable(path.string()), found, promised);
    }
  }

  if (!force && !networks_in(folder.path()).empty()) {
    reject("{} holds networks already; add ⟨force⟩ to replace them, or choose another ⟨out⟩",
           printable(folder.path().string()));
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
