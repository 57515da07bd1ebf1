#include "host/whitening/sweep_folder.hpp"

namespace haarflow {
namespace {

constexpr double kDefaultSeconds = 5;
/// Copying, summing and writing so many bytes a second takes about 1% of one core.
constexpr double kBytesPerSecond = 8e6;

std::string unfinished_name(const std::string& name) { return "checkpoint." + name + ".part"; }

/// A run may have died as it put its results in place.
std::string stored_name(const RunFolder& folder, const std::string& name) {
  return !folder.has(unfinished_name(name)) && folder.has(name) ? name : unfinished_name(name);
}

void check_first_layer(const RunFolder& folder, const SweepPlan& plan, const TallySnapshot& snapshot) {
  const std::vector<double>& moments = snapshot.moments;  // Weight, mean and squares; layer 0 comes first.
  for (Index input = 0; input < std::min(plan.shape.inputs, std::ssize(moments) / 3); ++input) {
    if (moments[3 * input] > 0) check_initial_s(folder, plan, input, moments[3 * input + 1]);
  }
}

void check_array(const KeptArray& array, const Ranges& done, std::uint64_t sum, const SweepCheckpoint& checkpoint) {
  const std::string name = array.file->path().filename();
  if (!array.is_whole()) checkpoint.refuse(fmt::format("{} beside it is missing or cut short", name));
  if (array.sum_of(done) != sum) checkpoint.refuse(fmt::format("{} beside it is damaged, or older", name));
}

}  // namespace

void check_initial_s(const RunFolder& folder, const SweepPlan& plan, Index input, double stored) {
  if (const double s = plan.inputs.parts().s[input]; std::abs(stored - s) > 1e-9 * s + kLowestStop) {
    reject("cannot resume {}: its input {} began at S = {}, not {}; give the same, or choose another ⟨out⟩",
           printable(folder.path().string()), input, stored, s);
  }
}

void remove_unfinished_arrays(RunFolder& folder) {
  for (const char* name : {kTrajectoriesName, kCovariancesName}) folder.remove(unfinished_name(name));
}

std::string count_among(Index finished, const SweepPlan& plan) {
  if (!plan.options.rotations) return fmt::format("{} trajectories", finished);
  return fmt::format("{} of {} trajectories", finished, plan.own_trajectories().size());
}

SweepFolder::SweepFolder(Device& device, JobFolder& place, const SweepPlan& plan, const JobOptions& job,
                         RunRecord record, bool extends, const Monitor& monitor)
    : place_(place), folder_(place.work()), plan_(plan), job_(job), record_(std::move(record)) {
  place_.home().lock_across_machines();
  for (const char* name : {kLayersName, kInputsName, kSweepCheckpointName, kValuesName}) folder_.claim(name);
  if (!plan_.options.quantiles.empty()) folder_.claim(kQuantilesName);
  if (plan_.options.histograms) folder_.claim(kHistogramsName);
  {
    const AtomicFile can_write(folder_.path() / kLayersName);
  }
  AtomicFile::remove_leftovers(folder_.path());

  std::optional<SweepCheckpoint> earlier;
  if (!folder_.record().empty() && folder_.has(kSweepCheckpointName)) {
    state_ = earlier.emplace(folder_).state;
    state_.plan = plan_tally(plan_);
    state_.plan.bounds = earlier->state.plan.bounds;
    state_.plan.bounds.resize(plan_.has_bounds() ? plan_.shape.inputs : 0);
    check_first_layer(folder_, plan_, earlier->snapshot);
    tally_ = earlier->take_tally(device.parts().pool, state_.plan, plan_.own_trajectories());
    earlier_seconds_ = state_.seconds;
    summed_ = tally_->done();
    saved_ = summed_.size();
    add_devices(record_, parse_record(folder_.record()));
    set_field(record_.results, "extended", field(parse_record(folder_.record()).results, "extended"));
  } else if (!folder_.record().empty()) {
    warn(monitor, "{} has no checkpoint, so the sweep starts anew", printable(folder_.path().string()));
  }
  const SweepCheckpoint* resumed = earlier ? &*earlier : nullptr;
  if (const auto layout = plan_.trajectories_layout())
    open_array(writers_.trajectories, kTrajectoriesName, *layout, resumed);
  if (const auto layout = plan_.covariances_layout())
    open_array(writers_.covariances, kCovariancesName, *layout, resumed);
  if (plan_.exact_quartiles()) {
    values_ = &folder_.add_growing(kValuesName, earlier ? AtomicFile::Start::kCommitted : AtomicFile::Start::kEmpty);
    values_->truncate(state_.values * Index{sizeof(double)});
  }
  if (!earlier) {
    state_ = {Identity(record_).hash(), plan_tally(device, plan_, monitor), plan_.inputs.parts().labels};
    tally_.emplace(device.parts().pool, state_.plan);
  }
  if (const std::string why_not = extends ? take_over(device.parts().pool) : ""; !why_not.empty()) {
    note(monitor, "the trajectories in {} are run again, as {}", printable(place_.home().path().string()), why_not);
  }
  if (extends) set_field(record_.results, "extended", true);
  set_field(record_.results, "sweep_id", state_.id);
  set_field(record_.results, "resumed_trajectories", tally_->done().size());
  since_ = {};
}

void SweepFolder::open_array(std::optional<ArrayWriter>& writer, const char* name, const OutputLayout& layout,
                             const SweepCheckpoint* earlier) {
  folder_.claim(name);
  const std::string stored = earlier != nullptr ? stored_name(folder_, name) : unfinished_name(name);
  if (earlier != nullptr && !folder_.has(stored))
    earlier->refuse(fmt::format("{} beside it is missing or cut short", stored));
  AtomicFile& file =
      folder_.add_growing(stored, earlier != nullptr ? AtomicFile::Start::kCommitted : AtomicFile::Start::kEmpty);
  arrays_.push_back({name, &file, layout, plan_.own_rotations});
  if (earlier != nullptr) check_array(arrays_.back(), summed_, state_.sum_for(name), *earlier);
  writer.emplace(layout, file);
}

std::string SweepFolder::take_over(ThreadPool& pool) {
  const RunFolder& home = place_.home();
  const RunRecord record = parse_record(home.record());
  const auto lacks = [&](const std::string& name) { return !home.has(stored_name(home, name)); };
  if (!home.has(kSweepCheckpointName)) return "it has no checkpoint";
  SweepCheckpoint earlier(home);
  const TallyPlan& theirs = earlier.state.plan;
  if (theirs.cluster() != state_.plan.cluster() || theirs.group_size != state_.plan.group_size)
    return "they were too few to be grouped";
  for (const KeptArray& array : arrays_) {
    if (lacks(array.name)) return "it has no " + array.name;
  }

  check_first_layer(home, plan_, earlier.snapshot);
  TallyPlan as_it_was = state_.plan;
  as_it_was.exact |= theirs.exact;
  const Tally tally = earlier.take_tally(pool, as_it_was, plan_.own_trajectories());
  if (!tally.has_slices()) return "an earlier release did not store what their standard errors need";
  const auto count_at = [&](const RecordFields& fields, const char* key) {
    return number_from<Index>(text_of(field(fields, key))).value_or(0);
  };
  for (const KeptArray& array : arrays_) {
    const std::string stored = stored_name(home, array.name);
    AtomicFile file(home.path() / stored, kAnotherOut, AtomicFile::Start::kCommitted);
    KeptArray source = {array.name, &file, array.layout, {0, count_at(record.options, "rotations")}};
    source.layout.shape[1] =
        stored == array.name ? count_at(record.results, "trajectories") / plan_.shape.inputs : source.rotations.size();
    check_array(source, tally.done(), earlier.state.sum_for(array.name), earlier);
    source.copy(tally.done(), *(array.name == kTrajectoriesName ? writers_.trajectories : writers_.covariances),
                array.layout.shape[1]);
  }
  tally_->merge(tally);
  earlier_seconds_ = earlier.state.seconds;
  add_devices(record_, record);
  return "";
}

double SweepFolder::interval() const {
  return job_.checkpoint_seconds.value_or(std::max(kDefaultSeconds, last_bytes_ / kBytesPerSecond));
}

void SweepFolder::checkpoint_if_due() {
  if (saving_.valid() && saving_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  wait();
  if (since_.seconds() >= interval()) checkpoint();
}

void SweepFolder::wait() {
  if (saving_.valid()) saved_ = saving_.get();
}

void SweepFolder::add_checkpoint_files(const TallySnapshot& snapshot, const Ranges& done) {
  Ranges fresh;
  const Ranges left = summed_.missing(plan_.own_trajectories());
  for (const Range open : left.parts()) {
    for (const Range part : done.parts()) {
      const Range both = {std::max(open.first, part.first), std::min(open.end, part.end)};
      if (both.first < both.end) fresh.add(both);
    }
  }
  for (const KeptArray& array : arrays_) {
    const std::optional<std::uint64_t> sum = array.sum_of(fresh);
    if (!sum) fail_with("cannot read back {}; check the disk", array.file->path().string());
    state_.sum_for(array.name) += *sum;
  }
  summed_ = done;
  write_sweep_checkpoint(folder_.add(kSweepCheckpointName), values_, state_, snapshot);
}

void SweepFolder::checkpoint() {
  wait();
  const Index finished = tally_->done().size();
  if (tally_->is_torn() || finished == saved_) return;
  TallySnapshot snapshot = tally_->save();
  last_bytes_ = static_cast<double>((snapshot.pages.size() + snapshot.moments.size()) * sizeof(double));
  since_ = {};
  RunRecord record = record_;
  record.seconds = state_.seconds = earlier_seconds_ + stopwatch_.seconds();
  set_field(record.results, "finished_trajectories", finished);
  set_field(record.results, "steps", tally_->steps());
  // If no thread can be started, wait() does the writing.
  saving_ =
      std::async([this, finished, done = tally_->done(), snapshot = std::move(snapshot), record = std::move(record)] {
        add_checkpoint_files(snapshot, done);
        folder_.checkpoint(record);
        return finished;
      });
  if (saving_.wait_for(std::chrono::seconds(0)) == std::future_status::deferred) wait();
}

std::string SweepFolder::describe_checkpoint() {
  try {
    wait();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the failure that is being reported came first.
  }
  if (saved_ == 0) return "";
  return fmt::format("{} keeps the checkpoint of {}", printable(folder_.path().string()), count_among(saved_, plan_));
}

SweepRun SweepFolder::commit(const Monitor& monitor) {
  wait();
  const double seconds = state_.seconds = earlier_seconds_ + stopwatch_.seconds();
  // Files take their places in this order, and a checkpoint must not come before those that it needs.
  const Index rotations = tally_->done().size() / plan_.shape.inputs;
  for (const KeptArray& array : arrays_) {
    if (rotations == array.layout.shape[1]) {
      folder_.keep(*array.file, array.name);
      continue;
    }
    OutputLayout shorter = array.layout;  // The target was met before the cap.
    shorter.shape[1] = rotations;
    array.copy(tally_->done(), ArrayWriter(shorter, folder_.add(array.name)), rotations);
  }
  if (place_.is_replacing() && field(record_.results, "extended") == RecordValue(true) && !plan_.keeps_trajectories) {
    for (const char* name : {kTrajectoriesName, kFirstTrajectoriesName}) {
      if (!is_regular_file(place_.home().path() / name)) continue;
      folder_.add(kFirstTrajectoriesName)
          .append(first_bytes(place_.home().path() / name, file_size(place_.home().path() / name)));
      note(monitor, "this run is too long for {}, so the earlier one's is kept as {}", kTrajectoriesName,
           kFirstTrajectoriesName);
      break;
    }
  }
  if (values_ != nullptr) folder_.keep(*values_, kValuesName);
  add_checkpoint_files(tally_->save(), tally_->done());
  SweepResult result = tally_->finish(plan_.haar_limit(), monitor, plan_.options);
  judge_target(plan_, result, monitor);
  result.seconds = seconds;
  // To stop now would lose the work since the last checkpoint.
  add_sweep_tables(folder_, record_, result, state_.labels, DeferredCancel(monitor).monitor());
  note_mixed_devices(record_, monitor);
  std::string run_json = place_.commit(record_);
  return {std::move(result), place_.home().path(), std::move(run_json)};
}

}  // namespace haarflow
