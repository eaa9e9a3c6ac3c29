#include "compiler/ir/graph/verify.hpp"

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/print.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

class Verifier {
 public:
  explicit Verifier(const Graph& graph) : graph_(graph), is_available_(graph.values.size()) {
    for (const Port& input : graph.inputs) is_available_[input.value] = true;
  }

  void run() {
    for (const Node& node : graph_.nodes) {
      node_ = &node;
      for (const ValueId input : node.inputs) expect(is_available(input), "reads a value that is not there");
      if (node.definition.defined()) check_definition(node);
      follow_control_flow(node);
      for (const ValueId output : node.outputs) define(output, node.is_plan_step());
    }
    invariant(scopes_.empty(), "a branch or loop has no end");
    for (const Port& output : graph_.outputs) {
      invariant(is_available(output.value), "an output is never computed");
    }
  }

 private:
  [[nodiscard]] bool is_available(ValueId value) const {
    return is_available_[value] || graph_[value].constant;
  }

  void expect(bool holds, std::string_view fault) const {
    if (!holds) {
      bug(fmt::format("the {} from node {} {}", kind_name(*node_), graph_.origins[node_->origin], fault));
    }
  }

  void check_definition(const Node& node) const {
    expect(node.definition.dtype() == graph_[node.output()].type.dtype, "has another type than its output");
    for_each(Op::element, node.definition, [&](Expr read) {
      expect(read->payload.integer < std::ssize(node.inputs), "reads an input that it lacks");
      const TensorType& type = graph_[node.inputs[read->payload.integer]].type;
      expect(read.dtype() == type.dtype && read->operands.size() == type.shape.size(),
             "misreads an input's type");
    });
  }

  void follow_control_flow(const Node& node) {
    if (node.is<primitive::Else, primitive::End>()) {
      expect(!scopes_.empty(), "closes nothing");
      for (const ValueId local : scopes_.back()) is_available_[local] = false;
      scopes_.pop_back();
    }
    if (node.is<primitive::If, primitive::Else, primitive::Loop>()) scopes_.emplace_back();
  }

  void define(ValueId value, bool is_variable) {
    expect(is_variable || !is_available(value), "computes a value a second time");
    is_available_[value] = true;
    if (!is_variable && !scopes_.empty()) scopes_.back().push_back(value);
  }

  const Graph& graph_;
  const Node* node_ = nullptr;
  std::vector<bool> is_available_;
  std::vector<std::vector<ValueId>> scopes_;
};

}  // namespace

void verify(const Graph& graph) { Verifier(graph).run(); }

}  // namespace ingot
