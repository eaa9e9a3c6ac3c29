#include "compiler/frontends/onnx/file/proto_file.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

using Names = std::vector<std::string_view>;

Names names_used_by(const onnx::NodeProto& node) {
  Names names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const onnx::GraphProto& graph = attribute.g();
    std::unordered_set<std::string_view> locals;
    for (const auto& input : graph.input()) locals.insert(input.name());
    for (const auto& weight : graph.initializer()) locals.insert(weight.name());
    for (const auto& weight : graph.sparse_initializer()) locals.insert(weight.values().name());
    for (const auto& inner : graph.node()) locals.insert(inner.output().begin(), inner.output().end());
    const auto use = [&](std::string_view name) {
      if (!locals.contains(name)) names.push_back(name);
    };
    for (const auto& inner : graph.node()) std::ranges::for_each(names_used_by(inner), use);
    for (const auto& output : graph.output()) use(output.name());
  }
  return names;
}

std::vector<const onnx::NodeProto*> in_dependency_order(const NodeProtos& nodes) {
  std::unordered_map<std::string_view, int> producers;
  for (int position = 0; position < nodes.size(); ++position) {
    for (const std::string& output : nodes[position].output()) {
      if (!output.empty() && !producers.emplace(output, position).second) {
        refuse("the tensor {} is computed twice, the second time by node {}", in_quotes(output),
               in_quotes(node_name(nodes[position])));
      }
    }
  }

  enum class State : uint8_t { waiting, open, placed };
  struct Visit {
    int node;
    Names needs;
  };
  std::vector<State> states(nodes.size());
  std::vector<Visit> stack;
  std::vector<const onnx::NodeProto*> order;
  const auto visit = [&](int node) {
    if (states[node] == State::open) {
      refuse("the graph has a cycle through node {}", in_quotes(node_name(nodes[node])));
    }
    if (states[node] == State::placed) return;
    states[node] = State::open;
    stack.push_back({node, names_used_by(nodes[node])});
  };
  for (int root = 0; root < nodes.size(); ++root) {
    for (visit(root); !stack.empty();) {
      Visit& top = stack.back();
      if (top.needs.empty()) {
        states[top.node] = State::placed;
        order.push_back(&nodes[top.node]);
        stack.pop_back();
      } else {
        const auto producer = producers.find(top.needs.back());
        top.needs.pop_back();
        if (producer != producers.end()) visit(producer->second);
      }
    }
  }
  return order;
}

}  // namespace ingot
