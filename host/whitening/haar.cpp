#include "haarflow/haar.hpp"

#include "host/core/batches.hpp"
#include "host/core/first_use.hpp"
#include "host/core/monitor.hpp"
#include "host/io/array_writer.hpp"
#include "host/io/output_file.hpp"
#include "host/whitening/haar_batches.hpp"
#include "kernels/api/buffer.hpp"

namespace haarflow {
namespace {

OutputLayout checked_layout(const HaarOptions& options) {
  check_haar_options(options);
  OutputLayout layout{{options.count, options.dim, options.dim}, options.group == Group::kUnitary};
  if (options.layers) layout.shape.insert(layout.shape.begin(), *options.layers);
  return layout;
}

template <class T>
void draw(Device::Parts& device, const HaarOptions& options, const ArrayWriter& writer, const Monitor& monitor) {
  constexpr Index kBatchBytes = Index{32} << 20;
  constexpr Index kCopies = 8;  // Of a batch, at most: the buffer, its host copy and the back end's scratch memory.
  Backend& backend = *device.backend;
  const Index size = options.dim * options.dim;
  const Index total = options.layers.value_or(1) * options.count;
  const Index busy = std::max<Index>(batch_of<T>(options.dim, kBatchBytes), device.pool.size());
  const Index capacity = std::min({total, busy, batch_of<T>(options.dim, backend.free_memory() / kCopies)});
  const Buffer<T> buffer(backend, capacity * size);
  std::vector<T> matrices;
  for (Index done = 0, count = 0; done < total; done += count) {
    report(monitor, {"rotations", done, total});
    const HaarArgs<T> args = haar_batch(options, done, capacity, buffer.data());
    count = args.count;
    backend.whitening<T>().haar(args);
    matrices.resize(count * size);
    buffer.read(matrices);
    writer.write<T>(done * size, matrices);
  }
  report(monitor, {"rotations", total, total});
}

void draw(Device& device, const HaarOptions& options, const ArrayWriter& writer, const Monitor& monitor) {
  Device::Parts& parts = device.for_double_precision().parts();
  check_haar_kernels(parts, options.group, options.dim, monitor);
  if (options.group == Group::kUnitary) return draw<Complex>(parts, options, writer, monitor);
  draw<double>(parts, options, writer, monitor);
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
  OutputFile file(output.out, output.force, npy_kind("--out"));
  draw(device, options, ArrayWriter(layout, file), monitor);
  file.check_and_commit();
  return layout.shape;
}

}  // namespace haarflow
