#include "host/cli/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <initializer_list>
#include <string_view>

namespace haarflow::cli {
namespace {

std::atomic<bool> deferred = false;
std::atomic<bool> tolerant = false;
std::atomic<int> pending = 0;

void on_signal(int signal) {
  if (!deferred) _exit(128 + signal);
  const bool is_repeated = pending.exchange(signal) != 0;
  if (tolerant) return;
  if (is_repeated && signal == SIGINT) _exit(128 + signal);
  if (is_repeated) return;  // `timeout` sends its SIGTERM twice.
  constexpr std::string_view kNote = "\nhaarflow: stopping after this step; Ctrl-C now quits at once\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kNote.data(), kNote.size());
}

}  // namespace

void handle_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const bool under_nohup = std::signal(signal, on_signal) == SIG_IGN && signal == SIGHUP;
    if (under_nohup) std::signal(signal, SIG_IGN);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // A file past its size limit is then a write error with a message.
}

void defer_signals() { deferred = true; }

void tolerate_repeated_signals() { tolerant = true; }

int pending_signal() { return pending; }

}  // namespace haarflow::cli
