// As it is loaded, OpenBLAS starts a thread for each core that it sees. haarflow never uses them, yet they spin for a
// while, each claims 128 MiB of address space, and under `ulimit -v` they retry that for ever. So while the libraries
// start, the process sees one core.
#include <sched.h>

namespace {

cpu_set_t cores;
bool narrowed = false;

void narrow(int /*argc*/, char** /*argv*/, char** /*environment*/) {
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
