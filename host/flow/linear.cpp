// One dense block without a rotation, whose log-scales are constant and whose shift is linear in the passive half.
#include "host/data/inputs.hpp"
#include "host/flow/study.hpp"
#include "kernels/common/flow/actnorm.hpp"

namespace haarflow {
namespace {

/// The trained block as z = A x + c.
struct LinearBlock {
  std::vector<double> matrix;  ///< (dim, dim): A, which is lower triangular with a positive diagonal.
  std::vector<double> offset;
  std::vector<double> losses;
};

/// The variance of the noise that the paper's code adds to the standardised pixels.
constexpr double kNoiseVariance = 0.01;

/// By one mean and one deviation. The mean image stays, which is why the matrix is not a covariance.
void standardize_pixels(Spread& spread) {
  const double mean = std::accumulate(spread.mean.begin(), spread.mean.end(), 0.0) / kImageDim;
  double variance = 0;
  for (Index i = 0; i < kImageDim; ++i) {
    spread.mean[i] -= mean;
    variance += (spread.mean[i] * spread.mean[i] + spread.deviations[i] * spread.deviations[i]) / kImageDim;
  }
  for (double& value : spread.mean) value /= std::sqrt(variance);
  for (double& value : spread.deviations) value /= std::sqrt(variance);
}

void standardize_columns(Spread& spread) {
  std::ranges::fill(spread.mean, 0);
  for (double& value : spread.deviations) value = value > 0 ? 1 : 0;
}

/// LinearFit::before, as a whole symmetric matrix. Throws InvalidArgument if the data is constant.
std::vector<double> second_moments(const Dataset& data, ThreadPool& pool, const Monitor& monitor) {
  const Dataset::Parts& parts = data.parts();
  const Index dim = parts.dim;
  Spread spread = spread_of(data, pool, monitor);
  if (std::ranges::max(spread.deviations) == 0) {
    reject("{} has no two rows that differ, so there is nothing to whiten", parts.name);
  }
  parts.is_images() ? standardize_pixels(spread) : standardize_columns(spread);

  const auto stored = [&](Index i) { return parts.transposed ? i % kImageSide * kImageSide + i / kImageSide : i; };
  const auto& [mean, deviations, correlation] = spread;
  std::vector<double> matrix(dim * dim);
  for (Index i = 0; i < dim; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const double moment = correlation[i * dim + j] * deviations[i] * deviations[j] + mean[i] * mean[j];
      matrix[stored(i) * dim + stored(j)] = matrix[stored(j) * dim + stored(i)] =
          (moment + (i == j ? kNoiseVariance : 0)) / (1 + kNoiseVariance);
    }
  }
  return matrix;
}

constexpr Index kStepsBetweenReports = 8;

/// There is no data, but its rows are still shuffled, which takes longer for a count that is not a power of 4.
constexpr Index kNoRows = 16;

/// The subnet's first rows give the log-scales. Their weights stay 0, and this is where the others start.
Index first_trained(const BlockShape& shape) { return shape.active() * shape.passive(); }

/// The subnet's weights and biases are uniform within 1 / sqrt(inputs).
Weights linear_weights(const BlockShape& shape, std::uint64_t seed) {
  const Index dim = shape.channels;
  Weights weights = {std::vector<float>(shape.parameters()), std::vector<float>(dim * dim)};
  for (Index k = first_trained(shape); k < shape.gammas(); ++k) {
    const Words w = philox(counter_of(Purpose::kWeights, {0, k, 0}, 0), seed);
    weights.parameters[k] = static_cast<float>((2 * uniform(w.x, w.y) - 1) / std::sqrt(shape.passive()));
  }
  std::fill_n(&weights.parameters[shape.gammas()], dim, kUnitGamma);
  for (Index i = 0; i < dim; ++i) weights.rotations[i * dim + i] = 1;
  return weights;
}

/// z = g (p, a exp(s) + 0.1 (W p + b_t)) + o, with s = 2 tanh(0.1 b_s).
LinearBlock affine_map(const BlockShape& shape, const std::vector<float>& parameters) {
  const Index dim = shape.channels;
  const Index passive = shape.passive();
  const float* weights = &parameters[first_trained(shape)];
  const float* biases = &parameters[shape.layer(0).biases()];
  const double raw_scale = kRawScale;
  LinearBlock block = {std::vector<double>(dim * dim), std::vector<double>(dim), {}};
  for (Index i = 0; i < dim; ++i) {
    const double gain = Gain(parameters[shape.gammas() + i]).value;
    double* row = &block.matrix[i * dim];
    row[i] = gain;
    block.offset[i] = parameters[shape.offsets() + i];
    if (i < passive) continue;
    const Index a = i - passive;
    row[i] *= std::exp(2 * std::tanh(raw_scale * biases[a]));
    for (Index j = 0; j < passive; ++j) row[j] = gain * raw_scale * weights[a * passive + j];
    block.offset[i] += gain * raw_scale * biases[shape.active() + a];
  }
  return block;
}

void check_finite(double loss, Index step) {
  if (!std::isfinite(loss)) fail_with("the loss diverged at step {}; lower ⟨lr⟩", step);
}

/// Trains on samples L e, where `factor` is L, of shape (dim, dim). Throws RuntimeFailure if the loss diverges.
LinearBlock train_linear_block(Device::Parts& device, std::span<const double> factor, Index dim,
                               const LinearOptions& options, const Monitor& monitor) {
  const BlockShape shape = {.channels = dim};
  Architecture architecture;
  architecture.add(shape);
  check_flow_kernels(device, architecture);
  Backend& backend = *device.backend;
  Network network(backend, architecture, linear_weights(shape, options.seed), options.batch, Network::Use::kTraining);
  const Buffer<float> ones(backend, std::vector<float>(dim, 1));
  const Buffer<float> matrix(backend, std::vector<float>(factor.begin(), factor.end()));
  Optimizer optimizer(network,
                      {.count = kNoRows,
                       .noise = ones.view(),
                       .matrix = matrix.view(),
                       .seed = options.seed,
                       .purpose = Purpose::kTrainingNoise},
                      {.batch = options.batch,
                       .schedule = schedule_of(options.schedule, options.lr, options.steps),
                       .first_trained = first_trained(shape)});

  std::vector<double> losses;
  report(monitor, {"steps", 0, options.steps});
  while (optimizer.step() < options.steps) {
    for (const double loss : optimizer.run(std::min(kStepsBetweenReports, options.steps - optimizer.step()))) {
      losses.push_back(loss);
      check_finite(loss, std::ssize(losses));
    }
    report(monitor, {.unit = "steps", .done = optimizer.step(), .total = options.steps, .loss = losses.back()});
  }
  check_finite(optimizer.next_loss(), options.steps);  // The last update may be the one that breaks it.
  LinearBlock block = affine_map(shape, network.parameters().read());
  block.losses = std::move(losses);
  return block;
}

// Appendix A.2. Every matrix here is held as a lower triangular factor F of F F*, from which S needs no more
// factoring: the data's L, the trained block's A L, and for Proposition 2 the two diagonal blocks of L.

struct Factor {
  blas::Matrix<double> matrix() { return blas::dense(values.data(), dim, dim); }
  blas::Matrix<const double> matrix() const { return blas::dense(values.data(), dim, dim); }
  std::span<double> row(Index i) { return std::span(values).subspan(i * dim, dim); }

  Array covariance() const {
    Array array = {{dim, dim}, false, std::vector<double>(dim * dim)};
    const blas::Matrix<double> c = blas::dense(array.values.data(), dim, dim);
    blas::gram(matrix(), blas::Op::kPlain, 0, c);
    for (Index i = 0; i < dim; ++i) {
      for (Index j = 0; j < i; ++j) c(j, i) = c(i, j);
    }
    return array;
  }

  double non_standardness() const {
    std::vector<double> variances(dim);
    for (Index i = 0; i < dim; ++i) variances[i] = sum_of_squares(std::span(values).subspan(i * dim, dim));
    return given_variances(variances).s_diagonal + correlation_part(matrix());
  }

  Index dim;
  std::vector<double> values;
};

Factor factor_of(const Array& moments) {
  Factor l = {moments.shape[0], moments.values};
  // The noise keeps every eigenvalue at about 0.01 or above.
  if (blas::cholesky(l.matrix()) != 0) fail_with("the data's second moments could not be factored");
  for (Index i = 0; i < l.dim; ++i) std::ranges::fill(l.row(i).subspan(i + 1), 0);
  return l;
}

/// M = blockdiag(Σ_pp, Σ_aa - Σ_ap Σ_pp^-1 Σ_pa), scaled to a unit diagonal; the least loss is (D + sum log M_ii) / 2.
void predict(Factor l, LinearFit& fit) {
  const Index passive = l.dim - l.dim / 2;
  for (Index i = 0; i < l.dim; ++i) {
    if (i >= passive) std::ranges::fill(l.row(i).first(passive), 0);
    const double variance = sum_of_squares(l.row(i));
    fit.loss_optimal += (1 + std::log(variance)) / 2;
    for (double& value : l.row(i)) value /= std::sqrt(variance);
  }
  fit.predicted = l.covariance();
  fit.s_predicted = l.non_standardness();
}

/// The loss is (tr A Σ A* + |c|²) / 2 - log det A.
void measure(LinearBlock block, const Factor& l, LinearFit& fit) {
  Factor latent = {l.dim, std::move(block.matrix)};
  for (Index i = 0; i < l.dim; ++i) fit.loss -= std::log(latent.matrix()(i, i));
  blas::multiply_by_triangle(latent.matrix(), l.matrix());
  fit.loss += (sum_of_squares(latent.values) + sum_of_squares(block.offset)) / 2;
  fit.trained = latent.covariance();
  fit.s_trained = latent.non_standardness();
  for (Index k = 0; k < l.dim * l.dim; ++k) {
    fit.largest_gap = std::max(fit.largest_gap, std::abs(fit.trained.values[k] - fit.predicted.values[k]));
  }
  fit.losses = std::move(block.losses);
}

void write_history(AtomicFile& file, const std::vector<double>& losses) {
  CsvWriter csv(file, "step,loss");
  for (Index step = 0; step < std::ssize(losses); ++step) csv.row(step + 1, losses[step]);
  csv.flush();
}

/// Throws InvalidArgument for a bad option.
void check_linear(const LinearOptions& options) {
  check_range(options.steps, 1, 100'000'000, "⟨steps⟩");
  check_range(options.batch, 1, 1 << 20, "⟨batch⟩");
  schedule_of(options.schedule, options.lr, options.steps);
}

}  // namespace

LinearFit fit_linear(Device& device, const Dataset& given, const LinearOptions& options, const Monitor& monitor) {
  constexpr double kMatrices = 6;
  const Stopwatch stopwatch;
  const Dataset data = numbers_of(given, monitor);
  const Index dim = data.dim();
  check_linear(options);
  check_fits_in_memory(kMatrices * sizeof(double) * static_cast<double>(dim * dim), "the covariances",
                       "use fewer columns");
  LinearFit fit;
  fit.before = {{dim, dim}, false, second_moments(data, device.parts().pool, monitor)};
  const Factor l = factor_of(fit.before);
  fit.s_before = l.non_standardness();
  predict(l, fit);
  measure(train_linear_block(device.parts(), l.values, dim, options, monitor), l, fit);
  if (fit.s_trained > fit.s_before && fit.s_trained > fit.s_predicted + 1) {
    warn(monitor, "training has raised S; lower ⟨lr⟩, or raise ⟨steps⟩ or ⟨batch⟩");
  }
  fit.seconds = stopwatch.seconds();
  return fit;
}

LinearRun linear_into_folder(Device& device, const Dataset& given, const LinearOptions& options,
                             const OutputOptions& output, const Monitor& monitor) {
  check_linear(options);
  const Dataset data = numbers_of(given, monitor);
  RunRecord record =
      begin_record(device, sources_of({data.parts().source}), {data.parts().options, values_of(options)});
  RunFolder folder("flow linear", output, record.inputs);
  const OutputLayout square = {{data.dim(), data.dim()}};
  const ArrayWriter before(square, folder.add("before.npy"));
  const ArrayWriter predicted(square, folder.add("predicted.npy"));
  const ArrayWriter trained(square, folder.add("trained.npy"));
  AtomicFile& history = folder.add("history.csv");

  LinearFit fit = fit_linear(device, data, options, monitor);
  before.write<double>(0, fit.before.values);
  predicted.write<double>(0, fit.predicted.values);
  trained.write<double>(0, fit.trained.values);
  write_history(history, fit.losses);
  record.seconds = fit.seconds;
  record.results = joined({{{"dim", data.dim()}, {"samples", data.count()}}, values_of(fit, {"losses"})});
  std::string run_json = folder.commit(record);
  return {std::move(fit), folder.path(), std::move(run_json)};
}

}  // namespace haarflow
