// An operator with a schedule, applied to float32 inputs and run by the loop interpreter.
#pragma once

#include <fmt/core.h>

#include "compiler/frontends/kernel_file/kernel_files.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/ir/loop/interpreter.hpp"
#include "compiler/ir/loop/transforms.hpp"

namespace ingot {

class ScheduledOperator {
 public:
  ScheduledOperator(const std::string& body, const std::string& schedule, const std::vector<Shape>& shapes) {
    KernelFiles files({.target = {.lanes = 8}});
    files.add({"", fmt::format("operator Op {{\n{}\nschedule {{\n{}\n}}\n}}\n", body, schedule)});
    for (const Shape& shape : shapes) inputs_.push_back(builder_.input("x", {DType::float32, shape}));
    outputs_ = files.apply("Op", builder_, {inputs_});
  }

  [[nodiscard]] std::vector<Kernel> kernels() const {
    std::vector<Kernel> all;
    for (const Node& node : graph_.nodes) {
      if (node.is_custom_kernel()) all.push_back(plain_kernel(graph_, node));
    }
    return all;
  }
  [[nodiscard]] size_t node_count() const { return graph_.nodes.size(); }

  /// The outputs' elements, for inputs of small whole numbers, so that sums are exact in any order.
  /// `sizes` gives each free size its value.
  [[nodiscard]] std::vector<std::vector<float>> run(Rewriter sizes) const {
    std::map<ValueId, Tensor> tensors;
    const auto tensor_of = [&](ValueId id) {
      const ValueInfo& value = graph_[id];
      if (!tensors.contains(id))
        tensors[id] =
            value.constant.value_or(Tensor(value.type.dtype, *static_sizes(sizes(value.type.shape))));
      return tensors[id];
    };
    for (const Value input : inputs_) {
      Tensor tensor = tensor_of(input.id());
      for (int64_t i = 0; i < tensor.size(); ++i)
        tensor.set_integer(i, (i * i + 5 * i + input.id()) % 13 + 1);
    }
    for (const Node& node : graph_.nodes) {
      if (node.is_plan_step()) continue;
      std::vector<Tensor> arguments;
      for (const auto& ids : {node.inputs, node.outputs})
        std::ranges::transform(ids, back_inserter(arguments), tensor_of);
      Kernel kernel = plain_kernel(graph_, node);
      if (node.is_custom_kernel()) add_up_stores(kernel.body);
      if (kernel.is_on_gpu()) kernel = with_threads_as_loops(kernel);
      invariant(interpret(rewritten(kernel, std::ref(sizes)), arguments), "a check fails");
    }
    std::vector<std::vector<float>> results;
    for (const Value output : outputs_) {
      const auto elements = tensor_of(output.id()).elements<float>();
      results.emplace_back(elements.begin(), elements.end());
    }
    return results;
  }

 private:
  /// Results start as zeros, so one that is stored twice comes out doubled. Working buffers have dots in
  /// their names.
  static void add_up_stores(Block& block) {
    for (Stmt& stmt : block) {
      if (stmt.kind == Stmt::Kind::store && stmt.target->name.find('.') == std::string::npos)
        stmt.value = stmt.value + stmt.target;
      add_up_stores(stmt.body);
      add_up_stores(stmt.otherwise);
    }
  }

  Graph graph_;
  Builder builder_{graph_};
  Values inputs_;
  Values outputs_;
};

}  // namespace ingot
