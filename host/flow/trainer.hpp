// A training run: its checked options, its checkpoint, and its loop.
#pragma once

#include "host/flow/model.hpp"
#include "host/formats/safetensors.hpp"
#include "host/formats/writer.hpp"
#include "kernels/common/flow/adam.hpp"

namespace haarflow {

/// How the warning starts that a flow is worse than a Gaussian.
inline constexpr std::string_view kWorseThanGaussian = "the flow's validation loss";

Coupling coupling_of(const TrainOptions& options);
void set_coupling(TrainOptions& options, const Coupling& coupling);

struct TrainPlan {
  TrainOptions options;     ///< With every default set.
  Index rows = 0;           ///< The first rows of the data, which are all that is used.
  Index held_out = 0;       ///< Those of them that are not trained on.
  bool keeps_best = false;  ///< Whether held-out rows, or else the test rows, choose the model and end the run.
  Index batch = 0;
  Index epoch_steps = 0;
  Index steps = 0;
  Schedule schedule;

  /// For data with this many usable columns.
  Design design(bool images, Index dim) const {
    return {images, dim, *options.depth, *options.hidden, coupling_of(options)};
  }
  bool has_mixture() const { return options.network == "mixture"; }
  /// The options that a resumed run must keep.
  RecordFields fixed_options() const;
};

/// Whether a TableModel is to stand before the blocks. Throws InvalidArgument for options that need one in vain.
bool wants_mixture(const TrainOptions& options, bool images);

/// The data as that network takes it.
inline Dataset data_for(const Dataset& data, const TrainOptions& options, const Monitor& monitor) {
  return wants_mixture(options, data.is_images()) ? counted_rows(data, options) : numbers_of(data, monitor);
}

/// Throws InvalidArgument for a bad option, or if `test` is not of the kind of `data`.
TrainPlan plan_training(const Dataset& data, const std::optional<Dataset>& test, const TrainOptions& options);

/// Throws InvalidArgument for a bad --schedule or --lr.
Schedule schedule_of(const std::string& name, double lr, Index steps);

struct SplitData {
  Dataset training;
  std::optional<Dataset> held_out;
};

/// The rows that are held out are drawn from the seed.
SplitData split_data(const Dataset& data, const TrainPlan& plan);

/// The first `limit` rows, or all; without a copy if that is all. Throws InvalidArgument for a limit below 1.
Dataset first_rows(const Dataset& data, std::optional<Index> limit);

// model.safetensors: a flow, and all that its training needs to go on. docs/flow.md gives the format.

inline constexpr const char* kCheckpointName = "model.safetensors";
inline constexpr int kCheckpointFormat = 2;  ///< Of one with a TableModel; the others have 1.

/// A run after some steps. Its place in the data and its noise follow from their count.
struct TrainingState {
  AdamState adam;
  std::vector<float> parameters;  ///< After the last step.
  std::vector<double> losses;     ///< Of each step.
  std::vector<double> rates;      ///< Of each step.
  /// The validation loss at the start and after each epoch; empty without rows for it.
  std::vector<double> epoch_losses;
  std::vector<float> best_parameters;  ///< Where that was least; empty if the run keeps its last model.
};

struct Checkpoint {
  Flow::Parts flow;
  TrainingState state;
};

/// The texts of a run's fixed options and the fingerprints of its "data" and "test", from which its Identity follows.
using TrainingKeys = std::map<std::string, std::string>;
TrainingKeys training_keys(const Dataset& data, const std::optional<Dataset>& test, const TrainPlan& plan);

std::vector<HistoryRow> history_of(const TrainingState& state, Index epoch_steps, double last_validation_loss);

/// A flow that can save its whole checkpoint.
Flow flow_of(Checkpoint checkpoint, TrainingKeys keys);

/// write_flow(), but for the figures.
decltype(write_flow) train_into_folder;

/// The same checkpoint gives the same bytes.
void write_checkpoint(const Append& append, const Checkpoint& checkpoint, const TrainingKeys& keys,
                      bool is_finished = true);

/// Throws InvalidArgument for a file that is cut, damaged, foreign or from a later release.
std::pair<Checkpoint, TrainingKeys> read_checkpoint(const std::filesystem::path& path);

// A TableModel in a checkpoint. The tensors point into `storage`.
void add_table_model(const TableModel& model, const Columns& columns, TensorMetadata& metadata,
                     std::vector<Tensor>& tensors, std::list<std::vector<double>>& storage);
/// Adds the levels to `columns`. Nothing if the parts do not fit each other.
std::optional<TableModel> read_table_model(const SafetensorsFile& file, Columns& columns);

/// Writes marginals.csv and pairs.csv, which set samples against these rows, and returns how often a row's nearest
/// neighbour among both is of its own kind.
double write_comparison(Device& device, const Flow& flow, const Dataset& rows, std::span<const double> weights,
                        AtomicFile& marginals, AtomicFile& pairs);

/// One run of training, from its start or from a checkpoint.
class Trainer {
 public:
  struct Saving {
    std::function<void(const Checkpoint&)> save = {};  ///< Empty for a run without checkpoints.
    double seconds = 0;
  };

  /// `earlier` is of the same data and fixed options. `monitor` must outlive the trainer.
  Trainer(Device::Parts& device, const Dataset& data, const std::optional<Dataset>& test, const TrainPlan& plan,
          std::optional<Checkpoint> earlier, const Monitor& monitor);

  /// Takes the steps that are left. It saves from time to time, before it throws Cancelled, and, when the loss
  /// diverges, the last state with a best validation loss. It does not save at the end, and leaves the result's flow to
  /// flow_of().
  Training run(const Saving& saving);

  bool is_finished() const;
  /// Before run() or after it, when its flow is the one that is kept.
  Checkpoint& checkpoint() { return now_; }

 private:
  void start(Device::Parts& device, const Dataset& data, SplitData& split);
  /// A row's discrete values are jittered, and its weight is met, by several copies.
  void hold_copies(ThreadPool& pool, const Dataset& training);
  ScoredData scored(ThreadPool& pool, const Dataset& rows);
  void take_steps(Index steps);
  /// Whether it is the best so far.
  bool validate_epoch();
  bool lost_patience() const;
  Index best_epoch() const;
  /// Brings now_ up to the back end's state, and throws RuntimeFailure if that has diverged. Returns whether its
  /// flow is good enough to replace a checkpoint's.
  bool fetch_state();
  /// Whether a model is kept that is better than the start.
  bool has_better() const;
  /// Of the next step. So many excessive losses in a row are a divergence.
  void check_loss(double loss, Index excessive_steps) const;
  [[noreturn]] void diverge(double loss, Index step) const;
  void loop(const Saving& saving, std::optional<Checkpoint>& unsaved_best);
  Training conclude();
  Progress progress() const;

  TrainPlan plan_;
  const Monitor& monitor_;
  std::optional<ColumnPlan> columns_;  ///< With a mixture.
  Checkpoint now_;
  double loss_offset_ = 0;  ///< What the layers before the blocks add to the training loss, on average.
  double gaussian_loss_ = kNaN;
  double least_gain_ = 0;  ///< Of the validation loss, for a model to replace the start.
  Index first_step_ = 0;
  double step_seconds_ = 0;  ///< Of all this run's steps.
  std::optional<Network> network_;
  std::optional<ResidentData> training_;
  std::optional<ScoredData> validation_, test_;  ///< `test_` only beside held-out rows.
  std::optional<Optimizer> optimizer_;
};

}  // namespace haarflow
