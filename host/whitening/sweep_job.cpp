// A sweep into its run folder: anew, resumed, as a shard, or on several ranks.
#include "host/whitening/sweep_folder.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCommand = "sweep";

/// A hash of the inputs and rotations that have no file. Those of the families may differ in their last bits from one
/// machine to another.
RecordValue inputs_id(const SweepPlan& plan) {
  const Inputs::Parts& inputs = plan.inputs.parts();
  const bool replays_memory = plan.options.replay && !plan.options.replay->parts().source;
  if (inputs.source && !replays_memory && !plan.has_haar_basis) return {};
  Sha256 digest;
  if (plan.has_haar_basis) digest.add(std::as_bytes(std::span("in a Haar basis")));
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
                    {"haar_basis", plan.has_haar_basis},
                    {"kept_trajectories", plan.keeps_trajectories},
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
                          .grouped = field(record.options, "grouped") == RecordValue(true)};
  // A run that grows is one of this release.
  if (options.replay || (!options.target_se && rotations == static_cast<double>(options.rotations.value_or(32)))) {
    defaults.keeps_trajectories =
        keeps_trajectories(record, rotations * static_cast<double>(inputs.count()) <= kExactTrajectories);
  }
  return defaults;
}

/// Whether a run with these options, which differ from the earlier one's only as grown_like() allows, holds all of that
/// one's work and asks for no less.
bool goes_further(const SweepPlan& plan, const RunRecord& earlier) {
  const double target = number_at(earlier.options, "target_se");
  if (plan.options.target_se > target) return false;
  if (std::isnan(target)) return static_cast<double>(plan.shape.rotations) >= number_at(earlier.options, "rotations");
  return static_cast<double>(plan.trajectories()) >= number_at(earlier.results, "finished_trajectories");
}

/// Tells of each way in which the plan is not what the same options give a new run.
void tell_of_defaults(const SweepPlan& plan, const SweepOptions& given, const Monitor& monitor) {
  if (!given.stop && *plan.options.stop != kLowestStop) {
    note(monitor, "this run keeps the ⟨stop⟩ {:g} that it began with", *plan.options.stop);
  }
  if (given.target_se && !given.grouped && !given.independent && plan.options.grouped == false) {
    note(monitor,
         "this run keeps the shared rotations that it began with; a new one would be ⟨grouped⟩, and end sooner");
  }
  if (plan.needs_haar_basis() && !plan.has_haar_basis) {
    warn(monitor,
         "this run began with its spectra as diagonal matrices, which one permutation and block whiten; a new "
         "run gives them a random basis");
  }
  if (!plan.keeps_trajectories && plan.exact_quartiles()) {
    note(monitor, "trajectories.npy is left out for its size; ⟨keep_trajectories⟩ writes it");
  }
}

SweepRun read_finished(Device& device, RunFolder& folder, const SweepPlan& plan, const Monitor& monitor) {
  note(monitor, "the sweep in {} is finished already", printable(folder.path().string()));
  SweepResult result = read_sweep_tables(folder, plan.shape.inputs, plan.options.layers, monitor);
  for (Index input = 0; input < std::ssize(result.layers[0].inputs); ++input)
    check_initial_s(folder, plan, input, result.layers[0].inputs[input].s_mean);
  if (plan.has_bounds()) result.bounds = bounds(device, plan.inputs, {plan.shape.active}, monitor);
  result.theorem3_share = largest_theorem3_share(result);
  result.group_size = plan.shape.sharing().size();
  judge_target(plan, result, monitor);
  return {std::move(result), folder.path(), folder.record()};
}

/// Runs `work`. If it is cancelled it takes a checkpoint, and whatever ends it, the user hears what is kept.
SweepRun run_and_commit(SweepFolder& folder, const std::function<void()>& work, const Monitor& monitor) {
  try {
    try {
      work();
    } catch (const Cancelled&) {
      folder.checkpoint();
      folder.wait();
      throw;
    }
    return folder.commit(monitor);
  } catch (const Cancelled&) {
    if (const std::string kept = folder.describe_checkpoint(); !kept.empty()) note(monitor, kept);
    throw;
  } catch (const RuntimeFailure& error) {
    const std::string kept = folder.describe_checkpoint();
    if (kept.empty()) throw;
    fail_with("{}. {}, for ⟨resume⟩", error.marked(), kept);
  }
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

SweepRun sweep_into_folder(Device& given_device, const Inputs& inputs, const SweepOptions& options,
                           const OutputOptions& given_output, const JobOptions& given_job, const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  const JobOptions job = checked_sweep_job(given_job, options);
  // Defaults change between releases, so a run that goes on takes them from its own run.json.
  const auto plan_beside = [&](const std::string& earlier) {
    return SweepPlan(inputs, options, job.shard.value_or(Shard()),
                     defaults_of(job.resume ? earlier : "", inputs, options));
  };
  const auto record_beside = [&](const std::string& earlier) { return record_of(plan_beside(earlier), job, device); };
  const DeferredCancel deferred(monitor);
  if (job.ranks != nullptr && job.ranks->rank() > 0) {
    if (const auto leader = await_greeting(*job.ranks, record_beside)) {
      follow_rounds(*job.ranks, device, plan_beside(*leader), deferred);
    }
    return SweepRun();
  }

  const auto is_same = [&](const std::string& earlier) {
    return difference_from(record_beside(earlier), earlier).empty();
  };
  OutputOptions output = given_output;
  if (job.resume && output.out.empty()) output.out = latest_run(kCommand, is_same);
  JobFolder place(kCommand, output, sources_of({inputs.parts().source, replayed_file(options)}), job.resume,
                  {is_same, remove_cells});
  const std::string earlier = place.work().record();
  const SweepPlan plan = plan_beside(earlier);
  const RunRecord record = record_of(plan, job, device);
  const std::string name = printable(place.home().path().string());
  const std::string other = earlier.empty() ? "" : difference_from(record, earlier);
  const bool extends = !other.empty();
  if (extends) {
    const RunRecord theirs = parse_record(earlier);
    const std::string fixed = difference_from(grown_like(record, theirs), earlier);
    if (!fixed.empty() || !goes_further(plan, theirs)) {
      reject("cannot resume {}: it was run with {}; give the same{}, or choose another ⟨out⟩", name,
             fixed.empty() ? other : fixed, fixed.empty() ? " or ask for more" : "");
    }
    if (!output.force && is_taken(place.home().path() / kReplacementName / kRecordName)) {
      reject(
          "cannot extend {}: another run that is to replace it is unfinished; finish that by its own command, or "
          "add ⟨force⟩ to discard it",
          name);
    }
  }
  if (earlier.empty() || extends) place.begin(monitor);
  tell_of_defaults(plan, options, monitor);
  warn_of_unused_counts(options, monitor);
  if (plan.own_rotations.size() == 0) {
    warn(monitor, "this shard is empty, since shards divide the rotations and there are only {}", plan.shape.rotations);
  }
  if (job.ranks != nullptr) greet_ranks(*job.ranks, record, !place.work().was_complete());
  if (place.work().was_complete()) {
    remove_unfinished_arrays(place.work());
    return read_finished(device, place.work(), plan, monitor);
  }

  SweepFolder folder(device, place, plan, job, record, extends, job.ranks != nullptr ? deferred.monitor() : monitor);
  if (const Index finished = folder.tally().done().size(); finished > 0) {
    note(monitor, "going on in {} from {}", name, count_among(finished, plan));
  }
  const auto work = [&] {
    if (job.ranks != nullptr) return lead_rounds(*job.ranks, device, plan, folder, deferred);
    run_to_end(*make_driver(device, plan, folder.writers(), monitor), plan, folder.tally(), monitor,
               [&] { folder.checkpoint_if_due(); });
  };
  return run_and_commit(folder, work, monitor);
}

}  // namespace haarflow
