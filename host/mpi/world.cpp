// MPI's default error handler ends the job with a message, so no call's status is checked.
#include "host/mpi/world.hpp"

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <vector>

namespace haarflow {
namespace {

/// A message goes in pieces, since MPI counts in int. The last is shorter than this.
constexpr std::size_t kPiece = std::size_t{1} << 30;
constexpr int kTag = 0;

/// MPI's own waits spin, and would take the core from a rank that still works on it.
template <class Condition>
void sleep_until(Condition is_met) {
  using std::chrono::microseconds;
  for (microseconds pause(10); !is_met(); pause = std::min(pause * 5 / 4, microseconds(1000)))
    std::this_thread::sleep_for(pause);
}

Seat find_seat() {
  std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
  int length = 0;
  MPI_Get_processor_name(host.data(), &length);
  Seat seat = {.host = std::string(host.data(), length)};

  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int count = 0;
  MPI_Comm_size(node, &count);
  MPI_Comm_rank(node, &seat.local_rank);
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  std::vector<cpu_set_t> masks(count);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, masks.data(), sizeof own, MPI_BYTE, node);
  MPI_Comm_free(&node);
  const auto overlaps = [&](cpu_set_t mask) {
    CPU_AND(&mask, &mask, &own);
    return CPU_COUNT(&mask) > 0;
  };
  seat.sharers = std::max(static_cast<int>(std::ranges::count_if(masks, overlaps)), 1);
  return seat;
}

class MpiWorld final : public World {
 public:
  MpiWorld() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    seat_ = find_seat();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  const Seat& seat() const override { return seat_; }

  void send(int to, std::string_view message) override {
    for (std::size_t sent = 0; sent <= message.size(); sent += kPiece) {
      const std::string_view piece = message.substr(sent, kPiece);
      MPI_Send(piece.data(), static_cast<int>(piece.size()), MPI_BYTE, to, kTag, MPI_COMM_WORLD);
    }
  }

  std::string receive(int from) override {
    sleep_until([&] { return has_message(from); });
    std::string message;
    for (int count = kPiece; count == kPiece;) {
      MPI_Status status;
      MPI_Probe(from, kTag, MPI_COMM_WORLD, &status);
      MPI_Get_count(&status, MPI_BYTE, &count);
      message.resize(message.size() + count);
      MPI_Recv(message.data() + message.size() - count, count, MPI_BYTE, from, kTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return message;
  }

  bool has_message(int from) override {
    int found = 0;
    // A probe may take in a message that only the next one reports.
    for (int tries = 0; tries < 2 && found == 0; ++tries)
      MPI_Iprobe(from, kTag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    return found != 0;
  }

  int finish(int status) override {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &status, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
    sleep_until([&] {
      int done = 0;
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      return done != 0;
    });
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return status;
  }

  [[noreturn]] void abort(int status) override {
    MPI_Abort(MPI_COMM_WORLD, status);
    std::_Exit(status);
  }

 private:
  int rank_ = 0;
  int size_ = 1;
  Seat seat_;
};

}  // namespace
}  // namespace haarflow

haarflow::World* haarflow_start_mpi() {
  static haarflow::MpiWorld world;
  return &world;
}
