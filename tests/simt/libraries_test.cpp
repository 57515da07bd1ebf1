// The stand-ins refuse what the real libraries would.
#include <gmock/gmock.h>

#include "kernels/api/buffer.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/cuda/card.hpp"
#include "kernels/cuda/libraries.hpp"

namespace haarflow::simt {
namespace {

class StandIn : public ::testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  std::unique_ptr<Backend> backend = make_cuda_backend();
  const gpu::Calls<gpu::SolverRoutines<double>, cusolverDnHandle_t> call =
      static_cast<gpu::Card&>(*backend).libraries().solver<double>();
  Buffer<double> a{*backend, std::vector{4.0, 2.0, 2.0, 5.0}};
  Buffer<int> info{*backend, 1};
};

TEST_F(StandIn, RefusesBadSizesAndPointersOfTheWrongKind) {
  int size = 0;
  ASSERT_EQ(call.geqrf_size(call.handle, 2, 2, a.data(), 2, &size), CUSOLVER_STATUS_SUCCESS);
  const Buffer<double> tau(*backend, 2);
  const Buffer<double> workspace(*backend, size);
  const auto geqrf = [&](int stride, int room, int* verdict) {
    return call.geqrf(call.handle, 2, 2, a.data(), stride, tau.data(), workspace.data(), room, verdict);
  };
  int host_info = 0;
  EXPECT_EQ(geqrf(2, size, info.data()), CUSOLVER_STATUS_SUCCESS);
  EXPECT_EQ(geqrf(1, size, info.data()), CUSOLVER_STATUS_INVALID_VALUE);
  EXPECT_EQ(geqrf(2, size - 1, info.data()), CUSOLVER_STATUS_INVALID_VALUE);
  EXPECT_DEATH(geqrf(3, size, info.data()), "A of geqrf is not within memory of the current card");
  EXPECT_DEATH(geqrf(2, size, &host_info), "info of geqrf is not within memory of the current card");
}

TEST_F(StandIn, TrashesTheOtherTriangleOfABatchedCholesky) {
  const Buffer<std::uintptr_t> addresses(*backend, std::vector{reinterpret_cast<std::uintptr_t>(a.data())});
  auto** matrices = reinterpret_cast<double**>(addresses.data());
  gpu::check(call.potrf_batched(call.handle, CUBLAS_FILL_MODE_LOWER, 2, matrices, 2, info.data(), 1), "");
  EXPECT_THAT(a.read(), ::testing::ElementsAre(2, 1, ::testing::IsNan(), 2));
  EXPECT_EQ(info.read()[0], 0);
}

}  // namespace
}  // namespace haarflow::simt
