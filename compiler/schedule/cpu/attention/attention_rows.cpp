#include "compiler/schedule/cpu/attention/attention_rows.hpp"

#include <algorithm>
#include <numeric>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/loop/long_sums.hpp"
#include "compiler/schedule/cpu/microkernels/microkernel.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {
namespace {

/// Whether `element` loads vectors, rather than gathering them, as `index` runs.
bool is_contiguous(Expr element, Expr index) {
  bool holds = true;
  for_each(Op::load, element, [&](Expr load) {
    const auto offset = affine_in(load[0], index);
    holds = holds && offset && (offset->stride == 0 || offset->stride == 1);
  });
  return holds;
}

/// Sums that stay in registers, with some left for their operands.
int64_t most_sums(const Target& target) { return target.registers * 3 / 4; }

int64_t largest_divisor(int64_t number, int64_t limit) {
  while (number % limit != 0) --limit;
  return limit;
}

}  // namespace

int64_t heads_sharing(Lowering& lowering, const Matrices& scores, const Matrices& mix) {
  int64_t heads = 0;
  for (const Polynomial count(scores.count); const Term& term : count.terms()) {
    heads = std::gcd(heads, term.coefficient);
  }
  constexpr int64_t most_heads = 4096;  // each is looked at
  if (heads <= 1 || heads > most_heads) return 1;
  // With the head a constant, its quotient by the size of a group folds, however the model spells that.
  const Expr first = counter("sample", scores.count / heads) * heads;
  const auto operands = [&](int64_t head) {
    Exprs elements;
    for (const Matrices* product : {&scores, &mix}) {
      const Exprs point = product->point(first + head, 0, counter("column", product->columns));
      elements.push_back(lowering.read(product->factor(1, point, counter("k", product->depth))));
    }
    return elements;
  };
  int64_t sharing = heads;
  Exprs previous = operands(0);
  for (int64_t head = 1; head < heads && sharing > 1; ++head) {
    Exprs current = operands(head);
    if (current != previous) sharing = std::gcd(sharing, head);
    previous = std::move(current);
  }
  return sharing;
}

AttentionRows::AttentionRows(Lowering& lowering, const Group& group, const Matrices& scores,
                             const Matrices& mix, int64_t sharing)
    : lowering_(lowering),
      code_(lowering.code),
      group_(group),
      scores_(scores),
      mix_(mix),
      heads_(largest_divisor(sharing, most_sums(lowering.target) * 2 / 3)) {}

Expr AttentionRows::key_element(Expr head, Expr key, Expr k) const {
  return lowering_.read(scores_.factor(1, scores_.point(head, 0, key), k));
}

Expr AttentionRows::value_element(Expr head, Expr key, Expr column) const {
  return lowering_.read(mix_.factor(1, mix_.point(head, 0, column), key));
}

bool AttentionRows::applies() const {
  const Expr head = counter("head", scores_.count);
  const Expr key = counter("key", scores_.columns);
  const Expr k = counter("k", scores_.depth);
  const Expr column = counter("column", mix_.columns);
  return is_contiguous(key_element(head, key, k), k) &&
         is_contiguous(value_element(head, key, column), column);
}

void AttentionRows::emit(Expr task, const Place& score,
                         const std::function<void(Expr, Expr, Expr)>& normalize) const {
  const Expr first_head = code_.let_index("group", task / scores_.rows, scores_.count / heads_) * heads_;
  const Expr query = code_.let_index("query", task % scores_.rows, scores_.rows);
  emit_scores(first_head, query, score);
  code_.loop("row", heads_, [&](Expr row) {
    code_.vector_loop("key", scores_.columns, lowering_.target.lanes, [&](Expr key) {
      emit_epilogue(lowering_, group_.stages[0], scores_.point(first_head + row, query, key), score(row, key),
                    {group_.handed_on[0], score(row, key)});
    });
    normalize(row, first_head + row, query);
  });
  emit_mix(first_head, query, score);
}

/// As many keys at once as there are registers for, and then the rest one by one. Those at once lie far
/// apart: memory serves several streams much faster than one, and faster than with prefetches.
void AttentionRows::for_each_set_of_keys(const std::function<void(const Exprs&)>& visit,
                                         const Code::Body& after_block) const {
  constexpr int64_t keys_per_block = 256;
  constexpr int64_t most_streams = 4;
  const int64_t streams = std::min(most_sums(lowering_.target) / heads_, most_streams);
  const Expr keys = scores_.columns;
  const auto take = [&](Expr first, Expr length) {
    code_.loop("keys", length, [&](Expr step) {
      Exprs indices;
      for (int64_t stream = 0; stream < streams; ++stream)
        indices.push_back(keys / streams * stream + first + step);
      visit(indices);
    });
    if (after_block) after_block();
  };
  after_block ? for_each_block(code_, keys / streams, keys_per_block / streams, take)
              : take(0, keys / streams);
  code_.loop("key", keys % streams, [&](Expr key) { visit({keys / streams * streams + key}); });
}

void AttentionRows::emit_scores(Expr first_head, Expr query, const Place& score) const {
  const int lanes = lowering_.target.lanes;
  const Expr depth = scores_.depth;
  const Buffer queries = code_.buffer("queries", DType::float32, heads_ * depth, Scope::scratch);
  code_.loop("row", heads_, [&](Expr row) {
    code_.vector_loop("k", depth, lanes, [&](Expr k) {
      code_.store(queries[row * depth + k],
                  lowering_.read(scores_.factor(0, scores_.point(first_head + row, query, 0), k)));
    });
  });
  for_each_set_of_keys([&](const Exprs& keys) {
    const Exprs sums = zeroed_sums(code_, DType::float32, lanes, keys.size() * heads_);
    code_.vector_loop("k", depth, lanes, [&](Expr k) {
      for (auto sum = sums.begin(); const Expr key : keys) {
        const Expr element = code_.let("element", key_element(first_head, key, k));
        for (int64_t row = 0; row < heads_; ++row, ++sum) {
          code_.assign(*sum, fma(queries[row * depth + k], element, *sum));
        }
      }
    });
    for (auto sum = sums.begin(); const Expr key : keys) {
      for (int64_t row = 0; row < heads_; ++row) code_.store(score(row, key), reduce_lanes(Op::add, *sum++));
    }
  });
}

void AttentionRows::emit_mix(Expr first_head, Expr query, const Place& weight) const {
  const int lanes = lowering_.target.lanes;
  const Expr width = mix_.columns;
  const Buffer sums = code_.buffer("mixed", DType::float32, heads_ * width, Scope::scratch);
  const Buffer carried = code_.buffer("carried", DType::float32, heads_ * width, Scope::scratch);
  for (const Buffer& buffer : {sums, carried})
    code_.vector_loop("i", heads_ * width, lanes, [&](Expr i) { code_.store(buffer[i], 0); });
  const auto add = [&](const Exprs& keys) {
    Exprs weights;
    for (const Expr key : keys) {
      for (int64_t row = 0; row < heads_; ++row) weights.push_back(code_.let("weight", weight(row, key)));
    }
    code_.vector_loop("column", width, lanes, [&](Expr column) {
      Exprs totals;
      for (int64_t row = 0; row < heads_; ++row) totals.push_back(sums[row * width + column]);
      for (auto factor = weights.begin(); const Expr key : keys) {
        const Expr element = code_.let("element", value_element(first_head, key, column));
        for (Expr& total : totals) total = code_.let("total", fma(*factor++, element, total));
      }
      for (int64_t row = 0; row < heads_; ++row) code_.store(sums[row * width + column], totals[row]);
    });
  };
  for_each_set_of_keys(add, [&] {
    code_.vector_loop("i", heads_ * width, lanes, [&](Expr i) { carry(code_, sums[i], carried[i]); });
  });
  code_.loop("row", heads_, [&](Expr row) {
    code_.vector_loop("column", width, lanes, [&](Expr column) {
      emit_epilogue(lowering_, group_.stages[2], mix_.point(first_head + row, query, column),
                    carried[row * width + column] + sums[row * width + column]);
    });
  });
}

}  // namespace ingot
