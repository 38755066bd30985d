// Python's objects to the machine's values, and back.
#pragma once

#include <unordered_map>

#include "bindings.hpp"
#include "machine/packing.hpp"

namespace algolearn {

// The types that have stood at one place of some values.
struct TypeSummary {
  unsigned types = 0;  // A bit for each Type.
  // Of containers, at most one summary each: their items, and a dict's keys. A dict's items are its
  // values.
  std::vector<TypeSummary> items, keys;
  // A short tuple's items go here instead, each to the summary of its position.
  std::vector<TypeSummary> fields;

  py::tuple to_python() const;
};

// Packs objects, and notes their types. It takes an array, a range or a NumPy scalar for the list
// or the number that it holds. For any other type, an integer past 64 bits, or containers that nest
// too deeply or hold themselves, it raises TypeError with the object at fault as its argument.
class Packer {
 public:
  explicit Packer(std::vector<Word>& words) : words_(&words) {}
  void write(py::handle object, TypeSummary& summary, int depth = 0);

 private:
  void write_container(py::handle object, Type type, TypeSummary& summary, int depth);
  bool write_integers(py::handle list);
  void emit(Tag tag, Word word);

  std::vector<Word>* words_;  // Null while only the types of a repeated container are noted.
  std::unordered_map<PyObject*, Word> numbers_;  // Of the containers so far.
  std::vector<py::object> alive_;                // So that no address stands for two of them.
  std::int64_t visits_ = 0;
};

// Makes Python's objects. They share containers as the values did.
class Exporter {
 public:
  py::object operator()(Value value, int depth = 0);

 private:
  py::object table(const Object& object, int depth);

  Heap scratch_;
  std::unordered_map<const Object*, py::object> made_;
};

}  // namespace algolearn
