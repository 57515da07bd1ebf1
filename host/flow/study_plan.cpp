#include "host/flow/study.hpp"
#include "kernels/common/random.hpp"

namespace haarflow {
namespace {

constexpr Index kMostTestRows = 10'000;
constexpr Index kMostNetworks = 10'000;

std::string short_hash(std::string_view text) { return sha256_of(text).substr(0, 12); }

Index place_of(const std::string& coupling) {
  static const std::vector<std::string> kNames = coupling_names();
  return std::ranges::find(kNames, coupling) - kNames.begin();
}

std::vector<std::string> checked_couplings(const std::vector<std::string>& given) {
  for (const std::string& name : given) {
    if (name != "all") resolve_coupling({name});
  }
  std::vector<std::string> names = coupling_names();
  if (std::ranges::count(given, "all") > 0) return names;
  std::erase_if(names, [&](const std::string& name) { return std::ranges::count(given, name) == 0; });
  return names;
}

/// The coupling with those of the study's sizes that it has, and its defaults for the rest.
Coupling sized(const std::string& name, const TrainOptions& study) {
  const Coupling given = coupling_of(study);
  Coupling coupling = resolve_coupling({name});
  for_each_size([&](const char* /*name*/, auto size) {
    if (coupling.*size && given.*size) coupling.*size = given.*size;
  });
  return resolve_coupling(coupling);
}

TrainOptions with_sized(TrainOptions options, const std::string& name, const TrainOptions& study) {
  set_coupling(options, sized(name, study));
  return options;
}

/// The given sizes that change some coupling, listed or not, since a later call may add any.
Coupling telling_sizes(const StudyOptions& options, const Monitor& monitor) {
  Coupling telling;
  for_each_size([&](const char* option, auto size) {
    for (const std::string& name : coupling_names()) {
      const auto own = sized(name, options.train).*size;
      if (own != resolve_coupling({name}).*size) telling.*size = own;
    }
    const auto has_it = [&](const std::string& name) { return (resolve_coupling({name}).*size).has_value(); };
    if (coupling_of(options.train).*size && std::ranges::none_of(options.coupling, has_it)) {
      warn(monitor, "⟨{}⟩ means nothing to {}; it counts only for a ⟨coupling⟩ that another call adds", option,
           fmt::join(options.coupling, " or "));
    }
  });
  return telling;
}

StudyOptions checked(StudyOptions options, bool images) {
  if (options.train.network.empty()) options.train.network = "paper";
  if (wants_mixture(options.train, images)) reject("a study has the paper's network; leave out ⟨network⟩");
  if (options.train.coupling.empty()) options.train.coupling = "affine";
  options.coupling =
      checked_couplings(options.coupling.empty() ? std::vector{options.train.coupling} : options.coupling);
  std::vector<Index>& depths = options.depths;
  if (depths.empty()) {
    depths.resize(kImageBlocks);
    std::iota(depths.begin(), depths.end(), 1);
  }
  std::ranges::sort(depths);
  depths.erase(std::unique(depths.begin(), depths.end()), depths.end());
  for (const Index depth : depths) check_range(depth, 1, images ? kImageBlocks : kMaxLayers, "one of ⟨depths⟩");
  check_range(options.runs, 1, kMostNetworks, "⟨runs⟩");
  if (const Index count = std::ssize(options.coupling) * std::ssize(depths) * options.runs; count > kMostNetworks) {
    reject("⟨coupling⟩, ⟨depths⟩ and ⟨runs⟩ make {} networks, more than {}; ask for fewer", count, kMostNetworks);
  }
  options.train.depth = depths.back();
  return options;
}

/// A flow that takes no step shows which columns have a density, and whether the test rows have them too.
Index usable_columns(Device& device, const StudyPlan& plan, const Monitor& monitor) {
  TrainOptions options = plan.options_of({plan.options.coupling.front(), 1, 0});
  options.steps = 0;
  const Monitor cancels = {[&](const Progress&) { return report(monitor, {"trial steps"}), true; }, {}};
  return train_flow(device, plan.data, plan.test, options, cancels).flow.dim();
}

struct Timing {
  double start = 0;
  double step = 0;
};

/// On noise in place of data. The first step is not timed; after it, batches of steps double until one takes 50 ms or
/// is a quarter of the run.
Timing time_depth(Device& device, const StudyPlan& plan, const std::string& coupling, Index depth) {
  constexpr double kLongEnough = 0.05;
  Backend& backend = *device.parts().backend;
  const Stopwatch start;
  const Architecture architecture = plan.architecture_of(coupling, depth);
  Network network(backend, architecture, initial_weights(architecture, 0, device.parts().pool), plan.training.batch,
                  Network::Use::kTraining);
  const Buffer<float> ones(backend, std::vector<float>(plan.dim, 1));
  Optimizer optimizer(
      network, {.count = plan.training.rows, .noise = ones.view()},
      {.batch = plan.training.batch, .schedule = {TrainOptions().lr}, .divisor = static_cast<double>(plan.dim)});
  Timing timing = {start.seconds()};
  optimizer.run(1);
  for (Index steps = 2;; steps *= 2) {
    const Stopwatch stopwatch;
    optimizer.run(steps);
    const double seconds = stopwatch.seconds();
    timing.step = seconds / static_cast<double>(steps);
    if (seconds >= kLongEnough || 4 * steps >= plan.training.steps || steps == Optimizer::kMaxSteps) return timing;
  }
}

using Timings = std::map<Index, Timing>;  ///< By depth.

/// Time is linear in the depth while the added blocks are alike. So only the ends are timed, and the depths at which
/// the blocks change their shape.
Timings time_depths(Device& device, const StudyPlan& plan, const std::string& coupling, Index least, Index most,
                    const Monitor& monitor) {
  Timings timed;
  const Architecture deepest = plan.architecture_of(coupling, most);
  const auto side_added = [&](Index depth) { return deepest.blocks()[most - depth].shape.side; };
  for (Index depth = most; depth >= least; --depth) {
    if (depth != most && depth != least && side_added(depth) == side_added(depth + 1)) continue;
    report(monitor, {"trial steps"});
    timed[depth] = time_depth(device, plan, coupling, depth);
  }
  return timed;
}

Timing interpolate(const Timings& timed, Index depth) {
  const auto above = timed.lower_bound(depth);
  if (above->first == depth) return above->second;
  const auto below = std::prev(above);
  const double share = static_cast<double>(depth - below->first) / static_cast<double>(above->first - below->first);
  return {std::lerp(below->second.start, above->second.start, share),
          std::lerp(below->second.step, above->second.step, share)};
}

/// A checkpoint holds the parameters, Adam's two moments, and the best parameters where rows are held out.
double bytes_of(const StudyPlan& plan, const NetworkId& id) {
  constexpr double kBytesOfAStep = 50;  // In history.csv and in the checkpoint.
  const Architecture architecture = plan.architecture_of(id.coupling, id.depth);
  const Index copies = plan.training.keeps_best ? 4 : 3;
  return sizeof(float) * static_cast<double>(copies * architecture.parameters() + architecture.rotation_entries()) +
         kBytesOfAStep * static_cast<double>(plan.training.steps);
}

}  // namespace

std::optional<NetworkId> NetworkId::from_folder_name(const std::string& name) {
  const auto number_after = [&](std::string_view word) {
    Index number = 0;
    if (const std::size_t at = name.rfind(word); at != std::string::npos) {
      std::from_chars(name.data() + at + word.size(), name.data() + name.size(), number);
    }
    return number;
  };
  const NetworkId id = {name.substr(0, name.rfind("-depth")), number_after("depth"), number_after("run")};
  const bool known = std::ranges::count(coupling_names(), id.coupling) > 0;
  return known && id.depth >= 1 && id.run >= 0 && id.folder_name() == name ? std::optional(id) : std::nullopt;
}

std::string NetworkId::folder_name() const { return fmt::format("{}-depth{:02}-run{}", coupling, depth, run); }

std::strong_ordering NetworkId::operator<=>(const NetworkId& other) const {
  return std::tuple(place_of(coupling), depth, run) <=> std::tuple(place_of(other.coupling), other.depth, other.run);
}

StudyPlan::StudyPlan(Device& device, const Dataset& training_data, const std::optional<Dataset>& test_data,
                     const StudyOptions& given, const JobOptions& given_job, const Monitor& monitor)
    : data(numbers_of(training_data, monitor)),
      test(test_data),
      options(checked(given, data.is_images())),
      job(checked_job(given_job)),
      training(plan_training(data, std::nullopt, with_sized(options.train, options.coupling.front(), options.train))),
      test_rows(std::min(test.value_or(data).count(), kMostTestRows)),
      settings(training.fixed_options()),
      data_id(short_hash(fingerprint(data) + (test ? fingerprint(*test) : ""))) {
  for (const std::string& coupling : options.coupling) {
    plan_training(data, std::nullopt, options_of({coupling, options.depths.back(), 0}));
  }
  if (test && data.is_images()) conform(*test, data.parts().columns);  // Before any network is trained.
  dim = data.is_images() ? kImageDim : usable_columns(device, *this, monitor);
  sources = sources_of({data.parts().source, test ? test->parts().source : std::nullopt});
  std::erase_if(settings, [](const auto& field) { return field.first == "depth" || field.first == "coupling"; });
  const Coupling telling = telling_sizes(options, monitor);
  for_each_size([&](const char* name, auto size) {
    set_field(settings, name, telling.*size ? RecordValue(*(telling.*size)) : RecordValue());
  });
  settings.emplace_back("steps", training.steps);
  std::string text = data_id;
  for (const auto& [name, value] : settings) {
    // Stored studies have this id, so a later option must be unset by default.
    if (!std::holds_alternative<std::monostate>(value)) text += fmt::format(" --{} {}", name, text_of(value));
  }
  id = short_hash(text);
}

std::vector<NetworkId> StudyPlan::networks() const {
  // Networks of like cost follow each other and are dealt to and fro, so that each shard has about as much work.
  const auto [shard, shards] = job.shard.value_or(Shard());
  std::vector<NetworkId> list;
  Index dealt = 0;
  for (const std::string& coupling : options.coupling) {
    for (const Index depth : options.depths) {
      for (Index run = 0; run < options.runs; ++run) {
        const Index turn = dealt++ % (2 * shards);
        if (std::min(turn, 2 * shards - 1 - turn) == shard) list.push_back({coupling, depth, run});
      }
    }
  }
  std::ranges::sort(list, {}, [](const NetworkId& network) { return std::tie(network.run, network); });
  return list;
}

TrainOptions StudyPlan::options_of(const NetworkId& network) const {
  TrainOptions own = with_sized(training.options, network.coupling, options.train);
  own.depth = network.depth;
  // 53 bits, which every reader of JSON keeps.
  const Words words = philox(counter_of(Purpose::kStudySeed, {network.depth, network.run, 0}, 0), own.seed);
  own.seed = std::uint64_t{words.y >> 11} << 32 | words.x;
  return own;
}

Architecture StudyPlan::architecture_of(const std::string& coupling, Index depth) const {
  Design design = training.design(data.is_images(), dim);
  design.depth = depth;
  design.coupling = sized(coupling, options.train);
  return design.architecture();
}

Workload::Workload(Device& device, const StudyPlan& plan, std::vector<Job> to_do, const Monitor& monitor)
    : jobs(std::move(to_do)) {
  std::map<std::string, std::set<Index>> depths;
  for (const Job& job : jobs) depths[job.id.coupling].insert(job.id.depth);
  std::map<std::string, Timings> timings;
  for (const auto& [coupling, its] : depths) {
    timings[coupling] = time_depths(device, plan, coupling, *its.begin(), *its.rbegin(), monitor);
  }
  // A forward pass is about a third of a step.
  const double scoring_steps = static_cast<double>(plan.test_rows) / static_cast<double>(3 * plan.training.batch);
  for (Job& job : jobs) {
    const Timing timing = interpolate(timings.at(job.id.coupling), job.id.depth);
    job.step_seconds = timing.step;
    seconds += job.seconds =
        timing.start + timing.step * (static_cast<double>(plan.training.steps - job.steps_taken) + scoring_steps);
    if (job.steps_taken == 0) bytes += bytes_of(plan, job.id);
  }
}

void Workload::share(int ranks) {
  std::ranges::sort(jobs,
                    [](const Job& a, const Job& b) { return std::tie(b.seconds, a.id) < std::tie(a.seconds, b.id); });
  if (!jobs.empty()) seconds = std::max(seconds / ranks, jobs.front().seconds);
}

}  // namespace haarflow
