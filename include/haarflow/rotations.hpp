#pragma once

#include <complex>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "haarflow/export.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/source.hpp"

namespace haarflow {

/// Given rotations for a sweep to replay, of shape (layers, count, dim, dim): checked, immutable and cheap to copy.
///
/// With e the largest entry of |Q Q* - I|: a matrix with e <= 1e-13 is taken as it is; one with e <= 1e-5, as single
/// precision leaves it, is replaced by the nearest rotation, with a warning; any other throws InvalidArgument.
class HAARFLOW_API Rotations {
 public:
  static Rotations from_values(std::span<const double> values, std::int64_t layers, std::int64_t count,
                               std::int64_t dim, const Monitor& monitor = {});
  static Rotations from_values(std::span<const std::complex<double>> values, std::int64_t layers, std::int64_t count,
                               std::int64_t dim, const Monitor& monitor = {});
  static Rotations read(const Source& source, const Monitor& monitor = {});

  std::int64_t layers() const;
  std::int64_t count() const;
  std::int64_t dim() const;
  bool is_complex() const;

  struct Parts;  ///< Internal.
  explicit Rotations(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}
  const Parts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
};

}  // namespace haarflow
