#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <sstream>

#include "tests/support/compare.hpp"
#include "tests/support/files.hpp"

namespace haarflow::test {

/// Every cell of a CSV file without quotes; NaN for one that is no number.
inline std::vector<double> cells_of(const std::filesystem::path& path) {
  std::string text = read_file(path);
  std::ranges::replace(text, '\n', ',');
  std::istringstream stream(text);
  std::vector<double> cells;
  for (std::string cell; std::getline(stream, cell, ',');) {
    char* end = nullptr;
    const double value = std::strtod(cell.c_str(), &end);
    cells.push_back(cell.empty() || *end != '\0' ? NAN : value);
  }
  return cells;
}

/// Both sweeps have the same arrays, bit for bit, and tables within `tolerance`. So small a one leaves counts equal.
inline void expect_same_sweep(const std::filesystem::path& actual, const std::filesystem::path& expected,
                              double tolerance) {
  SCOPED_TRACE(actual.string());
  for (const char* name : {"trajectories.npy", "covariances.npy"}) {
    ASSERT_EQ(exists(actual / name), exists(expected / name)) << name;
    EXPECT_TRUE(!exists(expected / name) || read_file(actual / name) == read_file(expected / name)) << name;
  }
  for (const char* name : {"layers.csv", "inputs.csv"}) {
    EXPECT_TRUE(testing::all_close(cells_of(actual / name), cells_of(expected / name), {tolerance, tolerance * 1e-4}))
        << name;
  }
}

}  // namespace haarflow::test
