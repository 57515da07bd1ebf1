// Coupling flows: fit a density to images or to a table, score rows, and draw new ones.
//
// A flow maps normalised data x to latents z. Its *loss* is the mean of (|z|² / 2 - J) / D, J being the logarithm of
// that map's Jacobian determinant: nats a dimension, without the Gaussian's constant. A table's density also holds a
// millionth of the training rows' Gaussian, which bounds the loss of rows far from all of them.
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
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"

namespace haarflow {

/// A trained flow with its normalisation. Immutable, cheap to copy, and tied to no device.
class HAARFLOW_API Flow {
 public:
  /// `path` is a folder of write_flow(), or its model.safetensors. Throws InvalidArgument for a file that is cut,
  /// damaged, foreign or from a later release. Each use of a model whose training had not ended draws a warning.
  static Flow load(const std::filesystem::path& path);

  std::int64_t dim() const;
  std::int64_t depth() const;
  std::int64_t parameters() const;  ///< The trained ones.
  bool is_images() const;
  const std::string& coupling() const;
  double default_temperature() const;  ///< 1 for a table, and for images the paper's 0.7.

  /// As Dataset::read(), for this flow to score: of a table only its own columns, found by name or else by place.
  Dataset read_data(const std::filesystem::path& path, const DatasetOptions& options = {},
                    const Monitor& monitor = {}) const;

  struct Parts;  ///< Internal.
  explicit Flow(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}
  const Parts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
};

/// Their names, such as "affine" and "rq-spline".
HAARFLOW_API std::vector<std::string> list_couplings();

struct TrainOptions {
  std::int64_t depth = 20;                  ///< Blocks; at most 20 for images.
  std::string coupling = "affine";          ///< One of list_couplings().
  std::optional<std::int64_t> hidden = {};  ///< The width of dense subnets; 392 for images, else max(64, D).
  std::int64_t epochs = 300;
  std::optional<std::int64_t> steps = {};  ///< In place of `epochs`.
  std::int64_t batch = 240;                ///< Or all the training rows, if they are fewer.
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
};

struct Training {
  Flow flow;
  std::int64_t steps = 0;           ///< Taken in all.
  std::int64_t kept_step = 0;       ///< The one after which `flow` was taken: the best on held-out rows, or the last.
  bool stopped_early = false;       ///< After 30 epochs without a better validation loss.
  std::vector<double> losses;       ///< Of each step's batch, before its update.
  double validation_loss = 0;       ///< Of `flow` on the held-out rows, or else the test rows. NaN without either.
  double last_validation_loss = 0;  ///< The same of the model after the last step.
  double gaussian_loss = 0;       ///< Of the training rows' full-covariance Gaussian on the same rows; NaN for images.
  double test_loss = 0;           ///< Of `flow` on the test rows. NaN without them.
  double samples_per_second = 0;  ///< Of this call's steps alone. NaN if it took none.
  double seconds = 0;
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
  std::optional<double> noise = {};        ///< By default that of the training.
  std::optional<std::int64_t> limit = {};  ///< Use only the first rows of the data.
  bool keep_latents = false;
  std::uint64_t seed = 0;
};

/// Each is in nats a row unless it says otherwise. The last four of the numbers need more rows than dimensions.
struct Evaluation {
  std::int64_t count = 0;
  double noise = 0;
  double loss = 0;
  double nll = 0;             ///< D (loss + log(2 pi) / 2): of the normalised data.
  double bits_per_dim = 0;    ///< For images, on the scale from 0 to 255; else NaN.
  double log_likelihood = 0;  ///< The mean of `log_density`.
  double flow_loss = 0;       ///< `loss` without a table's share of the Gaussian.
  std::int64_t outliers = 0;  ///< Rows whose density comes mostly from that share.
  double s = 0;               ///< The non-Standardness of the latents' mean and covariance.
  double s_floor = 0;         ///< D (D + 3) / 4n, the S that n samples of pure noise show.
  double g_plus_entropy = 0;  ///< The flow's own nll less s: the latents' non-Gaussianity, plus x's entropy.
  double next_bound = 0;      ///< Theorem 1's bound on the mean of S after one more block.
  /// (N), in the data's own units, bytes as 255ths. In both arrays a row that the reader left out is NaN.
  Array log_density;
  Array latents;  ///< (N, D), with `keep_latents`.
};

/// Throws InvalidArgument if the data is not of the kind that the flow was fitted to.
HAARFLOW_API Evaluation evaluate_flow(Device& device, const Flow& flow, const Dataset& data,
                                      const EvaluateOptions& options = {}, const Monitor& monitor = {});

/// Each name may be empty.
struct EvaluationFiles {
  std::filesystem::path latents = {};      ///< A .npy file.
  std::filesystem::path log_density = {};  ///< A .npy file.
  std::filesystem::path out = {};          ///< A .csv file with one row: the numbers.
  bool force = false;
};

/// The same, into those files; it returns no latents.
HAARFLOW_API Evaluation write_evaluation(Device& device, const Flow& flow, const Dataset& data,
                                         const EvaluateOptions& options, const EvaluationFiles& files,
                                         const Monitor& monitor = {});

struct SampleOptions {
  std::int64_t count = 64;
  /// The latents' deviation; 1 draws from the fitted density itself. By default Flow::default_temperature().
  std::optional<double> temperature = {};
  std::uint64_t seed = 0;
};

/// New rows in the data's own units, of shape (count, D) or (count, 28, 28). Pixels are not clipped to [0, 1].
HAARFLOW_API Array sample_flow(Device& device, const Flow& flow, const SampleOptions& options = {},
                               const Monitor& monitor = {});

/// The rows that the flow maps to these latents, of shape (N, D), in the same form. A latent with NaN gives NaN.
HAARFLOW_API Array invert_flow(Device& device, const Flow& flow, const Array& latents, const Monitor& monitor = {});

/// Writes new rows, or those behind the file `latents`, to `output.out`: .npy, .csv or, for images, .png. Returns
/// their count.
HAARFLOW_API std::int64_t write_samples(Device& device, const Flow& flow, const SampleOptions& options,
                                        const OutputOptions& output, const std::filesystem::path& latents = {},
                                        const Monitor& monitor = {});

}  // namespace haarflow
