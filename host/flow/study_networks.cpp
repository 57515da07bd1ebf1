#include <unistd.h>
#include "host/flow/study.hpp"
#include "host/run/saved.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;

/// It is written last and removed first, so it marks a network as finished.
constexpr const char* kScoresName = "study-scores.csv";
constexpr const char* kSamplesName = "study-samples.npy";
constexpr const char* kTrainCommand = "flow train";

std::vector<Index> samples_shape() { return {kStudySamples, kImageSide, kImageSide}; }

}  // namespace

std::optional<Scores> NetworkFolder::saved_scores(const StudyOutline& study) const {
  const Monitor silent;
  const figures::SavedRun files(path_, "{}", silent);
  try {
    figures::SavedCsv csv(files, kScoresName);
    if (!csv.next() || csv.text("study") != study.id) return std::nullopt;
    if (csv.text("coupling") != id_.coupling || csv.number("depth") != static_cast<double>(id_.depth) ||
        csv.number("run") != static_cast<double>(id_.run) ||
        !(csv.number("dim") >= 0 && csv.number("dim") <= kMaxDim)) {
      return std::nullopt;
    }
    Scores scores = {StudyRow{id_.depth, id_.run, csv.number("loss"), csv.number("s"), csv.number("g_plus_entropy"),
                              csv.number("next_bound"), id_.coupling},
                     static_cast<Index>(csv.number("dim"))};
    if (study.images && !scores.diverged()) {
      scores.samples = read_all<double>(*figures::open_saved_array(files, kSamplesName, samples_shape()));
    }
    return scores;
  } catch (const InvalidArgument&) {
    return std::nullopt;
  }
}

Index NetworkFolder::steps_taken(const StudyPlan& plan) const {
  if (std::error_code ignored; !fs::exists(path_, ignored)) return 0;
  const RunFolder folder(kTrainCommand, {path_}, {}, true);
  if (folder.record().empty()) return 0;
  const Monitor silent;
  const double steps = figures::SavedRun(path_, folder.record(), silent).number_or_nan("steps");
  return steps > 0 ? static_cast<Index>(std::min(steps, static_cast<double>(plan.training.steps))) : 0;
}

Scores NetworkFolder::finish(Device& device, const StudyPlan& plan, const Monitor& monitor) const {
  Scores scores = {{id_.depth, id_.run, NAN, NAN, NAN, NAN, id_.coupling}};
  CheckpointOptions checkpoints = {.resume = true};
  checkpoints.checkpoint_seconds = plan.job.checkpoint_seconds.value_or(checkpoints.checkpoint_seconds);
  try {
    // The test rows must choose nothing, or their scores would flatter the network.
    const TrainOptions options = plan.options_of(id_);
    const Training training =
        path_.empty()
            ? train_flow(device, plan.data, std::nullopt, options, monitor)
            : train_into_folder(device, plan.data, std::nullopt, options, {path_}, checkpoints, monitor).result;
    scores = score(device, plan, training.flow, monitor);
  } catch (const Diverged& error) {
    warn(monitor, "left empty: {}", error.marked());
  } catch (const InvalidArgument& error) {
    if (std::string_view(error.marked()).find("model.safetensors") == std::string_view::npos) throw;
    reject("{}. To train this network anew, remove {}", error.marked(), path_.string());
  }
  if (!path_.empty()) save(plan, scores);
  return scores;
}

/// The seed is the study's, so that all networks meet the same noise and the same latents.
Scores NetworkFolder::score(Device& device, const StudyPlan& plan, const Flow& flow, const Monitor& monitor) const {
  const std::uint64_t seed = plan.options.train.seed;
  const Evaluation found =
      evaluate_flow(device, flow, plan.test.value_or(plan.data), {.limit = plan.test_rows, .seed = seed}, monitor);
  if (2 * found.outliers > found.count) {
    warn(monitor,
         "its loss is mostly that of the Gaussian, which stands in for the flow in {} of {} rows; compare networks by "
         "S + G, which are of the flow alone",
         found.outliers, found.count);
  }
  // The entropy of the normalised data is that of the data plus the normalisation's log-determinant.
  const double log_det = found.nll + found.log_likelihood;
  const bool own_units = plan.training.held_out > 0 || !flow.is_images();
  const double g_plus_entropy = found.g_plus_entropy - (own_units ? log_det : 0);
  Scores scores = {StudyRow{id_.depth, id_.run, found.loss, found.s, g_plus_entropy, found.next_bound, id_.coupling},
                   flow.dim()};
  if (!flow.is_images()) return scores;
  try {
    scores.samples = sample_flow(device, flow, {kStudySamples, kStudyTemperature, seed}, monitor).values;
  } catch (const NoInverse&) {
    warn(monitor, "its samples are left empty: the numerical inverse found no solution in float32");
    scores.samples.assign(kStudySamples * kImageDim, NAN);
  }
  return scores;
}

void NetworkFolder::save(const StudyPlan& plan, const Scores& scores) const {
  if (!scores.samples.empty()) {
    AtomicFile file(path_ / kSamplesName);
    ArrayWriter({samples_shape()}, file).write<double>(0, scores.samples);
    file.commit();
  }
  std::error_code ignored;
  fs::create_directory(path_, ignored);  // One that diverged before its first checkpoint has none.
  AtomicFile file(path_ / kScoresName);
  CsvWriter csv(file, "study,depth,run,dim,loss,s,g_plus_entropy,next_bound,coupling");
  const auto& [depth, run, loss, s, g_plus_entropy, next_bound, coupling] = scores.row;
  csv.row(plan.id, depth, run, scores.dim, loss, s, g_plus_entropy, next_bound, coupling);
  csv.flush();
  file.commit();
}

void NetworkFolder::copy_to(const fs::path& study) const {
  const fs::path copy = study / id_.folder_name();
  std::vector<std::string> names = find_record(path_ / kRecordName).header.files;
  names.insert(names.begin(), kRecordName);
  std::erase_if(names, [&](const std::string& name) { return name == kSamplesName || name == kScoresName; });
  names.insert(names.end(), {kSamplesName, kScoresName});
  std::error_code ignored;
  fs::create_directory(copy, ignored);
  std::string piece(std::size_t{1} << 20, '\0');
  for (const std::string& name : names) {
    if (!fs::is_regular_file(path_ / name, ignored)) continue;
    StoredFile from(path_ / name, [] {});
    AtomicFile to(copy / name);
    while (const Index count = from.read_some(piece)) to.append(std::string_view(piece).substr(0, count));
    to.commit();
  }
}

void NetworkFolder::check_removable(const std::vector<SourceFile>& inputs) const {
  const RunFolder folder(kTrainCommand, {.out = path_, .force = true}, inputs);
}

void NetworkFolder::discard(const std::vector<SourceFile>& inputs) const {
  RunFolder folder(kTrainCommand, {.out = path_, .force = true}, inputs);
  for (const char* name : {kScoresName, kSamplesName}) unlink((path_ / name).c_str());
  folder.discard();
}

std::vector<NetworkId> networks_in(const fs::path& study) {
  std::vector<NetworkId> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(study, ignored)) {
    const std::optional<NetworkId> id = NetworkId::from_folder_name(entry.path().filename());
    if (id && entry.is_directory(ignored)) found.push_back(*id);
  }
  std::ranges::sort(found);
  return found;
}

void remove_networks(const fs::path& study, const std::vector<SourceFile>& inputs) {
  for (const NetworkId& id : networks_in(study)) NetworkFolder(study, id).discard(inputs);
}

}  // namespace haarflow
