#pragma once

#include <fmt/format.h>

#include <variant>
#include <vector>

#include "haarflow/error.hpp"
#include "host/core/device.hpp"
#include "host/core/limits.hpp"
#include "host/inputs/parts.hpp"
#include "host/whitening/basis.hpp"
#include "host/whitening/plan.hpp"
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
      throw InvalidArgument(
          fmt::format("the inputs take {}, more than is free on {}; split them, or choose another "
                      "--backend",
                      format_bytes(bytes), backend.id()));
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

}  // namespace haarflow
