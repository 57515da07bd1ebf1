#include "host/flow/trainer.hpp"
#include "host/formats/safetensors.hpp"
#include "host/run/folder.hpp"

namespace haarflow {
namespace {

constexpr std::string_view kIdentity = "training.";

/// Where a named tensor lies among a network's weights.
struct Slice {
  std::string name;
  std::vector<Index> shape;
  bool is_rotation;
  Index first;
  Index size;
};

std::vector<Slice> slices_of(const Architecture& architecture) {
  std::vector<Slice> slices;
  for (Index index = 0; index < architecture.depth(); ++index) {
    const Block& block = architecture.blocks()[index];
    const Index channels = block.shape.channels;
    const auto add = [&](const std::string& name, std::vector<Index> shape, Index first, Index end) {
      slices.push_back({fmt::format("blocks.{}.{}", index, name), std::move(shape), false,
                        block.first_parameter + first, end - first});
    };
    for (int i = 0; i < block.shape.layers(); ++i) {
      const LayerShape layer = block.shape.layer(i);
      std::vector<Index> shape = {layer.outputs, layer.inputs};
      if (layer.taps > 1) shape.insert(shape.end(), {3, 3});
      add(fmt::format("layers.{}.weight", i), shape, layer.weights, layer.biases());
      add(fmt::format("layers.{}.bias", i), {layer.outputs}, layer.biases(), layer.end());
    }
    add("gamma", {channels}, block.shape.gammas(), block.shape.offsets());
    add("offset", {channels}, block.shape.offsets(), block.shape.shared());
    for (const CouplingTensor& own : coupling_tensors(block.shape)) add(own.name, own.shape, own.first, own.end);
    slices.push_back({fmt::format("blocks.{}.rotation", index),
                      {channels, channels},
                      true,
                      block.first_rotation,
                      channels * channels});
  }
  return slices;
}

/// The typed content of a file that says that it is a checkpoint of this format.
class Reader {
 public:
  explicit Reader(StoredFile&& stored) : file_(std::move(stored)) {
    if (file_.text("program") != "haarflow") {
      file_.refuse(
          "is a safetensors file, but not a flow that haarflow trained; give the folder of `haarflow flow train`");
    }
    if (const auto format = number<Index>("format"); format < 1 || format > kCheckpointFormat) {
      file_.refuse(
          fmt::format("is in checkpoint format {}, and this version reads up to format {}; use a later haarflow",
                      text("format"), kCheckpointFormat));
    }
  }

  const SafetensorsFile& file() const { return file_; }
  [[noreturn]] void refuse(std::string_view fault) const {
    file_.refuse(fmt::format("is damaged: {}; restore it from a copy, or train again", fault));
  }

  std::string text(const std::string& key) const {
    if (!file_.metadata().contains(key)) refuse(fmt::format("its metadata has no '{}'", key));
    return file_.text(key);
  }

  template <class Number>
  Number number(const std::string& key) const {
    const std::optional<Number> value = number_from<Number>(text(key));
    if (!value) refuse(fmt::format("its {} is {}", key, quote(text(key))));
    return *value;
  }

  template <class T>
  std::vector<T> finite(const std::string& name, const std::vector<Index>& shape) const {
    std::vector<T> values = file_.read<T>(name, shape);
    if (!std::ranges::all_of(values, [](T x) { return is_finite(x); })) refuse(name + " is not finite");
    return values;
  }

 private:
  SafetensorsFile file_;
};

Design read_design(const Reader& reader) {
  Design design = {reader.text("kind") == "images", reader.number<Index>("dim"), reader.number<Index>("depth"),
                   reader.number<Index>("hidden"), Coupling{reader.text("coupling")}};
  if (design.images ? design.dim != kImageDim : reader.text("kind") != "table") reader.refuse("its kind is unknown");
  if (reader.number<Index>("format") > 1) design.context = reader.number<Index>("context");
  if (design.dim < 1 || design.context < 0 || (design.images && reader.number<Index>("format") > 1))
    reader.refuse("its sizes are out of range");
  Coupling& coupling = design.coupling;
  if (std::ranges::count(coupling_names(), coupling.name) == 0) {
    reader.file().refuse(fmt::format("has the coupling {}, which this version does not know; use a later haarflow",
                                     quote(coupling.name)));
  }
  // No size is left to its default: a wrong bound would fit every tensor.
  const Coupling defaults = resolve_coupling(coupling);
  for_each_size([&]<class Size>(const char* name, std::optional<Size> Coupling::* size) {
    if (defaults.*size) {
      coupling.*size = reader.number<Size>(name);
    } else if (reader.file().metadata().contains(name)) {
      reader.refuse(fmt::format("its metadata has '{}', which is no size of the {} coupling", name, coupling.name));
    }
  });
  try {
    design.check();
  } catch (const InvalidArgument& error) {
    reader.file().refuse(fmt::format("holds a flow that cannot be built here: {}", error.marked()));
  }
  return design;
}

Weights read_weights(const Reader& reader, const Architecture& architecture) {
  Weights weights;  // It grows with what the file really holds. Slices come in the order of their places.
  for (const Slice& slice : slices_of(architecture)) {
    const std::vector<float> values = reader.finite<float>(slice.name, slice.shape);
    std::vector<float>& all = slice.is_rotation ? weights.rotations : weights.parameters;
    all.insert(all.end(), values.begin(), values.end());
  }
  return weights;
}

Normalization read_normalization(const Reader& reader, const Design& design) {
  const Index dim = design.dim;
  Normalization normalization = {reader.finite<double>("normalization.mean", {dim}),
                                 reader.finite<double>("normalization.scale", {dim})};
  normalization.whitens = reader.text("whiten") == "true";
  if (normalization.whitens || !design.images) {
    normalization.cholesky = reader.finite<double>("normalization.cholesky", {dim, dim});
  }
  if (!is_finite(normalization.log_det())) reader.refuse("its normalisation has a scale that is not positive");
  return normalization;
}

Columns read_columns(const Reader& reader, const std::vector<Index>& shape) {
  Columns columns = {.places = reader.file().read<Index>("columns", shape), .width = reader.number<Index>("width")};
  if (columns.places.empty() || std::ranges::min(columns.places) < 0 ||
      std::ranges::max(columns.places) >= columns.width) {
    reader.refuse("its columns lie outside the table");
  }
  if (!reader.file().metadata().contains("column.0")) return columns;
  for (Index j = 0; j < columns.width; ++j) columns.names.push_back(reader.text(fmt::format("column.{}", j)));
  return columns;
}

Flow::Parts read_flow(const Reader& reader) {
  const Design design = read_design(reader);
  const bool has_model = reader.number<Index>("format") > 1;
  Flow::Parts flow = {design,
                      read_weights(reader, design.architecture()),
                      has_model ? Normalization() : read_normalization(reader, design),
                      design.images
                          ? Columns()
                          : read_columns(reader, has_model ? reader.file().shape("columns") : std::vector{design.dim}),
                      {},
                      reader.number<double>("noise"),
                      reader.number<double>("gaussian_share")};
  if (has_model) flow.table = read_table_model(reader.file(), flow.columns);
  if (has_model && (!flow.table || flow.table->dim() != design.dim || flow.table->context != design.context))
    reader.refuse("its columns do not fit its mixture or its blocks");
  if (reader.file().metadata().contains("transpose")) flow.asked_to_transpose = reader.text("transpose") == "true";
  if (!(flow.gaussian_share >= 0 && flow.gaussian_share < 1)) reader.refuse("its gaussian_share is not a share");
  if (!(flow.noise >= 0 && is_finite(flow.noise))) reader.refuse("its noise is not a deviation");
  return flow;
}

/// `is_open` if its training is known not to have ended.
Flow load_flow(StoredFile&& file, bool is_open) {
  const auto reader = std::make_shared<const Reader>(std::move(file));
  Flow::Parts flow = read_flow(*reader);
  if (is_open || reader->file().metadata().contains("unfinished")) flow.unfinished_step = reader->number<Index>("step");
  return Flow(std::make_shared<const Flow::Parts>(std::move(flow)),
              [reader](const Append& append) { reader->file().write(append); });
}

constexpr FileKind kModel = {"the path", ".safetensors", "a model that haarflow trained",
                             [](const std::filesystem::path& path) {
                               return first_bytes(path, 1 << 24).find(R"("gaussian_share":")") != std::string::npos;
                             }};

}  // namespace

void write_checkpoint(const Append& append, const Checkpoint& checkpoint, const TrainingKeys& keys, bool is_finished) {
  const auto& [flow, state] = checkpoint;
  const Design& design = flow.design;
  TensorMetadata metadata = {{"program", "haarflow"},
                             {"format", flow.table ? "2" : "1"},
                             {"kind", design.images ? "images" : "table"},
                             {"dim", fmt::to_string(design.dim)},
                             {"depth", fmt::to_string(design.depth)},
                             {"hidden", fmt::to_string(design.hidden)},
                             {"coupling", design.coupling.name},
                             {"noise", fmt::to_string(flow.noise)},
                             {"whiten", fmt::to_string(flow.normalization.whitens)},
                             {"gaussian_share", fmt::to_string(flow.gaussian_share)},
                             {"step", fmt::to_string(state.adam.step)}};
  for_each_size([&](const char* name, auto size) {
    if (const auto value = design.coupling.*size) metadata[name] = fmt::to_string(*value);
  });
  for (const auto& [key, value] : keys) metadata[std::string(kIdentity) + key] = value;
  if (!is_finished) metadata["unfinished"] = "true";
  if (flow.asked_to_transpose) metadata["transpose"] = fmt::to_string(*flow.asked_to_transpose);
  if (!design.images) metadata["width"] = fmt::to_string(flow.columns.width);
  for (std::size_t j = 0; j < flow.columns.names.size(); ++j)
    metadata[fmt::format("column.{}", j)] = flow.columns.names[j];

  std::vector<Tensor> tensors;
  for (const Slice& slice : slices_of(design.architecture())) {
    const std::span<const float> all = slice.is_rotation ? flow.weights.rotations : flow.weights.parameters;
    tensors.push_back({slice.name, slice.shape, all.subspan(slice.first, slice.size)});
  }
  const auto add = [&]<class T>(const char* name, const std::vector<T>& values, std::vector<Index> shape = {}) {
    if (shape.empty()) shape = {std::ssize(values)};
    if (!values.empty()) tensors.push_back({name, std::move(shape), std::span(values)});
  };
  add("normalization.mean", flow.normalization.mean);
  add("normalization.scale", flow.normalization.scale);
  add("normalization.cholesky", flow.normalization.cholesky, {design.dim, design.dim});
  add("columns", flow.columns.places);
  std::list<std::vector<double>> storage;
  if (flow.table) add_table_model(*flow.table, flow.columns, metadata, tensors, storage);
  add("training.first_moments", state.adam.first_moments);
  add("training.second_moments", state.adam.second_moments);
  add("training.losses", state.losses);
  add("training.rates", state.rates);
  add("training.epoch_losses", state.epoch_losses);
  add("training.best_parameters", state.best_parameters);
  if (!state.best_parameters.empty()) add("training.parameters", state.parameters);  // Else they are the flow's.
  write_safetensors(append, metadata, tensors);
}

std::pair<Checkpoint, TrainingKeys> read_checkpoint(const std::filesystem::path& path) {
  const Reader reader(StoredFile(path, [] {}));
  const SafetensorsFile& file = reader.file();
  Checkpoint checkpoint = {read_flow(reader), TrainingState()};
  TrainingKeys keys;
  for (const auto& [key, value] : file.metadata()) {
    if (key.starts_with(kIdentity)) keys[key.substr(kIdentity.size())] = value;
  }
  TrainingState& state = checkpoint.state;
  const std::vector<Index> each_parameter = {std::ssize(checkpoint.flow.weights.parameters)};
  state.adam = {reader.number<Index>("step"), reader.finite<float>("training.first_moments", each_parameter),
                reader.finite<float>("training.second_moments", each_parameter)};
  if (state.adam.step != 0) {
    state.losses = file.read<double>("training.losses", {state.adam.step});
    state.rates = file.read<double>("training.rates", {state.adam.step});
  }
  if (file.has("training.epoch_losses")) {
    state.epoch_losses = file.read<double>("training.epoch_losses", file.shape("training.epoch_losses"));
  }
  state.parameters = checkpoint.flow.weights.parameters;
  if (file.has("training.best_parameters")) {
    state.best_parameters = reader.finite<float>("training.best_parameters", each_parameter);
    state.parameters = reader.finite<float>("training.parameters", each_parameter);
  }
  return {std::move(checkpoint), std::move(keys)};
}

Flow Flow::load(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::path file = is_directory(path, ignored) ? path / kCheckpointName : path;
  if (!exists(file, ignored)) {
    reject("{} does not exist; give the folder that `haarflow flow train` wrote", printable(file.string()));
  }
  // Release 0.1 says so only in the run.json beside the model.
  const RunHeader run = find_record(file.parent_path() / kRecordName).header;
  return load_flow(StoredFile(file, [] {}),
                   run.command == "flow train" && !run.complete && file.filename() == kCheckpointName);
}

Flow Flow::from_bytes(std::string_view bytes, const std::string& name) {
  const auto read_some = [&](std::span<char> piece) {
    const std::size_t count = bytes.copy(piece.data(), piece.size());
    bytes.remove_prefix(count);
    return static_cast<Index>(count);
  };
  return load_flow(StoredFile({name, read_some}), false);
}

std::string Flow::to_bytes() const {
  std::string bytes;
  write_([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

void Flow::save(const std::filesystem::path& path, bool force) const {
  OutputFile file(path, force, kModel);
  write_(file.appender());
  file.check_and_commit();
}

Flow flow_of(Checkpoint checkpoint, TrainingKeys keys) {
  const auto kept = std::make_shared<const Checkpoint>(std::move(checkpoint));
  return Flow({kept, &kept->flow},
              [kept, own = std::move(keys)](const Append& append) { write_checkpoint(append, *kept, own); });
}

}  // namespace haarflow
