// One call into the library: without the GIL, and watched by Python.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <string>

#include "haarflow/device.hpp"
#include "haarflow/monitor.hpp"

namespace haarflow::python {

namespace nb = nanobind;

/// The native side of `haarflow._call.Call`, which lends the Device and hears what the Monitor is told.
class Call {
 public:
  explicit Call(nb::handle call);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// Returns work(), which runs without the GIL. What a callback or a signal handler raised meanwhile is raised here.
  template <class Work>
  auto run(const Work& work) {
    std::optional<decltype(work())> result;
    perform([&] { result.emplace(work()); });
    return *std::move(result);  // NOLINT(bugprone-unchecked-optional-access): or perform() has thrown.
  }
  void perform(const std::function<void()>& work);

  Device& device() const;
  const Monitor& monitor() const { return monitor_; }

 private:
  bool is_due(const Progress& progress);
  /// Calls into Python, unless that has raised before.
  void with_gil(const std::function<void()>& action);

  nb::handle call_;
  Device* device_ = nullptr;
  bool has_callback_;
  Monitor monitor_;
  std::exception_ptr raised_;
  std::string unit_;
  std::chrono::steady_clock::time_point next_report_;
};

void bind_call(nb::module_& module);
void bind_batched(nb::module_& module);
void bind_black_box(nb::module_& module);
void bind_whitening(nb::module_& module);
void bind_flow(nb::module_& module);
void bind_vi(nb::module_& module);

}  // namespace haarflow::python
