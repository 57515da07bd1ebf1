#include "haarflow/batched.hpp"
#include "host/batched/arrays.hpp"
#include "host/core/first_use.hpp"
#include "host/core/monitor.hpp"
#include "host/whitening/haar_batches.hpp"

namespace haarflow {
namespace {

template <class T, class Given>
void draw(Device& given_device, const HaarOptions& options, Span<Given> rotations, std::optional<void*> stream,
          const Monitor& monitor) {
  Device& device = device_for(given_device, rotations.memory);
  CallerArrays arrays(device, "haar", stream);
  check_haar_options(options);
  if ((options.group == Group::kUnitary) != kIsComplex<T>) {
    arrays.refuse(kIsComplex<T> ? "rotations is complex, but only the unitary group is; give an array of double"
                                : "rotations is real, but the unitary group is complex; give an array of that");
  }
  const Index layers = options.layers.value_or(1);
  if (options.layers) {
    arrays.add("rotations", rotations, {layers, options.count, options.dim, options.dim});
  } else {
    arrays.add("rotations", rotations, {options.count, options.dim, options.dim});
  }

  Backend& backend = *device.parts().backend;
  const Index size = options.dim * options.dim;
  const Index total = layers * options.count;
  arrays.in_order([&] {
    check_haar_kernels(device.parts(), options.group, options.dim, monitor);
    const Index capacity = std::min(total, arrays.chunk_size(options.dim, sizeof(T)));
    T* staged = arrays.are_staged() ? backend.batched().staging.take<T>(capacity * size) : nullptr;
    for (Index done = 0; done < total;) {
      report(monitor, {"rotations", done, total});
      T* out = reinterpret_cast<T*>(rotations.data) + done * size;
      const HaarArgs<T> args = haar_batch(options, done, capacity, staged != nullptr ? staged : out);
      backend.whitening<T>().haar(args);
      if (staged != nullptr) {
        backend.copy_out(out, staged, args.rotations.size * Index{sizeof(T)});
        backend.wait();
      }
      done += args.count;
    }
    report(monitor, {"rotations", total, total});
  });
}

}  // namespace

void haar(Device& device, const HaarOptions& options, Span<double> rotations, std::optional<void*> stream,
          const Monitor& monitor) {
  draw<double>(device, options, rotations, stream, monitor);
}

void haar(Device& device, const HaarOptions& options, Span<std::complex<double>> rotations, std::optional<void*> stream,
          const Monitor& monitor) {
  draw<Complex>(device, options, rotations, stream, monitor);
}

}  // namespace haarflow
