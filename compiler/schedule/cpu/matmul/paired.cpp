#include "compiler/schedule/cpu/matmul/paired.hpp"

#include "compiler/schedule/cpu/matmul/paired_weights.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

constexpr int lanes = Pairing::lanes;
/// Beside the sums, a step holds two lines of the panel and two elements of a row.
constexpr Tile tallest_tile{5, 2, lanes};
// With less, preparing a row or waiting for the weights takes about as long as pairing saves.
constexpr int64_t fewest_rows = 24;
constexpr int64_t fewest_columns = 192;
constexpr int64_t least_depth = 64;

// A row is dense if this share of it has at least this part of its magnitude. Since few weights of a column
// are small, a tenth of the true terms is then of the size of those that pairing adds, within a factor of 32.
constexpr float least_ordinary_share = 0.3F;
constexpr float least_ordinary = 0.25F;
// Within these, nothing overflows or underflows that would not in the plain sum.
constexpr float magnitude_range = 0x1p40F;
constexpr float most_contrast = 0x1p30F;

/// Its weights, if the product can be paired and is large enough to gain.
std::optional<ConstantPanels> weights_to_pair(const Lowering& lowering, const Matrices& matrices) {
  const ProductExtent extent = extent_of(matrices);
  const bool gains = lowering.target.cpu == "znver3" && lowering.target.lanes == lanes &&
                     !lowering.target.prefers_size && extent.rows >= fewest_rows &&
                     extent.columns >= fewest_columns && extent.depth >= least_depth;
  if (!gains || matrices.count != 1 || matrices.depth % Pairing::depth_step != 0) return std::nullopt;
  return float_panels(lowering, right_operand(matrices, 0), tallest_tile.columns());
}

/// A task's rows, scaled to the size of the weights.
class ScaledRows {
 public:
  ScaledRows(Code& code, Piece rows, Expr depth)
      : depth_(depth),
        elements_(code.buffer("scaled", DType::float32, rows.size * stride_, Scope::scratch)),
        facts_(code.buffer("row_facts", DType::float32, rows.size * 3, Scope::scratch)) {}

  [[nodiscard]] Expr element(Expr row, Expr k) const { return elements_[row * stride_ + k]; }
  /// The sum of the products that pairing adds, for a vector of the tile.
  [[nodiscard]] Expr own_terms(Expr row, int vector) const { return facts_[row * 3 + vector]; }
  /// What the row was divided by, or 0 if it must take the plain sum.
  [[nodiscard]] Expr divisor(Expr row) const { return facts_[row * 3 + 2]; }

  /// `source` is the row's first element, in memory.
  void prepare(Code& code, Expr row, Expr source, Expr weight_magnitude) const {
    const auto for_each_vector = [&](const std::function<void(Expr k, Expr x)>& visit) {
      code.loop("k", depth_ / Pairing::depth_step, [&](Expr step) {
        const Expr k = step * Pairing::depth_step;
        visit(k, code.let("x", vector_at(source, k, Pairing::depth_step)));
      });
    };
    const auto zeros = [&](int count) { return zeroed_sums(code, DType::float32, count, 1)[0]; };

    const Expr sizes = zeros(lanes);
    const Expr own = zeros(lanes / 2);
    for_each_vector([&](Expr, Expr x) {
      // The pairs that are added come first, and then those that are negated.
      const Expr p = code.let(
          "products", pick(x, x, {0, 2, 8, 10, 4, 6, 12, 14}) * pick(x, x, {1, 3, 9, 11, 5, 7, 13, 15}));
      code.assign(sizes, sizes + abs(p));
      code.assign(own, own + (pick(p, p, {0, 1, 2, 3}) - pick(p, p, {4, 5, 6, 7})));
    });
    const auto depth = static_cast<float>(estimate(depth_));
    const Expr magnitude = code.let("magnitude", sqrt(reduce_lanes(Op::add, sizes) * (2 / depth)));
    const Expr scale = code.let("scale", weight_magnitude / magnitude);

    const Expr ordinary = zeroed_sums(code, DType::int32, Pairing::depth_step, 1)[0];
    const Expr total = zeros(Pairing::depth_step);
    for_each_vector([&](Expr k, Expr x) {
      code.store(vector_at(element(row, 0), k, Pairing::depth_step), x * scale);
      code.assign(ordinary, ordinary + cast(DType::int32, abs(x) >= magnitude * least_ordinary));
      code.assign(total, total + abs(x));
    });
    const Expr is_dense =
        cast(DType::float32, reduce_lanes(Op::add, ordinary)) >= least_ordinary_share * depth &&
        magnitude > 1 / magnitude_range && magnitude < magnitude_range &&
        reduce_lanes(Op::add, total) < magnitude * most_contrast;
    for (const int vector : {0, 1}) {
      code.store(own_terms(row, vector),
                 reduce_lanes(Op::add, pick(own, own, {vector, vector + 2})) * scale * scale);
    }
    code.store(divisor(row), select(is_dense, magnitude / weight_magnitude, 0));
  }

 private:
  Expr depth_;
  Expr stride_ = skewed(depth_, DType::float32);
  Buffer elements_;
  Buffer facts_;
};

}  // namespace

std::optional<Tile> tile_for_pairs(Lowering& lowering, const Matrices& matrices) {
  return weights_to_pair(lowering, matrices) ? std::optional(tallest_tile) : std::nullopt;
}

std::optional<Pairing> pair_terms(Lowering& lowering, const Matrices& matrices, Tile tile,
                                  const TaskGrid& grid, const LeftOperand& left) {
  const auto weights = weights_to_pair(lowering, matrices);
  if (!weights || tile.vectors != tallest_tile.vectors || tile.rows != tallest_tile.rows ||
      !lowering.choices.flag("pairs", true)) {
    return std::nullopt;
  }
  invariant(!grid.rows.slice || grid.rows.tile_rows == tile.rows,
            "the threads must not decide which rows share a tile");
  lowering.needed_share = 0.75;
  Code& code = lowering.code;
  const Buffer columns = lowering.packed(column_terms(*weights, estimate(matrices.columns)));
  const Expr weight_magnitude = code.let("magnitude", columns[columns.extent - 1]);
  const Expr is_worthwhile = matrices.rows >= fewest_rows && weight_magnitude > 0;
  const ScaledRows rows(code, grid.rows, matrices.depth);
  code.branch(is_worthwhile, [&] {
    code.unless_staged(grid.rows.key_of_taken(grid.rows_key()), [&] {
      grid.rows.for_each_taken(
          code, [&](Expr row) { rows.prepare(code, row, left(row, 0, {0}), weight_magnitude); });
    });
  });

  const auto first_column = [=](Expr panel) {
    return columns[(grid.panels.start() + panel) * tile.columns()];
  };
  return Pairing{[=](Expr row, Expr, const Exprs& k) { return rows.element(row, k[0]); },
                 [=](Expr first_row, int64_t height, Expr panel) {
                   Expr applies = is_worthwhile && eq(first_column(panel), first_column(panel));
                   for (int64_t row = 0; row < height; ++row)
                     applies = applies && rows.divisor(first_row + row) > 0;
                   return applies;
                 },
                 [=](Expr sum, Expr row, Expr panel, int vector) {
                   const Expr own =
                       vector_at(first_column(panel), vector * lanes, lanes) + rows.own_terms(row, vector);
                   return (sum - own) * rows.divisor(row);
                 }};
}

}  // namespace ingot
