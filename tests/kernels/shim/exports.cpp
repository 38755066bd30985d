// The CUDA sources, compiled for the host, behind C functions that return an error message or null.
#include "contrastive.cu"
#include "kde.cu"
#include "kde_gradient.cu"
#include "obstacles.cu"

using namespace algolearn::cuda;

namespace {

template <class... Arguments>
const char* message_of(void (*launch)(Arguments...), Arguments... arguments) {
  static std::string message;
  try {
    launch(arguments...);
    return nullptr;
  } catch (const std::runtime_error& error) {
    return (message = error.what()).c_str();
  }
}

}  // namespace

extern "C" {

const char* kde(int bits, Address tables, Address counts, Address queries, Address log_sums,
                Address gradients, Index batch, Index capacity, Index query_count, Index width,
                int splits, int device, Address stream) {
  return message_of(bits == 32 ? launch_kde<float> : launch_kde<double>, tables, counts, queries,
                    log_sums, gradients, batch, capacity, query_count, width, splits, device,
                    stream);
}

const char* loss(int bits, Address z, Address labels, Address losses, Address gradients, Index rows,
                 Index width, double margin, double eps, int splits, int device, Address stream) {
  return message_of(bits == 32 ? launch_loss<float> : launch_loss<double>, z, labels, losses,
                    gradients, rows, width, margin, eps, splits, device, stream);
}

const char* obstacle(int driver, int architecture, int device) {
  static std::string message;
  shim::driver = driver;
  shim::architecture = architecture;
  return (message = find_obstacle(device)).c_str();
}

bool last_stream_is(Address stream) {
  return shim::last_stream == reinterpret_cast<cudaStream_t>(stream);
}
}
