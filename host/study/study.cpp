// The run folder of a study of depth. docs/study.md describes each file.
#include <fmt/format.h>

#include <cmath>

#include "host/cluster/job.hpp"
#include "host/core/format_seconds.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/core/stopwatch.hpp"
#include "host/dataset/dataset.hpp"
#include "host/io/quote.hpp"
#include "host/io/record_text.hpp"
#include "host/report/report.hpp"
#include "host/report/saved_run.hpp"
#include "host/study/gathered.hpp"
#include "host/study/study_ranks.hpp"

namespace haarflow {
namespace {

/// How the study whose run.json is `earlier` differs from the plan's.
std::string changed_setting(const StudyPlan& plan, const figures::SavedRun& earlier) {
  if (earlier.text("data_id") != plan.data_id) return "other data or other test rows";
  for (const auto& [name, value] : plan.settings) {
    const std::string before = earlier.text("options." + name);
    if (const std::string now = text_of(value); before != now) {
      const auto shown = [](const std::string& text) { return text.empty() ? "at its default" : quote(text); };
      const bool is_size = name == "components" && before.empty();
      return fmt::format("--{} {}, not {}{}", name, shown(before), shown(now),
                         is_size ? " (the default differs between couplings, so leave the option out to get it)" : "");
    }
  }
  return "other options";
}

/// Whether what the folder holds must go. The same study stays even under `force`: it would only be done again.
bool replaces(const StudyPlan& plan, const RunFolder& folder, bool force, const Monitor& monitor) {
  if (folder.record().empty()) return force;
  const figures::SavedRun earlier(folder.path(), folder.record(), monitor);
  if (earlier.text("study_id") == plan.id) {
    const std::string shard = earlier.text("options.shard");
    if (!plan.job.shard || shard == text_of(shard_field(plan.job.shard))) return false;
    throw InvalidArgument(fmt::format("{} holds {} of this study; give each --shard an --out of its own",
                                      printable(folder.path().string()),
                                      shard.empty() ? "the whole" : "shard " + printable(shard)));
  }
  if (force && !plan.job.resume) return true;
  throw InvalidArgument(fmt::format("{} holds a study with {}; choose another --out, or add --force{} to replace it",
                                    printable(folder.path().string()), changed_setting(plan, earlier),
                                    plan.job.resume ? " without --resume" : ""));
}

void announce(const StudyPlan& plan, const Workload& work, const std::filesystem::path& folder,
              const Monitor& monitor) {
  const std::string name = printable(folder.string());
  if (!plan.test) {
    warn(monitor, fmt::format("there are no test rows, so the networks are scored on the first {} rows of {}, which "
                              "include those that they were trained on; give --test",
                              plan.test_rows, plan.data.parts().name));
  }
  if (plan.test_rows <= plan.dim) {
    warn(monitor, fmt::format("S and G will be left empty: they need more than {} rows to score, and there are {}",
                              plan.dim, plan.test_rows));
  }
  if (plan.networks().empty()) return warn(monitor, "this shard is empty, since there are fewer networks than shards");
  if (work.jobs.empty()) return note(monitor, fmt::format("every network in {} is finished", name));
  note(monitor, fmt::format("{} of {} networks to train, of {}{} steps each: {}about {}, and {} in {}. If it is "
                            "stopped, the same command goes on",
                            work.jobs.size(), plan.networks().size(), plan.training.keeps_best ? "up to " : "",
                            plan.training.steps, plan.training.keeps_best ? "at most " : "",
                            format_seconds(work.seconds), format_bytes(work.bytes), name));
  std::error_code error;
  const auto room = static_cast<double>(std::filesystem::space(folder, error).available);
  if (!error && room < work.bytes) {
    warn(monitor, fmt::format("the disk of {} has only {} free", name, format_bytes(room)));
  }
}

RunRecord record_of(const StudyPlan& plan, const Study& study, const Device& device) {
  RunRecord record = {.options = plan.data.parts().options,
                      .backend = device.backend(),
                      .device = device.name(),
                      .inputs = plan.sources,
                      .seconds = study.seconds,
                      .results = {{"study_id", plan.id},
                                  {"data_id", plan.data_id},
                                  {"dim", plan.dim},
                                  {"images", plan.data.is_images()},
                                  {"networks", std::ssize(study.rows)},
                                  {"trained", study.trained},
                                  {"diverged", study.diverged},
                                  {"test_rows", study.test_rows},
                                  {"unseen", plan.test.has_value()},
                                  {"s_floor", study.s_floor},
                                  {"ranks", Index{plan.job.ranks != nullptr ? plan.job.ranks->size() : 1}}}};
  record.options.insert(
      record.options.end(),
      {{"coupling", plan.options.coupling}, {"depths", plan.options.depths}, {"runs", plan.options.runs}});
  record.options.insert(record.options.end(), plan.settings.begin(), plan.settings.end());
  record.options.emplace_back("shard", shard_field(plan.job.shard));
  record.options.emplace_back("threads", std::int64_t{device.threads()});
  return record;
}

}  // namespace

StudyRun write_study(Device& device, const Dataset& data, const std::optional<Dataset>& test,
                     const StudyOptions& options, const OutputOptions& given_output, const JobOptions& job,
                     const Monitor& monitor) {
  const Stopwatch stopwatch;
  Ranks* const ranks = checked_job(job).ranks;
  const Patient patient(monitor);
  if (ranks != nullptr && ranks->rank() > 0) {
    const StudyPlan plan(device, data, test, options, job, {patient.monitor().progress, {}});  // Rank 0 warns.
    const auto own = [&](const std::string& /*leader*/) { return record_of(plan, {}, device); };
    if (await_greeting(*ranks, own)) follow_study(*ranks, device, plan, patient);
    return {};
  }
  const Monitor& before_work = ranks != nullptr ? patient.monitor() : monitor;
  const StudyPlan plan(device, data, test, options, job, before_work);
  OutputOptions output = given_output;
  if (output.out.empty()) {
    output.out = "runs/flow-study-" + plan.id +
                 (job.shard ? fmt::format("-shard{}of{}", job.shard->index, job.shard->count) : "");
  }
  output.no_figures |= plan.networks().empty();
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
    if (!folder.has("report.html")) add_figures(folder, output, monitor);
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
    lead_study(*ranks, device, {plan, work, folder.path(), overall, take}, patient);
  } else {
    for (const Job& next : work.jobs) {
      overall.show();
      take(NetworkFolder(folder.path(), next.id).finish(device, plan, overall.begin(next)));
      overall.end(next);
    }
  }
  gathered.check_dims(monitor);
  const RunRecord record = stage_files();
  if (place.is_replacing() && study.diverged > 0) {
    throw RuntimeFailure(
        fmt::format("{} of {} networks diverged, so {} keeps its earlier run; lower --lr, or choose another --out",
                    study.diverged, study.rows.size(), printable(place.home().path().string())));
  }
  std::string run_json = commit_with_figures(place, record, output, monitor);
  return {std::move(study), place.home().path(), std::move(run_json)};
}

}  // namespace haarflow
