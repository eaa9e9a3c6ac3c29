#include "compiler/schedule/cpu/matmul/lone_row.hpp"

#include <algorithm>
#include <cstdint>
#include <variant>

#include "compiler/schedule/cpu/matmul/few_rows.hpp"

namespace ingot {
namespace {

constexpr int busy_sums = 8;

/// Takes `ways` of the product's panels, from `first` on, as the strips of one.
void emit_side_by_side(Code& code, const Target& target, const Product& product, Expr first, int64_t ways) {
  const Tile tile = product.tile;
  const auto& given = std::get<Factors>(product.terms);
  Factors factors{given.kernel, given.left, given.right};
  PanelRun& right = factors.right;
  right.first = right.first + first;
  right.strips = ways;
  right.strip_lines = estimate(element_count(right.depth));
  const Epilogue epilogue{[&](Expr row, Expr, const auto& sum) {
    code.loop("way", ways, [&](Expr way) {
      std::get<Epilogue>(product.result).finish(row, first + way, [&](Expr column) {
        return sum(way * tile.columns() + column);
      });
    });
  }};
  const Tile wide{1, static_cast<int>(ways) * tile.vectors, tile.lanes};
  emit_product(code, target, {wide, {1, 1}, 1, false, factors, epilogue});
}

}  // namespace

void emit_product_or_lone_row(Code& code, const Target& target, const Product& product) {
  const PanelRun& right = std::get<Factors>(product.terms).right;
  const Expr rows = product.rows.total;
  const int64_t most_ways = std::min<int64_t>(busy_sums / product.tile.vectors, product.panels->bounds.high);
  const bool has_plain_panels = right.is_cold() && right.strips == 1;
  if (target.prefers_size || product.tile.rows == 1 || are_few(rows, 1) == false || most_ways < 2 ||
      !has_plain_panels)
    return emit_product(code, target, product);

  const auto count = product.panels.as_integer();
  const int64_t ways = count ? even_piece(*count, most_ways) : most_ways;
  const auto lone_row = [&] {
    const Expr rest = product.panels % ways;
    code.loop("group", product.panels / ways,
              [&](Expr group) { emit_side_by_side(code, target, product, group * ways, ways); });
    if (count && rest != 0) return emit_side_by_side(code, target, product, *count - rest, *count % ways);
    code.loop("panel", rest,
              [&](Expr slot) { emit_side_by_side(code, target, product, product.panels - rest + slot, 1); });
  };
  code.branch(eq(rows, 1), lone_row, [&] { emit_product(code, target, product); });
}

}  // namespace ingot
