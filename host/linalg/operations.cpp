// The operations on batches of matrices: their checks, and one driver that takes any of them through chunks.
#include "host/core/first_use.hpp"
#include "host/linalg/arrays.hpp"
#include "kernels/common/linalg.hpp"

namespace haarflow {
namespace {

static_assert(kStatusGood == kFactored && kStatusNonFinite == kNonFinite && kStatusNotHermitian == kNotHermitian &&
              kStatusNotTriangular == kNotTriangular);

/// What an operation's kernel is given.
template <class T>
struct Chunk {
  Backend& backend;
  Batch<T> input;
  Index active;
  std::vector<double*> outputs;  ///< In the order of Call::output().
  bool is_trial = false;         ///< Of check_first_use().

  LinalgKernels<T>& linalg() const { return backend.linalg<T>(); }
  T* output(int place = 0) const { return reinterpret_cast<T*>(outputs[place]); }
};

/// It lies among the singular values of the trial matrices.
constexpr double kTrialParameter = 1.25;

/// An output's shape for one item.
enum class Shape { kScalar, kVector, kMatrix, kActiveBlock };
/// Hermitian matrices, named `a`; or factors, named `c`, which may be 1 x 1.
enum class Input { kHermitian, kFactor };

/// One call of an operation: its checks, and its way through chunks. `Given` is the caller's scalar type.
template <class Given>
class Call {
  using T = std::conditional_t<std::is_same_v<Given, double>, double, Complex>;

 public:
  using Kernel = std::function<void(const Chunk<T>&)>;

  Call(Device& device, std::string_view function, MatrixBatch<Given> a, const BatchOptions& options,
       Input kind = Input::kHermitian)
      : device_(device_for(device, a.values.memory)),
        function_(function),
        kind_(kind),
        arrays_(device_, function, options.stream),
        active_(options.active.value_or(a.dim / 2)) {
    const std::string_view name = kind == Input::kFactor ? "c" : "a";
    if (kind == Input::kHermitian || a.dim > kMaxDim) check_dim(a.dim, function);
    if (a.dim < 1) arrays_.refuse("the dimension is {}, but must be at least 1", a.dim);
    if (a.values.size < 0 || a.values.size % (a.dim * a.dim) != 0) {
      arrays_.refuse("{0} has {1} elements, which is no whole number of {2} x {2} matrices", name, a.values.size,
                     a.dim);
    }
    if (!(options.tolerance >= 0)) arrays_.refuse("⟨tolerance⟩ is {}, but must be at least 0", options.tolerance);
    if (kind == Input::kHermitian)
      check_range(active_, 1, a.dim - 1, fmt::format("{}: active (at dimension {})", function, a.dim));
    all_ = {a.dim, a.values.size / (a.dim * a.dim), options.tolerance, reinterpret_cast<const T*>(a.values.data)};
    arrays_.add(name, a.values, {all_.count, a.dim, a.dim});
    if (options.status) arrays_.add("status", *options.status, {all_.count});
    if (options.status) all_.status = options.status->data;
  }

  /// `wanted` says what `is_valid` means.
  Call& parameter(std::string_view name, double value, bool is_valid, std::string_view wanted) {
    if (!is_valid || !is_finite(value)) arrays_.refuse("{} is {}, but must be finite and {}", name, value, wanted);
    return *this;
  }

  template <class Value>
  Call& output(std::string_view name, Span<Value> array, Shape shape) {
    const Index side = shape == Shape::kActiveBlock ? active_ : all_.dim;
    if (shape == Shape::kScalar) arrays_.add(name, array, {all_.count});
    if (shape == Shape::kVector) arrays_.add(name, array, {all_.count, side});
    if (shape > Shape::kVector) arrays_.add(name, array, {all_.count, side, side});
    outputs_.push_back({reinterpret_cast<double*>(array.data), shape, std::is_same_v<Value, double> ? 1U : 2U});
    return *this;
  }

  void run(const Monitor& monitor, const Kernel& kernel) {
    arrays_.in_order([&] {
      if (is_card(device_.parts())) {
        const std::string kernels = fmt::format("{} of {} matrices of dimension {} with {} active", function_,
                                                kIsComplex<T> ? "complex" : "real", all_.dim, active_);
        check_first_use(
            device_.parts(), kernels, [&](Backend& backend) { return try_kernel(backend, kernel); }, monitor);
      }
      run_chunks(kernel, monitor);
    });
    if (bad_items_ == 0) return;
    const std::string others = bad_items_ > 1 ? fmt::format(" ({} of {} are bad)", bad_items_, all_.count) : "";
    arrays_.refuse("item {} {}{}", first_bad_, describe_status(first_status_), others);
  }

 private:
  struct Result {
    double* data;
    Shape shape;
    Index parts;  ///< Doubles in an element.

    Index doubles(Index dim, Index active) const {
      return parts * std::array{Index{1}, dim, dim * dim, active * active}[static_cast<int>(shape)];
    }
  };

  /// On trial matrices, and on one more that is not finite if they are small.
  std::vector<Reading> try_kernel(Backend& backend, const Kernel& kernel) const {
    const Index dim = trial_dim(all_.dim);
    std::vector<T> matrices = trial_matrices<T>(dim);
    for (Index at = 0; kind_ == Input::kFactor && at < std::ssize(matrices); ++at) {
      if (at % dim > at / dim % dim) matrices[at] = T(0);
    }
    if (trial_count(dim) > 1) matrices.resize(matrices.size() + dim * dim, T(kNaN));
    const Buffer<T> given(backend, matrices);
    const Buffer<std::int32_t> status(backend, given.size() / (dim * dim));
    Chunk<T> chunk = {backend,
                      {dim, status.size(), 1e-10, given.data(), status.data()},
                      std::max<Index>(active_ * dim / all_.dim, 1),
                      {},
                      true};
    std::list<Buffer<double>> results;
    for (const Result& result : outputs_)
      chunk.outputs.push_back(results.emplace_back(backend, status.size() * result.doubles(dim, chunk.active)).data());
    kernel(chunk);
    std::vector<Reading> readings = {{doubles_of(status.read())}};
    for (const Buffer<double>& result : results) readings.push_back({result.read(), 1e-9});
    return readings;
  }

  /// Arrays on the host go through the card's staging memory, and so does a status that the caller does not keep.
  void run_chunks(const Kernel& kernel, const Monitor& monitor) {
    Backend& backend = *device_.parts().backend;
    const Index capacity = std::min(all_.count, arrays_.chunk_size(all_.dim, sizeof(T)));
    const bool is_staged = arrays_.are_staged();
    const Index input_doubles = all_.size() * kParts<T>;
    Index doubles = input_doubles;
    for (const Result& result : outputs_) doubles += result.doubles(all_.dim, active_);
    doubles *= is_staged ? capacity : 0;
    double* const staging =
        is_staged || all_.status == nullptr ? arrays_.staging<double>(doubles + (capacity + 1) / 2) : nullptr;

    for (Index first = 0; first < all_.count; first += capacity) {
      report(monitor, {"matrices", first, all_.count});
      const Index count = std::min(capacity, all_.count - first);
      std::int32_t* const status =
          staging != nullptr ? reinterpret_cast<std::int32_t*>(staging + doubles) : all_.status + first;
      Chunk<T> chunk = {
          backend,
          {all_.dim, count, all_.tolerance, is_staged ? reinterpret_cast<T*>(staging) : all_.matrix(first), status},
          active_,
          {}};
      Index taken = capacity * input_doubles;
      for (const Result& result : outputs_) {
        const Index each = result.doubles(all_.dim, active_);
        chunk.outputs.push_back(is_staged ? staging + std::exchange(taken, taken + capacity * each)
                                          : result.data + first * each);
      }
      if (is_staged) backend.copy_in(staging, all_.matrix(first), count * input_doubles * kDouble);
      kernel(chunk);
      for (std::size_t place = 0; is_staged && place < outputs_.size(); ++place) {
        const Index each = outputs_[place].doubles(all_.dim, active_);
        backend.copy_out(outputs_[place].data + first * each, chunk.outputs[place], count * each * kDouble);
      }
      if (staging != nullptr) fetch_status(backend, status, first, count);
    }
    report(monitor, {"matrices", all_.count, all_.count});
  }

  void fetch_status(Backend& backend, const std::int32_t* status, Index first, Index count) {
    status_.resize(all_.status == nullptr ? count : 0);
    backend.copy_out(all_.status == nullptr ? status_.data() : all_.status + first, status,
                     count * Index{sizeof *status});
    backend.wait();
    for (Index i = 0; i < std::ssize(status_); ++i) {
      if (status_[i] == kStatusGood || bad_items_++ > 0) continue;
      first_bad_ = first + i;
      first_status_ = status_[i];
    }
  }

  static constexpr Index kDouble = sizeof(double);

  Device& device_;
  std::string_view function_;
  Input kind_;
  CallerArrays arrays_;
  Index active_;
  Batch<T> all_;
  std::vector<Result> outputs_;
  std::vector<std::int32_t> status_;  ///< Of a chunk, if the caller keeps none.
  Index bad_items_ = 0;
  Index first_bad_ = 0;
  std::int32_t first_status_ = kStatusGood;
};

}  // namespace

std::string describe_status(std::int32_t status) {
  if (status > 0) return fmt::format("is not positive definite: pivot {} is not positive", status);
  if (status == kStatusGood) return "is good";
  if (status == kStatusNonFinite) return "is not finite: it holds NaN or an infinity";
  if (status == kStatusNotHermitian) return "is not Hermitian (symmetric): its triangles differ beyond the tolerance";
  if (status == kStatusNotTriangular) return "is not lower triangular: set the entries above its diagonal to zero";
  return fmt::format("has the unknown status {}", status);
}

template <Scalar T>
void cholesky(Device& device, MatrixBatch<T> a, Output<T> factors, const BatchOptions& options,
              const Monitor& monitor) {
  Call(device, "cholesky", a, options).output("factors", factors, Shape::kMatrix).run(monitor, [](const auto& chunk) {
    chunk.linalg().cholesky(chunk.input, chunk.output());
  });
}

template <Scalar T>
void logdet(Device& device, MatrixBatch<T> a, Span<double> values, const BatchOptions& options,
            const Monitor& monitor) {
  Call(device, "logdet", a, options).output("values", values, Shape::kScalar).run(monitor, [](const auto& chunk) {
    chunk.linalg().logdet(chunk.input, chunk.outputs[0]);
  });
}

template <Scalar T>
void schur_complement(Device& device, MatrixBatch<T> a, Output<T> complements, const BatchOptions& options,
                      const Monitor& monitor) {
  Call(device, "schur_complement", a, options)
      .output("complements", complements, Shape::kActiveBlock)
      .run(monitor,
           [](const auto& chunk) { chunk.linalg().schur_complement(chunk.input, chunk.active, chunk.output()); });
}

template <Scalar T>
void whiten(Device& device, MatrixBatch<T> a, Output<T> covariances, Output<T> couplings, const BatchOptions& options,
            const Monitor& monitor) {
  Call(device, "whiten", a, options)
      .output("covariances", covariances, Shape::kMatrix)
      .output("couplings", couplings, Shape::kMatrix)
      .run(monitor, [](const auto& chunk) {
        chunk.linalg().whiten(chunk.input, chunk.active, chunk.output(0), chunk.output(1));
      });
}

template <Scalar T>
void eigenvalues(Device& device, MatrixBatch<T> a, Span<double> values, const BatchOptions& options,
                 const Monitor& monitor) {
  Call(device, "eigenvalues", a, options).output("values", values, Shape::kVector).run(monitor, [](const auto& chunk) {
    chunk.linalg().eigenvalues(chunk.input, chunk.outputs[0]);
  });
}

template <Scalar T>
void non_standardness(Device& device, MatrixBatch<T> a, Span<double> values, const BatchOptions& options,
                      const Monitor& monitor) {
  Call(device, "non_standardness", a, options)
      .output("values", values, Shape::kScalar)
      .run(monitor, [](const auto& chunk) { chunk.linalg().non_standardness(chunk.input, chunk.outputs[0]); });
}

void clamp_singular_values(Device& device, MatrixBatch<double> c, double floor, Span<double> results,
                           const BatchOptions& options, const Monitor& monitor) {
  Call(device, "clamp_singular_values", c, options, Input::kFactor)
      .parameter("floor", floor, floor >= 0, "at least 0")
      .output("results", results, Shape::kMatrix)
      .run(monitor, [&](const auto& chunk) {
        chunk.backend.projections().clamp_singular_values(chunk.input, chunk.is_trial ? kTrialParameter : floor,
                                                          chunk.output());
      });
}

void entropy_prox(Device& device, MatrixBatch<double> c, double gamma, Span<double> results,
                  const BatchOptions& options, const Monitor& monitor) {
  Call(device, "entropy_prox", c, options, Input::kFactor)
      .parameter("gamma", gamma, gamma > 0, "positive")
      .output("results", results, Shape::kMatrix)
      .run(monitor, [&](const auto& chunk) {
        chunk.backend.projections().entropy_prox(chunk.input, chunk.is_trial ? kTrialParameter : gamma, chunk.output());
      });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define HAARFLOW_INSTANTIATE_BATCHED(T)                                                                     \
  template void cholesky(Device&, MatrixBatch<T>, Output<T>, const BatchOptions&, const Monitor&);          \
  template void logdet(Device&, MatrixBatch<T>, Span<double>, const BatchOptions&, const Monitor&);         \
  template void schur_complement(Device&, MatrixBatch<T>, Output<T>, const BatchOptions&, const Monitor&);  \
  template void whiten(Device&, MatrixBatch<T>, Output<T>, Output<T>, const BatchOptions&, const Monitor&); \
  template void eigenvalues(Device&, MatrixBatch<T>, Span<double>, const BatchOptions&, const Monitor&);    \
  template void non_standardness(Device&, MatrixBatch<T>, Span<double>, const BatchOptions&, const Monitor&);
// NOLINTEND(bugprone-macro-parentheses)
HAARFLOW_INSTANTIATE_BATCHED(double)
HAARFLOW_INSTANTIATE_BATCHED(std::complex<double>)

}  // namespace haarflow
