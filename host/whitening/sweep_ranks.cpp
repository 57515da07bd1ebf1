#include "host/run/ranks.hpp"
#include "host/whitening/sweep_folder.hpp"

namespace haarflow {
namespace {

constexpr double kLongestRound = 5;
/// Of the kept arrays, what a rank holds until the end of a round.
constexpr double kMostArrayBytes = 256 << 20;

struct Report {
  double seconds = 0;
  Index trajectories = 0;  ///< The lowest so many of the share are finished.
  Index steps = 0;
  bool is_cancelled = false;
};

/// What follows the reports.
enum class Next : char { kWork, kMergeAndWork, kMergeAndEnd, kMergeAndCancel };

Report run_share(Driver& driver, Ranges share, double deadline, Tally& tally, const DeferredCancel& deferred,
                 const std::function<void()>& after_window) {
  const Stopwatch stopwatch;
  const Index before = tally.steps();
  const auto watch = [&] {
    after_window();
    if (deferred.is_cancelled()) throw Cancelled();
  };
  const Index size = share.size();
  try {
    watch();
    while (const Index piece =
               Pacer::next_piece(size, driver.chunk(), size - share.size(), stopwatch.seconds(), deadline)) {
      for (const Range range : share.take(piece)) driver.run(range, tally, watch);
    }
  } catch (const Cancelled&) {
    return {.is_cancelled = true};
  }
  return {stopwatch.seconds(), size - share.size(), tally.steps() - before};
}

/// Afterwards rank 0's tally has them all, and the others are empty. A torn one is lost, which happens only on a
/// cancel.
void merge_tallies(Ranks& ranks, ThreadPool& pool, const TallyPlan& plan, Range all, Tally& tally) {
  if (tally.is_torn() && ranks.rank() > 0) tally = Tally(pool, plan);
  int step = 1;
  for (; step < ranks.size() && (ranks.rank() & step) == 0; step *= 2) {
    if (ranks.rank() + step >= ranks.size()) continue;
    Unpacker message(ranks, ranks.rank() + step);
    TallySnapshot snapshot;
    TallySnapshot::each(snapshot,
                        [&]<class Array>(const char*, Array& array, Index) { array = message.take<Array>(); });
    snapshot.values = message.take<std::vector<double>>();
    const std::optional<Tally> theirs = Tally::load(pool, plan, snapshot, all);
    if (!theirs) fail_with("the statistics of another rank arrived damaged; check the network, and resume");
    tally.merge(*theirs);
  }
  if (ranks.rank() == 0) return;
  const TallySnapshot snapshot = tally.save();
  std::string message;
  TallySnapshot::each(snapshot, [&](const char*, const auto& array, Index) { pack(message, array); });
  pack(message, snapshot.values);
  ranks.send(ranks.rank() - step, message);
  tally = Tally(pool, plan);
}

void write_arrays(Unpacker message, const SweepWriters& writers) {
  while (!message.at_end()) {
    const std::optional<ArrayWriter>& writer = message.take<bool>() ? writers.covariances : writers.trajectories;
    const auto offset = message.take<Index>();
    writer.value().write_bytes(offset, message.take<std::string_view>());
  }
}

Index most_in_a_share(const SweepPlan& plan) {
  double bytes = 0;
  for (const auto& layout : {plan.trajectories_layout(), plan.covariances_layout()})
    bytes += layout ? layout->bytes() : 0;
  const Index all = plan.own_trajectories().size();
  return bytes > kMostArrayBytes ? static_cast<Index>(static_cast<double>(all) * kMostArrayBytes / bytes) : all;
}

}  // namespace

void lead_rounds(Ranks& ranks, Device& device, const SweepPlan& plan, SweepFolder& folder,
                 const DeferredCancel& deferred) {
  const std::unique_ptr<Driver> driver = make_driver(device, plan, folder.writers(), deferred.monitor());
  std::vector<Index> chunks = {driver->chunk()};
  for (int rank = 1; rank < ranks.size(); ++rank) {
    Unpacker ready(ranks, rank);
    chunks.push_back(ready.take<Index>());
    add_device(folder.record(), ready.take<std::string>());
  }
  Pacer pacer(chunks);
  Tally& tally = folder.tally();
  const Range all = plan.own_trajectories();
  Stage stage = next_stage(plan, tally);
  Ranges left = tally.done().missing(stage.trajectories);
  const Index resumed = tally.steps();
  Index steps = resumed;
  Index shown = resumed;

  Next next = Next::kWork;
  bool is_due = false;
  while (next == Next::kWork || next == Next::kMergeAndWork) {
    const double round = std::min(folder.interval(), kLongestRound);
    const std::vector<Index> shares = pacer.shares(left.size(), round / Pacer::kDeadlineShare, most_in_a_share(plan));
    const double deadline = pacer.deadline(shares);
    const bool has_work = left.size() > 0;
    std::vector<Ranges> dealt(ranks.size());
    for (int rank = 0; rank < ranks.size(); ++rank) {
      dealt[rank].add_each(left.take(shares[rank]));
      if (rank > 0) ranks.send(rank, packed(deadline, dealt[rank].parts()));
    }
    if (next == Next::kMergeAndWork && is_due) folder.checkpoint();

    // Within a round, the others are taken to keep our pace.
    const double times = static_cast<double>(std::reduce(shares.begin(), shares.end())) /
                         static_cast<double>(std::max<Index>(shares[0], 1));
    const Index before = tally.steps();
    std::vector<Report> reports = {run_share(*driver, dealt[0], deadline, tally, deferred, [&] {
      const auto here = static_cast<double>(tally.steps() + tally.open_steps() - before);
      shown = std::max(shown, steps + static_cast<Index>(times * here));
      report(deferred.monitor(), sweep_progress(tally, shown, stage.expected, plan.options.layers, resumed));
    })};
    for (int rank = 1; rank < ranks.size(); ++rank) reports.push_back(Unpacker(ranks, rank).take<Report>());

    for (int rank = 0; rank < ranks.size(); ++rank) {
      pacer.measure(rank, reports[rank].trajectories, reports[rank].seconds);
      steps += reports[rank].steps;
      dealt[rank].take(reports[rank].trajectories);
      left.add_each(dealt[rank].parts());
    }
    is_due = folder.seconds_since_checkpoint() + round / 2 >= folder.interval();
    // Only the merged tally tells whether a target is met. If it is, a round without work follows.
    next = is_due ? Next::kMergeAndWork : Next::kWork;
    if (left.size() == 0) next = plan.options.target_se && has_work ? Next::kMergeAndWork : Next::kMergeAndEnd;
    if (std::ranges::any_of(reports, &Report::is_cancelled)) next = Next::kMergeAndCancel;
    for (int rank = 1; rank < ranks.size(); ++rank) ranks.send(rank, packed(next));
    for (int rank = 1; rank < ranks.size(); ++rank) write_arrays(Unpacker(ranks, rank), folder.writers());
    if (next != Next::kWork) merge_tallies(ranks, device.parts().pool, folder.tally_plan(), all, tally);
    if (next == Next::kMergeAndWork) {
      stage = next_stage(plan, tally);
      left = tally.done().missing(stage.trajectories);
    }
  }
  if (next == Next::kMergeAndCancel) throw Cancelled();
}

void follow_rounds(Ranks& ranks, Device& device, const SweepPlan& plan, const DeferredCancel& deferred) {
  std::string arrays;
  const auto sink = [&](bool is_covariances) {
    return [&arrays, is_covariances](Index offset, std::string_view bytes) {
      pack(arrays, is_covariances, offset, bytes);
    };
  };
  SweepWriters writers;
  if (plan.trajectories_layout()) writers.trajectories.emplace(sink(false));
  if (plan.covariances_layout()) writers.covariances.emplace(sink(true));
  const TallyPlan tally_plan = plan_tally(device, plan, deferred.monitor());
  Tally tally(device.parts().pool, tally_plan);
  const std::unique_ptr<Driver> driver = make_driver(device, plan, writers, deferred.monitor());
  ranks.send(0, packed(driver->chunk(), kind_of(device)));

  Next next = Next::kWork;
  for (Index steps = 0; next == Next::kWork || next == Next::kMergeAndWork;) {
    Unpacker order(ranks, 0);
    const auto deadline = order.take<double>();
    Ranges share;
    share.add_each(order.take<std::vector<Range>>());
    const Index others = steps - tally.steps();
    const Report outcome = run_share(*driver, share, deadline, tally, deferred, [&] {
      report(deferred.monitor(), {"steps", others + tally.steps() + tally.open_steps()});
    });
    steps += outcome.steps;
    ranks.send(0, packed(outcome));
    next = Unpacker(ranks, 0).take<Next>();
    ranks.send(0, arrays);
    arrays.clear();
    if (next != Next::kWork) merge_tallies(ranks, device.parts().pool, tally_plan, plan.own_trajectories(), tally);
  }
  if (next == Next::kMergeAndCancel) throw Cancelled();
}

}  // namespace haarflow
