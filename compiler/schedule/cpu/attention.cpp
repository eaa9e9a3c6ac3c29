// A task takes a block of queries of one head. Their scores against all keys go to scratch memory, the row
// stage turns them into weights in place, and those are the left operand of the product with the values.
// So the score matrix never exists whole. A thread packs a head's keys and values once.
#include <algorithm>

#include "compiler/schedule/cpu/operands.hpp"
#include "compiler/schedule/cpu/task_grid.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/generic/rows.hpp"

namespace ingot {

void emit_attention(Lowering& lowering, const Group& group) {
  Code& code = lowering.code;
  const Target& target = lowering.target;
  const Stage& row_stage = group.stages[1];
  const Matrices scores(lowering.graph, group.stages[0], false);
  const Matrices mix(lowering.graph, group.stages[2], false);
  const Expr keys = scores.columns;
  const Tile score_tile = choose_tile(target, estimate(scores.rows), estimate(keys));
  const Tile mix_tile = choose_tile(target, estimate(mix.rows), estimate(mix.columns));

  const Expr fitting = target.l2_bytes / 4 / (max(keys, 1) * size_of(DType::float32));
  const Expr most_queries = clamp(fitting, 4 * score_tile.rows, 8 * score_tile.rows);
  const Expr queries = even_piece(scores.rows, most_queries);
  const TaskGrid grid(code, scores.count, {scores.rows, queries}, {1, 1});
  const Expr head = grid.matrix;
  const Expr first = grid.rows.start();

  constexpr int64_t skew = 16;  // keeps the rows of a tile in different sets of the cache
  const Expr stride = round_up(keys, 2 * skew) + skew;
  const Buffer block = code.buffer("scores", DType::float32, queries * stride, Scope::scratch);

  const auto multiply = [&](const Stage& stage, const Matrices& matrices, Product product,
                            ValueId handed_on) {
    const Expr panels = ceil_div(matrices.columns, product.tile.columns());
    product.right =
        Panels(lowering, right_operand(matrices, head), product.tile, panels).supply(0, panels, head);
    product.finish = [&](Expr row, Expr panel, const auto& sum) {
      for_each_column(code, product.tile, panel, matrices.columns, [&](Expr offset) {
        const Expr column = panel * product.tile.columns() + offset;
        emit_epilogue(lowering, stage, matrices.point(head, first + row, column), sum(offset),
                      {handed_on, block[row * stride + column]});
      });
    };
    emit_product(code, product);
  };

  Product queries_by_keys{.tile = score_tile, .rows = grid.rows};
  supply_left(lowering, scores, queries_by_keys, head, first, grid.rows_key());
  multiply(group.stages[0], scores, queries_by_keys, group.handed_on[0]);

  const Walk along(lowering, row_stage, true);
  const Rows rows(lowering, row_stage, along,
                  one_thread_loop(code, along.extents(), lanes_along(target, keys)));
  const Shape all_rows = part_of(row_stage.domain, 0, row_stage.domain.size() - 1);
  code.loop("row", grid.rows.length(), [&](Expr row) {
    const auto place = [&](const Exprs& point) { return block[row * stride + point.back()]; };
    const Exprs point = concatenated(unflatten(head * scores.rows + first + row, all_rows), {0});
    rows.emit(point, {group.handed_on[0], place}, {group.handed_on[1], place});
  });

  Product weights_by_values{.tile = mix_tile, .rows = grid.rows};
  weights_by_values.left = [&](Expr row, Expr, const Exprs& k) { return block[row * stride + k[0]]; };
  multiply(group.stages[2], mix, weights_by_values, no_value);
}

}  // namespace ingot
