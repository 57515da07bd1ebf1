#include <algorithm>
#include <cmath>
#include <map>

#include "haarflow/study.hpp"
#include "host/cli/console.hpp"
#include "host/cli/flow_arguments.hpp"
#include "host/cli/job_arguments.hpp"
#include "host/cli/text.hpp"
#include "host/core/limits.hpp"

namespace haarflow::cli {
namespace {

/// `word` is one depth, or a range such as 4-8.
void add_depths(std::string_view word, std::vector<std::int64_t>& depths) {
  const std::size_t dash = word.find('-');
  const auto first = parse_whole_word<std::int64_t>(word.substr(0, dash));
  const auto last = dash == std::string_view::npos ? first : parse_whole_word<std::int64_t>(word.substr(dash + 1));
  if (!first || !last || *first < 1 || *first > *last || *last > kMaxLayers) {
    throw InvalidArgument(
        fmt::format("--depths has {}, but takes depths from 1 to {} and rising ranges, such as 1-6 or 1,2,4-8",
                    quote(word), kMaxLayers));
  }
  for (std::int64_t depth = *first; depth <= *last; ++depth) depths.push_back(depth);
}

/// The mean over the networks in which `field` is finite.
double mean(const std::vector<StudyRow>& rows, double StudyRow::* field) {
  double sum = 0;
  double count = 0;
  for (const StudyRow& row : rows) {
    if (!std::isfinite(row.*field)) continue;
    sum += row.*field;
    ++count;
  }
  return sum / count;
}

std::string table(const Study& study) {
  std::map<std::pair<std::string, std::int64_t>, std::vector<StudyRow>> groups;
  for (const StudyRow& row : study.rows) groups[{row.coupling, row.depth}].push_back(row);
  const auto cell = [](double value) { return std::isnan(value) ? "-" : fmt::format("{:.4g}", value); };
  constexpr auto kRow = "{:<17}{:>5}{:>6}{:>11}{:>11}{:>11}{:>13}\n";
  std::string text = fmt::format(kRow, "coupling", "depth", "runs", "loss", "S", "Theorem 1", "G + entropy");
  for (const StudyRow& first : study.rows) {
    const std::vector<StudyRow>& rows = groups[{first.coupling, first.depth}];
    if (first.run != rows.front().run) continue;
    text += fmt::format(kRow, first.coupling, first.depth,
                        std::ranges::count_if(rows, [](const StudyRow& row) { return std::isfinite(row.loss); }),
                        cell(mean(rows, &StudyRow::loss)), cell(mean(rows, &StudyRow::s)),
                        cell(mean(groups[{first.coupling, first.depth - 1}], &StudyRow::next_bound)),
                        cell(mean(rows, &StudyRow::g_plus_entropy)));
  }
  return text + '\n' +
         paragraph(fmt::format("Means over the runs, on {} with noise {}. Theorem 1 predicts S from the depth before. "
                               "The sampling floor of S is {}.",
                               counted(study.test_rows, "row"), study.noise, cell(study.s_floor)));
}

}  // namespace

std::string flow_study_command(Words words) {
  CommonArguments common;
  DataArguments data;
  StudyOptions options;
  Parser parser("flow study", "--data gzip.zip --depths 1-6 --runs 2 --epochs 3");
  add_data(parser, data, true);
  parser.section("Networks");
  parser.list("--depths", "LIST", "Such as 1-6 or 1,2,4-8 [1-20]",
              [&](const std::string& word) { add_depths(word, options.depths); });
  parser.number("--runs", options.runs, "Networks of each coupling and depth");
  parser.list("--coupling", "NAMES", options.coupling, "Some of " + coupling_list() + "; or all [affine]");
  add_training(parser, options.train);
  JobOptions job;
  add_job(parser, job, "networks", "Not needed: a study always goes on from where it stopped", "30");
  parser.section("Files");
  parser.flag("--no-figures", common.output.no_figures, "Write no figures and no report.html");
  parser.common(common, "The study's folder [under runs/, named after the data and the options]");
  if (auto text = parser.parse(words)) return *text;
  check_training(parser);
  options.train.seed = common.seed;

  Console console(common);
  Device& device = console.open_device(Console::Precision::kSingle);
  const Dataset rows = load_data(data, console.monitor());
  const std::optional<Dataset> test = load_test(data, rows, console.monitor());
  console.begin_work();
  const StudyRun run = write_study(device, rows, test, options, common.output, job, console.monitor());
  if (is_follower()) return "";
  if (common.json) return run.run_json;
  if (common.quiet) return "";
  if (run.result.rows.empty()) return fmt::format("Wrote the empty shard {}\n", printable(run.folder.string()));
  return fmt::format("{}Trained {} of {} in {}, on {}\n{}", table(run.result), run.result.trained,
                     counted(std::ssize(run.result.rows), "network"), format_seconds(run.result.seconds),
                     describe_workers(device), wrote_folder(run.folder, common.output));
}

}  // namespace haarflow::cli
