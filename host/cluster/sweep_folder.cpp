#include "host/cluster/sweep_folder.hpp"

#include <fmt/format.h>

#include <fstream>

#include "host/cluster/job.hpp"
#include "host/cluster/sweep_tables.hpp"
#include "host/core/device.hpp"
#include "host/inputs/parts.hpp"
#include "host/io/quote.hpp"
#include "host/io/record_text.hpp"
#include "host/report/report.hpp"
#include "host/whitening/driver.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;

constexpr double kDefaultSeconds = 5;
/// Copying, summing and writing so many bytes a second takes about 1% of one core.
constexpr double kBytesPerSecond = 8e6;

std::string unfinished_name(const std::string& name) { return "checkpoint." + name + ".part"; }

/// A copy that was made while the sweep ran may be older than its checkpoint, and then has zeros for the latest
/// trajectories. Theirs begin with S or with a variance, which only a white input has as zero.
bool holds_finished(const fs::path& path, const OutputLayout& layout, const SweepPlan& plan, const Ranges& done) {
  const std::string preamble = layout.preamble();
  const auto bytes = static_cast<Index>(layout.bytes());
  std::error_code error;
  if (static_cast<Index>(file_size(path, error)) != std::ssize(preamble) + bytes || error) return false;
  std::ifstream file(path, std::ios::binary);
  for (const Range range : done.parts()) {
    for (Index last = std::max(range.first, range.end - plan.shape.inputs); last < range.end; ++last) {
      double first = 0;
      file.seekg(std::ssize(preamble) + plan.place_of(last) * (bytes / plan.own_trajectories().size()));
      file.read(reinterpret_cast<char*>(&first), sizeof first);
      if (first == 0 && plan.inputs.parts().s[last % plan.shape.inputs] > plan.options.stop) return false;
    }
  }
  return true;
}

}  // namespace

SweepFolder::SweepFolder(Device& device, RunFolder& folder, const SweepPlan& plan, const JobOptions& job,
                         RunRecord record, const Monitor& monitor)
    : folder_(folder), plan_(plan), job_(job), record_(std::move(record)) {
  folder_.lock_across_machines();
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
    tally_ = earlier->take_tally(device.parts().pool, state_.plan, plan_.own_trajectories());
    earlier_seconds_ = state_.seconds;
    saved_ = tally_->done().size();
    add_devices(record_, parse_record(folder_.record()));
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
    state_ = {id_of(record_), plan_tally(device, plan_, monitor), plan_.inputs.parts().labels};
    tally_.emplace(device.parts().pool, state_.plan);
  }
  set_field(record_.results, "sweep_id", state_.id);
  set_field(record_.results, "resumed_trajectories", saved_);
  since_ = {};
}

void SweepFolder::open_array(std::optional<ArrayWriter>& writer, const char* name, const OutputLayout& layout,
                             const SweepCheckpoint* earlier) {
  folder_.claim(name);
  const fs::path part = folder_.path() / unfinished_name(name);
  if (earlier != nullptr) {
    // The run may have died as it put its results in place.
    if (std::error_code ignored; !is_taken(part) && folder_.has(name)) fs::rename(folder_.path() / name, part, ignored);
    if (!holds_finished(part, layout, plan_, tally_->done())) {
      earlier->refuse(fmt::format("{} beside it is missing, cut short or older", part.filename().string()));
    }
  }
  AtomicFile& file = folder_.add_growing(
      part.filename(), earlier != nullptr ? AtomicFile::Start::kCommitted : AtomicFile::Start::kEmpty);
  arrays_.push_back({name, &file});
  writer.emplace(layout, file);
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

void SweepFolder::drop_foreign_checkpoint() {
  if (saved_ == 0) folder_.remove(kSweepCheckpointName);
}

void SweepFolder::add_checkpoint_files(const TallyImage& image) {
  write_sweep_checkpoint(folder_.add(kSweepCheckpointName), values_, state_, image);
}

void SweepFolder::checkpoint() {
  wait();
  const Index finished = tally_->done().size();
  if (tally_->is_torn() || finished == saved_) return;
  TallyImage image = tally_->save();
  last_bytes_ = static_cast<double>((image.pages.size() + image.moments.size()) * sizeof(double));
  since_ = {};
  RunRecord record = record_;
  record.seconds = state_.seconds = earlier_seconds_ + stopwatch_.seconds();
  set_field(record.results, "finished_trajectories", finished);
  set_field(record.results, "steps", tally_->steps());
  // If no thread can be started, wait() does the writing.
  saving_ = std::async([this, finished, image = std::move(image), record = std::move(record)] {
    add_checkpoint_files(image);
    drop_foreign_checkpoint();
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

SweepRun SweepFolder::commit(const OutputOptions& output, const Monitor& monitor) {
  wait();
  const double seconds = state_.seconds = earlier_seconds_ + stopwatch_.seconds();
  if (job_.shard) {
    add_checkpoint_files(tally_->save());
    if (values_ != nullptr) folder_.keep(*values_, kValuesName);
  }
  SweepResult result = tally_->finish(monitor);
  result.limiting_ratio = plan_.haar_limit();
  result.seconds = seconds;
  // To stop now would lose the work since the last checkpoint.
  add_sweep_tables(folder_, record_, result, state_.labels, Patient(monitor).monitor());
  for (const KeptArray& array : arrays_) folder_.keep(*array.file, array.name);
  note_mixed_devices(record_, monitor);
  drop_foreign_checkpoint();
  std::string run_json = commit_with_figures(folder_, record_, output, monitor);
  return {std::move(result), folder_.path(), std::move(run_json)};
}

}  // namespace haarflow
