// A training run in its folder: checkpoints, history.csv, and going on from them.
#include <fmt/format.h>

#include "host/core/monitor.hpp"
#include "host/core/stopwatch.hpp"
#include "host/flow/diverged.hpp"
#include "host/flow/trainer.hpp"
#include "host/io/csv_writer.hpp"
#include "host/io/quote.hpp"
#include "host/io/record_text.hpp"
#include "host/report/report.hpp"

namespace haarflow {
namespace {

Identity identity_of(const Dataset& data, const std::optional<Dataset>& test, const TrainPlan& plan) {
  Identity identity = {{"data", fingerprint(data)}, {"test", test ? fingerprint(*test) : "none"}};
  for (const auto& [key, value] : plan.fixed_options()) {
    if (!std::holds_alternative<std::monostate>(value)) identity[key] = text_of(value);
  }
  return identity;
}

/// The folder's checkpoint, if it has one. Throws InvalidArgument if this run cannot go on from it.
std::optional<Checkpoint> earlier_checkpoint(const RunFolder& folder, const Identity& identity, const TrainPlan& plan,
                                             const Monitor& monitor) {
  const std::filesystem::path path = folder.path() / kCheckpointName;
  if (std::error_code ignored; !exists(path, ignored)) return std::nullopt;
  auto [earlier, its_identity] = read_checkpoint(path);
  const auto refuse = [&](const std::string& cause) {
    throw InvalidArgument(
        fmt::format("cannot resume {}: {}, or choose another --out", printable(path.string()), cause));
  };
  for (const char* key : {"data", "test"}) {
    if (its_identity[key] == identity.at(key)) continue;
    refuse(fmt::format("--{} is not what it was trained with; give the same rows, read in the same way", key));
  }
  for (const auto& [key, field] : plan.fixed_options()) {  // The coupling comes before its sizes.
    const std::string value = text_of(field);
    if (its_identity[key] == value) continue;
    refuse(fmt::format("it was trained with --{} {}, not {}; give the same options", key, printable(its_identity[key]),
                       value));
  }
  const TrainingState& state = earlier.state;
  if (state.adam.step > plan.steps) {
    refuse(fmt::format("it has taken {} steps, more than the {} asked for; raise --steps or --epochs", state.adam.step,
                       plan.steps));
  }
  const Index epochs = std::ssize(state.epoch_losses) - 1;
  const bool validates = plan.held_out > 0 || identity.at("test") != "none";
  if (state.best_parameters.empty() == plan.keeps_best || (epochs >= 0) != validates ||
      epochs > state.adam.step / plan.epoch_steps) {
    refuse("its validation losses are damaged; restore it from a copy");
  }
  for (Index step = 0; step < state.adam.step; ++step) {
    if (state.rates[step] == plan.schedule.at(step)) continue;
    warn(monitor,
         "the run's length has changed, and with it the thirds of --schedule, so the result will differ from "
         "that of an unbroken run");
    break;
  }
  return std::move(earlier);
}

void write_history(AtomicFile& file, const TrainingState& state, Index epoch_steps, double last_validation_loss) {
  CsvWriter csv(file, "step,epoch,loss,validation_loss,lr");
  for (Index step = 1; step <= state.adam.step; ++step) {
    const Index epoch = ceil_div(step, epoch_steps);
    double validation_loss = step == state.adam.step ? last_validation_loss : kNaN;
    if (step % epoch_steps == 0 && epoch < std::ssize(state.epoch_losses)) validation_loss = state.epoch_losses[epoch];
    csv.row(step, epoch, state.losses[step - 1], validation_loss, state.rates[step - 1]);
  }
  csv.flush();
}

/// All but the results.
RunRecord record_of(const Device& device, const Dataset& data, const std::optional<Dataset>& test,
                    const TrainPlan& plan) {
  RunRecord record = {.options = {}, .backend = device.backend(), .device = device.name(), .inputs = {}, .results = {}};
  const auto add_file = [&](const char* option, const std::optional<Dataset>& given) {
    const std::optional<SourceFile> source = given ? given->parts().source : std::nullopt;
    record.options.emplace_back(option, source ? RecordValue(source->path) : RecordValue());
    if (source) record.inputs.push_back(*source);
  };
  add_file("data", data);
  add_file("test", test);
  RecordFields& options = record.options;
  options.insert(options.end(), data.parts().options.begin(), data.parts().options.end());
  for (auto& field : plan.fixed_options()) options.push_back(std::move(field));
  options.emplace_back("epochs", plan.options.steps ? RecordValue() : RecordValue(plan.options.epochs));
  options.emplace_back("steps", plan.steps);
  return record;
}

RecordFields sizes_of(const Checkpoint& checkpoint, const TrainPlan& plan) {
  const Flow::Parts& flow = checkpoint.flow;
  return {{"kind", flow.design.images ? "images" : "table"},
          {"dim", flow.design.dim},
          {"training_rows", plan.rows - plan.held_out},
          {"held_out_rows", plan.held_out},
          {"noise", flow.noise},
          {"parameters", std::ssize(flow.weights.parameters)},
          {"steps", checkpoint.state.adam.step}};
}

}  // namespace

TrainingRun write_flow(Device& device, const Dataset& data, const std::optional<Dataset>& test,
                       const TrainOptions& options, const OutputOptions& output, const CheckpointOptions& checkpoints,
                       const Monitor& monitor) {
  const Stopwatch stopwatch;
  const TrainPlan plan = plan_training(data, test, options);
  check_deviation(checkpoints.checkpoint_seconds, "--checkpoint-seconds");
  if (checkpoints.resume && output.out.empty()) throw InvalidArgument("--resume needs --out, the folder of the run");
  RunRecord record = record_of(device, data, test, plan);
  const Identity identity = identity_of(data, test, plan);
  const auto is_same = [&](const std::string& its_record) {
    const std::filesystem::path path = output.out / kReplacementName / kCheckpointName;
    if (is_taken(path)) return read_checkpoint(path).second == identity;
    return parse_record(its_record).options ==
           parse_record(record_text({}, record)).options;  // It died before a model.
  };
  JobFolder place("flow train", output, record.inputs, checkpoints.resume, {is_same});
  std::optional<Checkpoint> earlier =
      checkpoints.resume ? earlier_checkpoint(place.work(), identity, plan, monitor) : std::nullopt;
  const bool resumed = earlier.has_value();
  Trainer trainer(device.parts(), data, test, plan, std::move(earlier), monitor);
  if (!resumed && place.work().record().empty()) place.begin(monitor);
  RunFolder& folder = place.work();
  if (resumed) folder.adopt(kCheckpointName);

  Index saved_step = trainer.checkpoint().state.adam.step;
  const auto add_files = [&](const Checkpoint& checkpoint, double last_validation_loss, bool is_finished) {
    write_checkpoint(folder.add(kCheckpointName), checkpoint, identity, is_finished);
    write_history(folder.add("history.csv"), checkpoint.state, plan.epoch_steps, last_validation_loss);
    record.seconds = stopwatch.seconds();
    record.results = sizes_of(checkpoint, plan);
  };
  const auto save = [&](const Checkpoint& checkpoint) {
    add_files(checkpoint, kNaN, false);
    folder.checkpoint(record);
    saved_step = checkpoint.state.adam.step;
  };
  const bool was_complete = resumed && folder.was_complete() && trainer.is_finished();
  if (!trainer.is_finished()) save(trainer.checkpoint());
  if (resumed)
    note(monitor, was_complete ? "the run is finished already" : fmt::format("going on from step {}", saved_step));

  const std::string name = printable(folder.path().string());
  const auto with_checkpoint = [&](const Error& error) {
    return fmt::format("{}. {} keeps the checkpoint of step {}{}", error.what(), name, saved_step,
                       place.is_replacing() ? ", and the earlier run is as it was" : "");
  };
  Training result = [&] {
    try {
      return trainer.run(was_complete ? Trainer::Saving{} : Trainer::Saving{save, checkpoints.checkpoint_seconds});
    } catch (const Cancelled&) {
      note(monitor, fmt::format("{} holds the checkpoint of step {}", name, saved_step));
      throw;
    } catch (const Diverged& error) {
      throw Diverged(with_checkpoint(error));
    } catch (const RuntimeFailure& error) {
      throw RuntimeFailure(with_checkpoint(error));
    }
  }();
  result.seconds = stopwatch.seconds();
  if (was_complete) return {std::move(result), folder.path(), folder.record()};

  add_files(trainer.checkpoint(), result.last_validation_loss, true);
  record.results.insert(record.results.end(), {{"kept_step", result.kept_step},
                                               {"stopped_early", result.stopped_early},
                                               {"loss", result.losses.empty() ? kNaN : result.losses.back()},
                                               {"validation_loss", result.validation_loss},
                                               {"gaussian_loss", result.gaussian_loss},
                                               {"test_loss", result.test_loss},
                                               {"samples_per_second", result.samples_per_second}});
  std::string run_json = commit_with_figures(place, record, output, monitor);
  return {std::move(result), place.home().path(), std::move(run_json)};
}

}  // namespace haarflow
