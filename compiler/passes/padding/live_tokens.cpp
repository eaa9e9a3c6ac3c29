#include "compiler/passes/padding/live_tokens.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/reduction.hpp"

namespace ingot {
namespace {

Expr as_index(Expr element) { return cast(DType::index, element); }

/// States formulas over all samples and tokens in the batch's counters, and adds nodes only for reductions.
class Liveness {
 public:
  Liveness(Builder& builder, const TokenFlow& flow) : builder_(builder), flow_(flow) {}

  /// Whether `token` of `sample` must be computed.
  Expr run(const Logits& logits) {
    Expr is_needed = false;
    for (const Need& need : flow_.needs) is_needed = is_needed || where_needed(need);

    std::vector<Standing> standings;
    for (const LogitBounds& bounds : logits.bounds) {
      const Standing& standing = standings.emplace_back(standing_in(bounds, logits));
      is_needed = is_needed || !loses(standing.ceiling, over(Op::max, {token_}, standing.best));
    }

    // A key that loses for some query may yet count for another, which is masked itself or sees only a
    // window. If a live query is in doubt, the whole sample is live.
    Expr is_certain = true;
    for (const auto& [best, ceiling] : standings) {
      if (!depends_on(best, token_)) continue;
      const Expr strongest = over(Op::max, {token_}, select(is_needed, identity_of(Op::max, real), ceiling));
      is_certain = is_certain && (!is_needed || loses(strongest, best));
    }
    return is_needed || !over(Op::min, {token_}, is_certain);
  }

 private:
  static constexpr DType real = DType::float32;

  struct Standing {
    Expr best;     ///< the least that the maximum can be, with `token` as the query
    Expr ceiling;  ///< the most that a logit can be, with `token` as the key
  };

  /// False if either is NaN, or both are -inf.
  static Expr loses(Expr logit, Expr best) { return logit - best < -losing_margin; }

  Standing standing_in(const LogitBounds& bounds, const Logits& logits) {
    if (bounds.scores.power > 0 && !largest_input_.defined()) largest_input_ = largest_in(logits.inputs);
    Rewriter bounded =
        substituting({LogitBounds::score_bound()}, {float_bound(bounds.scores, largest_input_)});
    const Expr best = over(Op::max, {key_}, bounded(bounds.low));
    const Expr high = bounded(bounds.high);
    return {over(Op::min, counters_besides(best, {sample_, token_}), best),
            substitute(over(Op::max, counters_besides(high, {sample_, key_}), high), key_, token_)};
  }

  Expr largest_in(const std::set<ValueId>& inputs) {
    Expr largest = cast(real, 1);
    for (const ValueId input : inputs) {
      const Graph& graph = builder_.graph();
      const Exprs indices = axis_counters(graph.shape(input));
      const Expr size = abs(cast(real, element_at(graph, input, indices)));
      // Row by row first, which threads can share.
      const Expr of_row = over(Op::max, part_of(indices, std::max<size_t>(indices.size(), 1) - 1), size);
      largest = max(largest, over(Op::max, indices, of_row));
    }
    return largest;
  }

  Expr where_needed(const Need& need) {
    const auto early = [&](Expr expr) { return flow_.expanded(builder_.graph(), expr); };
    const Expr holds = need.token == key_ ? substitute(early(need.condition), key_, token_)
                                          : eq(early(need.token), token_) && eq(early(need.sample), sample_);
    return over(Op::max, counters_besides(holds, {sample_, token_}), holds);
  }

  static Exprs counters_besides(Expr expr, const Exprs& kept) {
    Exprs counters = counters_in({expr});
    std::erase_if(counters, [&](Expr counter) { return std::ranges::count(kept, counter) > 0; });
    return counters;
  }

  /// The minimum or maximum of `expr` over `counters`, as an element of a new value.
  Expr over(Op extreme, const Exprs& counters, Expr expr) {
    Exprs axes = counters_in({expr});
    std::ranges::sort(axes, {}, [&](Expr axis) {
      return std::tuple(axis != sample_, axis == key_, axis == token_, axis->name);
    });
    Shape shape;
    Exprs kept;
    std::vector<int64_t> reduced;
    for (const Expr axis : axes) {
      const bool is_reduced = std::ranges::count(counters, axis) > 0;
      if (is_reduced) reduced.push_back(std::ssize(shape));
      shape.push_back(axis[0]);
      kept.push_back(is_reduced ? 0 : axis);
    }
    if (reduced.empty()) return expr;
    const Value all = compute(builder_, shape, [&](const Exprs& i) { return substituting(axes, i)(expr); });
    return reduce(extreme, all, reduced)(kept);
  }

  Builder& builder_;
  const TokenFlow& flow_;
  const Expr sample_ = flow_.batch.sample();
  const Expr token_ = flow_.batch.token();
  const Expr key_ = flow_.batch.key();
  Expr largest_input_;
};

}  // namespace

LiveTokens::LiveTokens(Builder& builder, const TokenFlow& flow, const Logits& logits) : batch_(flow.batch) {
  number_rows(builder, Liveness(builder, flow).run(logits));
}

void LiveTokens::number_rows(Builder& builder, Expr is_needed) {
  const Expr samples = batch_.samples;
  const Expr length = batch_.length;
  // A fixed batch has some rows at least, which spares its products their code and layout for a handful.
  constexpr int64_t fewest_useful_rows = 16;
  const bool is_fixed = static_sizes({samples, length}).has_value();
  const Expr fewest_rows = is_fixed ? clamp(fewest_useful_rows, samples, samples * length) : 0;
  const TensorType of_samples{DType::int64, {samples}};
  const TensorType of_tokens{DType::int64, {samples, length}};
  const TensorType of_rows{DType::int64, {samples * length}};
  const std::vector<TensorType> types{of_samples, of_samples, of_tokens,         of_tokens,
                                      of_rows,    of_rows,    {DType::int64, {}}};
  const Values tables = routine(builder, types, [&](Code& code, const Results& out) {
    const auto store = [&](Expr place, Expr index) { code.store(place, cast(DType::int64, index)); };
    code.loop("row", fewest_rows, [&](Expr row) {
      store(out[4](row), 0);
      store(out[5](row), 0);
    });
    const Expr rows = code.let("rows", 0);
    code.loop("sample", samples, [&](Expr sample) {
      const Expr first = code.let("first", length - 1);
      const Expr end = code.let("end", 0);
      code.loop("token", length, [&](Expr token) {
        const Expr needed = substituting({batch_.sample(), batch_.token()}, {sample, token})(is_needed);
        code.branch(needed, [&] {
          code.assign(first, min(first, token));
          code.assign(end, token + 1);
        });
      });
      code.assign(end, max(end, first + 1));
      store(out[0](sample), first);
      store(out[1](sample), end);
      code.loop("token", length, [&](Expr token) {
        const Expr is_inside = first <= token && token < end;
        code.branch(is_inside, [&] {
          store(out[4](rows), sample);
          store(out[5](rows), token);
          code.assign(rows, rows + 1);
        });
        store(out[2](sample, token), select(is_inside, end, first + 1));
        store(out[3](sample, token), select(token < first, rows, rows - 1));
      });
    });
    store(out[6](), rows);
  });
  first_ = tables[0];
  end_ = tables[1];
  end_of_keys_ = tables[2];
  row_ = tables[3];
  sample_of_ = tables[4];
  token_of_ = tables[5];
  rows_ = builder.fresh_size();
  builder.add_step(primitive::ReadSize{rows_, 0}, {tables[6]});
  rows_ = clamp(rows_, fewest_rows, samples * length);  // the limit tells a standalone model its arena's size
}

Selection LiveTokens::packing() const {
  return {{batch_.sample(), batch_.token()}, {1, rows_}, [this](const Exprs& row) {
            return Exprs{batch_.samples == 1 ? 0 : as_index(sample_of_(row[1])), as_index(token_of_(row[1]))};
          }};
}

Expr LiveTokens::row_of(Expr sample, Expr token) const { return as_index(row_(sample, token)); }

Expr LiveTokens::is_live(Expr sample, Expr token) const {
  return as_index(first_(sample)) <= token && token < as_index(end_(sample));
}

Expr LiveTokens::sees(Expr sample, Expr query, Expr key) const {
  return as_index(first_(sample)) <= key && key < as_index(end_of_keys_(sample, query));
}

}  // namespace ingot
