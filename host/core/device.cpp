#include "host/core/device.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/api/host_resources.hpp"

namespace haarflow {
namespace {

constexpr int kMaxThreads = 4096;

/// The N of "cuda:N".
std::optional<int> cuda_ordinal(std::string_view backend) {
  constexpr std::string_view kPrefix = "cuda:";
  if (!backend.starts_with(kPrefix)) return std::nullopt;
  const std::optional<int> ordinal = number_from<int>(backend.substr(kPrefix.size()));
  return ordinal >= 0 ? ordinal : std::nullopt;
}

/// Gives `parts` the card that `options` ask for, of those with `least_flops` in double precision, or the next that
/// opens. Otherwise it returns why there is none.
std::string open_a_card(Device::Parts& parts, const DeviceOptions& options, double least_flops) {
  std::string reason;
  std::vector<CardInfo> usable;
  for (const CardInfo& card : list_cuda_devices()) {
    if (!card.usable) {
      reason = card.reason;
      if (card.is_present) parts.warnings.push_back("a GPU is passed over: " + card.reason);
    } else if (card.double_flops < least_flops) {
      reason = fmt::format(
          "{} ({}) has {:.0f} GFLOP/s in double precision, and the CPU {:.0f}; ⟨backend⟩ {} takes it anyway",
          card.backend, card.name, card.double_flops / 1e9, least_flops / 1e9, card.backend);
    } else {
      usable.push_back(card);
    }
  }
  for (std::size_t tried = 0; tried < usable.size(); ++tried) {
    const CardInfo& card = usable[(options.card + tried) % usable.size()];
    try {
      parts.backend = make_cuda_backend({.ordinal = cuda_ordinal(card.backend).value()});
      parts.card_flops = card.double_flops;
      return "";
    } catch (const RuntimeFailure& error) {
      reason = error.marked();
      parts.warnings.push_back("a GPU is passed over: " + reason);
    }
  }
  return reason;
}

/// Each gets its share of the threads.
void open_other_cards(Device::Parts& parts) {
  std::vector<CardInfo> cards = list_cuda_devices();
  std::erase_if(cards, [&](const CardInfo& card) { return !card.usable || card.backend == parts.backend->id(); });
  for (const CardInfo& card : cards) {
    auto other = std::make_unique<Device::Parts>(std::max(parts.pool.size() / static_cast<int>(cards.size() + 1), 1));
    try {
      other->backend = make_cuda_backend({.ordinal = cuda_ordinal(card.backend).value()});
      parts.other_cards.emplace_back(std::move(other));
    } catch (const RuntimeFailure& error) {
      const std::string warning = fmt::format("a GPU is passed over: {}", error.marked());
      if (std::ranges::count(parts.warnings, warning) == 0) parts.warnings.push_back(warning);
    }
  }
}

std::unique_ptr<Device::Parts> make_parts(const DeviceOptions& options, double least_flops = 0) {
  check_range(options.threads, 0, kMaxThreads, "⟨threads⟩");
  check_range(options.card, 0, std::numeric_limits<int>::max(), "card");
  auto parts = std::make_unique<Device::Parts>(options.threads > 0 ? options.threads : usable_cores());
  try {
    if (const std::optional<int> ordinal = cuda_ordinal(options.backend)) {
      parts->backend = make_cuda_backend({.ordinal = *ordinal});
    } else if (options.backend == "cuda" || options.backend == "cuda:all") {
      if (const std::string reason = open_a_card(*parts, options, 0); !parts->backend) throw RuntimeFailure(reason);
      if (options.backend == "cuda:all") open_other_cards(*parts);
    } else if (options.backend == "auto") {
      parts->fallback_reason = open_a_card(*parts, options, least_flops);
      if (parts->backend && least_flops == 0) parts->undecided = options;
    } else if (options.backend != "cpu") {
      reject("⟨backend⟩ is '{}', but must be auto, cpu, cuda, cuda:N or cuda:all", options.backend);
    }
  } catch (const RuntimeFailure& error) {
    fail_with("⟨backend⟩ {} is unusable: {}", options.backend, error.marked());
  }
  if (!parts->backend) parts->backend = make_cpu_backend(parts->pool);
  return parts;
}

}  // namespace

double peak_rate(Backend& backend, double seconds) {
  constexpr int kTries = 4;
  double best = 0;
  Index rounds = 1;
  for (int tries = 0; tries < kTries;) {
    const Stopwatch stopwatch;
    const double flop = backend.multiply_add(rounds);
    const double taken = stopwatch.seconds();
    best = std::max(best, flop / taken);
    if (taken < seconds) {
      rounds *= 2;
    } else {
      ++tries;
    }
  }
  return best;
}

Device::Device(const DeviceOptions& options) : parts_(make_parts(options)) {}
Device::Device(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Device::Device(Device&&) noexcept = default;
Device& Device::operator=(Device&&) noexcept = default;
Device::~Device() = default;

std::string Device::backend() const { return parts_->backend->id(); }
std::string Device::name() const {
  const std::size_t others = parts_->other_cards.size();
  return parts_->backend->name() + (others > 0 ? fmt::format(" and {} more", others) : "");
}
int Device::threads() const { return parts_->pool.size(); }
std::string Device::fallback_reason(Spelling spelling) const { return spell(parts_->fallback_reason, spelling); }

std::vector<std::string> Device::warnings(Spelling spelling) const {
  std::vector<std::string> texts = parts_->warnings;
  for (std::string& text : texts) text = spell(text, spelling);
  return texts;
}

Device& Device::for_double_precision() {
  constexpr double kSeconds = 1e-3;
  if (const std::optional<DeviceOptions> options = std::exchange(parts_->undecided, std::nullopt)) {
    const double cpu_flops = peak_rate(*make_cpu_backend(parts_->pool), kSeconds);
    if (parts_->card_flops < cpu_flops) parts_->for_doubles.emplace(make_parts(*options, cpu_flops));
  }
  return parts_->for_doubles ? *parts_->for_doubles : *this;
}

std::vector<DeviceInfo> list_devices(Spelling spelling) {
  const Device cpu({.backend = "cpu", .threads = 1});
  std::vector<DeviceInfo> devices = {{.backend = cpu.backend(), .name = cpu.name(), .usable = true, .reason = ""}};
  for (const DeviceInfo& card : list_cuda_devices()) devices.push_back(card);
  for (DeviceInfo& device : devices) device.reason = spell(device.reason, spelling);
  return devices;
}

const char* version() { return HAARFLOW_VERSION; }

}  // namespace haarflow
