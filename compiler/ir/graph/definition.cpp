#include "compiler/ir/graph/definition.hpp"

#include <algorithm>

#include "compiler/ir/loop/interpreter.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// A vector along the last axis stays a ramp, and so is loaded rather than gathered.
Expr offset_of(Exprs indices, const Shape& shape) {
  const auto is_vector = [](Expr index) { return index->lanes > 1; };
  if (std::ranges::count_if(indices, is_vector) != 1 || !indices.back().is(Op::ramp))
    return flatten(indices, shape);
  const Expr run = indices.back();
  indices.back() = run[0];
  return ramp(flatten(indices, shape), run[1], run->lanes);
}

Kernel routine_kernel(const Graph& graph, const Node& node, const Kernel& routine) {
  std::vector<Buffer> inputs;
  for (const ValueId input : node.inputs) {
    inputs.push_back({fmt::format("in.{}", inputs.size()), graph[input].type.dtype,
                      element_count(graph.shape(input)), Scope::input});
  }
  Rewriter read = replacing(Op::element, [&](Expr element) {
    const int64_t slot = element->payload.integer;
    return inputs[slot][offset_of(element->operands, graph.shape(node.inputs[slot]))];
  });
  Rewriter mask = masking_choices();
  Kernel kernel = rewritten(routine, [&](Expr expr) { return mask(read(expr)); });
  kernel.buffers.insert(kernel.buffers.begin(), inputs.begin(), inputs.end());
  return kernel;
}

bool mentions_sizes(const Kernel& kernel) {
  bool found = false;
  rewritten(kernel, [&](Expr expr) {
    found = found || expr->contains(Op::size);
    return expr;
  });
  return found;
}

/// A user's kernel is left out, since there is no telling how long it runs.
bool has_known_result(const Graph& graph, const Node& node) {
  const auto is_constant = [&](ValueId value) { return graph[value].constant.has_value(); };
  const auto is_static = [&](ValueId value) { return static_sizes(graph.shape(value)).has_value(); };
  return !node.is_plan_step() && !node.is_custom_kernel() && std::ranges::all_of(node.inputs, is_constant) &&
         std::ranges::all_of(node.outputs, is_static);
}

bool is_worth_folding(const Graph& graph, const Node& node) {
  constexpr int64_t free_elements = 1 << 16;
  constexpr int64_t routine_elements = 1 << 12;  // routines are interpreted one scalar at a time
  constexpr int64_t most_work = 1 << 24;
  const auto total = [&](const std::vector<ValueId>& values) {
    int64_t elements = 0;
    for (const ValueId value : values) elements += estimate(element_count(graph.shape(value)));
    return elements;
  };
  const int64_t read = total(node.inputs);
  const int64_t written = total(node.outputs);
  if (node.is<primitive::Routine>()) return read + written <= routine_elements;
  // A broadcast is cheaper to compute where it is used than to store and load.
  return written <= std::max(free_elements, 2 * read) &&
         estimate(work_of(graph, node)) <= std::max(most_work, 2 * read);
}

/// Copies whole runs, which is far faster than choosing a part for each element.
Tensor joined(const Graph& graph, const Node& node, int64_t axis) {
  const auto& [dtype, shape] = graph[node.output()].type;
  const Tensor result(dtype, *static_sizes(shape));
  const int64_t runs = *element_count(part_of(shape, 0, axis)).as_integer();
  auto end = result.bytes().begin();
  for (int64_t run = 0; run < runs; ++run) {
    for (const ValueId input : node.inputs) {
      const auto bytes = graph[input].constant->bytes();
      const size_t length = bytes.size() / runs;
      end = std::ranges::copy(bytes.subspan(run * length, length), end).out;
    }
  }
  return result;
}

}  // namespace

Expr instantiate(const Graph& graph, const Node& node, Expr expr, const Exprs& indices, const Reader& read) {
  const Exprs axes = axis_counters(graph.shape(node.output()));
  return Rewriter([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
    if (part.is(Op::element)) return read(node.inputs[part->payload.integer], rewrite(part->operands));
    if (!part->contains(Op::counter) && !part->contains(Op::element)) return part;
    const auto axis = part.is(Op::counter) ? std::ranges::find(axes, part) : axes.end();
    return axis == axes.end() ? std::nullopt : std::optional(indices[axis - axes.begin()]);
  })(expr);
}

Expr with_fresh_counters(Expr expr, Code& code) {
  return Rewriter([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
    if (!part->contains(Op::reduce)) return part;
    if (!part.is(Op::reduce)) return std::nullopt;
    const Expr fresh = counter(code.fresh_name("r"), part[0][0]);
    return reduce_over(part->combiner(), fresh, rewrite(substitute(part[1], part[0], fresh)));
  })(expr);
}

Rewriter masking_choices() {
  return replacing(Op::when, [](Expr choice) {
    return select(choice[0], predicated(choice[1], choice[0]), predicated(choice[2], !choice[0]));
  });
}

Kernel plain_kernel(const Graph& graph, const Node& node, Sums sums, int lanes) {
  if (const auto* routine = node.as<primitive::Routine>()) {
    return node.is_custom_kernel() ? *routine->kernel : routine_kernel(graph, node, *routine->kernel);
  }
  Code code(sums);
  std::vector<Buffer> inputs;
  for (const ValueId input : node.inputs) {
    inputs.push_back(
        code.buffer("in", graph[input].type.dtype, element_count(graph.shape(input)), Scope::input));
  }
  const auto [dtype, shape] = graph[node.output()].type;
  const Buffer output = code.buffer("out", dtype, element_count(shape), Scope::output);
  const Reader read = [&](ValueId value, const Exprs& indices) {
    return inputs[std::ranges::find(node.inputs, value) - node.inputs.begin()]
                 [flatten(indices, graph.shape(value))];
  };
  const auto store = [&, &shape = shape](const Exprs& indices) {
    code.store(output[flatten(indices, shape)],
               masking_choices()(instantiate(graph, node, node.definition, indices, read)));
  };

  if (lanes == 1 || shape.empty()) {
    code.loops("i", shape, store);
  } else {
    const auto useful_lanes = [&](Expr size) { return std::min<int64_t>(estimate(size), lanes); };
    const auto longest =
        std::ranges::max_element(shape.rbegin(), shape.rend(), {}, useful_lanes).base() - 1 - shape.begin();
    Shape others = shape;
    others[longest] = 1;
    code.loops("i", others, [&, &shape = shape](Exprs indices) {
      code.vector_loop("i", shape[longest], lanes, [&](Expr index) {
        indices[longest] = index;
        store(indices);
      });
    });
  }
  return code.finish("plain");
}

Expr reduction_length(Expr expr) {
  Expr length = 1;
  for_each(Op::reduce, expr, [&](Expr reduction) {
    if (is_size_formula(reduction[0][0])) length = length * reduction[0][0];
  });
  return length;
}

Expr work_of(const Graph& graph, const Node& node) {
  const Expr elements = element_count(graph.shape(node.output()));
  return node.definition.defined() ? elements * reduction_length(node.definition) : elements;
}

std::optional<std::vector<Tensor>> fold(const Graph& graph, const Node& node) {
  if (!has_known_result(graph, node) || node.is<primitive::Copy, primitive::QuantizedMatrix>())
    return std::nullopt;
  return node.is<primitive::Reshape>() || is_worth_folding(graph, node) ? evaluate(graph, node)
                                                                        : std::nullopt;
}

std::optional<std::vector<Tensor>> evaluate(const Graph& graph, const Node& node) {
  if (!has_known_result(graph, node)) return std::nullopt;
  if (node.is<primitive::Reshape>()) {
    return std::vector{graph[node.inputs[0]].constant->reshaped(*static_sizes(graph.shape(node.output())))};
  }
  if (const auto* concat = node.as<primitive::Concat>())
    return std::vector{joined(graph, node, concat->axis)};
  constexpr int interpreter_lanes = 1024;
  const Kernel kernel = plain_kernel(graph, node, Sums::wide, interpreter_lanes);
  if (mentions_sizes(kernel)) return std::nullopt;

  std::vector<Tensor> arguments;
  for (const ValueId input : node.inputs) arguments.push_back(*graph[input].constant);
  for (const ValueId output : node.outputs) {
    arguments.emplace_back(graph[output].type.dtype, *static_sizes(graph.shape(output)));
  }
  if (!interpret(kernel, arguments)) return std::nullopt;  // the run reports it, if it ever gets there
  return std::vector(arguments.begin() + std::ssize(node.inputs), arguments.end());
}

}  // namespace ingot
