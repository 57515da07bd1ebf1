// The closed-form blocks of Proposition 2, along one trajectory of a sweep.
#pragma once

#include <span>
#include <vector>

#include "host/core/device.hpp"
#include "host/whitening/plan.hpp"
#include "kernels/api/backend.hpp"
#include "kernels/api/buffer.hpp"

namespace haarflow {

/// x -> [[R, 0], [T, S_a]] x, after a rotation.
template <class T>
struct LinearCoupling {
  std::vector<double> diagonal;  ///< (dim): that of R, then that of S_a.
  std::vector<T> shear;          ///< (active, passive): T.
  double s = 0;                  ///< The non-Standardness that it leaves.
};

/// Takes the steps of one trajectory of input 0 again, on the host, where the sweep itself forms no coupling.
template <class T>
class BlockBuilder {
 public:
  /// The D x D matrices that it holds at once, with the back end's scratch memory for a rotation.
  static constexpr int kWorkMatrices = 8;

  BlockBuilder(Device::Parts& device, const SweepPlan& plan, Index rotation);

  /// (dim, dim): the rotation of block `layer`, from 0, as the sweep drew it. The first one includes the basis
  /// that a spectrum may have been given, so that the blocks take the diagonal matrix.
  std::vector<T> rotation(Index layer) const;
  /// The best coupling after the rotation `q`, which it also applies. Throws RuntimeFailure if it breaks down.
  LinearCoupling<T> step(std::span<const T> q);
  /// (dim, dim): [[R, 0], [T, S_a]] Q.
  std::vector<T> matrix(const LinearCoupling<T>& coupling, std::span<const T> q) const;
  /// The S that a (dim, dim) matrix leaves of the covariance at the start.
  double s_after(std::vector<T> map) const;

 private:
  Device::Parts& device_;
  const SweepPlan& plan_;
  Index rotation_;
  Index dim_;
  Index passive_;
  Buffer<T> drawn_;
  std::vector<T> factor_;  ///< (dim, dim): L, lower triangular, with Σ = L L*.
};

}  // namespace haarflow
