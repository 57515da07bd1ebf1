#include "host/core/device.hpp"

#include <fmt/format.h>

#include <charconv>
#include <optional>
#include <string_view>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/api/host_resources.hpp"

namespace haarflow {
namespace {

constexpr int kMaxThreads = 4096;

/// The N of "cuda:N", and 0 for "cuda".
std::optional<int> cuda_ordinal(std::string_view backend) {
  if (backend == "cuda") return 0;
  constexpr std::string_view kPrefix = "cuda:";
  if (!backend.starts_with(kPrefix)) return std::nullopt;
  backend.remove_prefix(kPrefix.size());
  int ordinal = 0;
  const auto [end, error] = std::from_chars(backend.begin(), backend.end(), ordinal);
  if (error != std::errc() || end != backend.end() || ordinal < 0) return std::nullopt;
  return ordinal;
}

/// The first card that works, or else nothing and the reason.
std::unique_ptr<Backend> first_usable_card(std::string& reason) {
  for (const DeviceInfo& card : list_cuda_devices()) {
    reason = card.reason;
    if (!card.usable) continue;
    try {
      return make_cuda_backend({.ordinal = cuda_ordinal(card.backend).value()});
    } catch (const RuntimeFailure& error) {
      reason = error.what();
    }
  }
  return nullptr;
}

std::unique_ptr<Device::Parts> make_parts(const DeviceOptions& options) {
  check_range(options.threads, 0, kMaxThreads, "--threads");
  auto parts = std::make_unique<Device::Parts>(options.threads > 0 ? options.threads : usable_cores());
  if (const std::optional<int> ordinal = cuda_ordinal(options.backend)) {
    try {
      parts->backend = make_cuda_backend({.ordinal = *ordinal});
    } catch (const RuntimeFailure& error) {
      throw RuntimeFailure(fmt::format("--backend {} is unusable: {}", options.backend, error.what()));
    }
  } else if (options.backend == "auto") {
    std::string reason;
    parts->backend = first_usable_card(reason);
    if (!parts->backend) parts->fallback_reason = reason;
  } else if (options.backend != "cpu") {
    throw InvalidArgument(fmt::format("--backend is '{}', but must be auto, cpu, cuda or cuda:N", options.backend));
  }
  if (!parts->backend) parts->backend = make_cpu_backend(parts->pool);
  return parts;
}

}  // namespace

Device::Device(const DeviceOptions& options) : parts_(make_parts(options)) {}
Device::Device(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Device::Device(Device&&) noexcept = default;
Device& Device::operator=(Device&&) noexcept = default;
Device::~Device() = default;

std::string Device::backend() const { return parts_->backend->id(); }
std::string Device::name() const { return parts_->backend->name(); }
int Device::threads() const { return parts_->pool.size(); }
std::string Device::fallback_reason() const { return parts_->fallback_reason; }

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices = list_cuda_devices();
  const Device cpu({.backend = "cpu", .threads = 1});
  devices.insert(devices.begin(), {.backend = cpu.backend(), .name = cpu.name(), .usable = true, .reason = ""});
  return devices;
}

const char* version() { return HAARFLOW_VERSION; }

}  // namespace haarflow
