#include "kernels/cuda/flow/sgemm.hpp"

#include <algorithm>
#include <vector>

#include "kernels/cuda/libraries.hpp"

namespace haarflow::gpu {
namespace {

constexpr Index kTrialSide = 8;

/// cuBLAS splits a product's sum over copies of its result, as far as the workspace allows. Its manual asks for 32 MiB
/// at most, which small matrices have no use for.
Index workspace_bytes(Index batch_floats) {
  constexpr Index kCopies = 64;
  constexpr Index kLeast = Index{256} << 10;
  return std::min(round_up(kCopies * batch_floats * Index{sizeof(float)}, kLeast), Index{32} << 20);
}

cublasOperation_t operation(const Factor& factor) { return factor.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

Sgemm::Sgemm(Card& card, Index batch_floats)
    : card_(card),
      trial_(card, std::vector<float>(2 * kTrialSide * kTrialSide)),
      workspace_(card, workspace_bytes(batch_floats)) {
  const BlasTable& table = blas_table();
  cublasHandle_t handle = nullptr;
  check(table.create(&handle), "cublasCreate");
  handle_.reset(handle);
  check(table.set_stream(handle, card.stream()), "cublasSetStream");  // First, as it drops a workspace.
  check(table.set_workspace(handle, workspace_.data(), workspace_.size()), "cublasSetWorkspace");

  // Whatever cuBLAS sets up at its first product must not fall into a capture.
  const Factor zeros = {trial_.data(), kTrialSide};
  multiply({kTrialSide, kTrialSide, kTrialSide}, zeros, zeros, trial_.data() + trial_.size() / 2, kTrialSide);
}

// cuBLAS is column-major, so it sees each matrix transposed, and forms C^T = B^T A^T.
void Sgemm::multiply(ProductShape shape, Factor a, Factor b, float* c, Index c_stride, float keep) const {
  const float one = 1;
  const auto narrow = [](Index size) { return static_cast<int>(size); };
  card_.make_current();
  check(blas_table().sgemm(handle_.get(), operation(b), operation(a), narrow(shape.cols), narrow(shape.rows),
                           narrow(shape.inner), &one, b.values, narrow(b.stride), a.values, narrow(a.stride), &keep, c,
                           narrow(c_stride)),
        "cublasSgemm");
}

void Sgemm::Destroy::operator()(cublasContext* handle) const noexcept { blas_table().destroy(handle); }

}  // namespace haarflow::gpu
