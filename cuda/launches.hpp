// The entry points of the CUDA kernels. A launch queues one kernel and returns without waiting; a
// failed CUDA call throws std::runtime_error.
//
// Python passes device memory and streams as numbers, so nothing here depends on PyTorch. Both
// kernels deal the second operand of their pairs into `splits` shares, to fill the device when
// there are few rows. The caller combines the shares, so no atomics are needed and every run gives
// the same bits.
#pragma once

#include <cstdint>
#include <string>

namespace algolearn::cuda {

using Index = std::int64_t;
using Address = std::uintptr_t;

// Why the kernels cannot run on this device, or nothing if they can.
std::string find_obstacle(int device);

// As kde_log_sums in kernels/kde.hpp, but `log_sums` is splits x batch x query_count doubles.
// `gradients` is null, or splits x batch x query_count x width zeros, for those of `log_sums`.
template <class T>
void launch_kde(Address tables, Address counts, Address queries, Address log_sums,
                Address gradients, Index batch, Index capacity, Index query_count, Index width,
                int splits, int device, Address stream);

// As contrastive_loss in kernels/contrastive.hpp. `losses` is splits x rows doubles, which sum to
// the loss. `gradients` is null, or splits x rows x width zeros, which will sum to the gradient.
template <class T>
void launch_loss(Address z, Address labels, Address losses, Address gradients, Index rows,
                 Index width, double margin, double eps, int splits, int device, Address stream);

}  // namespace algolearn::cuda
