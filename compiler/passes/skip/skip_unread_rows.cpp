//   slice(f(x) w)   ->   f(slice(x)) w
//
// A node that picks some rows requests just those. A row-wise node whose users all request the same passes
// that on. So under a classifier on the first token, the request goes through the last layer's queries, and
// ends at the layer's input, whose other rows the keys and values need.
#include <algorithm>
#include <optional>
#include <ranges>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"
#include "compiler/passes/skip/pick.hpp"

namespace ingot {
namespace {

class RowSkipper {
 public:
  explicit RowSkipper(Graph& graph) : graph_(graph) {
    size_t region = 0;
    for (const Node& node : graph.nodes) {
      if (node.is_plan_step() && !node.is<primitive::Require, primitive::ReadSize>()) ++region;
      if (!node.definition.defined()) continue;
      values_[node.output()].region = region;
      if (node.is_view()) values_[node.output()].view = &node;
    }
  }

  Changes run(const PassContext& context) {
    // The other version may find no rows to skip. It would then merge Q with K and V, and store all twice.
    if (context.shares_weights) {
      for (const ValueId heads : heads_of_merged_products(graph_)) values_[heads].is_needed_whole = true;
    }
    for (const Port& output : graph_.outputs) values_[output.value].is_needed_whole = true;
    for (const Node& node : std::views::reverse(graph_.nodes)) visit(node);
    std::erase_if(requests_, [](const Request& request) { return !request.saves_product; });
    if (requests_.empty()) return {};

    // The rows are computed where they are picked, as their positions may not be known before.
    const std::vector<Node> nodes = std::exchange(graph_.nodes, {});
    Builder builder(graph_);
    Changes changes;
    for (const Node& node : nodes) {
      if (requests_.empty() || requests_.back().reader != &node) {
        graph_.nodes.push_back(node);
        continue;
      }
      serve(builder, requests_.back());
      for (const Step& step : requests_.back().steps)
        changes.push_back({Change::Kind::only_read_rows, step.node->origin});
      requests_.pop_back();
    }
    return clean_up(graph_, std::move(changes));
  }

 private:
  struct Step {
    const Node* node = nullptr;
    Factoring result;
    RowOperands operands;
  };

  struct Request {
    const Node* reader = nullptr;
    Pick pick;
    std::vector<Step> steps;  ///< the last first
    bool saves_product = false;
  };

  struct ValueState {
    size_t region = 0;  ///< between two steps that may change a variable
    const Node* view = nullptr;
    bool is_needed_whole = false;
    size_t request = 0;
    std::optional<Factoring> requested;
  };

  void visit(const Node& node) {
    if (node.definition.defined()) {
      const ValueState& result = values_[node.output()];
      if (!result.is_needed_whole && !result.requested) return;  // a view that a gather sees through
      std::optional<Pick> pick = Pick::of(graph_, node, [&](ValueId value) {
        return values_[value].region == result.region ? values_[value].view : nullptr;
      });
      // The last axis holds channels, so a request for rows has the right of way there.
      const bool picks_rows = pick && pick->axes.back().axis + 1 < std::ssize(pick->read->operands);
      if (!picks_rows && passes_request_on(node)) return;
      if (pick) return start_request(node, std::move(*pick));
    }
    for (const ValueId input : node.inputs) values_[input].is_needed_whole = true;
  }

  void request(ValueId value, size_t number, const Factoring& factoring) {
    ValueState& state = values_[value];
    if (state.requested && (state.request != number || state.requested != factoring))
      state.is_needed_whole = true;
    state.request = number;
    state.requested = factoring;
  }

  void start_request(const Node& node, Pick pick) {
    request(value_of(pick.read), requests_.size(), pick.factoring(graph_));
    for (const Expr read : elements_read(pick.definition)) {
      if (read != pick.read) values_[value_of(read)].is_needed_whole = true;
    }
    requests_.push_back({&node, std::move(pick)});
  }

  bool passes_request_on(const Node& node) {
    const ValueState& result = values_[node.output()];
    if (result.is_needed_whole || is_fixed_[node.output()]) return false;
    Request& served = requests_[result.request];
    if (values_[served.reader->output()].region != result.region) return false;
    auto operands = row_operands(graph_, node, *result.requested, served.pick.counters());
    const auto is_weights = [&](const auto& operand) { return is_fixed_[operand.first]; };
    if (!operands || (is_heavy(node) && std::ranges::any_of(*operands, is_weights))) return false;

    for (const ValueId input : node.inputs) {
      if (const auto found = operands->find(input); found != operands->end() && found->second) {
        request(input, result.request, *found->second);
      } else {
        values_[input].is_needed_whole = true;
      }
    }
    served.saves_product = served.saves_product || is_heavy(node);
    served.steps.push_back({&node, *result.requested, std::move(*operands)});
    return true;
  }

  void serve(Builder& builder, const Request& served) {
    const Node& reader = *served.reader;
    builder.set_origin(reader.origin);
    const Selection selection = served.pick.selection(builder);
    std::unordered_map<ValueId, Value> computed;
    const auto rows_of = [&](ValueId value, const Factoring& factoring) {
      return computed.contains(value) ? computed.at(value)
                                      : gather_rows({builder, value}, factoring, selection);
    };
    for (const auto& [node, result, operands] : std::views::reverse(served.steps))
      computed[node->output()] = compute_rows(builder, *node, result, operands, selection, rows_of);

    builder.set_origin(reader.origin);
    const Value rows = computed.at(value_of(served.pick.read));
    define_anew(reader, served.pick.result_from(rows, graph_.shape(reader.output())));
  }

  Graph& graph_;
  const std::vector<bool> is_fixed_ = fixed_values(graph_);
  std::vector<ValueState> values_{graph_.values.size()};
  std::vector<Request> requests_;  ///< the last first
};

}  // namespace

Changes skip_unread_rows(Graph& graph, const PassContext& context) { return RowSkipper(graph).run(context); }

}  // namespace ingot
