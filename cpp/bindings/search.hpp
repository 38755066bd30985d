// What the bindings of the search share. Their checks only keep memory safe.
#pragma once

#include <stdexcept>
#include <unordered_map>

#include "bindings.hpp"
#include "search/bank.hpp"

namespace algolearn::search {

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

inline void require(bool condition) {
  if (!condition) throw std::invalid_argument("the arguments do not fit together");
}

template <class Enum, std::size_t count>
Enum named(const std::string_view (&names)[count], std::string_view name) {
  const auto found = std::find(names, names + count, name);
  require(found != names + count);
  return static_cast<Enum>(found - names);
}

// Turns Python's values into those of a search. What it has been given must not change.
class Encoder {
 public:
  // A value of one of the `absent` types is no value.
  explicit Encoder(py::tuple absent);

  Value encode(py::handle value, int depth = 0);
  // A list or an array, with an item for each row. Returns whether it holds truth values.
  bool encode_column(py::handle values, Cells& cells);
  const Objects& objects() const { return objects_; }

 private:
  Value encode_object(py::handle value, int depth);
  Value encode_letter(Py_UCS4 code);

  const py::tuple absent_;
  const py::object deque_;
  Objects objects_;
  // By identity, since snapshots share what did not change. Each is kept alive.
  std::unordered_map<PyObject*, std::pair<py::object, Value>> known_;
  py::dict others_;
};

// An int if it is whole, and else a float.
py::object number_of(Value value);
// A leaf's number, or a tuple of an operator's name and its operands.
py::object tree_of(const Bank& bank, Id id);

void register_formulas(py::module_& module);
void register_terms(py::module_& module);
void register_registers(py::module_& module);

}  // namespace algolearn::search
