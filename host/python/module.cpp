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
                  {"job", defaults_of<JobOptions>()},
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
                  {"linear", defaults_of<LinearOptions>()},
                  {"regression", defaults_of<RegressionOptions>()},
                  {"vi", defaults_of<ViOptions>()}});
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

/// Lines of CSV whose numbers read back exactly. NaN is NA, and a number in a column of `text_columns` picks
/// one of its words.
nb::bytes csv_lines(const Rows& rows, const nb::dict& text_columns) {
  std::vector<std::vector<std::string>> words(rows.shape(1));
  for (const auto [index, list] : text_columns) {
    for (const nb::handle word : list) {
      const auto bytes = nb::cast<nb::bytes>(word);
      words.at(nb::cast<std::size_t>(index)).emplace_back(bytes.c_str(), bytes.size());
    }
  }
  std::string text;
  {
    const nb::gil_scoped_release released;
    std::array<char, 32> cell;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::size_t place = i % words.size();
      if (std::isnan(rows.data()[i])) {
        text += "NA";
      } else if (!words[place].empty()) {
        text += words[place].at(static_cast<std::size_t>(rows.data()[i]));
      } else {
        text.append(cell.begin(), std::to_chars(cell.begin(), cell.end(), rows.data()[i]).ptr);
      }
      text += place + 1 == words.size() ? '\n' : ',';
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
  bind_vi(module);
}

}  // namespace
}  // namespace haarflow::python

NB_MODULE(_core, module) { haarflow::python::bind(module); }  // NOLINT: nanobind's macro.
