// Between Python's values and those of a search.
#include "search.hpp"

namespace algolearn::search {
namespace {

using Kind = Object::Kind;

// Deeper than any log goes.
constexpr int kDeepest = 64;
// A longer text spells no integer that is kept exact.
constexpr Py_ssize_t kMostDigits = 40;

py::object checked(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

Value integer_of(py::handle value) {
  int overflow = 0;
  const long long word = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (!overflow) return Value::integer(word);
  const double near = PyLong_AsDouble(value.ptr());
  if (PyErr_Occurred()) return PyErr_Clear(), Value{};
  if (std::abs(near) > kMostExact) return {near, kRough};
  return {near, (value - checked(PyLong_FromDouble(near))).cast<Word>()};
}

Value spelled(py::handle text) {
  const Py_ssize_t length = PyUnicode_GET_LENGTH(text.ptr());
  if (length == 0 || length > kMostDigits) return {};
  if (!Py_UNICODE_ISDECIMAL(PyUnicode_READ_CHAR(text.ptr(), length - 1))) return {};
  PyObject* const number = PyLong_FromUnicodeObject(text.ptr(), 10);
  return number ? integer_of(checked(number)) : (PyErr_Clear(), Value{});
}

// The kinds of number among some values.
struct Kinds {
  bool truths = false, numbers = false, reals = false;

  void see(PyObject* value) {
    const bool real = PyFloat_Check(value);
    truths |= PyBool_Check(value);
    numbers |= real || PyLong_CheckExact(value);
    reals |= real && std::isfinite(PyFloat_AS_DOUBLE(value));
  }

  // Python would add and order truth values as numbers, but programs seldom do.
  bool are_truths() const { return truths && !numbers; }
};

}  // namespace

Encoder::Encoder(py::tuple absent)
    : absent_(std::move(absent)), deque_(py::module_::import("collections").attr("deque")) {}

Value Encoder::encode(py::handle value, int depth) {
  if (PyLong_Check(value.ptr())) return integer_of(value);
  if (PyFloat_Check(value.ptr())) return {PyFloat_AS_DOUBLE(value.ptr()), 0};
  if (const auto found = known_.find(value.ptr()); found != known_.end())
    return found->second.second;
  if (depth > kDeepest) return {};
  const Value code = encode_object(value, depth);
  known_.emplace(value.ptr(), std::pair(py::reinterpret_borrow<py::object>(value), code));
  return code;
}

Value Encoder::encode_letter(Py_UCS4 code) {
  const int digit = Py_UNICODE_TODECIMAL(code);
  return objects_.add(
      {.kind = Kind::text, .code = code, .spelled = digit < 0 ? Value{} : Value::integer(digit)});
}

Value Encoder::encode_object(py::handle value, int depth) {
  PyObject* const own = value.ptr();
  if (value.is_none()) return objects_.add({.kind = Kind::none});
  if (PyUnicode_Check(own)) {
    const Py_ssize_t length = PyUnicode_GetLength(own);
    if (length == 1) return encode_letter(PyUnicode_READ_CHAR(own, 0));
    Object text{.kind = Kind::text, .spelled = spelled(value)};
    for (Py_ssize_t k = 0; k < length; ++k)
      text.items.push_back(encode_letter(PyUnicode_READ_CHAR(own, k)));
    return objects_.add(std::move(text));
  }
  Object object{.kind = PyList_Check(own)               ? Kind::list
                        : PyTuple_Check(own)            ? Kind::tuple
                        : PyDict_Check(own)             ? Kind::dict
                        : PyAnySet_Check(own)           ? Kind::set
                        : py::isinstance(value, deque_) ? Kind::deque
                                                        : Kind::other};
  if (object.kind == Kind::other) {
    if (py::isinstance(value, absent_)) return {};
    const bool hashable = PyObject_Hash(own) != -1;
    PyErr_Clear();
    const py::int_ address(reinterpret_cast<std::uintptr_t>(own));
    const py::int_ number =
        others_.attr("setdefault")(hashable ? value : py::handle(address), others_.size());
    object.code = number.cast<Word>();
    return objects_.add(std::move(object));
  }
  Kinds kinds;
  const auto encode_all = [&](py::handle items, std::vector<Value>& codes) {
    const py::object list = checked(PySequence_Fast(items.ptr(), ""));
    codes.reserve(PySequence_Fast_GET_SIZE(list.ptr()));
    kinds = {};
    for (Py_ssize_t k = 0; k < PySequence_Fast_GET_SIZE(list.ptr()); ++k) {
      PyObject* const item = PySequence_Fast_GET_ITEM(list.ptr(), k);
      kinds.see(item);
      codes.push_back(encode(item, depth + 1));
    }
  };
  encode_all(object.kind == Kind::dict ? checked(PyDict_Keys(own)) : value, object.items);
  if (object.kind == Kind::dict) encode_all(checked(PyDict_Values(own)), object.values);
  object.holds_truths = kinds.are_truths();
  object.holds_reals = kinds.reals;
  return objects_.add(std::move(object));
}

bool Encoder::encode_column(py::handle values, Cells& cells) {
  require(static_cast<Index>(py::len(values)) == cells.rows());
  cells.reset(false);
  if (py::isinstance<py::array_t<Word>>(values)) {
    const auto words = values.cast<py::array_t<Word>>().unchecked<1>();
    for (Index row = 0; row < cells.rows(); ++row) cells.set(row, Value::integer(words(row)));
    return false;
  }
  if (py::isinstance<py::array_t<double>>(values)) {
    const auto reals = values.cast<py::array_t<double>>().unchecked<1>();
    for (Index row = 0; row < cells.rows(); ++row) cells.set(row, {reals(row), 0});
    return false;
  }
  const py::list list(py::reinterpret_borrow<py::object>(values));
  Kinds kinds;
  for (Index row = 0; row < cells.rows(); ++row) {
    const py::object item = list[row];
    kinds.see(item.ptr());
    cells.set(row, encode(item));
  }
  cells.mark_real(kinds.reals);
  return kinds.are_truths();
}

py::object number_of(Value value) {
  if (!value.whole()) return py::float_(value.near);
  return checked(PyLong_FromDouble(value.near)) + py::int_(value.rest);
}

py::object tree_of(const Bank& bank, Id id) {
  require(id >= 0 && id < bank.size());
  const Term& term = bank[id];
  if (term.op == Operator::leaf) return py::int_(term.left);
  const std::string_view name = kOperatorNames[static_cast<int>(term.op)];
  if (term.op == Operator::constant)
    return py::make_tuple(name, number_of(bank.constant_value(id)));
  if (term.right == kNoTerm) return py::make_tuple(name, tree_of(bank, term.left));
  return py::make_tuple(name, tree_of(bank, term.left), tree_of(bank, term.right));
}

}  // namespace algolearn::search
