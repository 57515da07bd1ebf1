// The covariance of a file of samples.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/core/device.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/inputs/factorizer.hpp"
#include "host/inputs/file_options.hpp"
#include "host/inputs/moments.hpp"
#include "host/inputs/parts.hpp"
#include "host/inputs/spectrum.hpp"
#include "host/io/array_reader.hpp"
#include "host/io/text_dialect.hpp"
#include "kernels/api/blas.hpp"

namespace haarflow {
namespace {

/// A column is dependent if the columns before it leave no more than this share of its variance unexplained.
constexpr double kDependent = 1e-10;
constexpr Index kColumnsNamed = 8;

[[noreturn]] void refuse(const ArrayReader& reader, std::string_view cause) {
  throw InvalidArgument(fmt::format("{}: {}", reader.name(), cause));
}

std::string list_columns(const std::vector<Index>& columns, const ArrayReader& reader) {
  std::vector<std::string> named;
  for (const Index column : std::span(columns).first(std::min(kColumnsNamed, std::ssize(columns)))) {
    named.push_back(describe_column(column, reader.layout().column_names));
  }
  const Index others = std::ssize(columns) - std::ssize(named);
  return fmt::format("{}{}", fmt::join(named, ", "), others > 0 ? fmt::format(" and {} more", others) : "");
}

void check_layout(const ArrayReader& reader) {
  const ArrayLayout& layout = reader.layout();
  if (layout.is_complex) refuse(reader, "holds complex numbers, but samples must be real; use --covariance instead");
  check_dim(layout.row_size(), fmt::format("{}, with one sample a row", reader.name()));
  const auto dim = static_cast<double>(layout.row_size());
  check_fits_in_memory((1 + Factorizer::kWorkMatrices) * dim * dim * sizeof(double),
                       fmt::format("{}: its covariance", reader.name()), "give fewer columns");
}

void accumulate(ArrayReader& reader, Moments& moments) {
  const Index dim = reader.layout().row_size();
  const Index capacity = Moments::block_rows(dim);
  std::vector<double> block((capacity + 1) * dim);
  while (const Index count = reader.read(std::span(block).first(capacity * dim))) {
    for (Index i = 0; i < count; ++i) {
      if (is_finite(block[i])) continue;
      refuse(reader, fmt::format("row {}, column {} (counted from 1) is {}; correct it or remove its row",
                                 moments.count() + i / dim + 1, i % dim + 1, block[i]));
    }
    moments.add(block, count / dim);
  }
}

void check_constant_columns(const Spread& spread, const FileOptions& options, const ArrayReader& reader,
                            const Monitor& monitor) {
  std::vector<Index> constant;
  for (Index j = 0; j < std::ssize(spread.deviations); ++j) {
    if (spread.deviations[j] == 0) constant.push_back(j);
  }
  if (constant.empty()) return;
  const std::string columns = fmt::format("{} {} constant", list_columns(constant, reader),  //
                                          constant.size() == 1 ? "is" : "are");
  if (options.noise == 0) {
    refuse(reader, fmt::format("{}, so the covariance is singular; remove such columns, or add --noise", columns));
  }
  if (options.standardize) {
    warn(monitor, fmt::format("{}: {}; --standardize leaves such a column at variance 0 before the noise is added",
                              reader.name(), columns));
  }
}

/// Adds noise² to the diagonal: updates the correlations, and returns the variances in a unit that keeps them finite.
std::vector<double> add_noise(Spread& spread, double noise) {
  const Index dim = std::ssize(spread.deviations);
  const double unit = std::max(noise, std::ranges::max(spread.deviations));
  const blas::Matrix<double> c = blas::dense(spread.correlation.data(), dim, dim);
  std::vector<double> variances(dim);
  std::vector<double> shares(dim);
  for (Index i = 0; i < dim; ++i) {
    const double deviation = spread.deviations[i] / unit;
    variances[i] = abs2(deviation) + abs2(noise / unit);
    shares[i] = noise > 0 && variances[i] > 0 ? deviation / std::sqrt(variances[i]) : 1;
    for (Index j = 0; j < i; ++j) c(i, j) *= shares[i] * shares[j];
  }
  return variances;
}

/// By a Cholesky factorisation that passes over each dependent column. It overwrites the correlations.
std::vector<Index> dependent_columns(blas::Matrix<double> c) {
  std::vector<Index> dependent;
  for (Index i = 0; i < c.rows; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const double rest = c(i, j) - std::transform_reduce(&c(i, 0), &c(i, j), &c(j, 0), 0.0);
      if (j < i) {
        c(i, j) = c(j, j) > 0 ? rest / c(j, j) : 0;
      } else {
        c(i, i) = rest > kDependent ? std::sqrt(rest) : 0;
      }
    }
    if (c(i, i) == 0) dependent.push_back(i);
  }
  return dependent;
}

[[noreturn]] void refuse_defect(const Factorization<double>& result, Spread& spread, const FileOptions& options,
                                const ArrayReader& reader) {
  const char* noise = options.noise > 0 ? "raise --noise" : "add --noise";
  if (result.defect == Defect::kIllConditioned) {
    refuse(reader, fmt::format("the covariance {}; {}", describe_condition(result.condition, "of at least"),
                               options.standardize ? noise : "use --standardize"));
  }
  const Index dim = std::ssize(spread.deviations);
  const std::vector<Index> dependent = dependent_columns(blas::dense(spread.correlation.data(), dim, dim));
  const std::string cause = dependent.empty()
                                ? "its columns are linearly dependent"
                                : fmt::format("{} {} linearly on earlier columns", list_columns(dependent, reader),
                                              dependent.size() == 1 ? "depends" : "depend");
  refuse(reader, fmt::format("{}, so the covariance is singular; remove such columns, or {}", cause, noise));
}

}  // namespace

Inputs Inputs::read_data(Device& device, const std::filesystem::path& path, const FileOptions& options,
                         const Monitor& monitor) {
  check_file_options(options);
  const std::unique_ptr<ArrayReader> reader = open_array(path, monitor);
  check_layout(*reader);
  const ArrayLayout& layout = reader->layout();
  const Index dim = layout.row_size();
  Moments moments(dim, device.parts().pool);
  accumulate(*reader, moments);
  SourceFile source = reader->finish();
  if (moments.count() <= dim && options.noise == 0) {
    refuse(*reader, fmt::format("has {} sample(s) of {} columns, so the covariance is singular; give more samples "
                                "than columns, one a row, or add --noise",
                                moments.count(), dim));
  }

  Spread spread = std::move(moments).finish();
  check_constant_columns(spread, options, *reader, monitor);
  const bool images_of_bytes = layout.is_unsigned_bytes && layout.shape.size() >= 3;
  for (double& deviation : spread.deviations) {
    if (images_of_bytes) deviation /= 255;
    if (options.standardize && deviation > 0) deviation = 1;
  }
  std::vector<double> variances = add_noise(spread, options.noise);
  // The rounding of the samples and of their sums can lift an exact dependence above the rule for a given covariance.
  const double min_pivot = options.noise == 0 ? kDependent : 0;
  Factorization<double> result = Factorizer().factor<double>(spread.correlation, std::move(variances), min_pivot);
  if (result.defect != Defect::kNone) refuse_defect(result, spread, options, *reader);

  auto parts = std::make_shared<Parts>();
  parts->count = 1;
  parts->dim = dim;
  parts->factors = std::move(result.factor);
  parts->s = {result.s};
  parts->labels = {"data"};
  parts->source = std::move(source);
  parts->options = record_of("data", path.string(), options);
  return Inputs(std::move(parts));
}

}  // namespace haarflow
