// The run folder of `haarflow vi`. docs/vi.md describes each file.
#include <algorithm>

#include "host/io/csv_writer.hpp"
#include "host/io/run_folder.hpp"
#include "host/report/report.hpp"
#include "host/vi/regression.hpp"
#include "host/vi/verdicts.hpp"

namespace haarflow {
namespace {

void write_looseness(AtomicFile& file, const ViResult& result) {
  CsvWriter csv(file, "method,rho,iteration,objective,looseness");
  for (const ViDescent& descent : result.descents) {
    for (std::size_t i = 0; i < result.iterations.size(); ++i) {
      csv.row(descent.method, descent.rho, result.iterations[i], descent.objective[i],
              descent.objective[i] - result.optimum);
    }
  }
  csv.flush();
}

void write_descents(AtomicFile& file, const ViResult& result) {
  CsvWriter csv(file, "method,rho,first_looseness,last_looseness,verdict");
  for (const ViDescent& descent : result.descents) {
    csv.row(descent.method, descent.rho, descent.objective.front() - result.optimum,
            descent.objective.back() - result.optimum, descent.verdict);
  }
  csv.flush();
}

void write_posterior(AtomicFile& file, const std::vector<std::string>& names, const ViResult& result) {
  CsvWriter csv(file, "name,mean,sd");
  for (std::size_t i = 0; i < names.size(); ++i) csv.row(names[i], result.mean[i], result.sd[i]);
  csv.flush();
}

RecordFields options_of(const Regression::Parts& data, const ViOptions& options, const ViResult& result, int threads) {
  std::vector<std::string> methods;
  std::vector<double> starts;
  for (const ViDescent& descent : result.descents) {
    if (methods.empty() || methods.back() != descent.method) methods.push_back(descent.method);
    if (methods.size() == 1) starts.push_back(descent.rho);
  }
  RecordFields fields = data.record;
  fields.insert(fields.end(), {{"model", std::string(data.logistic ? "logistic" : "linear")},
                               {"positive", data.logistic ? RecordValue(data.positive) : RecordValue()},
                               {"noise_variance", data.noise_variance.value_or(kNaN)},
                               {"method", methods},
                               {"rho", starts},
                               {"iterations", options.iterations},
                               {"tolerance", options.tolerance},
                               {"threads", std::int64_t{threads}}});
  return fields;
}

RecordFields results_of(const Regression::Parts& data, const ViResult& result) {
  RecordFields fields = {{"n", data.rows},
                         {"d", data.dim},
                         {"noise_variance", result.noise_variance},
                         {"smoothness", result.smoothness},
                         {"convexity", result.convexity},
                         {"optimum", result.optimum}};
  const auto add_check = [&](const std::string& key, const TheoremCheck& check) {
    fields.insert(fields.end(),
                  {{key + ".left", check.left}, {key + ".right", check.right}, {key + ".holds", check.holds}});
  };
  add_check("checks.theorem7", result.theorem7);
  add_check("checks.theorem10", result.theorem10);
  for (const std::string_view verdict : kVerdicts) {
    std::string key = "descents." + std::string(verdict);
    std::ranges::replace(key, ' ', '_');
    fields.emplace_back(key, std::int64_t{std::ranges::count(result.descents, verdict, &ViDescent::verdict)});
  }
  return fields;
}

}  // namespace

ViRun write_vi(Device& given_device, const Regression& regression, const ViOptions& options,
               const OutputOptions& output, const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  const Regression::Parts& data = regression.parts();
  std::vector<SourceFile> inputs;
  if (data.source) inputs.push_back(*data.source);
  RunFolder folder("vi", output, inputs);
  AtomicFile& looseness_file = folder.add("looseness.csv");
  AtomicFile& descents_file = folder.add("descents.csv");
  AtomicFile& posterior_file = folder.add("posterior.csv");
  ViResult result = vi(device, regression, options, monitor);
  write_looseness(looseness_file, result);
  write_descents(descents_file, result);
  write_posterior(posterior_file, data.names, result);
  const RunRecord record = {.options = options_of(data, options, result, device.threads()),
                            .backend = device.backend(),
                            .device = device.name(),
                            .inputs = inputs,
                            .seconds = result.seconds,
                            .results = results_of(data, result)};
  std::string run_json = commit_with_figures(folder, record, output, monitor);
  return {std::move(result), folder.path(), std::move(run_json)};
}

}  // namespace haarflow
