// A graph under construction, for the tests of what works on graphs.
#pragma once

#include <fmt/core.h>

#include "compiler/fusion/depthwise_chain.hpp"
#include "compiler/ir/graph/graph.hpp"
#include "compiler/ir/graph/print.hpp"
#include "compiler/ops/core/control_flow.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/plan/program.hpp"
#include "compiler/schedule/schedule.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {

struct Draft {
  Graph graph;
  Builder builder{graph};
  Expr n = size_named("n");

  Value input(const Shape& shape, DType dtype = DType::float32) {
    return builder.input(fmt::format("x{}", graph.inputs.size()), {dtype, shape});
  }

  /// A constant that holds first, first + step, ...
  Value weights(const std::vector<int64_t>& shape, double first = 1, double step = 1) {
    Tensor tensor(DType::float32, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_real(i, first + step * static_cast<double>(i));
    return builder.constant(tensor);
  }

  void output(Value value) {
    graph.outputs.push_back({fmt::format("y{}", graph.outputs.size()), value.id()});
  }

  /// A square window, padded to keep the image's size.
  Value convolved(Value x, int64_t filters, int64_t side, int64_t groups = 1) {
    const Window window{{side, 1, 1, side / 2, x.dim(2)}, {side, 1, 1, side / 2, x.dim(3)}};
    return conv(x, weights({filters, *x.dim(1).as_integer() / groups, side, side}, 0.1, 0.01), window,
                groups);
  }

  static Value attention(Value queries, Value keys, Value values) {
    return matmul(softmax(matmul(queries, swap_axes(keys, -1, -2)), {-1}), values);
  }

  /// `step` applied to `initial` n times.
  Value repeated(Value initial, const std::function<Value(Value)>& step) {
    return loop(builder, {n}, {initial},
                [&](Expr, const Values& carried) { return Round{{step(carried[0])}}; })
        .carried[0];
  }

  std::string after(decltype(Pass::run) pass) {
    pass(graph, {});
    verify(graph);
    return to_text(graph);
  }
};

inline Fusion fuse(const Graph& graph) {
  Obstacles unread;
  return fuse(graph, unread);
}

inline void chain_stages(const Graph& graph, Fusion& fusion,
                         const std::function<bool(const Group&)>& has_template = {}) {
  Obstacles unread;
  chain_stages(graph, fusion, has_template, unread);
  chain_depthwise(graph, fusion, {}, has_template, unread);
}

inline Program scheduled(const Graph& graph, const Fusion& fusion, const Target& target = {.lanes = 8}) {
  Program program;
  for (const Group& group : fusion.groups) {
    const Node& root = group.stages.front().root();
    if (root.is_plan_step()) program.steps.emplace_back(&root);
    if (auto call = schedule(graph, fusion, group, target, {})) program.add(std::move(*call));
  }
  return program;
}

}  // namespace ingot
