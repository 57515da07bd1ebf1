#include "host/flow/model.hpp"

namespace haarflow {

std::vector<std::string> list_couplings() { return coupling_names(); }

std::int64_t Flow::dim() const { return parts_->design.dim; }
std::int64_t Flow::depth() const { return parts_->design.depth; }
std::int64_t Flow::parameters() const { return std::ssize(parts_->weights.parameters); }
bool Flow::is_images() const { return parts_->design.images; }
double Flow::default_temperature() const { return is_images() ? 0.7 : 1; }
const std::string& Flow::coupling() const { return parts_->design.coupling.name; }

Dataset Flow::read_data(const Source& source, const DatasetOptions& options, const Monitor& monitor) const {
  Dataset data = read_for(source, options, parts_->columns, monitor);
  const bool transposed = data.parts().transposed;
  if (!options.transpose && parts_->asked_to_transpose == !transposed) {
    const char* flag = transposed ? "⟨no_transpose⟩" : "⟨transpose⟩";
    warn(monitor, "{}: the flow was trained with {}; if these images are stored like those, give it here too",
         data.parts().name, flag);
  }
  return data;
}

Columns Flow::Parts::chosen_columns(bool given) const {
  Columns chosen = columns;
  Index j = 0;
  std::erase_if(chosen.places, [&](Index) { return (table && table->columns[j++].is_given) != given; });
  return chosen;
}

std::vector<Flow::Column> Flow::columns() const {
  const Columns& all = parts_->columns;
  std::vector<Column> sampled;
  for (std::size_t j = 0; j < all.places.size(); ++j) {
    if (parts_->table && parts_->table->columns[j].is_given) continue;
    const Index place = all.places[j];
    Column& column = sampled.emplace_back(Column{
        name_of_column(place, all.names), parts_->table && parts_->table->columns[j].is_whole ? "whole" : "real", {}});
    if (!all.levels.contains(place) || !parts_->table->columns[j].map.ts.empty()) continue;
    column.kind = all.is_text(place) ? "category" : "boolean";
    column.levels = all.levels.at(place);
  }
  return sampled;
}

std::vector<std::string> Flow::given() const {
  std::vector<std::string> names;
  for (const Index place : parts_->chosen_columns(true).places)
    names.push_back(name_of_column(place, parts_->columns.names));
  return names;
}

Dataset Flow::read_given(const Source& source, const DatasetOptions& options, const Monitor& monitor) const {
  if (given().empty())
    reject("this flow was trained without ⟨given⟩, so it takes none; train it with the columns to condition on");
  return read_for(source, options, parts_->chosen_columns(true), monitor);
}

void warn_if_unfinished(const Flow::Parts& flow, const Monitor& monitor) {
  if (!flow.unfinished_step) return;
  warn(monitor,
       "this model is unfinished: its training was interrupted or diverged, or is still going, and this is its "
       "checkpoint of step {}; ⟨resume⟩ goes on with one that was interrupted",
       *flow.unfinished_step);
}

void check_deviation(double value, std::string_view option) {
  constexpr double kMost = 1e18;
  check_value(value >= 0 && value <= kMost, option, value, fmt::format("from 0 to {}", kMost));
}

namespace {

/// Calls `body(block, rows)` on the data, piece by piece. A block has room for one more row.
template <class Body>
void for_each_block(const Dataset& data, const Monitor& monitor, const Body& body) {
  const Index capacity = Moments::block_rows(data.dim());
  std::vector<double> block((capacity + 1) * data.dim());
  for (Index first = 0; first < data.count(); first += capacity) {
    report(monitor, {"rows", first, data.count()});
    const Index rows = std::min(capacity, data.count() - first);
    data.parts().copy_rows(first, std::span(block).first(rows * data.dim()));
    body(std::span(block), rows);
  }
}

/// Without the correlations, which would take a hundred times as long. Floats cannot overflow these sums.
Spread pixel_spread(const Dataset& images, const Monitor& monitor) {
  const Index dim = images.dim();
  std::vector<double> origin(dim);
  images.parts().copy_rows(0, origin);
  Spread spread = {std::vector<double>(dim), std::vector<double>(dim), {}};
  for_each_block(images, monitor, [&](std::span<const double> block, Index rows) {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < dim; ++j) {
        const double d = block[i * dim + j] - origin[j];
        spread.mean[j] += d;
        spread.deviations[j] += d * d;
      }
    }
  });
  const auto n = static_cast<double>(images.count());
  for (Index j = 0; j < dim; ++j) {
    spread.deviations[j] = std::sqrt(std::max(spread.deviations[j] / n - abs2(spread.mean[j] / n), 0.0));
    spread.mean[j] = origin[j] + spread.mean[j] / n;
  }
  return spread;
}

/// The lower triangle of the correlations of these columns, once the noise is added.
std::vector<double> correlations(const Spread& spread, const std::vector<Index>& columns, double noise) {
  const Index dim = std::ssize(columns);
  std::vector<double> c(dim * dim);
  std::vector<double> shares(dim);
  for (Index i = 0; i < dim; ++i) {
    const double deviation = spread.deviations[columns[i]];
    shares[i] = deviation > 0 ? deviation / std::hypot(deviation, noise) : 0;
    for (Index j = 0; j < i; ++j) {
      c[i * dim + j] = shares[i] * shares[j] * spread.correlation[columns[i] * std::ssize(spread.mean) + columns[j]];
    }
    c[i * dim + i] = 1;
  }
  return c;
}

/// Their Cholesky factor; empty if others explain all of a column's variance but the share `least`.
std::vector<double> factored(std::vector<double> c, Index dim, double least) {
  const blas::Matrix<double> l = blas::dense(c.data(), dim, dim);
  if (blas::cholesky(l) != 0) return {};
  for (Index i = 0; i < dim; ++i) {
    if (!(abs2(l(i, i)) > least)) return {};
  }
  return c;
}

/// Warns of those of `before` that are not in `after`.
void leave_out(const Dataset& table, const std::vector<Index>& before, const std::vector<Index>& after,
               std::string_view kind, const Monitor& monitor) {
  if (after.size() == before.size()) return;
  const Columns& columns = table.parts().columns;
  std::vector<Index> places;
  for (const Index column : before) {
    if (!std::ranges::binary_search(after, column)) places.push_back(columns.places[column]);
  }
  const std::string others = fmt::format("{} column(s) that are {} in the training rows, and so have no density: {}",
                                         places.size(), kind, list_columns(places, columns.names));
  if (std::ssize(after) < kMinDim) {
    reject("{}: has {}; that leaves {}, but a coupling needs at least 2; give more columns, or add ⟨noise⟩",
           table.parts().name, others, after.size());
  }
  warn(monitor, "{}: left out {}", table.parts().name, others);
}

}  // namespace

Spread spread_of(const Dataset& data, ThreadPool& pool, const Monitor& monitor) {
  Moments moments(data.dim(), pool);
  for_each_block(data, monitor, [&](std::span<double> block, Index rows) { moments.add(block, rows); });
  return std::move(moments).finish();
}

double Normalization::log_det() const {
  double sum = 0;
  for (Index j = 0; j < dim(); ++j) sum += std::log(scale[j]) - (whitens ? std::log(cholesky[j * dim() + j]) : 0);
  return sum;
}

std::vector<double> Normalization::whitener() const {
  if (!whitens) return {};
  std::vector<double> inverse = cholesky;
  blas::invert_triangle(blas::dense(inverse.data(), dim(), dim()));
  return inverse;
}

void Normalization::undo(std::span<double> rows) const {
  const Index count = std::ssize(rows) / dim();
  if (whitens) {
    const std::vector<double> x(rows.begin(), rows.end());
    blas::gemm(1, blas::dense(x.data(), count, dim()), blas::Op::kPlain, blas::dense(cholesky.data(), dim(), dim()),
               blas::Op::kAdjoint, 0, blas::dense(rows.data(), count, dim()));
  }
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < dim(); ++j) rows[i * dim() + j] = rows[i * dim() + j] / scale[j] + mean[j];
  }
}

Normalization fit_to_images(const Dataset& images, double noise, bool whiten, ThreadPool& pool,
                            const Monitor& monitor) {
  const Index dim = images.dim();
  const Spread spread = whiten ? spread_of(images, pool, monitor) : pixel_spread(images, monitor);
  const auto constant = std::ranges::count(spread.deviations, 0.0);
  if (noise == 0 && constant == dim)
    reject("{}: all its training images are the same; give more, or add ⟨noise⟩", images.parts().name);
  double trace = 0;
  for (const double deviation : spread.deviations) trace += abs2(deviation) + abs2(noise);
  const double k = std::sqrt(static_cast<double>(dim) / trace);
  Normalization normalization = {spread.mean, std::vector<double>(dim, k), {}, whiten};
  if (whiten) {
    normalization.cholesky = factored(correlations(spread, indices_below(dim), noise), dim, kDependent);
    if (normalization.cholesky.empty() || (noise == 0 && constant > 0)) {
      reject("{}: the covariance of its pixels is singular, so ⟨whiten⟩ needs more ⟨noise⟩", images.parts().name);
    }
    for (Index i = 0; i < dim * dim; ++i)
      normalization.cholesky[i] *= k * std::hypot(spread.deviations[i / dim], noise);
  } else if (noise == 0 && constant > 0) {
    warn(monitor, "{}: {} pixel(s) are constant, so without ⟨noise⟩ the loss has no lower bound", images.parts().name,
         constant);
  }
  return normalization;
}

FittedNormalization fit_to_table(const Dataset& table, double noise, bool whiten, ThreadPool& pool,
                                 const Monitor& monitor) {
  const Spread spread = spread_of(table, pool, monitor);
  std::vector<Index> kept = indices_below(table.dim());
  if (noise == 0) {
    std::erase_if(kept, [&](Index j) { return !(spread.deviations[j] > 0); });
    if (table.count() <= std::ssize(kept)) {
      reject(
          "{}: has {} training row(s) of {} columns, and a density needs more rows than columns; give more rows, or "
          "add ⟨noise⟩",
          table.parts().name, table.count(), kept.size());
    }
    leave_out(table, indices_below(table.dim()), kept, "constant", monitor);
  }
  std::vector<double> factor = factored(correlations(spread, kept, noise), std::ssize(kept), kDependent);
  if (factor.empty() && noise == 0) {
    std::vector<Index> independent = independent_columns(correlations(spread, kept, 0), std::ssize(kept));
    for (Index& column : independent) column = kept[column];
    leave_out(table, kept, independent, "linearly dependent on others", monitor);
    kept = std::move(independent);
    factor = factored(correlations(spread, kept, 0), std::ssize(kept), 0);
  }
  if (factor.empty()) {
    reject("{}: its columns are linearly dependent; {} ⟨noise⟩", table.parts().name, noise > 0 ? "raise" : "add");
  }
  Normalization normalization = {{}, {}, std::move(factor), whiten};
  for (const Index j : kept) {
    normalization.mean.push_back(spread.mean[j]);
    normalization.scale.push_back(1 / std::hypot(spread.deviations[j], noise));
    if (is_finite(normalization.scale.back()) && spread.deviations[j] < 1e300) continue;
    const Columns& columns = table.parts().columns;
    reject("{}: {} varies by {:.3g}, too near the limits of a double; change its unit", table.parts().name,
           describe_column(columns.places[j], columns.names), spread.deviations[j]);
  }
  return {std::move(kept), std::move(normalization)};
}

}  // namespace haarflow
