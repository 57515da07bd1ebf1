// Appendix A.2. Every matrix here is held as a lower triangular factor F of F F*, from which S needs no more
// factoring: the data's L, the trained block's A L, and for Proposition 2 the two diagonal blocks of L.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "haarflow/study.hpp"
#include "host/core/device.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/core/stopwatch.hpp"
#include "host/dataset/dataset.hpp"
#include "host/inputs/as_given.hpp"
#include "host/inputs/factorizer.hpp"
#include "host/io/array_writer.hpp"
#include "host/io/csv_writer.hpp"
#include "host/report/report.hpp"
#include "host/study/linear_block.hpp"
#include "host/study/second_moments.hpp"

namespace haarflow {
namespace {

double squared_length(std::span<const double> x) { return std::inner_product(x.begin(), x.end(), x.begin(), 0.0); }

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
    for (Index i = 0; i < dim; ++i) variances[i] = squared_length(std::span(values).subspan(i * dim, dim));
    return given_variances(variances).s_diagonal + correlation_part(matrix());
  }

  Index dim;
  std::vector<double> values;
};

Factor factor_of(const Array& moments) {
  Factor l = {moments.shape[0], moments.values};
  // The noise keeps every eigenvalue at about 0.01 or above.
  if (blas::cholesky(l.matrix()) != 0) throw RuntimeFailure("the data's second moments could not be factored");
  for (Index i = 0; i < l.dim; ++i) std::ranges::fill(l.row(i).subspan(i + 1), 0);
  return l;
}

/// M = blockdiag(Σ_pp, Σ_aa - Σ_ap Σ_pp^-1 Σ_pa), scaled to a unit diagonal; the least loss is (D + sum log M_ii) / 2.
void predict(Factor l, LinearFit& fit) {
  const Index passive = l.dim - l.dim / 2;
  for (Index i = 0; i < l.dim; ++i) {
    if (i >= passive) std::ranges::fill(l.row(i).first(passive), 0);
    const double variance = squared_length(l.row(i));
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
  fit.loss += (squared_length(latent.values) + squared_length(block.offset)) / 2;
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

}  // namespace

LinearFit fit_linear(Device& device, const Dataset& data, const LinearOptions& options, const Monitor& monitor) {
  constexpr double kMatrices = 6;
  const Stopwatch stopwatch;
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
    warn(monitor, "training has raised S; lower --lr, or raise --steps or --batch");
  }
  fit.seconds = stopwatch.seconds();
  return fit;
}

LinearRun write_linear(Device& device, const Dataset& data, const LinearOptions& options, const OutputOptions& output,
                       const Monitor& monitor) {
  check_linear(options);
  std::vector<SourceFile> sources;
  if (data.parts().source) sources.push_back(*data.parts().source);
  RunFolder folder("flow linear", output, sources);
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
  RunRecord record = {.options = data.parts().options,
                      .backend = device.backend(),
                      .device = device.name(),
                      .inputs = sources,
                      .seconds = fit.seconds,
                      .results = {{"dim", data.dim()},
                                  {"samples", data.count()},
                                  {"s_before", fit.s_before},
                                  {"s_predicted", fit.s_predicted},
                                  {"s_trained", fit.s_trained},
                                  {"loss", fit.loss},
                                  {"loss_optimal", fit.loss_optimal},
                                  {"largest_gap", fit.largest_gap}}};
  record.options.insert(record.options.end(), {{"steps", options.steps},
                                               {"batch", options.batch},
                                               {"lr", options.lr},
                                               {"schedule", options.schedule},
                                               {"seed", options.seed},
                                               {"threads", std::int64_t{device.threads()}}});
  std::string run_json = commit_with_figures(folder, record, output, monitor);
  return {std::move(fit), folder.path(), std::move(run_json)};
}

}  // namespace haarflow
