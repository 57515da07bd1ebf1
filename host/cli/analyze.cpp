#include "host/cli/cli.hpp"

namespace haarflow::cli {
namespace {

std::string nats(double s) { return std::isinf(s) ? "over 1e308" : fmt::format("{:.4g}", s); }

const char* front(const Analysis& analysis) {
  return analysis.actnorm ? "an ActNorm" : "centring and one common scale";
}

std::string simulated(const Analysis& analysis) {
  const BlockCounts& blocks = analysis.blocks;
  const DepthStatistics& last = analysis.layers.back();
  const std::string target = fmt::format("the target of {:.3g} nats", analysis.target);
  const std::string taken = counted(std::ssize(analysis.layers) - 1, "block");
  if (blocks.median == 0) {
    return fmt::format("No coupling block is needed: after {}, the non-Standardness S is {}, within {}.",
                       front(analysis), nats(last.s.median), target);
  }
  if (!blocks.median) {
    return fmt::format(
        "{} did not suffice: after {} and that many, the median non-Standardness S is {}, above {}. Raise --layers.",
        taken, front(analysis), nats(last.s.median), target);
  }
  std::string text = fmt::format("{}: after {}, that many bring the non-Standardness S down to {}",
                                 counted(*blocks.median, "coupling block"), front(analysis), target);
  if (analysis.rotations == 1) return text + " in one simulated trajectory.";
  if (last.reached == 1 && blocks.median == std::ssize(analysis.layers) - 1) {
    return text + fmt::format(" in all {} simulated trajectories.", analysis.rotations);
  }
  text += fmt::format(" in at least half of {} simulated trajectories", analysis.rotations);
  return text + (blocks.q95 ? fmt::format("; 95% are there after {}.", *blocks.q95)
                            : fmt::format("; for 95% of them, {} did not suffice.", taken));
}

std::string guaranteed(const Analysis& analysis) {
  const double exponent = analysis.blocks.guaranteed_log10;
  if (analysis.blocks.median == 0) return "";
  if (std::isnan(exponent)) return " Theorem 3 gives no guarantee for these blocks.";
  return fmt::format(" Theorem 3, which knows only S and the dimension, guarantees it on average after {}.",
                     exponent < 6 ? counted(std::llround(std::pow(10, exponent)), "block")
                                  : "about " + format_power_of_ten(exponent) + " blocks");
}

std::string about_input(const Analysis& analysis, const FileOptions& file) {
  std::string text = analysis.samples ? fmt::format("The input has {} of {} columns",
                                                    counted(*analysis.samples, "sample"), analysis.dim)
                                      : fmt::format("The input has dimension {}", analysis.dim);
  text += fmt::format(", and condition number {:.3g}", analysis.condition);
  if (file.standardize) text += " after --standardize";
  if (file.noise > 0) text += file.standardize ? " and --noise" : " after --noise";
  if (!analysis.samples) return text + '.';
  return text + (analysis.target == analysis.s_floor
                     ? ". The target is the S that so many samples of pure noise would show."
                     : fmt::format(". So many samples of pure noise would show S = {:.3g}.", analysis.s_floor));
}

/// Proposition 1's parts, then about a dozen depths, among them those that the sentences name.
std::string depth_table(const Analysis& analysis) {
  constexpr std::int64_t kRows = 12;
  const auto line = [](const std::string& stage, double s, const std::string& rest = "") {
    return fmt::format("  {:<26}{:>11}{}\n", stage, nats(s), rest);
  };
  constexpr auto kSpread = "{:>12}{:>12}{:>11}";
  const std::int64_t last = std::ssize(analysis.layers) - 1;
  std::string text = fmt::format("  {:<26}{:>11}{}\n", "", "S (nats)",
                                 last > 0 ? fmt::format(kSpread, "lowest", "highest", "at target") : "");
  text += line("as given", analysis.s) + line("  from the mean", analysis.s_mean) +
          line("  from the variances", analysis.s_diagonal) + line("  from the correlations", analysis.s_correlation) +
          line(analysis.actnorm ? "after the ActNorm" : "centred and scaled", analysis.layers.front().s.median);
  const std::int64_t stride = (last + kRows - 1) / kRows;
  for (std::int64_t layer = 1; layer <= last; ++layer) {
    if (layer % stride != 0 && layer != last && layer != analysis.blocks.median && layer != analysis.blocks.q95)
      continue;
    const DepthStatistics& row = analysis.layers[layer];
    text += line(fmt::format("median after {}", counted(layer, "block")), row.s.median,
                 fmt::format(kSpread, nats(row.s_min), nats(row.s_max), fmt::format("{:.3g}%", 100 * row.reached)));
  }
  return text;
}

std::string meaning(const AnalyzeOptions& options) {
  return fmt::format(
      "The count is for the mean and the covariance only, and for blocks of a random {}{} and {}. One fixed "
      "whitening layer would settle the same. It does not tell the non-Gaussian part of a flow's loss, which may need "
      "many more blocks.",
      is_structured(options.group)  ? fmt::format("{} rotation", name_of(options.group))
      : is_isotropic(options.group) ? "rotation"
                                    : "permutation",
      options.best_of > 1 ? fmt::format(", the best of {},", *options.best_of) : "",
      options.active == 0 ? "a scale for each coordinate" : "the best linear coupling");
}

}  // namespace

std::string analyze_command(Parser& parser, Console& console) {
  InputArguments input;
  AnalyzeOptions options;
  std::filesystem::path file;
  input.add_to(parser, "Input: one spectrum of the paper's families, with one --family and --vary 1");
  parser.add("Blocks", options.fields());
  parser.add("Blocks", {{"export", &file, "Write the blocks of the first trajectory to arrive, as .npz"}});
  parser.parse();
  const auto [device, inputs] = input.load(parser, console);
  console.begin_work();
  const AnalysisRun run = write_analysis(device, inputs, options, console.output, file, console.monitor());
  return console.answer_of(run, [&] {
    const Analysis& analysis = run.result;
    std::string text =
        fmt::format("{}\n{}\n{}\n{}\n", paragraph(simulated(analysis) + guaranteed(analysis)),
                    paragraph(about_input(analysis, input.file)), depth_table(analysis), paragraph(meaning(options)));
    if (file.empty()) return text;
    const std::int64_t blocks = *analysis.blocks.fewest;
    return text + fmt::format("Wrote {}: {}\n", printable(file.string()),
                              blocks == 0 ? "the centring and scaling alone"
                                          : counted(blocks, "block") + ", from the first trajectory to arrive");
  });
}

}  // namespace haarflow::cli
