// The seam for the operations of haarflow/batched.hpp. whitening.hpp states what all calls share.
#pragma once

#include "kernels/common/linalg/steps.hpp"
#include "kernels/common/random.hpp"

namespace haarflow {

/// A batch's scalar type.
struct ScalarType {
  bool is_double;
  bool is_complex;

  int parts() const { return is_complex ? 2 : 1; }
  Index real_bytes() const { return is_double ? sizeof(double) : sizeof(float); }
  Index bytes() const { return parts() * real_bytes(); }

  /// Returns body(a float or a double, std::bool_constant<is_complex>).
  template <class Body>
  auto dispatch(const Body& body) const {
    const auto with = [&](auto real) {
      return is_complex ? body(real, std::true_type()) : body(real, std::false_type());
    };
    return is_double ? with(0.0) : with(0.0F);
  }
};

/// An operation is a Program, so a back end that has every step has every operation.
class LinalgKernels {
 public:
  virtual ~LinalgKernels() = default;

  /// Runs the program for each item, and writes every status. Its scratch memory has a limit that the count of items
  /// does not change.
  virtual void run(ScalarType type, const linalg::Program& program, const linalg::Batch& batch) = 0;

  /// Writes (count, 2 blocks): the normal numbers of the first Philox blocks behind each rotation of the range.
  virtual void normals(std::uint64_t seed, RotationRange range, Index count, Index blocks, double* out) = 0;
  virtual void narrow(const double* from, Index size, float* to) = 0;
};

}  // namespace haarflow
