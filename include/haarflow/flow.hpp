// Coupling flows: fit a density to images or to a table, score rows, and draw new ones.
//
// A flow maps normalised data x to latents z. Its *loss* is the mean of (|z|² / 2 - J) / D, J being the logarithm of
// that map's Jacobian determinant: nats a dimension, without the Gaussian's constant.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "haarflow/dataset.hpp"
#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"

namespace haarflow {

/// A trained flow with its normalisation. Immutable, cheap to copy, and tied to no device.
class HAARFLOW_API Flow {
 public:
  /// `path` is a folder of write_flow(), or its model.safetensors. Throws InvalidArgument for a file that is cut,
  /// damaged, foreign or from a later release. Each use of a model whose training had not ended draws a warning.
  static Flow load(const std::filesystem::path& path);
  /// Writes the model.safetensors that write_flow() would have, from which training can go on. `force` replaces an
  /// earlier model, and no other file.
  void save(const std::filesystem::path& path, bool force = false) const;
  /// The same two with that file's content in memory.
  static Flow from_bytes(std::string_view bytes, const std::string& name = "the model");
  std::string to_bytes() const;

  std::int64_t dim() const;  ///< Of the latents.
  std::int64_t depth() const;
  std::int64_t parameters() const;  ///< The trained ones.
  bool is_images() const;
  const std::string& coupling() const;
  double default_temperature() const;  ///< 1 for a table, and for images the paper's 0.7.

  /// A column of a table's samples.
  struct Column {
    std::string name;                 ///< Or its number from 1.
    std::string kind;                 ///< "real", "whole", "boolean" or "category".
    std::vector<std::string> levels;  ///< Of the last two: the labels for which the values 0, 1, 2, ... stand.
  };
  std::vector<Column> columns() const;
  /// The names of those that it is conditioned on.
  std::vector<std::string> given() const;
  /// As read_data(), for just those.
  Dataset read_given(const Source& source, const DatasetOptions& options = {}, const Monitor& monitor = {}) const;

  /// As Dataset::read(), for this flow to score: of a table only its own columns, found by name or else by place.
  Dataset read_data(const Source& source, const DatasetOptions& options = {}, const Monitor& monitor = {}) const;

  struct Parts;                                                                             ///< Internal.
  using Writer = std::function<void(const std::function<void(std::string_view)>& append)>;  ///< Internal.
  explicit Flow(std::shared_ptr<const Parts> parts, Writer write = {})
      : parts_(std::move(parts)), write_(std::move(write)) {}
  const Parts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
  Writer write_;
};

/// Their names, such as "affine" and "rq-spline".
HAARFLOW_API std::vector<std::string> list_couplings();

struct TrainOptions {
  std::optional<std::int64_t> depth = {};   ///< Blocks; 6 behind a mixture, else 20, which is the most for images.
  std::string coupling = {};                ///< One of list_couplings(); "rq-spline" behind a mixture, else "affine".
  std::optional<std::int64_t> hidden = {};  ///< The width of dense subnets; 392 for images, else max(64, D).
  std::optional<std::int64_t> epochs = {};  ///< 45 behind a mixture, else 300.
  std::optional<std::int64_t> steps = {};   ///< In place of `epochs`.
  std::int64_t batch = 240;                 ///< Or all the training rows, if they are fewer.
  double lr = 3e-3;
  std::string schedule = "thirds";         ///< Tenfold lower after each third of the run; or "constant".
  std::optional<double> noise = {};        ///< The deviation of what is added at each use; 0.1 for images, else 0.
  std::optional<double> validation = {};   ///< The share of rows held out; 0.1 for a table without test rows, else 0.
  std::optional<bool> whiten = {};         ///< A fixed Cholesky layer in front; by default for tables.
  std::optional<std::int64_t> limit = {};  ///< Use only the first rows of the data.
  std::uint64_t seed = 0;
  // The coupling's sizes. One that it does not have is refused; docs/couplings.md gives the defaults.
  std::optional<std::int64_t> bins = {};        ///< Of a spline.
  std::optional<std::int64_t> components = {};  ///< Of flowpp and naf; the polynomials of sos; the embedding of umnn.
  std::optional<std::int64_t> degree = {};      ///< Of the polynomials of sos.
  std::optional<double> bound = {};             ///< The splines, sos and umnn are linear beyond -bound and bound.
  /// What stands before the blocks: "mixture", for a table unless `whiten` is false; or "paper", just the
  /// normalisation.
  std::string network = {};
  // For "mixture". A column is a name, or a number from 1.
  std::vector<std::string> given = {};   ///< The others are modelled given these.
  std::string weights = {};              ///< The column of the rows' weights.
  std::vector<std::string> kinds = {};   ///< Such as "age=real"; or whole, or category.
  std::vector<std::string> bounds = {};  ///< Such as "share=0:1" or "loss=:0".
  std::vector<std::string> period = {};  ///< Such as "angle=360".

  /// A stored study is known by a hash of those that are set, in this order. So a new one must be unset by default.
  Fields fields() {
    return {{"depth", &depth, "Coupling blocks; at most 20 for images [6 behind a mixture; else 20]"},
            {"coupling", &coupling,
             "additive, affine, nlsq, sos, flowpp, naf, umnn, or linear-, quadratic-, cubic- or rq-spline [rq-spline "
             "behind a mixture; else affine]"},
            {"bins", &bins, "Of a spline [8]"},
            {"components", &components, "Of flowpp and naf [4]; the polynomials of sos [3]; the embedding of umnn [8]"},
            {"degree", &degree, "Of the polynomials of sos [4]"},
            {"bound", &bound, "The splines, sos and umnn are linear beyond -X and X [4]"},
            {"hidden", &hidden, "The width of dense subnets [392 for images; else 64, or D if larger]"},
            {"epochs", &epochs, "Passes through the data [45 behind a mixture; else 300]"},
            {"steps", &steps, "Steps, in place of epochs"},
            {"batch", &batch, "Rows in a step"},
            {"lr", &lr, "Adam's rate"},
            {"schedule", &schedule, "constant, or thirds: tenfold lower after each third"},
            {"noise", &noise, "The deviation of what is added at each use [0.1 for images; else 0]"},
            {"validation", &validation,
             "The share of rows that choose the model [0.1 for a table without test rows; else 0]"},
            {"whiten", &whiten, "A fixed Cholesky layer in front [for tables]"},
            {"limit", &limit, "Use only the first rows of the data"},
            {"seed", &seed},
            {"network", &network,
             "mixture: a map for each column and a mixture stand before the blocks; or paper [mixture for tables]"},
            {"given", &given, "Model the other columns given these"},
            {"weights", &weights, "The column of the rows' weights"},
            {"kinds", &kinds, "COLUMN=real, whole or category [as the values show]"},
            {"bounds", &bounds, "COLUMN=LOW:HIGH; either may be empty"},
            {"period", &period, "COLUMN=PERIOD, such as angle=360"}};
  }
  /// Those that the paper's network takes.
  Fields paper_fields() { return without(fields(), {"network", "given", "weights", "kinds", "bounds", "period"}); }
};

/// One step of training, as in history.csv.
struct HistoryRow {
  std::int64_t step = 0;   ///< From 1.
  std::int64_t epoch = 0;  ///< From 1.
  double loss = 0;
  double validation_loss = 0;  ///< After each epoch and after the last step; else NaN.
  double lr = 0;

  Fields fields() {
    return {{"step", &step}, {"epoch", &epoch}, {"loss", &loss}, {"validation_loss", &validation_loss}, {"lr", &lr}};
  }
};

struct Training {
  Flow flow;
  std::int64_t steps = 0;           ///< Taken in all.
  std::int64_t kept_step = 0;       ///< The one after which `flow` was taken: the best on held-out rows, or the last.
  bool stopped_early = false;       ///< After 30 epochs without a better validation loss.
  std::vector<double> losses;       ///< Of each step's batch, before its update.
  double validation_loss = 0;       ///< Of `flow` on the held-out rows, or else the test rows. NaN without either.
  double last_validation_loss = 0;  ///< The same of the model after the last step.
  double gaussian_loss =
      0;  ///< Of the training rows' full-covariance Gaussian on the same rows, if they are plain numbers; else NaN.
  double test_loss = 0;           ///< Of `flow` on the test rows. NaN without them.
  double samples_per_second = 0;  ///< Of this call's steps alone. NaN if it took none.
  double seconds = 0;
  std::vector<HistoryRow> history = {};

  Fields fields() {
    return {{"steps", &steps},
            {"kept_step", &kept_step},
            {"stopped_early", &stopped_early},
            {"validation_loss", &validation_loss},
            {"gaussian_loss", &gaussian_loss},
            {"test_loss", &test_loss},
            {"samples_per_second", &samples_per_second},
            {"seconds", &seconds}};
  }
};

/// Fits a flow to `data`. Rows that are held out choose the model that is kept; for a table without any, the `test`
/// rows do. Throws InvalidArgument for a bad option or unusable data, and RuntimeFailure if the loss diverges.
HAARFLOW_API Training train_flow(Device& device, const Dataset& data, const std::optional<Dataset>& test = {},
                                 const TrainOptions& options = {}, const Monitor& monitor = {});

struct CheckpointOptions {
  /// Go on from the folder's checkpoint, if it has one; a finished run takes no more steps. Only `epochs` and `steps`
  /// may have changed.
  bool resume = false;
  double checkpoint_seconds = 30;  ///< Between checkpoints, at least.

  Fields fields() {
    return {{"resume", &resume, "Go on from the checkpoint in the folder, if there is one"},
            {"checkpoint_seconds", &checkpoint_seconds, "Between checkpoints"}};
  }
};

struct TrainingRun {
  Training result;
  std::filesystem::path folder;
  std::string run_json;  ///< The text of the folder's run.json.
};

/// The same, into the run folder `output.out`; by default a new one under runs/. It writes a checkpoint at the start,
/// from time to time, and before it throws Cancelled.
HAARFLOW_API TrainingRun write_flow(Device& device, const Dataset& data, const std::optional<Dataset>& test = {},
                                    const TrainOptions& options = {}, const OutputOptions& output = {},
                                    const CheckpointOptions& checkpoints = {}, const Monitor& monitor = {});

struct EvaluateOptions {
  std::optional<double> noise = {};        ///< By default that of the training for the paper's network, and else 0.
  std::optional<std::int64_t> limit = {};  ///< Use only the first rows of the data.
  bool keep_latents = false;
  std::uint64_t seed = 0;

  Fields fields() {
    return {{"noise", &noise,
             "The deviation of what is added to the data [0; for the paper's network that of the training]"},
            {"limit", &limit, "Use only the first rows"},
            {"keep_latents", &keep_latents},
            {"seed", &seed}};
  }
};

/// Each is in nats a row unless it says otherwise. The last four of the numbers need more rows than dimensions.
struct Evaluation {
  std::int64_t count = 0;
  double noise = 0;
  double loss = 0;
  double nll = 0;             ///< D (loss + log(2 pi) / 2): of the normalised data.
  double bits_per_dim = 0;    ///< For images, on the scale from 0 to 255; else NaN.
  double log_likelihood = 0;  ///< The mean of `log_density`.
  double flow_loss = 0;       ///< `loss` without the share of a Gaussian that some tables' flows have.
  std::int64_t outliers = 0;  ///< Rows whose density comes mostly from that share.
  double s = 0;               ///< The non-Standardness of the latents' mean and covariance.
  double s_floor = 0;         ///< D (D + 3) / 4n, the S that n samples of pure noise show.
  double g_plus_entropy = 0;  ///< The flow's own nll less s: the latents' non-Gaussianity, plus x's entropy.
  double next_bound = 0;      ///< Theorem 1's bound on the mean of S after one more block.
  /// (N), in the data's own units, bytes as 255ths. In both arrays a row that the reader left out is NaN.
  Array log_density;
  Array latents;  ///< (N, D), with `keep_latents`.
  std::int64_t flagged =
      0;                  ///< Rows that break a rule which the training rows kept, such as whole numbers or a constant.
  Array flags = Array();  ///< (N): 1 for those, and else 0.

  Fields fields() {
    return {{"count", &count},
            {"noise", &noise},
            {"loss", &loss, "(|z|^2 / 2 - J) / D, in nats a dimension"},
            {"nll", &nll, "of the normalised data, in nats a row"},
            {"bits_per_dim", &bits_per_dim, "of the noisy pixels, on the scale from 0 to 255"},
            {"log_likelihood", &log_likelihood, "the mean log-density, in the file's own units"},
            {"flow_loss", &flow_loss, "the loss without a table's millionth of a Gaussian"},
            {"outliers", &outliers},
            {"s", &s, "the latents' non-Standardness"},
            {"s_floor", &s_floor, "the S of as many samples of pure noise"},
            {"g_plus_entropy", &g_plus_entropy, "their non-Gaussianity, plus the data's entropy"},
            {"next_bound", &next_bound, "Theorem 1's bound on S after one more block"},
            {"log_density", &log_density},
            {"latents", &latents},
            {"flagged", &flagged},
            {"flags", &flags}};
  }
};

/// Throws InvalidArgument if the data is not of the kind that the flow was fitted to.
HAARFLOW_API Evaluation evaluate_flow(Device& device, const Flow& flow, const Dataset& data,
                                      const EvaluateOptions& options = {}, const Monitor& monitor = {});

/// Evaluation::log_density alone, without noise.
HAARFLOW_API Array log_prob(Device& device, const Flow& flow, const Dataset& data, const Monitor& monitor = {});

/// Each name may be empty.
struct EvaluationFiles {
  std::filesystem::path latents = {};      ///< A .npy file.
  std::filesystem::path log_density = {};  ///< A .npy file.
  std::filesystem::path out = {};          ///< A .csv file with one row: the numbers.
  bool force = false;

  Fields fields() {
    return {{"latents", &latents, "Write each row's latent, as .npy"},
            {"log_density", &log_density, "Write each row's log-density in the file's own units, as .npy"},
            {"out", &out},
            {"force", &force}};
  }
};

/// The same, into those files. Latents that go to a file are not returned.
HAARFLOW_API Evaluation write_evaluation(Device& device, const Flow& flow, const Dataset& data,
                                         const EvaluateOptions& options, const EvaluationFiles& files,
                                         const Monitor& monitor = {});

struct SampleOptions {
  std::int64_t count = 64;
  /// The latents' deviation; 1 draws from the fitted density itself. By default Flow::default_temperature().
  std::optional<double> temperature = {};
  std::uint64_t seed = 0;
  /// For a flow that is conditioned, as from Flow::read_given(). Each of its rows gets `count` rows in turn.
  std::optional<Dataset> given = {};

  Fields fields() {
    return {{"count", &count, "Rows to draw, for each given row"},
            {"temperature", &temperature, "The latents' deviation; 1 is the fitted density itself [1; for images 0.7]"},
            {"seed", &seed}};
  }
};

/// New rows in the data's own units, of shape (count, Flow::columns()) or (count, 28, 28). Pixels are not clipped to
/// [0, 1].
HAARFLOW_API Array sample_flow(Device& device, const Flow& flow, const SampleOptions& options = {},
                               const Monitor& monitor = {});

/// The rows that the flow maps to these latents, of shape (N, D), in the same form. A latent with NaN gives NaN.
/// `given` has a row for each.
HAARFLOW_API Array invert_flow(Device& device, const Flow& flow, const Array& latents, const Monitor& monitor = {},
                               const std::optional<Dataset>& given = {});
HAARFLOW_API Array invert_flow(Device& device, const Flow& flow, const Source& latents, const Monitor& monitor = {},
                               const std::optional<Dataset>& given = {});

/// Writes new rows, or those behind `latents`, to `output.out`: .npy, .csv or, for images, .png. Returns
/// their count.
HAARFLOW_API std::int64_t write_samples(Device& device, const Flow& flow, const SampleOptions& options,
                                        const OutputOptions& output, const Source& latents = {},
                                        const Monitor& monitor = {});

}  // namespace haarflow
