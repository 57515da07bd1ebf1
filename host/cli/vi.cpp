#include "host/cli/cli.hpp"

namespace haarflow::cli {
namespace {

std::string posterior_table(const std::vector<std::string>& names, const ViResult& result) {
  constexpr std::size_t kMostRows = 50;
  constexpr auto kRow = "{:<{}}{:>11}{:>11}{:>12} to {:<11}{:>9}{:>10}{}\n";
  const Effects& e = result.effects;
  const auto number = [](double value) { return std::isnan(value) ? "-" : fmt::format("{:.4g}", value); };
  std::size_t width = 24;
  for (std::size_t i = 0; i < std::min(names.size(), kMostRows); ++i)
    width = std::max(width, printable(names[i]).size());
  std::string text = fmt::format("{:<{}}{:>11}{:>11}{:>20}{:>16}{:>10}\n", "", width, "effect", "effect_sd",
                                 "95% interval", "mean", "sd");
  for (std::size_t i = 0; i < std::min(names.size(), kMostRows); ++i) {
    const double mean = std::abs(result.mean[i]) < 5e-5 ? 0 : result.mean[i];  // Never -0.0000.
    const std::string sd = result.sd[i] < 1e-3 ? fmt::format("{:.2e}", result.sd[i]) : format_fixed(result.sd[i], 4);
    const bool opens = !e.reference[i].empty() && result.predictor.column[i] != result.predictor.column[i - 1];
    text +=
        fmt::format(kRow, printable(names[i]), width, number(e.effect[i]), number(e.effect_sd[i]), number(e.lower[i]),
                    number(e.upper[i]), format_fixed(mean, 4), sd, opens ? "  against " + quote(e.reference[i]) : "");
  }
  if (names.size() > kMostRows) text += fmt::format("and {} more in posterior.csv\n", names.size() - kMostRows);
  return text;
}

std::string outcome(const ViDescent& descent, double optimum) {
  constexpr double kRounding = 1e-10;
  const double looseness = descent.objective.back() - optimum;
  const std::string number = std::isnan(looseness)   ? "-"
                             : looseness < kRounding ? "0"
                                                     : fmt::format("{:.3g}", looseness);
  return fmt::format("{:>8} {}", number, descent.verdict);
}

/// A column for each method: some of its descents, and then the verdicts of all.
std::string descents_table(const ViResult& result) {
  constexpr std::ptrdiff_t kMostRows = 9;
  const std::ptrdiff_t starts = std::ranges::count(result.descents, result.descents[0].method, &ViDescent::method);
  const std::ptrdiff_t shown = std::min(starts, kMostRows);
  const auto start_in = [&](std::ptrdiff_t row) { return row == 0 ? 0 : row * (starts - 1) / (shown - 1); };
  std::vector<std::string> lines;
  const auto add_column = [&](const std::vector<std::string>& cells) {
    std::size_t width = 0;
    for (const std::string& line : lines) width = std::max(width, line.size() + 1);
    lines.resize(std::max(lines.size(), cells.size()));
    for (std::size_t i = 0; i < cells.size(); ++i) lines[i] = fmt::format("{:<{}}{}", lines[i], width, cells[i]);
  };

  std::vector<std::string> cells = {"rho"};
  for (std::ptrdiff_t row = 0; row < shown; ++row) {
    cells.push_back(fmt::format("{:.3g}", result.descents[start_in(row)].rho));
  }
  if (shown < starts) cells.push_back(fmt::format("all {}:", starts));
  add_column(cells);
  for (std::span rest(result.descents); !rest.empty(); rest = rest.subspan(starts)) {
    cells = {fmt::format("{:>8} {}", "", rest[0].method)};
    for (std::ptrdiff_t row = 0; row < shown; ++row) cells.push_back(outcome(rest[start_in(row)], result.optimum));
    std::map<std::string, std::ptrdiff_t> counts;
    for (const ViDescent& descent : rest.first(shown < starts ? starts : 0)) ++counts[descent.verdict];
    for (const auto& [verdict, count] : counts) cells.push_back(fmt::format("{:>8} {}", count, verdict));
    add_column(cells);
  }
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

std::string vi_summary(const Regression& regression, const RegressionOptions& model, const ViOptions& options,
                       const ViResult& result) {
  const auto check = [](const char* name, const char* sign, const TheoremCheck& sides) {
    return fmt::format("{} {:.6g} {} {:.6g}{}\n", name, sides.left, sign, sides.right, sides.holds ? "" : " FAILS");
  };
  const std::string noise = std::isnan(result.noise_variance)
                                ? ""
                                : fmt::format("noise variance = {:.6g} of the response's, {}\n", result.noise_variance,
                                              model.noise_variance ? "as given" : "by the highest evidence");
  std::string posterior = fmt::format(
      "{} regression: {}, {} coefficients\n\n{}\nAn effect is the change in {} for one unit of its feature;\nmean and "
      "sd are those of its standardised coefficient.\n{}\n",
      model.model, counted(regression.rows(), "row"), regression.dim(), posterior_table(regression.names(), result),
      noise.empty() ? "the log odds of " + quote(regression.positive()) : "the response", noise);
  if (result.descents.empty()) return posterior;
  return fmt::format(
      "{}smoothness M = {:.6g}, convexity c = {:.6g}, least negative ELBO = {:.9g}\n{}{}\n"
      "Looseness after {}; a descent has converged at {:g} or less.\n"
      "The posterior does not depend on these; --method none leaves them out.\n{}\n",
      posterior, result.smoothness, result.convexity, result.optimum,
      check("Theorem 7:  sigma_min(C) >= 1/sqrt(M):  ", ">=", result.theorem7),
      check("Theorem 10: |C|^2 + |m - mode|^2 <= d/c:", "<=", result.theorem10),
      counted(options.iterations, "iteration"), options.tolerance, descents_table(result));
}

}  // namespace

std::string vi_command(Parser& parser, Console& console) {
  std::filesystem::path data;
  std::string response;
  FileOptions file;
  RegressionOptions model;
  ViOptions options;
  const std::string heading = "Data (text, .npy or IDX; gzipped or not; - is standard input)";
  parser.add(heading, {{"data", &data, "One observation a row"},
                       {"response", &response, "What is predicted: a column's name, or its number from 1"}});
  parser.add(heading, without(file.fields(), {"standardize", "noise"}));
  parser.add("Model: standardised features, an intercept and the prior N(0, I)", model.fields());
  parser.add("Descents: each method from each start", options.fields());
  parser.parse({"data", "response", "model"});
  Device& device = console.open_device();
  const Regression regression = Regression::read(data, response, model, file, console.monitor());
  console.begin_work();
  const ViRun run = write_vi(device, regression, options, console.output, console.monitor());
  return console.answer_of(run, [&] {
    return fmt::format(
        "{}{} in {}", vi_summary(regression, model, options, run.result),
        run.result.descents.empty() ? "The posterior" : counted(std::ssize(run.result.descents), "descent"),
        console.took(run.result.seconds));
  });
}

}  // namespace haarflow::cli
