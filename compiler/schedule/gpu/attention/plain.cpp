// Attention without tensor cores. The scores pass through shared memory, where a team of threads takes each
// row of them. No barrier stands in a branch, since some drivers copy all the code that follows such a one.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/schedule/attention/softmax.hpp"
#include "compiler/schedule/gpu/attention/block.hpp"
#include "compiler/schedule/gpu/team.hpp"
#include "compiler/schedule/gpu/tile_sums.hpp"

namespace ingot::gpu {
namespace {

// More keys are summed in blocks, which takes a second set of sums.
constexpr int64_t most_plain_keys = 2048;
constexpr int64_t keys_per_block = 512;

class Attention {
 public:
  explicit Attention(AttentionBlock& block) : block_(block) {}

  void emit() {
    const auto& [first, second] = block_.tiles;
    const Expr thread = block_.thread;
    const SharedTile queries = SharedTile(first.unit, first.rows(), first.depth).allocated(code_, "queries");
    SharedTile keys(first.unit, first.columns(), first.depth, false);
    SharedTile values(second.unit, second.columns(), second.depth, false);
    keys.buffer = values.buffer = code_.buffer("keys_or_values", keys.dtype,
                                               std::max(keys.elements(), values.elements()), Scope::shared);
    const SharedTile weights =
        SharedTile(second.unit, second.rows(), second.depth).allocated(code_, "weights");
    row_factors_ = code_.buffer("factors", DType::float32, first.rows(), Scope::shared);
    const Teams teams = block_.row_teams();
    query_ = block_.query_at(teams.team);

    const auto fetch_keys = [&](Expr first_key) {
      return TileLoader(code_, thread, block_.keys, keys, block_.head, first_key).fetch(0);
    };
    const TileLoader value_loader(code_, thread, block_.values, values, block_.head, 0);
    TileLoader(code_, thread, block_.queries, queries, block_.head, block_.first_query).fetch(0)();
    highest_ = code_.let("highest", minus_infinity());
    total_ = code_.let("total", cast(DType::float32, 0));
    const TileSums results(lowering_, second, thread);
    if ((form_.keys() > most_plain_keys) != false) start_carrying(second, thread, results);

    const Expr fetched = code_.let("fetched", -1);  // the first of the keys in shared memory
    block_.for_each_tile(
        queries, [&](Expr) { return highest_; },
        [&](Expr tile, Expr is_clear) {
          const Expr first_key = tile * keys.lines;
          code_.branch(ne(fetched, first_key), [&] { fetch_keys(first_key)(); });
          const Code::Body store_values = value_loader.fetch(tile);
          code_.barrier();
          const TileSums products(lowering_, first, thread);
          products.add_product(queries, keys);
          for (const TileSums::Sum& sum : products.sums())
            code_.store(weights(sum.row, sum.column), sum.place);
          code_.barrier();
          store_values();
          const Code::Body store_keys = fetch_keys(first_key + keys.lines);
          weigh(teams, weights, first_key, is_clear);
          code_.barrier();
          for (const TileSums::Sum& sum : results.sums())
            code_.store(sum.place, weighted_sum(form_, row_factors_[sum.row], sum.place, 0));
          if (carried_) {
            for (const auto& [row, shrink] : carried_->shrinks)
              code_.assign(shrink, shrink * row_factors_[row]);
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

  /// Turns a tile of scores into weights, and leaves the factor by which each row's earlier sums must shrink.
  void weigh(const Teams& teams, const SharedTile& weights, Expr first_key, Expr is_clear) {
    const int64_t width = block_.tiles.scores.threads() / weights.lines;
    Exprs logits;
    for (int64_t column = 0; column < weights.depth; column += width)
      logits.push_back(code_.let("logit", weights(teams.team, column + teams.member)));
    const auto take = [&](Expr formula) {
      for (int64_t i = 0; i < std::ssize(logits); ++i) {
        const Expr key = first_key + i * width + teams.member;
        const Expr logit = block_.logit_of(formula, query_, block_.key_at(key), logits[i]);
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
      const Expr weight = code_.let("weight", weight_of(logits[i], base));
      code_.store(weights(teams.team, i * width + teams.member), weight);
      code_.assign(total_, total_ + weight);
    }
    code_.branch(eq(teams.member, 0), [&] { code_.store(row_factors_[teams.team], shrink); });
  }

  /// A product would spread a hidden value's NaN, as 0 times it. So a tile that has one goes term by term.
  void mix(const TileSums& results, const SharedTile& weights, const SharedTile& values, Expr is_clear) {
    Expr is_spoiled = false;
    if (form_.mask) {
      const Expr zero = code_.let("zero", cast(DType::float32, 0));
      code_.loop("key", select(is_clear, 0, values.depth), [&](Expr key) {
        for (const Expr column : results.distinct(&TileSums::Sum::column))
          code_.assign(zero, fma(values(column, key), 0, zero));
      });
      is_spoiled = ne(zero, 0);
    }
    const Code::Body term_by_term = [&] {
      code_.loop("key", values.depth, [&](Expr key) {
        for (const TileSums::Sum& sum : results.sums()) {
          code_.store(sum.place,
                      weighted_sum(form_, weights(sum.row, key), values(sum.column, key), sum.place));
        }
      });
    };
    code_.branch(is_spoiled, term_by_term, [&] { results.add_product(weights, values); });
  }

  void start_carrying(const BlockTile& tile, Expr thread, const TileSums& results) {
    const auto one = [&] { return code_.let("shrink", cast(DType::float32, 1)); };
    carried_.emplace(Carried{{lowering_, tile, thread}, code_.let("total", total_), one()});
    for (const Expr row : results.distinct(&TileSums::Sum::row)) carried_->shrinks.emplace_back(row, one());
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
      code_.store(row_factors_[teams.team], final_factor(lowering_, form_, block_.head, highest_, total));
    });
    code_.barrier();
    block_.write(carried_ ? carried_->sums : results, [&](Expr row) { return row_factors_[row]; });
  }

  AttentionBlock& block_;
  Lowering& lowering_ = block_.lowering;
  Code& code_ = lowering_.code;
  const AttentionForm& form_ = block_.form;

  Expr query_;    ///< of this thread's row
  Expr highest_;  ///< of the row's logits so far
  Expr total_;    ///< of this thread's weights so far
  Buffer row_factors_;
  std::optional<Carried> carried_;
};

}  // namespace

void emit_plain_attention(AttentionBlock& block) { Attention(block).emit(); }

}  // namespace ingot::gpu
