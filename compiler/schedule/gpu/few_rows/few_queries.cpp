// A block takes one query of the heads that share their keys and values, and one of the form's parts of those
// keys. It reads them once, where they lie, a tile at a time. A team of threads holds a few keys and their
// values in its registers, with a vector of each in every member. Only the scores and the weights pass
// through shared memory, so that the online softmax works out each weight once.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/schedule/attention/operands.hpp"
#include "compiler/schedule/attention/softmax.hpp"
#include "compiler/schedule/gpu/few_rows/fetch.hpp"
#include "compiler/schedule/gpu/few_rows/few_rows.hpp"
#include "compiler/schedule/gpu/few_rows/team_sums.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/gpu/team.hpp"
#include "compiler/target/gpu_cost_model.hpp"

namespace ingot::gpu {
namespace {

class FewQueries {
 public:
  FewQueries(Lowering& lowering, const Group& group)
      : lowering_(lowering), form_(*group.form), operands_(lowering, group) {
    teams_.width =
        std::min(power_of_two_from(estimate(ceil_div(max(depth_, columns_), lanes_))), fewest_threads_);
    choose_heads();
    choose_tile();
    const Shape grid{operands_.scores.count / heads_, form_.parts.count, form_.queries()};
    const Exprs block = vector_start(code_, code_.tasks(element_count(grid)), grid);
    thread_ = code_.threads(teams_.threads());
    first_head_ = block[0] * heads_;
    part_ = block[1];
    query_ = block[2];
    weights_ = code_.buffer("weights", DType::float32, heads_ * tile_keys(), Scope::shared);
    states_ = code_.buffer("states", DType::float32, heads_ * state_count, Scope::shared);
  }

  void emit() {
    const int64_t rows = power_of_two_from(heads_);
    const Teams row_teams(code_, gpu_, thread_, rows, teams_.threads() / rows, true);
    std::vector<Exprs> queries;
    for (int64_t row = 0; row < heads_; ++row)
      queries.push_back(
          fetch_share([&](Expr k) { return operands_.query(first_head_ + row, query_, k); }, depth_));
    highest_ = code_.let("highest", minus_infinity());
    total_ = code_.let("total", cast(DType::float32, 0));
    Exprs sums;
    for (int64_t i = 0; i < heads_ * share_of(columns_); ++i) sums.push_back(code_.let("sum", total_));
    const Expr length = min(form_.keys() - part_ * part_keys_, part_keys_);
    const Expr sees_key = sees_some_key();

    code_.loop("tile", ceil_div(part_keys_, tile_keys()), [&](Expr tile) {
      // These keep the arithmetic for each key in 32 bits.
      const Expr first = code_.let_index(
          "first", min(part_ * part_keys_ + tile * tile_keys(), form_.keys() - 1), form_.keys());
      const Expr count =
          code_.let_index("count", clamp(length - tile * tile_keys(), 0, tile_keys()), tile_keys() + 1);
      const Expr own = teams_.team(thread_) * team_keys_;
      const Exprs are_needed = needed_keys(first + own, count - own, sees_key);
      const auto fetch_all = [&](auto operand, Expr width) {
        std::vector<Exprs> shares;
        for (int64_t i = 0; i < team_keys_; ++i) {
          shares.push_back(
              fetch_share([&](Expr at) { return (operands_.*operand)(first_head_, first + own + i, at); },
                          width, are_needed[i]));
        }
        return shares;
      };
      const std::vector<Exprs> keys = fetch_all(&AttentionOperands::key, depth_);
      const std::vector<Exprs> values = fetch_all(&AttentionOperands::value, columns_);
      weigh(row_teams, score(queries, keys), first, count);
      code_.barrier();
      mix(values, sums);
    });
    finish(row_teams, sums);
  }

 private:
  /// What the threads of a row tell the others. The first two lie as they do in the results of a part.
  enum State : uint8_t { highest, total, shrink, state_count };

  [[nodiscard]] Expr state(Expr row, State which) const {
    return states_[row * int{state_count} + int{which}];
  }
  [[nodiscard]] int64_t tile_keys() const { return teams_.count * team_keys_; }
  /// How many elements of a line each member holds.
  [[nodiscard]] int64_t share_of(Expr length) const {
    return estimate(ceil_div(length, teams_.width * lanes_)) * lanes_;
  }
  [[nodiscard]] int64_t widest_share() const { return share_of(max(max(depth_, columns_), 1)); }
  /// The teams by their members, for the sums over all keys.
  [[nodiscard]] TeamShape across_teams() const { return {teams_.width, teams_.count, false}; }

  void choose_heads() {
    constexpr int64_t most_heads = 8;
    const int64_t most_sums = 2 * fewest_threads_;  // without shuffles, they take shared memory too
    const int64_t usual =
        operands_.heads_sharing(std::clamp<int64_t>(most_sums / widest_share(), 1, most_heads));
    heads_ = operands_.heads_sharing(lowering_.choices.number("heads", usual, powers_of_two(1, usual)));
  }

  void choose_tile() {
    // Many sums take many registers. Yet a processor should hold several blocks, so that some load while
    // others add.
    const bool is_large = heads_ * widest_share() > 16;
    const int64_t most_keys = std::max<int64_t>((is_large ? 4 : 8) * lanes_ / widest_share(), 1);
    teams_.count = gpu_.most_threads / teams_.width;
    while (teams_.threads() > fewest_threads_ && shared_bytes(most_keys) > gpu_.shared_bytes)
      teams_.count /= 2;
    const int64_t wanted = std::clamp<int64_t>(power_of_two_from(estimate(part_keys_)) * teams_.width,
                                               fewest_threads_, is_large ? 128 : 256);
    const int64_t threads = lowering_.choices.number("threads", std::min(wanted, teams_.threads()),
                                                     powers_of_two(fewest_threads_, teams_.threads()));
    teams_.count = threads / teams_.width;
    const int64_t enough = part_keys_.is(Op::constant)
                               ? power_of_two_from(estimate(ceil_div(part_keys_, teams_.count)))
                               : most_keys;
    team_keys_ = lowering_.choices.number("keys", std::min(enough, most_keys), powers_of_two(1, most_keys));
  }

  /// At most. The weights take no more than the scores, and the rows combine two values in two steps each.
  [[nodiscard]] int64_t shared_bytes(int64_t team_keys) const {
    return 2 * TeamSums::bytes(gpu_, teams_, team_keys * heads_) +
           TeamSums::bytes(gpu_, across_teams(), heads_ * share_of(columns_)) +
           (4 * teams_.threads() + heads_ * state_count) * size_of(DType::float32);
  }

  Exprs fetch_share(const Line& line, Expr length, Expr is_wanted = true) {
    Exprs share;
    for (int64_t first = 0; first < share_of(length); first += lanes_) {
      const Expr start = first * teams_.width + teams_.member(thread_) * lanes_;
      share = concatenated(share, fetch(code_, line, length, start, lanes_, is_wanted));
    }
    return share;
  }

  [[nodiscard]] Expr formula(Expr formula, Expr row, Expr key) const {
    return formula_at(lowering_, form_, formula, point_of(form_, first_head_ + row, query_, key));
  }

  [[nodiscard]] Expr skips_hidden_keys() const {
    return form_.mask ? form_.keys() > AttentionForm::few_keys : false;
  }

  /// Only looks at the two ends. A padding, or the unused room of a cache, leaves one of them in sight.
  Expr sees_some_key() {
    if (skips_hidden_keys() == false) return false;
    Expr sees = skips_hidden_keys();
    for (int64_t row = 0; row < heads_; ++row) {
      sees = sees && (formula(form_.mask->bias, row, 0) > hiding_bias ||
                      formula(form_.mask->bias, row, form_.keys() - 1) > hiding_bias);
    }
    return code_.let("sees", predicated(sees, skips_hidden_keys()));
  }

  /// For each of the team's keys, whether to read it. One that is certain to weigh nothing can as well be 0.
  Exprs needed_keys(Expr first, Expr count, Expr sees_key) {
    Exprs are_needed;
    for (int64_t i = 0; i < team_keys_; ++i) are_needed.push_back(i < count);
    if (skips_hidden_keys() == false) return are_needed;
    for (Expr& is_needed : are_needed) is_needed = code_.let("needed", is_needed);
    code_.branch(skips_hidden_keys(), [&] {
      for (int64_t i = 0; i < team_keys_; ++i) {
        Expr is_hidden = true;
        for (int64_t row = 0; row < heads_; ++row) {
          const Expr bias = predicated(formula(form_.mask->bias, row, first + i), i < count);
          is_hidden = is_hidden && (eq(bias, minus_infinity()) || (sees_key && hides_any_score(bias)));
        }
        code_.assign(are_needed[i], are_needed[i] && !is_hidden);
      }
    });
    return are_needed;
  }

  /// A team's sums are [key][row].
  TeamSums score(const std::vector<Exprs>& queries, const std::vector<Exprs>& keys) {
    Exprs scores;
    for (const Exprs& key : keys) {
      for (const Exprs& query : queries) {
        const Expr sum = scores.emplace_back(code_.let("score", cast(DType::float32, 0)));
        for (size_t k = 0; k < key.size(); ++k) code_.assign(sum, fma(query[k], key[k], sum));
      }
    }
    return {code_, gpu_, teams_, thread_, scores};
  }

  /// Turns the tile's scores into weights, and leaves the factor by which each row's earlier sums must
  /// shrink.
  void weigh(const Teams& rows, const TeamSums& scores, Expr first_key, Expr count) {
    const int64_t width = teams_.threads() / power_of_two_from(heads_);
    const Expr row = min(rows.team, heads_ - 1);
    Exprs logits;
    Expr top = highest_;
    for (int64_t first = 0; first < tile_keys(); first += width) {
      const Expr slot = (first + rows.member) % tile_keys();
      const Expr score =
          code_.let("score", scores.total(slot / team_keys_, slot % team_keys_ * heads_ + row));
      const Expr is_key = first + rows.member < count;
      const Expr logit = substitute(predicated(formula(guarded_logit(form_), row, first_key + slot), is_key),
                                    form_.score, score);
      top = raised(top, logits.emplace_back(code_.let("logit", select(is_key, logit, minus_infinity()))));
    }
    top = rows.combine(Op::max, top);
    const Expr base = code_.let("base", base_of(top));
    const Expr factor = code_.let("shrink", weight_of(highest_, base));
    code_.assign(highest_, top);
    Expr latest = cast(DType::float32, 0);
    for (int64_t i = 0; i < std::ssize(logits); ++i) {
      const Expr slot = i * width + rows.member;
      const Expr weight = code_.let("weight", weight_of(logits[i], base));
      code_.branch(rows.team < heads_ && slot < tile_keys(),
                   [&] { code_.store(weights_[row * tile_keys() + slot], weight); });
      latest = latest + weight;
    }
    code_.assign(total_, fma(total_, factor, latest));
    code_.branch(rows.team < heads_ && eq(rows.member, 0), [&] { code_.store(state(row, shrink), factor); });
  }

  /// The thread's `sums` are [row][its share of the columns].
  void mix(const std::vector<Exprs>& values, const Exprs& sums) {
    for (int64_t row = 0; row < heads_; ++row) {
      const Expr factor = code_.let("shrink", state(row, shrink));
      Exprs weights;
      for (int64_t i = 0; i < team_keys_; ++i)
        weights.push_back(
            code_.let("weight", weights_[row * tile_keys() + teams_.team(thread_) * team_keys_ + i]));
      for (int64_t column = 0; column < share_of(columns_); ++column) {
        Expr latest = cast(DType::float32, 0);
        for (int64_t i = 0; i < team_keys_; ++i)
          latest = weighted_sum(form_, weights[i], values[i][column], latest);
        const Expr sum = sums[row * share_of(columns_) + column];
        code_.assign(sum, weighted_sum(form_, factor, sum, latest));
      }
    }
  }

  void finish(const Teams& rows, const Exprs& sums) {
    const Expr all = rows.combine(Op::add, total_);
    code_.branch(rows.team < heads_ && eq(rows.member, 0), [&] {
      code_.store(state(rows.team, highest), highest_);
      code_.store(state(rows.team, total), all);
    });
    const TeamSums totals(code_, gpu_, across_teams(), thread_, sums);
    code_.loop("round", ceil_div(heads_ * columns_, teams_.threads()), [&](Expr round) {
      const Expr number = round * teams_.threads() + thread_;
      code_.branch(number < heads_ * columns_, [&] {
        const Exprs at = vector_start(code_, number, {heads_, columns_});
        const Expr vector = at[1] / lanes_;
        const Expr sum = at[0] * share_of(columns_) + vector / teams_.width * lanes_ + at[1] % lanes_;
        put(at[0], at[1], code_.let("sum", totals.total(vector % teams_.width, sum)));
      });
    });
  }

  void put(Expr row, Expr column, Expr sum) {
    const Expr head = first_head_ + row;
    const Code::Body leave_to_merge = [&] {
      const auto store = [&](Expr at, Expr value) {
        lowering_.store({*form_.parts.results, {head, query_, part_, at}}, value);
      };
      store(column, sum);
      code_.branch(eq(column, 0), [&] {
        for (const State which : {highest, total}) store(columns_ + int{which}, state(row, which));
      });
    };
    code_.branch(form_.parts.count > 1, leave_to_merge, [&] {
      const Expr factor = final_factor(lowering_, form_, head, state(row, highest), state(row, total));
      operands_.finish(head, query_, column, normalized(form_, sum, code_.let("factor", factor)));
    });
  }

  Lowering& lowering_;
  const AttentionForm& form_;
  AttentionOperands operands_;
  Code& code_ = lowering_.code;
  const Gpu& gpu_ = *lowering_.target.gpu;
  Expr depth_ = operands_.scores.depth;
  Expr columns_ = operands_.mix.columns;
  Expr part_keys_ = ceil_div(form_.keys(), form_.parts.count);
  int lanes_ = lanes_of([this](Expr k) { return operands_.key(0, 0, k); }, depth_);
  int64_t fewest_threads_ = gpu_.has_warps() ? Gpu::warp : 16;
  int64_t heads_ = 1;  ///< of a block, each of which is a row of its scores
  TeamShape teams_;
  int64_t team_keys_ = 1;  ///< of a tile, in each team

  Expr thread_;
  Expr first_head_;
  Expr part_;
  Expr query_;
  Expr highest_;  ///< of the logits so far, in this thread's row
  Expr total_;    ///< of this thread's weights so far
  Buffer weights_;
  Buffer states_;
};

}  // namespace

void emit_few_queries(Lowering& lowering, const Group& group) { FewQueries(lowering, group).emit(); }

}  // namespace ingot::gpu
