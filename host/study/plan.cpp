#include "host/study/plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <tuple>

#include "host/cluster/job.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/io/record_text.hpp"
#include "kernels/common/random.hpp"

namespace haarflow {
namespace {

constexpr Index kMostTestRows = 10'000;
constexpr Index kMostNetworks = 10'000;

std::string short_hash(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(6), ""));
}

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
      warn(monitor, fmt::format("--{} means nothing to {}; it counts only for a --coupling that another call adds",
                                option, fmt::join(options.coupling, " or ")));
    }
  });
  return telling;
}

StudyOptions checked(StudyOptions options, bool images) {
  options.coupling =
      checked_couplings(options.coupling.empty() ? std::vector{options.train.coupling} : options.coupling);
  std::vector<Index>& depths = options.depths;
  if (depths.empty()) {
    depths.resize(kImageBlocks);
    std::iota(depths.begin(), depths.end(), 1);
  }
  std::ranges::sort(depths);
  depths.erase(std::unique(depths.begin(), depths.end()), depths.end());
  for (const Index depth : depths) check_range(depth, 1, images ? kImageBlocks : kMaxLayers, "one of --depths");
  check_range(options.runs, 1, kMostNetworks, "--runs");
  if (const Index count = std::ssize(options.coupling) * std::ssize(depths) * options.runs; count > kMostNetworks) {
    throw InvalidArgument(fmt::format("--coupling, --depths and --runs make {} networks, more than {}; ask for fewer",
                                      count, kMostNetworks));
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
    : data(training_data),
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
  if (data.parts().source) sources.push_back(*data.parts().source);
  if (test && test->parts().source) sources.push_back(*test->parts().source);

  std::erase_if(settings, [](const auto& field) { return field.first == "depth" || field.first == "coupling"; });
  for (const auto& size : size_fields(telling_sizes(options, monitor))) {
    *std::ranges::find(settings, size.first, &RecordFields::value_type::first) = size;
  }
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

}  // namespace haarflow
