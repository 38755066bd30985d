#include <pybind11/pybind11.h>

#include "launches.hpp"

PYBIND11_MODULE(_kernels_cuda, module) {
  using namespace algolearn::cuda;
  // A launch blocks while the driver loads the kernel, and when the stream's queue is full.
  const pybind11::call_guard<pybind11::gil_scoped_release> released;
  module.doc() = "CUDA kernels for the density estimate and the contrastive loss.";
  module.attr("BUILD") = ALGOLEARN_CUDA_BUILD;
  module.def("find_obstacle", &find_obstacle, released);
  module.def("kde_float32", &launch_kde<float>, released);
  module.def("kde_float64", &launch_kde<double>, released);
  module.def("loss_float32", &launch_loss<float>, released);
  module.def("loss_float64", &launch_loss<double>, released);
}
