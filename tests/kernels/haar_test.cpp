#include <map>
#include <set>

#include "tests/kernels/seam.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

using reference::Matrix;

HAARFLOW_BACKEND_SUITE(Haar);

TEST(Philox, GivesThePublishedAnswers) {
  const auto words = [](Words counter, std::uint64_t key) {
    const Words out = philox(counter, key);
    return std::vector{out.x, out.y, out.z, out.w};
  };
  using Expected = std::vector<std::uint32_t>;
  EXPECT_EQ(words({0, 0, 0, 0}, 0), (Expected{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words({~0U, ~0U, ~0U, ~0U}, ~0ULL), (Expected{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(words({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822),
            (Expected{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

template <class T>
void expect_reference_rotations(Backend& backend, Group group, Index dim, Index count) {
  SCOPED_TRACE(std::string(name_of(group)) + " " + std::to_string(dim));
  // Large indices, so that every field of the counter matters.
  const RotationRange range{.first_layer = 99'990, .first = (Index{3} << 40) + 1, .per_layer = 4, .inputs = 3};
  const std::uint64_t seed = 0xFEDCBA9876543210;
  std::vector<T> expected;
  for (Index item = 0; item < count; ++item) reference::haar(group, seed, range.id(item), dim).append_to(expected);
  EXPECT_TRUE(all_close(draw<T>(backend, {group, seed, dim, range, count}), expected, {.absolute = 1e-12}));
}

TEST_P(Haar, DrawsTheRotationsOfItsStreams) {
  for (const Index dim : {2, 3, 7, 13, 48}) {
    const Index count = dim > 13 ? 2 : 11;
    for (const Group group : {Group::kOrthogonal, Group::kSpecialOrthogonal, Group::kPermutation}) {
      expect_reference_rotations<double>(backend(), group, dim, count);
    }
    expect_reference_rotations<Complex>(backend(), Group::kUnitary, dim, count);
  }
}

// A seed's first rotation is a promise to whoever stored a result. cuRAND's first two normals at seed 0 are its row 0.
TEST_P(Haar, StartsFromTheNormalsOfCurand) {
  const double x = -0.31039573600037634;
  const double y = -0.39766713631503542;
  const std::vector<double> q = draw<double>(backend(), {.dim = 2, .count = 1});
  EXPECT_NEAR(q[0], x / std::hypot(x, y), 1e-15);
  EXPECT_NEAR(q[1], y / std::hypot(x, y), 1e-15);
}

TEST_P(Haar, DrawsTheSameMatrixHoweverTheBatchIsCut) {
  const std::vector<double> whole =
      draw<double>(backend(), {.seed = 5, .dim = 5, .range = {.per_layer = 7}, .count = 7});
  std::vector<double> pieces;
  for (Index first = 0; first < 7; first += 3) {
    const Index count = std::min<Index>(3, 7 - first);
    const RotationRange range{.first = first, .per_layer = count};
    std::ranges::copy(draw<double>(backend(), {.seed = 5, .dim = 5, .range = range, .count = count}),
                      std::back_inserter(pieces));
  }
  EXPECT_TRUE(same(pieces, whole, GetParam().exact));
  EXPECT_TRUE(draw<double>(backend(), {.dim = 5, .count = 0}).empty());
}

/// Tests that need many draws or large matrices. The emulation draws the reference's matrices, as shown above.
class HaarAtScale : public OnEveryBackend {
 protected:
  template <class T>
  std::vector<Matrix> sample(Group group, Index dim, Index count) {
    const std::vector<T> values = draw<T>(backend(), {group, 1, dim, {.per_layer = count}, count});
    std::vector<Matrix> matrices;
    matrices.reserve(count);
    for (Index i = 0; i < count; ++i) matrices.emplace_back(&values[i * dim * dim], dim);
    return matrices;
  }
};
HAARFLOW_AT_SCALE(HaarAtScale);

template <class Statistic>
double mean(const std::vector<Matrix>& matrices, Statistic statistic) {
  double sum = 0;
  for (const Matrix& q : matrices) sum += static_cast<double>(statistic(q));
  return sum / static_cast<double>(matrices.size());
}

// Every bound below is about five standard errors.
TEST_P(HaarAtScale, DrawsBothHalvesOfTheOrthogonalGroupAndNeverRepeats) {
  for (const Index dim : {2, 3}) {
    const std::vector<Matrix> qs = sample<double>(Group::kOrthogonal, dim, 100'000);
    EXPECT_NEAR(mean(qs, [](const Matrix& q) { return determinant(q).real() > 0; }), 0.5, 0.008);
    std::set<std::pair<long double, long double>> first_rows;
    for (const Matrix& q : qs) first_rows.emplace(q(0, 0).real(), q(0, 1).real());
    EXPECT_EQ(first_rows.size(), qs.size());

    const double d = dim;
    EXPECT_NEAR(mean(qs, [](const Matrix& q) { return std::norm(q(0, 0) * q(0, 1)); }), 1 / (d * (d + 2)), 0.0014);
    EXPECT_NEAR(mean(qs, [](const Matrix& q) { return (q(0, 0) * q(0, 1) * q(1, 0) * q(1, 1)).real(); }),
                -1 / (d * (d - 1) * (d + 2)), 0.0014);
  }
}

TEST_P(HaarAtScale, HasTheTraceMomentsThatPlainQrLacks) {
  for (const Index dim : {2, 48}) {
    for (const auto& qs :
         {sample<double>(Group::kOrthogonal, dim, 4000), sample<Complex>(Group::kUnitary, dim, 4000)}) {
      EXPECT_NEAR(mean(qs, [](const Matrix& q) { return trace(q).real(); }), 0, 0.08);
      EXPECT_NEAR(mean(qs, [](const Matrix& q) { return trace(q).imag(); }), 0, 0.08);
      EXPECT_NEAR(mean(qs, [](const Matrix& q) { return std::norm(trace(q)); }), 1, 0.12);
      EXPECT_NEAR(mean(qs, [](const Matrix& q) { return q(0, 0).real() < 0; }), 0.5, 0.04);
    }
  }
}

TEST_P(HaarAtScale, MixesTheFirstColumnMaximally) {
  const std::vector<Matrix> unitary = sample<Complex>(Group::kUnitary, 2, 100'000);
  EXPECT_NEAR(mean(unitary, [](const Matrix& q) { return (q(0, 0) * q(0, 0)).real(); }), 0, 0.01);
  EXPECT_NEAR(mean(unitary, [](const Matrix& q) { return (q(0, 0) * q(0, 0)).imag(); }), 0, 0.01);
  for (const auto& qs : {unitary, sample<double>(Group::kOrthogonal, 2, 100'000)}) {
    EXPECT_NEAR(mean(qs, [](const Matrix& q) { return std::norm(q(0, 0)); }), 0.5, 0.006);
    EXPECT_NEAR(mean(qs, [](const Matrix& q) { return (q(0, 0) * std::conj(q(1, 0))).real(); }), 0, 0.006);
    EXPECT_NEAR(mean(qs, [](const Matrix& q) { return (q(0, 0) * std::conj(q(1, 0))).imag(); }), 0, 0.006);
  }
}

TEST_P(HaarAtScale, DrawsEveryPermutationEquallyOften) {
  std::map<std::vector<double>, int> counts;
  for (const Matrix& q : sample<double>(Group::kPermutation, 4, 24'000)) {
    std::vector<double> entries;
    q.append_to(entries);
    ASSERT_EQ(std::abs(determinant(q)), 1);
    ++counts[entries];
  }
  EXPECT_EQ(counts.size(), 24);
  for (const auto& [entries, count] : counts) EXPECT_NEAR(count, 1000, 155);
}

TEST_P(HaarAtScale, DrawsTheReferenceAtSizesThatLeaveTheChip) {
  expect_reference_rotations<double>(backend(), Group::kSpecialOrthogonal, 100, 2);
  expect_reference_rotations<double>(backend(), Group::kSpecialOrthogonal, 261, 1);
  expect_reference_rotations<Complex>(backend(), Group::kUnitary, 70, 2);
  expect_reference_rotations<Complex>(backend(), Group::kUnitary, 190, 1);
}

}  // namespace
}  // namespace haarflow::testing
