#include "host/whitening/sweep_folder.hpp"

namespace haarflow {
namespace {

constexpr double kDefaultSeconds = 5;
/// Copying, summing and writing so many bytes a second takes about 1% of one core.
constexpr double kBytesPerSecond = 8e6;

std::string unfinished_name(const std::string& name) { return "checkpoint." + name + ".part"; }

}  // namespace

void check_initial_s(const RunFolder& folder, const SweepPlan& plan, Index input, double stored) {
  if (const double s = plan.inputs.parts().s[input]; std::abs(stored - s) > 1e-9 * s + kLowestStop) {
    reject("cannot resume {}: its input {} began at S = {}, not {}; give the same, or choose another ⟨out⟩",
           printable(folder.path().string()), input, stored, s);
  }
}

void remove_spent_checkpoint(RunFolder& folder, bool is_shard) {
  for (const char* name : {kTrajectoriesName, kCovariancesName}) folder.remove(unfinished_name(name));
  if (is_shard) return;
  for (const char* name : {kSweepCheckpointName, kValuesName}) folder.remove(name);
}

SweepFolder::SweepFolder(Device& device, JobFolder& place, const SweepPlan& plan, const JobOptions& job,
                         RunRecord record, const Monitor& monitor)
    : place_(place), folder_(place.work()), plan_(plan), job_(job), record_(std::move(record)) {
  place_.home().lock_across_machines();
  for (const char* name : {kLayersName, kInputsName, kSweepCheckpointName, kValuesName}) folder_.claim(name);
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
    const std::vector<double>& moments = earlier->snapshot.moments;  // Weight, mean and squares; layer 0 comes first.
    for (Index input = 0; input < std::min(plan_.shape.inputs, std::ssize(moments) / 3); ++input) {
      if (moments[3 * input] > 0) check_initial_s(folder_, plan_, input, moments[3 * input + 1]);
    }
    tally_ = earlier->take_tally(device.parts().pool, state_.plan, plan_.own_trajectories());
    earlier_seconds_ = state_.seconds;
    summed_ = tally_->done();
    saved_ = summed_.size();
    add_devices(record_, parse_record(folder_.record()));
  } else if (!folder_.record().empty()) {
    warn(monitor, "{} has no checkpoint, so the sweep starts anew", printable(folder_.path().string()));
  }
  const SweepCheckpoint* resumed = earlier ? &*earlier : nullptr;
  if (const auto layout = plan_.trajectories_layout())
    open_array(writers_.trajectories, kTrajectoriesName, *layout, state_.trajectories_sum, resumed);
  if (const auto layout = plan_.covariances_layout())
    open_array(writers_.covariances, kCovariancesName, *layout, state_.covariances_sum, resumed);
  if (plan_.exact_quartiles()) {
    values_ = &folder_.add_growing(kValuesName, earlier ? AtomicFile::Start::kCommitted : AtomicFile::Start::kEmpty);
    values_->truncate(state_.values * Index{sizeof(double)});
  }
  if (!earlier) {
    state_ = {Identity(record_).hash(), plan_tally(device, plan_, monitor), plan_.inputs.parts().labels};
    tally_.emplace(device.parts().pool, state_.plan);
  }
  set_field(record_.results, "sweep_id", state_.id);
  set_field(record_.results, "resumed_trajectories", saved_);
  since_ = {};
}

void SweepFolder::open_array(std::optional<ArrayWriter>& writer, const char* name, const OutputLayout& layout,
                             std::uint64_t& sum, const SweepCheckpoint* earlier) {
  folder_.claim(name);
  std::string stored = unfinished_name(name);
  if (earlier != nullptr) {
    // The run may have died as it put its results in place.
    if (!folder_.has(stored) && folder_.has(name)) stored = name;
    std::error_code error;
    const auto size = static_cast<double>(file_size(folder_.path() / stored, error));
    if (error || size != static_cast<double>(layout.preamble().size()) + layout.bytes()) {
      earlier->refuse(fmt::format("{} beside it is missing or cut short", stored));
    }
  }
  AtomicFile& file =
      folder_.add_growing(stored, earlier != nullptr ? AtomicFile::Start::kCommitted : AtomicFile::Start::kEmpty);
  arrays_.push_back({name, &file, layout, &sum});
  if (earlier != nullptr && sum_of(arrays_.back(), summed_) != sum) {
    earlier->refuse(fmt::format("{} beside it is damaged, or older", stored));
  }
  writer.emplace(layout, file);
}

std::optional<std::uint64_t> SweepFolder::sum_of(const KeptArray& array, const Ranges& trajectories) const {
  constexpr Index kValueBytes = sizeof(double);
  constexpr Index kPiece = 1 << 14;
  const Index inputs = plan_.shape.inputs;
  const Index start = std::ssize(array.layout.preamble());
  std::vector<double> piece(kPiece);
  std::uint64_t sum = 0;
  for (const Range range : trajectories.parts()) {
    const Index each = static_cast<Index>(array.layout.bytes()) / kValueBytes / plan_.own_trajectories().size();
    // The trajectories of one input lie together.
    for (Index first = range.first; first < std::min(range.end, range.first + inputs); ++first) {
      const Index end = (plan_.place_of(first) + ceil_div(range.end - first, inputs)) * each;
      for (Index word = plan_.place_of(first) * each; word < end; word += kPiece) {
        const std::span words = std::span(piece).first(std::min(kPiece, end - word));
        if (!array.file->read_at(start + word * kValueBytes, std::as_writable_bytes(words))) return std::nullopt;
        sum += array_sum(word, words);
      }
    }
  }
  return sum;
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
    const std::optional<std::uint64_t> sum = sum_of(array, fresh);
    if (!sum) fail_with("cannot read back {}; check the disk", array.file->path().string());
    *array.sum += *sum;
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
  return fmt::format("{} keeps the checkpoint of {} of {} trajectories", printable(folder_.path().string()), saved_,
                     plan_.own_trajectories().size());
}

SweepRun SweepFolder::commit(const Monitor& monitor) {
  wait();
  const double seconds = state_.seconds = earlier_seconds_ + stopwatch_.seconds();
  // Files take their places in this order, and a checkpoint must not come before those that it needs.
  for (const KeptArray& array : arrays_) folder_.keep(*array.file, array.name);
  if (job_.shard) {
    if (values_ != nullptr) folder_.keep(*values_, kValuesName);
    add_checkpoint_files(tally_->save(), tally_->done());
  }
  SweepResult result = tally_->finish(plan_.haar_limit(), monitor);
  result.seconds = seconds;
  // To stop now would lose the work since the last checkpoint.
  add_sweep_tables(folder_, record_, result, state_.labels, DeferredCancel(monitor).monitor());
  note_mixed_devices(record_, monitor);
  std::string run_json = place_.commit(record_);
  return {std::move(result), place_.home().path(), std::move(run_json)};
}

}  // namespace haarflow
