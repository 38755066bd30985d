// Proposes terms that give a target's numbers, and that are longer than those in the bank.
//
// Each function puts its answers together in the bank, and returns a few of each form.
#pragma once

#include "target.hpp"

namespace algolearn::search {

// t + c, c * t, c - t, t / c, t // c, t % c and a * t + b, with the constants solved. Here and in
// `clamped`, t is among the bank's first `count` numbers.
Ids with_constants(Bank& bank, const Target& target, Index count);

// min(t, c), max(t, c) or both. Where the target is at its extreme c, t may lie beyond it.
Ids clamped(Bank& bank, const Target& target, Index count);

// Any operator on the bank's terms, for about this many pairs of them.
Ids with_one_more_operation(Bank& bank, const Target& target, Index pairs);

// The minimum or maximum of terms that bound the target, of which the last may be a sum.
Ids extrema(Bank& bank, const Target& target);

// u + min(...), (x + y) / u, (x * y) % u and the like, for a variable or a cell u. The inner terms
// are among a share of the first `count`.
Ids within_one_operation(Bank& bank, const Target& target, Index count, bool deep);

// The terms that fit the most rows for their cost.
Ids closest(const Bank& bank, const Target& target, Index most);

}  // namespace algolearn::search
