#include "compiler/schedule/cpu/matmul/weight_only/sums.hpp"

#include <limits>

namespace ingot {

WeightOnlySums::WeightOnlySums(Lowering& lowering, const Matrices& matrices, const QuantizedWeights& weights,
                               Piece rows, Expr key, int limbs)
    : lowering_(lowering), code_(lowering.code), matrices_(matrices), weights_(weights), rows_(rows) {
  const int64_t depth = weights.padded_depth();
  if (limbs > 0) fixed_point_.emplace(lowering, weights, rows.size, limbs);
  floats_ = code_.buffer("floats", DType::float32, fixed_point_ ? depth : rows.size * depth, Scope::scratch);
  code_.unless_staged(rows.key_of_taken(key), [&] {
    rows.for_each_taken(code_, [&](Expr row) {
      copy_row(row, floats_, fixed_point_ ? 0 : row * depth);
      if (fixed_point_) fixed_point_->store(row, floats_);
    });
  });
}

void WeightOnlySums::copy_row(Expr row, const Buffer& buffer, Expr start) const {
  const int lanes = lowering_.target.lanes;
  const Expr depth = matrices_.depth;
  const RowElement element = left_elements(matrices_, {.first_row = rows_.start()});
  code_.vector_loop("k", depth, lanes,
                    [&](Expr k) { code_.store(buffer[start + k], lowering_.read(element(row, k))); });
  code_.vector_loop("k", weights_.padded_depth() - depth, lanes,
                    [&](Expr k) { code_.store(buffer[start + depth + k], 0); });
}

void WeightOnlySums::add_products(const SegmentTile& tile) const {
  fixed_point_ ? fixed_point_->add_products(tile) : weights_.add_products(tile, floats_);
}

Finish WeightOnlySums::mend_and_finish(Expr first_panel, Tile tile) const {
  return [=, this](Expr row, Expr slot, const std::function<Expr(Expr)>& sum) {
    mend(row, (first_panel + slot) * tile.columns(), tile.columns(), sum);
    finish_of(lowering_, matrices_, {0, rows_.start(), first_panel}, tile)(row, slot, sum);
  };
}

void WeightOnlySums::mend(Expr row, Expr first, int64_t width, const std::function<Expr(Expr)>& sum) const {
  const int lanes = lowering_.target.lanes;
  const auto is_doubtful = [&](Expr column) {
    const Expr size = abs(sum(column));
    const Expr least = fixed_point_ ? fixed_point_->least_trusted(row, first + column) : 0;
    return !(size >= least && size < std::numeric_limits<double>::infinity());
  };
  const Expr has_doubts = code_.let("doubts", splat(false, lanes));
  code_.vector_loop("c", width, lanes,
                    [&](Expr column) { code_.assign(has_doubts, has_doubts || is_doubtful(column)); });
  code_.branch(reduce_lanes(Op::max, has_doubts), [&] {
    code_.loop("c", width, [&](Expr column) {
      code_.branch(is_doubtful(column), [&] {
        const Buffer line =
            code_.buffer("plain_line", DType::float32, weights_.padded_depth(), Scope::scratch);
        code_.unless_staged(rows_.start() + row, [&] { copy_row(row, line, 0); });
        code_.store(sum(column), weights_.plain_sum(line, first + column));
      });
    });
  });
}

}  // namespace ingot
