#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"

namespace haarflow {

struct ScanOptions {
  /// Any of "x", "x2", "x5", "x8", "pole" and "exp"; empty for all six. They are scanned in this order.
  std::vector<std::string> shape = {};
  std::int64_t dim = 48;
  std::int64_t scales = 150;                ///< Spectra of each shape, from nearly flat to nearly singular.
  std::int64_t rotations = 100;             ///< From each of O(D) and U(D). The same ones serve every spectrum.
  std::optional<std::int64_t> active = {};  ///< The last coordinates, which a coupling changes; default dim / 2.
  std::uint64_t seed = 0;                   ///< Fixes the rotations: they are those of sweep()'s first layer.

  Fields fields() {
    return {{"shape", &shape, "Any of x, x2, x5, x8, pole, exp [all]"},
            {"dim", &dim, "The dimension D, from 2 to 8192"},
            {"scales", &scales, "Spectra of each shape, from nearly flat to nearly singular"},
            {"rotations", &rotations, "Rotations from each of O(D) and U(D)"},
            {"active", &active, "Coordinates that a coupling changes [D/2]"},
            {"seed", &seed}};
  }
};

/// One spectrum, as a row of scan.csv. A ratio is S after the block over S before it. What is undefined is NaN.
struct ScanRow {
  std::string shape;
  double scale = 0;       ///< The spectrum is 1 + scale (ν - 1), where ν is the shape divided by its mean.
  double s = 0;           ///< The non-Standardness before the block.
  double ratio_mean = 0;  ///< This and the next three are over O(D).
  double ratio_se = 0;
  double ratio_q25 = 0;
  double ratio_q75 = 0;
  double ratio_unitary_mean = 0;  ///< This and the next are over U(D).
  double ratio_unitary_se = 0;
  double unitary = 0;  ///< This and the next two are the bounds of bounds(), divided by `s`.
  double var_max = 0;
  double loss_only = 0;

  Fields fields() {
    return {{"shape", &shape},
            {"scale", &scale},
            {"s", &s},
            {"ratio_mean", &ratio_mean},
            {"ratio_se", &ratio_se},
            {"ratio_q25", &ratio_q25},
            {"ratio_q75", &ratio_q75},
            {"ratio_unitary_mean", &ratio_unitary_mean},
            {"ratio_unitary_se", &ratio_unitary_se},
            {"unitary", &unitary},
            {"var_max", &var_max},
            {"loss_only", &loss_only}};
  }
};

struct ScanResult {
  std::vector<ScanRow> rows;  ///< Shape by shape, each by rising scale.
  Array spectra;              ///< (rows, dim).
  std::int64_t steps = 0;     ///< Blocks applied: 2 x rows x rotations, less those that failed.
  std::int64_t failed = 0;    ///< Blocks that broke down, and are left out of the statistics.
  double seconds = 0;

  Fields fields() { return {{"spectra", &spectra}, {"steps", &steps}, {"failed", &failed}, {"seconds", &seconds}}; }
};

/// The single-block experiment of Draxler, Schnörr and Köthe (2022), appendix A.3: what share of S one rotation and
/// coupling leave, beside the bounds. Throws InvalidArgument for a bad option or a job that cannot fit in memory.
HAARFLOW_API ScanResult scan(Device& device, const ScanOptions& options = {}, const Monitor& monitor = {});

struct ScanRun {
  ScanResult result;
  std::filesystem::path folder;
  std::string run_json;  ///< The text of the folder's run.json.
};

/// The same scan, written to the run folder `output.out`; by default a new one under runs/. If it throws, the folder is
/// as it was.
HAARFLOW_API ScanRun write_scan(Device& device, const ScanOptions& options = {}, const OutputOptions& output = {},
                                const Monitor& monitor = {});

}  // namespace haarflow
