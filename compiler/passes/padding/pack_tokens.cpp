#include "compiler/passes/padding/pack_tokens.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <ranges>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/passes/padding/live_tokens.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

/// For each node that has a result of one token for each row, and computes it row by row.
using RowWiseNodes = std::unordered_map<const Node*, RowOperands>;

RowWiseNodes row_wise_nodes(const Graph& graph, const TokenFlow& flow) {
  RowWiseNodes nodes;
  for (const Node& node : graph.nodes) {
    if (!node.definition.defined() || flow.crossings.contains(node.output())) continue;
    const std::optional<TokenAxes>& axes = flow.partial[node.output()];
    if (!axes || axes->tokens.size() != 1) continue;
    // The scores of one query are row-wise in the keys, but must stay in one kernel with their softmax.
    if (node.is<primitive::MatMul>() && flow.partial[node.inputs[1]]) continue;
    auto operands = row_operands(graph, node, axes->factoring(graph.shape(node.output())),
                                 {flow.batch.sample(), flow.batch.token()});
    const auto agrees = [&](ValueId input) {
      if (!flow.partial[input]) return true;
      const auto found = operands->find(input);
      return found != operands->end() && found->second == flow.partial[input]->factoring(graph.shape(input));
    };
    if (operands && std::ranges::all_of(node.inputs, agrees)) nodes.emplace(&node, std::move(*operands));
  }
  return nodes;
}

/// Attention computes the views and the cheap nodes before it as it reads its operands. If the gather comes
/// before those, it does that too, and no operand is copied.
void leave_operands_padded(const Graph& graph, const TokenFlow& flow, RowWiseNodes& row_wise) {
  const std::vector<const Node*> users = only_users(graph);
  std::vector<bool> is_operand(users.size());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!row_wise.contains(&node) || users[node.output()] == nullptr) continue;
    const Node& user = *users[node.output()];
    if (!(user.is<primitive::MatMul>() && !row_wise.contains(&user)) && !is_operand[user.output()]) continue;
    const auto is_variable = [&](ValueId input) { return !graph[input].constant; };
    const auto input = std::ranges::find_if(node.inputs, is_variable);
    if (std::ranges::count_if(node.inputs, is_variable) != 1 || users[*input] != &node) continue;
    const Node* producer = flow.producers[*input];
    const bool is_cheap = node.is<primitive::Map>() && operation_count(node.definition) <= 1 &&
                          (node.inputs.size() == 1 || (producer != nullptr && producer->is_view()));
    if (!node.is_view() && !is_cheap) continue;
    is_operand[node.output()] = true;
    row_wise.erase(&node);
  }
}

class Packer {
 public:
  Packer(Builder& builder, const TokenFlow& flow, const LiveTokens& live, RowWiseNodes row_wise)
      : builder_(builder), flow_(flow), live_(live), row_wise_(std::move(row_wise)) {}

  void add(const Node& node) {
    builder_.set_origin(node.origin);
    if (!node.definition.defined()) return add_as_it_is(node);
    if (const auto found = flow_.crossings.find(node.output()); found != flow_.crossings.end())
      return add_crossing(node, found->second);
    // Attention's result stays padded up to the next product, which gathers it as it reads.
    const auto found = row_wise_.find(&node);
    const auto is_packed = [&](ValueId input) { return forms_[input].is_packed; };
    if (found == row_wise_.end() || !(is_heavy(node) || std::ranges::any_of(node.inputs, is_packed)))
      return add_as_it_is(node);

    const Value rows = compute_rows(builder_, node, factoring_of(node.output()), found->second, packing_,
                                    [&](ValueId value, const Factoring& how) { return packed(value, how); });
    forms_[node.output()] = {.is_packed = true, .packed = rows};
  }

  /// `value` in its padded shape, with `stand_in` for the dead tokens if that is defined.
  Value unpacked(ValueId value, Expr stand_in) {
    return compute(builder_, builder_.graph().shape(value), [&](const Exprs& i) {
      if (!stand_in.defined()) return read(value, i);
      const Exprs row = factoring_of(value).split(i).row;
      Expr is_live = true;
      for (const Expr token : part_of(row, 1)) is_live = is_live && live_.is_live(row[0], token);
      return select(is_live, read(value, i), stand_in);
    });
  }

 private:
  struct Forms {
    bool is_packed = false;          ///< where it is computed
    bool repeats_live_rows = false;  ///< for its dead tokens, rather than holding any number at all
    Value packed;
    Value padded;  ///< if not the value itself
  };

  [[nodiscard]] Factoring factoring_of(ValueId value) const {
    return flow_.partial[value]->factoring(builder_.graph().shape(value));
  }

  Expr read(ValueId value, const Exprs& indices) {
    if (!forms_[value].is_packed) return padded(value)(indices);
    const Factoring factoring = factoring_of(value);
    const auto [row, within] = factoring.split(indices);
    return forms_[value].packed(
        factoring.resized(packing_.extents).joined({{0, live_.row_of(row[0], row[1])}, within}));
  }

  Value padded(ValueId value) {
    Forms& forms = forms_[value];
    if (forms.is_packed && !forms.padded.defined()) {
      const auto fade = flow_.fades.find(value);
      forms.padded = unpacked(value, fade != flow_.fades.end() ? fade->second.value : Expr());
      forms.repeats_live_rows = true;
    }
    return forms.padded.defined() ? forms.padded : Value(builder_, value);
  }

  Value packed(ValueId value, const Factoring& factoring) {
    if (forms_[value].is_packed) return forms_[value].packed;
    for (const auto& [how, rows] : gathered_[value]) {
      if (how == factoring) return rows;
    }
    return gathered_[value].emplace_back(factoring, gather_rows(padded(value), factoring, packing_)).second;
  }

  /// What a weight of 0 multiplies or is divided by must be no NaN or infinity of our own making.
  Value padded_operand(const Node& node, ValueId input) {
    const Value operand = padded(input);
    const auto found =
        node.definition.defined() ? flow_.weightless.find(node.output()) : flow_.weightless.end();
    const bool is_stray =
        found != flow_.weightless.end() && found->second.contains(input) && !forms_[input].repeats_live_rows;
    return is_stray ? unpacked(input, cast(operand.dtype(), 1)) : operand;
  }

  void add_as_it_is(const Node& node) {
    add_with(node, [&](ValueId input) { return padded_operand(node, input); });
    if (node.definition.defined() && !node.definition->contains(Op::reduce)) {
      forms_[node.output()].repeats_live_rows = std::ranges::all_of(node.inputs, [&](ValueId input) {
        return !flow_.partial[input] || forms_[input].repeats_live_rows;
      });
    }
  }

  void add_with(Node node, const std::function<Value(ValueId)>& operand_for) {
    for (ValueId& input : node.inputs) input = operand_for(input).id();
    builder_.graph().nodes.push_back(std::move(node));
  }

  void add_crossing(const Node& node, const Crossing& crossing) {
    using enum Crossing::Kind;
    if (crossing.kind == pick) return add_pick(node);
    if (crossing.kind == contest) hide_dead_keys(node.inputs[0], crossing.keys);
    add_with(node, [&](ValueId input) {
      const auto found = crossing.stand_ins.find(input);
      return found != crossing.stand_ins.end() ? unpacked(input, found->second) : padded_operand(node, input);
    });
  }

  void add_pick(const Node& node) {
    const Graph& graph = builder_.graph();
    define_anew(node, compute(builder_, graph.shape(node.output()), [&](const Exprs& i) {
                  return replacing(Op::element, [&](Expr one) { return read(value_of(one), one->operands); })(
                      definition_at(graph, node, i));
                }));
  }

  /// For the softmax's other nodes too, which come later.
  void hide_dead_keys(ValueId logits, const RowAxis& keys) {
    const Factoring factoring = factoring_of(logits);
    const bool has_keys_first = flow_.partial[logits]->tokens.front() == keys;
    const Value hidden = compute(builder_, factoring.shape(), [&](const Exprs& i) {
      const Exprs row = factoring.split(i).row;
      const Expr is_seen = row.size() == 2
                               ? live_.is_live(row[0], row[1])
                               : live_.sees(row[0], row[has_keys_first ? 2 : 1], row[has_keys_first ? 1 : 2]);
      return select(is_seen, read(logits, i), identity_of(Op::max, DType::float32));
    });
    forms_[logits] = {.padded = hidden};
  }

  Builder& builder_;
  const TokenFlow& flow_;
  const LiveTokens& live_;
  const Selection packing_ = live_.packing();
  RowWiseNodes row_wise_;
  std::vector<Forms> forms_{flow_.partial.size()};
  std::unordered_map<ValueId, std::vector<std::pair<Factoring, Value>>> gathered_;
};

/// Which of `nodes` must come before `readers`: what those read, and the steps that check and name sizes.
std::vector<bool> needed_before(std::span<const Node> nodes, const std::vector<Node>& readers,
                                size_t values) {
  std::vector<bool> is_read(values);
  const auto note_reads = [&](const Node& node) {
    for (const ValueId input : node.inputs) is_read[input] = true;
  };
  std::ranges::for_each(readers, note_reads);
  std::vector<bool> is_needed(nodes.size());
  for (size_t position = nodes.size(); position-- > 0;) {
    const Node& node = nodes[position];
    is_needed[position] = node.is_plan_step() ||
                          std::ranges::any_of(node.outputs, [&](ValueId value) { return is_read[value]; });
    if (is_needed[position]) note_reads(node);
  }
  return is_needed;
}

}  // namespace

Changes pack_tokens(Graph& graph, const TokenFlow& flow, const Logits& logits) {
  RowWiseNodes row_wise = row_wise_nodes(graph, flow);
  leave_operands_padded(graph, flow, row_wise);
  const std::vector<Node> nodes = std::exchange(graph.nodes, {});
  const auto inside = std::span(nodes).subspan(flow.begin, flow.end - flow.begin);

  Builder builder(graph);
  builder.set_origin(flow.first_product->origin);
  const LiveTokens live(builder, flow, logits);
  const std::vector<Node> prologue = std::exchange(graph.nodes, {nodes.data(), inside.data()});
  const std::vector<bool> is_hoisted = needed_before(inside, prologue, graph.values.size());
  for (size_t position = 0; position < inside.size(); ++position) {
    if (is_hoisted[position]) graph.nodes.push_back(inside[position]);
  }
  graph.nodes.insert(graph.nodes.end(), prologue.begin(), prologue.end());

  Packer packer(builder, flow, live, std::move(row_wise));
  Changes changes;
  for (size_t position = 0; position < inside.size(); ++position) {
    if (is_hoisted[position]) continue;
    const Node& node = inside[position];
    packer.add(node);
    if (flow.partial[node.output()] || flow.crossings.contains(node.output()))
      changes.push_back({Change::Kind::only_live_tokens, node.origin});
  }
  for (const auto& [position, stand_in] : flow.output_stand_ins) {
    ValueId& output = graph.outputs[position].value;
    output = packer.unpacked(output, stand_in).id();
  }
  std::ranges::copy(std::span(nodes).subspan(flow.end), std::back_inserter(graph.nodes));
  return changes;
}

}  // namespace ingot
