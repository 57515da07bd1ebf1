#include <thread>
#include "host/flow/study.hpp"
#include "host/run/ranks.hpp"

namespace haarflow {

StudyMonitor::StudyMonitor(const StudyPlan& plan, const Workload& work, const Monitor& monitor)
    : monitor_(monitor),
      steps_(static_cast<double>(plan.training.steps)),
      total_(steps_ * static_cast<double>(plan.networks().size())) {
  double left = 0;
  double seconds = 0;
  for (const Job& job : work.jobs) {
    const auto steps = static_cast<double>(plan.training.steps - job.steps_taken);
    left += steps;
    seconds += steps * job.step_seconds;
  }
  done_ = resumed_ = total_ - left;
  mean_step_seconds_ = seconds > 0 ? seconds / left : 1;
}

double StudyMonitor::worth(const Job& job, double step) const {
  return std::max(step - static_cast<double>(job.steps_taken), 0.0) * job.step_seconds / mean_step_seconds_;
}

Progress StudyMonitor::progress() const {
  double more = 0;
  for (const auto& [job, part] : under_way_) more += part;
  return {"steps", std::llround(done_ + more), std::llround(total_), std::llround(resumed_), loss_};
}

void StudyMonitor::show() const { report(monitor_, progress()); }

Monitor StudyMonitor::begin(const Job& job) {
  return {[this, &job](const Progress& own) {
            if (own.loss && own.total > 0) {  // Otherwise it is not training, but may still be cancelled.
              under_way_[&job] = worth(job, steps_ * static_cast<double>(own.done) / static_cast<double>(own.total));
              loss_ = own.loss;
            }
            return !monitor_.progress || monitor_.progress(progress());
          },
          [this, &job](const std::string& message) {
            // Most shallow networks draw that one, each with its own numbers.
            const std::string_view kind = message.starts_with(kWorseThanGaussian) ? kWorseThanGaussian : message;
            if (warned_.emplace(kind).second) warn(monitor_, "{}: {}", job.id.folder_name(), message);
          },
          {},
          as_marked};
}

void StudyMonitor::end(const Job& job) {
  done_ += worth(job, steps_);
  under_way_.erase(&job);
}

namespace {

constexpr double kSecondsBetweenNews = 1;
constexpr double kSecondsBetweenLooks = 0.005;

/// What a follower tells. Rank 0 answers kUnderWay at once, with whether to go on, and the others with an Order when it
/// has one.
enum class News : char { kUnderWay, kReady, kFinished, kCancelled };
enum class Order : char { kTrain, kEnd, kCancel };

class Leader {
 public:
  Leader(Ranks& ranks, const StudyWork& study, const DeferredCancel& deferred)
      : ranks_(ranks), study_(study), deferred_(deferred), followers_(ranks.size()), busy_(ranks.size() - 1) {}

  bool is_cancelled() const { return is_cancelled_ || deferred_.is_cancelled(); }

  /// Null if there is none to start.
  const Job* next_job() {
    return !is_cancelled() && next_ < study_.work.jobs.size() ? &study_.work.jobs[next_++] : nullptr;
  }

  void answer() {
    if (since_.seconds() < kSecondsBetweenLooks) return;
    for (int rank = 1; rank < ranks_.size(); ++rank) {
      if (ranks_.has_message(rank)) answer(rank);
    }
    since_ = {};
  }

  void finish() {
    while (busy_ > 0) {
      std::this_thread::sleep_for(std::chrono::duration<double>(kSecondsBetweenLooks));
      study_.overall.show();
      answer();
    }
    for (int rank = 1; rank < ranks_.size(); ++rank)
      ranks_.send(rank, packed(is_cancelled() ? Order::kCancel : Order::kEnd));
    if (is_cancelled()) throw Cancelled();
  }

 private:
  struct Follower {
    const Job* job = nullptr;
    Monitor monitor;
  };

  void answer(int rank) {
    Follower& follower = followers_[rank];
    Unpacker message(ranks_, rank);
    const auto news = message.take<News>();
    if (news == News::kUnderWay) {
      report(follower.monitor, {"steps", message.take<Index>(), message.take<Index>(), 0, message.take<double>()});
      return ranks_.send(rank, packed(!is_cancelled()));
    }
    is_cancelled_ |= news == News::kCancelled;
    const Job* const ended = follower.job;
    Scores scores;
    if (news == News::kFinished) {
      scores = {StudyRow{ended->id.depth, ended->id.run, message.take<double>(), message.take<double>(),
                         message.take<double>(), message.take<double>(), ended->id.coupling},
                message.take<Index>(), message.take<std::vector<double>>()};
    }
    while (!message.at_end()) warn(follower.monitor, message.take<std::string>());

    follower.job = next_job();
    if (const Job* job = follower.job) {
      follower.monitor = study_.overall.begin(*job);
      ranks_.send(rank, packed(Order::kTrain, job->id.coupling, job->id.depth, job->id.run));
    } else {
      --busy_;
    }
    if (news != News::kFinished) return;
    study_.overall.end(*ended);
    study_.take(std::move(scores));
  }

  Ranks& ranks_;
  const StudyWork& study_;
  const DeferredCancel& deferred_;
  std::vector<Follower> followers_;  ///< By rank.
  int busy_;                         ///< Followers from which a message is still to come.
  std::size_t next_ = 0;
  bool is_cancelled_ = false;
  Stopwatch since_;
};

/// Returns the news of its end, with its warnings.
std::string train_for_leader(Ranks& ranks, Device& device, const StudyPlan& plan, const NetworkFolder& network,
                             const DeferredCancel& deferred) {
  Stopwatch since;
  bool awaits_answer = false;
  bool goes_on = true;
  std::string warnings;
  const auto hear = [&] {
    goes_on = Unpacker(ranks, 0).take<bool>();
    awaits_answer = false;
  };
  const auto on_progress = [&](const Progress& progress) {
    report(deferred.monitor(), progress);
    if (awaits_answer && ranks.has_message(0)) hear();
    if (goes_on && !awaits_answer && progress.loss && since.seconds() >= kSecondsBetweenNews) {
      ranks.send(0, packed(News::kUnderWay, progress.done, progress.total, *progress.loss));
      awaits_answer = true;
      since = {};
    }
    return goes_on && !deferred.is_cancelled();
  };
  std::string news;
  try {
    const Scores scores =
        network.finish(device, plan, {on_progress, [&](const std::string& text) { pack(warnings, text); }});
    const StudyRow& row = scores.row;
    news = packed(News::kFinished, row.loss, row.s, row.g_plus_entropy, row.next_bound, scores.dim, scores.samples);
  } catch (const Cancelled&) {
    news = packed(News::kCancelled);
  }
  if (awaits_answer) hear();
  return news + warnings;
}

}  // namespace

void lead_study(Ranks& ranks, Device& device, const StudyWork& study, const DeferredCancel& deferred) {
  for (int rank = 1; rank < ranks.size(); ++rank) ranks.send(rank, absolute(study.folder).string());
  Leader leader(ranks, study, deferred);
  try {
    while (const Job* job = leader.next_job()) {
      const Monitor own = study.overall.begin(*job);
      const auto on_progress = [&](const Progress& progress) {
        report(own, progress);
        leader.answer();
        return !leader.is_cancelled();
      };
      study.take(NetworkFolder(study.folder, job->id).finish(device, study.plan, {on_progress, own.warning}));
      study.overall.end(*job);
    }
  } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): finish() throws it again, once the others have stopped.
  }
  leader.finish();
}

void follow_study(Ranks& ranks, Device& device, const StudyPlan& plan, const DeferredCancel& deferred) {
  const std::filesystem::path folder = ranks.receive(0);
  const std::string record = find_record(folder / kRecordName).text;
  if (record.empty() || text_of(field(parse_record(record).results, "study_id")) != plan.id) {
    fail_with(
        "this machine does not see the study that rank 0 has begun in {}; choose an ⟨out⟩ on a disk that all ranks "
        "share",
        printable(folder.string()));
  }
  ranks.send(0, packed(News::kReady));
  while (true) {
    Unpacker message(ranks, 0);
    const auto order = message.take<Order>();
    if (order == Order::kEnd) return;
    if (order == Order::kCancel) throw Cancelled();
    const NetworkFolder network(folder, {message.take<std::string>(), message.take<Index>(), message.take<Index>()});
    ranks.send(0, train_for_leader(ranks, device, plan, network, deferred));
  }
}

}  // namespace haarflow
