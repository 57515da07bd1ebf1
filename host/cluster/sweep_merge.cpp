// A sweep's shards are ranges of its rotations, so their tallies merge, and their arrays join along the second axis.
#include <fmt/format.h>

#include "host/cluster/array_sum.hpp"
#include "host/cluster/shards.hpp"
#include "host/cluster/sweep_checkpoint.hpp"
#include "host/cluster/sweep_tables.hpp"
#include "host/core/monitor.hpp"
#include "host/io/array_reader.hpp"
#include "host/report/saved_run.hpp"
#include "host/whitening/plan.hpp"

namespace haarflow {
namespace {

/// One of the kept arrays, in the merged folder.
class JoinedArray {
 public:
  /// Its further axes are those of the first shard's.
  JoinedArray(RunFolder& folder, const char* name, const figures::SavedRun& first, Index inputs, Index rotations)
      : name_(name), layout_(layout_in(first, name, inputs, rotations)), writer_(layout_, folder.add(name)) {}

  void add(const figures::SavedRun& shard, const SweepState& state, Range rotations) const {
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
      }
    }
    reader->finish();
    if (sum != (std::string_view(name_) == kTrajectoriesName ? state.trajectories_sum : state.covariances_sum)) {
      shard.refuse(name_, "does not match its checksum");
    }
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
      state = checkpoint.state;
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
    for (const JoinedArray& array : arrays) array.add(run, checkpoint.state, own);
  }
  SweepResult result = tally.finish(limit, monitor);
  result.seconds = record.seconds;
  add_sweep_tables(folder, record, result, state.labels, monitor);
  set_field(record.results, "resumed_trajectories", Index{0});
  set_field(record.results, "sweep_id", id_of(record));
}

}  // namespace haarflow
