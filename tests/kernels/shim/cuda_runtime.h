// Stands in for the CUDA runtime, so that the kernels' own source runs where there is no GPU. A
// thread is a coroutine that runs until it must wait for others, and blocks run one after another.
#pragma once

#define _XOPEN_SOURCE 700  // macOS has ucontext.h only with this.
#include <ucontext.h>

#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#define __host__
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static

struct dim3 {
  dim3(unsigned x = 1, unsigned y = 1) : x(x), y(y) {}
  unsigned x, y;
};

struct float2 {
  float x, y;
};

#define CUDART_VERSION 13020

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidDevice,
  cudaErrorInvalidConfiguration,
  cudaErrorInsufficientDriver,
  cudaErrorInvalidDeviceFunction,
  cudaErrorNoKernelImageForDevice,
  cudaErrorUnsupportedPtxVersion
};
enum cudaMemcpyKind { cudaMemcpyDeviceToHost };
struct cudaFuncAttributes {};
struct cudaDeviceProp {
  int major, minor;
};
using cudaStream_t = struct Stream*;

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

inline dim3 threadIdx, blockIdx, gridDim;

inline long long __double_as_longlong(double x) { return std::bit_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return std::bit_cast<double>(x); }
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
inline double rsqrt(double x) { return 1 / std::sqrt(x); }

namespace shim {

constexpr unsigned kMostThreads = 256, kStackBytes = 1 << 16;

inline ucontext_t scheduler, threads[kMostThreads];
inline unsigned block_size, finished;
inline bool progress;
inline std::function<void()> body;

// A place where some threads wait for each other: those of the block, or of one warp.
struct Meeting {
  unsigned arrived = 0, round = 0;

  void attend(unsigned expected) {
    const unsigned own = round;
    progress = true;
    if (++arrived == expected) {
      arrived = 0;
      ++round;
    }
    while (round == own) swapcontext(&threads[threadIdx.x], &scheduler);
  }
};

// Each of `count` neighbouring threads brings a value, and gets those of all. Nobody is more than
// one round ahead, so two sets of values are enough.
template <class Value, bool WholeBlock = false>
const Value* gather(const Value& value) {
  static Meeting meetings[kMostThreads / 32];
  static Value values[2][kMostThreads];
  const unsigned count = WholeBlock ? block_size : 32, group = threadIdx.x / count;
  Value* const own = values[meetings[group].round % 2];
  own[threadIdx.x] = value;
  meetings[group].attend(count);
  return own + group * count;
}

inline void run_thread() {
  body();
  progress = true;
  ++finished;
  for (;;) swapcontext(&threads[threadIdx.x], &scheduler);
}

inline void run_block() {
  static std::vector<char> stacks(kMostThreads * kStackBytes);
  for (unsigned thread = 0; thread < block_size; ++thread) {
    getcontext(&threads[thread]);
    threads[thread].uc_stack.ss_sp = &stacks[thread * kStackBytes];
    threads[thread].uc_stack.ss_size = kStackBytes;
    makecontext(&threads[thread], run_thread, 0);
  }
  for (finished = 0; finished < block_size;) {
    progress = false;
    for (threadIdx.x = 0; threadIdx.x < block_size; ++threadIdx.x) {
      swapcontext(&scheduler, &threads[threadIdx.x]);
    }
    if (progress) continue;
    std::fputs("some threads wait for others that will never come\n", stderr);
    std::abort();
  }
}

template <bool WholeBlock>
bool any(bool vote) {
  return std::memchr(gather<char, WholeBlock>(vote), true, WholeBlock ? block_size : 32);
}

inline cudaStream_t last_stream;

// The machine that is pretended. Its build has machine code from sm_75 to sm_121, and PTX.
inline int driver = CUDART_VERSION, architecture = 90;

}  // namespace shim

inline void __syncthreads() { shim::gather<char, true>(0); }
inline bool __syncthreads_or(bool vote) { return shim::any<true>(vote); }
inline bool __any_sync(unsigned, bool vote) { return shim::any<false>(vote); }

inline float __shfl_xor_sync(unsigned, float value, unsigned lanes) {
  return shim::gather(value)[threadIdx.x % 32 ^ lanes];
}

inline cudaError_t cudaMemsetAsync(void* target, int value, std::size_t bytes, cudaStream_t) {
  std::memset(target, value, bytes);
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes,
                                   cudaMemcpyKind, cudaStream_t) {
  std::memcpy(target, source, bytes);
  return cudaSuccess;
}

inline const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorInvalidDevice ? "invalid device ordinal" : "invalid configuration";
}

inline cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

inline cudaError_t cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : cudaErrorInvalidDevice;
}

inline cudaError_t cudaDriverGetVersion(int* version) {
  *version = shim::driver;
  return cudaSuccess;
}

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {shim::architecture / 10, shim::architecture % 10};
  return cudaSuccess;
}

inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, void (*)()) {
  if (shim::architecture < 75) return cudaErrorNoKernelImageForDevice;
  const bool needs_ptx = shim::architecture >= 130;
  return needs_ptx && shim::driver < CUDART_VERSION ? cudaErrorUnsupportedPtxVersion : cudaSuccess;
}

template <class Problem>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Problem),
                               const Problem& problem) {
  const dim3 grid = config->gridDim;
  if (grid.x == 0 || grid.y == 0 || grid.y > 65535 || config->blockDim.x > shim::kMostThreads) {
    return cudaErrorInvalidConfiguration;
  }
  shim::last_stream = config->stream;
  shim::block_size = config->blockDim.x;
  shim::body = [&] { kernel(problem); };
  gridDim = grid;
  for (unsigned index = 0; index < grid.x * grid.y; ++index) {
    blockIdx = dim3(index % grid.x, index / grid.x);
    shim::run_block();
  }
  return cudaSuccess;
}
