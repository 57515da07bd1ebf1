#include "kernels/cuda/flow/sgemm.hpp"

#include <vector>

#include "kernels/cuda/libraries.hpp"

namespace haarflow::gpu {
namespace {

constexpr Index kTrialSide = 8;

/// What cuBLAS's manual asks for: 32 MiB from Hopper on, and 4 before. Small matrices have no use for the difference.
Index workspace_bytes(const Card& card, Index dim) {
  return (card.properties().major >= 9 && dim >= 256 ? 32 : 4) << 20;
}

cublasOperation_t operation(const Factor& factor) { return factor.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

Sgemm::Sgemm(Card& card, Index dim)
    : card_(card),
      trial_(card, std::vector<float>(2 * kTrialSide * kTrialSide)),
      workspace_(card, workspace_bytes(card, dim)) {
  const LibraryTable& table = library_table();
  cublasHandle_t handle = nullptr;
  check(table.create_blas(&handle), "cublasCreate");
  handle_.reset(handle);
  check(table.set_blas_stream(handle, card.stream()), "cublasSetStream");  // First, as it drops a workspace.
  check(table.set_blas_workspace(handle, workspace_.data(), workspace_.size()), "cublasSetWorkspace");

  // Whatever cuBLAS sets up at its first product must not fall into a capture.
  const Factor zeros = {trial_.data(), kTrialSide};
  multiply({kTrialSide, kTrialSide, kTrialSide}, zeros, zeros, trial_.data() + trial_.size() / 2, kTrialSide);
}

// cuBLAS is column-major, so it sees each matrix transposed, and forms C^T = B^T A^T.
void Sgemm::multiply(ProductShape shape, Factor a, Factor b, float* c, Index c_stride, float keep) const {
  const float one = 1;
  const auto narrow = [](Index size) { return static_cast<int>(size); };
  card_.make_current();
  check(library_table().sgemm(handle_.get(), operation(b), operation(a), narrow(shape.cols), narrow(shape.rows),
                              narrow(shape.inner), &one, b.values, narrow(b.stride), a.values, narrow(a.stride), &keep,
                              c, narrow(c_stride)),
        "cublasSgemm");
}

void Sgemm::Destroy::operator()(cublasContext* handle) const noexcept { library_table().destroy_blas(handle); }

}  // namespace haarflow::gpu
