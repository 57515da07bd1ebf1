// sweep, bounds, scan, haar and bench.
#include <bit>
#include <numbers>
#include "host/cli/cli.hpp"

namespace haarflow::cli {
namespace {

/// The first layers, then ever fewer, and the last one reached.
std::string layer_table(const SweepResult& result) {
  std::size_t last = result.layers.size() - 1;
  while (result.layers[last].count == 0) --last;
  constexpr auto kRow = "{:>5} {:>10} {:>10} {:>10} {:>7} {:>6} {:>6} {:>6}";
  constexpr auto kBounds = " {:>8} {:>8} {:>9}";
  const bool has_bounds = !result.bounds.empty();
  std::string table = fmt::format(kRow, "layer", "count", "mean S", "mean ratio", "+/-", "q25", "median", "q75");
  if (has_bounds) table += fmt::format(kBounds, "unitary", "var_max", "loss_only");
  table += '\n';
  for (std::size_t layer = 0; layer <= last; ++layer) {
    if (layer > 0 && !std::has_single_bit(layer) && layer != 24 && layer != last) continue;
    const LayerStatistics& row = result.layers[layer];
    table += fmt::format(kRow, layer, row.count, fmt::format("{:.3e}", row.s.mean), format_fixed(row.ratio.mean, 4),
                         format_fixed(row.ratio_se, 4), format_fixed(row.ratio.q25, 3),
                         format_fixed(row.ratio.median, 3), format_fixed(row.ratio.q75, 3));
    if (has_bounds) {
      table += fmt::format(kBounds, format_fixed(row.unitary.mean, 4), format_fixed(row.var_max.mean, 4),
                           format_fixed(row.loss_only.mean, 4));
    }
    table += '\n';
  }
  if (result.layers[last].count < result.layers[0].count) {
    table +=
        "\nMean S is over all trajectories, with 0 for those that stopped. The rest is over the `count` that stepped.";
  }
  if (has_bounds) {
    table += std::isnan(result.limiting_ratio)
                 ? "\nThe last three columns are a reference: they bound the mean ratio for Haar rotations, not for a "
                   "replay."
                 : "\nThe last three columns bound the mean ratio: Theorem 1 on U(D), and Theorem 2 on O(D).";
  }
  if (!table.ends_with('\n')) table += '\n';
  return table;
}

std::string sweep_summary(const SweepResult& result, const Inputs& inputs, const SweepOptions& options,
                          const Console& console) {
  std::string kind = options.replay ? "replayed" : name_of(options.group);
  if (options.best_of > 1) kind += fmt::format(", best of {}", *options.best_of);
  if (result.group_size > 1 && result.group_size != inputs.count())
    kind += fmt::format(", in groups of {}", result.group_size);
  std::string text = fmt::format("inputs: {}, rotations: {} ({}), dimension: {}\n\n{}\n", inputs.count(),
                                 result.rotations, kind, inputs.dim(), layer_table(result));
  if (result.target_met) {
    text += fmt::format("The target is {}: the largest standard error is {:.3g}, of the layers that a tenth took.\n",
                        *result.target_met ? "met" : "missed", result.largest_se);
  }
  if (result.steps == 0 && result.failed == 0) {
    text += "Every input is at or below --stop already.\n";
  } else if (!std::isnan(result.limiting_ratio)) {
    text += fmt::format("As S tends to 0, the mean ratio tends to {:.6f}.\n", result.limiting_ratio);
  }
  const std::string rate = format_rate(static_cast<double>(result.steps) / result.seconds) + " steps/s, ";
  return text + fmt::format("{} steps in {}", result.steps, console.took(result.seconds, rate));
}

/// A row for each combination, at the last layer that it reached.
std::string grid_summary(const std::vector<GridCell>& cells, const Console& console) {
  if (cells[0].result.layers[0].count == 0) return "This is an empty shard.\n";
  constexpr auto kRow = "{:>5} {:>6}  {:<18} {:>7} {:>9} {:>11} {:>7} {:>6} {:>10}\n";
  std::string text =
      fmt::format(kRow, "dim", "active", "group", "best of", "rotations", "first ratio", "+/-", "layers", "mean S");
  double seconds = 0;
  for (const auto& [dim, active, group, best_of, result] : cells) {
    std::size_t last = result.layers.size() - 1;
    while (result.layers[last].count == 0) --last;
    text += fmt::format(kRow, dim, active, name_of(group), best_of, result.rotations,
                        format_fixed(result.layers[1].ratio.mean, 4), format_fixed(result.layers[1].ratio_se, 4), last,
                        fmt::format("{:.3e}", result.layers[last].s.mean));
    seconds += result.seconds;
  }
  return text + fmt::format("\ngrid.csv has every layer.\n{} in {}", counted(std::ssize(cells), "sweep"),
                            console.took(seconds));
}

/// Of many inputs it shows some at even distances, from the first to the last.
std::string bounds_table(const Inputs& inputs, const std::vector<Bounds>& rows) {
  constexpr std::int64_t kAllUpTo = 40;
  constexpr std::int64_t kRowsOfMany = 20;
  const std::int64_t shown = inputs.count() <= kAllUpTo ? inputs.count() : kRowsOfMany;
  std::string text = fmt::format("{:<26}{:>12}{:>12}{:>12}{:>12}{:>12}\n", "input", "S", "unitary", "var_max",
                                 "loss_only", "1 - gamma");
  for (std::int64_t line = 0; line < shown; ++line) {
    const std::int64_t input = line * (inputs.count() - 1) / std::max<std::int64_t>(shown - 1, 1);
    const Bounds& row = rows[input];
    text += fmt::format("{:<26}{:>12.6g}{:>12.6g}{:>12.6g}{:>12.6g}{:>12}\n", inputs.label(input), row.s, row.unitary,
                        row.var_max, row.loss_only, format_power_of_ten(row.log_gap / std::numbers::ln10));
  }
  if (shown < inputs.count()) {
    text += fmt::format("These are {} of {} inputs; --json and --out FILE.csv list all.\n", shown, inputs.count());
  }
  return text + '\n' +
         paragraph(
             "Each bound is on the mean of S after one block, in nats: unitary is Theorem 1, for U(D); var_max and "
             "loss_only are Theorem 2, for O(D). By Theorem 3 the mean after L blocks is at most gamma^L S.");
}

/// Of each shape, the first scale, the middle one and the last.
std::string scan_table(const std::vector<ScanRow>& rows, std::int64_t scales) {
  constexpr auto kRow = "{:<6}{:>10}{:>11}{:>8}{:>8}{:>8}{:>8}{:>9}{:>9}{:>11}\n";
  std::string text = fmt::format("{:>48}{:>31}\n", "mean ratio", "its bounds");
  text += fmt::format(kRow, "shape", "scale", "S", "O(D)", "+/-", "U(D)", "+/-", "unitary", "var_max", "loss_only");
  for (std::int64_t index = 0; index < std::ssize(rows); ++index) {
    const std::int64_t place = index % scales;
    if (place != 0 && place != scales / 2 && place != scales - 1) continue;
    const ScanRow& row = rows[index];
    text += fmt::format(kRow, row.shape, fmt::format("{:.4g}", row.scale), fmt::format("{:.3e}", row.s),
                        format_fixed(row.ratio_mean, 4), format_fixed(row.ratio_se, 4),
                        format_fixed(row.ratio_unitary_mean, 4), format_fixed(row.ratio_unitary_se, 4),
                        format_fixed(row.unitary, 4), format_fixed(row.var_max, 4), format_fixed(row.loss_only, 4));
  }
  return text;
}

}  // namespace

void InputArguments::add_to(Parser& parser, const std::string& families_heading) {
  const std::string heading = "Input: one file (text, .npy or IDX; gzipped or not; - is standard input)";
  Fields fields = families.fields();
  if (dims) *std::ranges::find(fields, "dim", &Field::name) = {"dim", &*dims, "The dimension D, from 2 to 8192 [48]"};
  parser.add(families_heading, fields);
  parser.add(heading, {{"spectra", &spectra, "One spectrum a row; a single column is one spectrum"},
                       {"covariance", &covariance, "One D x D matrix, or shape (N, D, D)"},
                       {"data", &data, "One sample a row; further axes are flattened"}});
  parser.add(heading, file.fields());
}

std::pair<Device&, Inputs> InputArguments::load(const Parser& parser, Console& console) {
  std::string named;
  for (const char* name : {"spectra", "covariance", "data"}) {
    if (parser.given(name) && !named.empty()) reject("{} and --{} are two inputs; give one", named, name);
    if (parser.given(name)) named = as_flag(name);
  }
  for (const Field& unused : named.empty() ? file.fields() : without(families.fields(), {"seed"})) {
    if (!parser.given(unused.name)) continue;
    throw InvalidArgument(as_flag(unused.name) +
                          (named.empty() ? " needs an input file, such as --data"
                                         : " sets up the built-in families, so it cannot go with " + named));
  }
  if (world() != nullptr && (spectra == "-" || covariance == "-" || data == "-")) {
    reject("only rank 0 has standard input, and each rank must read the input; give a file");
  }
  if (dims && !dims->empty()) families.dim = dims->front();
  Device& device = console.open_device();
  if (!spectra.empty()) return {device, Inputs::read_spectra(spectra, file, console.monitor())};
  if (!covariance.empty()) return {device, Inputs::read_covariances(covariance, file, console.monitor())};
  return {device, data.empty() ? Inputs::families(families) : Inputs::read_data(device, data, file, console.monitor())};
}

std::string sweep_command(Parser& parser, Console& console) {
  InputArguments input;
  SweepOptions options;
  JobOptions job = {.ranks = world()};
  std::filesystem::path replay;
  GridOptions grid;
  std::vector<std::int64_t>& dims = input.dims.emplace();
  input.add_to(parser);
  parser.add("Blocks; a list here or for --dim runs each combination", grid.fields());
  parser.add("Trajectories", without(options.fields(), {"active", "group", "best_of"}));
  parser.add("Trajectories", {{"rotation_file", &replay, "Replay rotations of shape (layers, rotations, D, D)"}});
  parser.add("Long runs; under mpirun the ranks share the work", job.fields());
  parser.parse();
  if (job.resume)
    input.file = options_to_resume(input.file,
                                   parser.given("data")      ? input.data
                                   : parser.given("spectra") ? input.spectra
                                                             : input.covariance,
                                   console.output.out);
  const std::pair<Device&, Inputs> loaded = input.load(parser, console);
  if (!replay.empty()) options.replay = Rotations::read(replay, console.monitor());
  if (std::max({dims.size(), grid.active.size(), grid.group.size(), grid.best_of.size()}) > 1) {
    std::vector<Inputs> inputs = {loaded.second};
    for (std::size_t n = 1; n < dims.size(); ++n) {
      input.families.dim = dims[n];
      inputs.push_back(Inputs::families(input.families));
    }
    console.begin_work();
    const GridRun run = write_sweep_grid(loaded.first, inputs, grid, options, console.output, job, console.monitor());
    return console.answer_of(run, [&] { return grid_summary(run.result, console); });
  }
  for (const std::int64_t active : grid.active) options.active = active;
  for (const Group group : grid.group) options.group = group;
  for (const std::int64_t best_of : grid.best_of) options.best_of = best_of;
  console.begin_work();
  const SweepRun run = write_sweep(loaded.first, loaded.second, options, console.output, job, console.monitor());
  return console.answer_of(run, [&] {
    return run.result.layers[0].count == 0 ? "This is an empty shard.\n"
                                           : sweep_summary(run.result, loaded.second, options, console);
  });
}

std::string bounds_command(Parser& parser, Console& console) {
  InputArguments input;
  BoundsOptions options;
  input.add_to(parser);
  parser.add("Block", options.fields());
  parser.parse();
  const auto [device, inputs] = input.load(parser, console);
  const std::string out = console.output.out.string();
  if (!out.empty()) console.begin_work();
  std::vector<Bounds> rows = out.empty() ? bounds(device, inputs, options, console.monitor())
                                         : write_bounds(device, inputs, options, console.output, console.monitor());
  const std::int64_t active = options.active.value_or(inputs.dim() / 2);
  Json list = Json::array();
  for (std::int64_t at = 0; console.json && at < inputs.count(); ++at)
    list.push_back(json_of(rows[at].fields(), {{"label", inputs.label(at)}}));
  return console.answer(
      console.record(
          "bounds",
          {{"out", out.empty() ? Json() : Json(out)}, {"dim", inputs.dim()}, {"active", active}, {"inputs", list}}),
      [&] {
        return fmt::format("inputs: {}, dimension: {}, active: {}\n\n{}{}", inputs.count(), inputs.dim(), active,
                           bounds_table(inputs, rows), out.empty() ? "" : fmt::format("Wrote {}\n", printable(out)));
      });
}

std::string scan_command(Parser& parser, Console& console) {
  ScanOptions options;
  parser.add("Spectra and block", options.fields());
  parser.parse();
  Device& device = console.open_device();
  console.begin_work();
  const ScanRun run = write_scan(device, options, console.output, console.monitor());
  return console.answer_of(run, [&] {
    return fmt::format(
        "spectra: {}, rotations: {} of each group, dimension: {}\n\n{}\nA ratio is S after one block over S before "
        "it.\n{} steps in {}",
        run.result.rows.size(), options.rotations, options.dim, scan_table(run.result.rows, options.scales),
        run.result.steps, console.took(run.result.seconds));
  });
}

std::string haar_command(Parser& parser, Console& console) {
  HaarOptions options;
  parser.add("Rotations", options.fields());
  parser.parse({"out"});
  Device& device = console.open_device();
  console.begin_work();
  const std::vector<std::int64_t> shape = write_haar(device, options, console.output, console.monitor());
  const std::string out = console.output.out.string();
  return console.answer(
      console.record("haar",
                     {{"out", out}, {"shape", shape}, {"group", name_of(options.group)}, {"seed", options.seed}}),
      [&] {
        return fmt::format("Wrote {}: {} matrices, shape ({})\n", printable(out), name_of(options.group),
                           fmt::join(shape, ", "));
      });
}

std::string bench_command(Parser& parser, Console& console) {
  BenchOptions options;
  parser.add("Sweeps", options.fields());
  parser.parse();
  Device& device = console.open_device();
  BenchResult result = bench(device, options, console.monitor());
  constexpr auto kRow = "{:<9}{:<13}{:<8}{:>16}{:>10}{:>16}\n";
  std::string table = fmt::format(kRow, "group", "rotations", "bounds", "steps a second", "GFLOP/s", "share of peak");
  Json rows = Json::array();
  for (BenchRow& row : result.rows) {
    table += fmt::format(kRow, fmt::format("{}({})", row.group == Group::kUnitary ? 'U' : 'O', row.dim),
                         row.independent ? "independent" : "shared", row.bounds ? "yes" : "no",
                         format_rate(row.steps_per_second), format_fixed(row.gflops, 1),
                         format_fixed(100 * row.share_of_peak, 1) + '%');
    rows.push_back(json_of(row.fields()));
  }
  return console.answer(
      console.record("bench", {{"threads", device.threads()}, {"peak_gflops", result.peak_gflops}, {"rows", rows}}),
      [&] {
        return fmt::format(
            "{}: {}, {}\nMeasured peak: {:.1f} GFLOP/s in double precision\n\n{}\n{}", device.backend(), device.name(),
            counted(device.threads(), "thread"), result.peak_gflops, table,
            paragraph("A step is one trajectory through one block. GFLOP/s are those that the steps execute; "
                      "drawing rotations and the bounds take time, and are not counted."));
      });
}

}  // namespace haarflow::cli
