// The run folder of a scan. docs/scan.md describes each file.
#include "host/io/csv_writer.hpp"
#include "host/io/run_folder.hpp"
#include "host/report/report.hpp"
#include "host/scan/scan_plan.hpp"

namespace haarflow {
namespace {

void write_rows(AtomicFile& file, const ScanResult& result) {
  CsvWriter csv(file,
                "shape,scale,s,ratio_mean,ratio_se,ratio_q25,ratio_q75,ratio_unitary_mean,ratio_unitary_se,unitary,"
                "var_max,loss_only");
  for (const ScanRow& row : result.rows) {
    csv.row(row.shape, row.scale, row.s, row.ratio_mean, row.ratio_se, row.ratio_q25, row.ratio_q75,
            row.ratio_unitary_mean, row.ratio_unitary_se, row.unitary, row.var_max, row.loss_only);
  }
  csv.flush();
}

void write_shapes(AtomicFile& file, const ScanPlan& plan) {
  CsvWriter csv(file, "shape,index,nu");
  for (const ScanShape& shape : plan.shapes) {
    for (Index i = 0; i < plan.options.dim; ++i) csv.row(shape.name, i, shape.nu[i]);
  }
  csv.flush();
}

}  // namespace

ScanRun write_scan(Device& given_device, const ScanOptions& options, const OutputOptions& output,
                   const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  const ScanPlan plan(options);
  RunFolder folder("scan", output, {});
  AtomicFile& rows_file = folder.add("scan.csv");
  write_shapes(folder.add("shapes.csv"), plan);
  ScanResult result = run_scan(device, plan, monitor);
  write_rows(rows_file, result);
  const RunRecord record = {.options = {{"shape", plan.options.shape},
                                        {"dim", options.dim},
                                        {"scales", options.scales},
                                        {"rotations", options.rotations},
                                        {"active", *plan.options.active},
                                        {"seed", options.seed},
                                        {"threads", std::int64_t{device.threads()}}},
                            .backend = device.backend(),
                            .device = device.name(),
                            .inputs = {},
                            .seconds = result.seconds,
                            .results = {{"dim", options.dim},
                                        {"spectra", std::int64_t{std::ssize(result.rows)}},
                                        {"steps", result.steps},
                                        {"steps_per_second", static_cast<double>(result.steps) / result.seconds},
                                        {"failed", result.failed}}};
  std::string run_json = commit_with_figures(folder, record, output, monitor);
  return {std::move(result), folder.path(), std::move(run_json)};
}

}  // namespace haarflow
