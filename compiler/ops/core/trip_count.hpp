// How many rounds a loop takes, from its conditions.
#pragma once

#include <functional>
#include <optional>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// The terms that must all hold for `condition`, a formula of sizes.
Exprs conjuncts_of(Expr condition);

/// The rounds of a loop that begins if it `starts`, and takes another after each `round` in which it
/// `goes_on`. Gives nothing unless that is finite, and depends on no formula that `varies` between rounds.
std::optional<Expr> trip_count(Expr starts, Expr goes_on, Expr round,
                               const std::function<bool(Expr)>& varies);

}  // namespace ingot
