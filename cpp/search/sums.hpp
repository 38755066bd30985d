// Finds a target as the sum or difference of two parts, by meeting in the middle.
//
// A part's hash is a random weighted sum of its values, so the hash of x + y is that of x plus that
// of y. For each x, one look-up then finds the y that it needs.
#pragma once

#include "bank.hpp"

namespace algolearn::search {

// A few sums of two of these terms that equal `wanted`, but for rounding. Only the rows where that
// is finite count.
Ids sums(Bank& bank, std::span<const Id> terms, std::span<const double> wanted);

// With further parts: sums and products of variables and cells. A `deep` search takes more of them.
Ids wide_sums(Bank& bank, std::span<const double> wanted, bool deep);

}  // namespace algolearn::search
