// A sweep into its run folder: anew, resumed, as a shard, or on several ranks.
#include "host/whitening/sweep_folder.hpp"

namespace haarflow {
namespace {

constexpr const char* kCommand = "sweep";

/// Tells of each way in which the plan is not what the same options give a new run.
void tell_of_defaults(const SweepPlan& plan, const SweepOptions& given, const Monitor& monitor) {
  if (!given.stop && *plan.options.stop != kLowestStop) {
    note(monitor, "this run keeps the ⟨stop⟩ {:g} that it began with", *plan.options.stop);
  }
  if (given.target_se && !given.grouped && !given.independent && plan.options.grouped == false) {
    note(monitor,
         "this run keeps the shared rotations that it began with; a new one would be ⟨grouped⟩, and end sooner");
  }
  if (plan.needs_haar_basis() && !plan.shape.starts_with_haar) {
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

SweepRun sweep_into_folder(Device& given_device, const Inputs& inputs, const SweepOptions& options,
                           const OutputOptions& given_output, const JobOptions& given_job, const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  const JobOptions job = checked_sweep_job(given_job, options);
  const SweepRequest request = {device, inputs, options, job};
  const DeferredCancel deferred(monitor);
  if (job.ranks != nullptr && job.ranks->rank() > 0) {
    if (const auto leader = await_greeting(*job.ranks, std::bind_front(&SweepRequest::record_beside, request))) {
      follow_rounds(*job.ranks, device, request.plan_beside(*leader), deferred);
    }
    return SweepRun();
  }

  OutputOptions output = given_output;
  if (job.resume && output.out.empty())
    output.out = latest_run(kCommand, std::bind_front(&SweepRequest::is_same, request));
  JobFolder place(kCommand, output, request.sources(), job.resume,
                  {std::bind_front(&SweepRequest::goes_on_in_place, request), remove_cells});
  const std::string earlier = place.work().record();
  const SweepPlan plan = request.plan_beside(earlier);
  const RunRecord record = request.record_beside(earlier);
  const std::string name = printable(place.home().path().string());
  const bool extends = request.extends(place.home().path(), earlier, output.force);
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
