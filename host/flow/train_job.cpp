// A training run in its folder: checkpoints, history.csv, and going on from them.
#include "host/flow/trainer.hpp"
#include "host/run/job.hpp"

namespace haarflow {
namespace {

Identity identity_of(TrainingKeys keys) {
  const std::string data = keys["data"] + keys["test"];
  return {{keys.begin(), keys.end()}, data};
}

/// The folder's checkpoint, if it has one. Throws InvalidArgument if this run cannot go on from it.
std::optional<Checkpoint> earlier_checkpoint(const RunFolder& folder, const TrainingKeys& keys, const TrainPlan& plan,
                                             const Monitor& monitor) {
  const std::filesystem::path path = folder.path() / kCheckpointName;
  if (std::error_code ignored; !exists(path, ignored)) return std::nullopt;
  auto [earlier, its_keys] = read_checkpoint(path);
  const auto refuse = [&](const std::string& cause) {
    reject("cannot resume {}: {}, or choose another ⟨out⟩", printable(path.string()), cause);
  };
  if (const std::string other = difference(identity_of(keys), identity_of(its_keys)); !other.empty()) {
    refuse(fmt::format("it was trained with {}; give the same options and the same rows, read in the same way", other));
  }
  const TrainingState& state = earlier.state;
  if (state.adam.step > plan.steps) {
    refuse(fmt::format("it has taken {} steps, more than the {} asked for; raise ⟨steps⟩ or ⟨epochs⟩", state.adam.step,
                       plan.steps));
  }
  const Index epochs = std::ssize(state.epoch_losses) - 1;
  const bool validates = plan.held_out > 0 || keys.at("test") != "none";
  if (state.best_parameters.empty() == plan.keeps_best || (epochs >= 0) != validates ||
      epochs > state.adam.step / plan.epoch_steps) {
    refuse("its validation losses are damaged; restore it from a copy");
  }
  for (Index step = 0; step < state.adam.step; ++step) {
    if (state.rates[step] == plan.schedule.at(step)) continue;
    warn(monitor,
         "the run's length has changed, and with it the thirds of ⟨schedule⟩, so the result will differ from "
         "that of an unbroken run");
    break;
  }
  return std::move(earlier);
}

/// A run that was begun with the paper's network, as all of release 0.1 were, goes on with it.
TrainOptions with_stored_network(TrainOptions options, const std::filesystem::path& folder) {
  for (const std::filesystem::path& run : {folder / kReplacementName, folder}) {
    const FoundRecord found = find_record(run / kRecordName);
    if (found.fault != FoundRecord::Fault::kNone || found.header.command != "flow train") continue;
    if (options.network.empty() && field(parse_record(found.text).options, "network") == RecordValue())
      options.network = "paper";
    break;
  }
  return options;
}

/// All but the results.
RunRecord record_of(const Device& device, const Dataset& data, const std::optional<Dataset>& test,
                    const TrainPlan& plan) {
  const std::optional<SourceFile> tested = test ? test->parts().source : std::nullopt;
  return begin_record(
      device, sources_of({data.parts().source, tested}),
      {{{"data", path_field(data.parts().source)}, {"test", path_field(tested)}},
       data.parts().options,
       plan.fixed_options(),
       {{"epochs", plan.options.steps ? RecordValue() : RecordValue(*plan.options.epochs)}, {"steps", plan.steps}}});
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

TrainingRun train_into_folder(Device& device, const Dataset& given_data, const std::optional<Dataset>& test,
                              const TrainOptions& given, const OutputOptions& output,
                              const CheckpointOptions& checkpoints, const Monitor& monitor) {
  const Stopwatch stopwatch;
  const TrainOptions options =
      checkpoints.resume && !output.out.empty() ? with_stored_network(given, output.out) : given;
  const Dataset data = data_for(given_data, options, monitor);
  const TrainPlan plan = plan_training(data, test, options);
  check_deviation(checkpoints.checkpoint_seconds, "⟨checkpoint_seconds⟩");
  if (checkpoints.resume && output.out.empty()) reject("⟨resume⟩ needs ⟨out⟩, the folder of the run");
  RunRecord record = record_of(device, data, test, plan);
  const TrainingKeys keys = training_keys(data, test, plan);
  const auto is_same = [&](const std::string& its_record) {
    const std::filesystem::path path = output.out / kReplacementName / kCheckpointName;
    if (is_taken(path)) return difference(identity_of(keys), identity_of(read_checkpoint(path).second)).empty();
    return difference(record, parse_record(its_record)).empty();  // It died before a model.
  };
  JobFolder place("flow train", output, record.inputs, checkpoints.resume, {is_same});
  std::optional<Checkpoint> earlier =
      checkpoints.resume ? earlier_checkpoint(place.work(), keys, plan, monitor) : std::nullopt;
  const bool resumed = earlier.has_value();
  Trainer trainer(device.parts(), data, test, plan, std::move(earlier), monitor);
  if (!resumed && place.work().record().empty()) place.begin(monitor);
  RunFolder& folder = place.work();
  if (resumed) folder.adopt(kCheckpointName);

  Index saved_step = trainer.checkpoint().state.adam.step;
  const auto add_files = [&](const Checkpoint& checkpoint, double last_validation_loss, bool is_finished) {
    write_checkpoint(folder.add(kCheckpointName).appender(), checkpoint, keys, is_finished);
    write_table(folder.add("history.csv"), history_of(checkpoint.state, plan.epoch_steps, last_validation_loss));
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
    return fmt::format("{}. {} keeps the checkpoint of step {}{}", error.marked(), name, saved_step,
                       place.is_replacing() ? ", and the earlier run is as it was" : "");
  };
  Training result = [&] {
    try {
      return trainer.run(was_complete ? Trainer::Saving{} : Trainer::Saving{save, checkpoints.checkpoint_seconds});
    } catch (const Cancelled&) {
      note(monitor, "{} holds the checkpoint of step {}", name, saved_step);
      throw;
    } catch (const Diverged& error) {
      throw Diverged(with_checkpoint(error));
    } catch (const RuntimeFailure& error) {
      throw RuntimeFailure(with_checkpoint(error));
    }
  }();
  result.seconds = stopwatch.seconds();
  if (!was_complete) {
    add_files(trainer.checkpoint(), result.last_validation_loss, true);
    record.results =
        joined({record.results, values_of(result), {{"loss", result.losses.empty() ? kNaN : result.losses.back()}}});
    if (plan.has_mixture()) {
      constexpr Index kEnoughUnseen = 200;
      const Dataset rows =
          plan.held_out >= kEnoughUnseen ? *split_data(data, plan).held_out : first_rows(data, plan.rows);
      const Flow flow(std::shared_ptr<const Flow::Parts>(&trainer.checkpoint().flow, [](const Flow::Parts*) {}));
      AtomicFile& marginals = folder.add("marginals.csv");
      record.results.emplace_back(
          "two_sample_score",
          write_comparison(device, flow, conform(rows, flow.parts().columns),
                           ColumnPlan(data, options).weights_of(rows), marginals, folder.add("pairs.csv")));
    }
    place.commit(record);
  }
  result.flow = flow_of(std::move(trainer.checkpoint()), keys);
  return {std::move(result), place.home().path(), place.home().record()};
}

}  // namespace haarflow
