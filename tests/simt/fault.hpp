#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace haarflow::simt {

/// Ends the program on a misuse that a real card would not report: it would hang, or compute something else.
[[noreturn]] inline void fault(const std::string& what) {
  std::fprintf(stderr, "emulated card: %s\n", what.c_str());
  std::abort();
}

}  // namespace haarflow::simt
