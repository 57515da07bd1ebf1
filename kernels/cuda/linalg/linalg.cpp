// The batched operations on a card: one kernel for small matrices, and cuBLAS and cuSOLVER between kernels for large.
#include "kernels/cuda/linalg/linalg.hpp"

#include <algorithm>
#include <bit>

#include "kernels/cuda/libraries.hpp"
#include "kernels/cuda/linalg/haar.hpp"
#include "kernels/cuda/linalg/library_batch.hpp"
#include "kernels/cuda/status.hpp"

namespace haarflow::gpu {
namespace {

/// What LibrarySteps keeps from call to call.
struct LibraryScratch {
  explicit LibraryScratch(Card& card) : work(card), said(card), addresses(card) {}
  Scratch work, said, addresses;
};

/// The steps that the libraries have, on their type V.
template <class V, class Real>
class LibrarySteps {
  using Block = linalg::Block;

 public:
  LibrarySteps(Card& card, const ItemWorkspaces& items, LibraryScratch& scratch)
      : card_(card), items_(items), count_(static_cast<int>(items.count)), scratch_(scratch) {}

  void run(const linalg::Multiply& step) const {
    const auto blas = card_.libraries().blas<V>();
    const auto [c, a, b, subtracts] = step;
    const V alpha = number(subtracts != 0 ? -1 : 1), beta = number(subtracts);
    check(
        blas.gemm_batched(blas.handle, operation(a), operation(b), c.rows, c.cols, a.cols, &alpha, at(a), a.leading(),
                          items_.cells, at(b), b.leading(), items_.cells, &beta, at(c), c.right, items_.cells, count_),
        "gemmStridedBatched");
  }

  void run(const linalg::Substitute& step) const {
    const auto blas = card_.libraries().blas<V>();
    const auto [t, b, part, has_unit_diagonal] = step;
    const V one = number(1);
    constexpr int kMostColumns = 1 << 18;  // CUDA 12.0 fails above 524,280.
    for (int first = 0; first < b.cols; first += kMostColumns) {
      const Block some = b.part(0, first, b.rows, std::min(kMostColumns, b.cols - first));
      V** const lists = addresses({t, some});
      check(blas.trsm_batched(blas.handle, CUBLAS_SIDE_LEFT,
                              (part == linalg::Part::kLower) != t.is_transposed() ? kLower : CUBLAS_FILL_MODE_UPPER,
                              operation(t), has_unit_diagonal != 0 ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, some.rows,
                              some.cols, &one, lists, t.leading(), lists + count_, b.right, count_),
            "trsmBatched");
    }
  }

  void run(const linalg::Cholesky& step) const {
    const auto solver = card_.libraries().solver<V>();
    const Block a = step.a;
    int* const info = scratch_.said.take<int>(count_);
    if (a.rows <= kLargestBatchedCholesky) {
      check(solver.potrf_batched(solver.handle, kLower, a.rows, addresses({a}), a.right, info, count_), "potrfBatched");
    } else {
      const auto [work, size] = workspace("potrf_bufferSize", solver.potrf_size, kLower, a.rows, at(a), a.right);
      for (int n = 0; n < count_; ++n)
        check(solver.potrf(solver.handle, kLower, a.rows, at(a, n), a.right, work, size, info + n), "potrf");
    }
    settle(card_, items_, step, info);
  }

  void run(const linalg::Eliminate& step) const {
    const auto solver = card_.libraries().solver<V>();
    const Block a = step.a;
    V* const work = workspace("getrf_bufferSize", solver.getrf_size, a.rows, a.cols, at(a), a.right).first;
    int* const info = scratch_.said.take<int>(1 + items_.count * a.rows);  // U's diagonal tells the same.
    for (int n = 0; n < count_; ++n)
      check(solver.getrf(solver.handle, a.rows, a.cols, at(a, n), a.right, work, info + 1 + n * a.rows, info), "getrf");
    settle(card_, items_, step, info + 1);
  }

  void run(const linalg::Qr& step) const {
    const auto solver = card_.libraries().solver<V>();
    const auto [a, tau] = step;
    const auto [work, size] = workspace("geqrf_bufferSize", solver.geqrf_size, a.rows, a.cols, at(a), a.right);
    int* const info = scratch_.said.take<int>(1);
    for (int n = 0; n < count_; ++n)
      check(solver.geqrf(solver.handle, a.rows, a.cols, at(a, n), a.right, at(tau, n), work, size, info), "geqrf");
  }

  void run(const linalg::FormQ& step) const {
    const auto solver = card_.libraries().solver<V>();
    const auto [a, tau] = step;
    const auto [work, size] =
        workspace("orgqr_bufferSize", solver.orgqr_size, a.rows, a.cols, tau.rows, at(a), a.right, at(tau));
    int* const info = scratch_.said.take<int>(1);
    for (int n = 0; n < count_; ++n)
      check(solver.orgqr(solver.handle, a.rows, a.cols, tau.rows, at(a, n), a.right, at(tau, n), work, size, info),
            "orgqr");
  }

  void run(const linalg::Eigh& step) const {
    const auto solver = card_.libraries().solver<V>();
    const Block a = step.a;
    const cusolverEigMode_t job = step.has_vectors != 0 ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    const auto [work, size] =
        workspace("syevd_bufferSize", solver.syevd_size, job, kLower, a.rows, at(a), a.right, at(step.values));
    int* const info = scratch_.said.take<int>(count_);
    for (int n = 0; n < count_; ++n) {
      check(
          solver.syevd(solver.handle, job, kLower, a.rows, at(a, n), a.right, at(step.values, n), work, size, info + n),
          "syevd");
    }
    settle(card_, items_, step, info);
  }

  void run(const linalg::Svd& step) const {
    const auto solver = card_.libraries().solver<V>();
    const Block a = step.a;
    const signed char job = step.has_vectors == 0 ? 'N' : step.u.cols > a.cols ? 'A' : 'S';
    int size = 0;
    check(solver.gesvd_size(solver.handle, a.rows, a.cols, &size), "gesvd_bufferSize");
    // U takes A's place, so A is copied behind the workspace.
    const Index cells = Index{a.cols} * a.right;
    V* const work = scratch_.work.take<V>(size + cells);
    int* const info = scratch_.said.take<int>(count_);
    for (int n = 0; n < count_; ++n) {
      check(cudaMemcpyAsync(work + size, at(a, n), cells * sizeof(V), cudaMemcpyDeviceToDevice, card_.stream()),
            "copy a matrix");
      check(solver.gesvd(solver.handle, job, job, a.rows, a.cols, work + size, a.right, at(step.values, n),
                         at(step.u, n), a.right, at(step.vh, n), std::max(step.vh.right, a.cols), work, size,
                         at(step.real_work, n), info + n),
            "gesvd");
    }
    settle(card_, items_, step, info);
  }

 private:
  static constexpr cublasFillMode_t kLower = CUBLAS_FILL_MODE_LOWER;

  static V number(int value) {
    V result = {};
    reinterpret_cast<Real&>(result) = static_cast<Real>(value);
    return result;
  }
  static cublasOperation_t operation(Block a) {
    return !a.is_transposed()                                 ? CUBLAS_OP_N
           : a.is_conjugated != 0 && !std::is_same_v<V, Real> ? CUBLAS_OP_C
                                                              : CUBLAS_OP_T;
  }

  V* cell(int offset, int item) const { return reinterpret_cast<V*>(items_.memory) + item * items_.cells + offset; }
  V* at(Block a, int item = 0) const { return cell(a.offset, item); }
  Real* at(linalg::Reals x, int item = 0) const { return reinterpret_cast<Real*>(cell(x.offset, item)); }

  /// A list for each block, one after another.
  V** addresses(std::initializer_list<Block> blocks) const {
    auto* const lists = scratch_.addresses.take<std::uintptr_t>(std::ssize(blocks) * count_);
    for (Index place = 0; const Block block : blocks) list_addresses(card_, items_, block, lists + place++ * count_);
    return reinterpret_cast<V**>(lists);
  }

  template <class Query, class... Arguments>
  std::pair<V*, int> workspace(std::string_view name, Query query, Arguments... arguments) const {
    int size = 0;
    check(query(card_.libraries().solver<V>().handle, arguments..., &size), name);
    return {scratch_.work.take<V>(std::max(size, 1)), size};
  }

  Card& card_;
  const ItemWorkspaces& items_;
  int count_;
  LibraryScratch& scratch_;
};

class Linalg final : public LinalgKernels {
 public:
  explicit Linalg(Card& card) : card_(card), workspaces_(card), scratch_(card) {}

  // Which path depends on nothing but the program and the card, so neither do the bits of a result.
  void run(ScalarType type, const linalg::Program& program, const linalg::Batch& batch) override {
    ItemWorkspaces items = {type, nullptr, program.cells, 0, batch.count};
    const TeamShape shape = shape_for(program, items);
    const bool is_own =
        !card_.is_plain() && card_.fits_on_chip(0) && program.side <= kLargestOwn && program.cells <= kMostOwnCells;
    if (is_own && card_.fits_on_chip(shared_bytes_of(shape, items)))
      return run_steps(card_, shape, items, program, batch, 0, program.size);

    // Batched routines may put the batch on a grid's y or z, which end at 65,535.
    const Index capacity =
        std::clamp<Index>(kWorkspaceBytes / (items.cells * type.bytes()), 1, std::min<Index>(batch.count, 1 << 15));
    items.memory = workspaces_.take<std::byte>(capacity * items.cells * type.bytes());
    for (; items.first < batch.count; items.first += capacity) {
      items.count = std::min(capacity, batch.count - items.first);
      is_own ? run_steps(card_, {1, shape.workers}, items, program, batch, 0, program.size)
             : run_with_libraries(items, program, batch);
    }
  }

  void normals(std::uint64_t seed, RotationRange range, Index count, Index blocks, double* out) override {
    queue_normals(card_, seed, range, count, blocks, out);
  }
  void narrow(const double* from, Index size, float* to) override { queue_narrowing(card_, from, size, to); }

 private:
  static constexpr int kLargestOwn = 128;
  static constexpr int kMostOwnCells = 1 << 17;
  static constexpr Index kWorkspaceBytes = Index{256} << 20;
  static constexpr int kWarpThreads = 32;

  /// A thread for each of the tiniest matrices, and else one for each column; as many items as leave a multiprocessor
  /// room for several blocks.
  static TeamShape shape_for(const linalg::Program& program, const ItemWorkspaces& items) {
    constexpr int kThreads = 64;
    constexpr Index kSharedBytes = 32 << 10;
    const int workers =
        program.side <= 4 ? 1 : static_cast<int>(std::bit_ceil<unsigned>(std::min(program.side, kLargestOwn)));
    TeamShape shape = {std::max(kThreads / workers, 1), workers};
    while (shape.lanes > 1 && shared_bytes_of(shape, items) > kSharedBytes) shape.lanes /= 2;
    shape.workers = std::max(workers, kWarpThreads / shape.lanes);
    return shape;
  }

  void run_with_libraries(const ItemWorkspaces& items, const linalg::Program& program, const linalg::Batch& batch) {
    const TeamShape shape = {1,
                             std::clamp(static_cast<int>(std::bit_ceil<unsigned>(program.length)), kWarpThreads, 256)};
    int done = 0;
    for (int place = 0; place < program.size; ++place) {
      program.steps[place].visit([&]<class Kind>(const Kind& step) {
        if constexpr (linalg::LibraryStep<Kind>) {
          if (done < place) run_steps(card_, shape, items, program, batch, done, place);
          items.type.dispatch([&]<class Real>(Real /*real*/, auto is_complex) {
            LibrarySteps<VendorOf<Real, decltype(is_complex)::value>, Real>(card_, items, scratch_).run(step);
          });
          done = place + 1;
        }
      });
    }
    run_steps(card_, shape, items, program, batch, done, program.size);
  }

  Card& card_;
  Scratch workspaces_;
  LibraryScratch scratch_;
};

}  // namespace

std::unique_ptr<LinalgKernels> make_linalg(Card& card) { return std::make_unique<Linalg>(card); }

}  // namespace haarflow::gpu
