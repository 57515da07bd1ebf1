#include "haarflow/bounds.hpp"
#include "host/core/distributions.hpp"
#include "host/data/inputs.hpp"
#include "host/flow/trainer.hpp"

namespace haarflow {
namespace {

/// The rows that are scored, and where each stands in the file, whose incomplete rows were left out.
struct ScoredRows {
  ScoredRows(const Flow& flow, const Dataset& given, const EvaluateOptions& options)
      : data(first_rows(conform(given, flow.parts().columns), options.limit)),
        noise(options.noise.value_or(flow.parts().noise)) {
    check_deviation(noise, "⟨noise⟩");
    const std::vector<Index>& missing = given.parts().missing_rows;
    for (; std::ssize(places) < data.count(); ++file_rows) {
      if (!std::ranges::binary_search(missing, file_rows)) places.push_back(file_rows);
    }
    if (data.count() == given.count()) file_rows = data.count() + std::ssize(missing);
  }

  OutputLayout latent_layout() const { return {{file_rows, data.dim()}}; }

  Dataset data;
  double noise;
  std::vector<Index> places;
  Index file_rows = 0;
};

/// S = (|m|² + tr Σ - D - log det Σ) / 2, and Theorem 1 on the spectrum of Σ. A block sets the scales anew, so the
/// bound is that of Σ over its mean eigenvalue.
void add_non_standardness(Evaluation& result, Device& device, Spread spread, const Monitor& monitor) {
  const Index dim = std::ssize(spread.mean);
  std::vector<double>& covariance = spread.correlation;
  double variance = 0;
  double mean_square = 0;
  for (Index i = 0; i < dim; ++i) {
    for (Index j = 0; j <= i; ++j) {
      covariance[j * dim + i] = covariance[i * dim + j] *= spread.deviations[i] * spread.deviations[j];
    }
    variance += covariance[i * dim + i] / static_cast<double>(dim);
    mean_square += abs2(spread.mean[i]);
  }
  std::optional<Inputs> latents;
  try {
    latents = Inputs::from_covariances(covariance, dim);
    check_units(*latents);
  } catch (const InvalidArgument&) {
    return warn(monitor, "the covariance of the latents is singular to working precision, so S is not given");
  }
  const Bounds bound = bounds(device, *latents).front();
  result.s = bound.s + (mean_square + static_cast<double>(dim) * (variance - 1 - std::log(variance))) / 2;
  result.g_plus_entropy = static_cast<double>(dim) * (result.flow_loss + kHalfLogTwoPi) - result.s;
  result.next_bound = bound.unitary;
}

Evaluation evaluate(Device& device, const Flow::Parts& flow, const ScoredRows& rows, std::uint64_t seed,
                    const ArrayWriter* latents, const Monitor& monitor) {
  const Index count = rows.data.count();
  const Index dim = flow.design.dim;
  warn_if_unfinished(flow, monitor);
  check_flow_kernels(device.parts(), flow.design.architecture());
  Network network(*device.parts().backend, flow.design.architecture(), flow.weights, std::min(count, kInferenceRows),
                  Network::Use::kInference);
  const ScoredData scored(network, flow, rows.data, rows.noise, seed);
  const double shift = flow.normalization.log_det() - static_cast<double>(dim) * kHalfLogTwoPi;
  std::vector<double> log_density(rows.file_rows, kNaN);
  Moments moments(dim, device.parts().pool);
  Index overflows = 0;
  Index outliers = 0;
  double sum = 0;
  double flow_sum = 0;
  for (Index first = 0; first < count; first += network.max_rows()) {
    report(monitor, {"samples", first, count});
    const Index size = std::min(network.max_rows(), count - first);
    network.forward(scored.source(), {size, first});
    const std::vector<double> losses = network.read_losses(size);
    const std::vector<float> output = network.read_output(size);
    std::vector<double> z(output.begin(), output.end());
    for (Index i = 0; i < size; ++i) {
      const std::span<const double> latent = std::span(z).subspan(i * dim, dim);
      const bool finite = is_finite(losses[i]) && std::ranges::all_of(latent, [](double x) { return is_finite(x); });
      const double loss = scored.guarded(first + i, losses[i]);
      overflows += finite ? 0 : 1;
      outliers += scored.is_outlier(first + i, losses[i]) ? 1 : 0;
      sum += loss;
      flow_sum += finite ? losses[i] : INFINITY;
      log_density[rows.places[first + i]] = shift - loss;
      if (latents) latents->write(rows.places[first + i] * dim, latent);
    }
    z.resize((size + 1) * dim);
    if (overflows == 0 && count > dim) moments.add(z, size);
  }
  const std::vector<double> absent(dim, kNaN);
  for (Index row = 0; latents && row < rows.file_rows; ++row) {
    if (std::isnan(log_density[row])) latents->write<double>(row * dim, absent);
  }

  const auto n = static_cast<double>(count);
  const auto d = static_cast<double>(dim);
  const double log_likelihood = shift - sum / n;
  Evaluation result = {
      .count = count,
      .noise = rows.noise,
      .loss = sum / n / d,
      .nll = sum / n + d * kHalfLogTwoPi,
      .bits_per_dim = flow.design.images ? (std::log(255.0) - log_likelihood / d) / std::numbers::ln2 : kNaN,
      .log_likelihood = log_likelihood,
      .flow_loss = flow_sum / n / d,
      .outliers = outliers,
      .s = kNaN,
      .s_floor = count > dim ? s_floor_of(d, n) : kNaN,
      .g_plus_entropy = kNaN,
      .next_bound = kNaN,
      .log_density = Array{{rows.file_rows}, false, std::move(log_density)},
      .latents = Array()};
  if (overflows > 0) {
    warn(monitor,
         "{}: {} row(s) lie so far from the training data that their latents overflow float32, so S is not given",
         rows.data.parts().name, overflows);
  } else if (count <= dim) {
    warn(monitor, "S needs more rows than the {} dimensions, and there are {}", dim, count);
  } else {
    add_non_standardness(result, device, std::move(moments).finish(), monitor);
  }
  return result;
}

constexpr FileKind kTable = {"⟨out⟩", ".csv", "the table of an evaluation", [](const std::filesystem::path& path) {
                               return starts_with(path, CsvWriter::header_of(Evaluation().fields()));
                             }};

}  // namespace

Evaluation evaluate_flow(Device& device, const Flow& flow, const Dataset& data, const EvaluateOptions& options,
                         const Monitor& monitor) {
  return write_evaluation(device, flow, data, options, {}, monitor);
}

Evaluation write_evaluation(Device& device, const Flow& flow, const Dataset& data, const EvaluateOptions& options,
                            const EvaluationFiles& files, const Monitor& monitor) {
  const ScoredRows rows(flow, data, options);
  std::vector<std::filesystem::path> taken;
  if (data.parts().source) taken.emplace_back(data.parts().source->path);
  std::optional<OutputFile> latents, log_density, table;  // NOLINT(readability-isolate-declaration)
  const auto open = [&](std::optional<OutputFile>& file, const std::filesystem::path& path, const FileKind& kind) {
    if (!path.empty()) file.emplace(path, files.force, kind, taken);
    taken.push_back(path);
  };
  open(latents, files.latents, npy_kind("⟨latents⟩"));
  open(log_density, files.log_density, npy_kind("⟨log_density⟩"));
  open(table, files.out, kTable);

  std::optional<ArrayWriter> writer;
  Array kept;
  if (latents) writer.emplace(rows.latent_layout(), *latents);
  if (!latents && options.keep_latents) writer.emplace(rows.latent_layout(), kept, "the latents");
  Evaluation e = evaluate(device, flow.parts(), rows, options.seed, writer ? &*writer : nullptr, monitor);
  if (log_density) ArrayWriter({e.log_density.shape}, *log_density).write<double>(0, e.log_density.values);
  if (table) write_table(*table, std::vector{e});
  e.latents = std::move(kept);
  for (std::optional<OutputFile>* file : {&latents, &log_density, &table}) {
    if (*file) (*file)->check_and_commit();
  }
  return e;
}

}  // namespace haarflow
