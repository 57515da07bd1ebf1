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
                    {"trajectories", plan.own_trajectories().size()},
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

/// Those of the run whose run.json is `earlier`, or today's if that is empty.
RunDefaults defaults_of(const std::string& earlier, const Inputs& inputs) {
  if (earlier.empty()) return {};
  const RunRecord record = parse_record(earlier);
  const RecordValue stop = field(record.options, "stop");
  const RecordValue rotations = field(record.options, "rotations");
  const bool exact =
      std::holds_alternative<Index>(rotations) && std::get<Index>(rotations) <= kExactTrajectories / inputs.count();
  return {std::holds_alternative<double>(stop) ? std::get<double>(stop) : kLowestStop,
          keeps_trajectories(record, exact), field(record.results, "haar_basis") == RecordValue(true)};
}

/// Tells of each way in which the plan is not what the same options give a new run.
void tell_of_defaults(const SweepPlan& plan, const SweepOptions& given, const Monitor& monitor) {
  if (!given.stop && *plan.options.stop != kLowestStop) {
    note(monitor, "this run keeps the ⟨stop⟩ {:g} that it began with", *plan.options.stop);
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

/// The latest folder under runs/ that holds this sweep; empty if there is none.
fs::path latest_run(const std::function<bool(const std::string&)>& is_same) {
  for (const fs::path& folder : sweep_folders()) {
    const FoundRecord found = find_record(folder / kRecordName);
    if (found.header.command == kCommand && is_same(found.text)) return folder;
  }
  return {};
}

SweepRun read_finished(Device& device, RunFolder& folder, const SweepPlan& plan, const Monitor& monitor) {
  note(monitor, "the sweep in {} is finished already", printable(folder.path().string()));
  SweepResult result = read_sweep_tables(folder, plan.shape.inputs, plan.options.layers, monitor);
  for (Index input = 0; input < std::ssize(result.layers[0].inputs); ++input)
    check_initial_s(folder, plan, input, result.layers[0].inputs[input].s_mean);
  if (plan.has_bounds()) result.bounds = bounds(device, plan.inputs, {plan.shape.active}, monitor);
  result.theorem3_share = largest_theorem3_share(result);
  return {std::move(result), folder.path(), folder.record()};
}

void run_alone(Device& device, const SweepPlan& plan, SweepFolder& folder, const Monitor& monitor) {
  const std::unique_ptr<Driver> driver = make_driver(device, plan, folder.writers(), monitor);
  Tally& tally = folder.tally();
  const Range all = plan.own_trajectories();
  const Index resumed = tally.steps();
  const auto after_window = [&] {
    report(monitor,
           sweep_progress(tally, tally.steps() + tally.open_steps(), all.size(), plan.options.layers, resumed));
    if (tally.done().size() < all.size()) folder.checkpoint_if_due();
  };
  after_window();
  const Ranges left = tally.done().missing(all);
  for (const Range range : left.parts()) driver->run(range, tally, after_window);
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

SweepRun sweep_into_folder(Device& given_device, const Inputs& inputs, const SweepOptions& options,
                           const OutputOptions& given_output, const JobOptions& given_job, const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  const JobOptions job = checked_job(given_job);
  // Defaults change between releases, so a run that goes on takes them from its own run.json.
  const auto plan_beside = [&](const std::string& earlier) {
    return SweepPlan(inputs, options, job.shard.value_or(Shard()), defaults_of(job.resume ? earlier : "", inputs));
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
  if (job.resume && output.out.empty()) output.out = latest_run(is_same);
  JobFolder place(kCommand, output, sources_of({inputs.parts().source, replayed_file(options)}), job.resume, {is_same});
  const std::string earlier = place.work().record();
  const SweepPlan plan = plan_beside(earlier);
  const RunRecord record = record_of(plan, job, device);
  const std::string name = printable(place.home().path().string());
  if (earlier.empty()) {
    place.begin(monitor);
  } else if (const std::string other = difference_from(record, earlier); !other.empty()) {
    reject("cannot resume {}: it was run with {}; give the same, or choose another ⟨out⟩", name, other);
  }
  tell_of_defaults(plan, options, monitor);
  warn_of_unused_counts(options, monitor);
  if (plan.own_rotations.size() == 0) {
    warn(monitor, "this shard is empty, since shards divide the rotations and there are only {}",
         plan.options.rotations);
  }
  if (job.ranks != nullptr) greet_ranks(*job.ranks, record, !place.work().was_complete());
  if (place.work().was_complete()) {
    remove_spent_checkpoint(place.work(), job.shard.has_value());
    return read_finished(device, place.work(), plan, monitor);
  }

  SweepFolder folder(device, place, plan, job, record, job.ranks != nullptr ? deferred.monitor() : monitor);
  if (const Index finished = folder.tally().done().size(); finished > 0) {
    note(monitor, "going on in {} from {} of {} trajectories", name, finished, plan.own_trajectories().size());
  }
  const auto work = [&] {
    job.ranks != nullptr ? lead_rounds(*job.ranks, device, plan, folder, deferred)
                         : run_alone(device, plan, folder, monitor);
  };
  return run_and_commit(folder, work, monitor);
}

}  // namespace haarflow
