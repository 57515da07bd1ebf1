#include "host/study/plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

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

StudyOptions checked(StudyOptions options, bool images) {
  std::vector<Index>& depths = options.depths;
  if (depths.empty()) {
    depths.resize(kImageBlocks);
    std::iota(depths.begin(), depths.end(), 1);
  }
  std::ranges::sort(depths);
  depths.erase(std::unique(depths.begin(), depths.end()), depths.end());
  for (const Index depth : depths) check_range(depth, 1, images ? kImageBlocks : kMaxLayers, "one of --depths");
  check_range(options.runs, 1, kMostNetworks, "--runs");
  if (const Index count = options.runs * std::ssize(depths); count > kMostNetworks) {
    throw InvalidArgument(
        fmt::format("--depths and --runs make {} networks, more than {}; ask for fewer", count, kMostNetworks));
  }
  options.train.depth = depths.back();
  return options;
}

/// A flow that takes no step shows which columns have a density, and whether the test rows have them too.
Index usable_columns(Device& device, const StudyPlan& plan, const Monitor& monitor) {
  TrainOptions options = plan.options_of({1, 0});
  options.steps = 0;
  const Monitor cancels = {[&](const Progress&) { return report(monitor, {"trial steps"}), true; }, {}};
  return train_flow(device, plan.data, plan.test, options, cancels).flow.dim();
}

}  // namespace

std::optional<NetworkId> NetworkId::from_folder_name(const std::string& name) {
  const auto number_after = [&](std::string_view word) {
    Index number = 0;
    if (const std::size_t at = name.find(word); at != std::string::npos) {
      std::from_chars(name.data() + at + word.size(), name.data() + name.size(), number);
    }
    return number;
  };
  const NetworkId id = {number_after("depth"), number_after("run")};
  return id.depth >= 1 && id.run >= 0 && id.folder_name() == name ? std::optional(id) : std::nullopt;
}

std::string NetworkId::folder_name() const { return fmt::format("depth{:02}-run{}", depth, run); }

StudyPlan::StudyPlan(Device& device, const Dataset& training_data, const std::optional<Dataset>& test_data,
                     const StudyOptions& given, const Monitor& monitor)
    : data(training_data),
      test(test_data),
      options(checked(given, data.is_images())),
      training(plan_training(data, std::nullopt, options.train)),
      test_rows(std::min(test.value_or(data).count(), kMostTestRows)),
      settings(training.fixed_options()),
      data_id(short_hash(fingerprint(data) + (test ? fingerprint(*test) : ""))) {
  if (test && data.is_images()) conform(*test, data.parts().columns);  // Before any network is trained.
  dim = data.is_images() ? kImageDim : usable_columns(device, *this, monitor);
  if (data.parts().source) sources.push_back(*data.parts().source);
  if (test && test->parts().source) sources.push_back(*test->parts().source);

  std::erase_if(settings, [](const auto& field) { return field.first == "depth"; });
  settings.emplace_back("steps", training.steps);
  std::string text = data_id;
  for (const auto& [name, value] : settings) text += fmt::format(" --{} {}", name, text_of(value));
  id = short_hash(text);
}

std::vector<NetworkId> StudyPlan::networks() const {
  std::vector<NetworkId> list;
  for (Index run = 0; run < options.runs; ++run) {
    for (const Index depth : options.depths) list.push_back({depth, run});
  }
  return list;
}

TrainOptions StudyPlan::options_of(NetworkId network) const {
  TrainOptions own = training.options;
  own.depth = network.depth;
  // 53 bits, which every reader of JSON keeps.
  const Words words = philox(counter_of(Purpose::kStudySeed, {network.depth, network.run, 0}, 0), own.seed);
  own.seed = std::uint64_t{words.y >> 11} << 32 | words.x;
  return own;
}

Architecture StudyPlan::architecture_of(Index depth) const {
  Design design = training.design(data.is_images(), dim);
  design.depth = depth;
  return design.architecture();
}

}  // namespace haarflow
