#include "host/data/inputs.hpp"
#include "kernels/api/blas.hpp"

namespace haarflow {
namespace {

constexpr double kTakenAsItIs = 1e-13;
constexpr double kPolished = 1e-5;
constexpr const char* kInMemory = "the rotations";  ///< Such a source is known by its values.

/// Measures and polishes dim x dim matrices.
template <class T>
class Polisher {
 public:
  explicit Polisher(Index dim) : dim_(dim), gram_(dim * dim) {}

  /// The largest entry of |Q Q* - I|; infinite if that overflows.
  double measure(std::span<const T> q) {
    const blas::Matrix<T> gram = square(gram_.data());
    blas::gram(square(q.data()), blas::Op::kPlain, 0, gram);
    double largest = 0;
    for (Index i = 0; i < dim_; ++i) {
      for (Index j = 0; j <= i; ++j) {
        if (!is_finite(gram(i, j))) return std::numeric_limits<double>::infinity();
        largest = std::max(largest, abs2(gram(i, j) - T(i == j ? 1 : 0)));
        gram(j, i) = conj(gram(i, j));
      }
    }
    return std::sqrt(largest);
  }

  /// Replaces the Q that was measured last, with `error` <= kPolished, by its polar factor: the nearest rotation.
  void polish(std::span<T> q, double error) {
    // Newton-Schulz, Q <- 3/2 Q - 1/2 (Q Q*) Q, squares |Q Q* - I|, which starts at no more than dim * error < 0.1.
    constexpr double kLastStepBelow = 1e-8;
    while (true) {
      before_.assign(q.begin(), q.end());
      blas::gemm(-0.5, blas::read(square(gram_.data())), blas::Op::kPlain, blas::read(square(before_.data())),
                 blas::Op::kPlain, 1.5, square(q.data()));
      if (dim_ * error <= kLastStepBelow) return;
      error = measure(q);
    }
  }

 private:
  template <class Element>
  blas::Matrix<Element> square(Element* values) const {
    return blas::dense(values, dim_, dim_);
  }

  Index dim_;
  std::vector<T> gram_;
  std::vector<T> before_;
};

/// Parts with this shape, once it is within the limits. `name` is the file, or what stands for it in messages.
Rotations::Parts shaped_parts(Index layers, Index count, Index dim, std::string_view name) {
  check_dim(dim, name);
  check_range(layers, 1, kMaxLayers, fmt::format("{}: the number of layers", name));
  check_range(count, 1, kMaxRotations, fmt::format("{}: the number of rotations in a layer", name));
  return {.layers = layers, .count = count, .dim = dim, .values = {}, .source = {}};
}

template <class T>
Rotations read_rotations(ArrayReader& reader, Rotations::Parts parts, const Monitor& monitor) {
  std::vector<T> values = read_all<T>(reader);
  if (SourceFile source = reader.finish(); source.path != kInMemory) parts.source = std::move(source);
  const std::string& name = reader.name();
  const Index size = parts.dim * parts.dim;
  const Index total = parts.layers * parts.count;
  const char* property = kIsComplex<T> ? "unitary" : "orthogonal";
  check_fits_in_memory(2.0 * size * sizeof(T), fmt::format("{}: checking them", name), "give smaller ones");
  Polisher<T> polisher(parts.dim);
  Index polished = 0;
  double worst = 0;
  for (Index item = 0; item < total; ++item) {
    const auto refuse = [&](std::string_view fault) {
      const Index layer = item / parts.count;
      const Index rotation = item % parts.count;
      reject("{}: layer {}, rotation {} (entry [{}, {}]) {}", name, layer + 1, rotation, layer, rotation, fault);
    };
    const std::span<T> q = std::span(values).subspan(item * size, size);
    if (!std::ranges::all_of(q, [](T x) { return is_finite(x); })) refuse("is non-finite; correct it");
    const double error = polisher.measure(q);
    if (error > kPolished) {
      refuse(
          fmt::format("is not {}: an entry of Q Q* - I is {:.3g}, above {:g}; give rotations in single precision "
                      "or better",
                      property, error, kPolished));
    }
    if (error > kTakenAsItIs) {
      polisher.polish(q, error);
      worst = std::max(worst, error);
      ++polished;
    }
    report(monitor, {.unit = "rotations", .done = item + 1, .total = total});
  }
  if (polished > 0) {
    warn(monitor, "{}: {} of {} matrices are {} only to {:.2g}, and were replaced by the nearest rotations", name,
         polished, total, property, worst);
  }
  // Each row of a rotation has an entry that is not zero.
  parts.are_permutations = std::ranges::count_if(values, [](T x) { return abs2(x) > 0; }) == total * parts.dim;
  parts.values = std::move(values);
  return Rotations(std::make_shared<Rotations::Parts>(std::move(parts)));
}

template <class Value>
Rotations rotations_in_memory(std::span<const Value> values, Index layers, Index count, Index dim,
                              const Monitor& monitor) {
  shaped_parts(layers, count, dim, kInMemory);
  const Index per_rotation = layers * dim * dim;
  if (std::ssize(values) % per_rotation != 0 || std::ssize(values) / per_rotation != count) {
    reject("{}: there are {} values, which is not shape ({}, {}, {}, {})", kInMemory, values.size(), layers, count, dim,
           dim);
  }
  return Rotations::read(
      {{values.data(), {layers, count, dim, dim}, std::is_same_v<Value, double> ? "f8" : "c16"}, kInMemory}, monitor);
}

}  // namespace

Rotations Rotations::from_values(std::span<const double> values, std::int64_t layers, std::int64_t count,
                                 std::int64_t dim, const Monitor& monitor) {
  return rotations_in_memory(values, layers, count, dim, monitor);
}

Rotations Rotations::from_values(std::span<const std::complex<double>> values, std::int64_t layers, std::int64_t count,
                                 std::int64_t dim, const Monitor& monitor) {
  return rotations_in_memory(values, layers, count, dim, monitor);
}

Rotations Rotations::read(const Source& source, const Monitor& monitor) {
  const std::unique_ptr<ArrayReader> reader = open_array(source, monitor);
  const ArrayLayout& layout = reader->layout();
  if (layout.shape.size() != 4 || layout.shape[2] != layout.shape[3]) {
    reject(
        "{}: its shape is {}, but ⟨rotation_file⟩ takes (layers, rotations, D, D), as haarflow haar --layers writes it",
        reader->name(), layout.describe_shape());
  }
  Parts parts = shaped_parts(layout.shape[0], layout.shape[1], layout.shape[2], reader->name());
  return layout.is_complex ? read_rotations<Complex>(*reader, std::move(parts), monitor)
                           : read_rotations<double>(*reader, std::move(parts), monitor);
}

std::int64_t Rotations::layers() const { return parts_->layers; }
std::int64_t Rotations::count() const { return parts_->count; }
std::int64_t Rotations::dim() const { return parts_->dim; }
bool Rotations::is_complex() const { return std::holds_alternative<std::vector<Complex>>(parts_->values); }

}  // namespace haarflow
