// A product with weights of 2, 4 or 8 bits. A few rows stream them, and more take them in tiles. Both decode
// them in registers. But many rows of floats share that work: it is done for one panel, in the core's cache.
#include "compiler/ops/quantized/quantized_matrix.hpp"
#include "compiler/schedule/cpu/matmul/few_rows.hpp"
#include "compiler/schedule/cpu/matmul/weight_only/sums.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/schedule.hpp"

namespace ingot {
namespace {

constexpr int64_t most_streamed_rows = 3;
constexpr int64_t most_rows_to_decode_for = 20;  // in each tile anew
constexpr int decoding_registers = 6;            // two of words, two of their codes, a mask and a broadcast
constexpr int limbs_of_float32 = 3;

class WeightOnlyMatmul {
 public:
  WeightOnlyMatmul(Lowering& lowering, const Matrices& matrices, const Node& weights, bool rounds)
      : lowering_(lowering), matrices_(matrices), weights_(lowering, weights), rounds_(rounds) {}

  void emit() {
    const Blocking blocking = blocking_beside_streams(
        lowering_, matrices_, rounds_ ? tile_ : stream_tile(lowering_.target), most_streamed_rows);
    const auto take_tiles = [&](const TaskGrid& grid) {
      code_.branch(
          rounds_ ? true : are_few(matrices_.rows, most_rows_to_decode_for), [&] { decode_in_tiles(grid); },
          [&] { decode_before_tiles(grid); });
    };
    FewRows few(lowering_, matrices_, tile_, weights_.column_bytes(), most_streamed_rows);
    few.emit_or_tiles(blocking, [&](Expr task) { stream(few, task); }, take_tiles);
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

  void stream(FewRows& few, Expr task) {
    // Bytes are multiplied so much faster than codes are turned into floats that three for each element pay.
    const bool splits = weights_.format.bits <= 4 && !weights_.levels && has_fast_bytes(lowering_.target);
    const int limbs = rounds_ ? 1 : splits ? limbs_of_float32 : 0;
    const WeightOnlySums sums(lowering_, matrices_, weights_, few.rows(), 0, limbs);
    const auto add = [&](const Exprs& panels) {
      // A WebAssembly engine would decode all the panels before it multiplies any, and spill them.
      const bool is_crowded = limbs > 1 || lowering_.target.system == System::webassembly;
      const size_t at_once = is_crowded ? 1 : panels.size();
      code_.loop("segment", weights_.segments, [&](Expr segment) {
        for (const Expr panel : panels) weights_.prefetch(segment, panel * tile_.columns());
        code_.loop("row", few.rows().total, [&](Expr row) {
          for (size_t first = 0; first < panels.size(); first += at_once) {
            const auto totals = [&](size_t, size_t j) { return few.sums(row, first * tile_.vectors + j); };
            sums.add_products({segment, {row}, vectors_of(part_of(panels, first, first + at_once)), totals});
          }
        });
      });
    };
    few.stream(task, add, sums.mend_and_finish(0, tile_));
  }

  void decode_in_tiles(const TaskGrid& grid) {
    const WeightOnlySums sums(lowering_, matrices_, weights_, grid.rows, grid.rows_key(), rounds_ ? 1 : 0);
    const auto add = [&](Expr segment, const Exprs& rows, Expr slot, const Totals& totals) {
      sums.add_products({segment, rows, vectors_of({grid.panels.start() + slot}), totals});
    };
    emit_product(code_, lowering_.target,
                 {tile_, grid.rows, grid.panels.length(), false, DepthBlocks{weights_.segments, add},
                  Epilogue{sums.mend_and_finish(grid.panels.start(), tile_)}});
  }

  void decode_before_tiles(const TaskGrid& grid) {
    const Tile tile = stream_tile(lowering_.target);
    const Buffer staged =
        code_.buffer("panel", DType::float32, weights_.padded_depth() * tile.columns(), Scope::scratch);
    const Factors factors{micro_kernel_for(lowering_.target, DType::float32),
                          left_operand(lowering_, matrices_, part_in(grid), grid.rows, grid.rows_key()),
                          {staged, {matrices_.depth}}};
    code_.loop("slot", grid.panels.length(), [&](Expr slot) {
      const Expr panel = grid.panels.start() + slot;
      weights_.dequantize(vectors_of({panel}), staged);
      const Epilogue epilogue{finish_of(lowering_, matrices_, {0, grid.rows.start(), panel}, tile)};
      emit_product(code_, lowering_.target,
                   {.tile = tile, .rows = grid.rows, .terms = factors, .result = epilogue});
    });
  }

  Lowering& lowering_;
  const Matrices& matrices_;
  QuantizedWeights weights_;
  bool rounds_;
  Code& code_ = lowering_.code;
  Tile tile_ = stream_tile(lowering_.target, decoding_registers);
};

}  // namespace

std::optional<std::string> emit_weight_only_matmul(Lowering& lowering, const Stage& stage, bool may_round) {
  const Matrices matrices(lowering.graph, stage, true);
  const Node* weights = quantized_operand(lowering, matrices);
  if (weights == nullptr || matrices.count != 1) return std::nullopt;
  const bool rounds =
      may_round && weights->as<primitive::QuantizedMatrix>()->allows_int8 && has_fast_bytes(lowering.target);
  WeightOnlyMatmul(lowering, matrices, *weights, rounds).emit();
  return std::string(rounds ? rounding_kernel_name : "packed_matmul");  // as reports and the manual name it
}

}  // namespace ingot
