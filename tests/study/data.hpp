// Made-up data for the studies.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace haarflow::test {

/// Each column depends on the one before, not linearly, and has its own mean and unit.
inline std::vector<double> chained_rows(std::int64_t count, std::int64_t dim, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  std::vector<double> values;
  for (std::int64_t i = 0; i < count; ++i) {
    double x = 0;
    for (std::int64_t j = 0; j < dim; ++j) {
      x = normal(random) + (x > 0 ? x : x / 2);
      values.push_back(static_cast<double>(j + 1) * (x + 10));
    }
  }
  return values;
}

/// Dim noise, and in image row 3 a bar of some length from the left.
inline std::vector<std::uint8_t> bar_images(std::int64_t count) {
  std::mt19937 random(2);
  std::vector<std::uint8_t> pixels;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t length = 14 + random() % 14;
    for (std::int64_t k = 0; k < 784; ++k) pixels.push_back(k / 28 == 3 && k % 28 < length ? 255 : random() % 16);
  }
  return pixels;
}

}  // namespace haarflow::test
