#include "compiler/schedule/cpu/attention/few_queries.hpp"

#include <algorithm>

#include "compiler/ir/loop/long_sums.hpp"
#include "compiler/schedule/attention/softmax.hpp"
#include "compiler/schedule/cpu/microkernels/microkernel.hpp"

namespace ingot {
namespace {

constexpr int64_t side = Visibility::side;
constexpr int64_t tiles_per_run = 128;

/// Sums that stay in registers, with some left for their operands.
int64_t most_sums(const Target& target) { return target.registers * 3 / 4; }

}  // namespace

FewQueries::FewQueries(const AttentionOperands& operands, const AttentionForm& form, Expr first_query)
    : operands_(operands),
      form_(form),
      lowering_(operands.lowering),
      code_(lowering_.code),
      lanes_(lowering_.target.lanes),
      depth_(operands.scores.depth),
      columns_(operands.mix.columns),
      heads_(operands.heads_sharing(most_sums(lowering_.target) * 2 / 3)),
      first_query_(first_query),
      tasks_{operands.scores.count / heads_, form.queries() - first_query, form.parts.count} {}

Expr FewQueries::score(Expr row, Expr key) const { return scores_[row * (tiles_per_run + 1) * side + key]; }

void FewQueries::emit(Expr task) {
  const Exprs indices = unflatten(task, tasks_);
  first_head_ = code_.let_index("heads", indices[0], tasks_[0]) * heads_;
  query_ = code_.let_index("query", first_query_ + indices[1], form_.queries());
  const Expr part = code_.let_index("part", indices[2], tasks_[2]);
  const auto rows_of = [&](const char* name, Expr size) {
    return code_.buffer(name, DType::float32, heads_ * size, Scope::scratch);
  };
  queries_ = rows_of("queries", depth_);
  scores_ = rows_of("scores", (tiles_per_run + 1) * side);
  mixed_ = rows_of("mixed", columns_);
  latest_ = rows_of("latest", columns_);
  sums_ = rows_of("sums", columns_ + 2);
  code_.loop("row", heads_, [&](Expr row) {
    code_.vector_loop("k", depth_, lanes_, [&](Expr k) {
      code_.store(queries_[row * depth_ + k], operands_.query(first_head_ + row, query_, k));
    });
    code_.vector_loop("column", columns_ + 2, lanes_, [&](Expr column) { code_.store(sum(row, column), 0); });
    code_.store(extra(row, highest), minus_infinity());
  });

  const Sight sight(lowering_, form_, first_head_, heads_, query_, 1);
  const Expr skips = skips_hidden_keys(sight);
  const Expr first = select(skips, sight.span().first, 0);
  const Expr end = select(skips, sight.span().end, form_.key_tiles());
  const Expr tiles = code_.let("tiles", max(end - first, 0));
  const auto boundary = [&](Expr parts_before) { return first + tiles * parts_before / form_.parts.count; };
  for_each_run(
      code_, form_, {boundary(part), boundary(part + 1)}, tiles_per_run,
      [&](Expr tile) { return !(skips && sight.is_hidden(tile)); },
      [&](Expr first_tile, Expr count) {
        take(code_.let_index("start", first_tile * side, form_.keys()), count);
      });
  finish(part);
}

/// A bound on the scores would take reading the keys. So the bias must hide them at any score, and unless it
/// is infinite, each row must have some other key to see.
Expr FewQueries::skips_hidden_keys(const Sight& sight) const {
  if (!form_.visibility) return false;
  const Expr ceiling = code_.let("ceiling", sight.ceiling());
  const Expr skips = code_.let("skips", hides_any_score(ceiling));
  code_.branch(skips && ceiling > minus_infinity(), [&] {
    const Expr end = code_.let("end", min(sight.span().end * side, form_.keys()));
    code_.loop("row", heads_, [&](Expr row) {
      const Expr key = code_.let("key", max(sight.span().first, 0) * side);
      const Exprs point = point_of(form_, first_head_ + row, query_, clamp(key, 0, form_.keys() - 1));
      code_.repeat(key < end && formula_at(lowering_, form_, form_.mask->bias, point) <= hiding_bias,
                   [&] { code_.assign(key, key + 1); });
      code_.assign(skips, skips && key < end);
    });
  });
  return skips;
}

void FewQueries::take(Expr first_key, Expr count) const {
  operands_.has_contiguous_keys() ? score_key_by_key(first_key, count) : score_along_keys(first_key, count);
  const Buffer shrinks = code_.buffer("shrinks", DType::float32, heads_, Scope::local);
  code_.loop("row", heads_, [&](Expr row) { code_.store(shrinks[row], weigh(row, first_key, count)); });
  mix(first_key, count);
  if (form_.mask) {
    // A hidden value's NaN would spread, as 0 times it.
    const Expr zeros = code_.let("zeros", splat(cast(DType::float32, 0), lanes_));
    code_.vector_loop("i", mixed_.extent, lanes_,
                      [&](Expr i) { code_.assign(zeros, zeros + (mixed_[i] - mixed_[i])); });
    code_.branch(ne(reduce_lanes(Op::add, zeros), 0), [&] { mix_term_by_term(first_key, count); });
  }
  code_.loop("row", heads_, [&](Expr row) {
    code_.vector_loop("column", columns_, lanes_, [&](Expr column) {
      code_.store(sum(row, column),
                  weighted_sum(form_, shrinks[row], sum(row, column), mixed_[row * columns_ + column]));
    });
  });
}

/// As many keys at once as there are registers for, and then the rest one by one. Those at once lie far
/// apart: memory serves several streams much faster than one, and faster than with prefetches.
void FewQueries::for_each_set_of_keys(Expr count, const std::function<void(const Exprs&)>& visit,
                                      const Code::Body& after_block) const {
  constexpr int64_t keys_per_block = 256;
  constexpr int64_t most_streams = 4;
  const int64_t streams = std::min(most_sums(lowering_.target) / heads_, most_streams);
  const Expr steps = count / streams;
  const auto take_steps = [&](Expr first, Expr length) {
    code_.loop("keys", length, [&](Expr step) {
      Exprs keys;
      for (int64_t stream = 0; stream < streams; ++stream) keys.push_back(steps * stream + first + step);
      visit(keys);
    });
    if (after_block) after_block();
  };
  after_block ? for_each_block(code_, steps, keys_per_block / streams, take_steps) : take_steps(0, steps);
  code_.loop("key", count % streams, [&](Expr key) { visit({steps * streams + key}); });
  if (after_block) after_block();
}

void FewQueries::score_key_by_key(Expr first_key, Expr count) const {
  for_each_set_of_keys(count, [&](const Exprs& keys) {
    const Exprs sums = zeroed_sums(code_, DType::float32, lanes_, keys.size() * heads_);
    code_.vector_loop("k", depth_, lanes_, [&](Expr k) {
      for (auto sum = sums.begin(); const Expr key : keys) {
        const Expr element = code_.let("element", operands_.key(first_head_, first_key + key, k));
        for (int64_t row = 0; row < heads_; ++row, ++sum) {
          code_.assign(*sum, fma(queries_[row * depth_ + k], element, *sum));
        }
      }
    });
    for (auto sum = sums.begin(); const Expr key : keys) {
      for (int64_t row = 0; row < heads_; ++row) code_.store(score(row, key), reduce_lanes(Op::add, *sum++));
    }
  });
}

/// For keys that lie transposed.
void FewQueries::score_along_keys(Expr first_key, Expr count) const {
  code_.loop("row", heads_, [&](Expr row) {
    code_.vector_loop("key", count, lanes_, [&](Expr key) { code_.store(score(row, key), 0); });
  });
  code_.loop("k", depth_, [&](Expr k) {
    code_.vector_loop("key", count, lanes_, [&](Expr key) {
      const Expr element = code_.let("element", operands_.key(first_head_, first_key + key, k));
      for (int64_t row = 0; row < heads_; ++row)
        code_.store(score(row, key), fma(queries_[row * depth_ + k], element, score(row, key)));
    });
  });
}

/// Turns a row's scores into weights. Gives the factor by which its earlier sums must shrink.
Expr FewQueries::weigh(Expr row, Expr first_key, Expr count) const {
  const Expr tops = code_.let("highest", splat(extra(row, highest), lanes_));
  code_.vector_loop("key", count, lanes_, [&](Expr key) {
    const Expr formula = formula_at(lowering_, form_, guarded_logit(form_),
                                    point_of(form_, first_head_ + row, query_, first_key + key));
    const Expr logit = code_.let("logit", substitute(formula, form_.score, score(row, key)));
    code_.store(score(row, key), logit);
    code_.assign(tops, raised(tops, logit));
  });
  const Expr top = code_.let("highest", reduce_lanes(Op::max, tops));
  const Expr base = code_.let("base", base_of(top));
  const Expr shrink = code_.let("shrink", weight_of(extra(row, highest), base));
  const Expr totals = code_.let("totals", splat(cast(DType::float32, 0), 2 * lanes_));
  code_.vector_loop("key", count, 2 * lanes_, [&](Expr key) {
    const Expr weight = code_.let("weight", weight_of(score(row, key), base));
    code_.store(score(row, key), weight);
    code_.assign(totals, totals + weight);
  });
  code_.store(extra(row, highest), top);
  code_.store(extra(row, total), fma(extra(row, total), shrink, reduce_lanes(Op::add, totals)));
  return shrink;
}

void FewQueries::mix(Expr first_key, Expr count) const {
  const auto for_each_sum = [&](const Code::LoopBody& visit) {
    code_.vector_loop("i", mixed_.extent, lanes_, visit);
  };
  for (const Buffer& buffer : {mixed_, latest_}) for_each_sum([&](Expr i) { code_.store(buffer[i], 0); });
  const auto add = [&](const Exprs& keys) {
    Exprs weights;
    for (const Expr key : keys) {
      for (int64_t row = 0; row < heads_; ++row) weights.push_back(code_.let("weight", score(row, key)));
    }
    code_.vector_loop("column", columns_, lanes_, [&](Expr column) {
      Exprs totals;
      for (int64_t row = 0; row < heads_; ++row) totals.push_back(latest_[row * columns_ + column]);
      for (auto factor = weights.begin(); const Expr key : keys) {
        const Expr element = code_.let("element", operands_.value(first_head_, first_key + key, column));
        for (Expr& sum : totals) sum = code_.let("total", fma(*factor++, element, sum));
      }
      for (int64_t row = 0; row < heads_; ++row) code_.store(latest_[row * columns_ + column], totals[row]);
    });
  };
  for_each_set_of_keys(count, add, [&] {
    for_each_sum([&](Expr i) {
      code_.store(mixed_[i], mixed_[i] + latest_[i]);
      code_.store(latest_[i], 0);
    });
  });
}

void FewQueries::mix_term_by_term(Expr first_key, Expr count) const {
  code_.vector_loop("i", mixed_.extent, lanes_, [&](Expr i) { code_.store(mixed_[i], 0); });
  code_.loops("i", {count, heads_}, [&](const Exprs& i) {
    code_.vector_loop("column", columns_, lanes_, [&](Expr column) {
      const Expr place = mixed_[i[1] * columns_ + column];
      code_.store(place, weighted_sum(form_, score(i[1], i[0]),
                                      operands_.value(first_head_, first_key + i[0], column), place));
    });
  });
}

void FewQueries::finish(Expr part) const {
  code_.loop("row", heads_, [&](Expr row) {
    const Code::Body leave_to_merge = [&] {
      code_.vector_loop("column", columns_ + 2, lanes_, [&](Expr column) {
        lowering_.store({*form_.parts.results, {first_head_ + row, query_, part, column}}, sum(row, column));
      });
    };
    code_.branch(form_.parts.count > 1, leave_to_merge, [&] {
      const Expr factor = code_.let("factor", 1 / extra(row, total));
      code_.vector_loop("column", columns_, lanes_, [&](Expr column) {
        operands_.finish(first_head_ + row, query_, column, normalized(form_, sum(row, column), factor));
      });
    });
  });
}

}  // namespace ingot
