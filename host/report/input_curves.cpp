#include "host/report/input_curves.hpp"

#include <fmt/format.h>

#include "host/report/notation.hpp"
#include "host/report/style.hpp"

namespace haarflow::figures {
namespace {

constexpr std::size_t kMostInputCurves = 800;

}  // namespace

Index rows_of_each_input(const SavedRun& run, Index layers) {
  const double last = run.number_or_nan("last_input_layer");
  return 1 + (last >= 0 && last < static_cast<double>(layers) ? static_cast<Index>(last) : layers);
}

std::string correction_note(const SavedRun& run) {
  std::string text =
      "An earlier release wrote this run, and its CSV files give S over only the trajectories that had not stopped. "
      "Here S is corrected: it is over all, and a stopped one counts as 0.";
  if (run.number("failed") > 0) text += " So does one that broke down, as the files do not tell them apart.";
  return text;
}

InputCurves::InputCurves(const SavedRun& run, const std::vector<double>& counts) {
  const Index rows_each = rows_of_each_input(run, std::ssize(counts) - 1);
  const bool is_over_all = run.is_set("s_over_all");
  for (last_layer = rows_each - 1; last_layer > 0 && !(counts[last_layer] > 0);) --last_layer;
  const Thinning thinning(last_layer + 1);

  SavedCsv csv(run, "inputs.csv");
  const std::size_t label = csv.column("label");
  const std::size_t layer_column = csv.column("layer");
  const std::size_t count_column = csv.column("count");
  const std::size_t s_mean = csv.column("s_mean");
  const std::size_t theorem3 = csv.column("theorem3");
  double trajectories = 0;
  for (; csv.next(); ++inputs) {
    if (curves.size() == kMostInputCurves && inputs % input_step == 0) {
      input_step *= 2;
      std::erase_if(curves, [&](const InputCurve& curve) { return curve.input % input_step != 0; });
    }
    const double all = csv.number(count_column);
    trajectories += all;
    InputCurve* curve = nullptr;
    if (inputs % input_step == 0) curve = &curves.emplace_back(InputCurve{inputs, std::string(csv.text(label))});

    for (Index layer = 0; layer < rows_each; ++layer) {
      if (layer > 0 && !csv.next()) csv.refuse("is missing");
      if ((curve || layer == 0) && csv.number(layer_column) != static_cast<double>(layer)) {
        csv.refuse(fmt::format("is not that of layer {}", layer));
      }
      if (!curve) continue;
      const double count = csv.number(count_column);
      if (layer > 0 && !(count > 0)) continue;
      // Each layer is taken, and goes again when the next shows that it was not the last of its kind.
      std::vector<InputCurve::Layer>& layers = curve->layers;
      const bool whole = count == all;
      if (layer > 0 && !thinning.keeps(static_cast<Index>(layers.back().layer)) && layers.back().whole == whole) {
        layers.pop_back();
      }
      if (layer > 0 && whole && !layers.back().whole) csv.refuse("has a count that rises");
      const double mean = is_over_all ? csv.number(s_mean) : mean_over_all(csv.number(s_mean), count, all);
      layers.push_back({static_cast<double>(layer), mean, csv.number(theorem3), whole});
    }
  }
  if (trajectories != counts[0]) {
    run.refuse("inputs.csv", fmt::format("holds {} trajectories, but layers.csv has {}", trajectories, counts[0]));
  }
}

std::string InputCurves::thinning_note() const {
  std::string note = Thinning(last_layer + 1).note("layers");
  if (input_step == 1) return note;
  return fmt::format(" Of the {} inputs, one in {} is drawn.{}", count_text(inputs), count_text(input_step), note);
}

}  // namespace haarflow::figures
