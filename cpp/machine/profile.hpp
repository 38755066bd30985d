// What the interpreter has seen each op do. Native code is compiled for those cases.
#pragma once

#include "code.hpp"

namespace algolearn {

// A shape is a type together with the way that its values are held. There is a bit for each Type,
// and two more: for an integer that is an Object, and for a list of plain integers.
using Shapes = unsigned;
inline constexpr Shapes kLargeInteger = 2 << static_cast<int>(Type::wide);
inline constexpr Shapes kRawList = 2 * kLargeInteger;
Shapes shape_of(Value value);

struct OpProfile {
  static constexpr int kOperands = 3, kHistories = 16;

  // Notes the operands, once the op's moves are done.
  void before(const Op& op, const Code& code, const Word* slots);
  void after(const Op& op, bool jumped, const Word* slots);
  // How often a processor would guess the jump wrong, if it went by the last few outcomes.
  std::int64_t mispredictions() const;

  std::int64_t runs = 0, jumps = 0;
  Shapes operands[kOperands] = {}, result = 0;
  bool negative = false;  // Whether an index has counted from the end.
  unsigned history = 0;
  std::int64_t outcomes[kHistories][2] = {};
};

// An entry for each op, block after block.
using Profile = std::vector<OpProfile>;

}  // namespace algolearn
