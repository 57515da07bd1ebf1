#include "host/flow/trainer.hpp"

namespace haarflow {
namespace {

constexpr Index kPatience = 30;  // Epochs.

/// The nats by which blocks must beat the mixture alone, over all held-out rows. Less may be luck, and would distort
/// it.
constexpr double kLeastEvidence = 5;

/// Small enough that samples can ignore it. It holds a row within 13.8 nats of the Gaussian.
constexpr double kGaussianShare = 1e-6;

/// The loss starts near 0.5. Past this, Adam's second moments would keep the steps near 0 for tens of thousands more.
constexpr double kDivergedLoss = 1e8;
/// One batch may have an excessive loss by chance; a run that has so many in a row has diverged.
constexpr Index kExcessiveSteps = 20;

/// Of the training rows' Gaussian on `rows`. NaN unless all is modelled and has a density.
double gaussian_loss_of(const TableModel& model, const Dataset& training, const Dataset& rows, ThreadPool& pool) {
  const auto has_masses = [](const TableColumn& column) { return !column.map.masses.empty(); };
  if (model.variables.given > 0 || model.variables.all_levels() > 0 || std::ranges::any_of(model.columns, has_masses))
    return kNaN;
  const Ellipsoid gaussian = Ellipsoid::of(training, model.order, pool);
  if (gaussian.columns.empty()) return kNaN;
  double loss = model.log_scale;
  for (Index j = 0; j < model.dim(); ++j) loss -= std::log(gaussian.whitener[j * (model.dim() + 1)]);
  std::vector<double> row(rows.dim());
  for (Index i = 0; i < rows.count(); ++i) {
    rows.parts().copy_rows(i, row);
    loss += gaussian.squared_distance(row) / static_cast<double>(2 * rows.count());
  }
  return loss / static_cast<double>(model.dim());
}

}  // namespace

Trainer::Trainer(Device::Parts& device, const Dataset& data, const std::optional<Dataset>& test, const TrainPlan& plan,
                 std::optional<Checkpoint> earlier, const Monitor& monitor)
    : plan_(plan), monitor_(monitor) {
  SplitData split = split_data(data, plan);
  if (plan.has_mixture()) columns_.emplace(data, plan.options);
  if (earlier) {
    now_ = std::move(*earlier);
  } else {
    start(device, data, split);
  }
  const Flow::Parts& flow = now_.flow;
  TrainingState& state = now_.state;
  first_step_ = state.adam.step;
  const std::optional<Dataset> tested = test && flow.table ? conform(*test, data.parts().columns) : test;
  const std::optional<Dataset>& watched = split.held_out ? split.held_out : tested;

  const Index rows =
      std::max(plan.batch, watched ? std::min(watched->count() * ScoredData::uses_of(flow, false), kInferenceRows) : 0);
  check_flow_kernels(device, flow.design.architecture());
  network_.emplace(*device.backend, flow.design.architecture(), Weights{state.parameters, flow.weights.rotations}, rows,
                   Network::Use::kTraining);
  if (flow.table) {
    hold_copies(device.pool, split.training);
  } else {
    training_.emplace(*network_, conform(split.training, flow.columns), flow.normalization,
                      ResidentData::Noise{flow.noise, plan.options.seed, Purpose::kTrainingNoise});
  }
  if (watched) validation_.emplace(scored(device.pool, *watched));
  if (watched && flow.table) least_gain_ = kLeastEvidence / static_cast<double>(watched->count() * flow.design.dim);
  if (tested && split.held_out) test_.emplace(scored(device.pool, *tested));
  if (watched)
    gaussian_loss_ = flow.table && !columns_->weights
                         ? gaussian_loss_of(*flow.table, split.training, *watched, device.pool)
                         : validation_->gaussian_loss();
  const OptimizerOptions options = {.batch = plan.batch,
                                    .schedule = plan.schedule,
                                    .divisor = static_cast<double>(flow.design.dim),
                                    .guarded = plan.keeps_best};
  optimizer_.emplace(*network_, training_->source(), options, state.adam);
  if (earlier) return;
  state.adam = optimizer_->state();
  if (watched) validate_epoch();
}

void Trainer::hold_copies(ThreadPool& pool, const Dataset& training) {
  constexpr Index kCopies = 8, kEnoughRows = 100'000;
  const Flow::Parts& flow = now_.flow;
  const bool varies = flow.table->is_discrete() || flow.noise > 0 || columns_->weights;
  const Index count = training.count() * (varies ? std::min(kCopies, ceil_div(kEnoughRows, training.count())) : 1);
  const EncodedRows rows =
      encode(*flow.table, conform(training, flow.columns), rows_by_weight(columns_->weights_of(training), count), 0, 1,
             {plan_.options.seed, Purpose::kTrainingNoise, flow.noise}, pool, [&] { report(monitor_, progress()); });
  training_.emplace(*network_, training, rows, plan_.options.seed);
  const double log_factor =
      std::accumulate(rows.log_factors.begin(), rows.log_factors.end(), 0.0) / static_cast<double>(count);
  loss_offset_ = (flow.log_constant() - log_factor) / static_cast<double>(flow.design.dim);
}

ScoredData Trainer::scored(ThreadPool& pool, const Dataset& rows) {
  const Flow::Parts& flow = now_.flow;
  ScoredData::Options options = {.noise = flow.table ? 0 : flow.noise, .seed = plan_.options.seed};
  if (columns_) options.weights = columns_->weights_of(rows);
  return {*network_,          flow, conform(rows, flow.columns),
          std::move(options), pool, [&] { report(monitor_, progress()); }};
}

void Trainer::start(Device::Parts& device, const Dataset& data, SplitData& split) {
  const TrainOptions& options = plan_.options;
  Flow::Parts& flow = now_.flow;
  flow.noise = *options.noise;
  if (columns_) {
    flow.table = fit_table_model(conform(first_rows(data, plan_.rows), columns_->columns),
                                 conform(split.training, columns_->columns), columns_->weights_of(split.training),
                                 *columns_, {options.seed, Purpose::kTrainingNoise, flow.noise}, device.pool, monitor_);
    if (!options.coupling.ends_with("-spline")) flow.gaussian_share = kGaussianShare;
  } else if (split.training.is_images()) {
    flow.normalization = fit_to_images(split.training, flow.noise, *options.whiten, device.pool, monitor_);
  } else {
    FittedNormalization fitted = fit_to_table(split.training, flow.noise, *options.whiten, device.pool, monitor_);
    if (std::ssize(fitted.kept) < split.training.dim()) split.training = select_columns(split.training, fitted.kept);
    flow.normalization = std::move(fitted.normalization);
    flow.gaussian_share = kGaussianShare;
  }
  flow.columns = columns_ ? columns_->columns : split.training.parts().columns;
  flow.asked_to_transpose = split.training.parts().asked_to_transpose;
  flow.design = plan_.design(split.training.is_images(), flow.table ? flow.table->dim() : split.training.dim());
  flow.design.context = flow.table ? flow.table->context : 0;
  flow.design.check();
  flow.weights = initial_weights(flow.design.architecture(), options.seed, device.pool);
  now_.state.parameters = flow.weights.parameters;
}

Index Trainer::best_epoch() const {
  const std::vector<double>& losses = now_.state.epoch_losses;
  const auto best = std::ranges::min_element(losses);
  return best != losses.end() && *best < losses[0] - least_gain_ ? best - losses.begin() : 0;
}

bool Trainer::lost_patience() const {
  return plan_.keeps_best && std::ssize(now_.state.epoch_losses) - 1 - best_epoch() >= kPatience;
}

bool Trainer::is_finished() const { return optimizer_->step() >= plan_.steps || lost_patience(); }

Progress Trainer::progress() const {
  constexpr Index kAveraged = 20;
  const std::vector<double>& losses = now_.state.losses;
  const Index count = std::min(kAveraged, std::ssize(losses));
  Progress progress = {"samples", std::ssize(losses) * plan_.batch, plan_.steps * plan_.batch,
                       first_step_ * plan_.batch};
  if (count > 0) progress.loss = std::accumulate(losses.end() - count, losses.end(), 0.0) / static_cast<double>(count);
  return progress;
}

bool Trainer::has_better() const { return plan_.keeps_best && best_epoch() > 0; }

void Trainer::diverge(double loss, Index step) const {
  throw Diverged(fmt::format("the training diverged at step {}, where the loss is {:.3g}; lower ⟨lr⟩ from {}", step,
                             std::isnan(loss) ? kNaN : loss, plan_.options.lr));
}

void Trainer::check_loss(double loss, Index excessive_steps) const {
  // An overfitted flow meets excessive losses by chance, and they cannot harm a better model that is kept.
  if (!is_excessive(loss) || has_better()) return;
  const std::vector<double>& losses = now_.state.losses;
  const Index before = std::find_if_not(losses.rbegin(), losses.rend(), is_excessive) - losses.rbegin();
  const Index step = std::ssize(losses) + 1;
  if (before + 1 >= excessive_steps) diverge(before > 0 ? losses[step - 1 - before] : loss, step - before);
  if (!plan_.keeps_best && !(std::abs(loss) < kDivergedLoss)) diverge(loss, step);
}

void Trainer::take_steps(Index steps) {
  TrainingState& state = now_.state;
  const Stopwatch stopwatch;
  for (const double loss : optimizer_->run(steps)) {
    check_loss(loss, kExcessiveSteps);
    state.rates.push_back(plan_.schedule.at(std::ssize(state.losses)));
    state.losses.push_back(loss + loss_offset_);
  }
  step_seconds_ += stopwatch.seconds();
}

bool Trainer::validate_epoch() {
  TrainingState& state = now_.state;
  state.epoch_losses.push_back(validation_->mean_loss(*network_, monitor_, progress()));
  if (!plan_.keeps_best || best_epoch() + 1 < std::ssize(state.epoch_losses)) return false;
  state.best_parameters = network_->parameters().read();
  return true;
}

bool Trainer::fetch_state() {
  TrainingState& state = now_.state;
  // A step's loss is from before its update, so only the next one shows whether the update did harm.
  const double next_loss = optimizer_->next_loss();
  check_loss(next_loss, kExcessiveSteps);
  state.adam = optimizer_->state();
  state.parameters = network_->parameters().read();
  for (const std::vector<float>* values : {&state.parameters, &state.adam.second_moments}) {
    if (std::ranges::all_of(*values, [](float x) { return is_finite(x); })) continue;
    throw Diverged(fmt::format("the training diverged by step {}, when a gradient has overflowed; lower ⟨lr⟩ from {}",
                               optimizer_->step(), plan_.options.lr));
  }
  now_.flow.weights.parameters = plan_.keeps_best ? state.best_parameters : state.parameters;
  return has_better() || !is_excessive(next_loss);
}

void Trainer::loop(const Saving& saving, std::optional<Checkpoint>& unsaved_best) {
  constexpr double kSecondsBetweenReports = 0.1;
  constexpr double kWorkPerSave = 50;  // However long the history or slow the disk.
  Stopwatch since_saved;
  double period = saving.seconds;
  while (true) {
    // An epoch's validation may have been cancelled, so it follows from the step alone.
    const Index step = optimizer_->step();
    if (validation_ && std::ssize(now_.state.epoch_losses) <= step / plan_.epoch_steps) {
      if (validate_epoch() && saving.save) {
        fetch_state();
        unsaved_best = now_;
      }
    }
    if (is_finished()) return;
    if (saving.save && step > first_step_ && since_saved.seconds() >= period) {
      const Stopwatch saving_time;
      if (fetch_state()) saving.save(now_);
      unsaved_best.reset();
      if (period > 0) period = std::max(saving.seconds, kWorkPerSave * saving_time.seconds());
      since_saved = {};
    }
    report(monitor_, progress());

    const double rate = step_seconds_ > 0 ? static_cast<double>(step - first_step_) / step_seconds_ : 0;
    const auto burst = static_cast<Index>(std::clamp<double>(rate * kSecondsBetweenReports, 1, Optimizer::kMaxSteps));
    take_steps(std::min({burst, plan_.steps - step, plan_.epoch_steps - step % plan_.epoch_steps}));
  }
}

Training Trainer::run(const Saving& saving) {
  std::optional<Checkpoint> unsaved_best;
  try {
    try {
      loop(saving, unsaved_best);
      return conclude();
    } catch (const Cancelled&) {
      if (saving.save) {
        fetch_state();
        saving.save(now_);
      }
      throw;
    }
  } catch (const Diverged&) {
    if (unsaved_best) saving.save(*unsaved_best);
    throw;
  }
}

Training Trainer::conclude() {
  constexpr double kFloatRounding = 1e-5;
  const bool is_sound = fetch_state();
  if (!plan_.keeps_best && (!is_sound || progress().loss > 1 + loss_offset_)) {
    warn(monitor_, "the training loss ends far above the 0.5 that it starts from; lower ⟨lr⟩");
  }
  const TrainingState& state = now_.state;
  const Index steps = state.adam.step;
  Index kept_step = steps;
  double validation_loss = kNaN;
  if (validation_) {
    validation_loss = steps % plan_.epoch_steps == 0 ? state.epoch_losses.back()
                                                     : validation_->mean_loss(*network_, monitor_, progress());
  }
  const double last_validation_loss = validation_loss;
  if (plan_.keeps_best &&
      validation_loss < std::min(state.epoch_losses[best_epoch()], state.epoch_losses[0] - least_gain_)) {
    now_.flow.weights.parameters = state.parameters;
  } else if (plan_.keeps_best) {
    kept_step = best_epoch() * plan_.epoch_steps;
    validation_loss = state.epoch_losses[best_epoch()];
    if (!is_sound) check_loss(optimizer_->next_loss(), 1);  // It has learnt nothing, and ends excessive.
  }
  report(monitor_, progress());

  double test_loss = plan_.held_out == 0 ? validation_loss : kNaN;
  if (test_) {
    Network kept(network_->backend(), network_->architecture(), now_.flow.weights, network_->max_rows(),
                 Network::Use::kInference);
    test_loss = test_->mean_loss(kept, monitor_, progress());
  }
  if (!columns_ && validation_loss > gaussian_loss_ + kFloatRounding * (1 + std::abs(gaussian_loss_))) {
    warn(monitor_, "{}, {:.4g}, is worse than a full-covariance Gaussian's, {:.4g}{}", kWorseThanGaussian,
         validation_loss, gaussian_loss_, *plan_.options.whiten ? "" : "; ⟨whiten⟩ starts from that Gaussian");
  }
  const auto samples = static_cast<double>((steps - first_step_) * plan_.batch);
  return {.flow = Flow(nullptr),
          .steps = steps,
          .kept_step = kept_step,
          .stopped_early = steps < plan_.steps,
          .losses = state.losses,
          .validation_loss = validation_loss,
          .last_validation_loss = last_validation_loss,
          .gaussian_loss = gaussian_loss_,
          .test_loss = test_loss,
          .samples_per_second = samples > 0 ? samples / step_seconds_ : kNaN,
          .history = history_of(state, plan_.epoch_steps, last_validation_loss)};
}

std::vector<HistoryRow> history_of(const TrainingState& state, Index epoch_steps, double last_validation_loss) {
  std::vector<HistoryRow> rows;
  for (Index step = 1; step <= state.adam.step; ++step) {
    const Index epoch = ceil_div(step, epoch_steps);
    double validation_loss = step == state.adam.step ? last_validation_loss : kNaN;
    if (step % epoch_steps == 0 && epoch < std::ssize(state.epoch_losses)) validation_loss = state.epoch_losses[epoch];
    rows.push_back({step, epoch, state.losses[step - 1], validation_loss, state.rates[step - 1]});
  }
  return rows;
}

Training train_flow(Device& device, const Dataset& given, const std::optional<Dataset>& test,
                    const TrainOptions& options, const Monitor& monitor) {
  const Stopwatch stopwatch;
  const Dataset data = data_for(given, options, monitor);
  const TrainPlan plan = plan_training(data, test, options);
  Trainer trainer(device.parts(), data, test, plan, {}, monitor);
  Training result = trainer.run({});
  result.flow = flow_of(std::move(trainer.checkpoint()), training_keys(data, test, plan));
  result.seconds = stopwatch.seconds();
  return result;
}

}  // namespace haarflow
