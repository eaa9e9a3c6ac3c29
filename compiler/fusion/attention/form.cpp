#include "compiler/fusion/attention/form.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <unordered_map>

#include "compiler/ir/graph/definition.hpp"
#include "compiler/passes/skip/expansion.hpp"

namespace ingot {
namespace {

// Of a mask that each head works out again, rather than loading it.
constexpr int64_t most_operations = 40;
constexpr int deepest_definition = 48;

Expr without_roundings(Expr expr) {
  return replacing(Op::cast, [](Expr wide) {
    const bool is_rounding =
        wide[0].is(Op::cast) && is_half(wide[0].dtype()) && wide[0][0].dtype() == wide.dtype();
    return is_rounding ? wide[0][0] : wide;
  })(expr);
}

bool is_large(double value) { return std::abs(value) >= -hiding_bias; }

bool may_hold_large_floats(const ValueInfo& value) {
  if (!is_float(value.type.dtype)) return false;
  if (!value.constant) return true;
  for (int64_t i = 0; i < value.constant->size(); ++i) {
    if (is_large(read_scalar(*value.constant, i).real())) return true;
  }
  return false;
}

}  // namespace

class AttentionForms::Derivation {
 public:
  Derivation(const AttentionForms& forms, const Group& chain)
      : graph_(forms.graph_), fusion_(forms.fusion_), values_(forms.values_), chain_(chain) {}

  std::optional<AttentionForm> run() {
    const Stage& scores = chain_.stages[0];
    const Stage& rows = chain_.stages[1];
    for (const size_t product : {0, 2}) {
      if (chain_.stages[product].root().definition.dtype() != DType::float32) return std::nullopt;
    }
    known_[scores.root().output()] = form_.score;
    const size_t last = point_.size() - 1;
    const Exprs row = reshaped_indices(part_of(point_, 0, last), part_of(scores.domain, 0, last),
                                       part_of(rows.domain, 0, rows.domain.size() - 1));
    if (!take_in(std::span(scores.members).subspan(1), substituting({}, {})) ||
        !take_in(rows.members, substituting(axis_counters(rows.domain), concatenated(row, {point_[last]}))) ||
        !is_softmax())
      return std::nullopt;

    const Mask mask = mask_of(form_.logit, form_.score, [&](Expr term) { return variation_of(term); });
    if (may_hide(mask.bias)) form_.mask = mask;
    return form_;
  }

 private:
  bool take_in(std::span<const Member> members, Rewriter at_point) {
    for (const auto& [node, position, condition] : members) {
      if (condition != true || fusion_.is_stored[node->output()] != is_handed_on(node->output()))
        return false;
      if (const auto* reduce = node->as<primitive::Reduce>()) {
        const Expr term = read(node->inputs[0], at_point(position), 0);
        if (term.dtype() != DType::float32 || !terms_.emplace(reduce->combiner, term).second) return false;
        known_[node->output()] = reduce->combiner == Op::max ? highest_ : total_;
      } else {
        if (!is_pointwise_formula(*node)) return false;
        known_[node->output()] = expanded(*node, at_point(position), 0);
      }
    }
    return true;
  }

  [[nodiscard]] bool is_handed_on(ValueId value) const {
    return std::ranges::count(chain_.handed_on, value) > 0;
  }

  Expr expanded(const Node& node, const Exprs& indices, int depth) {
    return instantiate(graph_, node, node.definition, indices,
                       [&](ValueId value, const Exprs& at) { return read(value, at, depth + 1); });
  }

  /// Looks through what is inlined, and through cheap formulas of both the query and the key. So such a mask
  /// need not be stored, and bounds on it follow from its definition.
  Expr read(ValueId value, const Exprs& indices, int depth) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    const Expr stored = element(value, graph_[value].type.dtype, indices);
    const Node* node = fusion_.producers[value];
    if (node == nullptr || !is_pointwise_formula(*node)) return stored;
    const Facts& facts = values_[value];
    const bool may_look = depends_on(stored, query()) && depends_on(stored, point_.back()) &&
                          !facts.is_activation && facts.epoch == values_[chain_.handed_on[0]].epoch &&
                          !graph_[value].embedding && !is_assembled_in_place(graph_, *node) &&
                          depth < deepest_definition;
    if (facts.is_member && !may_look) return stored;
    if (!formulas_.contains(stored)) {
      const Expr formula = expanded(*node, indices, depth);
      const bool is_taken = !facts.is_member || operation_count(formula) <= most_operations;
      if (is_taken && facts.is_member) form_.looked_through.push_back(value);
      formulas_.emplace(stored, is_taken ? formula : stored);
    }
    return formulas_.at(stored);
  }

  bool is_softmax() {
    if (terms_.size() != 2 || !terms_.contains(Op::max) || !terms_.contains(Op::add)) return false;
    form_.logit = terms_[Op::max];
    if (depends_on(form_.logit, total_) || !depends_on(form_.logit, form_.score)) return false;

    const Expr power = without_roundings(terms_[Op::add]);
    for_each(Op::max, power, [&](Expr top) {
      if (top[0] == highest_ && !top[1]->contains(Op::variable) && !varies(top[1])) form_.sink = top[1];
    });
    const Expr top = form_.sink ? max(highest_, *form_.sink) : highest_;
    const Expr difference = without_roundings(form_.logit) - top;
    if (power != exp(difference) && power != exp(min(difference, 0))) return false;
    const Expr total = form_.sink ? total_ + exp(min(*form_.sink - top, 0)) : total_;
    Expr weight = cast(DType::float32, known_.at(chain_.handed_on[1]));
    if (weight.is(Op::cast) && weight[0].is(Op::select)) {  // the choice was made on 16 bits
      weight = select(weight[0][0], cast(DType::float32, weight[0][1]), cast(DType::float32, weight[0][2]));
    }
    weight = without_roundings(weight);
    return std::ranges::any_of(Exprs{power / total, power * (1 / total)}, [&](Expr share) {
      form_.zeroes_nan = weight == select(ne(share, share), 0, share);
      return form_.zeroes_nan || weight == share;
    });
  }

  [[nodiscard]] Expr query() const { return point_[point_.size() - 2]; }
  [[nodiscard]] bool varies(Expr term) const {
    return depends_on(term, query()) || depends_on(term, point_.back());
  }

  [[nodiscard]] Variation variation_of(Expr term) const {
    if (!varies(term)) return Variation::none;
    const auto is_activation = [&](Expr read) { return values_[read->payload.integer].is_activation; };
    return std::ranges::any_of(elements_read(term), is_activation) ? Variation::activation
                                                                   : Variation::pattern;
  }

  /// Not if it is made of small constants alone, as a bias for relative positions is.
  [[nodiscard]] bool may_hide(Expr bias) const {
    if (!varies(bias)) return false;
    bool has_large_float = false;
    Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
      for (const Expr operand : part->operands) {
        if (operand.is(Op::constant) && is_float(operand.dtype()) && is_large(operand->payload.real()))
          has_large_float = true;
      }
      return std::nullopt;
    })(bias);
    return has_large_float || std::ranges::any_of(elements_read(bias), [&](Expr read) {
             return may_hold_large_floats(graph_[read->payload.integer]);
           });
  }

  const Graph& graph_;
  const Fusion& fusion_;
  const std::vector<Facts>& values_;
  const Group& chain_;
  AttentionForm form_{chain_.stages[0].domain, variable("attention.score", DType::float32)};
  Exprs point_ = axis_counters(form_.domain);
  Expr highest_ = variable("attention.highest", DType::float32);
  Expr total_ = variable("attention.total", DType::float32);
  std::unordered_map<ValueId, Expr> known_;  ///< the members' elements at the point
  std::unordered_map<Expr, Expr> formulas_;  ///< of other elements
  std::map<Op, Expr> terms_;                 ///< of the reductions
};

AttentionForms::AttentionForms(const Graph& graph, const Fusion& fusion)
    : graph_(graph), fusion_(fusion), values_(graph.values.size()) {
  size_t epoch = 0;
  for (const Node& node : graph.nodes) {
    if (node.is_plan_step() && !node.is<primitive::Require, primitive::ReadSize>()) ++epoch;
    const bool reads_activation =
        std::ranges::any_of(node.inputs, [&](ValueId input) { return values_[input].is_activation; });
    for (const ValueId output : node.outputs) {
      values_[output].epoch = epoch;
      values_[output].is_activation =
          is_heavy(node) || (reads_activation && is_float(graph[output].type.dtype));
    }
  }
  for (const Group& group : fusion.groups) {
    for (const Stage& stage : group.stages) {
      for (const Member& member : stage.members) {
        for (const ValueId output : member.node->outputs) values_[output].is_member = true;
      }
    }
  }
}

std::optional<AttentionForm> AttentionForms::of(const Group& chain) const {
  return Derivation(*this, chain).run();
}

}  // namespace ingot
