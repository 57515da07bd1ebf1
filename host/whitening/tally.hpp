#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "host/whitening/statistics.hpp"
#include "host/whitening/window.hpp"
#include "kernels/api/thread_pool.hpp"

namespace haarflow {

/// What the statistics need to know of a sweep.
struct TallyPlan {
  Index inputs = 0;
  Index layers = 0;
  bool independent = false;
  bool exact = false;
  double stop = 0;
  std::vector<Bounds> bounds = {};  ///< Those of the inputs, if the sweep has any.
};

/// The largest share of Theorem 3's bound that an input's mean S takes. NaN unless the theorem applies.
double largest_theorem3_share(const SweepResult& result);

/// The statistics of any set of a sweep's trajectories. Each layer has its own accumulator, so layers are shared out
/// among the threads.
class Tally {
 public:
  /// Both must outlive it.
  Tally(ThreadPool& pool, const TallyPlan& plan) : pool_(&pool), plan_(&plan) {}
  /// Nothing if save() cannot have made this image under this plan, of trajectories within `all`.
  static std::optional<Tally> load(ThreadPool& pool, const TallyPlan& plan, const TallyImage& image, Range all);

  /// A chunk's windows must come in order. They are held back until its last, so that the tally can be saved at any
  /// time; but a chunk that has too many leaves it *torn* until then.
  void add(const WindowValues& window, bool is_last);
  bool is_torn() const { return is_torn_; }

  const Ranges& done() const { return done_; }
  /// Those of done().
  Index steps() const { return steps_; }
  /// Those of the chunk that has not ended.
  Index open_steps() const { return open_steps_; }

  /// `other` is of other trajectories.
  void merge(const Tally& other);
  /// The tally of done(), unless it is torn. Exact values are in only the first image that can have them, and load()
  /// needs those of all.
  TallyImage save();

  /// Warns of trajectories that broke down. `haar_limit` is the limiting ratio, or NaN if the rotations are not Haar.
  SweepResult finish(double haar_limit, const Monitor& monitor);

 private:
  struct Failures {
    void merge(const Failures& other);

    Index count = 0;
    std::pair<Index, Index> first = {};  ///< The lowest trajectory, and its layer.
    /// How many broke down at each layer and input. A checkpoint of release 0.1 does not tell.
    std::map<std::pair<Index, Index>, Index> places = {};
  };

  struct HeldWindow {
    Window window;
    std::vector<double> before;
    std::vector<double> s;
    std::vector<double> bounds;
  };

  void reach(Index layers);
  void take(const WindowValues& window);
  Failures take_layer(const WindowValues& window, Index layer, Range seen);

  ThreadPool* pool_;
  const TallyPlan* plan_;
  std::vector<LayerAccumulator> layers_;  ///< One for each layer reached.
  std::vector<double> first_bounds_;      ///< The inputs' bounds, in the layout of a window's.
  Ranges done_;
  Index steps_ = 0;
  Failures failures_;

  std::vector<HeldWindow> held_;
  Index held_values_ = 0;
  Index open_steps_ = 0;
  bool is_torn_ = false;
};

}  // namespace haarflow
