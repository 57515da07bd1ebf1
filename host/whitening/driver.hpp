#pragma once

#include "host/core/device.hpp"
#include "host/whitening/target.hpp"

namespace haarflow {

/// Takes the arrays of the plan's two layouts; each is there if and only if its layout is. Chunks are
/// rotation-major, and the arrays' first axes are (input, rotation).
struct SweepWriters {
  std::optional<ArrayWriter> trajectories;
  std::optional<ArrayWriter> covariances;
};

/// Runs any of a plan's trajectories, chunk after chunk, on any back end.
class Driver {
 public:
  virtual ~Driver() = default;

  /// The trajectories in flight.
  virtual Index chunk() const = 0;
  /// Calls `after_window` every fraction of a second. That may throw; the arrays then hold all of `tally.done()`.
  virtual void run(Range trajectories, Tally& tally, const std::function<void()>& after_window) = 0;
};

/// The check_first_use() of a sweep, on a CPU too: a few trajectories of its shape. Large matrices are stood in for by
/// smaller ones.
void check_kernels(Device::Parts& device, const SweepPlan& plan, const Monitor& monitor);
/// Whether the device's reducer gives the bits of the host's statistics. If not, it warns.
bool check_reducer(Device::Parts& device, bool has_bounds, const Monitor& monitor);

/// On the one back end of `device`.
std::unique_ptr<Driver> make_lone_driver(Device::Parts& device, const SweepPlan& plan, const SweepWriters& writers,
                                         const Monitor& monitor);

/// Checks the kernels of each of the device's cards, and claims their memory. All but `monitor` must outlive the
/// driver.
std::unique_ptr<Driver> make_driver(Device& device, const SweepPlan& plan, const SweepWriters& writers,
                                    const Monitor& monitor);

/// Runs what the tally lacks, to the end of the plan or to its target. It reports its progress, and calls
/// `after_window` while more is left to do.
void run_to_end(
    Driver& driver, const SweepPlan& plan, Tally& tally, const Monitor& monitor,
    const std::function<void()>& after_window = [] {});

/// Without the inputs' bounds.
TallyPlan plan_tally(const SweepPlan& plan);
/// With them.
TallyPlan plan_tally(Device& device, const SweepPlan& plan, const Monitor& monitor);

/// Of `steps` in all, `tally` has those of its finished trajectories. The others of `trajectories` are expected to take
/// as many. An earlier run took the `resumed` ones.
Progress sweep_progress(const Tally& tally, Index steps, Index trajectories, Index layers, Index resumed = 0);

}  // namespace haarflow
