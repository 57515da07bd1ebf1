// Which rows a batch takes, and what is done to them on the way in.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "kernels/common/flow/batches.hpp"
#include "tests/network/models.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(FlowDraw);
class FlowDrawAtScale : public OnEveryBackend {};
HAARFLOW_AT_SCALE(FlowDrawAtScale);

constexpr std::uint64_t kSeed = 0x123456789ABCDEF;

std::vector<double> drawn(Backend& backend, Index dim, DrawArgs args) {
  const auto kernels = backend.make_flow({.dim = dim, .max_rows = args.rows + 1, .blocks = {{.channels = dim}}});
  const Buffer<float> batch(backend, kernels->batch_size(dim));
  const Buffer<float> array(backend, args.rows * dim);
  args.x = batch.view();
  kernels->draw(args);
  kernels->read(args.rows, batch.view(), array.view());
  return widened(array.read());
}

double noise_of(Purpose purpose, Index number, Index feature) {
  const Words words = philox(noise_counter(purpose, number, feature / 4), kSeed);
  const NormalPair pair = feature % 4 < 2 ? normal_pair(words.x, words.y) : normal_pair(words.z, words.w);
  return feature % 2 == 0 ? pair.first : pair.second;
}

/// A RowSource's parts on the host. Those that `present` does not name by their first letter are empty.
struct Parts {
  Parts(const std::string& present, Index count, Index features) : dim(features) {
    const auto part = [&](char letter, Index size, double factor) {
      std::vector<double> values = normals(present.find(letter) == std::string::npos ? 0 : size, letter);
      for (double& value : values) value *= factor;
      return narrowed(values);
    };
    floats = part('f', count * dim, 1);
    for (const float value : part('b', count * dim, 1000)) bytes.push_back(static_cast<Index>(std::abs(value)) % 256);
    scale = part('s', dim, bytes.empty() ? 1 : 0.01);
    offset = part('o', dim, 1);
    noise = part('n', dim, 0.5);
    matrix = part('m', dim * dim, 1 / std::sqrt(dim));
  }

  void append_sample(Index row, Index number, std::vector<double>& out) const {
    std::vector<double> v(dim);
    for (Index k = 0; k < dim; ++k) {
      if (!bytes.empty()) v[k] = bytes[row * dim + k];
      if (!floats.empty()) v[k] = floats[row * dim + k];
      if (!scale.empty()) v[k] *= scale[k];
      if (!offset.empty()) v[k] += offset[k];
      if (!noise.empty()) v[k] += noise[k] * noise_of(Purpose::kTrainingNoise, number, k);
    }
    for (Index i = 0; i < dim; ++i) {
      out.push_back(matrix.empty() ? v[i] : std::inner_product(v.begin(), v.end(), &matrix[i * dim], 0.0));
    }
  }

  Index dim;
  std::vector<std::uint8_t> bytes;
  std::vector<float> floats, scale, offset, noise, matrix;
};

void expect_the_formula(Backend& backend, const std::string& present, Index dim, Index rows) {
  const Index count = 2 * rows + 3;
  const Parts parts(present, count, dim);
  const Buffer<std::uint8_t> bytes(backend, parts.bytes);
  const Buffer<float> floats(backend, parts.floats);
  const Buffer<float> scale(backend, parts.scale);
  const Buffer<float> offset(backend, parts.offset);
  const Buffer<float> noise(backend, parts.noise);
  const Buffer<float> matrix(backend, parts.matrix);
  const RowSource source = {count,        bytes.view(),  floats.view(), scale.view(),           offset.view(),
                            noise.view(), matrix.view(), kSeed,         Purpose::kTrainingNoise};
  constexpr Tolerance kTolerance = {.absolute = 2e-5};

  const Index first = count - rows;
  std::vector<double> expected;
  for (Index i = 0; i < rows; ++i) parts.append_sample(first + i, first + i, expected);
  EXPECT_TRUE(all_close(drawn(backend, dim, {source, rows, first}), expected, kTolerance));

  for (const Index step : {Index{2}, Index{5'000'000'000}}) {  // The end of an epoch, and a count beyond 32 bits.
    const Buffer<Index> counter(backend, std::span<const Index>(&step, 1));
    expected.clear();
    for (Index i = 0; i < rows; ++i) {
      parts.append_sample(training_row(kSeed, count, rows, step, i), step * rows + i, expected);
    }
    EXPECT_TRUE(all_close(drawn(backend, dim, {source, rows, 0, counter.view()}), expected, kTolerance)) << step;
  }
}

TEST_P(FlowDraw, FollowsTheFormulaWithAnyOfItsParts) {
  for (const std::string present : {"b", "f", "n", "fs", "fo", "fm", "nm", "on", "bson", "fsonm"}) {
    for (const Index dim : {2, 37}) {
      SCOPED_TRACE(present + ", D = " + std::to_string(dim));
      expect_the_formula(backend(), present, dim, emulated() ? 3 : 53);
    }
  }
  expect_the_formula(backend(), "bson", kImageDim, emulated() ? 1 : 17);
}

TEST_P(FlowDrawAtScale, NoiseIsStandardNormalAndIndependent) {
  constexpr Index kDim = 250;
  constexpr Index kRows = 800;
  const Buffer<float> ones(backend(), std::vector<float>(kDim, 1));
  RowSource source = {.count = kRows, .noise = ones.view(), .seed = kSeed};
  const std::vector<double> e = drawn(backend(), kDim, {source, kRows});
  source.purpose = Purpose::kLatents;
  const std::vector<double> other = drawn(backend(), kDim, {source, kRows});

  const auto expect_mean = [&](const auto& term, double mean, double variance) {
    constexpr Index kTerms = (kRows - 1) * kDim;
    double sum = 0;
    for (Index k = 0; k < kTerms; ++k) sum += term(k);
    EXPECT_NEAR(sum / kTerms, mean, 4 * std::sqrt(variance / kTerms));
  };
  expect_mean([&](Index k) { return e[k]; }, 0, 1);
  expect_mean([&](Index k) { return e[k] * e[k]; }, 1, 2);
  expect_mean([&](Index k) { return e[k] * e[k] * e[k] * e[k]; }, 3, 96);
  expect_mean([&](Index k) { return e[k] * other[k]; }, 0, 1);
  for (const Index lag : {Index{1}, Index{2}, Index{4}, kDim}) {
    expect_mean([&](Index k) { return e[k] * e[k + lag]; }, 0, 1);
  }
}

TEST(TrainingRows, EachEpochIsANewPermutationFilledUpFromItsStart) {
  for (const BatchSize size : {BatchSize{1, 1}, {2, 3}, {4, 16}, {5, 17}, {64, 64}, {240, 1000}}) {
    const Index count = size.max_rows;
    const Index steps = ceil_div(count, size.rows);
    std::vector<Index> all(count);
    std::iota(all.begin(), all.end(), 0);
    std::set<std::vector<Index>> orders;
    for (Index epoch = 0; epoch < 3; ++epoch) {
      std::vector<Index> order;
      order.reserve(steps * size.rows);
      for (Index k = 0; k < steps * size.rows; ++k) {
        order.push_back(training_row(kSeed, count, size.rows, epoch * steps + k / size.rows, k % size.rows));
      }
      EXPECT_TRUE(std::is_permutation(all.begin(), all.end(), order.begin())) << count;
      EXPECT_TRUE(std::equal(order.begin() + count, order.end(), order.begin())) << count;
      orders.insert(order);
    }
    EXPECT_TRUE(count < 16 || orders.size() == 3) << count;
  }
}

TEST(TrainingRows, EveryPairOfRowsIsAsLikelyToOpenAnEpoch) {
  for (const Index count : {3, 16, 21}) {
    constexpr double kExpected = 40;
    const Index pairs = count * (count - 1);
    std::vector<double> seen(count * count);
    for (Index epoch = 0; epoch < pairs * static_cast<Index>(kExpected); ++epoch) {
      ++seen[training_row(kSeed, count, count, epoch, 0) * count + training_row(kSeed, count, count, epoch, 1)];
    }
    double chi_square = 0;
    for (Index k = 0; k < count * count; ++k) {
      if (k / count != k % count) chi_square += (seen[k] - kExpected) * (seen[k] - kExpected) / kExpected;
    }
    EXPECT_NEAR(chi_square, static_cast<double>(pairs - 1), 4 * std::sqrt(2 * pairs)) << count;
  }
}

}  // namespace
}  // namespace haarflow::testing
