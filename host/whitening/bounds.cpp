#include "host/whitening/bounds.hpp"
#include "host/core/first_use.hpp"
#include "host/formats/writer.hpp"
#include "kernels/api/blas.hpp"
#include "kernels/common/bounds.hpp"

namespace haarflow {
namespace {

/// Calls `body(item)` for each item on all threads, in runs long enough to be worth a task.
template <class Body>
void for_each_item(ThreadPool& pool, Index count, const Body& body) {
  constexpr Index kTasksPerThread = 16;
  const Index run = ceil_div(count, kTasksPerThread * pool.size());
  pool.parallel_for(ceil_div(count, run), [&](Index task, int /*worker*/) {
    for (Index item = task * run; item < std::min(count, (task + 1) * run); ++item) body(item);
  });
}

/// No pivot is below the smallest eigenvalue, and the largest eigenvalue is at least their mean, 1.
template <class T>
bool plainly_ill_conditioned(blas::Matrix<const T> l) {
  for (Index i = 0; i < l.rows; ++i) {
    if (abs2(l(i, i)) * kMaxEigenCondition < 1) return true;
  }
  return false;
}

template <class T>
std::vector<double> eigenvalues_on(Backend& backend, const std::vector<T>& matrices, Index dim) {
  const Index count = std::ssize(matrices) / (dim * dim);
  const Buffer<T> given(backend, matrices);
  const Buffer<double> values(backend, count * dim);
  backend.whitening<T>().eigenvalues({dim, count, given.view(), values.view()});
  return values.read();
}

template <class T>
void check_eigenvalue_kernels(Device::Parts& device, Index dim) {
  if (!is_card(device)) return;
  const auto trial = [&](Backend& backend) {
    return std::vector<Reading>{{eigenvalues_on(backend, trial_matrices<T>(dim), dim), 1e-9}};
  };
  check_first_use(device, fmt::format("{} spectra of dimension {}", kIsComplex<T> ? "complex" : "real", dim), trial,
                  {});
}

template <class T>
std::vector<double> factor_spectra(Device::Parts& device, const T* factors, Index dim, Index count) {
  const Index size = dim * dim;
  std::vector<T> matrices(count * size);
  const auto factor = [&](Index item) { return blas::dense(factors + item * size, dim, dim); };
  const auto matrix = [&](Index item) { return blas::dense(matrices.data() + item * size, dim, dim); };
  std::vector<char> ill(count);
  for_each_item(device.pool, count, [&](Index item) {
    ill[item] = plainly_ill_conditioned(factor(item));
    if (!ill[item]) blas::gram(factor(item), blas::Op::kPlain, 0, matrix(item));
  });

  std::vector<double> spectra(count * dim);
  if (std::ranges::count(ill, 0) > 0) {
    check_eigenvalue_kernels<T>(device, trial_dim(dim));
    spectra = eigenvalues_on(*device.backend, matrices, dim);
  }
  for_each_item(device.pool, count, [&](Index item) {
    double* values = &spectra[item * dim];
    if (!ill[item] && values[0] * kMaxEigenCondition >= values[dim - 1]) return;
    std::copy_n(factor(item).data, size, matrix(item).data);
    std::ranges::copy(blas::squared_singular_values(matrix(item)), values);
  });
  return spectra;
}

std::string header() { return "input,label," + CsvWriter::header_of(Bounds().fields()); }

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
constexpr FileKind kTable = {"⟨out⟩", ".csv", "a table of bounds",
                             [](const std::filesystem::path& path) { return starts_with(path, header()); }};

}  // namespace

std::vector<double> input_spectra(Device::Parts& device, const Inputs::Parts& inputs, Index first, Index count) {
  const Index dim = inputs.dim;
  if (count == 0) return {};
  if (!inputs.spectra.empty()) {
    return {inputs.spectra.begin() + first * dim, inputs.spectra.begin() + (first + count) * dim};
  }
  return std::visit(
      [&](const auto& factors) { return factor_spectra(device, &factors[first * dim * dim], dim, count); },
      inputs.factors);
}

std::vector<Bounds> bounds(Device& given_device, const Inputs& inputs, const BoundsOptions& options,
                           const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  check_units(inputs);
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
  CsvWriter csv(file, header());
  for (Index input = 0; input < std::ssize(result); ++input) {
    csv.start_row(input, inputs.parts().labels[input]).row_of(result[input].fields());
  }
  csv.flush();
  file.check_and_commit();
  return result;
}

}  // namespace haarflow
