// The entry points of the CUDA kernels. Each queues a few kernels and returns without waiting for
// the result; a failed CUDA call throws std::runtime_error.
//
// Python passes device memory and streams as numbers, so nothing here depends on PyTorch. An entry
// point returns the bytes of `workspace` that it needs, and does no more if that is null.
//
// The second operand of the pairs is dealt into `splits` shares, to fill the device when there are
// few rows. A last kernel combines the shares, so no atomics are needed and every run gives the
// same bits.
#pragma once

#include <cstdint>
#include <string>

namespace algolearn::cuda {

using Index = std::int64_t;
using Address = std::uintptr_t;

// Why the kernels cannot run on this device, or nothing if they can.
std::string find_obstacle(int device);

// As kde_log_sums in kernels/kde.hpp, but the queries may come as the user gave them. They are
// `members` (1 or `batch`) x query_count x given_width, and a query q stands for
// (q - origin - mean) * forward, which has `width` columns. `log_norms` is taken off the results.
// These four hold doubles for each member of the batch, and throw std::domain_error if a query is
// not finite. Or all four are null, and the queries are T and white already.
//
// `values` is batch x query_count, and `gradients` is null or batch x query_count x width doubles.
// The queries and the values are floats or doubles, of so many bytes.
template <class T>
Index launch_kde(Address tables, Address counts, Index batch, Index capacity, Index width,
                 Address queries, Index query_bytes, Index members, Index query_count,
                 Index given_width, Address origins, Address means, Address forwards,
                 Address log_norms, Address values, Index value_bytes, Address gradients,
                 Index splits, Address workspace, Index device, Address stream);

// As contrastive_loss in kernels/contrastive.hpp. `loss` is one T, and `gradient` may be null.
template <class T>
Index launch_loss(Address z, Address labels, Index rows, Index width, double margin, double eps,
                  Address loss, Address gradient, Index splits, Address workspace, Index device,
                  Address stream);

}  // namespace algolearn::cuda
