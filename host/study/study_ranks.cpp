#include "host/study/study_ranks.hpp"

#include <thread>

#include "host/cluster/message.hpp"
#include "host/core/monitor.hpp"
#include "host/core/stopwatch.hpp"
#include "host/io/quote.hpp"
#include "host/io/record_text.hpp"
#include "host/io/run_folder.hpp"

namespace haarflow {
namespace {

constexpr double kSecondsBetweenNews = 1;
constexpr double kSecondsBetweenLooks = 0.005;

/// What a follower tells. Rank 0 answers kUnderWay at once, with whether to go on, and the others with an Order when it
/// has one.
enum class News : char { kUnderWay, kReady, kFinished, kCancelled };
enum class Order : char { kTrain, kEnd, kCancel };

class Leader {
 public:
  Leader(Ranks& ranks, const StudyWork& study, const Patient& patient)
      : ranks_(ranks), study_(study), patient_(patient), followers_(ranks.size()), busy_(ranks.size() - 1) {}

  bool is_cancelled() const { return is_cancelled_ || patient_.is_cancelled(); }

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
  const Patient& patient_;
  std::vector<Follower> followers_;  ///< By rank.
  int busy_;                         ///< Followers from which a message is still to come.
  std::size_t next_ = 0;
  bool is_cancelled_ = false;
  Stopwatch since_;
};

/// Returns the news of its end, with its warnings.
std::string train_for_leader(Ranks& ranks, Device& device, const StudyPlan& plan, const NetworkFolder& network,
                             const Patient& patient) {
  Stopwatch since;
  bool awaits_answer = false;
  bool goes_on = true;
  std::string warnings;
  const auto hear = [&] {
    goes_on = Unpacker(ranks, 0).take<bool>();
    awaits_answer = false;
  };
  const auto on_progress = [&](const Progress& progress) {
    report(patient.monitor(), progress);
    if (awaits_answer && ranks.has_message(0)) hear();
    if (goes_on && !awaits_answer && progress.loss && since.seconds() >= kSecondsBetweenNews) {
      ranks.send(0, packed(News::kUnderWay, progress.done, progress.total, *progress.loss));
      awaits_answer = true;
      since = {};
    }
    return goes_on && !patient.is_cancelled();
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

void lead_study(Ranks& ranks, Device& device, const StudyWork& study, const Patient& patient) {
  for (int rank = 1; rank < ranks.size(); ++rank) ranks.send(rank, absolute(study.folder).string());
  Leader leader(ranks, study, patient);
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

void follow_study(Ranks& ranks, Device& device, const StudyPlan& plan, const Patient& patient) {
  const std::filesystem::path folder = ranks.receive(0);
  const std::string record = find_record(folder / kRecordName).text;
  if (record.empty() || text_of(field(parse_record(record).results, "study_id")) != plan.id) {
    throw RuntimeFailure(
        fmt::format("this machine does not see the study that rank 0 has begun in {}; choose an --out on a disk that "
                    "all ranks share",
                    printable(folder.string())));
  }
  ranks.send(0, packed(News::kReady));
  while (true) {
    Unpacker message(ranks, 0);
    const auto order = message.take<Order>();
    if (order == Order::kEnd) return;
    if (order == Order::kCancel) throw Cancelled();
    const NetworkFolder network(folder, {message.take<std::string>(), message.take<Index>(), message.take<Index>()});
    ranks.send(0, train_for_leader(ranks, device, plan, network, patient));
  }
}

}  // namespace haarflow
