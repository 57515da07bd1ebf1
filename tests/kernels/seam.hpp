// Calls the whitening seam on host data, with none of the product's driver.
#pragma once

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

#include "kernels/api/buffer.hpp"
#include "tests/reference/whitening.hpp"

namespace haarflow::testing {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <class T>
inline constexpr Group kFullGroup = kIsComplex<T> ? Group::kUnitary : Group::kOrthogonal;

/// An output buffer full of 0xFF bytes, which nothing may depend on.
template <class T>
Buffer<T> dirty_buffer(Backend& backend, Index size) {
  std::vector<T> values(size);
  if (size > 0) std::memset(static_cast<void*>(values.data()), 0xFF, size * sizeof(T));
  return Buffer<T>(backend, values);
}

template <class T>
std::vector<T> draw(Backend& backend, HaarArgs<T> args) {
  const Buffer<T> out = dirty_buffer<T>(backend, args.count * args.dim * args.dim);
  args.rotations = out.view();
  backend.whitening<T>().haar(args);
  return out.read();
}

/// A sweep on the host. Its inputs are `spectra` of mean 1, or else `covariances` of unit trace.
template <class T>
struct Job {
  SweepShape shape;
  Index layers = 0;
  std::uint64_t seed = 0;
  double stop = 0;
  std::vector<double> spectra = {};
  std::vector<reference::Matrix> covariances = {};
  std::vector<T> replay = {};

  Index trajectories() const { return shape.inputs * shape.rotations; }

  reference::Matrix covariance(Index input) const {
    if (spectra.empty()) return covariances[input];
    return reference::Matrix::diagonal(std::span(spectra).subspan(input * shape.dim, shape.dim));
  }

  reference::Matrix rotation(Index layer, Index trajectory, Index candidate = 0) const {
    const Index r = trajectory / shape.inputs;
    if (shape.source == RotationSource::kReplayed) {
      return {&replay[(layer * shape.rotations + r) * shape.dim * shape.dim], shape.dim};
    }
    const std::uint64_t key = candidate_seed(seed, candidate);
    const Index input = trajectory % shape.inputs;
    if (shape.source == RotationSource::kGrouped) {
      const StreamId id = {layer, r / std::max<Index>(shape.group_size / shape.inputs, 1), input / shape.group_size};
      return reference::haar(shape.group, key, id, shape.dim) *
             reference::own_variation(key, {layer, r, input}, shape.dim);
    }
    const StreamId id = {layer, r, shape.source == RotationSource::kIndependent ? input : 0};
    return reference::haar(shape.group, key, id, shape.dim, shape.reflections);
  }

  reference::Matrix step(const reference::Matrix& before, Index layer, Index trajectory) const {
    reference::Matrix best = reference::step(before, rotation(layer, trajectory), shape.active);
    for (Index candidate = 1; candidate < shape.best_of; ++candidate) {
      const reference::Matrix next = reference::step(before, rotation(layer, trajectory, candidate), shape.active);
      if (reference::non_standardness(next) < (1 - 1e-7) * reference::non_standardness(best)) best = next;
    }
    return best;
  }
};

template <class T>
struct Outcome {
  std::vector<double> s;  ///< (trajectories, layers), from the first step on.
  std::vector<T> before;  ///< (trajectories, dim, dim), if covariances were asked for.
  std::vector<T> after;   ///< Likewise; meaningless for a trajectory that stopped early.
};

template <class T>
Outcome<T> expected_outcome(const Job<T>& job) {
  Outcome<T> out;
  for (Index t = 0; t < job.trajectories(); ++t) {
    reference::Matrix covariance = job.covariance(t % job.shape.inputs);
    covariance.append_to(out.before);
    double s = reference::non_standardness(covariance);
    for (Index layer = 0; layer < job.layers; ++layer) {
      if (s > job.stop) covariance = job.step(covariance, layer, t);
      s = s > job.stop ? reference::non_standardness(covariance) : kNan;
      out.s.push_back(s);
    }
    covariance.append_to(out.after);
  }
  return out;
}

/// Runs the job in chunks of `capacity`, all through one TrajectoryChunk. The default is one chunk.
template <class T>
Outcome<T> run(Backend& backend, const Job<T>& job, ChunkShape capacity = {}, bool with_covariances = false) {
  if (capacity.trajectories == 0) capacity = {job.trajectories(), job.layers};
  std::vector<double> initial_s;
  std::vector<T> factors;
  for (Index input = 0; input < job.shape.inputs; ++input) {
    initial_s.push_back(reference::non_standardness(job.covariance(input)));
    if (job.spectra.empty()) reference::cholesky(job.covariances[input]).append_to(factors);
  }
  const Buffer<double> s_0(backend, initial_s);
  const Buffer<double> spectra(backend, job.spectra);
  const Buffer<T> starts(backend, factors);
  const Buffer<T> replay(backend, job.replay);
  const auto chunk = backend.whitening<T>().make_chunk(
      {job.shape, job.seed, job.stop, s_0.view(), spectra.view(), starts.view(), replay.view()}, capacity);

  Outcome<T> out{std::vector<double>(job.trajectories() * job.layers), {}, {}};
  for (Index first = 0; first < job.trajectories(); first += capacity.trajectories) {
    const Index count = std::min(capacity.trajectories, job.trajectories() - first);
    const auto append_covariances = [&](std::vector<T>& to) {
      if (!with_covariances) return;
      const Buffer<T> matrices = dirty_buffer<T>(backend, count * job.shape.dim * job.shape.dim);
      chunk->covariances(matrices.view());
      std::ranges::copy(matrices.read(), std::back_inserter(to));
    };
    chunk->start(first, count);
    append_covariances(out.before);
    for (Index done = 0; done < job.layers; done += capacity.layers) {
      const Index layers = std::min(capacity.layers, job.layers - done);
      const Buffer<double> s = dirty_buffer<double>(backend, layers * count);
      chunk->advance({done, layers, done + layers == job.layers && !with_covariances, s.view()});
      const std::vector<double> values = s.read();
      for (Index i = 0; i < layers * count; ++i) out.s[(first + i % count) * job.layers + done + i / count] = values[i];
    }
    append_covariances(out.after);
  }
  return out;
}

}  // namespace haarflow::testing
