// A block takes some queries of one head, and walks along the keys a tile at a time. It keeps each query's
// highest logit so far, and weighs the values by exp(logit - highest). When the highest rises, it scales down
// what it has summed. The division by the total of the weights comes last. So no row of scores ever exists
// whole.
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/gpu/placement.hpp"
#include "compiler/schedule/gpu/softmax_form.hpp"
#include "compiler/schedule/gpu/team.hpp"
#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/schedule/gpu/tile_sums.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot::gpu {
namespace {

Expr lowest() { return identity_of(Op::max, DType::float32); }

class Attention {
 public:
  Attention(Lowering& lowering, const Group& group) : lowering_(lowering), group_(group) {
    if (!scores_.depth.is(Op::constant) || !mix_.columns.is(Op::constant) || !softmax_) return;
    const Unit unit = choose_unit(gpu_, queries_.is_float16() && keys_.is_float16() && values_.is_float16());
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

    const auto fetch_keys = [&](Expr first_key) {
      return TileLoader(code_, thread, keys_, keys, head_, first_key).fetch(0);
    };
    const TileLoader value_loader(code_, thread, values_, values, head_, 0);
    TileLoader(code_, thread, queries_, queries, head_, first_query_).fetch(0)();
    fetch_keys(0)();
    highest_ = code_.let("highest", lowest());
    total_ = code_.let("total", cast(DType::float32, 0));
    const TileSums results(code_, second, thread);
    code_.loop("tile", ceil_div(scores_.columns, keys.lines), [&](Expr tile) {
      const Expr first_key = tile * keys.lines;
      const Code::Body store_values = value_loader.fetch(first_key);
      code_.barrier();
      const TileSums products(code_, first, thread);
      products.add_product(queries, keys);
      for (const TileSums::Sum& sum : products.sums()) code_.store(scores(sum.row, sum.column), sum.place);
      code_.barrier();
      store_values();
      const Code::Body store_keys = fetch_keys(first_key + keys.lines);
      weigh(teams, scores, weights, first_key);
      code_.barrier();
      for (const TileSums::Sum& sum : results.sums())
        code_.store(sum.place, sum.place * row_factors_[sum.row]);
      results.add_product(weights, values);
      code_.barrier();
      store_keys();
    });
    finish(teams, results);
  }

 private:
  /// All that lies between the first product and the softmax.
  Expr logit_of(Expr product, Expr query, Expr key) {
    const Stage& rows = group_.stages[1];
    const Buffer handed = code_.buffer("handed", softmax_->input.dtype(), 1, Scope::local);
    emit_epilogue(lowering_, group_.stages[0], scores_.point(head_, query, key), product,
                  {group_.handed_on[0], handed[0]});
    const Exprs row =
        unflatten(head_ * scores_.rows + query, part_of(rows.domain, 0, rows.domain.size() - 1));
    return substituting(concatenated(axis_counters(rows.domain), {softmax_->input}),
                        concatenated(row, {key, handed[0]}))(softmax_->logit);
  }

  /// Turns a tile of scores into weights, and leaves the factor by which each row's earlier sums must shrink.
  void weigh(const Teams& teams, const SharedTile& scores, const SharedTile& weights, Expr first_key) {
    const int64_t width = tiles_->scores.threads() / scores.lines;
    const Expr query =
        code_.let_index("query", min(first_query_ + teams.team, scores_.rows - 1), scores_.rows);
    Exprs logits;
    Expr highest = highest_;
    for (int64_t column = 0; column < scores.depth; column += width) {
      const Expr key = first_key + column + teams.member;
      const Expr product = code_.let("product", scores(teams.team, column + teams.member));
      const Expr logit =
          logit_of(product, query, code_.let_index("key", min(key, scores_.columns - 1), scores_.columns));
      highest = max(highest,
                    logits.emplace_back(code_.let("logit", select(key < scores_.columns, logit, lowest()))));
    }
    highest = teams.combine(Op::max, highest);
    // Keys that are all hidden so far must weigh nothing, not NaN.
    const Expr base = code_.let("base", select(eq(highest, lowest()), 0, highest));
    const Expr shrink = code_.let("shrink", exp(min(highest_ - base, 0)));
    code_.assign(highest_, highest);
    code_.assign(total_, total_ * shrink);
    for (int64_t i = 0; i < std::ssize(logits); ++i) {
      const Expr weight = code_.let("weight", cast(weights.dtype, exp(min(logits[i] - base, 0))));
      code_.store(weights(teams.team, i * width + teams.member), weight);
      code_.assign(total_, total_ + cast(DType::float32, weight));
    }
    code_.branch(eq(teams.member, 0), [&] { code_.store(row_factors_[teams.team], shrink); });
  }

  void finish(const Teams& teams, const TileSums& results) {
    const Expr total = teams.combine(Op::add, total_);
    code_.branch(eq(teams.member, 0), [&] { code_.store(row_factors_[teams.team], 1 / total); });
    code_.barrier();
    for (const TileSums::Sum& sum : results.sums()) {
      code_.branch(first_query_ + sum.row < mix_.rows && sum.column < mix_.columns, [&] {
        const Expr factor = row_factors_[sum.row];  // infinite or NaN where the row's weights are NaN
        const Expr is_zero = softmax_->zeroes_nan ? !(factor < -lowest()) : eq(scores_.columns, 0);
        const Exprs point = mix_.point(head_, code_.let_index("query", first_query_ + sum.row, mix_.rows),
                                       code_.let_index("column", sum.column, mix_.columns));
        emit_epilogue(lowering_, group_.stages[2], point, select(is_zero, 0, sum.place * factor));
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
  std::optional<SoftmaxForm> softmax_ =
      as_softmax(lowering_, group_.stages[1], group_.handed_on[0], group_.handed_on[1]);
  std::optional<AttentionTiles> tiles_;

  Expr head_;
  Expr first_query_;
  Expr highest_;  ///< of the row's logits so far
  Expr total_;    ///< of this thread's weights so far
  Buffer row_factors_;
};

}  // namespace

bool takes_chain(const Graph& graph, const Fusion& fusion, const Group& chain, const Target& target) {
  Lowering trial(graph, fusion, target);
  return chain.kind == Group::Kind::attention && Attention(trial, chain).is_possible();
}

void emit_attention(Lowering& lowering, const Group& group) { Attention(lowering, group).emit(); }

}  // namespace ingot::gpu
