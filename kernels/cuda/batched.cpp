// The batched operations on a card: the sweep's Cholesky or eigenvalues, then finish_batch(). And the caller's memory
// and streams, which belong to the card's primary context like ours, whatever copy of the runtime made them.
#include "kernels/cuda/batched.hpp"

#include "kernels/cuda/status.hpp"

namespace haarflow::gpu {
namespace {

constexpr Index kChunkBytes = Index{256} << 20;

/// It runs wherever the last owner lets go, so it leaves that thread's current card as it was.
struct FreeOnCard {
  int ordinal;

  void operator()(void* memory) const noexcept {
    int current = ordinal;
    bool fine = cudaGetDevice(&current) == cudaSuccess;
    fine &= cudaSetDevice(ordinal) == cudaSuccess;
    fine &= cudaDeviceSynchronize() == cudaSuccess;  // Any stream may still use it.
    fine &= cudaFree(memory) == cudaSuccess;
    fine &= cudaSetDevice(current) == cudaSuccess;
    if (!fine) forget_last_error();
  }
};

class Batched final : public BatchedKernels {
 public:
  explicit Batched(Card& card) : BatchedKernels(card, kChunkBytes), card_(card), factors_(card), log_det_(card) {}
  Batched(const Batched&) = delete;
  Batched& operator=(const Batched&) = delete;
  ~Batched() override {
    if (event_ != nullptr && cudaEventDestroy(event_) != cudaSuccess) forget_last_error();
  }

  void run(const BatchArgs<double>& args) override {
    if (args.is_step()) return queue_step(card_, args, factors_);
    queue(args);
  }
  void run(const BatchArgs<Complex>& args) override { queue(args); }

  bool shares_host_memory() const override { return false; }

  std::string owner(const void* address) const override {
    card_.make_current();
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, address), "find out where an array lies");
    if (attributes.type == cudaMemoryTypeManaged) return "";
    return attributes.type == cudaMemoryTypeDevice ? "cuda:" + std::to_string(attributes.device) : "cpu";
  }

  void follow(void* stream) override {
    cudaEvent_t mark = event();
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaError_t status = cudaStreamIsCapturing(static_cast<cudaStream_t>(stream), &capture);
    if (capture != cudaStreamCaptureStatusNone) {  // The graph would outlive the scratch memory that it names.
      throw InvalidArgument("stream is being captured into a CUDA graph; make this call outside the capture");
    }
    if (status == cudaSuccess) status = cudaEventRecord(mark, static_cast<cudaStream_t>(stream));
    if (status == cudaErrorInvalidResourceHandle) {
      forget_last_error();
      throw InvalidArgument("stream is not a stream of " + card_.id() + "; pass one that was made on that card");
    }
    check(status, "mark the caller's stream");
    check(cudaStreamWaitEvent(card_.stream(), event_, 0), "wait for the caller's stream");
  }

  // A wait keeps the event's state as it was then, so one event serves both ways.
  void precede(void* stream) override {
    check(cudaEventRecord(event(), card_.stream()), "mark the end of the work");
    check(cudaStreamWaitEvent(static_cast<cudaStream_t>(stream), event_, 0), "make the caller's stream wait");
  }

  std::shared_ptr<void> allocate_shared(Index bytes) override {
    return {card_.allocate(bytes), FreeOnCard{card_.properties().ordinal}};
  }

 private:
  /// With the card made current, which also says whose default streams are meant.
  cudaEvent_t event() {
    card_.make_current();
    if (event_ == nullptr) check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "create a CUDA event");
    return event_;
  }

  template <class T>
  void queue(const BatchArgs<T>& args) {
    const View<const T> matrices{args.matrices, args.count * args.dim * args.dim};
    T* factors = args.derives_from_factors() ? factors_.take<T>(matrices.size) : args.results;
    if (args.operation == BatchOperation::kEigenvalues) {
      card_.whitening<T>().eigenvalues({args.dim, args.count, matrices, {args.values, args.count * args.dim}});
    } else {
      const bool only_log_det = args.operation == BatchOperation::kLogDet;
      card_.whitening<T>().cholesky(
          {.dim = args.dim,
           .count = args.count,
           .matrices = matrices,
           .factors = {factors, only_log_det ? 0 : matrices.size},
           .log_det = {only_log_det ? args.values : log_det_.take<double>(args.count), args.count},
           .status = {args.status, args.count}});
    }
    finish_batch(card_, args, factors);
  }

  Card& card_;
  Scratch factors_;
  Scratch log_det_;
  cudaEvent_t event_ = nullptr;
};

}  // namespace

std::unique_ptr<BatchedKernels> make_batched(Card& card) { return std::make_unique<Batched>(card); }

}  // namespace haarflow::gpu
