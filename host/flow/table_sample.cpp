// Valid rows of a table, from latents.
#include "host/flow/model.hpp"

namespace haarflow {
namespace {

/// A row that is still not valid after so many draws is moved into its columns' ranges.
constexpr Index kMostAttempts = 60;
constexpr Index kSampledBlock = 16 * kInferenceRows;

class TableSampler {
 public:
  TableSampler(Network& network, const TableModel& model, const Latents& latents, ThreadPool& pool)
      : network_(network),
        model_(model),
        latents_(latents),
        pool_(pool),
        width_(std::ssize(model.columns)),
        features_(model.context + model.dim()) {
    if (!latents.given) return;
    const std::vector<Index>& missing = latents.given->parts().missing_rows;
    for (Index row = 0, held = 0; row < latents.given->count() + std::ssize(missing); ++row)
      given_rows_.push_back(std::ranges::binary_search(missing, row) ? -1 : held++);
  }

  /// Whole rows, with the given columns.
  std::span<const double> block(Index first, Index count) {
    rows_.assign(count * width_, kNaN);
    std::vector<Index> open = indices_below(count);
    std::erase_if(open, [&](Index i) { return !set_given(first + i, row(i)); });
    for (Index attempt = 0; !open.empty() && attempt < kMostAttempts; ++attempt) {
      decode(first, open, attempt);
      std::erase_if(open, [&](Index i) { return !latents_.values.empty() || model_.is_valid_sample(row(i)); });
    }
    for (const Index i : open) model_.clamp(row(i));
    clamped += std::ssize(open);
    return rows_;
  }

  Index clamped = 0;
  Index unknown = 0;  ///< Rows with a given level that the model lacks.

 private:
  std::span<double> row(Index i) { return std::span(rows_).subspan(i * width_, width_); }

  /// False if they are missing.
  bool set_given(Index number, std::span<double> whole) {
    if (!latents_.given) return true;
    const Index held = given_rows_[number / (latents_.count / std::ssize(given_rows_))];
    if (held < 0) return false;
    const double* value = &std::get<std::vector<double>>(latents_.given->parts().values)[held * latents_.given->dim()];
    bool is_known = true;
    for (Index j = 0; j < width_; ++j) {
      const TableColumn& column = model_.columns[j];
      if (!column.is_given) continue;
      whole[j] = *value++;
      is_known = is_known &&
                 (column.levels.empty() || column.dummies > 0 || std::ranges::binary_search(column.levels, whole[j]));
    }
    unknown += is_known ? 0 : 1;
    return true;
  }

  template <class Body>
  void for_each(Index count, const Body& body) {
    constexpr Index kTaskRows = 32;
    pool_.parallel_for(ceil_div(count, kTaskRows), [&](Index task, int) {
      MixtureMap map(model_.variables, model_.mixture);
      for (Index k = task * kTaskRows; k < std::min((task + 1) * kTaskRows, count); ++k) body(k, map);
    });
  }

  void decode(Index first, std::span<const Index> open, Index attempt) {
    const Index count = std::ssize(open), dim = model_.dim();
    std::vector<float> features(count * features_);
    for_each(count, [&](Index k, MixtureMap&) {
      const std::span<float> own = std::span(features).subspan(k * features_, features_);
      const Index number = first + open[k];
      model_.to_context(row(open[k]), own);
      for (Index j = 0; j < dim; ++j) {
        own[model_.context + j] = static_cast<float>(
            latents_.values.empty()
                ? latents_.temperature * random_pair({latents_.seed, Purpose::kLatents}, number, j, attempt).second
                : latents_.values[number * dim + j]);
      }
    });
    const Buffer<float> z(network_.backend(), features);
    for (Index start = 0; start < count; start += network_.max_rows()) {
      const Index size = std::min(network_.max_rows(), count - start);
      network_.inverse({.count = count, .floats = z.view()}, {size, start});
      std::ranges::copy(
          latents_.values.empty() ? network_.read_output(size) : network_.read_inverse(size, first + start),
          features.begin() + start * features_);
    }
    for_each(count, [&](Index k, MixtureMap& map) {
      const std::span<const float> own = std::span(features).subspan(k * features_, features_).last(dim);
      if (!std::ranges::all_of(own, [](float x) { return is_finite(x); })) return;
      model_.from_latents(map, own, row(open[k]));
      if (latents_.values.empty()) model_.snap(row(open[k]));
    });
  }

  Network& network_;
  const TableModel& model_;
  const Latents& latents_;
  ThreadPool& pool_;
  Index width_, features_;
  std::vector<Index> given_rows_;  ///< For each row of the file, its place among those that are held; or -1.
  std::vector<double> rows_;
};

}  // namespace

void sample_table(Network& network, const TableModel& model, const Latents& latents, ThreadPool& pool,
                  const RowSink& sink, const Monitor& monitor) {
  TableSampler sampler(network, model, latents, pool);
  const std::vector<Index> modelled = model.chosen(false);
  Index lost = 0;
  for (Index first = 0; first < latents.count; first += kSampledBlock) {
    report(monitor, {"samples", first, latents.count});
    const std::span<const double> whole = sampler.block(first, std::min(kSampledBlock, latents.count - first));
    std::vector<double> rows;
    for (std::size_t at = 0; at < whole.size(); at += model.columns.size()) {
      for (const Index j : modelled) rows.push_back(whole[at + j]);
      lost += std::isnan(rows.back()) ? 1 : 0;
    }
    sink(first, rows);
  }
  if (sampler.unknown > 0)
    warn(monitor, "{} row(s) are given a level that the training rows lack, and are drawn as if it were not known",
         sampler.unknown);
  if (sampler.clamped > 0) {
    warn(monitor,
         "{} of {} row(s) were not valid in {} draws, and are moved into the columns' ranges; lower ⟨temperature⟩, or "
         "give rows nearer to the training rows",
         sampler.clamped, latents.count, kMostAttempts);
  }
  if (lost > 0) warn(monitor, "{} row(s) are NaN: a given value is missing, or their latents are not finite", lost);
}

}  // namespace haarflow
