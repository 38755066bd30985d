// Starts kernels, and gives them memory.
#pragma once

#include <cuda_runtime.h>

#include <climits>
#include <stdexcept>
#include <string>

#include "launches.hpp"

namespace algolearn::cuda {

constexpr int kThreads = 256;

__host__ __device__ constexpr Index count_tiles(Index rows, Index tile) {
  return (rows + tile - 1) / tile;
}

// For a kernel that has a thread for each cell of an array.
__device__ inline Index own_cell() { return Index{blockIdx.x} * kThreads + threadIdx.x; }

inline void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(std::string(call) + " failed: " + cudaGetErrorString(status));
}

// Cuts the caller's memory into arrays. If there is none, it only counts the bytes.
class Workspace {
 public:
  explicit Workspace(Address start) : start_(start) {}

  template <class T>
  T* take(Index count) {
    const Address address = start_ + bytes_;
    bytes_ += count_tiles(count * sizeof(T), kAlignment) * kAlignment;
    return count ? reinterpret_cast<T*>(address) : nullptr;
  }

  Index bytes() const { return bytes_; }

 private:
  static constexpr Index kAlignment = 256;  // that of cudaMalloc

  Address start_;
  Index bytes_ = 0;
};

class Queue {
 public:
  Queue(Index device, Address stream) : stream_(reinterpret_cast<cudaStream_t>(stream)) {
    check(cudaSetDevice(static_cast<int>(device)), "cudaSetDevice");
  }

  template <class Problem>
  void launch(void (*kernel)(Problem), const Problem& problem, Index blocks, Index splits = 1,
              int threads = kThreads) const {
    if (blocks > INT_MAX) throw std::runtime_error("there are more tiles than a grid can hold");
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(static_cast<unsigned>(blocks), static_cast<unsigned>(splits));
    config.blockDim = dim3(threads);
    config.stream = stream_;
    check(cudaLaunchKernelEx(&config, kernel, problem), "cudaLaunchKernelEx");
  }

  void clear(bool* flags, Index count) const {
    check(cudaMemsetAsync(flags, 0, count, stream_), "cudaMemsetAsync");
  }

  // Waits for all that is queued, as a copy to the host's ordinary memory does.
  bool read(const bool* flag) const {
    bool value = false;
    check(cudaMemcpyAsync(&value, flag, 1, cudaMemcpyDeviceToHost, stream_), "cudaMemcpyAsync");
    return value;
  }

 private:
  cudaStream_t stream_;
};

}  // namespace algolearn::cuda
