// The batched operations on the CPU. A thread takes a group from its checks to its outputs while that is in the cache.
#include "kernels/cpu/linalg/linalg.hpp"

#include <algorithm>
#include <deque>

#include "kernels/cpu/linalg/runner.hpp"

namespace haarflow::cpu {
namespace {

/// Few and long, so that two threads seldom fault on one huge page of a fresh output: each would clear its own copy.
constexpr Index kTasksPerThread = 8;

/// Less work, in cells times the side of the matrices, is not worth waking a thread for.
constexpr Index kLeastTaskWork = Index{1} << 16;

/// Of the workspace of a group. Around it, full lanes are no longer twice as fast as LAPACK, and few items are slower.
constexpr Index kMostLaneBytes = Index{3} << 20;

/// A single matrix would pay for all lanes, which beyond this costs several times what LAPACK does.
constexpr Index kLongestLoneSide = 64;

class Linalg final : public LinalgKernels {
 public:
  Linalg(Backend& backend, const Context& context) : context_(context) {
    for (int worker = 0; worker < context.pool.size(); ++worker) workspaces_.emplace_back(backend);
  }

  // Which runner, and so the bits of a result, depends on neither the threads nor the chunks.
  void run(ScalarType type, const linalg::Program& program, const linalg::Batch& batch) override {
    const LaneRunner& runner = context_.code.linalg;
    const Index cells = program.cells + spare_cells(program);
    const bool in_lanes = !context_.force_blas && runner.vector_bytes > 0 &&
                          (batch.total != 1 || program.length <= kLongestLoneSide) &&
                          cells * type.parts() * runner.vector_bytes <= kMostLaneBytes;
    const Index lanes = in_lanes ? runner.vector_bytes / type.real_bytes() : 1;
    const Index least = ceil_div(kLeastTaskWork, cells * (program.side + 1));
    const Index share = ceil_div(batch.count, context_.pool.size() == 1 ? 1 : kTasksPerThread * context_.pool.size());
    const Index items = round_up(std::max(least, share), lanes);
    context_.pool.parallel_for(ceil_div(batch.count, items), [&](Index task, int worker) {
      (in_lanes ? runner.run
                : run_with_lapack)({type, program, batch, task * items, std::min(batch.count, (task + 1) * items),
                                    workspaces_[worker].take<std::byte>(cells * lanes * type.bytes())});
    });
  }

  void normals(std::uint64_t seed, RotationRange range, Index count, Index blocks, double* out) override {
    const Index lanes = context_.code.lanes;
    const Index items = round_up(ceil_div(count, kTasksPerThread * context_.pool.size()), lanes);
    context_.pool.parallel_for(ceil_div(count, items), [&](Index task, int /*worker*/) {
      for (Index first = task * items; first < std::min(count, (task + 1) * items); first += lanes) {
        std::array<StreamId, kMaxWidth> ids{};
        const Index size = std::min(lanes, count - first);
        for (Index i = 0; i < size; ++i) ids[i] = range.id(first + i);
        context_.code.normals(seed, std::span(ids).first(size), blocks, out + 2 * first * blocks);
      }
    });
  }

  void narrow(const double* from, Index size, float* to) override {
    constexpr Index kPart = Index{1} << 19;
    context_.pool.parallel_for(ceil_div(size, kPart), [&](Index task, int /*worker*/) {
      std::copy(from + task * kPart, from + std::min(size, (task + 1) * kPart), to + task * kPart);
    });
  }

 private:
  const Context& context_;
  std::deque<Scratch> workspaces_;  ///< Of each worker.
};

}  // namespace

std::unique_ptr<LinalgKernels> make_linalg(Backend& backend, const Context& context) {
  return std::make_unique<Linalg>(backend, context);
}

}  // namespace haarflow::cpu
