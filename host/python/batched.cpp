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

std::optional<void*> stream_of(const nb::dict& given) {
  const nb::object stream = given.get("stream", nb::none());
  if (stream.is_none()) return std::nullopt;
  return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(stream));  // NOLINT(performance-no-int-to-ptr)
}

/// An input, and its count, rows and columns.
struct Matrices {
  Input array;
  std::int64_t count, rows, cols;

  template <class T>
  operator MatrixBatch<T>() const {
    return {.values = span_of<const T>(array), .dim = rows, .cols = cols, .count = count};
  }
};

/// An output, of whichever type the operation wants.
struct Result {
  Target array;

  template <class T>
  operator Results<T>() const {
    return span_of<T>(array);
  }
};

struct Arguments {
  std::vector<Matrices> in;
  std::vector<Result> out;
  int mode = 0;  ///< The value of the operation's enum.
  bool unit_diagonal = false;
  bool with_eigh = false;
  double number = 0;
  std::optional<bool> upper;

  Fields fields() {
    return {{"mode", &mode},           {"unit_diagonal", &unit_diagonal},
            {"with_eigh", &with_eigh}, {"power", &number},
            {"floor", &number},        {"gamma", &number},
            {"upper", &upper}};
  }
};

template <class T>
void apply(std::string_view name, Device& device, const Arguments& given, const BatchOptions& options,
           const Monitor& monitor) {
  const MatrixBatch<T> a = given.in.at(0);
  const auto b = [&] { return given.in.at(1).operator MatrixBatch<T>(); };
  const auto out = [&](int place) { return given.out.at(place).operator Results<T>(); };
  const auto real = [&](int place) { return given.out.at(place).operator RealOutput<T>(); };
  if (given.with_eigh) {
    const double power = name == "sqrtm" ? 0.5 : name == "invsqrtm" ? -0.5 : given.number;
    const MatrixFunction function = name == "logm"   ? MatrixFunction::kLogarithm
                                    : name == "expm" ? MatrixFunction::kExponential
                                                     : MatrixFunction::kPower;
    return function_with_eigh(device, a, function, power, out(0), real(1), out(2), options, monitor);
  }
  if (name == "solve") return solve(device, a, b(), out(0), options, monitor);
  if (name == "inv") return inv(device, a, out(0), options, monitor);
  if (name == "det") return det(device, a, out(0), options, monitor);
  if (name == "slogdet") return slogdet(device, a, out(0), real(1), options, monitor);
  if (name == "solve_triangular")
    return solve_triangular(device, a, b(), {static_cast<Transpose>(given.mode), given.unit_diagonal}, out(0), options,
                            monitor);
  if (name == "cho_solve") return cho_solve(device, a, b(), out(0), options, monitor);
  if (name == "qr") return qr(device, a, static_cast<QrMode>(given.mode), out(0), out(1), options, monitor);
  if (name == "svd") return svd(device, a, static_cast<SvdMode>(given.mode), out(0), real(1), out(2), options, monitor);
  if (name == "svdvals") return svdvals(device, a, real(0), options, monitor);
  if (name == "pinv") return pinv(device, a, out(0), options, monitor);
  if (name == "lstsq") return lstsq(device, a, b(), {out(0), real(1), given.out.at(2), real(3)}, options, monitor);
  if (name == "polar") return polar(device, a, static_cast<PolarSide>(given.mode), out(0), out(1), options, monitor);
  if (name == "eigh") return eigh(device, a, real(0), out(1), options, monitor);
  if (name == "eigenvalues") return eigenvalues(device, a, real(0), options, monitor);
  if (name == "powm") return powm(device, a, given.number, out(0), options, monitor);
  if (name == "sqrtm") return sqrtm(device, a, out(0), options, monitor);
  if (name == "invsqrtm") return invsqrtm(device, a, out(0), options, monitor);
  if (name == "logm") return logm(device, a, out(0), options, monitor);
  if (name == "expm") return expm(device, a, out(0), options, monitor);
  if (name == "cholesky") return cholesky(device, a, out(0), options, monitor);
  if (name == "schur_complement") return schur_complement(device, a, out(0), options, monitor);
  if (name == "logdet") return logdet(device, a, real(0), options, monitor);
  if (name == "whiten") return whiten(device, a, out(0), out(1), options, monitor);
  if (name == "non_standardness") return non_standardness(device, a, real(0), options, monitor);
  if constexpr (RealScalar<T>) {
    if (name == "clamp_singular_values")
      return clamp_singular_values(device, a, given.number, out(0), options, monitor);
    if (name == "entropy_prox") return entropy_prox(device, a, given.number, out(0), options, monitor);
  }
  throw InvalidArgument("there is no such operation");
}

/// Without a `haarflow._call.Call` it keeps the GIL, which guards the one Device that all such calls share.
void batched(nb::handle watcher, const char* name, nb::handle inputs, const nb::list& sizes, const nb::list& outputs,
             const nb::dict& given) {
  Arguments arguments;
  BatchOptions options;
  Target status;
  if (!given.empty()) {
    read_fields(given, arguments.fields());
    read_fields(given, options.fields());
    status = borrow_array<Target>(given.get("status", nb::none()));
    if (status.is_valid()) options.status = span_of<std::int32_t>(status);
    options.stream = stream_of(given);
  }
  for (std::size_t place = 0; place < sizes.size(); ++place) {
    const auto own = nb::cast<nb::tuple>(sizes[place]);
    const auto size = [&](int axis) { return nb::cast<std::int64_t>(own[axis]); };
    arguments.in.push_back({borrow_array<Input>(inputs[place]), size(0), size(1), size(2)});
  }
  for (const nb::handle output : outputs) arguments.out.push_back({borrow_array<Target>(output)});
  if (arguments.upper) options.uplo = *arguments.upper ? Uplo::kUpper : Uplo::kLower;
  const nb::dlpack::dtype type = arguments.in.at(0).array.dtype();
  const auto operation = type == nb::dtype<float>()     ? apply<float>
                         : type == nb::dtype<double>()  ? apply<double>
                         : type == nb::dtype<Complex>() ? apply<Complex>
                                                        : apply<std::complex<float>>;
  if (watcher.is_none()) {
    static Device device({.backend = "cpu", .threads = 1});
    return operation(name, device, arguments, options, {});
  }
  Call call(watcher);
  call.perform([&] { operation(name, call.device(), arguments, options, call.monitor()); });
}

void fill_haar(Call& call, nb::handle rotations, const nb::dict& given) {
  const auto target = borrow_array<Target>(rotations);
  const auto options = options_of<HaarOptions>(given);
  const std::optional<void*> stream = stream_of(given);
  const auto fill = [&]<class T>(T /*type*/) {
    haar(call.device(), options, span_of<T>(target), stream, call.monitor());
  };
  call.perform([&] {
    if (is_complex(options.group)) return options.float32 ? fill(std::complex<float>()) : fill(Complex());
    options.float32 ? fill(0.0F) : fill(0.0);
  });
}

/// It keeps the GIL, as `samples` is Python's.
nb::dict run_average(Call& call, nb::handle samples, const nb::dict& given) {
  const auto values = [&](std::int64_t first, std::int64_t count) {
    const auto array = nb::cast<nb::ndarray<const double, nb::c_contig, nb::device::cpu>>(samples(first, count));
    return std::vector(array.data(), array.data() + array.size());
  };
  std::optional<Expectation> found;
  call.perform([&] {
    const nb::gil_scoped_acquire gil;
    found = average(values, options_of<ExpectOptions>(given), call.monitor());
  });
  return dict_of(found->fields());
}

/// An array in the memory of the call's card, with `__dlpack__`.
nb::object allocate(Call& call, const nb::tuple& sizes, const char* type, int card) {
  const std::string_view name = type;
  const auto dtype = name == "complex128"  ? nb::dtype<Complex>()
                     : name == "complex64" ? nb::dtype<std::complex<float>>()
                     : name == "float64"   ? nb::dtype<double>()
                     : name == "float32"   ? nb::dtype<float>()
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
  module.def("batched", batched, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
  bind_with_call(module, "fill_haar", fill_haar);
  bind_with_call(module, "average", run_average);
  module.def("settled_seed", [](const nb::dict& given) { return argument<std::uint64_t>(given, "seed"); });
  bind_with_call(module, "allocate", allocate);
  module.def("describe_status", [](std::int32_t status) { return to_python(describe_status(status)); });
}

}  // namespace haarflow::python
