// ALGOLEARN_LANES before a function builds it for each width of vector. The loader picks the widest
// that the processor runs. Such a function holds plain loops, and throws nothing.
#pragma once

#include <cstdint>

// Picking takes the GNU loader, and happens before ThreadSanitizer has started.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12 && \
    !defined(__SANITIZE_THREAD__)
#define ALGOLEARN_LANES \
  [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define ALGOLEARN_LANES
#endif
