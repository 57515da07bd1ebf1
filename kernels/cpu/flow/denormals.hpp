#pragma once

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace haarflow::cpu {

/// While it lives, this thread takes denormal numbers as zero. The moments of a weight that has no gradient decay into
/// them and stay there, and many processors take a hundred cycles over each.
class FlushDenormals {
 public:
  FlushDenormals() { set_mode(saved_ | kFlush); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { set_mode(saved_); }

 private:
#ifdef __SSE__
  static constexpr unsigned kFlush = 0x8040;  // MXCSR's flush-to-zero and denormals-are-zero.
  static unsigned mode() { return _mm_getcsr(); }
  static void set_mode(unsigned mode) { _mm_setcsr(mode); }
#else
  static constexpr unsigned kFlush = 0;  // Arm takes them at full speed.
  static unsigned mode() { return 0; }
  static void set_mode(unsigned /*mode*/) {}
#endif

  unsigned saved_ = mode();
};

}  // namespace haarflow::cpu
