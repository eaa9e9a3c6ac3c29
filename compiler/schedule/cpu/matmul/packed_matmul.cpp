// A product with weights of 2, 4 or 8 bits. A few rows stream them, and more take them in tiles. Both unpack
// them in registers. But many rows of floats share that work: it is done for one panel, in the core's cache.
#include "compiler/schedule/cpu/matmul/few_rows.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/schedule/cpu/matmul/operands.hpp"
#include "compiler/schedule/cpu/matmul/packed_sums.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/lowering/point.hpp"
#include "compiler/schedule/schedule.hpp"
#include "compiler/target/integer_products.hpp"

namespace ingot {
namespace {

constexpr int64_t most_streamed_rows = 3;
constexpr int64_t most_rows_to_unpack_for = 20;  // in each tile anew
constexpr int unpacking_registers = 6;           // two of words, two of their codes, a mask and a broadcast

bool has_byte_products(const Target& target) {
  const int bytes = integer_register_bytes(target);
  return bytes == 4 * target.lanes &&
         (prefers_short_sums(target) || has_vnni(target, bytes) || target.has("dotprod"));
}

class PackedMatmul {
 public:
  PackedMatmul(Lowering& lowering, const Stage& stage, const Matrices& matrices, const Node& weights,
               bool rounds)
      : lowering_(lowering),
        code_(lowering.code),
        stage_(stage),
        matrices_(matrices),
        weights_(weights),
        rounds_(rounds),
        tile_(stream_tile(lowering.target, unpacking_registers)) {}

  void emit() {
    Blocking blocking =
        choose_blocking(lowering_.target, rounds_ ? tile_ : stream_tile(lowering_.target),
                        estimate(matrices_.rows), estimate(matrices_.columns), estimate(matrices_.depth));
    if (are_few(matrices_.rows, most_streamed_rows) != true) {
      blocking = tuned_tasks(lowering_.choices, blocking,
                             {1, estimate(matrices_.rows), estimate(matrices_.columns)});
    }
    const Piece rows{matrices_.rows, rows_per_task(blocking, 1, matrices_.rows)};
    const Piece panels{ceil_div(matrices_.columns, tile_.columns()), blocking.panels};
    const auto take_tiles = [&](Expr task) {
      const TaskGrid grid(code_, task, 1, rows, panels);
      code_.branch(
          rounds_ ? true : are_few(matrices_.rows, most_rows_to_unpack_for), [&] { unpack_in_tiles(grid); },
          [&] { unpack_before_tiles(grid); });
    };

    // Bytes are multiplied so much faster than codes are turned into floats that three for each element pay.
    const bool takes_digits =
        weights_.as<primitive::Unpack>()->bits <= 4 && has_byte_products(lowering_.target);
    const LeftForm form = rounds_ ? LeftForm::int8 : takes_digits ? LeftForm::digits : LeftForm::floats;
    PackedSums sums(lowering_, matrices_, weights_, form);
    FewRows few(lowering_, stage_, matrices_, tile_, sums.column_bytes() * tile_.columns(),
                most_streamed_rows);
    emit_either(code_, are_few(matrices_.rows, most_streamed_rows),
                {few.tasks(), [&](Expr task) { stream(sums, few, task, form == LeftForm::digits); }},
                {rows.count() * panels.count(), take_tiles});
  }

 private:
  [[nodiscard]] Exprs vectors_of(const Exprs& panels) const {
    Exprs columns;
    for (const Expr panel : panels) {
      for (int vector = 0; vector < tile_.vectors; ++vector)
        columns.push_back(panel * tile_.columns() + vector * tile_.lanes);
    }
    return columns;
  }

  void stream(PackedSums& sums, FewRows& few, Expr task, bool is_panel_by_panel) {
    sums.stage_left(few.rows(), 0);
    const auto add = [&](const Exprs& panels) {
      const size_t at_once = is_panel_by_panel ? 1 : panels.size();
      code_.loop("segment", sums.segments(), [&](Expr segment) {
        for (const Expr panel : panels) sums.prefetch(segment, panel * tile_.columns());
        code_.loop("row", few.rows().total, [&](Expr row) {
          for (size_t first = 0; first < panels.size(); first += at_once) {
            sums.add_segment(segment, {row}, vectors_of(part_of(panels, first, first + at_once)),
                             [&](size_t, size_t j) { return few.sums(row, first * tile_.vectors + j); });
          }
        });
      });
    };
    few.emit(task, add, mending(sums));
  }

  [[nodiscard]] FewRows::Review mending(PackedSums& sums) const {
    return [&sums, width = tile_.columns()](Expr row, Expr panel, const std::function<Expr(Expr)>& sum) {
      sums.mend(row, panel * width, width, sum);
    };
  }

  void unpack_in_tiles(const TaskGrid& grid) {
    PackedSums sums(lowering_, matrices_, weights_, rounds_ ? LeftForm::int8 : LeftForm::floats);
    sums.stage_left(grid.rows, grid.rows_key());
    Product product{.tile = tile_, .rows = grid.rows, .right = {.count = grid.panels.length()}};
    product.sum_tile = [&](Expr first_row, int64_t height, Expr slot, const Buffer& totals) {
      const auto total = [&](size_t row, size_t vector) {
        return totals[ramp((row * tile_.vectors + vector) * tile_.lanes, 1, tile_.lanes)];
      };
      Exprs rows;
      for (int64_t row = 0; row < height; ++row) {
        rows.push_back(first_row + row);
        for (int vector = 0; vector < tile_.vectors; ++vector) code_.store(total(row, vector), 0);
      }
      code_.loop("segment", sums.segments(), [&](Expr segment) {
        sums.add_segment(segment, rows, vectors_of({grid.panels.start() + slot}), total);
      });
    };
    emit_with_epilogue(product, grid.panels.start(), mending(sums));
  }

  void unpack_before_tiles(const TaskGrid& grid) {
    PackedSums sums(lowering_, matrices_, weights_, LeftForm::floats);
    const Buffer staged =
        code_.buffer("panel", DType::float32, sums.padded_depth() * tile_.columns(), Scope::scratch);
    Product product{
        .tile = stream_tile(lowering_.target), .rows = grid.rows, .right = {staged, {matrices_.depth}}};
    supply_left(lowering_, matrices_, product, 0, grid.rows.start(), grid.rows_key());
    code_.loop("slot", grid.panels.length(), [&](Expr slot) {
      sums.unpack(vectors_of({grid.panels.start() + slot}), staged);
      emit_with_epilogue(product, grid.panels.start() + slot);
    });
  }

  void emit_with_epilogue(Product product, Expr first_panel, const FewRows::Review& review = {}) {
    product.finish = [&](Expr row, Expr slot, const auto& sum) {
      const Expr panel = first_panel + slot;
      if (review) review(row, panel, sum);
      for_each_column(code_, tile_, panel, matrices_.columns, [&](Expr column) {
        emit_epilogue(lowering_, stage_,
                      matrices_.point(0, product.rows.start() + row, panel * tile_.columns() + column),
                      sum(column));
      });
    };
    emit_product(code_, product);
  }

  Lowering& lowering_;
  Code& code_;
  const Stage& stage_;
  const Matrices& matrices_;
  const Node& weights_;
  bool rounds_;
  Tile tile_;
};

}  // namespace

std::optional<std::string> emit_packed_matmul(Lowering& lowering, const Stage& stage, bool may_round) {
  const Matrices matrices(lowering.graph, stage, true);
  const Node* weights = packed_operand(lowering, matrices);
  if (weights == nullptr) return std::nullopt;
  const bool rounds =
      may_round && weights->as<primitive::Unpack>()->allows_int8 && has_byte_products(lowering.target);
  PackedMatmul(lowering, stage, matrices, *weights, rounds).emit();
  return std::string(rounds ? rounding_kernel_name : "packed_matmul");
}

}  // namespace ingot
