// Finds out whether the kernels can run on a device, before any is started.
#include "launching.cuh"

namespace algolearn::cuda {
namespace {

// Compiled for the same architectures as the kernels that do the work.
__global__ void probe_kernel() {}

// The thread's current device is PyTorch's too, so it is put back.
cudaError_t probe(int device) {
  int current = 0;
  cudaError_t status = cudaGetDevice(&current);
  if (status == cudaSuccess) status = cudaSetDevice(device);
  if (status != cudaSuccess) return status;
  cudaFuncAttributes attributes;
  status = cudaFuncGetAttributes(&attributes, probe_kernel);
  check(cudaSetDevice(current), "cudaSetDevice");
  return status;
}

std::string release(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace

std::string find_obstacle(int device) {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  if (driver == 0) return "there is no NVIDIA driver";
  const std::string old_driver = "the NVIDIA driver is too old: it supports CUDA " +
                                 release(driver) + ", and the kernels were built with CUDA " +
                                 release(CUDART_VERSION);
  // Within a major release, an older driver still runs machine code, though not PTX.
  if (driver / 1000 < CUDART_VERSION / 1000) return old_driver;

  const cudaError_t status = probe(device);
  if (status == cudaSuccess) return "";
  if (status == cudaErrorInsufficientDriver || status == cudaErrorUnsupportedPtxVersion) {
    return old_driver;
  }
  if (status != cudaErrorNoKernelImageForDevice && status != cudaErrorInvalidDeviceFunction) {
    return cudaGetErrorString(status);
  }
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
  const std::string architecture = std::to_string(10 * properties.major + properties.minor);
  return "this build has no code for its architecture, sm_" + architecture +
         "; build with CUDAARCHS=" + architecture + " and a toolkit that knows it";
}

}  // namespace algolearn::cuda
