// The page of `haarflow vi`: the descents' looseness, and the posterior.
#include <ranges>
#include "host/report/page.hpp"
#include "host/vi/model.hpp"

namespace haarflow::figures {
namespace {

/// Rounding leaves a looseness about this far from 0, on either side.
constexpr double kFloor = 1e-10;
constexpr const char* kLoosenessAxis = "looseness (nats)";

struct Method {
  std::string_view name;
  Pen pen;
};

/// Naive and proximal descent often coincide, so the dashes of one lie on the other.
constexpr std::array<Method, 3> kMethods = {{{"proximal", {kBlue, Stroke::kSolid, 2.1}},
                                             {"projected", {kGreen, Stroke::kDashDot}},
                                             {"naive", {kRed, Stroke::kDashed}}}};

/// What is drawn of one method.
struct Descents {
  std::map<double, std::map<double, double>> looseness;  ///< By rho, then by iteration.
  std::array<double, kVerdicts.size()> verdicts = {};
};

/// By their place in kMethods.
using Methods = std::map<std::size_t, Descents>;

std::size_t method_of(const SavedCsv& csv) {
  const auto* found = std::ranges::find(kMethods, csv.text("method"), &Method::name);
  if (found == kMethods.end()) csv.refuse("names an unknown method");
  return found - kMethods.begin();
}

double count_descents(const SavedRun& run) {
  double count = 0;
  for (const char* verdict : {"converged", "not_converged", "worse_than_start", "failed"})
    count += run.number(fmt::format("descents.{}", verdict));
  return count;
}

Methods read_methods(const SavedRun& run) {
  Methods methods;
  for (SavedCsv csv(run, "looseness.csv"); csv.next();) {
    if (!(csv.number("rho") >= 0 && csv.number("iteration") >= 0)) csv.refuse("has no rho or no iteration");
    methods[method_of(csv)].looseness[csv.number("rho")][csv.number("iteration")] =
        std::max(csv.number("looseness"), kFloor);
  }
  if (methods.empty() && count_descents(run) > 0) run.refuse("looseness.csv", "has no rows");
  for (SavedCsv csv(run, "descents.csv"); csv.next();) {
    const auto method = methods.find(method_of(csv));
    const auto* verdict = std::ranges::find(kVerdicts, csv.text("verdict"));
    if (verdict == kVerdicts.end()) csv.refuse("has an unknown verdict");
    if (method == methods.end() ||
        !method->second.looseness[csv.number("rho")].contains(run.number("options.iterations"))) {
      run.refuse("looseness.csv", "lacks the end of a descent of descents.csv");
    }
    ++method->second.verdicts[verdict - kVerdicts.begin()];
  }
  return methods;
}

/// For what the user chose: without trailing zeros, as in 0.01 or 10^{−6}.
std::string option_text(double value) {
  std::string text = fmt::format("{:.3g}", value);
  const std::size_t e = text.find('e');
  if (e == std::string::npos) return text;
  const std::string factor = text.starts_with("1e") ? "" : text.substr(0, e) + " × ";
  return fmt::format("{}10^{{{}}}", factor, fixed_text(std::stod(text.substr(e + 1)), 0));
}

Level tolerance_level(const SavedRun& run) {
  return {"tolerance", kLevelPen, std::max(run.number("options.tolerance"), kFloor)};
}

Figure rho_figure(const SavedRun& run, const Methods& methods) {
  Figure figure = {.name = "looseness_rho",
                   .title = "Looseness against the starting scale",
                   .caption =
                       "Each method from $m$ = 0, $C$ = $ρI$, after $t$ iterations. A curve breaks where a descent has "
                       "failed. Looseness is floored at 10^{−10}.",
                   .alike = true,
                   .same_y = true};
  // The last iteration, and two powers of ten well before it.
  const double last = run.number("options.iterations");
  std::vector<double> times = {last};
  for (int decade = 18; decade >= 0 && times.size() < 3; --decade) {
    if (const double time = std::pow(10, decade); 3 * time <= last) times.insert(times.begin(), time);
  }
  for (const double time : times) {
    Panel& panel = figure.panels.emplace_back(
        Panel{"$t$ = " + count_text(time), Axis{"starting scale $ρ$", Scale::kLog}, Axis{kLoosenessAxis, Scale::kLog}});
    for (const auto& [method, descents] : methods) {
      Series& series = panel.series.emplace_back(Series{std::string(kMethods[method].name), kMethods[method].pen});
      constexpr std::size_t kMostMarked = 12;
      series.pen.error_bars = descents.looseness.size() <= kMostMarked;
      for (const auto& [rho, curve] : descents.looseness) {
        series.points.push_back({rho, curve.contains(time) ? curve.at(time) : kNone});
      }
    }
    panel.levels = {tolerance_level(run)};
  }
  return figure;
}

Figure iterations_figure(const SavedRun& run, const Methods& methods) {
  constexpr Index kMostCurves = 5;
  Figure figure = {.name = "looseness_iterations",
                   .title = "Looseness against iterations",
                   .caption =
                       "Up to five of the starts, from the least $ρ$ to the greatest. Projected descent first raises "
                       "$ρ$ to 1/√$M$, so its smaller starts are one curve.",
                   .alike = true,
                   .same_y = true};
  for (const auto& [method, runs] : std::views::reverse(methods)) {
    Panel& panel = figure.panels.emplace_back(Panel{
        std::string(kMethods[method].name), Axis{"iteration $t$", Scale::kLog}, Axis{kLoosenessAxis, Scale::kLog}});
    const auto& looseness = runs.looseness;
    const Index gaps = std::min(std::ssize(looseness), kMostCurves) - 1;
    for (Index k = 0; k <= gaps; ++k) {
      const auto& [rho, curve] = *std::next(looseness.begin(), k == 0 ? 0 : k * (std::ssize(looseness) - 1) / gaps);
      // Earlier curves are wider, and so show beside a later one that coincides with them.
      const double share = k == 0 ? 0 : static_cast<double>(k) / static_cast<double>(gaps);
      Series& series = panel.series.emplace_back(
          Series{"$ρ$ = " + option_text(rho), {gradient(0.92 * share), Stroke::kSolid, 2.8 - 1.5 * share}});
      for (const auto& [time, value] : curve) series.points.push_back({time, value});
    }
    panel.levels = {tolerance_level(run)};
  }
  return figure;
}

Table verdicts_table(const Methods& methods) {
  Table table = {
      .caption = "Each descent is in descents.csv. One that is worse than its start has not converged either.",
      .header = {"method"},
      .title = "Verdicts"};
  table.header.insert(table.header.end(), kVerdicts.begin(), kVerdicts.end());
  for (const auto& [method, runs] : std::views::reverse(methods)) {
    auto& row = table.rows.emplace_back(1, std::string(kMethods[method].name));
    for (const double count : runs.verdicts) row.push_back(count_text(count));
  }
  return table;
}

Table checks_table(const SavedRun& run) {
  Table table = {
      .caption = "At the optimum. $z$ is the posterior's mode. For linear regression Theorem 7 is an equality.",
      .header = {"inequality", "left", "right", "holds"},
      .title = "The theorems on these data"};
  const auto add = [&](const std::string& key, const char* statement) {
    table.rows.push_back({statement, number_text(run.number_or_nan(key + ".left"), 6),
                          number_text(run.number_or_nan(key + ".right"), 6),
                          run.is_set(key + ".holds") ? "yes" : "no"});
  };
  add("checks.theorem7", "Theorem 7: $σ$_{min}($C$) ≥ 1/√$M$");
  add("checks.theorem10", "Theorem 10: ‖$C$‖^{2} + ‖$m$ − $z$‖^{2} ≤ $d$/$c$");
  return table;
}

/// Adds the figure, and the table that names its coefficients.
void add_posterior(const SavedRun& run, Page& page) {
  constexpr std::size_t kMostRows = 500;
  constexpr std::size_t kMostBars = 60;
  page.table = {.caption =
                    "From posterior.csv. A mean is for one standard deviation of its feature, and an effect, with its "
                    "95% interval, for one unit.",
                .header = {"coefficient", "number", "mean", "sd"},
                .title = "The posterior",
                .names_are_users = true};
  Series means = {"mean ± 2 sd", {kBlue, Stroke::kMarks, 1.6, 1, true}};
  Series deviations = {"sd", {kBlue, Stroke::kMarks}};
  for (SavedCsv csv(run, "posterior.csv"); csv.next();) {
    const auto number = static_cast<double>(means.points.size());
    const double mean = csv.number("mean");
    const double sd = csv.number("sd");
    means.points.push_back({number, mean, mean - 2 * sd, mean + 2 * sd});
    deviations.points.push_back({number, sd});
    if (means.points.size() > kMostRows) continue;
    page.table.rows.push_back({csv.words(csv.column("name")), count_text(number),
                               fixed_text(std::abs(mean) < 5e-5 ? 0 : mean, 4), fixed_text(sd, 4)});
    if (run.text("version").starts_with("0.1.")) continue;
    if (const std::string level = csv.words(csv.column("reference")); !level.empty())
      page.table.rows.back()[0] += ", against " + level;
    for (const char* name : {"effect", "effect_sd", "lower", "upper"}) {
      if (number == 0) page.table.header.emplace_back(name);
      page.table.rows.back().push_back(number_text(csv.number(name), 4));
    }
  }
  if (static_cast<double>(means.points.size()) != run.number("d")) {
    run.refuse("posterior.csv", fmt::format("does not hold the run's {} coefficients", run.number("d")));
  }
  if (means.points.size() > kMostRows) page.table.caption += fmt::format(" These are the first {}.", kMostRows);
  if (means.points.size() > kMostBars) {  // Bars would run together, and hide the means.
    means.pen = deviations.pen = {kBlue, Stroke::kMarks, 0.8};
  }
  const Axis x = Axis{"coefficient (0 is the intercept)", Scale::kWhole};
  const Axis value = {"value"};
  const Axis sd = Axis{"sd", Scale::kLog};
  const Panel bars = {"Means", x, value, {means}, {{"", kLevelPen, 0}}};
  const Panel spread = {"Standard deviations",
                        x,
                        sd,
                        {deviations},
                        {{"prior", kLevelPen, 1},
                         {"Theorem 7, 1/√$M$", {kRed, Stroke::kDashed}, 1 / std::sqrt(run.number("smoothness"))}}};
  page.figures.push_back(
      {"posterior",
       "The posterior's means and deviations",
       "The marginals of the best Gaussian, found apart from the descents. The table below names the "
       "coefficients.",
       {bars, spread}});
}

std::string vi_answer(const SavedRun& run) {
  const auto count = [&](const char* verdict) { return run.number(fmt::format("descents.{}", verdict)); };
  std::string text = fmt::format(
      "This run fitted a Gaussian to the posterior of a Bayesian {} regression with {} and {} coefficients.",
      run.text("options.model") == "logistic" ? "logistic" : "linear", counted(run.number("n"), "row", "rows"),
      count_text(run.number("d")));
  if (count_descents(run) > 0) {
    text += fmt::format(" After {}, {} of {} came within {} nats of the optimum.",
                        counted(run.number("options.iterations"), "iteration", "iterations"),
                        count_text(count("converged")), counted(count_descents(run), "descent", "descents"),
                        option_text(run.number("options.tolerance")));
  }
  if (const double noise = run.number_or_nan("noise_variance"); !std::isnan(noise)) {
    text +=
        fmt::format(" The noise variance is {} of the response's, {}.", number_text(noise),
                    run.text("options.noise_variance").empty() ? "where the evidence is highest" : "as it was given");
  } else if (run.text("options.model") == "linear") {
    text +=
        " An earlier release fixed the noise variance at the response's, so for a close fit the posterior's deviations "
        "are too wide; run it again to have the noise estimated.";
  }
  if (const double worse = count("worse_than_start"); worse > 0) {
    text += fmt::format(" {} ended worse than {} began.", count_text(worse), worse == 1 ? "it" : "they");
  }
  if (count("failed") > 0) text += fmt::format(" {} failed.", count_text(count("failed")));
  return text;
}

}  // namespace

Page vi_page(const SavedRun& run) {
  const Methods methods = read_methods(run);
  Page page = {
      .title = methods.empty() ? "Bayesian regression" : "Variational inference by three descents",
      .paragraphs =
          {vi_answer(run),
           fmt::format(
               "The Gaussian is the law of $m$ + $Cu$, with $u$ standard normal. Looseness is its negative ELBO "
               "less the least one, {}. The negative log density has smoothness $M$ = {} and "
               "convexity $c$ = {}.",
               number_text(run.number("optimum"), 9), number_text(run.number("smoothness"), 6),
               number_text(run.number("convexity"), 6))},
      .more_tables = {checks_table(run)},
      .credit =
          "Methods and theorems are those of Justin Domke (2020), <cite>Provable Smoothness Guarantees for Black-Box "
          "Variational Inference</cite>, ICML, arXiv 1901.08431. The models and the measure of looseness are "
          "haarflow's own, so these figures do not reproduce the paper's."};
  add_posterior(run, page);
  if (methods.empty()) return page;
  page.figures.insert(page.figures.end(), {rho_figure(run, methods), iterations_figure(run, methods)});
  page.more_tables.insert(page.more_tables.begin(), verdicts_table(methods));
  return page;
}

}  // namespace haarflow::figures
