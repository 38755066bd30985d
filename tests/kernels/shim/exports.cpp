// The CUDA sources, compiled for the host, behind C functions.
#include <cuda_runtime.h>

#include <utility>

#include "contrastive.cu"
#include "kde.cu"
#include "kde_gradient.cu"
#include "kde_narrow.cu"
#include "kde_sums.cu"
#include "kde_tensor_cores.cu"
#include "obstacles.cu"

using namespace algolearn::cuda;

namespace {

std::string message;

// An argument of an entry point, which Python gives in both forms.
struct Argument {
  Index whole;
  double real;

  operator Index() const { return whole; }
  operator Address() const { return whole; }
  operator double() const { return real; }
};

// Returns -1 for a std::runtime_error and -2 for a std::domain_error, and keeps the message.
template <class... Parameters>
Index call(Index (*launch)(Parameters...), const Argument* arguments) {
  try {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return launch(arguments[I]...);
    }(std::index_sequence_for<Parameters...>());
  } catch (const std::exception& error) {
    message = error.what();
    return dynamic_cast<const std::domain_error*>(&error) ? -2 : -1;
  }
}

}  // namespace

extern "C" {

Index kde_float32(const Argument* arguments) { return call(launch_kde<float>, arguments); }
Index kde_float64(const Argument* arguments) { return call(launch_kde<double>, arguments); }
Index loss_float32(const Argument* arguments) { return call(launch_loss<float>, arguments); }
Index loss_float64(const Argument* arguments) { return call(launch_loss<double>, arguments); }

const char* last_message() { return message.c_str(); }

const char* obstacle(int driver, int architecture, int device) {
  shim::driver = driver;
  shim::architecture = architecture;
  return (message = find_obstacle(device)).c_str();
}

bool last_stream_is(Address stream) {
  return shim::last_stream == reinterpret_cast<cudaStream_t>(stream);
}
}
