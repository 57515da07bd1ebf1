// The CPU back end. Its stream is the calling thread: every call is complete when it returns.
#include <cstring>
#include <numeric>
#include <string_view>

#include "kernels/api/factories.hpp"
#include "kernels/api/host_resources.hpp"
#include "kernels/cpu/flow/flow.hpp"
#include "kernels/cpu/linalg/linalg.hpp"
#include "kernels/cpu/memory.hpp"
#include "kernels/cpu/vi/vi.hpp"
#include "kernels/cpu/whitening/chunk.hpp"
#include "kernels/cpu/whitening/reducer.hpp"

namespace haarflow::cpu {
namespace {

template <class T>
bool has_finite_triangle(const T* matrix, Index dim) {
  for (Index i = 0; i < dim; ++i) {
    if (!std::all_of(matrix + i * dim, matrix + i * dim + i + 1, [](T x) { return is_finite(x); })) return false;
  }
  return true;
}

template <class T>
class Whitening final : public WhiteningKernels<T> {
 public:
  explicit Whitening(const Context& context) : context_(context), workers_(context) {}

  void haar(const HaarArgs<T>& args) override { workers(args.dim).haar(args); }

  void cholesky(const CholeskyArgs<T>& args) override {
    workers(args.dim).for_each_group(args.count, [&](Engine<T>& engine, int /*worker*/, Index first, Index count) {
      const Index size = args.dim * args.dim;
      for (Index item = first; item < first + count; ++item) {
        args.status.data[item] =
            has_finite_triangle(args.matrices.data + item * size, args.dim) ? kFactored : kNonFinite;
      }
      engine.cholesky({.dim = args.dim,
                       .count = count,
                       .matrices = args.matrices.part(first * size, count * size),
                       .factors = args.factors.empty() ? args.factors : args.factors.part(first * size, count * size),
                       .log_det = args.log_det.part(first, count),
                       .status = args.status.part(first, count)});
    });
  }

  void eigenvalues(const EigenvaluesArgs<T>& args) override {
    workers(args.dim).for_each_group(args.count, [&](Engine<T>& engine, int /*worker*/, Index first, Index count) {
      engine.eigenvalues(args, first, count);
    });
  }

  void bounds(const BoundsArgs& args) override {
    const BoundsPlan plan = make_bounds_plan(args.dim, args.active);
    workers(args.dim).for_each_group(args.count, [&](Engine<T>& engine, int /*worker*/, Index first, Index count) {
      GroupBounds group;
      engine.bounds(plan, args.spectra.data + first * args.dim, std::span(args.s.data + first, count), group.members);
      group.write(count, args.bounds.data + first, args.count);
    });
  }

  std::unique_ptr<Reducer> make_reducer(const ReducerShape& shape) override {
    return cpu::make_reducer(context_, shape);
  }

  double step_flop(const SweepShape& shape) const override { return flop_of_step<T>(shape.dim, true); }
  ChunkShape preferred_chunk(const SweepShape& shape) const override {
    return cpu::preferred_chunk<T>(context_, shape);
  }
  Index chunk_bytes(const SweepShape& shape, ChunkShape capacity) const override {
    return cpu::chunk_bytes<T>(context_, shape, capacity);
  }
  std::unique_ptr<TrajectoryChunk<T>> make_chunk(const SweepProblem<T>& problem, ChunkShape capacity) override {
    return cpu::make_chunk(context_, problem, capacity);
  }

  KeptWorkers<T>& kept_workers() { return workers_; }

 private:
  Workers<T>& workers(Index dim) { return workers_.of_size(dim); }

  const Context& context_;
  KeptWorkers<T> workers_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Context& context) : context_(context), real_(context_), complex_(context_) {}

  std::string id() const override { return "cpu"; }
  std::string name() const override { return processor_name() + " (" + context_.code.name + ")"; }

  Index free_memory() const override { return free_host_memory(); }
  void* allocate(Index bytes) override { return allocate_aligned(bytes); }
  void release(void* memory) noexcept override { std::free(memory); }
  void* allocate_staging(Index bytes) override { return allocate(bytes); }
  void release_staging(void* memory) noexcept override { release(memory); }
  void copy_in(void* to, const void* from, Index bytes) override { std::memcpy(to, from, bytes); }
  void copy_out(void* to, const void* from, Index bytes) override { std::memcpy(to, from, bytes); }
  void wait() override {}

  bool shares_host_memory() const override { return true; }
  std::string owner(const void* /*address*/) const override { return "cpu"; }
  void wait_for(void* /*stream*/) override { refuse(); }
  void signal(void* /*stream*/) override { refuse(); }
  std::shared_ptr<void> allocate_shared(Index /*bytes*/) override { refuse(); }
  Index batch_bytes() const override { return (Index{48} << 20) * context_.pool.size(); }

  double multiply_add(Index rounds) override {
    constexpr Index kTasksPerThread = 8;  // A thread that starts late then leaves no core idle for long.
    std::vector<double> done(kTasksPerThread * context_.pool.size());
    context_.pool.parallel_for(std::ssize(done),
                               [&](Index task, int /*worker*/) { done[task] = context_.code.multiply_add(rounds, 1); });
    return 2 * std::reduce(done.begin(), done.end());
  }

  std::unique_ptr<FlowKernels> make_flow(const FlowShape& shape) override { return cpu::make_flow(context_, shape); }

  std::unique_ptr<ViBatch> make_vi(const ViProblem& problem) override { return cpu::make_vi(*this, context_, problem); }

  LinalgKernels& linalg() override { return *linalg_; }

  bool fall_back() override {
    const VectorCode plainest = vector_codes().back();
    if (context_.force_blas && std::string_view(context_.code.name) == plainest.name) return false;
    context_.code = plainest;
    context_.force_blas = true;
    real_.kept_workers().forget();
    complex_.kept_workers().forget();
    return true;
  }

 private:
  [[noreturn]] static void refuse() {
    throw InvalidArgument("the Device is the CPU, which has no device memory; make one with the back end \"cuda\"");
  }

  WhiteningKernels<double>& real_whitening() override { return real_; }
  WhiteningKernels<Complex>& complex_whitening() override { return complex_; }

  Context context_;
  Whitening<double> real_;
  Whitening<Complex> complex_;
  std::unique_ptr<LinalgKernels> linalg_ = make_linalg(*this, context_);
};

}  // namespace
}  // namespace haarflow::cpu

namespace haarflow {

std::vector<std::string> cpu_instruction_sets() {
  std::vector<std::string> names;
  for (const cpu::VectorCode& code : cpu::vector_codes()) names.emplace_back(code.name);
  return names;
}

std::unique_ptr<Backend> make_cpu_backend(ThreadPool& pool, const CpuOptions& options) {
  for (const cpu::VectorCode& code : cpu::vector_codes()) {
    if (options.instruction_set.empty() || options.instruction_set == code.name) {
      return std::make_unique<cpu::CpuBackend>(cpu::Context{pool, code, options.force_blas});
    }
  }
  throw RuntimeFailure("this processor does not run the instruction set " + options.instruction_set);
}

}  // namespace haarflow
