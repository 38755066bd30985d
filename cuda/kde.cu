// The density from end to end: whiten the queries, sum over each share of the points, and merge the
// shares. One call does it all, since each step as an operation of PyTorch would cost more than a
// small problem's arithmetic.
#include "kde.cuh"
#include "tensor_tiles.cuh"

namespace algolearn::cuda {
namespace {

// Floats or doubles, as the caller has them.
struct Reals {
  Address data;
  Index bytes;

  __device__ double read(Index i) const {
    return bytes == 4 ? reinterpret_cast<float*>(data)[i] : reinterpret_cast<double*>(data)[i];
  }

  __device__ void write(Index i, double value) const {
    if (bytes == 4) {
      reinterpret_cast<float*>(data)[i] = static_cast<float>(value);
    } else {
      reinterpret_cast<double*>(data)[i] = value;
    }
  }
};

template <class T>
struct Whitening {
  Reals queries;
  const double *origins, *means, *forwards;
  Index batch, members, query_count, given_width, width;
  T* white;
  bool* not_finite;
};

template <class T>
__global__ void __launch_bounds__(kThreads) whiten_kernel(const Whitening<T> job) {
  const Index row = own_cell() / job.width, member = row / job.query_count;
  if (member >= job.batch) return;
  const Index query = row % (job.members * job.query_count) * job.given_width;
  const Index first = member * job.given_width;
  const double* const forward = job.forwards + first * job.width + own_cell() % job.width;
  double sum = 0;
  bool finite = true;
  for (Index k = 0; k < job.given_width; ++k) {
    const double given = job.queries.read(query + k);
    finite &= fabs(given) <= kLargest<double>;
    sum += (given - job.origins[first + k] - job.means[first + k]) * forward[k * job.width];
  }
  job.white[own_cell()] = static_cast<T>(sum);
  if (!finite) *job.not_finite = true;
}

template <class T>
void sum_shares(const Queue& queue, const KdeProblem<T>& problem) {
  if constexpr (std::is_same_v<T, float>) {
    sum_on_tensor_cores(queue, problem);
  } else if (problem.width <= kWidestNarrowRow) {
    return sum_narrow_rows(queue, problem);
  }
  (problem.gradients ? sum_with_gradients<T> : sum_without_gradients<T>)(queue, problem);
}

template <class T>
struct Merging {
  KdeProblem<T> shares;
  const double* log_norms;
  Reals values;
  double* gradients;
};

// A thread has a query, or a cell of its gradient.
template <class T>
__global__ void __launch_bounds__(kThreads) merge_kernel(const Merging<T> job) {
  const KdeProblem<T>& shares = job.shares;
  const Index rows = shares.batch * shares.query_count, columns = job.gradients ? shares.width : 1;
  const Index cell = own_cell(), row = cell / columns;
  if (row >= rows) return;
  double peak = -kLargest<double>, sum = 0, slope = 0;
  for (Index share = 0; share < shares.splits; ++share) {
    peak = fmax(peak, shares.log_sums[share * rows + row]);
  }
  for (Index share = 0; share < shares.splits; ++share) {
    const T weight =
        power_of_two(static_cast<T>((shares.log_sums[share * rows + row] - peak) * (1 / kLn2)));
    sum += weight;
    if (job.gradients) slope += weight * shares.gradients[share * rows * columns + cell];
  }
  if (job.gradients) job.gradients[cell] = sum > 0 ? slope / sum : 0;
  if (cell % columns) return;
  const double log_norm = job.log_norms ? job.log_norms[row / shares.query_count] : 0;
  job.values.write(row, log(sum) + peak - log_norm);
}

}  // namespace

template <class T>
Index launch_kde(Address tables, Address counts, Index batch, Index capacity, Index width,
                 Address queries, Index query_bytes, Index members, Index query_count,
                 Index given_width, Address origins, Address means, Address forwards,
                 Address log_norms, Address values, Index value_bytes, Address gradients,
                 Index splits, Address workspace, Index device, Address stream) {
  const auto doubles = [](Address address) { return reinterpret_cast<double*>(address); };
  constexpr bool kSingle = std::is_same_v<T, float>;
  const Index rows = batch * query_count;
  Workspace memory(workspace);
  bool* const flags = memory.take<bool>(rows + 1);  // The last says that a query is not finite.
  T* const white = forwards ? memory.take<T>(rows * width) : reinterpret_cast<T*>(queries);
  const KdeProblem<T> problem{reinterpret_cast<const T*>(tables),
                              reinterpret_cast<const std::int64_t*>(counts),
                              white,
                              batch,
                              capacity,
                              query_count,
                              width,
                              splits,
                              memory.take<double>(splits * rows),
                              memory.take<T>(gradients ? splits * rows * width : 0),
                              kSingle ? take_split_rows(memory, batch, capacity, width) : nullptr,
                              flags};
  if (!workspace) return memory.bytes();

  const Queue queue(device, stream);
  queue.clear(flags, rows + 1);
  if (forwards) {
    const Whitening<T> whitening{{queries, query_bytes},
                                 doubles(origins),
                                 doubles(means),
                                 doubles(forwards),
                                 batch,
                                 members,
                                 query_count,
                                 given_width,
                                 width,
                                 white,
                                 flags + rows};
    queue.launch(whiten_kernel<T>, whitening, count_tiles(rows * width, kThreads));
    if (queue.read(flags + rows)) throw std::domain_error("a query is not finite");
  }
  sum_shares(queue, problem);
  const Merging<T> merging{problem, doubles(log_norms), {values, value_bytes}, doubles(gradients)};
  queue.launch(merge_kernel<T>, merging, count_tiles(gradients ? rows * width : rows, kThreads));
  return memory.bytes();
}

template decltype(launch_kde<float>) launch_kde<float>;
template decltype(launch_kde<double>) launch_kde<double>;

}  // namespace algolearn::cuda
