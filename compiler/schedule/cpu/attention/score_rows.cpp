#include "compiler/schedule/cpu/attention/score_rows.hpp"

#include <algorithm>
#include <optional>

#include "compiler/schedule/cpu/matmul/integer/product.hpp"
#include "compiler/schedule/cpu/matmul/matrix_product.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/generic/rows.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

class ScoreRows {
 public:
  ScoreRows(const AttentionOperands& operands, const Group& group) : operands_(operands), group_(group) {}

  void emit() {
    const Piece queries{scores_.rows, even_piece(scores_.rows, most_rows_)};
    const DType handed = lowering_.graph[group_.handed_on[0]].type.dtype;
    block_ = code_.buffer("scores", is_float(handed) ? DType::float32 : handed, queries.size * stride_,
                          Scope::scratch);
    const TaskShape all{scores_.count, queries, {1, 1}};
    const Expr steps = steps_of(scores_.stage.root(), scores_.depth + mix_.columns);
    const RowTasks by_rows(
        all.count(), queries.size, score_tile_,
        block_cycles(score_tile_, queries.size, ceil_div(keys_, score_tile_.columns()), steps));
    by_rows.tasks().emit(code_, [&](Expr block, std::optional<Slice> units) {
      const TaskGrid grid(code_, all, block);
      emit_block(part_in(grid), by_rows.sliced(code_, grid.rows, units), block);
    });
  }

 private:
  [[nodiscard]] Expr most_queries() const {
    const int64_t height = score_tile_.rows;
    const Expr fitting = target_.l2_bytes / 4 / (max(keys_, 1) * size_of(DType::float32));
    std::vector<int64_t> blocks;
    for (const int64_t tiles : {1, 2, 3, 4, 6, 8, 12, 16, 24}) blocks.push_back(tiles * height);
    const int64_t most = std::min(round_up(estimate(scores_.rows), height), most_rows_per_task);
    return tuned_task_rows(lowering_.choices, clamp(fitting, 4 * height, 8 * height), most,
                           std::move(blocks));
  }

  [[nodiscard]] Expr score(Expr row, Expr key) const { return block_[row * stride_ + key]; }

  void normalize(Expr row, Expr head, Expr query) const {
    const Shape& domain = group_.stages[1].domain;
    const auto link = [&](size_t stage, const Buffer& buffer) {
      return Rows::Link{group_.handed_on[stage],
                        [&](const Exprs& point) { return buffer[row * stride_ + point.back()]; }};
    };
    const Exprs indices = unflatten(head * scores_.rows + query, part_of(domain, 0, domain.size() - 1));
    rows_.emit(concatenated(indices, {0}), link(0, block_), link(1, weights_));
  }

  void emit_block(MatrixPart part, Piece queries, Expr key) {
    const Expr head = part.matrix;
    if (is_integer_product(scores_.stage.root())) {
      const IntegerProduct product = integer_product(scores_, head);
      multiply(product, scores_, part, product.staged(queries, key, left_elements(scores_, part)));
    } else {
      multiply(scores_, part, queries, score_tile_, left_operand(lowering_, scores_, part, queries, key));
    }

    const auto weigh = [&](DType dtype) {
      // A result for each row may take another look at the scores.
      const bool stores_more = std::ranges::any_of(group_.stages[1].members, [&](const Member& member) {
        return lowering_.fusion.is_stored[member.node->output()];
      });
      const bool is_in_place = dtype == block_.dtype && !stores_more;
      weights_ = is_in_place ? block_ : code_.buffer("weights", dtype, block_.extent, Scope::scratch);
      queries.for_each_taken(code_, [&](Expr row) { normalize(row, head, part.first_row + row); });
      return [this](Expr row, Expr, const Exprs& k) { return weights_[row * stride_ + k[0]]; };
    };
    if (is_integer_product(mix_.stage.root())) {
      const IntegerProduct product = integer_product(mix_, head);
      multiply(product, mix_, part, {queries, queries.key_of_taken(key), weigh(product.left_type())});
    } else {
      const Tile tile =
          tuned_tile(lowering_.choices, "value_tile", target_, estimate(mix_.rows), estimate(mix_.columns));
      multiply(mix_, part, queries, tile, weigh(DType::float32));
    }
  }

  [[nodiscard]] IntegerProduct integer_product(const Matrices& matrices, Expr head) const {
    return {lowering_, matrices.stage.root(), right_operand(matrices, head), 0,
            std::min(estimate(matrices.rows), estimate(most_rows_))};
  }

  /// The first product hands its result on, and the second has no such member.
  [[nodiscard]] Finish finish(const Matrices& matrices, MatrixPart part, Tile tile) const {
    return finish_of(lowering_, matrices, part, tile, [this](Expr row, Expr column) {
      return Handover{group_.handed_on[0], score(row, column)};
    });
  }

  void multiply(const Matrices& matrices, MatrixPart part, Piece queries, Tile tile,
                const LeftOperand& left) {
    const Expr count = ceil_div(matrices.columns, tile.columns());
    const Panels panels(lowering_, right_operand(matrices, part.matrix), tile, count);
    const Factors factors{micro_kernel_for(target_, DType::float32), left,
                          panels.supply(0, count, part.matrix / sharing_)};
    emit_product(code_, lowering_.target,
                 {tile, queries, count, false, factors, Epilogue{finish(matrices, part, tile)}});
  }

  void multiply(const IntegerProduct& product, const Matrices& matrices, MatrixPart part,
                const StagedRows& left) {
    const Tile tile = product.blocking().tile;
    const Expr count = ceil_div(matrices.columns, tile.columns());
    product.emit(left, {count, max(count, 1)}, part.matrix / sharing_, finish(matrices, part, tile));
  }

  static constexpr int64_t skew = 16;  // keeps the rows of a tile in different sets of the cache

  const AttentionOperands& operands_;
  const Group& group_;
  Lowering& lowering_ = operands_.lowering;
  Code& code_ = lowering_.code;
  const Target target_ = without_strips(lowering_.target);
  const Matrices& scores_ = operands_.scores;
  const Matrices& mix_ = operands_.mix;
  const Expr keys_ = scores_.columns;
  const int64_t sharing_ = operands_.heads_sharing();
  const Tile score_tile_ =
      tuned_tile(lowering_.choices, "tile", target_, estimate(scores_.rows), estimate(keys_));
  const Expr most_rows_ = most_queries();
  const Expr stride_ = round_up(keys_, 2 * skew) + skew;
  const Walk along_{lowering_, group_.stages[1], true};
  const Rows rows_{lowering_, group_.stages[1], along_,
                   one_thread_loop(code_, along_.extents(), lanes_along(lowering_, keys_))};
  Buffer block_;
  Buffer weights_;  ///< may be the same
};

}  // namespace

void emit_score_rows(const AttentionOperands& operands, const Group& group) {
  ScoreRows(operands, group).emit();
}

}  // namespace ingot
