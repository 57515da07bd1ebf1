// The page of one linear block, with the paper's Figure 2.
#include <fmt/format.h>

#include <cmath>

#include "host/core/limits.hpp"
#include "host/report/notation.hpp"
#include "host/report/page.hpp"
#include "host/report/saved_array.hpp"

namespace haarflow::figures {
namespace {

constexpr Index kLargestSide = 1024;

/// One in `step` of the coordinates.
Picture heat_map(const SavedRun& run, std::string_view file, std::string title, Index dim, Index step) {
  const std::unique_ptr<ArrayReader> reader = open_saved_array(run, file, {dim, dim});
  const Index side = ceil_div(dim, step);
  Picture picture = {std::move(title), side, side};
  std::vector<double> row(dim);
  for (Index i = 0; i < dim; ++i) {
    reader->read(row);
    for (Index j = 0; j < dim && i % step == 0; j += step) picture.values.push_back(row[j]);
  }
  const Index passive = dim - dim / 2;
  for (const Index place : {Index{0}, passive, dim - 1}) {
    const Index cell = place / step;
    picture.row_ticks.push_back({static_cast<double>(cell), std::to_string(place)});
  }
  picture.column_ticks = {picture.row_ticks[0], picture.row_ticks[1]};  // The last would touch the next picture's.
  return picture;
}

Figure covariance_figure(const SavedRun& run) {
  const double given = run.number("dim");
  if (given < kMinDim || given > kMaxDim) run.refuse("run.json", fmt::format("has a dim of {}", given));
  const auto dim = static_cast<Index>(given);
  const Index step = ceil_div(dim, kLargestSide);
  return {.name = "figure2",
          .title = "Figure 2: the covariance before and after one block",
          .caption = fmt::format(
              "(a) The data's matrix Σ_{{0}}. (b) What Proposition 2 predicts after the best linear coupling and "
              "ActNorm. (c) What the trained block leaves. The first {} coordinates are passive. The block removes "
              "their correlations with the active ones, and sets each variance to 1.{}",
              dim - dim / 2, step == 1 ? "" : fmt::format(" One coordinate in {} is drawn.", step)),
          .gallery = Gallery{{heat_map(run, "before.npy", "(a) The data", dim, step),
                              heat_map(run, "predicted.npy", "(b) Proposition 2", dim, step),
                              heat_map(run, "trained.npy", "(c) Trained", dim, step)},
                             Palette::kDiverging,
                             "coordinate",
                             "covariance"}};
}

}  // namespace

Page linear_page(const SavedRun& run) {
  const auto number = [&](std::string_view key) { return number_text(run.number(key), 5); };
  return {
      "One linear coupling block, trained and predicted",
      {fmt::format("Training one block takes the non-Standardness $S$ from {} to {} nats. Proposition 2 predicts {}.",
                   number("s_before"), number("s_trained"), number("s_predicted")),
       "The block has a linear subnet, an ActNorm and no rotation. It was trained on Gaussian samples with the "
       "data's second moments. It is affine, so each number here follows from its parameters, without sampling."},
      Table{"From run.json. Each $S$ and each loss is in nats a sample.",
            {"quantity", "value"},
            {{"dimension", count_text(run.number("dim"))},
             {"$S$ before the block", number("s_before")},
             {"$S$ by Proposition 2", number("s_predicted")},
             {"$S$ after the trained block", number("s_trained")},
             {"least possible loss", number("loss_optimal")},
             {"loss of the trained block", number("loss")},
             {"largest gap between a trained entry and its prediction", number_text(run.number("largest_gap"))}}},
      {covariance_figure(run)}};
}

}  // namespace haarflow::figures
