// The sums of a block pass through shared memory, a band of rows at a time. That adds up the slices, and lets
// neighbouring threads take neighbouring results, however they lay in the registers.
#pragma once

#include <functional>

#include "compiler/schedule/gpu/tile_sums.hpp"

namespace ingot::gpu {

/// Where a tile lies in a matrix, and how large that is.
struct TilePosition {
  Expr first_row;
  Expr first_column;
  Expr rows;
  Expr columns;
};

using ResultVisit = std::function<void(Expr row, Expr column, Expr sum)>;

/// Has some thread visit each sum that lies in the matrix. `memory` is shared, of any type, and not in use.
void for_each_result(Lowering& lowering, const BlockTile& tile, const TileSums& sums, const Buffer& memory,
                     Expr thread, const TilePosition& position, const ResultVisit& visit);

}  // namespace ingot::gpu
