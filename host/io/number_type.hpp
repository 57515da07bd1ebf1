// The types of numbers in binary files.
#pragma once

#include <span>

#include "kernels/common/scalar.hpp"

namespace haarflow {

struct NumberType {
  enum class Kind { kBool, kSigned, kUnsigned, kFloat };

  Kind kind = Kind::kFloat;
  int bytes = 8;
  bool big_endian = false;

  /// Whether decode() takes it. A float wider than 8 bytes must be this machine's long double.
  bool is_supported() const;
  /// The relative spacing of its numbers, once they are doubles; 0 for integers.
  double rounding() const;
  /// Converts `values.size()` numbers that lie one after another at `stored`.
  void decode(const char* stored, std::span<double> values) const;
};

}  // namespace haarflow
