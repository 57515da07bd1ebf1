// The page of an analysis, with its depth curve.
#include "host/report/page.hpp"

namespace haarflow::figures {
namespace {

constexpr const char* kBlocksAxis = "coupling blocks";

const char* mixers(const SavedRun& run) {
  return run.text("options.group") == "permutation" ? "permutations" : "rotations";
}

/// The rows go on until every trajectory has arrived or the layers are spent, unless some broke down.
void check_whole(const SavedRun& run, const LayerColumns& rows) {
  const auto last = static_cast<double>(rows.rows() - 1);
  const bool ends =
      rows["reached"].back() == 1 || last == run.number("options.layers") || run.number_or_nan("failed") > 0;
  if (!ends || last < std::fmax(run.number_or_nan("blocks.median"), run.number_or_nan("blocks.q95"))) {
    run.refuse("depth.csv", fmt::format("ends at layer {}, before the run did", last));
  }
}

Figure depth_figure(const SavedRun& run) {
  const LayerColumns rows(run, "depth.csv",
                          {"count", "s_mean", "s_q25", "s_median", "s_q75", "s_min", "s_max", "reached", "theorem3"});
  check_whole(run, rows);
  Series range = {"lowest to highest", {kSky}};
  Series median = {"median, quartiles", kMeasuredPen};
  Series mean = {"mean", {kOrange, Stroke::kSolid, 1.1}};
  Series bound = {"Theorem 3", {kRed, Stroke::kDashed}};
  Series reached = {"", kMeasuredPen};
  const Thinning thinning(rows.rows());
  for (Index l = 0; l < rows.rows(); ++l) {
    const auto x = static_cast<double>(l);
    const double share = rows["reached"][l];
    if (thinning.keeps(l)) {
      range.points.push_back({x, kNone, rows["s_min"][l], rows["s_max"][l]});
      median.points.push_back({x, rows["s_median"][l], rows["s_q25"][l], rows["s_q75"][l]});
      mean.points.push_back({x, rows["s_mean"][l]});
      bound.points.push_back({x, rows["theorem3"][l]});
      if (l > 0) reached.points.push_back({x, reached.points.back().y});
      reached.points.push_back({x, share});
    }
  }

  Panel fall = {"Non-Standardness", {kBlocksAxis, Scale::kWhole}, {"$S$ (nats)", Scale::kLog}};
  fall.series = {range, median, mean, bound};
  const double target = run.number("target");
  fall.levels = {{"target", kLevelPen, target}};
  if (const double floor = run.number_or_nan("s_floor"); floor > target) {
    fall.levels.push_back({"pure noise", {kGreen, Stroke::kDotted}, floor});
  }
  Panel arrival = {"At or below the target", {kBlocksAxis, Scale::kWhole}, {"share of trajectories", Scale::kShare}};
  arrival.series = {reached};
  arrival.levels = {{"half", kLevelPen, 0.5}, {"95%", {kInk, Stroke::kDashed, 1.1}, 0.95}};
  return {"depth",
          "The depth curve",
          fmt::format("(a) $S$ after each block, over {}, each with its own random {}.{} (b) The share of them "
                      "that have reached the target.{}",
                      counted(rows["count"][0], "trajectory", "trajectories"), mixers(run),
                      std::isnan(rows["theorem3"][0]) ? "" : " Theorem 3 bounds the mean.", thinning.note("blocks")),
          {std::move(fall), std::move(arrival)}};
}

/// A count that is known by its logarithm.
std::string guaranteed_text(double log10) {
  if (!(log10 >= 6)) return count_text(std::round(std::pow(10, log10)));
  return log10 < 300 ? number_text(std::pow(10, log10), 2) : fmt::format("10^{{{}}}", fixed_text(log10, 0));
}

std::string analyze_answer(const SavedRun& run) {
  const std::string target = fmt::format("the target of {} nats", number_text(run.number("target")));
  const std::string limit = counted(run.number("options.layers"), "block", "blocks");
  const double median = run.number_or_nan("blocks.median");
  const double q95 = run.number_or_nan("blocks.q95");
  if (median == 0)
    return fmt::format("This input needs no coupling block: once centred and scaled, it is within {}.", target);
  std::string text =
      fmt::format("Fewer than half of the simulated trajectories reach {} in {}. Raise --layers.", target, limit);
  if (!std::isnan(median)) {
    text = fmt::format("This input needs about {}: that many bring at least {} of the simulated trajectories to {}.",
                       counted(median, "coupling block", "coupling blocks"), q95 == median ? "95%" : "half", target);
    if (std::isnan(q95)) text += fmt::format(" Fewer than 95% are there after {}.", limit);
    if (q95 > median) text += fmt::format(" After {}, 95% are there.", count_text(q95));
  }
  if (const double guaranteed = run.number_or_nan("blocks.guaranteed_log10"); !std::isnan(guaranteed)) {
    text += fmt::format(" Theorem 3 guarantees it on average at a depth of {}.", guaranteed_text(guaranteed));
  }
  if (const double failed = run.number_or_nan("failed"); failed > 0) {
    text += fmt::format(" {} broke down.", counted(failed, "trajectory", "trajectories"));
  }
  return text;
}

Table key_table(const SavedRun& run) {
  const auto number = [&](std::string_view key) { return number_text(run.number_or_nan(key), 4); };
  const auto count = [&](std::string_view key) { return count_text(run.number_or_nan(key)); };
  return {"From run.json. Each $S$ is in nats; a dash is undefined, or not reached.",
          {"quantity", "value"},
          {{"dimension", count("dim")},
           {"samples", count("samples")},
           {"condition number", number("condition")},
           {"$S$ as given (Proposition 1)", number("s")},
           {"… from the mean", number("s_mean")},
           {"… from the variances", number("s_diagonal")},
           {"… from the correlations", number("s_correlation")},
           {"$S$ centred, at unit mean eigenvalue", number("s_normalized")},
           {"$S$ that as many samples of pure noise show", number("s_floor")},
           {"target", number("target")},
           {"blocks for half of the trajectories", count("blocks.median")},
           {"blocks for 95% of them", count("blocks.q95")},
           {"blocks by Theorem 3", guaranteed_text(run.number_or_nan("blocks.guaranteed_log10"))}}};
}

}  // namespace

Page analyze_page(const SavedRun& run) {
  const char* scaling =
      run.is_set("options.no_actnorm")
          ? "The columns were first centred, and all scaled by one number."
          : "The columns were first centred and scaled (an ActNorm), which is not counted as a block.";
  return {"How many coupling blocks does this input need?",
          {analyze_answer(run),
           fmt::format("The number is for random {} and for second moments only: it counts the blocks that "
                       "bring the covariance near the identity, which one fixed whitening layer would also "
                       "settle. It does not tell the non-Gaussian part of a flow's loss, which may need many "
                       "more blocks. The non-Standardness $S$ is the other part of that loss, in nats. {}",
                       mixers(run), scaling)},
          key_table(run),
          {depth_figure(run)}};
}

}  // namespace haarflow::figures
