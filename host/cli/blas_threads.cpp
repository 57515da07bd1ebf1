// As it is loaded, OpenBLAS starts a thread for each core that it sees. haarflow never uses them, yet they spin for a
// while, each claims 128 MiB of address space, and under `ulimit -v` they retry that for ever. So while the libraries
// start, the process sees one core.
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string_view>

namespace {

cpu_set_t cores;
bool narrowed = false;

/// Newer versions claim the buffer of that one core before main(), where only this can still report a lack of room.
void require_one_buffer() {
  constexpr std::size_t kBytes = std::size_t{132} << 20;
  void* probe = mmap(nullptr, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (probe != MAP_FAILED) {
    munmap(probe, kBytes);
    return;
  }
  constexpr std::string_view kError = "haarflow: error: there is too little address space to start; raise ulimit -v\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kError.data(), kError.size());
  _exit(2);
}

void narrow(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  require_one_buffer();
  const int core = sched_getcpu();
  if (core < 0 || sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(core, &one);
  narrowed = sched_setaffinity(0, sizeof one, &one) == 0;
}

// A program's .preinit_array runs before the constructors of its libraries, and its own constructors after them.
[[gnu::used, gnu::section(".preinit_array")]] const auto kNarrow = &narrow;

[[gnu::constructor]] void widen() {
  if (narrowed) sched_setaffinity(0, sizeof cores, &cores);
}

}  // namespace
