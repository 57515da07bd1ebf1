// The variants of haar(), and expect().
#include "haarflow/expect.hpp"
#include "tests/batched/dense.hpp"

namespace haarflow::testing::dense {
namespace {

HAARFLOW_BACKEND_SUITE(HaarSampler);

template <class T>
Matrices drawn_as(Device& device, const HaarOptions& options) {
  const Index columns = options.columns.value_or(options.dim), size = options.dim * columns;
  const Index count = options.layers.value_or(1) * options.count;
  Placed<T> placed(device, memories_of(device)[options.seed % 2 == 0 ? 0 : memories_of(device).size() - 1],
                   count * size);
  haar(device, options, placed.span());
  const std::vector<T> entries = placed.read();
  Matrices all;
  for (auto first = entries.begin(); first != entries.end(); first += size)
    all.push_back({options.dim, columns, {first, first + size}});
  return all;
}

Matrices drawn(Device& device, const HaarOptions& options) {
  if (is_complex(options.group))
    return (options.float32 ? drawn_as<std::complex<float>> : drawn_as<std::complex<double>>)(device, options);
  return (options.float32 ? drawn_as<float> : drawn_as<double>)(device, options);
}

Matrix transposed(const Matrix& a, Index columns) {
  return matrix_of(a.cols, columns, [&](Index i, Index j) { return a(j, i); });
}

TEST_P(HaarSampler, AnySliceInAnyChunksAndPrecisionIsThatOfALongerCall) {
  for (const Group group : {Group::kOrthogonal, Group::kSpecialUnitary, Group::kSymplectic}) {
    for (const std::optional<Index> columns : {std::optional<Index>(), {3}}) {
      HaarOptions options = {.dim = 4, .count = 7, .layers = 2, .group = group, .seed = 5, .columns = columns};
      device().parts().batch_bytes.reset();
      const Matrices whole = drawn(device(), options);
      set_chunk<double>(device(), 2, 4);
      options.first = 4;
      options.count = 3;
      const Matrices slice = drawn(device(), options);
      options.float32 = true;
      const Matrices narrow = drawn(device(), options);
      for (Index n = 0; n < 6; ++n) {
        EXPECT_EQ(slice[n].entries, whole[n / 3 * 7 + 4 + n % 3].entries);
        EXPECT_EQ(narrow[n].entries, kTypes[3].rounded(slice[n]).entries);
      }
    }
  }
}

TEST_P(HaarSampler, ColumnsAreTheFirstRowsOfTheRotation) {
  for (const Group group : {Group::kOrthogonal, Group::kUnitary}) {
    const Matrix q = drawn(device(), {.dim = 7, .group = group})[0];
    for (const Index columns : {1, 3, 7}) {
      EXPECT_LT(norm(drawn(device(), {.dim = 7, .group = group, .columns = columns})[0] - transposed(q, columns)),
                1e-12);
    }
  }
}

TEST_P(HaarSampler, EachGroupKeepsItsForm) {
  const Index dim = emulated() ? 6 : 12, count = emulated() ? 3 : 300;
  const Matrix form = matrix_of(dim, dim, [&](Index i, Index j) { return (j == i + dim / 2) - (i == j + dim / 2); });
  const Matrices symplectic = drawn(device(), {.dim = dim, .count = count, .group = Group::kSymplectic, .seed = 1});
  for (const Matrix& q : symplectic) EXPECT_LT(norm(transposed(q, dim) * form * q - form), 5 * dim * DBL_EPSILON);
  for (const Matrices& all :
       {symplectic, drawn(device(), {.dim = dim, .count = count, .group = Group::kSpecialUnitary}),
        drawn(device(), {.dim = dim, .count = count, .group = Group::kSpecialUnitary, .columns = dim}),
        drawn(device(), {.dim = dim, .count = count, .group = Group::kSpecialOrthogonal, .columns = dim})}) {
    const Answer determinants = run(device(), kTypes[2], {Operation::kDet, all});
    for (Index item = 0; item < count; ++item) {
      EXPECT_TRUE(is_small(kTypes[2], adjoint(all[item]) * all[item] - identity(dim), 1));
      EXPECT_TRUE(is_small(kTypes[2], determinants(0, item) - identity(1), 1, dim));
    }
  }
}

TEST_P(HaarSampler, RefusesWhatAGroupLacks) {
  EXPECT_TRUE(refuses([&] { haar(device(), {.dim = 5, .group = Group::kSymplectic}); }, "needs an even"));
  EXPECT_TRUE(refuses([&] { haar(device(), {.dim = 5, .group = Group::kPermutation, .columns = 2}); }, "--columns"));
  EXPECT_TRUE(refuses([&] { haar(device(), {.dim = 5, .columns = 6}); }, "--columns is 6"));
  EXPECT_TRUE(refuses([&] { haar(device(), {.first = -1}); }, "--first is -1"));
  EXPECT_TRUE(refuses([&] { haar(device(), {.float32 = true}); }, "--float32"));
}

TEST_P(HaarSampler, ExpectHandsOutTheRotationsWhereTheyAreWanted) {
  long double sum = 0;
  for (const Matrix& q : drawn(device(), {.dim = 3, .count = 5, .seed = 2})) sum += q(0, 1).real();
  for (const Memory memory : memories_of(device())) {
    const auto corner = [&](MatrixBatch<double> q) {
      EXPECT_EQ(q.values.memory, memory);
      Placed<double> copy(device(), memory, q.values.size);
      clamp_singular_values(device(), q, 0, copy.span());
      std::vector<double> values;
      for (Index at = 1; at < q.values.size; at += 9) values.push_back(copy.read()[at]);
      return values;
    };
    const Expectation found =
        expect<double>(device(), corner, {.dim = 3, .seed = 2, .count = 5, .batch = 2, .memory = memory});
    EXPECT_EQ(found.count, 5);
    EXPECT_NEAR(found.mean.at(0), static_cast<double>(sum / 5), 1e-15);
  }
}

}  // namespace
}  // namespace haarflow::testing::dense
