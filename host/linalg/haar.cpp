#include "haarflow/haar.hpp"
#include "host/core/first_use.hpp"
#include "host/formats/writer.hpp"
#include "host/linalg/arrays.hpp"
#include "kernels/api/whitening.hpp"

namespace haarflow {
namespace {

void check_haar_options(const HaarOptions& options) {
  check_dim(options.dim, "⟨dim⟩");
  check_range(options.count, 0, kMaxRotations, "⟨count⟩");
  if (options.layers) check_range(*options.layers, 1, kMaxLayers, "⟨layers⟩");
}

/// The batch of at most `capacity` rotations that follows the first `done`: part of one layer, or several whole layers.
template <class T>
HaarArgs<T> haar_batch(const HaarOptions& options, Index done, Index capacity, T* out) {
  const Index left = options.layers.value_or(1) * options.count - done;
  const Index first = done % options.count;
  const Index per_layer = std::min(options.count - first, capacity);
  const Index count = per_layer < options.count ? per_layer : std::min(left, capacity / per_layer * per_layer);
  return {.group = options.group,
          .seed = options.seed,
          .dim = options.dim,
          .range = {.first_layer = done / options.count, .first = first, .per_layer = per_layer},
          .count = count,
          .rotations = {out, count * options.dim * options.dim}};
}

OutputLayout checked_layout(const HaarOptions& options) {
  check_haar_options(options);
  OutputLayout layout{{options.count, options.dim, options.dim}, options.group == Group::kUnitary};
  if (options.layers) layout.shape.insert(layout.shape.begin(), *options.layers);
  return layout;
}

/// next(first, size) gives the caller's memory for so many elements, once all before them are there; at the end `size`
/// is 0.
template <class T>
void draw_chunks(Device& device, const CallerArrays& arrays, const HaarOptions& options,
                 const std::function<T*(Index, Index)>& next, const Monitor& monitor) {
  constexpr Index kCopies = 8;  // Of a chunk, at most: here, on the host, and in the back end's scratch memory.
  Backend& backend = *device.parts().backend;
  check_haar_kernels(device.parts(), options.group, options.dim, monitor);
  const Index size = options.dim * options.dim;
  const Index total = options.layers.value_or(1) * options.count;
  Index capacity = std::min(total, arrays.chunk_size(size, sizeof(T)));
  if (capacity * size > Index{1} << 22)
    capacity = std::min(capacity, batch_of<T>(options.dim, backend.free_memory() / kCopies));
  T* staged = arrays.are_staged() ? arrays.staging<T>(capacity * size) : nullptr;
  for (Index done = 0; done < total;) {
    report(monitor, {"rotations", done, total});
    HaarArgs<T> args = haar_batch(options, done, capacity, staged);
    T* out = next(done * size, args.rotations.size);
    if (staged == nullptr) args.rotations.data = out;
    backend.whitening<T>().haar(args);
    if (staged != nullptr) {
      backend.copy_out(out, staged, args.rotations.size * Index{sizeof(T)});
      backend.wait();
    }
    done += args.count;
  }
  next(total * size, 0);
  report(monitor, {"rotations", total, total});
}

template <class T, class Given>
void draw(Device& given_device, const HaarOptions& options, Span<Given> rotations, std::optional<void*> stream,
          const Monitor& monitor) {
  Device& device = device_for(given_device, rotations.memory);
  CallerArrays arrays(device, "haar", stream);
  check_haar_options(options);
  if ((options.group == Group::kUnitary) != kIsComplex<T>) {
    arrays.refuse("{}", kIsComplex<T> ? "rotations is complex, but only the unitary group is; give an array of double"
                                      : "rotations is real, but the unitary group is complex; give an array of that");
  }
  const Index layers = options.layers.value_or(1);
  if (options.layers) {
    arrays.add("rotations", rotations, {layers, options.count, options.dim, options.dim});
  } else {
    arrays.add("rotations", rotations, {options.count, options.dim, options.dim});
  }

  if (rotations.size == 0) return;
  T* const out = reinterpret_cast<T*>(rotations.data);
  arrays.in_order([&] {
    draw_chunks<T>(device, arrays, options, [&](Index first, Index /*size*/) { return out + first; }, monitor);
  });
}

template <class T>
void draw(Device& device, const HaarOptions& options, const ArrayWriter& writer, const Monitor& monitor) {
  std::vector<T> chunk;
  const auto next = [&](Index first, Index size) {
    if (!chunk.empty()) writer.write<T>(first - std::ssize(chunk), chunk);
    chunk.resize(size);
    return chunk.data();
  };
  draw_chunks<T>(device, CallerArrays(device, "haar", {}), options, next, monitor);
}

void draw(Device& device, const HaarOptions& options, const ArrayWriter& writer, const Monitor& monitor) {
  if (options.group == Group::kUnitary) return draw<Complex>(device.for_double_precision(), options, writer, monitor);
  draw<double>(device.for_double_precision(), options, writer, monitor);
}

}  // namespace

Array haar(Device& device, const HaarOptions& options, const Monitor& monitor) {
  Array array;
  draw(device, options, ArrayWriter(checked_layout(options), array, "the rotations"), monitor);
  return array;
}

std::vector<std::int64_t> write_haar(Device& device, const HaarOptions& options, const OutputOptions& output,
                                     const Monitor& monitor) {
  const OutputLayout layout = checked_layout(options);
  OutputFile file(output.out, output.force, npy_kind("⟨out⟩"));
  draw(device, options, ArrayWriter(layout, file), monitor);
  file.check_and_commit();
  return layout.shape;
}

void haar(Device& device, const HaarOptions& options, Span<double> rotations, std::optional<void*> stream,
          const Monitor& monitor) {
  draw<double>(device, options, rotations, stream, monitor);
}

void haar(Device& device, const HaarOptions& options, Span<std::complex<double>> rotations, std::optional<void*> stream,
          const Monitor& monitor) {
  draw<Complex>(device, options, rotations, stream, monitor);
}

}  // namespace haarflow
