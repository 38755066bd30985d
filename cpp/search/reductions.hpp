// Finds a sum, an extreme or a count over the items of a sequence. The bank has a row for each
// item, and those of one sequence stand together: group g has the rows from `starts[g]` to
// `starts[g + 1]`.
#pragma once

#include "atoms.hpp"

namespace algolearn::search {

// The first few terms t for which `reduce` over `each(t)` gives each group's wanted number, but for
// rounding. `reduce` is add, maximum or minimum, and `each` is leaf for t itself.
Ids reducing(const Bank& bank, std::span<const Index> starts, std::span<const double> wanted,
             Operator reduce, Operator each, Index most);

// The first few atoms that hold on the wanted number of each group's items. With `any`, the numbers
// are 0 for none and 1 for some.
std::vector<AtomTable::Number> counting(const AtomTable& table, std::span<const Index> starts,
                                        std::span<const double> wanted, bool any, Index most);

}  // namespace algolearn::search
