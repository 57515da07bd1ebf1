// What a call asks for, beside the run that its folder holds.
#include "host/whitening/sweep_folder.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;

/// A hash of the inputs and rotations that have no file. Those of the families may differ in their last bits from one
/// machine to another.
RecordValue inputs_id(const SweepPlan& plan) {
  const Inputs::Parts& inputs = plan.inputs.parts();
  const bool replays_memory = plan.options.replay && !plan.options.replay->parts().source;
  if (inputs.source && !replays_memory && !plan.shape.starts_with_haar) return {};
  Sha256 digest;
  if (plan.shape.starts_with_haar) digest.add(std::as_bytes(std::span("in a Haar basis")));
  const auto add = [&](const auto& values) { digest.add(std::as_bytes(std::span(values))); };
  if (inputs.options.empty()) {
    add(inputs.spectra);
    std::visit(add, inputs.factors);
  } else if (!inputs.source) {
    add(std::vector<float>(inputs.spectra.begin(), inputs.spectra.end()));
  }
  if (replays_memory) std::visit(add, plan.options.replay->parts().values);
  return digest.finish().substr(0, 16);
}

std::optional<SourceFile> replayed_file(const SweepOptions& options) {
  return options.replay ? options.replay->parts().source : std::nullopt;
}

RunRecord record_of(const SweepPlan& plan, const JobOptions& job, const Device& device) {
  const std::optional<SourceFile> replayed = replayed_file(plan.options);
  RunRecord record = begin_record(device, sources_of({plan.inputs.parts().source, replayed}),
                                  {plan.inputs.parts().options,
                                   values_of(plan.options),
                                   {{"rotation_file", path_field(replayed)}, {"shard", shard_field(job.shard)}}});
  record.results = {{"dim", plan.shape.dim},
                    {"trajectories", plan.options.rotations ? plan.own_trajectories().size() : RecordValue()},
                    {"group_size", plan.shape.sharing().size()},
                    {"limiting_ratio", plan.haar_limit()},
                    {"inputs_id", inputs_id(plan)},
                    {"haar_basis", plan.shape.starts_with_haar},
                    {"kept_trajectories", plan.keeps_trajectories},
                    {"exact_quartiles", plan.exact_quartiles()},
                    {"ranks", Index{job.ranks != nullptr ? job.ranks->size() : 1}}};
  add_device(record, kind_of(device));
  return record;
}

/// Release 0.1 hashed a DataFrame as the CSV text that it made of it, under /proc/self/fd. Such an input is known by
/// its S: see check_initial_s(). Nothing of that kind could tell rotations, which come last.
std::string difference_from(const RunRecord& ours, const std::string& earlier) {
  RunRecord theirs = parse_record(earlier);
  const bool replays = field(ours.options, "rotation_file") != RecordValue();
  if (std::min(ours.inputs.size(), theirs.inputs.size()) > (replays ? 1U : 0U) &&
      theirs.inputs[0].path.starts_with("/proc/self/fd/") && ours.inputs[0].path.starts_with('`')) {
    theirs.inputs[0] = ours.inputs[0];
    for (const char* name : {"delimiter", "decimal", "header"}) set_field(theirs.options, name, {});
  }
  return difference(ours, theirs);
}

/// NaN if it is not set.
double number_at(const RecordFields& fields, const char* key) {
  return number_from<double>(text_of(field(fields, key))).value_or(kNaN);
}

/// Those of the run whose run.json is `earlier`, or today's if that is empty.
RunDefaults defaults_of(const std::string& earlier, const Inputs& inputs, const SweepOptions& options) {
  if (earlier.empty()) return {};
  const RunRecord record = parse_record(earlier);
  const double stop = number_at(record.options, "stop");
  const double rotations = number_at(record.options, "rotations");
  RunDefaults defaults = {.stop = std::isnan(stop) ? kLowestStop : stop,
                          .has_haar_basis = field(record.results, "haar_basis") == RecordValue(true),
                          .grouped = field(record.options, "grouped") == RecordValue(true),
                          .may_be_exact = field(record.results, "exact_quartiles") != RecordValue(false),
                          .histograms = field(record.options, "histograms") == RecordValue(true)};
  const RecordValue quantiles = field(record.options, "quantiles");
  if (const auto* shares = std::get_if<std::vector<double>>(&quantiles)) defaults.quantiles = *shares;
  if (field(record.results, "kept_trajectories") == RecordValue(false)) defaults.keeps_trajectories = false;
  // A run that grows is one of this release.
  if (options.replay ||
      (!options.target_se && rotations == static_cast<double>(options.rotations.value_or(kDefaultRotations)))) {
    defaults.keeps_trajectories =
        keeps_trajectories(record, rotations * static_cast<double>(inputs.count()) <= kExactTrajectories);
  }
  return defaults;
}

}  // namespace

fs::path latest_run(std::string_view command, const std::function<bool(const std::string&)>& is_same) {
  for (const fs::path& folder : sweep_folders()) {
    const FoundRecord found = find_record(folder / kRecordName);
    if (found.header.command == command && is_same(found.text)) return folder;
  }
  return {};
}

JobOptions checked_sweep_job(const JobOptions& job, const SweepOptions& options) {
  if (job.shard && options.target_se) {
    reject(
        "⟨target_se⟩ cannot go with ⟨shard⟩, since no shard sees the whole error; give ⟨rotations⟩ and ⟨grouped⟩, or "
        "use MPI");
  }
  return checked_job(job);
}

RunRecord grown_like(RunRecord record, const RunRecord& other) {
  if (field(record.options, "shard") != RecordValue()) return record;  // Its share would move.
  for (const char* name : {"rotations", "target_se", "quantiles", "histograms"})
    set_field(record.options, name, field(other.options, name));
  return record;
}

std::vector<SourceFile> SweepRequest::sources() const {
  return sources_of({inputs.parts().source, replayed_file(options)});
}

// Defaults change between releases, so a run that goes on takes them from its own run.json.
SweepPlan SweepRequest::plan_beside(const std::string& earlier) const {
  return {inputs, options, job.shard.value_or(Shard()), defaults_of(job.resume ? earlier : "", inputs, options)};
}

RunRecord SweepRequest::record_beside(const std::string& earlier) const {
  return record_of(plan_beside(earlier), job, device);
}

bool SweepRequest::is_same(const std::string& earlier) const {
  return difference_from(record_beside(earlier), earlier).empty();
}

std::string SweepRequest::obstacle(const std::string& earlier) const {
  const RunRecord theirs = parse_record(earlier);
  if (const std::string other = difference_from(grown_like(record_beside(earlier), theirs), earlier); !other.empty())
    return fmt::format("it was run with {}; give the same", other);
  const double finished =
      std::ceil(number_at(theirs.results, "finished_trajectories") / static_cast<double>(inputs.count()));
  if (!(finished > static_cast<double>(plan_beside(earlier).shape.rotations))) return "";
  return fmt::format("it has {:.0f} trajectories from each input already; give ⟨rotations⟩ of at least that", finished);
}

bool SweepRequest::goes_on_in_place(const std::string& earlier) const {
  if (is_same(earlier)) return true;
  const RunRecord ours = record_beside(earlier);
  const RunRecord theirs = parse_record(earlier);
  const auto is_alike = [&](const char* key) { return field(ours.results, key) == field(theirs.results, key); };
  const bool is_finished = field(theirs.results, "rotations") != RecordValue();
  return !is_finished && obstacle(earlier).empty() && options.keep_covariances.empty() &&
         field(ours.results, "kept_trajectories") == RecordValue(false) &&
         std::ranges::all_of(std::array{"kept_trajectories", "exact_quartiles", "group_size"}, is_alike);
}

bool SweepRequest::extends(const fs::path& folder, const std::string& earlier, bool force) const {
  if (earlier.empty() || goes_on_in_place(earlier)) return false;
  const std::string name = printable(folder.string());
  if (const std::string why_not = obstacle(earlier); !why_not.empty())
    reject("cannot resume {}: {}, or choose another ⟨out⟩", name, why_not);
  const FoundRecord waiting = find_record(folder / kReplacementName / kRecordName);
  if (!force && !waiting.text.empty() && !goes_on_in_place(waiting.text)) {
    reject(
        "cannot extend {}: another run that is to replace it is unfinished; finish that by its own command, or "
        "add ⟨force⟩ to discard it",
        name);
  }
  return true;
}

}  // namespace haarflow
