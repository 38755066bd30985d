// Values written out as words, so that any thread can make its own copy of them.
//
// A value is a Tag and what follows it. A container that stands twice is written once.
#pragma once

#include "heap.hpp"

namespace algolearn {

enum class Tag : Word {
  immediate,  // The bits of a Value that is no object.
  integer,    // The integer.
  wide,       // The low and the high 64 bits of a positive integer that is no Word.
  integers,   // The length of a list of integers, and its cells.
  string,     // Its length, and its code points.
  container,  // Its Type, its length, and each item. A dict's item is a key and then a value.
  again,      // The number of an earlier list of integers or container, from 0.
};

// Reads values one after another. They share containers as the packed ones did.
class Unpacker {
 public:
  Unpacker(Heap& heap, const Word* words) : heap_(heap), next_(words) {}

  // With `raw`, the cells of a list of integers stay plain.
  Value read(bool raw = false);

 private:
  Value read_container();

  Heap& heap_;
  const Word* next_;
  std::vector<Value> containers_;
};

}  // namespace algolearn
