#pragma once

#include <cstddef>
#include <memory>

#include "kernels/api/buffer.hpp"
#include "kernels/cuda/card.hpp"

struct cublasContext;  // NOLINT(readability-identifier-naming): cuBLAS names it.

namespace haarflow::gpu {

/// C is (rows, cols).
struct ProductShape {
  Index rows;
  Index cols;
  Index inner;
};

/// A row-major matrix on the card, or its transpose.
struct Factor {
  const float* values;
  Index stride;  ///< From row to row, as it is stored.
  bool transposed = false;
};

/// cuBLAS's float32 products on a card's stream, in its default math mode, which has no TF32. The handle has a
/// workspace of its own: so a product allocates nothing, and has the same bits inside a graph and outside.
class Sgemm {
 public:
  /// `batch_floats`, at least 1, is the size of the largest batch to come, and only chooses the workspace's.
  Sgemm(Card& card, Index batch_floats);

  /// Queues C = A B + keep C. With a `keep` of 0, C is not read.
  void multiply(ProductShape shape, Factor a, Factor b, float* c, Index c_stride, float keep = 0) const;

 private:
  struct Destroy {
    void operator()(cublasContext* handle) const noexcept;
  };

  Card& card_;
  std::unique_ptr<cublasContext, Destroy> handle_;
  Buffer<float> trial_;          ///< The matrices of a first product.
  Buffer<std::byte> workspace_;  ///< Released first, which makes the card current and waits for the stream.
};

}  // namespace haarflow::gpu
