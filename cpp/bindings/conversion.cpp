#include "conversion.hpp"

#include <pybind11/gil_safe_call_once.h>

#include <utility>

#include "machine/library/tables.hpp"
#include "machine/library/wide.hpp"

namespace algolearn {
namespace {

constexpr std::size_t kMostFields = 8;

py::module_ collections() { return py::module_::import("collections"); }

const py::object& deque_type() {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<py::object> storage;
  const auto load = []() -> py::object { return collections().attr("deque"); };
  return storage.call_once_and_store_result(load).get_stored();
}

// A subclass may behave otherwise, so only the exact types count.
std::optional<Type> type_of(py::handle object) {
  PyObject* const raw = object.ptr();
  if (PyLong_CheckExact(raw)) return Type::integer;
  if (PyFloat_CheckExact(raw)) return Type::real;
  if (PyBool_Check(raw)) return Type::boolean;
  if (object.is_none()) return Type::none;
  if (PyList_CheckExact(raw)) return Type::list;
  if (PyTuple_CheckExact(raw)) return Type::tuple;
  if (PyUnicode_CheckExact(raw)) return Type::string;
  if (PyDict_CheckExact(raw)) return Type::dict;
  if (PySet_CheckExact(raw)) return Type::set;
  if (py::type::handle_of(object).is(deque_type()) && object.attr("maxlen").is_none()) {
    return Type::deque;
  }
  return std::nullopt;
}

[[noreturn]] void refuse(py::handle object) {
  py::set_error(PyExc_TypeError, py::make_tuple(object));
  throw py::error_already_set();
}

void check_length(py::handle object) {
  const auto length = static_cast<Word>(py::len(object));
  if (length > kMaxArrayLength) fail(Cause::length_limit, length);
}

// The list or the number that an array, a range or a scalar stands for.
py::object plain(py::handle object) {
  if (PyRange_Check(object.ptr())) {
    check_length(object);
    return py::list(py::reinterpret_borrow<py::object>(object));
  }
  if (!py::hasattr(object, "tolist")) refuse(object);
  if (py::isinstance<py::array>(object)) {
    const Word size = py::reinterpret_borrow<py::array>(object).size();
    if (size > kMaxCells) fail(Cause::length_limit, size);
  }
  const py::object listed = object.attr("tolist")();
  if (!type_of(listed)) refuse(object);
  return listed;
}

TypeSummary& only(std::vector<TypeSummary>& summaries) {
  summaries.resize(1);
  return summaries[0];
}

constexpr unsigned bit(Type type) { return 1u << static_cast<int>(type); }

}  // namespace

py::tuple TypeSummary::to_python() const {
  const auto all = [](const std::vector<TypeSummary>& summaries) {
    py::list list;
    for (const TypeSummary& summary : summaries) list.append(summary.to_python());
    return list;
  };
  return py::make_tuple(types, all(items), all(keys), all(fields));
}

void Packer::emit(Tag tag, Word word) {
  if (words_) words_->insert(words_->end(), {static_cast<Word>(tag), word});
}

void Packer::write(py::handle given, TypeSummary& summary, int depth) {
  const std::optional<Type> exact = type_of(given);
  const py::object object = exact ? py::reinterpret_borrow<py::object>(given) : plain(given);
  const Type type = exact ? *exact : *type_of(object);
  summary.types |= bit(type);
  if (++visits_ > kMaxCells) fail(Cause::memory_limit);
  if (type == Type::none) return emit(Tag::immediate, Value().bits());
  if (type == Type::boolean)
    return emit(Tag::immediate, Value::boolean(object.cast<bool>()).bits());
  if (type == Type::real) return emit(Tag::immediate, Value::real(object.cast<double>()).bits());
  if (type == Type::integer) {
    int overflow = 0;
    const Word number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    if (!overflow) return emit(Tag::integer, number);
    // An unsigned word, or 2**64 as its modulus.
    const py::object modulus = py::int_(1) << py::int_(64);
    if (overflow < 0 || object > modulus) refuse(object);
    summary.types |= bit(Type::wide);
    emit(Tag::wide, static_cast<Word>(PyLong_AsUnsignedLongLongMask(object.ptr())));
    if (words_) words_->push_back(object.equal(modulus));
    return;
  }
  check_length(object);
  if (type == Type::string) {
    const Py_ssize_t length = PyUnicode_GetLength(object.ptr());
    emit(Tag::string, length);
    for (Py_ssize_t i = 0; words_ && i < length; ++i) {
      words_->push_back(PyUnicode_ReadChar(object.ptr(), i));
    }
    return;
  }
  if (depth >= kMaxNesting) refuse(given);
  if (words_ == nullptr) return write_container(object, type, summary, depth);
  const auto [entry, added] = numbers_.try_emplace(given.ptr(), std::ssize(alive_));
  if (added) {
    alive_.push_back(py::reinterpret_borrow<py::object>(given));
    return write_container(object, type, summary, depth);
  }
  // One list passed twice stays one list, as in Python.
  emit(Tag::again, entry->second);
  std::vector<Word>* const words = std::exchange(words_, nullptr);
  write_container(object, type, summary, depth);
  words_ = words;
}

bool Packer::write_integers(py::handle list) {
  const std::size_t before = words_->size();
  emit(Tag::integers, PyList_GET_SIZE(list.ptr()));
  for (const py::handle item : py::reinterpret_borrow<py::list>(list)) {
    int unfit = !PyLong_CheckExact(item.ptr());
    if (!unfit) words_->push_back(PyLong_AsLongLongAndOverflow(item.ptr(), &unfit));
    if (unfit) {
      words_->resize(before);
      return false;
    }
  }
  return true;
}

void Packer::write_container(py::handle object, Type type, TypeSummary& summary, int depth) {
  const std::size_t length = py::len(object);
  if (words_ && type == Type::list && length > 0 && write_integers(object)) {
    only(summary.items).types |= bit(Type::integer);
    return;
  }
  // A snapshot, since making an array's list runs Python code.
  const py::list items(type == Type::dict ? object.attr("items")() : object.attr("__iter__")());
  emit(Tag::container, static_cast<Word>(type));
  if (words_) words_->push_back(static_cast<Word>(items.size()));
  const bool by_field = type == Type::tuple && length <= kMostFields;
  if (by_field && summary.fields.size() < length) summary.fields.resize(length);
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (type == Type::dict) {
      const py::tuple pair = items[i];
      write(pair[0], only(summary.keys), depth + 1);
      write(pair[1], only(summary.items), depth + 1);
    } else {
      write(items[i], by_field ? summary.fields[i] : only(summary.items), depth + 1);
    }
  }
}

py::object Exporter::operator()(Value value, int depth) {
  if (value.is(Type::none)) return py::none();
  if (value.is_boolean()) return py::bool_(value.whole() != 0);
  if (value.is_real()) return py::float_(value.real());
  if (value.is_whole()) return py::int_(value.whole());
  if (value.is(Type::wide)) return py::int_(py::str(WideInteger::of(value).text(10)));
  const Object& object = value.object();
  if (const auto found = made_.find(&object); found != made_.end()) return found->second;
  if (depth >= kMaxNesting) fail(Cause::nesting_limit);
  if (object.type == Type::string) {
    const std::vector<Py_UCS4> codes(object.cells, object.cells + object.length);
    PyObject* const text =
        PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, codes.data(), object.length);
    if (text == nullptr) throw py::error_already_set();
    return made_[&object] = py::reinterpret_steal<py::object>(text);
  }
  if (is_table(value)) return table(object, depth);
  // A list is known before its items are made, since it may hold itself.
  const py::object sequence = object.type == Type::deque ? deque_type()() : py::list();
  if (object.type != Type::tuple) made_[&object] = sequence;
  py::list items(object.length);
  for (std::int64_t i = 0; i < object.length; ++i) {
    const Word cell = object.cells[i];
    items[i] = object.raw ? py::int_(cell) : (*this)(Value(cell), depth + 1);
  }
  if (object.type == Type::tuple) return made_[&object] = py::tuple(items);
  sequence.attr("extend")(items);
  return sequence;
}

py::object Exporter::table(const Object& object, int depth) {
  scratch_.work = 0;
  const std::vector<Value> keys = keys_of(scratch_, object), values = values_of(scratch_, object);
  if (object.type == Type::set) {
    py::set set;
    for (const Value key : keys) set.add((*this)(key, depth + 1));
    return made_[&object] = set;
  }
  py::object dict = py::dict();
  if (object.missing == Missing::counter) {
    dict = collections().attr("Counter")();
  } else if (object.missing != Missing::fault) {
    const char* const factory = kFactoryNames[static_cast<int>(object.missing)];
    dict = collections().attr("defaultdict")(py::module_::import("builtins").attr(factory));
  }
  made_[&object] = dict;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    dict[(*this)(keys[i], depth + 1)] = (*this)(values[i], depth + 1);
  }
  return dict;
}

}  // namespace algolearn
