// Whole calls of haarflow/batched.hpp, with their checks, on the device's own memory: batched/logdet/O48 and so on.
#include <cmath>
#include <complex>
#include <numeric>

#include "bench/dense.hpp"
#include "bench/rotated.hpp"
#include "host/core/device.hpp"
#include "kernels/api/buffer.hpp"

namespace haarflow::benchmarks {
namespace {

/// 10 000 matrices at D = 48, or as many bytes, with one spectrum; and room for any outputs.
template <class T>
struct Batch {
  using Given = std::conditional_t<kIsComplex<T>, std::complex<double>, double>;
  static constexpr Group kGroup = kIsComplex<T> ? Group::kUnitary : Group::kOrthogonal;

  explicit Batch(Index side) : dim(side), count(Index{10'000} * 48 * 48 / (side * side)), spectrum(side) {
    for (Index i = 0; i < dim; ++i) spectrum[i] = 0.1 + 2 * static_cast<double>(i) / static_cast<double>(dim);
    std::vector<T> matrices(count * dim * dim);
    haar(device(), {.dim = dim, .group = kGroup}, Span<Given>(reinterpret_cast<Given*>(matrices.data()), dim * dim));
    one = rotated(spectrum, matrices.data());
    for (Index item = 0; item < count; ++item) std::ranges::copy(one, &matrices[item * dim * dim]);
    Backend& backend = *device().parts().backend;
    given = {backend, matrices};
    first = {backend, given.size()};
    second = {backend, given.size()};
    values = {backend, count * dim};
  }

  static Memory memory() { return on_card() ? Memory::kDevice : Memory::kHost; }
  MatrixBatch<Given> a() const { return {{reinterpret_cast<Given*>(given.data()), given.size(), memory()}, dim}; }
  Span<Given> matrices(const Buffer<T>& buffer, Index side) const {
    return {reinterpret_cast<Given*>(buffer.data()), count * side * side, memory()};
  }
  Span<double> numbers(Index each) const { return {values.data(), count * each, memory()}; }

  /// Of the last item.
  T entry(const Buffer<T>& buffer, Index side, Index i, Index j) const {
    return buffer.read()[((count - 1) * side + i) * side + j];
  }
  double log_det() const {
    return std::accumulate(spectrum.begin(), spectrum.end(), 0.0,
                           [](double sum, double x) { return sum + std::log(x); });
  }

  Index dim;
  Index count;
  std::vector<double> spectrum;
  std::vector<T> one;
  Buffer<T> given, first, second;
  Buffer<double> values;
};

/// Registers call(batch), after which error(batch) must be tiny.
template <class T, class Call, class Error>
void add(const std::string& name, Index dim, Call call, Error error) {
  const auto body = [=](benchmark::State& state) {
    const Batch<T> batch(dim);
    call(batch);
    require(std::abs(error(batch)) < 1e-11, name);
    time_items(state, batch.count, [&] { call(batch); });
  };
  repeat(benchmark::RegisterBenchmark(("batched/" + name + '/' + case_name(dim, Batch<T>::kGroup)).c_str(), body));
}

template <class T>
void add_all(Index dim) {
  using B = const Batch<T>&;
  const Index last = dim - 1;
  add<T>(
      "haar", dim,
      [=](B b) { haar(device(), {.dim = dim, .count = b.count, .group = b.kGroup}, b.matrices(b.first, dim)); },
      [=](B b) { return real(rotated(std::vector(dim, 1.0), &b.first.read()[(b.count - 1) * dim * dim]).back()) - 1; });
  add<T>(
      "cholesky", dim, [=](B b) { cholesky(device(), b.a(), b.matrices(b.first, dim)); },
      [=](B b) {
        return real(rotated(std::vector(dim, 1.0), &b.first.read()[(b.count - 1) * dim * dim]).back() - b.one.back());
      });
  add<T>(
      "logdet", dim, [](B b) { logdet(device(), b.a(), b.numbers(1)); },
      [](B b) { return b.values.read()[b.count - 1] - b.log_det(); });
  add<T>(
      "non_standardness", dim, [](B b) { non_standardness(device(), b.a(), b.numbers(1)); },
      [=](B b) {
        const double trace = std::accumulate(b.spectrum.begin(), b.spectrum.end(), 0.0);
        return b.values.read()[b.count - 1] - (trace - static_cast<double>(dim) - b.log_det()) / 2;
      });
  add<T>(
      "eigenvalues", dim, [=](B b) { eigenvalues(device(), b.a(), b.numbers(dim)); },
      [](B b) { return b.values.read().back() - b.spectrum.back(); });
  // The complement's first entry is the square of that pivot of L.
  add<T>(
      "schur_complement", dim, [=](B b) { schur_complement(device(), b.a(), b.matrices(b.first, dim / 2)); },
      [=](B b) {
        cholesky(device(), b.a(), b.matrices(b.second, dim));
        return real(b.entry(b.first, dim / 2, 0, 0)) - abs2(b.entry(b.second, dim, dim / 2, dim / 2));
      });
  // The last row of C takes every passive column of A to 0.
  add<T>(
      "whiten", dim, [=](B b) { whiten(device(), b.a(), b.matrices(b.first, dim), b.matrices(b.second, dim)); },
      [=](B b) {
        const std::vector<T> couplings = b.second.read();
        T sum = 0;
        for (Index j = 0; j <= last; ++j) sum += couplings[couplings.size() - dim + j] * b.one[j * dim];
        return std::sqrt(abs2(sum)) + std::abs(real(b.entry(b.first, dim, last, last)) - 1);
      });
}

/// The steps of variational inference. The singular values are the spectrum, so one floor raises half and one none.
void add_steps(Index dim) {
  using B = const Batch<double>&;
  for (const auto& [name, floor] : {std::pair("clamp_singular_values", 1.1), {"clamp_singular_values_idle", 0.05}}) {
    add<double>(
        name, dim, [=, least = floor](B b) { clamp_singular_values(device(), b.a(), least, b.matrices(b.first, dim)); },
        [=, least = floor](B b) {
          const std::vector<double> results = b.first.read();
          double trace = 0;
          for (Index i = 0; i < dim; ++i) trace += results[i * dim + i] - std::max(b.spectrum[i], least);
          return trace;
        });
  }
  const auto prox = [=](benchmark::State& state) {
    const Batch<double> b(dim);
    cholesky(device(), b.a(), b.matrices(b.second, dim));
    const MatrixBatch<double> triangles{{b.second.data(), b.second.size(), b.memory()}, dim};
    const auto call = [&] { entropy_prox(device(), triangles, 0.5, b.matrices(b.first, dim)); };
    call();
    const double y = b.entry(b.first, dim, 1, 1);
    require(std::abs(y - 0.5 / y - b.entry(b.second, dim, 1, 1)) < 1e-11, "entropy_prox");
    time_items(state, b.count, call);
  };
  repeat(benchmark::RegisterBenchmark(("batched/entropy_prox/" + case_name(dim, Group::kOrthogonal)).c_str(), prox));
}

template <class T>
void add_dense() {
  using B = const DenseBatch<T>&;
  const std::pair<std::string, void (*)(B)> calls[] = {
      {"eigh", [](B b) { eigh(device(), b.a(), b.span(b.numbers), b.span(b.first)); }},
      {"svd",
       [](B b) { svd(device(), b.a(), SvdMode::kReduced, b.span(b.first), b.span(b.numbers), b.span(b.second)); }},
      {"qr", [](B b) { qr(device(), b.a(), QrMode::kReduced, b.span(b.second), b.span(b.first)); }},
      {"inv", [](B b) { inv(device(), b.a(), b.span(b.first)); }},
      {"cholesky", [](B b) { cholesky(device(), b.a(), b.span(b.first)); }}};
  for (const auto& named : calls) {
    for (const Index dim : kDenseDims) {
      const auto body = [=](benchmark::State& state) {
        const DenseBatch<T> batch(dim);
        named.second(batch);
        batch.check(named.first);
        time_items(state, batch.count, [&] { named.second(batch); });
      };
      repeat(benchmark::RegisterBenchmark(DenseBatch<T>::name(named.first, dim, "haarflow").c_str(), body));
    }
  }
}

}  // namespace

void add_batched() {
  add_dense<double>();
  add_dense<float>();
  add_all<double>(8);
  add_all<double>(48);
  add_all<Complex>(48);
  add_steps(8);
  add_steps(48);
}

}  // namespace haarflow::benchmarks
