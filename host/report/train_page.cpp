// The page of one trained flow, and that of one linear block, with the paper's Figure 2.
#include "host/report/page.hpp"

namespace haarflow::figures {
namespace {

/// Consecutive rows of history.csv.
struct Stretch {
  double rows = 0;
  double step_sum = 0;
  double loss_sum = 0;
  Point held_out = {};  ///< The lowest, since that is what chooses the model.

  void add(const Stretch& other) {
    rows += other.rows;
    step_sum += other.step_sum;
    loss_sum += other.loss_sum;
    if (std::isnan(held_out.y) || other.held_out.y < held_out.y) held_out = other.held_out;
  }
};

/// The rows of a file of any length, in stretches that double whenever there are too many.
struct History {
  explicit History(const SavedRun& run) {
    constexpr std::size_t kMostStretches = 512;
    SavedCsv csv(run, "history.csv");
    const std::size_t step = csv.column("step");
    const std::size_t loss = csv.column("loss");
    const std::size_t held_out = csv.column("validation_loss");
    while (csv.next()) {
      if (stretches.size() == kMostStretches && stretches.back().rows == width) halve();
      if (stretches.empty() || stretches.back().rows == width) stretches.emplace_back();
      stretches.back().add({1, csv.number(step), csv.number(loss), {csv.number(step), csv.number(held_out)}});
      if (std::isnan(first_loss)) first_loss = csv.number(loss);
    }
  }

  void halve() {
    for (std::size_t i = 0; i < stretches.size() / 2; ++i) {
      stretches[i] = stretches[2 * i];
      stretches[i].add(stretches[2 * i + 1]);
    }
    stretches.resize(stretches.size() / 2);
    width *= 2;
  }

  std::vector<Stretch> stretches;
  double width = 1;
  double first_loss = kNone;
};

/// The top of the axis, at most: as far above the first loss as training has come below it, and at least 1.
double ceiling_of(const History& history) {
  double fall = 1;
  for (const Stretch& stretch : history.stretches) {
    fall = std::fmax(fall, history.first_loss - stretch.loss_sum / stretch.rows);
  }
  return history.first_loss + fall;
}

Figure loss_figure(const SavedRun& run) {
  const History history(run);
  const double ceiling = ceiling_of(history);
  Series training = {"training", {kBlue, Stroke::kSolid, 1.1}};
  Series held_out = {"held out", {kOrange}};
  Series beyond = {"off the scale", {kRed, Stroke::kMarks, 1.1}};
  Series kept = {"the model kept", {kInk, Stroke::kMarks, 2.2}};
  const auto add = [&](Series& series, Point point) {
    if (point.y > ceiling) {
      beyond.points.push_back({point.x, ceiling});
      point.y = kNone;
    }
    series.points.push_back(point);
  };
  for (const Stretch& stretch : history.stretches) {
    add(training, {stretch.step_sum / stretch.rows, stretch.loss_sum / stretch.rows});
    if (!std::isnan(stretch.held_out.y)) add(held_out, stretch.held_out);
  }
  add(kept, {run.number_or_nan("kept_step"), run.number_or_nan("validation_loss")});

  Panel panel = {"Loss", {"step", Scale::kWhole}, {"nats a dimension"}};
  for (const Series& series : {training, held_out, beyond, kept}) {
    if (!series.points.empty()) panel.series.push_back(series);
  }
  if (const double gaussian = run.number_or_nan("gaussian_loss"); gaussian <= ceiling) {
    panel.levels = {{"Gaussian, held out", kLevelPen, gaussian}};
  }
  std::string caption = "The loss of each step's batch, before its update.";
  if (history.width > 1) {
    caption += fmt::format(" Each point is the mean of {} steps{}.", count_text(history.width),
                           held_out.points.empty() ? "" : ", or the lowest held-out loss among them");
  }
  if (!beyond.points.empty())
    caption += fmt::format(" A loss above {} is marked at that height.", number_text(ceiling));
  return {.name = "loss", .title = "The loss curve", .caption = caption, .panels = {std::move(panel)}, .alike = true};
}

void add_marginals(const SavedRun& run, Page& page) {
  constexpr std::size_t kMostPanels = 12;
  Figure figure = {.name = "marginals",
                   .title = "Each column's samples over its data",
                   .caption = fmt::format("The share of rows at each value, for up to {} columns; marginals.csv has "
                                          "all. A category's levels count from 0, in the order of their labels.",
                                          kMostPanels),
                   .alike = true};
  Table names = {.caption = "The columns in the figures, counted from 1.",
                 .header = {"name", "column"},
                 .title = "Columns",
                 .names_are_users = true};
  double column = kNone;
  for (SavedCsv csv(run, "marginals.csv"); csv.next();) {
    if (std::exchange(column, csv.number("column")) != csv.number("column")) {
      names.rows.push_back({csv.words(csv.column("name")), count_text(column)});
      if (names.rows.size() <= kMostPanels) {
        figure.panels.push_back({"column " + count_text(column),
                                 Axis{"value"},
                                 Axis{"share"},
                                 {{"data", {kSky, Stroke::kSolid, 3.2}}, {"samples", {kRed, Stroke::kSolid, 1.3}}}});
      }
    }
    if (names.rows.size() > kMostPanels || figure.panels.empty()) continue;
    for (Series& series : figure.panels.back().series)
      series.points.push_back({csv.number("value"), csv.number(series.label)});
  }
  page.figures.push_back(std::move(figure));
  page.more_tables.push_back(std::move(names));
}

void add_pairs(const SavedRun& run, Page& page) {
  constexpr Index kSide = 48;  // Each pair's bins are stretched over it.
  std::map<std::pair<double, double>, std::map<std::pair<double, double>, std::array<double, 2>>> pairs;
  for (SavedCsv csv(run, "pairs.csv"); csv.next() && pairs.size() < 4;) {
    const std::pair columns = {csv.number("x_column"), csv.number("y_column")},
                    bins = {csv.number("x_bin"), csv.number("y_bin")};
    if (!is_finite(columns.first + columns.second + bins.first + bins.second)) csv.refuse("has an empty cell");
    pairs[columns][bins] = {csv.number("data"), csv.number("samples")};
  }
  Gallery gallery;
  for (auto& [columns, cells] : pairs) {
    const auto [last_x, last_y] = cells.rbegin()->first;
    double most = 0;
    for (const auto& [bins, shares] : cells) most = std::max({most, shares[0], shares[1]});
    for (const int side : {0, 1}) {
      Picture& picture =
          gallery.pictures.emplace_back(Picture{fmt::format("{} over {}: {}", count_text(columns.second),
                                                            count_text(columns.first), side == 0 ? "data" : "samples"),
                                                kSide, kSide});
      for (Index at = 0; at < kSide * kSide; ++at) {
        const auto bin = [](Index place, double last) {
          return std::floor(static_cast<double>(place) * (last + 1) / kSide);
        };
        picture.values.push_back(
            std::sqrt(cells[{bin(at % kSide, last_x), bin(kSide - 1 - at / kSide, last_y)}][side] / most));
      }
    }
  }
  if (gallery.pictures.empty()) return;
  page.figures.push_back(
      {.name = "pairs",
       .title = "Pairs of columns",
       .caption =
           "Those that depend most on each other, by their numbers. The ink is the root of a bin's share of the rows.",
       .gallery = std::move(gallery)});
}

std::string train_answer(const SavedRun& run) {
  const double held_out = run.number_or_nan("validation_loss");
  const double gaussian = run.number_or_nan("gaussian_loss");
  if (std::isnan(held_out)) {
    return "This flow has no loss on unseen rows, so nothing here says whether it overfits. Train with --test or "
           "--validation, or run haarflow flow evaluate.";
  }
  std::string text = fmt::format("On rows that it was not trained on, the flow's loss is {} nats a dimension.",
                                 number_text(held_out, 4));
  if (!std::isnan(gaussian)) {
    text += fmt::format(" A Gaussian with the training rows' mean and covariance has {}{}.", number_text(gaussian, 4),
                        gaussian < held_out ? ", which is better" : "");
  }
  return text;
}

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

Page train_page(const SavedRun& run) {
  const auto number = [&](std::string_view key) { return number_text(run.number_or_nan(key), 4); };
  const auto count = [&](std::string_view key) { return count_text(run.number_or_nan(key)); };
  Page page = {"A coupling flow, fitted to data",
               {train_answer(run),
                "The loss is the negative log-likelihood of the normalised data for each dimension, without the "
                "Gaussian's constant. Lower is better, and a standard normal has about 0.5."},
               Table{"From run.json. A dash is undefined.",
                     {"quantity", "value"},
                     {{"trained parameters", count("parameters")},
                      {"steps taken", count("steps")},
                      {"step of the model kept", count("kept_step")},
                      {"its loss on held-out rows", number("validation_loss")},
                      {"a Gaussian's loss on them", number("gaussian_loss")},
                      {"its loss on the test rows", number("test_loss")},
                      {"samples a second", count("samples_per_second")}}},
               {loss_figure(run)}};
  if (run.text("options.network") != "mixture") return page;
  page.table.rows.push_back({"two-sample score", number("two_sample_score")});
  page.paragraphs.insert(
      page.paragraphs.begin() + 1,
      fmt::format("The two-sample score is {}: among the data and as many samples, that is how often a row's nearest "
                  "neighbour is of its own kind. "
                  "Samples that cannot be told from the data give 0.5, and those that always can give 1.",
                  number_text(run.number_or_nan("two_sample_score"), 2)));
  add_marginals(run, page);
  add_pairs(run, page);
  return page;
}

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
