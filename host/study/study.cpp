// The run folder of a study of depth. docs/study.md describes each file.
#include <fmt/format.h>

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
#include "host/study/study_monitor.hpp"

namespace haarflow {
namespace {

/// How the study whose run.json is `earlier` differs from the plan's.
std::string difference(const StudyPlan& plan, const figures::SavedRun& earlier) {
  if (earlier.text("data_id") != plan.data_id) return "other data or other test rows";
  for (const auto& [name, value] : plan.settings) {
    const std::string before = earlier.text("options." + name);
    if (const std::string now = text_of(value); before != now) {
      const auto shown = [](const std::string& text) { return text.empty() ? "at its default" : quote(text); };
      return fmt::format("--{} {}, not {}", name, shown(before), shown(now));
    }
  }
  return "other options";
}

/// Whether what the folder holds must go. The same study stays even under `force`: it would only be done again.
bool replaces(const StudyPlan& plan, const RunFolder& folder, bool force, const Monitor& monitor) {
  if (folder.record().empty()) return force;
  const figures::SavedRun earlier(folder.path(), folder.record(), monitor);
  if (earlier.text("study_id") == plan.id) return false;
  if (force) return true;
  throw InvalidArgument(fmt::format("{} holds a study with {}; choose another --out, or add --force to replace it",
                                    printable(folder.path().string()), difference(plan, earlier)));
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
                                  {"s_floor", study.s_floor}}};
  record.options.insert(
      record.options.end(),
      {{"coupling", plan.options.coupling}, {"depths", plan.options.depths}, {"runs", plan.options.runs}});
  record.options.insert(record.options.end(), plan.settings.begin(), plan.settings.end());
  record.options.emplace_back("threads", std::int64_t{device.threads()});
  return record;
}

}  // namespace

StudyRun write_study(Device& device, const Dataset& data, const std::optional<Dataset>& test,
                     const StudyOptions& options, const OutputOptions& output, const Monitor& monitor) {
  const Stopwatch stopwatch;
  const StudyPlan plan(device, data, test, options, monitor);
  OutputOptions place = output;
  if (place.out.empty()) place.out = "runs/flow-study-" + plan.id;
  RunFolder folder("flow study", place, plan.sources, true);
  const bool anew = replaces(plan, folder, output.force, monitor);
  const auto network = [&](const NetworkId& id) { return NetworkFolder(plan, folder.path(), id); };

  Gathered gathered(plan);
  if (!anew) gathered.add_saved(folder.path());
  std::vector<Job> jobs;
  for (const NetworkId& id : plan.networks()) {
    if (!gathered.has(id)) jobs.push_back({id, anew ? 0 : network(id).steps_taken()});
  }
  const Workload work(device, plan, std::move(jobs), monitor);
  if (anew) {  // Only now that nothing is left to refuse.
    for (const NetworkId& id : networks_in(folder.path())) network(id).discard();
  }
  announce(plan, work, folder.path(), monitor);

  Study study;
  const auto stage_files = [&](Index trained) {
    study = gathered.result();
    study.trained = trained;
    study.seconds = stopwatch.seconds();
    gathered.add_files(folder);
    return record_of(plan, study, device);
  };
  StudyMonitor overall(plan, work, monitor);
  Index trained = 0;
  for (const Job& job : work.jobs) {
    folder.checkpoint(stage_files(trained++));
    gathered.add(network(job.id).finish(device, overall.begin(job)));
    overall.end(job);
  }
  if (gathered.mixes_dims()) {
    warn(monitor,
         "some networks left out a column that is constant or dependent in their training rows, so their scores "
         "cannot be compared with the others'; --drop that column");
  }
  std::string run_json = commit_with_figures(folder, stage_files(trained), output, monitor);
  return {std::move(study), folder.path(), std::move(run_json)};
}

}  // namespace haarflow
