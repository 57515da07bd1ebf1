// Preloaded into the command, this kills it just before its rename number DIE_AT_RENAME.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those of stdio.h are reserved.
extern "C" __attribute__((visibility("default"))) int rename(const char* from, const char* to) noexcept {
  static std::atomic<long> count = 0;
  const char* last = std::getenv("DIE_AT_RENAME");
  if (last != nullptr && ++count == std::strtol(last, nullptr, 10)) kill(getpid(), SIGKILL);
  return static_cast<int>(syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0));
}
