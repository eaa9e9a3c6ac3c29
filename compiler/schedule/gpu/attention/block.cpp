#include "compiler/schedule/gpu/attention/block.hpp"

#include <fmt/core.h>

#include <vector>

#include "compiler/schedule/attention/softmax.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/gpu/placement.hpp"
#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/schedule/lowering/point.hpp"
#include "compiler/support/lab.hpp"

namespace ingot::gpu {
namespace {

constexpr int64_t side = Visibility::side;

}  // namespace

AttentionBlock::AttentionBlock(Lowering& lowering, const Group& group)
    : lowering(lowering), form(*group.form), group_(group) {}

bool AttentionBlock::start() {
  if (!scores_.depth.is(Op::constant) || !mix_.columns.is(Op::constant)) return false;
  const Gpu& gpu = *lowering.target.gpu;
  const DType others = keys.dtype() == values.dtype() ? keys.dtype() : DType::float32;
  const ProductSize size{estimate(scores_.count), estimate(scores_.rows), estimate(scores_.columns),
                         estimate(scores_.depth)};
  std::vector<AttentionTiles> options =
      best_attention_tiles(gpu, choose_unit(gpu, queries.dtype(), others), size, estimate(mix_.columns));
  if (options.empty()) return false;
  if (const long pick = lab("APICK", lab("PICK", 0))) std::swap(options[0], options[pick % options.size()]);
  tiles = lowering.choices.one_of("tile", options, [](const AttentionTiles& option) {
    const BlockTile& tile = option.scores;
    return fmt::format("{}x{}{}", tile.rows(), tile.columns(),
                       tile.threads() == 128 ? "" : fmt::format("/{}", tile.threads()));
  });
  if (lab("NAMES", 0))
    lab_name() = fmt::format("_A{}_{}_{}_{}_U{}_{}_T{}_{}_{}", size.count, size.rows, size.columns,
                             size.depth, size_of(tiles.scores.unit.dtype), tiles.scores.unit.threads,
                             tiles.scores.rows(), tiles.scores.columns(), tiles.scores.threads());

  const Shape grid{scores_.count, ceil_div(scores_.rows, tiles.scores.rows())};
  const Exprs block = vector_start(code_, code_.tasks(element_count(grid)), grid);
  thread = code_.threads(tiles.scores.threads());
  head = block[0];
  first_query = block[1] * tiles.scores.rows();
  return true;
}

Teams AttentionBlock::row_teams() const {
  const BlockTile& tile = tiles.scores;
  return {code_, *lowering.target.gpu, thread, tile.rows(), tile.threads() / tile.rows(), true};
}

Expr AttentionBlock::query_at(Expr row) const {
  return code_.let_index("query", min(first_query + row, scores_.rows - 1), scores_.rows);
}

Expr AttentionBlock::key_at(Expr number) const {
  return code_.let_index("key", min(number, form.keys() - 1), form.keys());
}

Expr AttentionBlock::logit_of(Expr formula, Expr query, Expr key, Expr score) const {
  return substitute(formula_at(lowering, form, formula, point_of(form, head, query, key)), form.score, score);
}

void AttentionBlock::for_each_tile(const SharedTile& query_tile, const RowValue& highest,
                                   const TileVisit& visit) const {
  const int64_t lines = tiles.scores.columns();
  const Expr count = ceil_div(form.keys(), lines);
  if (!form.visibility) return code_.loop("tile", count, [&](Expr tile) { visit(tile, false); });

  const Sight sight(lowering, form, head, 1, first_query, query_tile.lines);
  const auto is_for_all = [&](Expr tile, Expr (Sight::*is_kind)(Expr) const) {
    Expr holds = true;
    for (int64_t offset = 0; offset < lines; offset += side)
      holds = holds && (sight.*is_kind)((tile * lines + offset) / side);
    return holds;
  };
  const Expr tile = code_.let("tile", sight.span().first * side / lines);
  const Expr end = code_.let("end", min(ceil_div(sight.span().end * side, lines), count));
  const Expr ceiling = code_.let("ceiling", sight.ceiling());
  code_.loop("round", 2, [&](Expr round) {
    const auto skip = [&] {
      code_.repeat(
          tile < end && ne(predicated(is_for_all(tile, &Sight::is_hidden), tile < end), eq(round, 1)),
          [&] { code_.assign(tile, tile + 1); });
    };
    skip();
    code_.repeat(tile < end, [&] {
      const Expr taken = code_.let_index("tile", min(tile, count - 1), count);
      visit(taken, code_.let("clear", is_for_all(taken, &Sight::is_clear)));
      code_.assign(tile, tile + 1);
      skip();
    });
    code_.assign(tile, 0);
    code_.assign(end, 0);
    // A loop in the place of a branch, since some drivers copy all that follows a barrier in one.
    code_.loop("doubt", select(eq(round, 0) && ne(ceiling, minus_infinity()), 1, 0), [&](Expr) {
      code_.assign(end, select(needs_hidden_keys(ceiling, query_tile, highest), count, 0));
    });
  });
}

/// A score is at most the sum of its query's magnitudes, times the largest in any key.
Expr AttentionBlock::needs_hidden_keys(Expr ceiling, const SharedTile& query_tile,
                                       const RowValue& highest) const {
  const Teams teams = row_teams();
  const Buffer of_rows = code_.buffer("of_rows", DType::float32, query_tile.lines, Scope::shared);
  const auto greatest_of_rows = [&](Expr number) {
    code_.branch(eq(teams.member, 0), [&] { code_.store(of_rows[teams.team], number); });
    code_.barrier();
    const Expr row = counter(code_.fresh_name("row"), of_rows.extent);
    const Expr greatest = code_.let("greatest", reduce_over(Op::max, row, of_rows[row]));
    code_.barrier();
    return greatest;
  };

  // Each row's team looks at a share of the keys.
  const Expr largest = code_.let("largest", select(hides_any_score(ceiling), -minus_infinity(), 0));
  const Expr share = select(hides_any_score(ceiling), 0, ceil_div(form.keys(), query_tile.lines));
  code_.loops("i", {share, scores_.depth}, [&](const Exprs& i) {
    const Expr element = keys.element(head, {key_at(i[0] * query_tile.lines + teams.team)}, {i[1]});
    code_.assign(largest, raised(largest, finite_magnitude(cast(DType::float32, element))));
  });
  const Expr bound = greatest_of_rows(largest);
  const Expr k = counter(code_.fresh_name("k"), scores_.depth);
  const Expr norm = reduce_over(Op::add, k, abs(cast(DType::float32, query_tile(teams.team, k))));
  const Expr slope = formula_at(lowering, form, form.mask->slope, point_of(form, head, 0, 0));
  const Expr row_highest = highest(teams.team);
  const Expr weighs = code_.let("weighs", first_query + teams.team < scores_.rows &&
                                              !weighs_nothing(ceiling, norm * bound * slope, row_highest));
  return greatest_of_rows(cast(DType::float32, weighs)) > 0;
}

void AttentionBlock::write(const TileSums& sums, const RowValue& factor) const {
  const int lanes = lanes_dividing(mix_.columns, sums.lanes());
  const Buffer results = code_.buffer("results", DType::float32, lanes, Scope::local);
  for (const Expr row : sums.distinct(&TileSums::Sum::row)) {
    code_.branch(first_query + row < mix_.rows, [&] {
      const Expr query = code_.let_index("query", first_query + row, mix_.rows);
      for (size_t first = 0; first < sums.sums().size(); first += lanes) {
        const Expr column = sums.sums()[first].column;
        if (sums.sums()[first].row != row) continue;
        code_.branch(column < mix_.columns, [&] {
          for (int i = 0; i < lanes; ++i)
            code_.store(results[i], normalized(form, sums.sums()[first + i].place, factor(row)));
          const Expr start = vector_start(code_, column / lanes, {mix_.columns}, lanes)[0];
          code_.vector_loop("lane", lanes, lanes, [&](Expr lane) {
            emit_epilogue(lowering, group_.stages[2], mix_.point(head, query, start + lane), results[lane]);
          });
        });
      }
    });
  }
}

bool takes_chain(const Graph& graph, const Fusion& fusion, const Group& chain, const Target& target) {
  Lowering trial(graph, fusion, target);
  return chain.form && AttentionBlock(trial, chain).start();
}

void emit_attention(Lowering& lowering, const Group& group) {
  AttentionBlock block(lowering, group);
  block.start();
  block.tiles.scores.unit.is_on_tensor_cores() ? emit_tensor_core_attention(block)
                                               : emit_plain_attention(block);
}

}  // namespace ingot::gpu
