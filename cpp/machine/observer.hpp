// Reads a graph's properties from memory.
#pragma once

#include "memory.hpp"

namespace algolearn {

class Observer {
 public:
  explicit Observer(const Graph& graph);

  std::int64_t width() const { return width_; }
  // The column of a property that is a feature.
  int column(std::int64_t property) const { return columns_[property]; }

  // Writes every feature to the row. One that cannot be computed is 0.
  void observe(const Memory& memory, Value* row) const;

  // Computes a property. On failure the result is 0, and the fault has a cause.
  static Value evaluate(const Property& property, const Memory& memory, Fault& fault);

 private:
  // Nearly all features are registers or cells, and those need no instructions.
  struct Direct {
    int column;
    Slot slot, array;
    Value offset;
  };
  std::vector<Direct> registers_, cells_;
  std::vector<std::pair<int, Property>> computed_;
  std::vector<int> columns_;
  int width_ = 0;
};

}  // namespace algolearn
