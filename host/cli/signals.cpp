#include "host/cli/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace haarflow::cli {
namespace {

std::atomic<bool> deferred = false;
std::atomic<int> pending = 0;

void on_signal(int signal) {
  if (!deferred || pending.exchange(signal) != 0) _exit(128 + signal);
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

int pending_signal() { return pending; }

}  // namespace haarflow::cli
