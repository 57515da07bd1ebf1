#include "host/flow/model.hpp"
#include "host/formats/writer.hpp"

namespace haarflow {
namespace {

/// Takes the rows to condition on, and returns the count of their file's.
Index add_given(Latents& latents, const Flow& flow, const std::optional<Dataset>& given) {
  const Columns columns = flow.parts().chosen_columns(true);
  if (!given && !columns.places.empty())
    reject("this flow is conditioned on {}; give ⟨given⟩ a table of those",
           list_columns(columns.places, columns.names));
  if (!given) return 1;
  if (columns.places.empty()) reject("this flow was trained without ⟨given⟩, so it takes none");
  latents.given = conform(*given, columns);
  return given->count() + std::ssize(given->parts().missing_rows);
}

Latents drawn(const Flow& flow, const SampleOptions& options) {
  Latents latents = {options.count, options.temperature.value_or(flow.default_temperature()), options.seed};
  const Index rows = add_given(latents, flow, options.given);
  check_range(options.count, 1, kMaxRotations / rows, "⟨count⟩");
  check_deviation(latents.temperature, "⟨temperature⟩");
  latents.count *= rows;
  return latents;
}

Latents stored(const Flow& flow, const Array& array, std::string_view name, const std::optional<Dataset>& given) {
  const std::vector<Index>& shape = array.shape;
  if (array.is_complex || shape.size() != 2 || shape[1] != flow.dim() || shape[0] < 1 ||
      std::ssize(array.values) % flow.dim() != 0 || std::ssize(array.values) / flow.dim() != shape[0]) {
    reject("{}: the shape is ({}), but this flow's latents are real, of shape (N, {})", name, fmt::join(shape, ", "),
           flow.dim());
  }
  Latents latents = {.count = shape[0], .values = array.values};
  if (const Index rows = add_given(latents, flow, given); rows != 1 && rows != shape[0]) {
    reject("{}: has {} latents, but ⟨given⟩ has {} rows; give one row, or one for each", name, shape[0], rows);
  }
  return latents;
}

void invert(Device& device, const Flow::Parts& flow, const Latents& latents, const RowSink& sink,
            const Monitor& monitor) {
  constexpr float kFar = 100;
  Backend& backend = *device.parts().backend;
  const Index dim = flow.design.dim;
  warn_if_unfinished(flow, monitor);
  check_flow_kernels(device.parts(), flow.design.architecture());
  Network network(backend, flow.design.architecture(), flow.weights, std::min(latents.count, kInferenceRows),
                  Network::Use::kInference);
  if (flow.table) return sample_table(network, *flow.table, latents, device.parts().pool, sink, monitor);
  const Buffer<float> deviations(backend, std::vector<float>(dim, static_cast<float>(latents.temperature)));
  Index lost = 0;
  Index far = 0;
  for (Index first = 0; first < latents.count; first += network.max_rows()) {
    report(monitor, {"samples", first, latents.count});
    const Index size = std::min(network.max_rows(), latents.count - first);
    Buffer<float> z;
    if (latents.values.empty()) {
      network.inverse(
          {.count = latents.count, .noise = deviations.view(), .seed = latents.seed, .purpose = Purpose::kLatents},
          {size, first});
    } else {
      const std::span<const double> part = latents.values.subspan(first * dim, size * dim);
      z = {backend, std::vector<float>(part.begin(), part.end())};
      network.inverse({.count = size, .floats = z.view()}, {size});
    }
    const std::vector<float> x = network.read_inverse(size, first);
    std::vector<double> w(x.begin(), x.end());
    flow.normalization.undo(w);
    for (Index i = 0; i < size; ++i) {
      const std::span<double> row = std::span(w).subspan(i * dim, dim);
      if (std::ranges::all_of(row, [](double value) { return is_finite(value); })) {
        const auto is_far = [](float value) { return std::abs(value) > kFar; };
        if (std::ranges::any_of(std::span(x).subspan(i * dim, dim), is_far)) ++far;
        continue;
      }
      std::ranges::fill(row, kNaN);
      ++lost;
    }
    sink(first, w);
  }
  if (far > 0 && latents.values.empty()) {
    warn(monitor,
         "{} of {} row(s) lie over {} deviations from the training rows' mean, and would decide any mean or variance; "
         "leave them out, lower ⟨temperature⟩, or train on more rows",
         far, latents.count, kFar);
  }
  if (lost > 0) {
    warn(monitor, "{} row(s) are NaN: their latents are not finite, or so large that float32 overflows", lost);
  }
}

OutputLayout layout_of(const Flow& flow, Index count) {
  if (flow.is_images()) return {{count, kImageSide, kImageSide}};
  return {{count, std::ssize(flow.columns())}};
}

void invert_into(const ArrayWriter& writer, Device& device, const Flow& flow, const Latents& latents,
                 const Monitor& monitor) {
  const Index width = flow.is_images() ? kImageDim : std::ssize(flow.columns());
  const auto sink = [&](Index first, std::span<const double> rows) { writer.write(first * width, rows); };
  invert(device, flow.parts(), latents, sink, monitor);
}

Array invert_to_array(Device& device, const Flow& flow, const Latents& latents, const Monitor& monitor) {
  Array array;
  invert_into(ArrayWriter(layout_of(flow, latents.count), array, "the samples"), device, flow, latents, monitor);
  return array;
}

void write_png(AtomicFile& file, Device& device, const Flow& flow, const Latents& latents, const Monitor& monitor) {
  constexpr Index kMostImages = 10'000;
  constexpr Index kWantedPixels = 800;
  if (!flow.is_images()) reject("this flow was fitted to a table, so ⟨out⟩ must be a .csv or .npy file");
  if (latents.count > kMostImages) {
    reject("a .png file takes at most {} images, not {}; write a .npy file", kMostImages, latents.count);
  }
  const auto per_row = static_cast<Index>(std::ceil(std::sqrt(latents.count)));
  const Index zoom = std::clamp<Index>(kWantedPixels / (per_row * kImageSide), 1, 4);
  file.append(png_sheet(invert_to_array(device, flow, latents, monitor).values, kImageSide, per_row, zoom));
}

void write_csv(AtomicFile& file, Device& device, const Flow& flow, const Latents& latents, const Monitor& monitor) {
  const Columns columns = flow.parts().chosen_columns(false);
  std::vector<Flow::Column> kinds = flow.columns();
  if (flow.is_images()) kinds.assign(kImageDim, {"", "real", {}});
  CsvWriter csv(file);
  if (!columns.names.empty()) {
    std::vector<std::string_view> names;
    names.reserve(columns.places.size());
    for (const Index place : columns.places) names.emplace_back(columns.names[place]);
    csv.row_of(names);
  }
  // The mark has an exponent, which is best kept out of whole numbers.
  const auto real = std::ranges::find(kinds, "real", &Flow::Column::kind);
  const Index marked = real == kinds.end() ? 0 : real - kinds.begin();
  const auto sink = [&](Index first, std::span<const double> rows) {
    for (Index at = 0; at < std::ssize(rows); ++at) {
      const std::vector<std::string>& levels = kinds[at % kinds.size()].levels;
      const auto add = [&](const auto& cell) {
        (at + 1) % kinds.size() == 0 ? csv.row(cell) : void(csv.start_row(cell));
      };
      if (first == 0 && at == marked) csv.mark();
      const bool is_level = rows[at] >= 0 && rows[at] < static_cast<double>(levels.size());
      is_level ? add(std::string_view(levels[static_cast<Index>(rows[at])])) : add(rows[at]);
    }
  };
  invert(device, flow.parts(), latents, sink, monitor);
  csv.flush();
}

Array read_latents(const Source& source, const Monitor& monitor) {
  const std::unique_ptr<ArrayReader> reader = open_array(source, monitor, {.may_be_one_column = false});
  const ArrayLayout& layout = reader->layout();
  if (layout.is_complex) return {layout.shape, true, {}};
  Array latents = {layout.shape, false, read_all<double>(*reader)};
  latents.shape[0] = std::ssize(latents.values) / layout.row_size();
  reader->finish();
  return latents;
}

constexpr FileKind kCsv = {
    "⟨out⟩", ".csv", "a table of samples that haarflow wrote",
    [](const std::filesystem::path& path) { return CsvWriter::is_marked(first_bytes(path, 1 << 20)); }};
constexpr FileKind kPng = {"⟨out⟩", ".png", "a sheet of samples",
                           [](const std::filesystem::path& path) { return is_our_png(path); }};

}  // namespace

Array sample_flow(Device& device, const Flow& flow, const SampleOptions& options, const Monitor& monitor) {
  return invert_to_array(device, flow, drawn(flow, options), monitor);
}

Array invert_flow(Device& device, const Flow& flow, const Array& latents, const Monitor& monitor,
                  const std::optional<Dataset>& given) {
  return invert_to_array(device, flow, stored(flow, latents, "the latents", given), monitor);
}

Array invert_flow(Device& device, const Flow& flow, const Source& latents, const Monitor& monitor,
                  const std::optional<Dataset>& given) {
  return invert_to_array(
      device, flow, stored(flow, read_latents(latents, monitor), printable(latents.path.string()), given), monitor);
}

std::int64_t write_samples(Device& device, const Flow& flow, const SampleOptions& options, const OutputOptions& output,
                           const Source& latents, const Monitor& monitor) {
  const std::string type = output.out.extension();
  if (type != ".npy" && type != ".csv" && type != ".png") {
    reject("⟨out⟩ is '{}', but must end in .png, .npy or .csv", printable(output.out.string()));
  }
  OutputFile file(
      output.out, output.force, type == ".npy" ? npy_kind("⟨out⟩") : (type == ".csv" ? kCsv : kPng),
      {latents.path, options.given && options.given->parts().source ? options.given->parts().source->path : ""});
  const Array values = latents.path.empty() ? Array() : read_latents(latents, monitor);
  const Latents z = latents.path.empty() ? drawn(flow, options)
                                         : stored(flow, values, printable(latents.path.string()), options.given);
  if (type == ".npy") invert_into(ArrayWriter(layout_of(flow, z.count), file), device, flow, z, monitor);
  if (type == ".csv") write_csv(file, device, flow, z, monitor);
  if (type == ".png") write_png(file, device, flow, z, monitor);
  file.check_and_commit();
  return z.count;
}

}  // namespace haarflow
