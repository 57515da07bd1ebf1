// The instruction sets that Highway compiles for. It comes before any of Highway's headers.
#pragma once

// SVE and RVV allow no arrays of vectors, and the other x86 targets would add only build time.
#ifndef HAARFLOW_SIMD_TARGETS
#define HAARFLOW_SIMD_TARGETS (HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON)
#endif
#define HWY_DISABLED_TARGETS (~(HAARFLOW_SIMD_TARGETS | HWY_EMU128 | HWY_SCALAR))
