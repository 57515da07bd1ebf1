#include <zlib.h>
#include "host/formats/safetensors.hpp"
#include "host/run/saved.hpp"
#include "host/whitening/sweep_folder.hpp"

namespace haarflow {
namespace {

constexpr Index kWord = sizeof(double);
constexpr Index kBoundsColumns = 6;
constexpr const char* kKind = "sweep";
constexpr const char* kWayOut = "restore the folder from a copy, or run its command with ⟨force⟩ and without ⟨resume⟩";

std::uint32_t crc_of(std::uint32_t before, std::span<const double> values) {
  if (values.empty()) return before;
  return crc32_z(before, reinterpret_cast<const Bytef*>(values.data()), values.size_bytes());
}

/// For each label its length, and then its bytes, padded with zeros to whole words.
std::vector<Index> words_of(const std::vector<std::string>& labels) {
  std::vector<Index> words;
  for (const std::string& label : labels) {
    words.push_back(std::ssize(label));
    const Index start = std::ssize(words);
    words.resize(start + ceil_div(std::ssize(label), kWord));
    std::memcpy(words.data() + start, label.data(), label.size());
  }
  return words;
}

std::vector<std::string> labels_of(std::span<const Index> words) {
  std::vector<std::string> labels;
  while (!words.empty() && words[0] >= 0 && words[0] <= (std::ssize(words) - 1) * kWord) {
    labels.emplace_back(reinterpret_cast<const char*>(words.data() + 1), words[0]);
    words = words.subspan(1 + ceil_div(words[0], kWord));
  }
  return labels;
}

template <class T>
std::vector<T> read_rows(const SafetensorsFile& file, const std::string& name, Index columns) {
  const std::vector<Index>& shape = file.shape(name);
  return file.read<T>(name, {shape.empty() ? 0 : shape[0], columns});
}

// A sweep's shards are ranges of its rotations, so their tallies merge, and their arrays join along the second axis.

/// One of the kept arrays, in the merged folder.
class JoinedArray {
 public:
  /// Its further axes are those of the first shard's.
  JoinedArray(RunFolder& folder, const char* name, const figures::SavedRun& first, Index inputs, Index rotations)
      : name_(name), layout_(layout_in(first, name, inputs, rotations)), writer_(layout_, folder.add(name)) {}

  /// `state` is the shard's. The sum in `merged` grows.
  void add(const figures::SavedRun& shard, SweepState& state, Range rotations, SweepState& merged) const {
    if (rotations.size() == 0) return;
    const std::unique_ptr<ArrayReader> reader = open_array(shard.plain_file(name_), shard.monitor());
    std::vector<Index> shape = layout_.shape;
    shape[1] = rotations.size();
    if (reader->layout().shape != shape || reader->layout().is_complex != layout_.is_complex) {
      shard.refuse(name_, fmt::format("does not have the shape {}", ArrayLayout{shape}.describe_shape()));
    }

    constexpr Index kPiece = 1 << 17;
    std::uint64_t sum = 0;
    const Index each = static_cast<Index>(layout_.bytes()) / Index{sizeof(double)} / shape[0] / layout_.shape[1];
    std::vector<double> piece(kPiece);
    for (Index input = 0; input < shape[0]; ++input) {
      const Index start = (input * layout_.shape[1] + rotations.first) * each;
      for (Index done = 0; done < rotations.size() * each; done += kPiece) {
        const std::span values = std::span(piece).first(std::min(kPiece, rotations.size() * each - done));
        if (reader->read(values) < std::ssize(values)) shard.refuse(name_, "is cut short");
        writer_.write<double>(start + done, values);
        sum += array_sum(input * rotations.size() * each + done, values);
        merged.sum_for(name_) += array_sum(start + done, values);
      }
    }
    reader->finish();
    if (sum != state.sum_for(name_)) shard.refuse(name_, "does not match its checksum");
  }

 private:
  static OutputLayout layout_in(const figures::SavedRun& first, const char* name, Index inputs, Index rotations) {
    const std::unique_ptr<ArrayReader> reader = open_array(first.plain_file(name), first.monitor());
    OutputLayout layout = {reader->layout().shape, reader->layout().is_complex};
    if (layout.shape.size() < 3) first.refuse(name, "has too few axes");
    layout.shape[0] = inputs;
    layout.shape[1] = rotations;
    return layout;
  }

  const char* name_;
  OutputLayout layout_;
  ArrayWriter writer_;
};

}  // namespace

void write_sweep_checkpoint(AtomicFile& file, AtomicFile* values, SweepState& state, const TallySnapshot& snapshot) {
  if (values != nullptr) {
    values->append({reinterpret_cast<const char*>(snapshot.values.data()), snapshot.values.size() * kWord});
    state.values += std::ssize(snapshot.values);
    state.values_crc = crc_of(state.values_crc, snapshot.values);
  }
  const TallyPlan& plan = state.plan;
  const TensorMetadata metadata = {{"program", "haarflow"},
                                   {"kind", kKind},
                                   {"format", fmt::to_string(kSweepCheckpointFormat)},
                                   {"sweep_id", state.id},
                                   {"inputs", fmt::to_string(plan.inputs)},
                                   {"layers", fmt::to_string(plan.layers)},
                                   {"independent", fmt::to_string(int{plan.independent})},
                                   {"group_size", fmt::to_string(plan.group_size)},
                                   {"exact", fmt::to_string(int{plan.exact})},
                                   {"stop", fmt::to_string(plan.stop)},
                                   {"seconds", fmt::to_string(state.seconds)},
                                   {"values", fmt::to_string(state.values)},
                                   {"values_crc32", fmt::to_string(state.values_crc)},
                                   {"trajectories_sum", fmt::to_string(state.trajectories_sum)},
                                   {"covariances_sum", fmt::to_string(state.covariances_sum)}};
  std::vector<double> bounds;
  for (const Bounds& b : plan.bounds)
    bounds.insert(bounds.end(), {b.s, b.unitary, b.var_max, b.loss_only, b.gamma, b.log_gap});
  const std::vector<Index> labels = words_of(state.labels);

  std::vector<Tensor> tensors;
  const auto add = [&](const char* name, const auto& array, Index columns) {
    tensors.push_back({name, {std::ssize(array) / columns, columns}, std::span(array)});
  };
  TallySnapshot::each(snapshot, add);
  add("bounds", bounds, kBoundsColumns);
  add("labels", labels, 1);
  write_safetensors(file.appender(), metadata, tensors);
}

SweepCheckpoint::SweepCheckpoint(const RunFolder& folder) : path(folder.path() / kSweepCheckpointName) {
  if (std::error_code ignored; !is_regular_file(path, ignored)) refuse("it is missing");
  const SafetensorsFile file = [&] {
    try {
      return SafetensorsFile(path);
    } catch (const InvalidArgument& error) {  // Its way out is for a model that was downloaded.
      const std::string_view message = error.marked();
      reject("{}; {}", message.substr(0, message.rfind("; ")), kWayOut);
    }
  }();
  const auto number = [&]<class T>(const std::string& key, T low, T high) {
    const std::optional<T> value = number_from<T>(file.text(key));
    if (!(value >= low && value <= high)) refuse(fmt::format("its {} is {}", key, quote(file.text(key))));
    return *value;
  };
  if (file.text("program") != "haarflow" || file.text("kind") != kKind) refuse("it is not the checkpoint of a sweep");
  if (file.text("format") != fmt::to_string(kSweepCheckpointFormat)) {
    file.refuse(fmt::format("is in checkpoint format {}, and this version reads format {}; use a later haarflow",
                            quote(file.text("format")), kSweepCheckpointFormat));
  }
  state.id = file.text("sweep_id");
  if (state.id != text_of(field(parse_record(folder.record()).results, "sweep_id"))) {
    refuse("it belongs to another run than the run.json beside it");
  }
  constexpr double kHuge = std::numeric_limits<double>::max();
  state.plan = {number("inputs", Index{1}, kMaxInputs), number("layers", Index{1}, kMaxLayers),
                number("independent", 0, 1) == 1, number("exact", 0, 1) == 1, number("stop", 0.0, kHuge)};
  if (!file.text("group_size").empty()) state.plan.group_size = number("group_size", Index{1}, kLargestGroup);
  state.seconds = number("seconds", 0.0, kHuge);
  state.values = number("values", Index{0}, Index{1} << 56);
  state.values_crc = number("values_crc32", 0U, ~0U);
  state.trajectories_sum = number("trajectories_sum", std::uint64_t{0}, ~std::uint64_t{0});
  state.covariances_sum = number("covariances_sum", std::uint64_t{0}, ~std::uint64_t{0});

  TallySnapshot::each(snapshot, [&]<class T>(const char* name, std::vector<T>& array, Index columns) {
    constexpr auto kLater = std::to_array<std::string_view>({"failures", "slices", "input_clusters", "cut_s"});
    if (file.has(name) || std::ranges::count(kLater, name) == 0) array = read_rows<T>(file, name, columns);
  });
  const std::vector<double> bounds = read_rows<double>(file, "bounds", kBoundsColumns);
  for (std::span<const double> b = bounds; !b.empty(); b = b.subspan(kBoundsColumns)) {
    state.plan.bounds.push_back({b[0], b[1], b[2], b[3], b[4], b[5]});
  }
  state.labels = labels_of(read_rows<Index>(file, "labels", 1));
  if (std::ssize(state.labels) != state.plan.inputs ||
      (!bounds.empty() && state.plan.bounds.size() != state.labels.size())) {
    refuse("it lacks the label or the bounds of an input");
  }

  if (!state.plan.exact) return;
  const std::filesystem::path values = folder.path() / kValuesName;
  std::error_code error;
  if (const auto size = file_size(values, error); error || static_cast<Index>(size) < state.values * kWord) {
    refuse(fmt::format("{} beside it is missing or cut short", kValuesName));
  }
  check_fits_in_memory(2.0 * kWord * static_cast<double>(state.values), printable(values.string()),
                       "use a larger machine");
  snapshot.values.resize(state.values);
  std::ifstream(values, std::ios::binary).read(reinterpret_cast<char*>(snapshot.values.data()), state.values * kWord);
  if (crc_of(0, snapshot.values) != state.values_crc)
    refuse(fmt::format("{} beside it does not match its checksum", kValuesName));
}

Tally SweepCheckpoint::take_tally(ThreadPool& pool, const TallyPlan& plan, Range all) {
  const auto shape = [](const TallyPlan& p) {
    return std::tuple(p.inputs, p.layers, p.independent, p.group_size, p.exact, p.stop, p.bounds.size());
  };
  if (shape(plan) != shape(state.plan)) refuse("its sizes are not those of the sweep");
  std::optional<Tally> tally = Tally::load(pool, plan, std::exchange(snapshot, {}), all);
  if (!tally) refuse("its statistics contradict each other, or the sweep");
  return std::move(*tally);
}

void SweepCheckpoint::refuse(std::string_view fault) const {
  reject("cannot use {}: {}; {}", printable(path.string()), fault, kWayOut);
}

void merge_sweeps(const Shards& shards, RunFolder& folder, RunRecord& record, const Monitor& monitor) {
  ThreadPool pool(1);
  SweepState state;
  Tally tally(pool, state.plan);
  Index rotations = 0;
  double limit = kNaN;
  std::vector<JoinedArray> arrays;
  // The readers' own progress would hide that of the merge.
  const Index count = std::ssize(shards.folders);
  Index index = 0;
  Monitor overall = monitor;
  overall.progress = [&](const Progress&) { return !monitor.progress || monitor.progress({"shards", index, count}); };

  for (; index < count; ++index) {
    report(overall, {});
    const RunFolder shard(shards.folders[index]);
    const figures::SavedRun run(shard.path(), shard.record(), overall);
    SweepCheckpoint checkpoint(shard);
    if (index == 0) {
      state = {Identity(record).hash(), checkpoint.state.plan, checkpoint.state.labels, record.seconds};
      const double given = run.number("options.rotations");
      if (!(given >= 1 && given * static_cast<double>(state.plan.inputs) < 0x1p62))
        run.refuse(kRecordName, "has no count of rotations");
      rotations = static_cast<Index>(given);
      const auto keeps = [&](const RunRecord& one) { return keeps_trajectories(one, state.plan.exact); };
      const bool is_kept = std::ranges::all_of(shards.records, keeps);
      if (is_kept) {
        arrays.emplace_back(folder, kTrajectoriesName, run, state.plan.inputs, rotations);
      } else if (std::ranges::any_of(shards.records, keeps)) {
        warn(monitor, "only some shards kept trajectories.npy, as they are from different releases, so it is left out");
      }
      set_field(record.results, "kept_trajectories", is_kept);
      limit = run.number_or_nan("limiting_ratio");
      if (!run.text("options.keep_covariances").empty())
        arrays.emplace_back(folder, kCovariancesName, run, state.plan.inputs, rotations);
    }
    const Range own = share_of(rotations, {index, count});
    const Range trajectories = {own.first * state.plan.inputs, own.end * state.plan.inputs};
    const Tally part = checkpoint.take_tally(pool, state.plan, trajectories);
    if (!part.done().holds(trajectories)) checkpoint.refuse("it is from before the shard's end");
    tally.merge(part);
    for (const JoinedArray& array : arrays) array.add(run, checkpoint.state, own, state);
  }
  AtomicFile* const values = state.plan.exact ? &folder.add(kValuesName) : nullptr;
  write_sweep_checkpoint(folder.add(kSweepCheckpointName), values, state, tally.save());
  SweepOptions wanted = {.histograms = field(record.options, "histograms") == RecordValue(true)};
  const RecordValue shares = field(record.options, "quantiles");
  if (const auto* given = std::get_if<std::vector<double>>(&shares)) wanted.quantiles = checked_quantiles(*given);
  SweepResult result = tally.finish(limit, monitor, wanted);
  result.seconds = record.seconds;
  add_sweep_tables(folder, record, result, state.labels, monitor);
  set_field(record.results, "resumed_trajectories", Index{0});
  set_field(record.results, "sweep_id", state.id);
}

}  // namespace haarflow
