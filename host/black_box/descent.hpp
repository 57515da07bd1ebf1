#pragma once

#include <optional>
#include <vector>

#include "haarflow/device.hpp"
#include "host/black_box/target.hpp"

namespace haarflow::black_box {

/// The iterate of one method.
///
/// The projected method's C is a full matrix. But C Q stands for the same q for any orthogonal Q, and a step from it
/// has the same law, times Q. So it too is kept as a triangle, which does not drift round and can be averaged.
class Stepper {
 public:
  /// The start is projected, if the method is. The plan must outlive it.
  explicit Stepper(const Plan& plan);

  const Iterate& iterate() const { return q_; }

  /// One update, from the target's last batch. Returns false if the descent has diverged.
  bool advance(const Target& target, double step);

 private:
  void add_inverse_transpose(double step);
  void project();

  const Plan& plan_;
  Iterate q_;
  std::vector<double> next_, inverse_, reflectors_, work_;
  std::optional<Device> host_;  ///< For the projection.
};

}  // namespace haarflow::black_box
