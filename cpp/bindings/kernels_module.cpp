// The CPU kernels. Python checks what a user passes; the checks here only keep memory safe.
#include <numeric>

#include "bindings.hpp"
#include "kernels/contrastive.hpp"
#include "kernels/fold.hpp"
#include "kernels/instruction_sets.hpp"
#include "kernels/kde.hpp"
#include "kernels/standardize.hpp"
#include "kernels/tree.hpp"

namespace algolearn::kernels {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;

void require(bool condition) {
  if (!condition) throw std::invalid_argument("the shapes of the arrays do not fit together");
}

bool has_shape(const py::array& array, std::initializer_list<py::ssize_t> shape) {
  return std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim());
}

// Signals reach the main thread only. On any other, `checkpoint` can stop the work by raising.
Threading interruptible(int threads, py::handle checkpoint = py::none()) {
  return {threads, [checkpoint] {
            const py::gil_scoped_acquire gil;
            check_signals();
            if (!checkpoint.is_none()) checkpoint();
          }};
}

template <class T>
Array<T> loss(const Array<T>& z, const Integers& labels, T margin, T eps,
              std::optional<Array<T>> gradient, const std::string& instruction_set, int threads) {
  const Index rows = z.shape(0), width = z.shape(1);
  require(z.ndim() == 2 && rows > 1 && width > 0 && has_shape(labels, {rows}));
  require(!gradient || has_shape(*gradient, {rows, width}));
  const LossProblem<T> problem{z.data(),
                               labels.data(),
                               rows,
                               width,
                               margin,
                               eps,
                               gradient ? gradient->mutable_data() : nullptr};
  const Threading threading = interruptible(threads);
  Array<T> result(std::vector<Index>{});
  T* const value = result.mutable_data();
  {
    const py::gil_scoped_release released;
    *value = contrastive_loss(problem, loops_for<T>(instruction_set), threading);
  }
  return result;
}

template <class T>
Array<T> tables_of(const Array<T>& points, const Array<double>& shares) {
  const Index batch = points.shape(0), rows = points.shape(1), width = points.shape(2);
  require(points.ndim() == 3 && has_shape(shares, {batch, rows}));
  Array<T> tables({batch, rows, width + 2});
  write_table(points.data(), shares.data(), batch * rows, width, tables.mutable_data());
  return tables;
}

template <class T>
Array<double> log_sums(const Array<T>& tables, const Integers& counts, const Array<T>& queries,
                       std::optional<Array<double>> gradients, bool leave_one_out,
                       const std::string& instruction_set, int threads,
                       const py::object& checkpoint) {
  const Index batch = queries.shape(0), query_count = queries.shape(1), width = queries.shape(2);
  const Index capacity = tables.shape(1);
  require(queries.ndim() == 3 && width > 0 && has_shape(tables, {batch, capacity, width + 2}));
  require(has_shape(counts, {batch}) &&
          std::all_of(counts.data(), counts.data() + batch,
                      [&](Index count) { return 0 < count && count <= capacity; }));
  require(query_count > 0 && (!gradients || has_shape(*gradients, {batch, query_count, width})));
  require(!leave_one_out || (batch == 1 && counts.at(0) == query_count));
  Array<double> result({batch, query_count});
  const KdeProblem<T> problem{.tables = tables.data(),
                              .counts = counts.data(),
                              .queries = queries.data(),
                              .batch = batch,
                              .capacity = capacity,
                              .query_count = query_count,
                              .width = width,
                              .leave_one_out = leave_one_out,
                              .log_sums = result.mutable_data(),
                              .gradients = gradients ? gradients->mutable_data() : nullptr};
  const Threading threading = interruptible(threads, checkpoint);
  {
    const py::gil_scoped_release released;
    kde_log_sums(problem, loops_for<T>(instruction_set), threading);
  }
  return result;
}

py::tuple fold(const Array<double>& points, const Array<double>& weights, int threads) {
  const Index batch = points.shape(0), rows = points.shape(1), width = points.shape(2);
  require(points.ndim() == 3 && 0 < rows && rows <= INT32_MAX && has_shape(weights, {batch, rows}));
  Integers firsts({batch, rows}), counts(batch), places({batch, rows});
  Array<double> folded({batch, rows});
  const FoldProblem problem{.points = points.data(),
                            .weights = weights.data(),
                            .batch = batch,
                            .rows = rows,
                            .width = width,
                            .firsts = firsts.mutable_data(),
                            .folded_weights = folded.mutable_data(),
                            .counts = counts.mutable_data(),
                            .places = places.mutable_data()};
  const Threading threading = interruptible(threads);
  {
    const py::gil_scoped_release released;
    fold_rows(problem, threading);
  }
  return py::make_tuple(firsts, folded, counts, places);
}

py::tuple standardized(const Array<double>& points, const Array<double>& shares,
                       const Array<double>& corrections) {
  const Index batch = points.shape(0), rows = points.shape(1), width = points.shape(2);
  require(points.ndim() == 3 && rows > 0 && width > 0);
  require(has_shape(shares, {batch, rows}) && has_shape(corrections, {batch}));
  Array<double> mean({batch, Index{1}, width}), scale({batch, Index{1}, width});
  Array<double> deviations({batch, rows, width}), weighted({batch, rows, width});
  for (Index member = 0; member < batch; ++member) {
    standardize({.points = points.data(member),
                 .shares = shares.data(member),
                 .rows = rows,
                 .width = width,
                 .correction = corrections.at(member),
                 .mean = mean.mutable_data(member),
                 .scale = scale.mutable_data(member),
                 .deviations = deviations.mutable_data(member),
                 .weighted = weighted.mutable_data(member)});
  }
  return py::make_tuple(mean, scale, deviations, weighted);
}

Array<double> tree_steps(const Array<std::uint8_t>& bins, const Array<double>& slopes,
                         const Array<double>& curvatures, Index depth, double ridge) {
  const Index rows = bins.shape(0), width = bins.shape(1), fitted = slopes.size();
  require(bins.ndim() == 2 && rows <= INT32_MAX && width > 0 && 0 < depth && depth <= kMostDepth);
  require(fitted <= rows && curvatures.size() == fitted);
  require(std::reduce(bins.data(), bins.data() + bins.size(), std::uint8_t{0},
                      std::bit_or<std::uint8_t>()) < kBins);
  Array<double> steps(rows);
  const TreeProblem problem{.bins = bins.data(),
                            .rows = rows,
                            .width = width,
                            .depth = depth,
                            .fitted = fitted,
                            .slopes = slopes.data(),
                            .curvatures = curvatures.data(),
                            .ridge = ridge,
                            .steps = steps.mutable_data()};
  {
    const py::gil_scoped_release released;
    fit_tree(problem);
  }
  return steps;
}

// No array is converted: a copy would change the precision, or swallow the gradient.
template <class T>
void register_precision(py::module_& module) {
  module.def("contrastive_loss", &loss<T>, py::arg("z").noconvert(), py::arg("labels"),
             py::arg("margin"), py::arg("eps"), py::arg("gradient").noconvert(),
             py::arg("instruction_set"), py::arg("threads"));
  module.def("kde_tables", &tables_of<T>, py::arg("points").noconvert(), py::arg("shares"));
  module.def("kde_log_sums", &log_sums<T>, py::arg("tables").noconvert(), py::arg("counts"),
             py::arg("queries").noconvert(), py::arg("gradients").noconvert(),
             py::arg("leave_one_out"), py::arg("instruction_set"), py::arg("threads"),
             py::arg("checkpoint"));
}

}  // namespace
}  // namespace algolearn::kernels

PYBIND11_MODULE(_kernels, module) {
  using namespace algolearn::kernels;
  module.doc() = "Vector kernels for the density estimate, the contrastive loss and trees.";
  module.def("instruction_sets", &instruction_sets);
  module.def("fold_rows", &fold);
  module.def("standardize", &standardized);
  module.def("fit_tree", &tree_steps);
  module.attr("BINS") = kBins;
  register_precision<float>(module);
  register_precision<double>(module);
}
