#include "haarflow/bounds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/bounds/spectra.hpp"
#include "host/core/active.hpp"
#include "host/core/batches.hpp"
#include "host/core/first_use.hpp"
#include "host/core/monitor.hpp"
#include "host/io/csv_writer.hpp"
#include "host/io/output_file.hpp"
#include "kernels/api/buffer.hpp"
#include "kernels/common/bounds.hpp"

namespace haarflow {
namespace {

constexpr std::string_view kHeader = "input,label,s,unitary,var_max,loss_only,gamma,log_gap";

/// The inputs between two reports of progress: a fraction of a second's work, and some for every thread.
Index batch_size(const Inputs::Parts& inputs, int threads) {
  constexpr Index kMatrixBytes = Index{16} << 20;
  constexpr Index kMatrixBytesForThreads = Index{1} << 30;
  constexpr Index kSpectrumCells = Index{1} << 26;  // A spectrum costs dim² operations.
  constexpr Index kMost = 1 << 16;
  const Index dim = inputs.dim;
  if (!inputs.spectra.empty()) return std::min(kSpectrumCells / (dim * dim) * threads, kMost);
  const Index for_threads = std::min<Index>(threads, batch_of<Complex>(dim, kMatrixBytesForThreads));
  return std::min(std::max(batch_of<Complex>(dim, kMatrixBytes), for_threads), kMost);
}

/// A spectrum that is nearly flat, and one far from it.
std::vector<Reading> try_bounds(Backend& backend, Index dim, Index active) {
  std::vector<double> spectra;
  const std::vector<double> s = {add_trial_spectrum(dim, 0.1, spectra), add_trial_spectrum(dim, 8, spectra)};
  const Buffer<double> given(backend, spectra);
  const Buffer<double> losses(backend, s);
  const Buffer<double> out(backend, kBoundKinds * losses.size());
  backend.whitening<double>().bounds({dim, active, losses.size(), given.view(), losses.view(), out.view()});
  std::vector<Reading> readings;
  for (const double bound : out.read()) readings.push_back({{bound / s[readings.size() % s.size()]}, 0, 1e-8});
  return readings;
}

void check_bounds_kernels(Device::Parts& device, Index dim, Index active, const Monitor& monitor) {
  if (!is_card(device)) return;
  check_first_use(
      device, fmt::format("bounds at dimension {} with {} active", dim, active),
      [&](Backend& backend) { return try_bounds(backend, dim, active); }, monitor);
}

/// The input may be a CSV file too, so the name does not tell whose it is.
constexpr FileKind kTable = {"--out", ".csv", "a table of bounds",
                             [](const std::filesystem::path& path) { return starts_with(path, kHeader); }};

}  // namespace

std::vector<Bounds> bounds(Device& given_device, const Inputs& inputs, const BoundsOptions& options,
                           const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  const Inputs::Parts& given = inputs.parts();
  const Index active = checked_active(options.active, given.dim);
  check_bounds_kernels(device.parts(), given.dim, active, monitor);
  Backend& backend = *device.parts().backend;
  const Index batch = batch_size(given, device.parts().pool.size());

  std::vector<Bounds> result;
  result.reserve(given.count);
  for (Index first = 0; first < given.count; first += batch) {
    report(monitor, {"inputs", first, given.count});
    const Index count = std::min(batch, given.count - first);
    const Buffer<double> spectra(backend, input_spectra(device.parts(), given, first, count));
    const Buffer<double> losses(backend, std::span(given.s).subspan(first, count));
    const Buffer<double> out(backend, kBoundKinds * count);
    backend.whitening<double>().bounds({given.dim, active, count, spectra.view(), losses.view(), out.view()});
    const std::vector<double> values = out.read();
    for (Index i = 0; i < count; ++i) {
      const double s = given.s[first + i];
      const double log_gap = s > 0 ? log_rate_gap(given.dim, active, s) : kNaN;
      result.push_back({.s = s,
                        .unitary = values[kUnitaryBound * count + i],
                        .var_max = values[kVarMaxBound * count + i],
                        .loss_only = values[kLossOnlyBound * count + i],
                        .gamma = -std::expm1(log_gap),
                        .log_gap = log_gap});
    }
  }
  report(monitor, {"inputs", given.count, given.count});
  return result;
}

std::vector<Bounds> write_bounds(Device& device, const Inputs& inputs, const BoundsOptions& options,
                                 const OutputOptions& output, const Monitor& monitor) {
  checked_active(options.active, inputs.dim());
  OutputFile file(output.out, output.force, kTable);
  std::vector<Bounds> result = bounds(device, inputs, options, monitor);
  CsvWriter csv(file, kHeader);
  for (Index input = 0; input < std::ssize(result); ++input) {
    const Bounds& b = result[input];
    csv.row(input, inputs.parts().labels[input], b.s, b.unitary, b.var_max, b.loss_only, b.gamma, b.log_gap);
  }
  csv.flush();
  file.check_and_commit();
  return result;
}

}  // namespace haarflow
