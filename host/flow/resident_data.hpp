#pragma once

#include <vector>

#include "host/flow/network.hpp"
#include "host/flow/normalization.hpp"

namespace haarflow {

/// A data set where a network's back end can draw from it: normalised, and with fresh noise.
class ResidentData {
 public:
  struct Noise {
    double deviation;  ///< In the data's own units.
    std::uint64_t seed;
    Purpose purpose;
  };

  /// Throws InvalidArgument if it does not fit in the back end's memory.
  ResidentData(const Network& network, Dataset data, const Normalization& normalization, Noise noise);

  const Source& source() const { return source_; }

 private:
  void hold_images(const Network& network, const Normalization& normalization);
  void hold_table(Backend& backend, const Normalization& normalization, const std::vector<double>& whitener);

  Dataset data_;
  Buffer<std::uint8_t> bytes_;
  Buffer<float> floats_, scale_, offset_, noise_, matrix_;
  Source source_;
};

}  // namespace haarflow
