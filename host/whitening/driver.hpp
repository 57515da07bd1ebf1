#pragma once

#include "host/core/device.hpp"
#include "host/data/inputs.hpp"
#include "host/whitening/tally.hpp"
#include "kernels/api/buffer.hpp"

namespace haarflow {

/// A plan's inputs and replayed rotations, copied into a back end's memory. Real matrices become complex if T is.
template <class T>
class ResidentProblem {
 public:
  ResidentProblem(Device::Parts& device, const SweepPlan& plan, const Monitor& monitor) {
    Backend& backend = *device.backend;
    const Inputs::Parts& inputs = plan.inputs.parts();
    initial_s_ = upload(backend, inputs.s);
    if (plan.has_haar_basis) {
      factors_ = upload_matrices(backend, factors_in_haar_bases(device.pool, plan, monitor));
    } else {
      spectra_ = upload(backend, inputs.spectra);
      factors_ = upload_matrices(backend, inputs.factors);
    }
    if (plan.options.replay) replay_ = upload_matrices(backend, plan.options.replay->parts().values);
    problem_ = {plan.shape,      plan.options.seed, *plan.options.stop, initial_s_.view(),
                spectra_.view(), factors_.view(),   replay_.view()};
  }

  const SweepProblem<T>& problem() const { return problem_; }

 private:
  template <class U>
  static Buffer<U> upload(Backend& backend, const std::vector<U>& values) {
    const auto bytes = static_cast<double>(values.size() * sizeof(U));
    if (bytes > 0 && bytes > static_cast<double>(backend.free_memory())) {
      reject("the inputs take {}, more than is free on {}; split them, or choose another ⟨backend⟩",
             format_bytes(bytes), backend.id());
    }
    return Buffer<U>(backend, values);
  }

  static Buffer<T> upload_matrices(Backend& backend, const Matrices& matrices) {
    if (const auto* same = std::get_if<std::vector<T>>(&matrices)) return upload(backend, *same);
    const auto& reals = std::get<std::vector<double>>(matrices);  // The plan has refused complex ones for a real T.
    check_fits_in_memory(static_cast<double>(reals.size() * sizeof(T)), "the inputs as complex matrices", "split them");
    return upload(backend, std::vector<T>(reals.begin(), reals.end()));
  }

  Buffer<double> initial_s_;
  Buffer<double> spectra_;
  Buffer<T> factors_;
  Buffer<T> replay_;
  SweepProblem<T> problem_;
};

// The arrays that a sweep keeps. Chunks are rotation-major, and the arrays' first axes are (input, rotation).

/// Takes the arrays of the plan's two layouts; each is there if and only if its layout is.
struct SweepWriters {
  std::optional<ArrayWriter> trajectories;
  std::optional<ArrayWriter> covariances;
};

/// Writes Σ at a kept layer for the window's trajectories. It is NaN where `s` is; if the chunk never got to that
/// layer, `s` and `matrices` are empty and all are NaN.
template <class T>
void write_covariances(const SweepPlan& plan, const ArrayWriter& writer, const Window& window, Index layer,
                       std::span<const double> s, std::span<const T> matrices);

/// Runs any of a plan's trajectories, chunk after chunk, on any back end.
class Driver {
 public:
  virtual ~Driver() = default;

  /// The trajectories in flight.
  virtual Index chunk() const = 0;
  /// Calls `after_window` every fraction of a second. That may throw; the arrays then hold all of `tally.done()`.
  virtual void run(Range trajectories, Tally& tally, const std::function<void()>& after_window) = 0;
};

/// Checks the device's kernels, and claims its memory. All but `monitor` must outlive the driver.
std::unique_ptr<Driver> make_driver(Device& device, const SweepPlan& plan, const SweepWriters& writers,
                                    const Monitor& monitor);

/// Without the inputs' bounds.
TallyPlan plan_tally(const SweepPlan& plan);
/// With them.
TallyPlan plan_tally(Device& device, const SweepPlan& plan, const Monitor& monitor);

/// Of `steps` in all, `tally` has those of its finished trajectories. The others of `trajectories` are expected to take
/// as many.
Progress sweep_progress(const Tally& tally, Index steps, Index trajectories, Index layers);

}  // namespace haarflow
