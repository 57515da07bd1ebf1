#include "haarflow/haar.hpp"
#include "host/formats/writer.hpp"
#include "host/linalg/arrays.hpp"
#include "host/linalg/sampler.hpp"

namespace haarflow {
namespace {

OutputLayout checked_layout(const HaarOptions& options) {
  check_dim(options.dim, "⟨dim⟩");
  check_range(options.count, 0, kMaxRotations, "⟨count⟩");
  check_range(options.first, 0, kMaxRotations - options.count, "⟨first⟩");
  if (options.layers) check_range(*options.layers, 1, kMaxLayers, "⟨layers⟩");
  if (options.columns) check_range(*options.columns, 1, options.dim, "⟨columns⟩");
  if (options.columns && !is_isotropic(options.group))
    reject("⟨columns⟩ is not for ⟨group⟩ {}", name_of(options.group));
  checked_reflections(options.reflections, options.group, options.dim);
  if (options.group == Group::kSymplectic && options.dim % 2 != 0)
    reject("⟨dim⟩ is {}, but ⟨group⟩ symplectic needs an even one", options.dim);
  OutputLayout layout{
      {options.count, options.dim, options.columns.value_or(options.dim)}, is_complex(options.group), options.float32};
  if (options.layers) layout.shape.insert(layout.shape.begin(), *options.layers);
  return layout;
}

/// next(first, size) gives the caller's memory for so many bytes, once all before them are there; at the end `size` is
/// 0.
void draw_chunks(Device& device, const CallerArrays& arrays, const HaarOptions& options,
                 const std::function<std::byte*(Index, Index)>& next, const Monitor& monitor) {
  constexpr Index kCopies = 8;  // Of a chunk, at most: here, on the host, and in the back end's scratch memory.
  Backend& backend = *device.parts().backend;
  linalg::Sampler::check(device.parts(), options, monitor);
  linalg::Sampler sampler(backend, options);
  const Index bytes = sampler.numbers() * (options.float32 ? Index{sizeof(float)} : Index{sizeof(double)});
  const Index entry_bytes = is_complex(options.group) ? sizeof(Complex) : sizeof(double);
  const Index total = options.layers.value_or(1) * options.count;
  Index capacity = std::min(total, arrays.chunk_size(sampler.entries(), entry_bytes));
  if (capacity * sampler.entries() > Index{1} << 22)
    capacity = std::clamp<Index>(backend.free_memory() / kCopies / (sampler.entries() * entry_bytes), 1, capacity);
  std::byte* const staged = arrays.are_staged() ? arrays.staging<std::byte>(capacity * bytes) : nullptr;
  for (Index done = 0; done < total;) {
    report(monitor, {"rotations", done, total});
    // Part of one layer, or several whole layers.
    const Index first = done % options.count, per_layer = std::min(options.count - first, capacity);
    const Index count =
        per_layer < options.count ? per_layer : std::min(total - done, capacity / per_layer * per_layer);
    std::byte* const out = next(done * bytes, count * bytes);
    sampler.draw({.first_layer = done / options.count, .first = options.first + first, .per_layer = per_layer}, count,
                 staged != nullptr ? staged : out);
    if (staged != nullptr) {
      backend.copy_out(out, staged, count * bytes);
      backend.wait();
    }
    done += count;
  }
  next(total * bytes, 0);
  report(monitor, {"rotations", total, total});
}

template <class T>
void draw(Device& given_device, HaarOptions options, Span<T> rotations, std::optional<void*> stream,
          const Monitor& monitor) {
  Device& device = device_for(given_device, rotations.memory);
  CallerArrays arrays(device, "haar", stream);
  const Index columns = checked_layout(options).shape.back();
  if (is_complex(options.group) == RealScalar<T>) {
    arrays.refuse("rotations is {}, but the {} group is not; give an array of its type",
                  RealScalar<T> ? "real" : "complex", name_of(options.group));
  }
  const bool is_single = sizeof(std::abs(T())) == sizeof(float);
  if (std::exchange(options.float32, is_single) && !is_single)
    arrays.refuse("⟨float32⟩ is set, but rotations holds doubles");
  if (options.layers) {
    arrays.add("rotations", rotations, {*options.layers, options.count, options.dim, columns});
  } else {
    arrays.add("rotations", rotations, {options.count, options.dim, columns});
  }
  if (rotations.size == 0) return;
  auto* const out = reinterpret_cast<std::byte*>(rotations.data);
  arrays.in_order(
      [&] { draw_chunks(device, arrays, options, [&](Index first, Index /*size*/) { return out + first; }, monitor); });
}

void draw(Device& given_device, const HaarOptions& options, const ArrayWriter& writer, const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  std::vector<std::byte> chunk;
  const auto next = [&](Index first, Index size) {
    if (!chunk.empty()) writer.write<std::byte>(first - std::ssize(chunk), chunk);
    chunk.resize(size);
    return chunk.data();
  };
  draw_chunks(device, CallerArrays(device, "haar", {}), options, next, monitor);
}

}  // namespace

Array haar(Device& device, const HaarOptions& options, const Monitor& monitor) {
  if (options.float32) reject("⟨float32⟩ is set, but an Array holds doubles; give a Span of floats");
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
  draw(device, options, rotations, stream, monitor);
}

void haar(Device& device, const HaarOptions& options, Span<std::complex<double>> rotations, std::optional<void*> stream,
          const Monitor& monitor) {
  draw(device, options, rotations, stream, monitor);
}

void haar(Device& device, const HaarOptions& options, Span<float> rotations, std::optional<void*> stream,
          const Monitor& monitor) {
  draw(device, options, rotations, stream, monitor);
}

void haar(Device& device, const HaarOptions& options, Span<std::complex<float>> rotations, std::optional<void*> stream,
          const Monitor& monitor) {
  draw(device, options, rotations, stream, monitor);
}

}  // namespace haarflow
