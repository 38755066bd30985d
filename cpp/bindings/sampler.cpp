// Batches of runs. The sampler writes into arrays that Python owns, with the GIL released.
#include "sampling/sampler.hpp"

#include "native.hpp"

namespace algolearn {
namespace {

using Columns = std::array<py::array, 5>;

Rows to_rows(const Batch& batch, Columns& columns, std::int64_t count) {
  const auto data = [&](int column, std::int64_t width) {
    py::array& array = columns[column];
    if (!py::isinstance<Integers>(array) || array.size() != count * width) {
      throw std::invalid_argument("a column is not a contiguous int64 array of the right size");
    }
    return static_cast<Word*>(array.mutable_data());
  };
  return {data(0, batch.executable.width), data(1, 1), data(2, 1), data(3, 1), data(4, 1)};
}

Batch make_batch(const Executable& executable, const Inputs& inputs, std::int64_t first,
                 std::int64_t count, std::int64_t max_steps, int threads, py::handle progress,
                 std::int64_t later) {
  if (first < 0 || count < 0 || later < 0) throw std::invalid_argument("runs are numbered from 0");
  return {executable,
          inputs,
          first,
          count,
          max_steps,
          threads,
          [progress](std::int64_t done) {
            const py::gil_scoped_acquire gil;
            check_signals();
            progress(done);
          },
          later,
          chosen_back_end()};
}

void sample(const Batch& batch, std::uint64_t key, Columns columns) {
  const Rows rows = to_rows(batch, columns, batch.count);
  const py::gil_scoped_release released;
  sample_decisions(batch, key, rows);
}

Integers count(const Batch& batch) {
  Integers counts(batch.count);
  std::int64_t* const data = counts.mutable_data();
  {
    const py::gil_scoped_release released;
    count_states(batch, data);
  }
  return counts;
}

void record(const Batch& batch, const std::vector<std::int64_t>& starts, Columns columns) {
  if (std::ssize(starts) != batch.count + 1 || starts[0] != 0 || !std::ranges::is_sorted(starts)) {
    throw std::invalid_argument("the starts do not divide the rows among the runs");
  }
  const Rows rows = to_rows(batch, columns, starts.back());
  const py::gil_scoped_release released;
  record_states(batch, starts.data(), rows);
}

// In rows of features, turns the integers into the bits of floats, beside the `real` columns. It
// changes nothing, and is false, if a float cannot hold one of them.
bool make_real(Integers rows, const std::vector<std::uint8_t>& real) {
  const std::span words(rows.mutable_data(), rows.size());
  if (real.empty() || words.size() % real.size() != 0) throw std::invalid_argument("wrong width");
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < real.size(); ++column) {
    if (!real[column]) columns.push_back(column);
  }
  const auto for_each_integer = [&](const auto& visit) {
    for (std::size_t row = 0; row < words.size(); row += real.size()) {
      for (const std::size_t column : columns) visit(words[row + column]);
    }
  };
  constexpr std::uint64_t kExact = std::uint64_t{1} << 53;
  bool exact = true;
  for_each_integer([&](Word word) { exact &= word + kExact <= 2 * kExact; });
  if (exact) for_each_integer([](Word& word) { word = std::bit_cast<Word>(double(word)); });
  return exact;
}

}  // namespace

void register_sampler(py::module_& module) {
  module.def("make_real", &make_real, py::arg("rows").noconvert(), py::arg("real"));
  py::class_<Batch>(module, "Batch")
      .def(py::init(&make_batch), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(),
           py::keep_alive<1, 8>(), py::arg("executable"), py::arg("inputs"), py::arg("first"),
           py::arg("count"), py::arg("max_steps"), py::arg("threads"), py::arg("progress"),
           py::arg("later") = 0)
      .def("sample_decisions", &sample)
      .def("count_states", &count)
      .def("record_states", &record);
}

}  // namespace algolearn
