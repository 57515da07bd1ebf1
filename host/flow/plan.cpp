#include "host/flow/trainer.hpp"
#include "kernels/common/flow/batches.hpp"

namespace haarflow {
namespace {

constexpr Index kMaxSteps = 100'000'000;  // Each step's loss is kept.
constexpr Index kMaxBatch = 1 << 16;

Index limited(const Dataset& data, std::optional<Index> limit) {
  if (limit) check_range(*limit, 1, std::numeric_limits<Index>::max(), "⟨limit⟩");
  return std::min(data.count(), limit.value_or(data.count()));
}

void check_options(const TrainOptions& options) {
  check_range(options.batch, 1, kMaxBatch, "⟨batch⟩");
  check_range(*options.epochs, 0, kMaxSteps, "⟨epochs⟩");
  check_range(options.steps.value_or(0), 0, kMaxSteps, "⟨steps⟩");
  check_deviation(*options.noise, "⟨noise⟩");
  check_value(*options.validation >= 0 && *options.validation < 1, "⟨validation⟩", *options.validation,
              "a share of the rows, from 0 to below 1");
}

}  // namespace

Schedule schedule_of(const std::string& name, double lr, Index steps) {
  check_value(lr > 0 && is_finite(lr), "⟨lr⟩", lr, "positive and finite");
  if (name != "thirds" && name != "constant") {
    reject("⟨schedule⟩ is {}, but must be thirds or constant", quote(name));
  }
  return name == "thirds" ? Schedule{lr, ceil_div(steps, 3), ceil_div(2 * steps, 3)} : Schedule{lr};
}

Coupling coupling_of(const TrainOptions& options) {
  return {options.coupling, options.bins, options.components, options.degree, options.bound};
}

void set_coupling(TrainOptions& options, const Coupling& coupling) {
  options.coupling = coupling.name;
  options.bins = coupling.bins;
  options.components = coupling.components;
  options.degree = coupling.degree;
  options.bound = coupling.bound;
}

RecordFields TrainPlan::fixed_options() const {
  TrainOptions fixed = options;
  fixed.limit = rows;
  return values_of(without(has_mixture() ? fixed.fields() : fixed.paper_fields(), {"epochs", "steps"}), "");
}

bool wants_mixture(const TrainOptions& options, bool images) {
  if (!options.network.empty()) chosen_places("⟨network⟩", {options.network}, std::array{"mixture", "paper"});
  if (!images && options.whiten != false && options.network != "paper") return true;
  for (const auto& [name, is_given] : {std::pair{"⟨network⟩ mixture", options.network == "mixture"},
                                       {"⟨given⟩", !options.given.empty()},
                                       {"⟨weights⟩", !options.weights.empty()},
                                       {"⟨kinds⟩", !options.kinds.empty()},
                                       {"⟨bounds⟩", !options.bounds.empty()},
                                       {"⟨period⟩", !options.period.empty()}}) {
    if (is_given)
      reject("{} is for a table with its default network, so it cannot go with {}", name,
             images                       ? "images"
             : options.network == "paper" ? "⟨network⟩ paper"
                                          : "⟨no_whiten⟩");
  }
  return false;
}

TrainingKeys training_keys(const Dataset& data, const std::optional<Dataset>& test, const TrainPlan& plan) {
  TrainingKeys keys = {{"data", fingerprint(data)}, {"test", test ? fingerprint(*test) : "none"}};
  for (const auto& [key, value] : plan.fixed_options()) {
    if (!std::holds_alternative<std::monostate>(value)) keys[key] = text_of(value);
  }
  return keys;
}

TrainPlan plan_training(const Dataset& data, const std::optional<Dataset>& test, const TrainOptions& options) {
  const bool images = data.is_images();
  TrainPlan plan = {.options = options, .rows = limited(data, options.limit), .schedule = {}};
  TrainOptions& resolved = plan.options;
  const bool mixture = wants_mixture(options, images);
  resolved.network = mixture ? "mixture" : "paper";
  resolved.depth = options.depth.value_or(mixture ? 6 : kImageBlocks);
  resolved.epochs = options.epochs.value_or(mixture ? 45 : 300);
  if (options.coupling.empty()) resolved.coupling = mixture ? "rq-spline" : "affine";
  resolved.hidden = options.hidden.value_or(images ? kImageDim / 2 : std::max<Index>(64, data.dim()));
  resolved.noise = options.noise.value_or(images ? 0.1 : 0);
  resolved.validation = options.validation.value_or(images || test ? 0 : 0.1);
  resolved.whiten = options.whiten.value_or(!images);
  set_coupling(resolved, resolve_coupling(coupling_of(resolved)));
  check_options(resolved);
  plan.design(images, std::max(data.dim(), mixture ? kMinDim : 0)).check();
  if (test && images) conform(*test, data.parts().columns);

  if (*resolved.validation > 0) {
    plan.held_out = std::max<Index>(std::llround(*resolved.validation * static_cast<double>(plan.rows)), 1);
  }
  if (plan.held_out >= plan.rows) {
    reject("{}: ⟨validation⟩ {} leaves none of its {} row(s) to train on; give more rows", data.parts().name,
           *resolved.validation, plan.rows);
  }
  plan.keeps_best = plan.held_out > 0 || (test && !images);
  plan.batch = std::min(options.batch, plan.rows - plan.held_out);
  plan.epoch_steps = ceil_div(plan.rows - plan.held_out, plan.batch);
  if (!options.steps && *resolved.epochs > kMaxSteps / plan.epoch_steps) {
    reject("{} epochs of {} steps are more than {} steps; lower ⟨epochs⟩, or raise ⟨batch⟩", *resolved.epochs,
           plan.epoch_steps, kMaxSteps);
  }
  plan.steps = options.steps ? *options.steps : *resolved.epochs * plan.epoch_steps;
  plan.schedule = schedule_of(options.schedule, options.lr, plan.steps);
  return plan;
}

SplitData split_data(const Dataset& data, const TrainPlan& plan) {
  if (plan.held_out == 0) return {first_rows(data, plan.rows), std::nullopt};
  std::vector<Index> training;
  std::vector<Index> held_out;
  for (Index row = 0; row < plan.rows; ++row) {
    const Index place = shuffled(plan.options.seed, Purpose::kHeldOut, 0, plan.rows, row);
    (place < plan.held_out ? held_out : training).push_back(row);
  }
  return {select_rows(data, training), select_rows(data, held_out)};
}

Dataset first_rows(const Dataset& data, std::optional<Index> limit) {
  const Index count = limited(data, limit);
  return count == data.count() ? data : select_rows(data, indices_below(count));
}

}  // namespace haarflow
