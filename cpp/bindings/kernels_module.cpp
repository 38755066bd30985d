// The CPU kernels. Python checks what a user passes; the checks here only keep memory safe.
#include "bindings.hpp"
#include "kernels/contrastive.hpp"
#include "kernels/fold.hpp"
#include "kernels/instruction_sets.hpp"
#include "kernels/kde.hpp"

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

Execution interruptible(int threads) {
  return {threads, [] {
            const py::gil_scoped_acquire gil;
            check_signals();
          }};
}

template <class T>
double loss(const Array<T>& z, const Integers& labels, T margin, T eps,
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
  const py::gil_scoped_release released;
  return contrastive_loss(problem, loops_for<T>(instruction_set), interruptible(threads));
}

template <class T>
Array<double> log_sums(const Array<T>& tables, const Integers& counts, const Array<T>& queries,
                       const std::string& instruction_set, int threads) {
  const Index batch = queries.shape(0), query_count = queries.shape(1), width = queries.shape(2);
  const Index capacity = tables.shape(1);
  require(queries.ndim() == 3 && width > 0 && has_shape(tables, {batch, capacity, width + 2}));
  require(has_shape(counts, {batch}) &&
          std::all_of(counts.data(), counts.data() + batch,
                      [&](Index count) { return 0 < count && count <= capacity; }));
  Array<double> result({batch, query_count});
  const KdeProblem<T> problem{tables.data(), counts.data(), queries.data(), batch,
                              capacity,      query_count,   width,          result.mutable_data()};
  {
    const py::gil_scoped_release released;
    kde_log_sums(problem, loops_for<T>(instruction_set), interruptible(threads));
  }
  return result;
}

py::tuple fold(const Array<double>& points, const Array<double>& weights, int threads) {
  const Index batch = points.shape(0), rows = points.shape(1), width = points.shape(2);
  require(points.ndim() == 3 && rows > 0 && has_shape(weights, {batch, rows}));
  Integers firsts({batch, rows}), counts(batch);
  Array<double> folded({batch, rows});
  const FoldProblem problem{
      points.data(),         weights.data(),       batch, rows, width, firsts.mutable_data(),
      folded.mutable_data(), counts.mutable_data()};
  {
    const py::gil_scoped_release released;
    fold_rows(problem, interruptible(threads));
  }
  return py::make_tuple(firsts, folded, counts);
}

// No array is converted: a copy would change the precision, or swallow the gradient.
template <class T>
void register_precision(py::module_& module) {
  module.def("contrastive_loss", &loss<T>, py::arg("z").noconvert(), py::arg("labels"),
             py::arg("margin"), py::arg("eps"), py::arg("gradient").noconvert(),
             py::arg("instruction_set"), py::arg("threads"));
  module.def("kde_log_sums", &log_sums<T>, py::arg("tables").noconvert(), py::arg("counts"),
             py::arg("queries").noconvert(), py::arg("instruction_set"), py::arg("threads"));
}

}  // namespace
}  // namespace algolearn::kernels

PYBIND11_MODULE(_kernels, module) {
  using namespace algolearn::kernels;
  module.doc() = "Vector kernels for the density estimate and the contrastive loss.";
  module.def("instruction_sets", &instruction_sets);
  module.def("fold_rows", &fold);
  register_precision<float>(module);
  register_precision<double>(module);
}
