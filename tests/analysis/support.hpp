// Samples for an analysis, and the obvious mathematics on them, in extended precision.
#pragma once

#include <complex>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace haarflow::test {

using Number = std::complex<long double>;
using Row = std::vector<Number>;
using Rows = std::vector<Row>;

/// Independent standard normals.
Rows noise(int samples, int dim, unsigned seed);
/// Each column is noise plus 0.9 times the column before it.
Rows correlated(int samples, int dim, unsigned seed);
/// Column j becomes x units[j] + means[j], rounded to a double. Either list may be short.
Rows in_units(Rows rows, const std::vector<double>& units, const std::vector<double>& means = {});
/// The real parts as a .npy file.
std::string npy_of(const Rows& rows);

struct Split {
  double mean;
  double diagonal;
  double correlation;
  double normalized;  ///< S when centred and divided by the mean eigenvalue.

  double total() const { return mean + diagonal + correlation; }
};

/// Proposition 1 by the textbook, with divisor n.
Split split_of(const Rows& rows);

struct StoredArray {
  std::string type;
  std::vector<std::int64_t> shape;
  std::vector<Number> values;

  /// Of a stack of matrices, or of a lone one with `index` 0.
  Rows matrix(std::int64_t index) const;
};

/// Reads an uncompressed .npz file of less than 4 GiB, and checks each entry's CRC. Throws std::runtime_error.
std::map<std::string, StoredArray> read_npz(const std::filesystem::path& path);

/// The product of two matrices.
Rows times(const Rows& a, const Rows& b);

}  // namespace haarflow::test
