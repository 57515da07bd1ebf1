// Black-box inference. Python has wrapped the user's function, so that it returns two arrays of the right shapes.
#include <nanobind/ndarray.h>

#include <algorithm>
#include <stdexcept>

#include "host/python/call.hpp"
#include "host/python/options.hpp"

namespace haarflow::python {
namespace {

using Values = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;

std::vector<double> values_of(nb::handle given) {
  if (given.is_none()) return {};
  const auto array = nb::cast<Values>(given);
  return {array.data(), array.data() + array.size()};
}

void copy_from(nb::handle given, std::span<double> out) {
  const auto array = nb::cast<Values>(given);
  if (array.size() != out.size()) throw InvalidArgument("an array is not of the size that the descent needs");
  std::copy_n(array.data(), out.size(), out.begin());
}

std::string summary_of(const nb::python_error& error) {
  const nb::object lines = nb::module_::import_("traceback").attr("format_exception_only")(error.value());
  return nb::bytes(nb::str("").attr("join")(lines).attr("strip")().attr("encode")("utf-8", "backslashreplace")).c_str();
}

nb::dict fit(nb::handle watcher, nb::handle function, std::int64_t dim, const nb::dict& given) {
  auto options = read_options<BlackBoxOptions>(given);
  options.mean = values_of(given["mean"]);
  options.factor = values_of(given["factor"]);
  double smoothness = 0;
  from_python(given["smoothness"], "smoothness", smoothness);

  std::optional<nb::python_error> raised;
  const auto log_density = [&](std::span<const double> points, std::span<double> log_p, std::span<double> gradients) {
    const nb::gil_scoped_acquire gil;
    try {
      // A copy, which the function may keep or change.
      const nb::object outputs =
          function(to_numpy(Array{.shape = {std::ssize(log_p), dim}, .values = {points.begin(), points.end()}}));
      copy_from(outputs[0], log_p);
      copy_from(outputs[1], gradients);
    } catch (nb::python_error& error) {
      throw std::runtime_error(summary_of(raised.emplace(std::move(error))));
    }
  };
  Call call(watcher);
  BlackBoxResult result;
  try {
    result = call.run([&] { return black_box_vi(log_density, dim, smoothness, options, call.monitor()); });
  } catch (const RuntimeFailure& failure) {
    if (!raised) throw;
    if (!raised->matches(PyExc_Exception)) throw std::move(*raised);  // Such as KeyboardInterrupt.
    nb::raise_from(*raised, nb::module_::import_("haarflow._errors").attr("RuntimeFailure"), "%s", failure.what());
  }
  return dict_of({{"mean", to_numpy(std::move(result.mean))},
                  {"sd", to_numpy(std::move(result.sd))},
                  {"factor", to_numpy(std::move(result.factor))},
                  {"elbo", result.elbo},
                  {"elbo_se", result.elbo_se},
                  {"looseness", result.looseness},
                  {"converged", result.converged},
                  {"worse_than_start", result.worse_than_start},
                  {"observed_smoothness", result.observed_smoothness},
                  {"objective", to_numpy(std::move(result.objective))}});
}

}  // namespace

void bind_black_box(nb::module_& module) { module.def("black_box_vi", fit); }

}  // namespace haarflow::python
