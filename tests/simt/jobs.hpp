#pragma once

#include "tests/kernels/seam.hpp"

namespace haarflow::simt {

inline constexpr RotationSource kDrawn[] = {RotationSource::kShared, RotationSource::kIndependent};

/// A sweep from spectra that rise evenly, more steeply for each input. No trajectory stops.
template <class T>
testing::Job<T> ramp_job(SweepShape shape, Index layers) {
  shape.group = testing::kFullGroup<T>;
  testing::Job<T> job{.shape = shape, .layers = layers, .seed = 3, .stop = -1};
  for (Index input = 0; input < shape.inputs; ++input) {
    const double slope = 0.9 * static_cast<double>(input + 1) / static_cast<double>(shape.inputs);
    for (Index i = 0; i < shape.dim; ++i) job.spectra.push_back(1 + slope * (2.0 * i / (shape.dim - 1.0) - 1));
  }
  return job;
}

/// A spectral job's inputs on the card, with a chunk for all of its trajectories and room for the results.
template <class T>
struct ReadyChunk {
  ReadyChunk(Backend& backend, const testing::Job<T>& job, const std::vector<double>& first_s)
      : initial_s(backend, first_s),
        spectra(backend, job.spectra),
        s(backend, job.layers * job.trajectories()),
        bounds(backend, job.shape.bounds ? kBoundKinds * s.size() : 0),
        chunk(backend.whitening<T>().make_chunk({job.shape, job.seed, job.stop, initial_s.view(), spectra.view()},
                                                {job.trajectories(), job.layers})) {}

  Buffer<double> initial_s;
  Buffer<double> spectra;
  Buffer<double> s;
  Buffer<double> bounds;
  std::unique_ptr<TrajectoryChunk<T>> chunk;
};

}  // namespace haarflow::simt
