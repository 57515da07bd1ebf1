// The mean of a function of your own over random rotations, with its standard error.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "haarflow/batched.hpp"

namespace haarflow {

struct ExpectOptions {
  std::int64_t dim = 48;
  Group group = Group::kOrthogonal;
  std::uint64_t seed = 0;
  std::optional<std::int64_t> columns = {};      ///< As in HaarOptions.
  std::optional<std::int64_t> count = {};        ///< Samples; with a target, at most so many.
  std::optional<double> target_se = {};          ///< Stop once every standard error is at most this.
  std::optional<std::int64_t> batch = {};        ///< Samples in one call of the function. No result depends on it.
  Memory memory = Memory::kHost;                 ///< Where the function gets its rotations.
  std::optional<std::int64_t> reflections = {};  ///< As in HaarOptions.

  Fields fields() {
    return {{"dim", &dim},     {"group", &group},         {"seed", &seed},   {"columns", &columns},
            {"count", &count}, {"target_se", &target_se}, {"batch", &batch}, {"reflections", &reflections}};
  }
};

struct Expectation {
  std::vector<double> mean;  ///< Of each of a sample's values.
  std::vector<double> se;
  std::int64_t count = 0;

  Fields fields() { return {{"mean", &mean}, {"se", &se}, {"count", &count}}; }
};

/// Gives the values of samples `first` to `first + count - 1`, one sample after another, and as many for each.
using Samples = std::function<std::vector<double>(std::int64_t first, std::int64_t count)>;

/// Averages samples that you draw yourself, by the options `count`, `target_se` and `batch`. One of the first two must
/// be given. The target is tested after every 256 samples, and missing it draws a warning. A value that has not varied
/// may be that of a rare event, so it holds the run up for 65 536. Throws InvalidArgument, naming the sample, for a
/// value that is not finite.
HAARFLOW_API Expectation average(const Samples& samples, const ExpectOptions& options, const Monitor& monitor = {});

/// The same for a function of the rotations of haar(), which sample n gets item n of. T is complex just if the group
/// is. The batch lasts until the function returns.
template <Scalar T>
HAARFLOW_API Expectation expect(Device& device, const std::function<std::vector<double>(MatrixBatch<T>)>& function,
                                const ExpectOptions& options, const Monitor& monitor = {});

}  // namespace haarflow
