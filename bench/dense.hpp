// What the benchmarks of the factorisations share with their peers on a card.
#pragma once

#include <cmath>
#include <random>

#include "bench/bench.hpp"
#include "kernels/api/buffer.hpp"

namespace haarflow::benchmarks {

inline constexpr Index kDenseDims[] = {3, 8, 16, 32, 48, 64};

/// Random positive definite matrices in the device's memory, and room for any results.
template <class T>
struct DenseBatch {
  explicit DenseBatch(Index side)
      : dim(side),
        count(std::min<Index>((on_card() ? 1 << 24 : 1 << 21) / (side * side), 1 << 15)),
        values(count * dim * dim) {
    std::mt19937 random;
    std::uniform_real_distribution<T> uniform(-1, 1);
    for (Index row = 0; row < count * dim; ++row) {
      T* const matrix = &values[row / dim * dim * dim];
      for (Index i = row % dim, j = 0; j <= i; ++j)
        matrix[j * dim + i] = matrix[i * dim + j] = uniform(random) + (i == j ? 3 * std::sqrt(static_cast<T>(dim)) : 0);
    }
    given = {backend(), values};
    first = {backend(), given.size()};
    second = {backend(), given.size()};
    numbers = {backend(), count * dim};
  }

  static std::string name(const std::string& operation, Index side, const std::string& whose) {
    return "dense/" + operation + (sizeof(T) == sizeof(float) ? "/float" : "/double") + std::to_string(side) + "/" +
           whose;
  }

  static Span<T> span(const Buffer<T>& buffer) {
    return {buffer.data(), buffer.size(), on_card() ? Memory::kDevice : Memory::kHost};
  }
  MatrixBatch<T> a() const { return {{given.data(), given.size(), span(given).memory}, dim}; }

  /// By one law of the last item that needs no layout: `first` holds L, R or the inverse, and `numbers` the values.
  void check(const std::string& operation) const {
    const std::vector<T> matrices = first.read(), all = numbers.read();
    const T* const a = &values[(count - 1) * dim * dim];
    const T* const x = &matrices[(count - 1) * dim * dim];
    double found = 0, expected = 0;
    if (operation == "eigh" || operation == "svd") {
      for (Index i = 0; i < dim; ++i) found += abs2(all[(count - 1) * dim + i]);
      for (Index i = 0; i < dim * dim; ++i) expected += abs2(a[i]);
    } else if (operation == "inv") {
      for (Index i = 0; i < dim * dim; ++i) found += a[i] * x[i];
      expected = static_cast<double>(dim);
    } else {
      found = abs2(x[0]);
      for (Index i = 0; i < dim; ++i) expected += operation == "qr" ? abs2(a[i]) : i == 0 ? a[0] : 0;
    }
    require(std::abs(found / expected - 1) < 30 * dim * std::numeric_limits<T>::epsilon(), operation);
  }

  Index dim;
  Index count;
  std::vector<T> values;
  Buffer<T> given, first, second, numbers;
};

}  // namespace haarflow::benchmarks
