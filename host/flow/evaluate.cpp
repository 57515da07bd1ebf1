#include "haarflow/bounds.hpp"
#include "host/data/inputs.hpp"
#include "host/flow/trainer.hpp"

namespace haarflow {
namespace {

/// The images, transposed if that brings their mean far nearer to that of the training images.
Dataset upright(const Flow::Parts& flow, const Dataset& images, const Monitor& monitor) {
  constexpr Index kMostImages = 2000, kFewestImages = 20;
  const Index count = std::min(images.count(), kMostImages);
  std::vector<double> mean(kImageDim), image(kImageDim);
  for (Index i = 0; i < count; ++i) {
    images.parts().copy_rows(i * images.count() / count, image);
    for (Index j = 0; j < kImageDim; ++j) mean[j] += image[j] / static_cast<double>(count);
  }
  double as_given = 0, turned = 0;
  for (Index j = 0; j < kImageDim; ++j) {
    as_given += abs2(mean[j] - flow.normalization.mean[j]);
    turned += abs2(mean[j % kImageSide * kImageSide + j / kImageSide] - flow.normalization.mean[j]);
  }
  if (count < kFewestImages || turned >= 0.8 * as_given) return images;
  const bool turns = turned < 0.4 * as_given && !images.parts().asked_to_transpose;
  warn(monitor,
       "{}: its mean image looks like the transpose of the model's{}; ⟨transpose⟩ or ⟨no_transpose⟩ says how the file "
       "is read",
       images.parts().name, turns ? ", so the images are turned" : ", but the images are scored as they are");
  if (!turns) return images;
  const auto parts = std::make_shared<Dataset::Parts>(images.parts());
  transpose_images(*parts);
  return Dataset(parts);
}

/// The rows that are scored, and where each stands in the file, whose incomplete rows were left out.
struct ScoredRows {
  ScoredRows(const Flow& flow, const Dataset& given, const EvaluateOptions& options, const Monitor& monitor)
      : data(first_rows(conform(given, flow.parts().columns), options.limit)),
        dim(flow.dim()),
        noise(options.noise.value_or(flow.parts().table ? 0 : flow.parts().noise)) {
    if (data.is_images()) data = upright(flow.parts(), data, monitor);
    check_deviation(noise, "⟨noise⟩");
    const std::vector<Index>& missing = given.parts().missing_rows;
    for (; std::ssize(places) < data.count(); ++file_rows) {
      if (!std::ranges::binary_search(missing, file_rows)) places.push_back(file_rows);
    }
    if (data.count() == given.count()) file_rows = data.count() + std::ssize(missing);
  }

  OutputLayout latent_layout() const { return {{file_rows, dim}}; }

  Dataset data;
  Index dim;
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
  if (dim == 1) {
    result.s = (mean_square + variance - 1 - std::log(variance)) / 2;
    result.g_plus_entropy = result.flow_loss + kHalfLogTwoPi - result.s;
    return;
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

/// Each row's flag, with a warning for each column that has one.
std::vector<double> flags_of(const Flow::Parts& flow, const ScoredRows& rows, const Monitor& monitor) {
  std::vector<double> flags(rows.file_rows), row(rows.data.dim());
  std::map<Index, Lines> broken;
  Lines outside;
  for (Index i = 0; flow.table && i < rows.data.count(); ++i) {
    rows.data.parts().copy_rows(i, row);
    for (const Index j : flow.table->broken_columns(row)) {
      broken[j].add(rows.places[i] + 1);
      flags[rows.places[i]] = 1;
    }
    if (!flow.table->is_within_bounds(row)) outside.add(rows.places[i] + 1);
  }
  const auto listed = [](const Lines& lines) {
    return fmt::format("{} row(s): {}{}", lines.count, fmt::join(lines.first, ", "),
                       lines.count > Lines::kListed ? ", ..." : "");
  };
  for (const auto& [j, lines] : broken) {
    const TableColumn& column = flow.table->columns[j];
    const char* rule = column.formula.size() == 1 ? "was constant"
                       : column.dummies != 0      ? "and the dummies beside it excluded each other"
                       : !column.is_free()        ? "followed from others"
                       : !column.levels.empty()   ? "had other values only"
                       : !column.is_whole         ? "was never negative"
                       : column.is_never_negative ? "was whole and never negative"
                                                  : "was whole";
    warn(monitor, "{}: {} {} in the training rows. Flagged, and scored {:.3g} nats lower, are {}",
         rows.data.parts().name, describe_column(flow.columns.places[j], flow.columns.names), rule,
         flow.table->surprise, listed(lines));
  }
  if (outside.count > 0)
    warn(monitor, "{}: beyond the declared ⟨bounds⟩, and so of density 0, are {}", rows.data.parts().name,
         listed(outside));
  return flags;
}

ScoredData::Scores score(Device& device, const Flow::Parts& flow, const ScoredRows& rows, std::uint64_t seed,
                         const ScoredData::LatentSink& sink, const Monitor& monitor) {
  const Index count = rows.data.count();
  warn_if_unfinished(flow, monitor);
  check_flow_kernels(device.parts(), flow.design.architecture());
  Network network(*device.parts().backend, flow.design.architecture(), flow.weights,
                  std::min(count * ScoredData::uses_of(flow, true), kInferenceRows), Network::Use::kInference);
  const auto tell = [&](Index done) { report(monitor, {"samples", done, count}); };
  return ScoredData(network, flow, rows.data, {rows.noise, seed, sink != nullptr}, device.parts().pool,
                    [&] { tell(0); })
      .score(network, tell, sink);
}

std::vector<double> log_densities(const Flow::Parts& flow, const ScoredRows& rows, std::span<const double> losses) {
  const double shift = flow.log_constant();
  std::vector<double> values(rows.file_rows, kNaN);
  for (std::size_t i = 0; i < losses.size(); ++i) values[rows.places[i]] = shift - losses[i];
  return values;
}

Evaluation evaluate(Device& device, const Flow::Parts& flow, const ScoredRows& rows, std::uint64_t seed,
                    const ArrayWriter* latents, const Monitor& monitor) {
  const Index count = rows.data.count();
  const Index dim = flow.design.dim;
  Moments moments(dim, device.parts().pool);
  Index overflows = 0;
  std::vector<double> z;
  const auto take_latent = [&](Index row, std::span<const float> latent) {
    z.insert(z.end(), latent.begin(), latent.end());
    overflows += std::ranges::all_of(latent, [](float x) { return is_finite(x); }) ? 0 : 1;
    if (latents) latents->write<double>(rows.places[row] * dim, std::span(z).last(dim));
    const Index size = std::ssize(z) / dim;
    if (size < kInferenceRows && row + 1 < count) return;
    z.resize((size + 1) * dim);
    if (overflows == 0 && count > dim) moments.add(z, size);
    z.clear();
  };
  const ScoredData::Scores scores = score(device, flow, rows, seed, take_latent, monitor);
  const double sum = std::accumulate(scores.losses.begin(), scores.losses.end(), 0.0);
  const double flow_sum =
      overflows > 0 ? INFINITY : std::accumulate(scores.flow_losses.begin(), scores.flow_losses.end(), 0.0);
  const double shift = flow.log_constant();
  std::vector<double> log_density = log_densities(flow, rows, scores.losses);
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
      .outliers = scores.outliers,
      .s = kNaN,
      .s_floor = count > dim ? s_floor_of(d, n) : kNaN,
      .g_plus_entropy = kNaN,
      .next_bound = kNaN,
      .log_density = Array{{rows.file_rows}, false, std::move(log_density)},
      .latents = Array(),
      .flags = Array{{rows.file_rows}, false, flags_of(flow, rows, monitor)}};
  result.flagged = std::ranges::count(result.flags.values, 1.0);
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
                               return starts_with(path,
                                                  CsvWriter::header_of(without(Evaluation().fields(), {"flagged"})));
                             }};

}  // namespace

Evaluation evaluate_flow(Device& device, const Flow& flow, const Dataset& data, const EvaluateOptions& options,
                         const Monitor& monitor) {
  return write_evaluation(device, flow, data, options, {}, monitor);
}

Array log_prob(Device& device, const Flow& flow, const Dataset& data, const Monitor& monitor) {
  const ScoredRows rows(flow, data, {.noise = 0}, monitor);
  flags_of(flow.parts(), rows, monitor);
  return {{rows.file_rows},
          false,
          log_densities(flow.parts(), rows, score(device, flow.parts(), rows, 0, {}, monitor).losses)};
}

Evaluation write_evaluation(Device& device, const Flow& flow, const Dataset& data, const EvaluateOptions& options,
                            const EvaluationFiles& files, const Monitor& monitor) {
  const ScoredRows rows(flow, data, options, monitor);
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
