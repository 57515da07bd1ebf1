// Adam (Kingma and Ba 2015), with bias correction and without weight decay.
#pragma once

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// A rate that falls tenfold at each of two steps.
struct Schedule {
  double rate = 0;
  Index first_fall = std::numeric_limits<Index>::max();
  Index second_fall = std::numeric_limits<Index>::max();

  /// `step` counts from 0.
  HAARFLOW_HD double at(Index step) const { return step < first_fall ? rate : rate / (step < second_fall ? 10 : 100); }
};

/// A loss starts near 0.5.
HAARFLOW_HD bool is_excessive(double loss) { return !(loss <= 100 && loss > -1e8); }

/// One step's constants. A deep flow can throw one far row so far that its gradient would swamp or overflow the
/// moments. So in a `guarded` step with an excessive loss, each gradient counts at most as its running root mean
/// square; and in any guarded step NaN counts as 0, and the moments stay finite.
class AdamStep {
 public:
  AdamStep() = default;
  HAARFLOW_HD AdamStep(const Schedule& schedule, Index step, double scale, bool guarded, double loss)
      : scale_(static_cast<float>(scale)),
        rate_(static_cast<float>(schedule.at(step) / (1 - std::pow(kBeta1, static_cast<double>(step + 1))))),
        unbias_(static_cast<float>(1 / std::sqrt(1 - std::pow(kBeta2, static_cast<double>(step + 1))))),
        guarded_(guarded),
        excessive_(is_excessive(loss)) {}

  HAARFLOW_HD void apply(float gradient, float& parameter, float& first, float& second) const {
    float g = scale_ * gradient;
    if (guarded_) {
      const float most = excessive_ ? std::sqrt(second) * unbias_ : kMostGradient;
      const float size = std::abs(g);
      g = size <= most ? g : std::copysign(size > most ? most : 0.0F, g);
    }
    first += static_cast<float>(1 - kBeta1) * (g - first);
    second += static_cast<float>(1 - kBeta2) * (g * g - second);
    parameter -= rate_ * first / (std::sqrt(second) * unbias_ + kEpsilon);
  }

 private:
  static constexpr double kBeta1 = 0.9;
  static constexpr double kBeta2 = 0.999;
  static constexpr float kEpsilon = 1e-8F;
  static constexpr float kMostGradient = 1e6F;

  float scale_;
  float rate_;
  float unbias_;
  bool guarded_;
  bool excessive_;
};

}  // namespace haarflow
