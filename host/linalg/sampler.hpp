// Draws any of the matrices that HaarOptions names, into a back end's memory.
#pragma once

#include "host/core/device.hpp"
#include "host/linalg/builder.hpp"
#include "kernels/common/random.hpp"

namespace haarflow::linalg {

/// The groups of a sweep have kernels of their own. The others are a program on their results, or on normal numbers.
class Sampler {
 public:
  /// The options are checked.
  Sampler(Backend& backend, const HaarOptions& options);

  /// The real numbers of one matrix.
  Index numbers() const { return options_.dim * options_.columns.value_or(options_.dim) * type_.parts(); }
  /// The most entries of one on its way.
  Index entries() const { return built_.program().size == 0 ? options_.dim * options_.dim : built_.program().cells; }

  /// Queues `count` of them, as floats if the options say so.
  void draw(RotationRange range, Index count, void* out);

  /// The check at first use.
  static void check(Device::Parts& device, const HaarOptions& options, const Monitor& monitor);

 private:
  bool takes_normals() const { return options_.columns || options_.group == Group::kSymplectic; }
  void draw_with_kernel(RotationRange range, Index count, double* out);

  Backend& backend_;
  HaarOptions options_;
  ScalarType type_;
  Builder built_;
  Scratch given_, status_, wide_;
};

}  // namespace haarflow::linalg
