// haarflow._core. The package in haarflow/ checks and prepares what it is given; _core.pyi declares it.
#include <nanobind/ndarray.h>

#include <array>
#include <charconv>
#include <cmath>

#include "host/python/call.hpp"
#include "host/python/options.hpp"

namespace haarflow::python {
namespace {

template <class Options>
nb::dict defaults_of() {
  Options options;
  const Fields fields = {.dict = {}, .reads = false};
  visit(fields, options);
  return fields.dict;
}

nb::dict defaults() {
  return dict_of({{"device", defaults_of<DeviceOptions>()},
                  {"output", defaults_of<OutputOptions>()},
                  {"family", defaults_of<FamilyOptions>()},
                  {"file", defaults_of<FileOptions>()},
                  {"sweep", defaults_of<SweepOptions>()},
                  {"haar", defaults_of<HaarOptions>()},
                  {"bounds", defaults_of<BoundsOptions>()},
                  {"scan", defaults_of<ScanOptions>()},
                  {"analyze", defaults_of<AnalyzeOptions>()},
                  {"bench", defaults_of<BenchOptions>()},
                  {"batch", defaults_of<BatchOptions>()},
                  {"black_box", defaults_of<BlackBoxOptions>()},
                  {"dataset", defaults_of<DatasetOptions>()},
                  {"train", defaults_of<TrainOptions>()},
                  {"checkpoint", defaults_of<CheckpointOptions>()},
                  {"evaluate", defaults_of<EvaluateOptions>()},
                  {"evaluation_files", defaults_of<EvaluationFiles>()},
                  {"sample", defaults_of<SampleOptions>()},
                  {"study", defaults_of<StudyOptions>()},
                  {"linear", defaults_of<LinearOptions>()}});
}

nb::list devices() {
  std::vector<DeviceInfo> found;
  {
    const nb::gil_scoped_release released;
    found = list_devices();
  }
  nb::list list;
  for (const DeviceInfo& device : found) {
    list.append(dict_of(
        {{"backend", device.backend}, {"name", device.name}, {"usable", device.usable}, {"reason", device.reason}}));
  }
  return list;
}

using Rows = nb::ndarray<const double, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

/// Lines of CSV whose numbers read back exactly. NaN is NA, and the cells of `text_columns` are a word.
nb::bytes csv_lines(const Rows& rows, nb::handle text_columns) {
  std::vector<bool> is_text(rows.shape(1));
  for (const nb::handle index : text_columns) is_text.at(nb::cast<std::size_t>(index)) = true;
  std::string text;
  {
    const nb::gil_scoped_release released;
    std::array<char, 32> cell;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::size_t place = i % is_text.size();
      if (is_text[place] || std::isnan(rows.data()[i])) {
        text += is_text[place] ? "non-numeric" : "NA";
      } else {
        text.append(cell.begin(), std::to_chars(cell.begin(), cell.end(), rows.data()[i]).ptr);
      }
      text += place + 1 == is_text.size() ? '\n' : ',';
    }
  }
  return nb::bytes(text.data(), text.size());
}

void bind(nb::module_& module) {
  nb::set_leak_warnings(false);  // A traceback that is alive at exit holds its call's objects.
  module.def("version", version);
  module.def("defaults", defaults);
  module.def("devices", devices);
  module.def("csv_lines", csv_lines);
  bind_call(module);
  bind_batched(module);
  bind_black_box(module);
  bind_whitening(module);
  bind_flow(module);
}

}  // namespace
}  // namespace haarflow::python

NB_MODULE(_core, module) { haarflow::python::bind(module); }  // NOLINT: nanobind's macro.
