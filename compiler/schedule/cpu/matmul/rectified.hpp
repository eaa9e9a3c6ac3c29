// A product of a ReLU's result by constant weights. Each task looks at its rows, and skips their zeros
// (sparse_rows.hpp) if there are enough of them. Otherwise it takes the usual tiles, from the same panels.
#pragma once

#include "compiler/schedule/cpu/matmul/matrix_product.hpp"

namespace ingot {

/// Whether this is such a product, and large enough to gain.
bool skips_zeros(Lowering& lowering, const Matrices& matrices);

/// Its tasks need more rows and panels than tiles would.
Blocking blocking_for_zeros(Blocking blocking, ProductExtent extent);

/// The product of one task. `tiles` emits it for rows that are dense.
void emit_without_zeros(Lowering& lowering, const Matrices& matrices, const TaskGrid& grid, Tile tile,
                        const PanelRun& right, const Epilogue& epilogue, const Code::Body& tiles);

}  // namespace ingot
