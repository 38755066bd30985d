// Stands in for the CUDA runtime, so that the kernels' own source runs where there is no GPU. A
// block is a set of host threads, __syncthreads is a barrier, and blocks run one after another.
#pragma once

#include <atomic>
#include <barrier>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static

struct dim3 {
  dim3(unsigned x = 1, unsigned y = 1) : x(x), y(y) {}
  unsigned x, y;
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
struct cudaFuncAttributes {};
struct cudaDeviceProp {
  int major, minor;
};
using cudaStream_t = struct Stream*;

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

inline thread_local dim3 threadIdx, blockIdx, gridDim;

inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
inline double rsqrt(double x) { return 1 / std::sqrt(x); }

namespace shim {

class Block {
 public:
  explicit Block(unsigned threads) : threads_(threads), barrier_(threads, Completion{this}) {}

  bool synchronize(bool vote) {
    if (!vote) dissent_ = true;
    barrier_.arrive_and_wait();
    return unanimous_;
  }

  void finish() {
    ++finished_;
    barrier_.arrive_and_wait();
  }

 private:
  struct Completion {
    Block* block;
    void operator()() const noexcept {
      block->unanimous_ = !block->dissent_.exchange(false);
      if (block->finished_.exchange(0) % block->threads_ == 0) return;
      std::fputs("some threads of a block missed a __syncthreads\n", stderr);
      std::abort();
    }
  };

  const unsigned threads_;
  std::barrier<Completion> barrier_;
  std::atomic<unsigned> finished_ = 0;
  std::atomic<bool> dissent_ = false;
  bool unanimous_ = true;
};

inline Block* block;
inline cudaStream_t last_stream;

// The machine that is pretended. Its build has machine code from sm_75 to sm_121, and PTX.
inline int driver = CUDART_VERSION, architecture = 90;

}  // namespace shim

inline void __syncthreads() { shim::block->synchronize(true); }
inline int __syncthreads_and(int vote) { return shim::block->synchronize(vote); }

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
  if (grid.x == 0 || grid.y == 0 || grid.y > 65535 || config->blockDim.x > 1024) {
    return cudaErrorInvalidConfiguration;
  }
  shim::Block block(config->blockDim.x);
  shim::block = &block;
  shim::last_stream = config->stream;
  std::vector<std::thread> threads;
  for (unsigned thread = 0; thread < config->blockDim.x; ++thread) {
    threads.emplace_back([&, thread] {
      threadIdx = dim3(thread, 0);
      gridDim = grid;
      for (unsigned index = 0; index < grid.x * grid.y; ++index) {
        blockIdx = dim3(index % grid.x, index / grid.x);
        kernel(problem);
        block.finish();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return cudaSuccess;
}
