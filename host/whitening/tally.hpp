#pragma once

#include <string>
#include <vector>

#include "host/whitening/plan.hpp"
#include "host/whitening/statistics.hpp"
#include "host/whitening/window.hpp"
#include "kernels/api/thread_pool.hpp"

namespace haarflow {

/// The statistics of a whole sweep. Each layer has its own accumulator, so layers are shared out among the threads.
class Tally {
 public:
  /// `bounds` are those of the inputs, if the plan has any.
  Tally(ThreadPool& pool, const SweepPlan& plan, std::vector<Bounds> bounds);

  /// Windows must come in order.
  void add(const WindowValues& window);

  Index steps() const { return result_.steps; }

  /// Warns of trajectories that broke down.
  SweepResult finish(const Monitor& monitor);

 private:
  struct Counts {
    Index steps = 0;
    Index failed = 0;
  };

  Counts add_layer(const WindowValues& window, Index layer);
  void name_failure(const WindowValues& window, Index layer);

  ThreadPool& pool_;
  const SweepPlan& plan_;
  std::vector<LayerAccumulator> layers_;  ///< One for each layer reached.
  std::vector<double> first_bounds_;      ///< The inputs' bounds, in the layout of a window's.
  SweepResult result_;
  std::string first_failure_;
};

}  // namespace haarflow
