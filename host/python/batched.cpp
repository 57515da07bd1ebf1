// The batched operations. Python has made the arrays contiguous, and has allocated the outputs.
#include "host/python/bindings.hpp"

namespace haarflow::python {
namespace {

using Complex = std::complex<double>;
using Input = nb::ndarray<nb::ro, nb::c_contig>;
using Target = nb::ndarray<nb::c_contig>;

/// `given` is a NumPy array or a DLPack capsule, which the result keeps alive. None gives an invalid array.
template <class Ndarray>
Ndarray borrow_array(nb::handle given) {
  Ndarray array;
  if (!given.is_none() && !nb::try_cast(given, array, /*convert=*/false)) {
    throw InvalidArgument("an array is not contiguous and row-major, as its DLPack export shows; give a copy that is");
  }
  return array;
}

template <class T, class Ndarray>
Span<T> span_of(const Ndarray& array) {
  if (!array.is_valid() || array.dtype() != nb::dtype<std::remove_const_t<T>>()) {
    throw InvalidArgument("an array is not of the type that this operation needs");
  }
  const int place = array.device_type();
  const bool on_card = place == nb::device::cuda::value || place == nb::device::cuda_managed::value;
  if (!on_card && place != nb::device::cpu::value)
    throw InvalidArgument("an array is neither on the host nor on a CUDA card");
  return {static_cast<T*>(array.data()), static_cast<std::int64_t>(array.size()),
          on_card ? Memory::kDevice : Memory::kHost};
}

template <class T>
MatrixBatch<T> batch_of(const Input& input) {
  return {span_of<const T>(input), static_cast<std::int64_t>(input.shape(input.ndim() - 1))};
}

std::optional<void*> stream_of(const nb::dict& given) {
  const nb::object stream = given["stream"];
  if (stream.is_none()) return std::nullopt;
  return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(stream));  // NOLINT(performance-no-int-to-ptr)
}

template <class T>
void apply(std::string_view name, Call& call, const Input& input, const Target& first, const Target& second,
           const BatchOptions& options) {
  const MatrixBatch<T> a = batch_of<T>(input);
  Device& device = call.device();
  const Monitor& monitor = call.monitor();
  if (name == "cholesky") return cholesky<T>(device, a, span_of<T>(first), options, monitor);
  if (name == "logdet") return logdet<T>(device, a, span_of<double>(first), options, monitor);
  if (name == "schur_complement") return schur_complement<T>(device, a, span_of<T>(first), options, monitor);
  if (name == "whiten") return whiten<T>(device, a, span_of<T>(first), span_of<T>(second), options, monitor);
  if (name == "eigenvalues") return eigenvalues<T>(device, a, span_of<double>(first), options, monitor);
  if (name == "non_standardness") return non_standardness<T>(device, a, span_of<double>(first), options, monitor);
  throw InvalidArgument("there is no such operation");
}

void batched(Call& call, const char* name, nb::handle a, const nb::list& outputs, const nb::dict& given) {
  const auto input = borrow_array<Input>(a);
  if (input.ndim() == 0) throw InvalidArgument("`a` has no axes");
  const auto first = borrow_array<Target>(outputs[0]);
  const auto second = outputs.size() > 1 ? borrow_array<Target>(outputs[1]) : Target();
  const auto status = borrow_array<Target>(given["status"]);
  auto options = options_of<BatchOptions>(given);
  options.stream = stream_of(given);
  if (status.is_valid()) options.status = span_of<std::int32_t>(status);
  if (const bool clamps = given.contains("floor"); clamps || given.contains("gamma")) {
    const auto parameter = argument<double>(given, clamps ? "floor" : "gamma");
    const auto step = clamps ? clamp_singular_values : entropy_prox;
    return call.perform([&] {
      step(call.device(), batch_of<double>(input), parameter, span_of<double>(first), options, call.monitor());
    });
  }
  const auto operation = input.dtype() == nb::dtype<Complex>() ? apply<Complex> : apply<double>;
  call.perform([&] { operation(name, call, input, first, second, options); });
}

void fill_haar(Call& call, nb::handle rotations, const nb::dict& given) {
  const auto target = borrow_array<Target>(rotations);
  const auto options = options_of<HaarOptions>(given);
  const std::optional<void*> stream = stream_of(given);
  call.perform([&] {
    if (options.group == Group::kUnitary) {
      haar(call.device(), options, span_of<Complex>(target), stream, call.monitor());
    } else {
      haar(call.device(), options, span_of<double>(target), stream, call.monitor());
    }
  });
}

/// An array in the memory of the call's card, with `__dlpack__`.
nb::object allocate(Call& call, const nb::tuple& sizes, const char* type, int card) {
  const std::string_view name = type;
  const auto dtype = name == "complex128" ? nb::dtype<Complex>()
                     : name == "float64"  ? nb::dtype<double>()
                                          : nb::dtype<std::int32_t>();
  std::vector<std::size_t> shape;
  std::int64_t bytes = dtype.bits / 8;
  for (const nb::handle size : sizes) {
    shape.push_back(nb::cast<std::size_t>(size));
    if (__builtin_mul_overflow(bytes, shape.back(), &bytes))
      throw InvalidArgument("the result is too large for any card");
  }
  auto memory =
      std::make_unique<std::shared_ptr<void>>(call.run([&] { return allocate_on_device(call.device(), bytes); }));
  const nb::capsule owner(memory.get(), [](void* held) noexcept { delete static_cast<std::shared_ptr<void>*>(held); });
  return nb::ndarray<nb::array_api>(memory.release()->get(), shape.size(), shape.data(), owner, nullptr, dtype,
                                    nb::device::cuda::value, card)
      .cast();
}

}  // namespace

void bind_batched(nb::module_& module) {
  bind_with_call(module, "batched", batched);
  bind_with_call(module, "fill_haar", fill_haar);
  bind_with_call(module, "allocate", allocate);
  module.def("describe_status", [](std::int32_t status) { return to_python(describe_status(status)); });
}

}  // namespace haarflow::python
