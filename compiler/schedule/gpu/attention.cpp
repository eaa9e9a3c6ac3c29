// A block takes some queries of one head, and walks along the tiles of keys that they see, with an online
// softmax. No barrier stands in a branch, since some drivers copy all the code that follows such a one.
#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/schedule/attention/sight.hpp"
#include "compiler/schedule/attention/softmax.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/gpu/placement.hpp"
#include "compiler/schedule/gpu/team.hpp"
#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/schedule/gpu/tile_sums.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot::gpu {
namespace {

constexpr int64_t side = Visibility::side;
// More keys are summed in blocks, which takes a second set of sums.
constexpr int64_t most_plain_keys = 2048;
constexpr int64_t keys_per_block = 512;

/// The rows or the columns that a thread's sums lie in.
Exprs distinct(const TileSums& sums, Expr TileSums::Sum::* axis) {
  Exprs lines;
  for (const TileSums::Sum& sum : sums.sums()) {
    if (std::ranges::count(lines, sum.*axis) == 0) lines.push_back(sum.*axis);
  }
  return lines;
}

class Attention {
 public:
  Attention(Lowering& lowering, const Group& group) : lowering_(lowering), group_(group) {
    if (!scores_.depth.is(Op::constant) || !mix_.columns.is(Op::constant)) return;
    const Unit unit = choose_unit(gpu_, queries_.dtype(),
                                  keys_.dtype() == values_.dtype() ? keys_.dtype() : DType::float32);
    const std::vector<AttentionTiles> options = best_attention_tiles(
        gpu_, unit,
        {estimate(scores_.count), estimate(scores_.rows), estimate(scores_.columns), estimate(scores_.depth)},
        estimate(mix_.columns));
    if (options.empty()) return;
    tiles_ = lowering.choices.one_of("tile", options, [](const AttentionTiles& tiles) {
      return std::to_string(tiles.scores.rows()) + "x" + std::to_string(tiles.scores.columns());
    });
  }

  [[nodiscard]] bool is_possible() const { return tiles_.has_value(); }

  void emit() {
    const auto& [first, second] = *tiles_;
    const Shape grid{scores_.count, ceil_div(scores_.rows, first.rows())};
    const Exprs block = vector_start(code_, code_.tasks(element_count(grid)), grid);
    const Expr thread = code_.threads(first.threads());
    head_ = block[0];
    first_query_ = block[1] * first.rows();

    const SharedTile queries = SharedTile(first.unit, first.rows(), first.depth).allocated(code_, "queries");
    SharedTile keys(first.unit, first.columns(), first.depth);
    SharedTile values(second.unit, second.columns(), second.depth);
    keys.buffer = values.buffer = code_.buffer("keys_or_values", keys.dtype,
                                               std::max(keys.elements(), values.elements()), Scope::shared);
    const SharedTile weights =
        SharedTile(second.unit, second.rows(), second.depth).allocated(code_, "weights");
    const SharedTile scores = weights.dtype == DType::float32
                                  ? weights
                                  : SharedTile({}, second.rows(), second.depth).allocated(code_, "scores");
    row_factors_ = code_.buffer("factors", DType::float32, first.rows(), Scope::shared);
    const Teams teams(code_, gpu_, thread, first.rows(), first.threads() / first.rows(), true);
    query_ = code_.let_index("query", min(first_query_ + teams.team, scores_.rows - 1), scores_.rows);

    const auto fetch_keys = [&](Expr first_key) {
      return TileLoader(code_, thread, keys_, keys, head_, first_key).fetch(0);
    };
    const TileLoader value_loader(code_, thread, values_, values, head_, 0);
    TileLoader(code_, thread, queries_, queries, head_, first_query_).fetch(0)();
    highest_ = code_.let("highest", minus_infinity());
    total_ = code_.let("total", cast(DType::float32, 0));
    const TileSums results(code_, second, thread);
    if (is_long_ != false) start_carrying(second, thread, results);

    const Expr fetched = code_.let("fetched", -1);  // the first of the keys in shared memory
    const Sight sight(lowering_, form_, head_, 1, first_query_, first.rows());
    for_each_tile(sight, teams, queries, [&](Expr first_key, Expr is_clear) {
      code_.branch(ne(fetched, first_key), [&] { fetch_keys(first_key)(); });
      const Code::Body store_values = value_loader.fetch(first_key);
      code_.barrier();
      const TileSums products(code_, first, thread);
      products.add_product(queries, keys);
      for (const TileSums::Sum& sum : products.sums()) code_.store(scores(sum.row, sum.column), sum.place);
      code_.barrier();
      store_values();
      const Code::Body store_keys = fetch_keys(first_key + keys.lines);
      weigh(teams, scores, weights, first_key, is_clear);
      code_.barrier();
      for (const TileSums::Sum& sum : results.sums())
        code_.store(sum.place, weighted_sum(form_, row_factors_[sum.row], sum.place, 0));
      if (carried_) {
        for (const auto& [row, shrink] : carried_->shrinks) code_.assign(shrink, shrink * row_factors_[row]);
      }
      mix(results, weights, values, is_clear);
      code_.barrier();
      store_keys();
      code_.assign(fetched, first_key + keys.lines);
      if (carried_)
        code_.branch((first_key + keys.lines) % keys_per_block < keys.lines, [&] { carry(results); });
    });
    finish(teams, results);
  }

 private:
  struct Carried {
    TileSums sums;
    Expr total;
    Expr total_shrink;                           ///< by which that has yet to be multiplied
    std::vector<std::pair<Expr, Expr>> shrinks;  ///< the same for each row of the sums
  };

  /// First those that the block sees, and then the hidden ones if they may have some weight after all.
  void for_each_tile(const Sight& sight, const Teams& teams, const SharedTile& queries,
                     const std::function<void(Expr first_key, Expr is_clear)>& visit) {
    const int64_t lines = tiles_->scores.columns();
    const Expr count = ceil_div(form_.keys(), lines);
    if (!form_.visibility) return code_.loop("tile", count, [&](Expr tile) { visit(tile * lines, false); });

    const auto is_for_all = [&](Expr tile, Expr (Sight::*is_kind)(Expr) const) {
      Expr holds = true;
      for (int64_t offset = 0; offset < lines; offset += side)
        holds = holds && (sight.*is_kind)((tile * lines + offset) / side);
      return holds;
    };
    const Expr tile = code_.let("tile", sight.span().first * side / lines);
    const Expr end = code_.let("end", min(ceil_div(sight.span().end * side, lines), count));
    code_.loop("round", 2, [&](Expr round) {
      const auto skip = [&] {
        code_.repeat(
            tile < end && ne(predicated(is_for_all(tile, &Sight::is_hidden), tile < end), eq(round, 1)),
            [&] { code_.assign(tile, tile + 1); });
      };
      skip();
      code_.repeat(tile < end, [&] {
        const Expr taken = code_.let_index("tile", min(tile, count - 1), count);
        visit(taken * lines, code_.let("clear", is_for_all(taken, &Sight::is_clear)));
        code_.assign(tile, tile + 1);
        skip();
      });
      code_.assign(end, select(needs_hidden_keys(sight, teams, queries, eq(round, 0)), count, 0));
      code_.assign(tile, 0);
    });
  }

  /// Gives all threads the greatest of their rows' values, which must be numbers.
  Expr greatest_of_rows(const Teams& teams, Expr value) {
    code_.branch(eq(teams.member, 0), [&] { code_.store(row_factors_[teams.team], value); });
    code_.barrier();
    const Expr row = counter(code_.fresh_name("row"), row_factors_.extent);
    const Expr greatest = code_.let("greatest", reduce_over(Op::max, row, row_factors_[row]));
    code_.barrier();
    return greatest;
  }

  /// A score is at most the sum of its query's magnitudes, times the largest in any key.
  Expr needs_hidden_keys(const Sight& sight, const Teams& teams, const SharedTile& queries, Expr is_asked) {
    const Expr ceiling = code_.let("ceiling", sight.ceiling());
    // Each row's team looks at a share of the keys.
    const Expr largest = code_.let("largest", select(hides_any_score(ceiling), -minus_infinity(), 0));
    const Expr share =
        select(is_asked && !hides_any_score(ceiling), ceil_div(form_.keys(), queries.lines), 0);
    code_.loops("i", {share, scores_.depth}, [&](const Exprs& i) {
      const Expr key =
          code_.let_index("key", min(i[0] * queries.lines + teams.team, form_.keys() - 1), form_.keys());
      code_.assign(
          largest,
          raised(largest, finite_magnitude(cast(DType::float32, keys_.element(head_, {key}, {i[1]})))));
    });
    const Expr bound = greatest_of_rows(teams, largest);
    const Expr k = counter(code_.fresh_name("k"), scores_.depth);
    const Expr norm = reduce_over(Op::add, k, abs(cast(DType::float32, queries(teams.team, k))));
    const Expr slope = formula_at(lowering_, form_, form_.mask->slope, point_of(form_, head_, 0, 0));
    const Expr weighs = code_.let("weighs", first_query_ + teams.team < scores_.rows &&
                                                !weighs_nothing(ceiling, norm * bound * slope, highest_));
    return greatest_of_rows(teams, cast(DType::float32, weighs)) > 0;
  }

  /// Turns a tile of scores into weights, and leaves the factor by which each row's earlier sums must shrink.
  void weigh(const Teams& teams, const SharedTile& scores, const SharedTile& weights, Expr first_key,
             Expr is_clear) {
    const int64_t width = tiles_->scores.threads() / scores.lines;
    Exprs logits;
    for (int64_t column = 0; column < scores.depth; column += width)
      logits.push_back(code_.let("logit", scores(teams.team, column + teams.member)));
    const auto take = [&](Expr formula) {
      for (int64_t i = 0; i < std::ssize(logits); ++i) {
        const Expr key = first_key + i * width + teams.member;
        const Exprs point =
            point_of(form_, head_, query_, code_.let_index("key", min(key, form_.keys() - 1), form_.keys()));
        const Expr logit = substitute(formula_at(lowering_, form_, formula, point), form_.score, logits[i]);
        code_.assign(logits[i], select(key < form_.keys(), logit, minus_infinity()));
      }
    };
    code_.branch(is_clear, [&] { take(form_.mask->clear_logit); }, [&] { take(guarded_logit(form_)); });

    Expr highest = highest_;
    for (const Expr logit : logits) highest = raised(highest, logit);
    highest = teams.combine(Op::max, highest);
    const Expr base = code_.let("base", base_of(highest));
    const Expr shrink = code_.let("shrink", weight_of(highest_, base));
    code_.assign(highest_, highest);
    code_.assign(total_, total_ * shrink);
    if (carried_) code_.assign(carried_->total_shrink, carried_->total_shrink * shrink);
    for (int64_t i = 0; i < std::ssize(logits); ++i) {
      const Expr weight = code_.let("weight", cast(weights.dtype, weight_of(logits[i], base)));
      code_.store(weights(teams.team, i * width + teams.member), weight);
      code_.assign(total_, total_ + cast(DType::float32, weight));
    }
    code_.branch(eq(teams.member, 0), [&] { code_.store(row_factors_[teams.team], shrink); });
  }

  /// A product would spread a hidden value's NaN, as 0 times it. So a tile that has one goes term by term.
  void mix(const TileSums& results, const SharedTile& weights, const SharedTile& values, Expr is_clear) {
    const auto value = [&](Expr column, Expr key) { return cast(DType::float32, values(column, key)); };
    Expr is_spoiled = false;
    if (form_.mask) {
      const Expr zero = code_.let("zero", cast(DType::float32, 0));
      code_.loop("key", select(is_clear, 0, values.depth), [&](Expr key) {
        for (const Expr column : distinct(results, &TileSums::Sum::column))
          code_.assign(zero, fma(value(column, key), 0, zero));
      });
      // The threads of a warp must multiply together.
      for (int64_t distance = 1; gpu_.has_warps() && distance < Gpu::warp; distance *= 2)
        code_.assign(zero, zero + code_.let("other", shuffle(zero, distance)));
      is_spoiled = ne(zero, 0);
    }
    const Code::Body term_by_term = [&] {
      code_.loop("key", values.depth, [&](Expr key) {
        for (const TileSums::Sum& sum : results.sums()) {
          const Expr weight = cast(DType::float32, weights(sum.row, key));
          code_.store(sum.place, weighted_sum(form_, weight, value(sum.column, key), sum.place));
        }
      });
    };
    code_.branch(is_spoiled, term_by_term, [&] { results.add_product(weights, values); });
  }

  void start_carrying(const BlockTile& tile, Expr thread, const TileSums& results) {
    const auto one = [&] { return code_.let("shrink", cast(DType::float32, 1)); };
    carried_.emplace(Carried{{code_, tile, thread}, code_.let("total", total_), one()});
    for (const Expr row : distinct(results, &TileSums::Sum::row)) carried_->shrinks.emplace_back(row, one());
  }

  /// Moves the latest sums into the carried ones.
  void carry(const TileSums& results) {
    code_.assign(carried_->total, fma(carried_->total, carried_->total_shrink, total_));
    code_.assign(carried_->total_shrink, 1);
    code_.assign(total_, 0);
    for (const auto& [row, shrink] : carried_->shrinks) {
      for (auto carried = carried_->sums.sums().begin(); const TileSums::Sum& sum : results.sums()) {
        const Expr place = (carried++)->place;
        if (sum.row != row) continue;
        code_.store(place, weighted_sum(form_, shrink, place, sum.place));
        code_.store(sum.place, 0);
      }
      code_.assign(shrink, 1);
    }
  }

  void finish(const Teams& teams, const TileSums& results) {
    if (carried_) carry(results);
    const Expr total = teams.combine(Op::add, carried_ ? carried_->total : total_);
    code_.branch(eq(teams.member, 0), [&] {
      code_.store(row_factors_[teams.team], final_factor(lowering_, form_, head_, highest_, total));
    });
    code_.barrier();
    for (const TileSums::Sum& sum : (carried_ ? carried_->sums : results).sums()) {
      code_.branch(first_query_ + sum.row < mix_.rows && sum.column < mix_.columns, [&] {
        const Exprs point = mix_.point(head_, code_.let_index("query", first_query_ + sum.row, mix_.rows),
                                       code_.let_index("column", sum.column, mix_.columns));
        emit_epilogue(lowering_, group_.stages[2], point,
                      normalized(form_, sum.place, row_factors_[sum.row]));
      });
    }
  }

  Lowering& lowering_;
  const Group& group_;
  Code& code_ = lowering_.code;
  const Gpu& gpu_ = *lowering_.target.gpu;
  Matrices scores_{lowering_.graph, group_.stages[0], false};
  Matrices mix_{lowering_.graph, group_.stages[2], false};
  Factor queries_ = left_factor(lowering_, scores_);
  Factor keys_ = right_factor(lowering_, scores_);
  Factor values_ = right_factor(lowering_, mix_);
  const AttentionForm& form_ = *group_.form;
  Expr is_long_ = form_.keys() > most_plain_keys;
  std::optional<AttentionTiles> tiles_;

  Expr head_;
  Expr first_query_;
  Expr query_;    ///< of this thread's row
  Expr highest_;  ///< of the row's logits so far
  Expr total_;    ///< of this thread's weights so far
  Buffer row_factors_;
  std::optional<Carried> carried_;
};

}  // namespace

bool takes_chain(const Graph& graph, const Fusion& fusion, const Group& chain, const Target& target) {
  Lowering trial(graph, fusion, target);
  return chain.form && Attention(trial, chain).is_possible();
}

void emit_attention(Lowering& lowering, const Group& group) { Attention(lowering, group).emit(); }

}  // namespace ingot::gpu
