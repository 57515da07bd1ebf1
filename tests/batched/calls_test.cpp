// Bad items, bad arguments, progress and threads.
#include <algorithm>
#include <thread>

#include "host/linalg/arrays.hpp"
#include "tests/batched/support.hpp"
#include "tests/kernels/seam.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(BatchedCalls);

/// A bad item is NaN throughout, and a good one nowhere.
template <class T>
void expect_spoilt(const std::vector<T>& output, const Statuses& status) {
  const std::span<const double> parts = parts_of(output);
  for (std::size_t n = 0; n < parts.size(); ++n) {
    ASSERT_EQ(std::isnan(parts[n]), status[n * status.size() / parts.size()] != kStatusGood) << "number " << n;
  }
}

template <class T>
void expect_statuses(Device& device, const std::vector<T>& a, Index dim, const Statuses& expected,
                     double tolerance = 1e-10) {
  Statuses without_pivots = expected;
  for (std::int32_t& status : without_pivots) status = std::min(status, kStatusGood);
  Statuses of_passive = expected;
  for (std::int32_t& status : of_passive) status = status > dim - dim / 2 ? kStatusGood : status;
  for (const Memory memory : memories_of(device)) {
    const Outputs<T> out = run_all(device, memory, a, dim, {.tolerance = tolerance});
    EXPECT_EQ(out.status, expected);
    EXPECT_EQ(out.eigenvalue_status, without_pivots);
    for (const auto* output : {&out.factors, &out.covariances, &out.couplings}) {
      expect_spoilt(*output, expected);
    }
    for (std::size_t item = 0; item < expected.size(); ++item) {
      // The entries of a complement can overflow where the matrix is not positive definite.
      if (out.complement_status[item] == kStatusOverflow && expected[item] > 0) of_passive[item] = kStatusOverflow;
    }
    EXPECT_EQ(out.complement_status, of_passive);
    expect_spoilt(out.complements, of_passive);
    expect_spoilt(out.log_det, expected);
    expect_spoilt(out.s, expected);
    expect_spoilt(out.eigenvalues, without_pivots);
  }
}

TEST_P(BatchedCalls, GiveEachItemItsStatus) {
  const std::vector<std::pair<std::vector<double>, std::int32_t>> items = {
      {{1, 0, 0, 1}, kStatusGood},
      {{1, kNan, kNan, 1}, kStatusNonFinite},
      {{INFINITY, 0, 0, 1}, kStatusNonFinite},
      {{1, INFINITY, INFINITY, 1}, kStatusNonFinite},
      {{4, 2, 2, 3}, kStatusGood},
      {{1, 1, 1, 1}, 2},
      {{1, 2, 2, 1}, 2},
      {{0, 0, 0, 0}, 1},
      {{1e-300, 1e300, 1e300, 1}, 2},
      {{2, 1, 0, 2}, kStatusNotHermitian},
      {{-2, 1, 0, 2}, kStatusNotHermitian},
      {{2, 1, 0, kNan}, kStatusNonFinite},
      {{1, 1e308, -1e308, 1}, kStatusNotHermitian}};
  std::vector<double> a;
  Statuses expected;
  for (const auto& [matrix, status] : items) {
    a.insert(a.end(), matrix.begin(), matrix.end());
    expected.push_back(status);
  }
  expect_statuses(device(), a, 2, expected);
  expect_statuses<double>(device(), {1, 1, 1, 1}, 2, {2});
  const std::vector<Complex> symmetric_then_unreal = {2, {0, 1}, {0, 1}, 2, {2, 1e-3}, 0, 0, 2, 2, {0, kNan}, 0, 2};
  expect_statuses(device(), symmetric_then_unreal, 2, {kStatusNotHermitian, kStatusNotHermitian, kStatusNonFinite});
}

TEST_P(BatchedCalls, MeasureAsymmetryAgainstTheEntriesAndTheirDiagonal) {
  const std::vector<double> a = {1e8, 0.9e-10,     0, 1e-8, 1e8, 1.1e-10,     0, 1e-8,
                                 0,   1 + 0.9e-10, 1, 0,    0,   1 + 1.1e-10, 1, 0};
  expect_statuses(device(), a, 2, {kStatusGood, kStatusNotHermitian, 1, kStatusNotHermitian});
  expect_statuses<double>(device(), {2, 1, 1, 2, 2, 1 + 0x1p-52, 1, 2}, 2, {kStatusGood, kStatusNotHermitian}, 0);
  const std::vector<double> loose = {2, 99, 0, 2, 2, INFINITY, 0, 2};
  expect_statuses(device(), loose, 2, {kStatusGood, kStatusNonFinite}, INFINITY);
  const Outputs<double> out = run_all(device(), Memory::kHost, loose, 2, {.tolerance = INFINITY});
  EXPECT_TRUE(all_close(out.eigenvalues, {2, 2, kNan, kNan}, {.relative = 1e-15})) << "the lower triangle counts";
}

/// Item n has its flaw in number n; a last one has none.
template <class T>
void expect_every_entry_seen(Device& device, Index dim, double flaw) {
  const std::vector<T> good = random_batch<T>(dim, 1);
  const Index numbers = dim * dim * kParts<T>;
  std::vector<T> a;
  Statuses expected;
  for (Index n = 0; n <= numbers; ++n) {
    a.insert(a.end(), good.begin(), good.end());
    if (n < numbers) reinterpret_cast<double*>(a.data())[n * numbers + n] += flaw;
    const bool harmless = n == numbers || (is_finite(flaw) && n % ((dim + 1) * kParts<T>) == 0);
    expected.push_back(harmless ? kStatusGood : is_finite(flaw) ? kStatusNotHermitian : kStatusNonFinite);
  }
  Statuses status(expected.size());
  std::vector<double> values(expected.size());
  const MatrixBatch<Public<T>> batch{{reinterpret_cast<const Public<T>*>(a.data()), std::ssize(a)}, dim};
  logdet(device, batch, values, {.status = status, .tolerance = 1e-10});
  EXPECT_EQ(status, expected) << dim << ", " << flaw;
}

TEST_P(BatchedCalls, SeeAFlawInEveryEntry) {
  for (const double flaw : {1e-9, kNan, -HUGE_VAL}) {
    expect_every_entry_seen<double>(device(), emulated() ? 3 : 19, flaw);
    expect_every_entry_seen<double>(device(), 4, flaw);
    expect_every_entry_seen<Complex>(device(), 3, flaw);
  }
}

TEST_P(BatchedCalls, NameTheFirstBadItemOnceAllAreDone) {
  std::vector<double> a;
  for (int item = 0; item < 7; ++item) a.insert(a.end(), {4, 2, 2, item == 3 || item == 5 ? 1.0 : 3.0});
  set_chunk<double>(device(), 2, 2);
  for (const Memory memory : memories_of(device())) {
    Placed<double> given(device(), memory, a), values(device(), memory, 7);
    EXPECT_TRUE(refuses([&] { logdet(device(), given.batch(2), values.span()); },
                        "logdet: item 3 is not positive definite: pivot 2 is not positive (2 of 7 are bad)"));
    const double good = std::log(8.0);
    EXPECT_TRUE(all_close(values.read(), {good, good, good, kNan, good, kNan, good}, {.relative = 1e-15}));
  }
}

TEST_P(BatchedCalls, TakeAnEmptyBatch) {
  for (const Memory memory : memories_of(device())) {
    EXPECT_TRUE(run_all<Complex>(device(), memory, {}, 3).status.empty());
    EXPECT_NO_THROW(logdet(device(), MatrixBatch<double>{{nullptr, 0, memory}, 8192}, {}));
    EXPECT_NO_THROW(haar(device(), {.count = 0}, Span<double>{nullptr, 0, memory}));
  }
}

TEST_P(BatchedCalls, RefuseWrongArguments) {
  std::vector<double> values = {1, 0, 0, 1, 1, 0, 0, 1};
  std::vector<double> out(8);
  Statuses status(3);
  const MatrixBatch<double> a{values, 2};
  const auto refused = [&](MatrixBatch<double> batch, Results<double> factors, const BatchOptions& options,
                           const char* words) {
    EXPECT_TRUE(refuses([&] { cholesky(device(), batch, factors, options); }, words)) << words;
  };
  refused({values, -1}, out, {}, "cholesky: a is -1 x -1");
  refused({values, 0}, out, {}, "its size tells no count");
  refused({values, 2, 4}, out, {}, "are 2 x 4, but must be square");
  refused({values, 2, 2, {.leading = 1}}, out, {}, "a has the leading dimension 1");
  refused({values, 2, 2, {.stride = -4}}, out, {}, "a has the stride -4");
  refused({values, 2, 2, {}, 3}, out, {}, "a has 8 elements, but needs 12");
  refused(a, {out, {.stride = 3}}, {}, "factors has the stride 3, but needs at least 4");
  refused({values, Index{1} << 32}, out, {}, "above the limit");
  refused({values, 3}, out, {}, "a has 8 elements, which is no whole number of 3 x 3");
  refused({{values.data(), -4}, 2}, out, {}, "a has -4 elements");
  refused({{values.data(), Index{1} << 62}, 2}, out, {}, "which no memory holds");
  refused(a, {out.data(), 4}, {}, "factors has 4 elements, but needs 8, for the shape (2, 2, 2)");
  refused(a, {nullptr, 8}, {}, "factors is a null pointer");
  refused(a, {reinterpret_cast<double*>(status.data() + 1), 8}, {}, "factors is not aligned");
  refused(a, values, {}, "factors overlaps a");
  refused(a, {out.data(), 8, Memory::kDevice}, {}, "factors is device memory, but a is host memory");
  refused({{values.data(), 8, Memory::kDevice}, 2}, out, {},
          device().backend() == "cpu" ? "but the Device is the CPU" : "a is not device memory");
  refused(a, out, {.status = status}, "status has 3 elements, but needs 2");
  refused(a, out, {.tolerance = kNan}, "tolerance is nan");
  EXPECT_TRUE(refuses([&] { schur_complement(device(), a, out, {.active = 2}); }, "active (at dimension 2) is 2"));
  EXPECT_TRUE(refuses([&] { haar(device(), {.dim = 2, .count = 2, .group = Group::kUnitary}, Span<double>(out)); },
                      "rotations is real"));
  EXPECT_TRUE(refuses([&] { haar(device(), {.dim = 8192, .count = Index{1} << 46}, Span<double>(out)); },
                      "which no memory holds"));
  EXPECT_TRUE(refuses([&] { allocate_on_device(device(), device().backend() == "cpu" ? 8 : -8); },
                      device().backend() == "cpu" ? "the Device is the CPU" : "bytes is -8"));
}

TEST_P(BatchedCalls, ReportProgressAndStopWhenAsked) {
  set_chunk<double>(device(), 2, 2);
  for (const Memory memory : memories_of(device())) {
    Placed<double> given(device(), memory, random_batch<double>(2, 5)), values(device(), memory, std::vector(5, kNan));
    std::vector<Index> done;
    Index stop = 2;
    const Monitor monitor{[&](const Progress& progress) {
                            EXPECT_EQ(progress.total, 5);
                            done.push_back(progress.done);
                            return progress.done < stop;
                          },
                          {}};
    EXPECT_THROW(logdet(device(), given.batch(2), values.span(), {}, monitor), Cancelled);
    expect_spoilt(values.read(), {0, 0, 1, 1, 1});
    EXPECT_THROW(haar(device(), {.dim = 2, .count = 5}, given.span(), {}, monitor), Cancelled);
    stop = 6;
    haar(device(), {.dim = 2, .count = 5}, given.span(), {}, monitor);
    EXPECT_EQ(done, (std::vector<Index>{0, 2, 0, 2, 0, 2, 4, 5}));
  }
}

// These would hold 2^31 elements or more in one chunk, and a chunk smaller than one matrix would hold none.
TEST_P(BatchedCalls, PlanChunksThatNeitherOverflowNorVanish) {
  const CallerArrays arrays(device(), "test", {});
  device().parts().batch_bytes = Index{1} << 40;
  EXPECT_EQ(arrays.chunk_size(48 * 48, 8), 932'067);
  EXPECT_EQ(arrays.chunk_size(1024 * 1024, 8), 2047);
  device().parts().batch_bytes = 1;
  EXPECT_GE(arrays.chunk_size(8192 * 8192, 16), 1);
}

TEST_P(BatchedCalls, ServeTwoThreadsWithADeviceEach) {
  const Index dim = emulated() ? 4 : 70;
  const std::vector<double> a = random_batch<double>(dim, 3);
  const Outputs<double> expected = run_all(device(), Memory::kHost, a, dim);
  const auto work = [&] {
    Device own = make_device(2);
    for (int round = 0; round < 3; ++round) {
      const Outputs<double> out = run_all(own, memories_of(own).back(), a, dim);
      EXPECT_TRUE(same(out.couplings, expected.couplings, GetParam().exact));
      EXPECT_TRUE(same(out.eigenvalues, expected.eigenvalues, GetParam().exact));
    }
  };
  const std::jthread other(work);
  work();
}

}  // namespace
}  // namespace haarflow::testing
