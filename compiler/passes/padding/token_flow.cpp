#include "compiler/passes/padding/token_flow.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/passes/padding/masked_terms.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"
#include "compiler/passes/skip/pick.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

Expr vanishing() { return identity_of(Op::max, DType::float32); }

bool is_zero(Expr expr) { return expr == cast(expr.dtype(), 0); }

/// A node at one point of its result, with the counters of its reductions set free.
struct Term {
  Expr body;
  Exprs reduced;
  Exprs row;  ///< the sample, and the result's tokens
};

/// What a term comes to where its key is dead.
struct FadedTerm {
  Expr value;
  std::set<ValueId> weightless;  ///< the partial values that a factor of 0 keeps out of it
};

class Follower {
 public:
  Follower(const Graph& graph, const Batch& batch) : graph_(graph), flow_{batch} {
    flow_.end = graph.nodes.size();
    flow_.producers.resize(graph.values.size());
    flow_.partial.resize(graph.values.size());
    flow_.is_late.resize(graph.values.size());
    flow_.is_data.resize(graph.values.size());
    for (const Port& input : graph.inputs) flow_.is_data[input.value] = true;
  }

  TokenFlow run() && {
    for (size_t position = 0; position < graph_.nodes.size(); ++position) visit(position);
    for (size_t position = 0; position < graph_.outputs.size() && !flow_.obstacle; ++position)
      visit_output(position);
    return std::move(flow_);
  }

 private:
  [[nodiscard]] bool is_partial(ValueId value) const { return flow_.partial[value].has_value(); }

  void give_up(const Node& node, std::string_view deed) {
    flow_.obstacle = {fmt::format("the node {} {}", in_quotes(graph_.origins[node.origin]), deed)};
  }

  void visit(size_t position) {
    const Node& node = graph_.nodes[position];
    const auto any_input = [&](const std::vector<bool>& has) {
      return std::ranges::any_of(node.inputs, [&](ValueId input) { return has[input]; });
    };
    if (node.is_plan_step()) visit_step(position, any_input(flow_.is_late));
    const bool is_inside = position < flow_.end;
    for (const ValueId output : node.outputs) {
      flow_.is_data[output] = any_input(flow_.is_data);
      flow_.is_late[output] = any_input(flow_.is_late) || !is_inside;
      if (node.definition.defined()) flow_.producers[output] = &node;
    }
    if (flow_.obstacle) return;
    if (std::ranges::any_of(node.inputs, [&](ValueId input) { return is_partial(input); })) {
      const bool is_plain = is_inside && node.definition.defined();
      return is_plain ? follow(node) : give_up(node, "reads every token");
    }
    if (!node.definition.defined() || flow_.is_late[node.output()] || open_scopes_ > 0) return;
    const std::optional<TokenAxes>& axes = early_[node.output()] = trace(graph_, node, early_);
    if (axes && axes->tokens.size() == 1 && node.is<primitive::MatMul>() && is_heavy(node) &&
        is_fixed_[node.inputs[1]]) {
      flow_.partial[node.output()] = std::exchange(early_[node.output()], {});
      flow_.is_late[node.output()] = true;
      if (flow_.first_product == nullptr) flow_.first_product = &node;
    }
  }

  /// Steps that only check or name early sizes can move ahead of the partial values. Others bound them.
  void visit_step(size_t position, bool is_late) {
    const Node& node = graph_.nodes[position];
    open_scopes_ += static_cast<int>(node.is<primitive::If, primitive::Loop>());
    open_scopes_ -= static_cast<int>(node.is<primitive::End>());
    const auto* assign = node.as<primitive::Assign>();
    const bool names_sizes =
        assign != nullptr && node.outputs.empty() &&
        std::ranges::none_of(assign->sizes, [&](Expr n) { return changing_.contains(n); });
    if (!is_late && (names_sizes || node.is<primitive::Require, primitive::ReadSize>())) return;
    if (flow_.first_product != nullptr) {
      flow_.end = std::min(flow_.end, position);
      return;
    }
    // What was made of a variable before cannot be made again from its definition.
    for (; flow_.begin <= position; ++flow_.begin) {
      for (const ValueId output : graph_.nodes[flow_.begin].outputs) {
        if (!is_fixed_[output]) flow_.producers[output] = nullptr;
      }
    }
  }

  void visit_output(size_t position) {
    const Port& output = graph_.outputs[position];
    if (!is_partial(output.value)) return;
    const TokenAxes& axes = *flow_.partial[output.value];
    const Exprs row{batch().sample(), batch().key()};
    if (axes.tokens.size() == 1 &&
        need_unless_masked(element_at(graph_, output.value, factoring_of(output.value).any_in(row)))) {
      flow_.output_stand_ins[position] = stand_in_for(output.value);
      return;
    }
    flow_.obstacle = {fmt::format("the output {} holds a result for every token", in_quotes(output.name))};
  }

  [[nodiscard]] const Batch& batch() const { return flow_.batch; }

  [[nodiscard]] Factoring factoring_of(ValueId value) const {
    return flow_.partial[value]->factoring(graph_.shape(value));
  }

  [[nodiscard]] Exprs partial_reads(Expr expr) const {
    Exprs reads = elements_read(expr);
    std::erase_if(reads, [&](Expr read) { return !is_partial(value_of(read)); });
    return reads;
  }

  [[nodiscard]] Factoring::Position position_of(Expr read) const {
    return factoring_of(value_of(read)).split(read->operands);
  }

  [[nodiscard]] Term term_of(const Node& node) const {
    const Shape& shape = graph_.shape(node.output());
    Term term{.row = {batch().sample()}};
    std::optional<Factoring> factoring;
    if (is_partial(node.output())) {
      factoring = factoring_of(node.output());
      term.row.push_back(batch().token());
      if (flow_.partial[node.output()]->tokens.size() > 1) term.row.push_back(batch().key());
    } else {
      const ValueId input = *std::ranges::find_if(node.inputs, [&](ValueId one) { return is_partial(one); });
      if (const auto sample = carried(graph_, node, input, flow_.partial[input]->sample))
        factoring = Factoring::of(shape, {*sample});
    }
    term.body = definition_at(graph_, node, factoring ? factoring->any_in(term.row) : axis_counters(shape));
    for (; term.body.is(Op::reduce); term.body = term.body[1]) term.reduced.push_back(term.body[0]);
    return term;
  }

  /// For a node that reads partial values.
  void follow(const Node& node) {
    flow_.partial[node.output()] = trace(graph_, node, flow_.partial);
    Term term = term_of(node);
    Exprs others;  // the tokens that it reads besides its result's own
    bool mixes_samples = false;
    for (const Expr read : partial_reads(term.body)) {
      const Exprs row = position_of(read).row;
      mixes_samples = mixes_samples || row[0] != term.row[0];
      for (const Expr token : part_of(row, 1)) {
        if (std::ranges::count(part_of(term.row, 1), token) + std::ranges::count(others, token) == 0)
          others.push_back(token);
      }
    }
    if (!is_partial(node.output()) && term.reduced.empty() && follow_pick(node, term.body)) return;
    const auto* reduce = node.as<primitive::Reduce>();
    const char* range = reduce != nullptr && reduce->combiner == Op::min
                            ? "takes a range of values that includes the padded tokens'"
                            : nullptr;
    if (mixes_samples) return give_up(node, range != nullptr ? range : "mixes the samples");
    bool checks_tokens = false;
    for_each(Op::check, term.body, [&](Expr check) { checks_tokens |= !partial_reads(check[0]).empty(); });
    if (checks_tokens) return give_up(node, "may fail for any token");
    if (others.empty()) return note_fade(node, term);

    const bool reduces_keys = others.size() == 1 && std::ranges::count(term.reduced, others[0]) == 1 &&
                              others[0][0] == batch().length && term.row.size() <= 2 &&
                              !term.body->contains(Op::reduce);
    if (!reduces_keys) return give_up(node, "moves values from one token to another");
    if (!follow_reduction(node, substitute(term.body, others[0], batch().key())))
      give_up(node, range != nullptr ? range : no_mask_keeps_out);
  }

  bool follow_pick(const Node& node, Expr body) {
    const std::optional<Expr> read = picked_element(body);
    if (!node.is<primitive::Slice, primitive::Formula>() || !read || partial_reads(body) != Exprs{*read})
      return false;
    const Exprs row = position_of(*read).row;
    if (row.size() != 2 || !flow_.is_early(row[0]) || !flow_.is_early(row[1])) return false;
    Expr picks = 1;
    for (const Expr counter : counters_in({row[1]})) picks = picks * counter[0];
    if (!row[1]->contains(Op::element) && !is_sparse_pick(picks, batch().length)) return false;
    flow_.needs.push_back({true, row[0], row[1]});
    flow_.crossings[node.output()] = {Crossing::Kind::pick};
    return true;
  }

  /// `term` has the counter `key` for the tokens that are reduced.
  bool follow_reduction(const Node& node, Expr term) {
    if (const auto fade = fade_of(term, batch().key()); fade && fade->value != vanishing()) {
      flow_.crossings[node.output()] = {Crossing::Kind::faded};
      flow_.weightless[node.output()] = fade->weightless;
      return true;
    }
    const auto* reduce = node.as<primitive::Reduce>();
    const bool may_be_contest = reduce != nullptr && reduce->combiner == Op::max &&
                                reduce->axes.size() == 1 && term.dtype() == DType::float32;
    // A softmax reads its logits again, and needs more of them than pooling does.
    const bool is_softmax = may_be_contest && uses_[node.inputs[0]] > 1;
    if (!is_softmax && !is_partial(node.output()) && need_unless_masked(term)) {
      Crossing& crossing = flow_.crossings[node.output()] = {Crossing::Kind::masked};
      for (const Expr read : partial_reads(term))
        crossing.stand_ins[value_of(read)] = stand_in_for(value_of(read));
      return true;
    }
    if (!may_be_contest) return false;
    flow_.contests.push_back({term, is_partial(node.output()), node.origin});
    flow_.crossings[node.output()] = {Crossing::Kind::contest, *axis_at(term, batch().key())};
    return true;
  }

  bool need_unless_masked(Expr term) {
    const Expr is_masked = masked_term(graph_, flow_, term).is_masked;
    if (!flow_.depends_on_data(is_masked)) return false;
    flow_.needs.push_back({!is_masked, batch().sample(), batch().key()});
    return true;
  }

  /// Where only another factor is masked, any finite number will do.
  [[nodiscard]] Expr stand_in_for(ValueId value) const {
    const MaskedTerm term =
        masked_term(graph_, flow_, element_at(graph_, value, axis_counters(graph_.shape(value))));
    return select(term.is_masked, term.value, cast(term.value.dtype(), 0));
  }

  /// The axis along which `read` takes `token`.
  [[nodiscard]] std::optional<RowAxis> axis_at(Expr read, Expr token) const {
    const Exprs tokens = part_of(position_of(read).row, 1);
    const auto found = std::ranges::find(tokens, token);
    if (found == tokens.end()) return std::nullopt;
    return flow_.partial[value_of(read)]->tokens[found - tokens.begin()];
  }

  void note_fade(const Node& node, const Term& term) {
    if (!term.reduced.empty() || !is_partial(node.output())) return;
    const RowAxes& tokens = flow_.partial[node.output()]->tokens;
    for (size_t number = 0; number < tokens.size(); ++number) {
      if (const auto fade = fade_of(term.body, term.row[number + 1])) {
        flow_.fades[node.output()] = {tokens[number], fade->value};
        flow_.weightless[node.output()] = fade->weightless;
      }
    }
  }

  /// Nothing unless `expr` is a constant where `key` is dead.
  [[nodiscard]] std::optional<FadedTerm> fade_of(Expr expr, Expr key) const {
    std::set<ValueId> fading;
    std::set<ValueId> weightless;
    const Expr result = Rewriter([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
      if (part.is(Op::element)) {
        const ValueId value = value_of(part);
        const std::optional<Tensor>& constant = graph_[value].constant;
        if (constant && constant->size() == 1) return Expr(part.dtype(), read_scalar(*constant, 0));
        const auto fade = flow_.fades.find(value);
        if (fade == flow_.fades.end() || axis_at(part, key) != fade->second.keys) return part;
        fading.insert(value);
        return fade->second.value;
      }
      if (part.is(Op::sub) && is_margin(part[0], part[1], key)) {
        fading.insert(value_of(part[0]));
        return vanishing();
      }
      if (!is_arithmetic(part->op) || part.dtype() == DType::index) return part;
      const Exprs x = rewrite(part->operands);
      const bool keeps_margin = part.is(Op::exp) || part.is(Op::min);
      if (!keeps_margin && std::ranges::count(x, vanishing()) > 0) return part;
      const bool has_zero_factor =
          (part.is(Op::mul) && std::ranges::any_of(x, is_zero)) || (part.is(Op::div) && is_zero(x[0]));
      if (!has_zero_factor) return rebuild(part, x);
      for (const Expr factor : x) {
        for (const Expr read : partial_reads(factor)) {
          if (depends_on(read, key)) weightless.insert(value_of(read));
        }
      }
      return cast(part.dtype(), 0);
    })(expr);
    // The dead keys of a weightless operand get another value, which would undo its own fade.
    const bool is_both = std::ranges::any_of(fading, [&](ValueId one) { return weightless.contains(one); });
    if (fading.empty() || is_both || !result.is(Op::constant)) return std::nullopt;
    return FadedTerm{result, std::move(weightless)};
  }

  /// Whether `best` is the maximum that the contest of `logit` found along `key`.
  [[nodiscard]] bool is_margin(Expr logit, Expr best, Expr key) const {
    if (!logit.is(Op::element) || !best.is(Op::element)) return false;
    const auto found = flow_.crossings.find(value_of(best));
    if (found == flow_.crossings.end() || found->second.kind != Crossing::Kind::contest) return false;
    return flow_.producers[value_of(best)]->inputs[0] == value_of(logit) &&
           axis_at(logit, key) == found->second.keys &&
           substituting({key}, {0})(logit->operands) == best->operands;
  }

  const Graph& graph_;
  TokenFlow flow_;
  const std::vector<bool> is_fixed_ = fixed_values(graph_);
  const std::vector<int> uses_ = count_uses(graph_);
  const std::unordered_set<Expr> changing_ = changing_sizes(graph_);
  TokenTraces early_ = trace_inputs(graph_, flow_.batch);
  int open_scopes_ = 0;
};

}  // namespace

bool TokenFlow::is_early(Expr expr) const {
  return !reads_any(expr, [&](ValueId value) { return is_late[value]; });
}

bool TokenFlow::depends_on_data(Expr expr) const {
  return reads_any(expr, [&](ValueId value) { return is_data[value]; });
}

const Node* TokenFlow::formula_behind(Expr expr) const {
  const Node* node = expr.is(Op::element) ? producers[value_of(expr)] : nullptr;
  return node != nullptr && is_pointwise_formula(*node) ? node : nullptr;
}

Expr TokenFlow::expanded(const Graph& graph, Expr expr) const {
  return ingot::expanded(graph, expr, [&](ValueId value) {
    return producers[value] != nullptr && is_pointwise_formula(*producers[value]) ? producers[value]
                                                                                  : nullptr;
  });
}

TokenFlow follow_tokens(const Graph& graph, const Batch& batch) { return Follower(graph, batch).run(); }

}  // namespace ingot
