#include "host/core/first_use.hpp"
#include "kernels/api/factories.hpp"

namespace haarflow {
namespace {

bool agrees(const Reading& found, const Reading& expected) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < expected.values.size(); ++i) {
    if (std::isnan(found.values[i]) && std::isnan(expected.values[i])) continue;
    error += abs2(found.values[i] - expected.values[i]);
    size += abs2(expected.values[i]);
  }
  return std::sqrt(error) <= expected.absolute + expected.relative * std::sqrt(size);
}

template <class T>
std::vector<Reading> draw_rotations(Backend& backend, Group group, Index dim) {
  const Buffer<T> rotations(backend, trial_count(dim) * dim * dim);
  backend.whitening<T>().haar(
      {.group = group, .dim = dim, .count = trial_count(dim), .rotations = rotations.view(), .reflections = 3});
  return {{doubles_of(rotations.read()), 1e-9}};
}

}  // namespace

void check_first_use(Device::Parts& device, const std::string& kernels, const Trial& trial, const Monitor& monitor) {
  if (device.checked_kernels.contains(kernels)) return;
  const std::unique_ptr<Backend> judge = make_cpu_backend(device.pool);
  judge->fall_back();
  const std::vector<Reading> expected = trial(*judge);
  Backend& backend = *device.backend;
  if (!std::ranges::equal(trial(backend), expected, agrees)) {
    const std::string where = fmt::format("{} ({}) for {}", backend.id(), backend.name(), kernels);
    if (!backend.fall_back() || !std::ranges::equal(trial(backend), expected, agrees)) {
      fail_with("the kernels give wrong results on {}; choose another ⟨backend⟩, and please report this", where);
    }
    warn(monitor, "the fast kernels give wrong results on {}, so the slower plain ones are used; please report this",
         where);
    device.checked_kernels.clear();  // Other kernels now stand behind those names.
  }
  device.checked_kernels.insert(kernels);
}

Complex trial_entry(Index dim, Index item, Index i, Index j) {
  if (j > i) return conj(trial_entry(dim, item, j, i));
  const Index row = item * dim + i;
  const auto angle = static_cast<double>(row * row + 3 * j * j + 1);
  // Gershgorin's discs have a radius below 0.5.
  return i == j ? 1.25 + std::sin(angle) / 4 : Complex(std::sin(angle), std::cos(angle)) / static_cast<double>(2 * dim);
}

template <class T>
std::vector<T> trial_matrices(Index dim) {
  std::vector<T> matrices(trial_count(dim) * dim * dim);
  for (Index n = 0; n < std::ssize(matrices); ++n) {
    const Complex entry = trial_entry(dim, n / (dim * dim), n / dim % dim, n % dim);
    std::memcpy(static_cast<void*>(&matrices[n]), &entry, sizeof(T));
  }
  return matrices;
}

template std::vector<double> trial_matrices(Index);
template std::vector<Complex> trial_matrices(Index);

double add_trial_spectrum(Index dim, double log_condition, std::vector<double>& spectra) {
  const auto size = static_cast<double>(dim);
  const double step = log_condition / size;
  const double mean = std::expm1(log_condition) / std::expm1(step) / size;
  for (Index i = 0; i < dim; ++i) spectra.push_back(std::exp(step * static_cast<double>(i)) / mean);
  return size * (std::log(mean) - step * (size - 1) / 2) / 2;
}

void check_haar_kernels(Device::Parts& device, Group group, Index dim, const Monitor& monitor) {
  if (!is_card(device)) return;
  const auto draw = group == Group::kUnitary ? draw_rotations<Complex> : draw_rotations<double>;
  check_first_use(
      device, fmt::format("{} rotations of dimension {}", name_of(group), trial_dim(dim)),
      [&](Backend& backend) { return draw(backend, group, trial_dim(dim)); }, monitor);
}

}  // namespace haarflow
