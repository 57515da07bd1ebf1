// The spectra of Draxler, Schnörr and Köthe (2022), appendix A.3.
#pragma once

#include <string>
#include <vector>

#include "haarflow/scan.hpp"

namespace haarflow {

/// One shape, from which a spectrum is λ(scale) = 1 + scale (ν - 1).
struct ScanShape {
  std::string name;
  std::vector<double> nu;      ///< (dim): rising, with mean 1.
  std::vector<double> scales;  ///< Rising, and below the 1 / (1 - min ν) at which λ is singular.
};

/// Checked options, with their defaults filled in, and the shapes that they ask for.
struct ScanPlan {
  /// Throws InvalidArgument for a bad option or a job that cannot fit in memory.
  explicit ScanPlan(ScanOptions given);

  ScanOptions options;
  std::vector<ScanShape> shapes;
};

ScanResult run_scan(Device& device, const ScanPlan& plan, const Monitor& monitor);

}  // namespace haarflow
