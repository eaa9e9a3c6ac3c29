#pragma once

#include <cstdint>

#include "compiler/schedule/cpu/matmul/product.hpp"

namespace ingot {

/// Emits a kernel's tasks, which visit each index below `units`. A visit takes about `cycles`, and a task
/// makes as many as fill `task_cycles`.
inline void visit_in_tasks(Code& code, const Shape& units, Expr cycles,
                           const std::function<void(const Exprs&)>& visit, int64_t task_cycles = 6000) {
  Piece piece{element_count(units), ceil_div(task_cycles, max(cycles, 1))};
  piece.number = code.tasks(piece.count());
  code.loop("unit", piece.length(), [&](Expr unit) {
    Exprs indices = unflatten(code.let_index("unit", piece.start() + unit, piece.total), units);
    for (size_t axis = 0; axis < units.size(); ++axis)
      indices[axis] = code.let_index("unit", indices[axis], units[axis]);
    visit(indices);
  });
}

}  // namespace ingot
