// Finds formulas of few atoms that hold on just the wanted rows.
//
// A formula is built from the outside in: a part that holds on no unwanted row can stand before
// `or`, and leaves only the wanted rows that it misses; a part that holds on every wanted row can
// stand before `and`. A part is one atom, or two joined.
//
// An atom may have no value on some rows, as `a[i] > 0` has none past the end of `a`. It is used
// only where the parts before it have decided those rows, which is how guards come about.
#pragma once

#include "atoms.hpp"

namespace algolearn::search {

// One atom or two, and how they are joined to the parts after them. Two are joined the other way.
struct Part {
  AtomTable::Number first, second;
  bool conjunction;
};

constexpr AtomTable::Number kNoAtom = -1;
using Formula = std::vector<Part>;

// Formulas of this many atoms that hold on `wanted` and on none of `others`, by their doubt.
std::vector<Formula> fitting_formulas(const AtomTable& table, const RowSet& wanted,
                                      const RowSet& others, int size, const Spend& spend);

// The search takes atoms that decide many rows. Here each gives way to the least doubtful that does
// its job.
Formula cheapened(const AtomTable& table, Formula formula, const RowSet& wanted);

// Longer formulas whose atoms are all joined one way, as for a place within a grid.
std::vector<Formula> chains(const AtomTable& table, const RowSet& wanted, const Spend& spend);

// Two atoms of which just one holds on the wanted rows, and both or neither on the others.
std::optional<std::pair<AtomTable::Number, AtomTable::Number>> exclusive(const AtomTable& table,
                                                                         const RowSet& wanted);

}  // namespace algolearn::search
