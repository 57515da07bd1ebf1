// The statistics of a sweep, which can be saved and merged.
#pragma once

#include "host/whitening/distribution.hpp"
#include "host/whitening/plan.hpp"

namespace haarflow {

/// A weighted mean and sum of squared deviations, updated without cancellation (Chan, Golub and LeVeque 1979).
struct RunningMean {
  double weight = 0;
  double mean = 0;
  double squares = 0;

  void add(double value, double value_weight = 1) { merge({value_weight, value, 0}); }

  void merge(const RunningMean& other) {
    if (other.weight == 0) return;
    const double share = other.weight / (weight + other.weight);
    const double gap = other.mean - mean;
    mean += gap * share;
    squares += other.squares + gap * gap * weight * share;
    weight += other.weight;
  }

  /// The weighted sum of (value - centre)².
  double squares_about(double centre) const { return squares + weight * (mean - centre) * (mean - centre); }
};

/// The quantities of a layer whose quartiles are taken: S, its ratio, and each bound's. Series 5 l + q is quantity q of
/// layer l.
inline constexpr Index kQuantities = kSeries;

/// A Tally as plain arrays, for checkpoints and for messages between ranks. docs/formats.md describes each.
struct TallySnapshot {
  static constexpr Index kCounts = 4;
  static constexpr Index kCutColumns = 2 + kQuantities;
  static constexpr Index kPageColumns = 2 + kPageBins;

  /// Calls `visit(name, array, columns)` for each array but `values`.
  template <class Image, class Visit>
  static void each(Image& snapshot, Visit visit) {
    visit("done", snapshot.done, 2);
    visit("counts", snapshot.counts, kCounts);
    visit("failures", snapshot.failures, 3);
    visit("moments", snapshot.moments, 3);
    visit("clusters", snapshot.clusters, 1);
    visit("cut_clusters", snapshot.cut_clusters, kCutColumns);
    visit("slices", snapshot.slices, 3);
    visit("input_clusters", snapshot.input_clusters, 3);
    visit("cut_s", snapshot.cut_s, 1);
    visit("extremes", snapshot.extremes, 2);
    visit("pages", snapshot.pages, kPageColumns);
  }

  std::vector<Index> done;      ///< First trajectory, end.
  std::vector<Index> counts;    ///< Steps, failures, and the first failure's trajectory and layer.
  std::vector<Index> failures;  ///< Layer, input, and the trajectories that broke down there.
  std::vector<double> moments;  ///< Weight, mean, squares: for each layer, of each input and then five of clusters.
  std::vector<Index> clusters;  ///< For each layer reached, the clusters in those moments.
  std::vector<double> cut_clusters;    ///< Layer, cluster, count, and the sums of the four ratios.
  std::vector<double> slices;          ///< For each layer, two moments of each slice, if there are several.
  std::vector<double> input_clusters;  ///< For each layer, the moments of each input, if a cluster has several copies.
  std::vector<double> cut_s;           ///< Then also, for each cut cluster, each input's sum of S.
  std::vector<double> extremes;        ///< For each series, the least and the greatest number in its histogram.
  std::vector<Index> pages;            ///< Series, page, and the counts of its bins.
  std::vector<double> values;          ///< For exact quartiles, blocks of: series, count, and as many numbers.
};

/// Up to this many trajectories, quartiles are exact.
inline constexpr Index kExactTrajectories = Index{1} << 18;

/// One input's row, from the moments of S over those that took the step, and the count of those that have stopped.
InputStatistics input_statistics(const RunningMean& stepped, Index stopped);

/// The statistics of one layer. If trajectories arrive in rising order, every sum has one order, however they are cut
/// into chunks and wherever the accumulator is saved and loaded. Unless `exact`, its memory does not grow with their
/// number. Neighbours in an array share no cache line.
class alignas(128) LayerAccumulator {
 public:
  /// Trajectory t starts from input t % inputs. A cluster (see Sharing) has up to `cluster` of them.
  LayerAccumulator(Index inputs, Index cluster, bool exact, bool has_bounds = false);

  /// Takes trajectories from `first` on: their S at this layer, NaN for those that did not take its step, and their S
  /// at the layer before (empty at layer 0). `bounds` is (kBoundKinds, trajectories) in nats, if there are any. With
  /// them, all of the range `seen` has arrived; a cluster that reaches out of it is *cut*, and waits for settle().
  void add(Index first, std::span<const double> s, std::span<const double> before, std::span<const double> bounds,
           Range seen);

  // The same through a Reducer.
  void put_moments(std::span<double> moments) const;
  /// The sums so far of the cluster of this trajectory.
  ClusterSums carried(Index trajectory) const;
  /// Those of the clusters of the trajectories from `first` on.
  void add(Index first, std::span<const ClusterSums> clusters, Range seen);
  void add(const DrainedLayer& drained);

  /// Closes the cut clusters that lie within `done`.
  void settle(const Ranges& done);

  /// Takes in other trajectories. Counts and quartiles are then those of one accumulator; means and standard errors
  /// agree to rounding.
  void merge(const LayerAccumulator& other);

  /// Appends it to the snapshot, as Distribution::save() does.
  void save(Index layer, TallySnapshot& snapshot);
  /// Takes this layer's rows of a snapshot whose sizes are checked, after its distributions have theirs. Returns false
  /// if they do not agree.
  bool load(Index layer, const TallySnapshot& snapshot);
  Distribution& distribution(Index quantity) { return quantity == 0 ? s_ : ratios_[quantity - 1].values; }

  Index count() const { return s_.count(); }
  Index count_of(Index input) const { return static_cast<Index>(inputs_[input].weight); }
  /// `unbroken(input)` counts its trajectories that have not broken down. Those that took no step here have stopped,
  /// and their S counts as 0.
  LayerStatistics finish(const std::function<Index(Index)>& unbroken);
  /// Over the clusters that are closed. `copies(input)` counts its trajectories, stopped ones too.
  double ratio_se(const std::function<Index(Index)>& copies) const;
  /// False if trajectories came from a checkpoint of release 0.1, and there are several slices.
  bool has_slices() const;
  /// After finish(), appends this layer's quantiles and histograms.
  void describe(Index layer, const SweepOptions& options, SweepResult& result);

 private:
  static constexpr Index kRatios = kQuantities - 1;

  /// The ratio of S, or of a bound, to the S of the layer before.
  struct Ratio {
    Distribution values;
    RunningMean by_count = {};  ///< With n the count of a cluster's ratios: the moments of their mean, weighted by n.
  };

  struct Cluster {
    Index number = 0;
    Index count = 0;
    std::array<double, kRatios> sums = {};
    std::array<double, kLargestGroup / 2> s = {};  ///< The sum for each input, if it has several copies here.
  };

  /// The moments of the mean ratios of a slice's clusters.
  struct Slice {
    RunningMean by_count;
    RunningMean by_square;
  };

  /// Takes the ratios of the trajectories `first + places[i]`, whose S is `s[i]`.
  void add_ratios(Index first, std::span<const Index> places, std::span<const double> s, std::span<const double> before,
                  std::span<const double> bounds, Range seen, Cluster& open);
  Range span_of(Index number) const { return {sharing_.first_of(number), sharing_.first_of(number + 1)}; }
  /// With what has arrived of it before.
  Cluster open_cluster(Index number);
  void leave(const Cluster& cluster, Range seen);
  void close(const Cluster& cluster, bool is_whole = true);
  void keep_cut(const Cluster& piece);

  Sharing sharing_;
  Index used_ratios_;
  std::vector<RunningMean> inputs_;  ///< Of S.
  Distribution s_;
  std::vector<Ratio> ratios_;  ///< That of S, then one for each kind of bound.

  Index clusters_ = 0;
  RunningMean by_square_;      ///< As `ratios_[0].by_count`, weighted by n².
  std::vector<Slice> slices_;  ///< Empty if there is only one.
  /// Of each input's mean S in the whole clusters, if those have several copies of it.
  std::vector<RunningMean> input_clusters_;
  std::map<Index, Cluster> cut_;
  Index stopped_ = 0;  ///< Set by finish().
};

/// What the statistics need to know of a sweep.
struct TallyPlan {
  Index inputs = 0;
  Index layers = 0;
  bool independent = false;
  bool exact = false;
  double stop = 0;
  std::vector<Bounds> bounds = {};  ///< Those of the inputs, if the sweep has any.
  Index group_size = 1;             ///< Above 1 just if the trajectories are grouped.

  Index cluster() const { return independent ? 1 : group_size > 1 ? group_size : inputs; }
};

/// The largest `ratio_se` of the layers that a tenth of the trajectories took; NaN if one of those has none.
double largest_se(std::span<const LayerStatistics> layers);

/// The largest share of Theorem 3's bound that an input's mean S takes. NaN unless the theorem applies.
double largest_theorem3_share(const SweepResult& result);

/// The statistics of any set of a sweep's trajectories. Each layer has its own accumulator, so layers are shared out
/// among the threads.
class Tally {
 public:
  /// Both must outlive it.
  Tally(ThreadPool& pool, const TallyPlan& plan) : pool_(&pool), plan_(&plan) {}
  /// Nothing if save() cannot have made this snapshot under this plan, of trajectories within `all`.
  static std::optional<Tally> load(ThreadPool& pool, const TallyPlan& plan, const TallySnapshot& snapshot, Range all);

  /// A chunk's windows must come in order. They are held back until its last, so that the tally can be saved at any
  /// time; but a chunk that has too many leaves it *torn* until then.
  void add(const WindowValues& window, bool is_last);
  bool is_torn() const { return is_torn_; }

  // Or a Reducer takes whole chunks, and the tally is torn until that is drained.
  void lend_moments(Reducer& reducer) const;
  /// ReduceArgs::carried, for a chunk that begins with this trajectory.
  std::vector<ClusterSums> carried(Index trajectory) const;
  /// Whether a trajectory of a chunk with this S at layer 0 broke down.
  bool has_failures(std::span<const double> before, std::span<const ClusterSums> sums) const;
  /// Only then does the window need its `s`.
  void add(const WindowValues& window, std::span<const ClusterSums> sums);
  void drain(Reducer& reducer);

  const TallyPlan& plan() const { return *plan_; }
  const Ranges& done() const { return done_; }
  /// Those of done().
  Index steps() const { return steps_; }
  /// Those of the chunk that has not ended.
  Index open_steps() const { return open_steps_; }

  /// Of what is finished, as finish() would give it if no cluster is cut.
  double largest_se() const;
  bool has_slices() const { return std::ranges::all_of(layers_, &LayerAccumulator::has_slices); }

  /// `other` is of other trajectories, under the same plan or one that differs in being exact.
  void merge(const Tally& other);
  /// The tally of done(), unless it is torn. Exact values are in only the first snapshot that can have them, and load()
  /// needs those of all.
  TallySnapshot save();

  /// Warns of trajectories that broke down. `haar_limit` is the limiting ratio, or NaN if the rotations are not Haar.
  /// Of the options it reads the quantiles and the histograms.
  SweepResult finish(double haar_limit, const Monitor& monitor, const SweepOptions& options = {});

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
  /// Counts an input's trajectories that have not broken down by this layer.
  std::function<Index(Index)> unbroken_at(Index layer) const;
  void take(const WindowValues& window);
  Failures take_layer(const WindowValues& window, Index layer, Range seen);
  Failures failures_at(const WindowValues& window, Index layer) const;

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
