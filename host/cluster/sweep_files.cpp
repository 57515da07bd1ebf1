// A sweep into its run folder: anew, resumed, as a shard, or on several ranks.
#include <fmt/format.h>

#include <algorithm>

#include "host/cluster/sweep_rounds.hpp"
#include "host/cluster/sweep_tables.hpp"
#include "host/core/monitor.hpp"
#include "host/inputs/parts.hpp"
#include "host/io/quote.hpp"
#include "host/io/sha256.hpp"
#include "host/report/report.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCommand = "sweep";

/// A hash of the inputs and rotations that have no file. Those of the families may differ in their last bits from one
/// machine to another.
RecordValue inputs_id(const SweepPlan& plan) {
  const Inputs::Parts& inputs = plan.inputs.parts();
  const bool replays_memory = plan.options.replay && !plan.options.replay->parts().source;
  if (inputs.source && !replays_memory) return {};
  Sha256 digest;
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

RunRecord record_of(const SweepPlan& plan, const JobOptions& job, const Device& device) {
  const SweepOptions& options = plan.options;
  RunRecord record = {.options = plan.inputs.parts().options,
                      .backend = device.backend(),
                      .device = device.name(),
                      .inputs = {},
                      .results = {{"dim", plan.shape.dim},
                                  {"trajectories", plan.own_trajectories().size()},
                                  {"limiting_ratio", plan.haar_limit()},
                                  {"inputs_id", inputs_id(plan)},
                                  {"ranks", Index{job.ranks != nullptr ? job.ranks->size() : 1}}}};
  add_device(record, kind_of(device));
  if (const auto& source = plan.inputs.parts().source) record.inputs.push_back(*source);
  RecordValue rotation_file;
  if (options.replay && options.replay->parts().source) {
    rotation_file = record.inputs.emplace_back(*options.replay->parts().source).path;
  }
  record.options.insert(record.options.end(), {{"layers", options.layers},
                                               {"rotations", options.rotations},
                                               {"active", *options.active},
                                               {"group", std::string(name_of(options.group))},
                                               {"stop", options.stop},
                                               {"independent", options.independent},
                                               {"rotation_file", rotation_file},
                                               {"seed", options.seed},
                                               {"no_bounds", options.no_bounds},
                                               {"keep_trajectories", options.keep_trajectories},
                                               {"keep_covariances", options.keep_covariances},
                                               {"shard", shard_field(job.shard)},
                                               {"chunk", options.chunk},
                                               {"threads", std::int64_t{device.threads()}}});
  return record;
}

/// The latest folder under runs/ that holds this sweep; empty if there is none.
fs::path latest_run_of(const RunRecord& record) {
  std::vector<fs::path> folders;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("runs", ignored)) {
    if (entry.path().filename().string().starts_with("sweep-")) folders.push_back(entry.path());
  }
  std::ranges::sort(folders, std::greater());
  for (const fs::path& folder : folders) {
    const FoundRecord found = find_record(folder / kRecordName);
    if (found.header.command == kCommand && difference(record, parse_record(found.text)).empty()) return folder;
  }
  return {};
}

SweepRun read_finished(Device& device, RunFolder& folder, const SweepPlan& plan, const OutputOptions& output,
                       const Monitor& monitor) {
  note(monitor, fmt::format("the sweep in {} is finished already", printable(folder.path().string())));
  SweepResult result = read_sweep_tables(folder, plan.shape.inputs, plan.options.layers, monitor);
  if (plan.has_bounds()) result.bounds = bounds(device, plan.inputs, {plan.shape.active}, monitor);
  if (!folder.has("report.html")) add_figures(folder, output, monitor);  // It may have been killed as it drew them.
  return {std::move(result), folder.path(), folder.record()};
}

void run_alone(Device& device, const SweepPlan& plan, SweepFolder& folder, const Monitor& monitor) {
  const std::unique_ptr<Driver> driver = make_driver(device, plan, folder.writers(), monitor);
  Tally& tally = folder.tally();
  const Range all = plan.own_trajectories();
  const Index resumed = tally.steps();
  const auto after_window = [&] {
    Progress progress = sweep_progress(tally, tally.steps() + tally.open_steps(), all.size(), plan.options.layers);
    progress.resumed = resumed;
    report(monitor, progress);
    if (tally.done().size() < all.size()) folder.checkpoint_if_due();
  };
  after_window();
  const Ranges left = tally.done().missing(all);
  for (const Range range : left.parts()) driver->run(range, tally, after_window);
}

/// Runs `work`. If it is cancelled it takes a checkpoint, and whatever ends it, the user hears what is kept.
SweepRun run_and_commit(SweepFolder& folder, const std::function<void()>& work, const OutputOptions& output,
                        const Monitor& monitor) {
  try {
    try {
      work();
    } catch (const Cancelled&) {
      folder.checkpoint_at_signal();
      throw;
    }
    return folder.commit(output, monitor);
  } catch (const Cancelled&) {
    if (const std::string kept = folder.describe_checkpoint(); !kept.empty()) note(monitor, kept);
    throw;
  } catch (const RuntimeFailure& error) {
    const std::string kept = folder.describe_checkpoint();
    if (kept.empty()) throw;
    throw RuntimeFailure(fmt::format("{}. {}, for --resume", error.what(), kept));
  }
}

}  // namespace

SweepRun write_sweep(Device& device, const Inputs& inputs, const SweepOptions& options,
                     const OutputOptions& given_output, const JobOptions& given_job, const Monitor& monitor) {
  const JobOptions job = checked_job(given_job);
  const SweepPlan plan(inputs, options, job.shard.value_or(Shard()));
  const RunRecord record = record_of(plan, job, device);
  const Patient patient(monitor);
  if (job.ranks != nullptr && job.ranks->rank() > 0) {
    if (await_greeting(*job.ranks, record)) follow_rounds(*job.ranks, device, plan, patient);
    return SweepRun();
  }

  OutputOptions output = given_output;
  if (job.resume && output.out.empty()) output.out = latest_run_of(record);
  RunFolder place(kCommand, output, record.inputs, job.resume);
  const std::string name = printable(place.path().string());
  if (const std::string other = place.record().empty() ? "" : difference(record, parse_record(place.record()));
      !other.empty()) {
    throw InvalidArgument(
        fmt::format("cannot resume {}: it was run with {}; give the same, or choose another --out", name, other));
  }
  if (plan.own_rotations.size() == 0) {
    warn(monitor, fmt::format("this shard is empty, since shards divide the rotations and there are only {}",
                              plan.options.rotations));
    output.no_figures = true;
  }
  if (job.ranks != nullptr) greet_ranks(*job.ranks, record, !place.was_complete());
  if (place.was_complete()) {
    remove_spent_checkpoint(place, job.shard.has_value());
    return read_finished(device, place, plan, output, monitor);
  }

  SweepFolder folder(device, place, plan, job, record, job.ranks != nullptr ? patient.monitor() : monitor);
  if (const Index finished = folder.tally().done().size(); finished > 0) {
    note(monitor,
         fmt::format("going on in {} from {} of {} trajectories", name, finished, plan.own_trajectories().size()));
  }
  const auto work = [&] {
    job.ranks != nullptr ? lead_rounds(*job.ranks, device, plan, folder, patient)
                         : run_alone(device, plan, folder, monitor);
  };
  return run_and_commit(folder, work, output, monitor);
}

}  // namespace haarflow
