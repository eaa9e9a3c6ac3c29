#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// The loads and stores of `stage`, at the counters of its domain.
Exprs places_of(const Lowering& lowering, const Stage& stage);

/// A stage without reductions over a finer domain, in which `places` need fewer divisions. An axis of 800
/// that is read at i % 100, as by Tile, becomes two of 8 and 100. Brings `places` up to date.
Stage with_split_axes(Stage stage, Exprs& places);

}  // namespace ingot
