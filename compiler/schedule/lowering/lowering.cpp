#include "compiler/schedule/lowering/lowering.hpp"

#include <algorithm>

#include "compiler/ir/expr/expansions.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ir/graph/print.hpp"
#include "compiler/ir/loop/transforms.hpp"
#include "compiler/schedule/finishing/finishing.hpp"

namespace ingot {
namespace {

/// A stage without sums reads at most one element of a buffer at each point, however large the buffer is.
Expr bytes_moved(const Kernel& kernel, const Stage& stage) {
  const bool is_pointwise = stage.root().definition.defined() &&
                            (!stage.reduced.empty() || !stage.root().definition->contains(Op::reduce));
  Expr bytes = 0;
  for (const Buffer& buffer : kernel.buffers) {
    if (!buffer.is_argument()) continue;
    bytes = bytes + (is_pointwise ? min(buffer.extent, element_count(stage.domain)) : buffer.extent) *
                        size_of(buffer.dtype);
  }
  return bytes;
}

/// For a routine's operand, which fills all of any whole that it lies in.
ValueId memory_of(const Graph& graph, ValueId value) {
  return graph[value].embedding ? graph[value].embedding->whole : value;
}

Expr flops_of(const Graph& graph, const Node& node) {
  if (!node.definition.defined()) return 0;
  if (is_heavy(node)) return work_of(graph, node) * 2;
  const bool reduces = node.definition->contains(Op::reduce);
  return work_of(graph, node) * (operation_count(node.definition) + (reduces ? 1 : 0));
}

}  // namespace

Expr offset_in(const ValueInfo& value, const Exprs& indices) {
  return flatten(permuted(indices, value.layout), permuted(value.type.shape, value.layout));
}

Expr Lowering::place(Access access) {
  if (const auto& embedding = graph[access.value].embedding) {
    for (size_t axis = 0; axis < access.indices.size(); ++axis) {
      access.indices[axis] = access.indices[axis] + embedding->start[axis];
    }
    access.value = embedding->whole;
  }
  return buffer_of(access.value)[offset_in(graph[access.value], access.indices)];
}

Buffer Lowering::buffer_of(ValueId value, Scope scope) {
  value = memory_of(graph, value);
  const ValueInfo& info = graph[value];
  const auto [buffer, is_new] = buffers_.try_emplace(value);
  if (is_new) {
    buffer->second =
        code.buffer(info.constant ? "w" : "x", info.type.dtype, element_count(info.type.shape), scope);
    arguments_.emplace_back(value);
  }
  return buffer->second;
}

void Lowering::store(const Access& access, Expr element) {
  const Expr destination = place(access);
  code.mark_written(destination->name);
  code.store(destination, element);
}

Buffer Lowering::packed(PackedWeights weights, DType dtype) {
  const int64_t elements = weights.bytes / size_of(dtype);
  arguments_.emplace_back(std::move(weights));
  return code.buffer("packed", dtype, elements, Scope::input);
}

Rewriter Lowering::numbering_checks(const Node& node) {
  return replacing(Op::check, [this, &node](Expr unnumbered) {
    const std::string message = node_text(graph, node) + ": " + unnumbered->name;
    const auto position = std::ranges::find(errors_, message) - errors_.begin();
    if (position == std::ssize(errors_)) errors_.push_back(message);
    ExprNode numbered = *unnumbered;
    numbered.payload = {position + 1};
    return intern(std::move(numbered));
  });
}

Expr Lowering::expand(const Node& node, const Exprs& indices, const Reader& read) {
  origins_.insert(node.origin);
  return instantiate(graph, node, with_fresh_counters(numbering_checks(node)(node.definition), code), indices,
                     read);
}

Expr Lowering::evaluate(const Known& known, const std::function<Expr(const Reader&)>& root) {
  std::unordered_map<Expr, Expr> computed;
  const Reader read = [&](ValueId value, const Exprs& indices) {
    if (const auto found = known.find(value); found != known.end()) return found->second;
    if (fusion.is_stored[value]) return place({value, indices});
    const Expr key = element(value, graph[value].type.dtype, indices);
    if (!computed.contains(key)) computed.emplace(key, expand(*fusion.producers[value], indices, read));
    return computed.at(key);
  };
  return masking_choices()(root(read));
}

Expr Lowering::read(const Access& access, const Known& known) {
  return evaluate(known, [&](const Reader& read) { return read(access.value, access.indices); });
}

Expr Lowering::compute(const Node& node, const Exprs& indices, const Known& known) {
  return evaluate(known, [&](const Reader& read) { return expand(node, indices, read); });
}

Access Lowering::behind_views(Access access) const {
  while (!fusion.is_stored[access.value] && fusion.producers[access.value]->is_view()) {
    const Node& view = *fusion.producers[access.value];
    access =
        accesses_of(graph, view, view.definition, access.indices, [](ValueId) { return nullptr; }).front();
  }
  return access;
}

Call Lowering::call_of(Kernel kernel, const Stage& stage) {
  Call call{.arguments = std::move(arguments_),
            .tasks = kernel.task_count(),
            .scratch_bytes = scratch_offsets(kernel).back(),
            .errors = std::move(errors_)};
  call.bytes = bytes_moved(kernel, stage);
  call.kernel = with_size_parameters(std::move(kernel), call.sizes);
  for (const size_t origin : origins_) {
    if (origin != 0) call.nodes.push_back(graph.origins[origin]);
  }
  return call;
}

Call Lowering::finish(const std::string& name, const Group& group, int interleaved_lanes) {
  Expr flops = 0;
  origins_.insert(group.stages.front().root().origin);
  for (const Stage& stage : group.stages) {
    if (group.is_auxiliary()) break;
    for (const Member& member : stage.members) {
      origins_.insert(member.node->origin);
      if (!is_heavy(stage.root()) || is_heavy(*member.node)) flops = flops + flops_of(graph, *member.node);
    }
  }
  Kernel kernel = with_sizes_settled(code.finish(name));
  if (Block body = kernel.body; interleaved_lanes > 0 && !target.prefers_size &&
                                interleave_long_chains(body, interleaved_lanes) &&
                                choices.flag("interleaved", true))
    kernel.body = std::move(body);
  if (interleaved_lanes > 0) group_strided_accesses(kernel.body);
  Rewriter approximate = approximating_functions();
  Call call = call_of(rewritten(std::move(kernel), std::ref(approximate)), group.stages.front());
  call.flops = flops;
  call.needed_share = needed_share;
  call.spare_bytes = spare_bytes;
  call.bytes = call.bytes - spare_bytes;
  call.knobs = choices.knobs();
  return call;
}

Call Lowering::plain_call(const Stage& stage, Sums sums) {
  const Node& node = stage.root();
  origins_.insert(node.origin);
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) arguments_.emplace_back(memory_of(graph, value));
  }
  Rewriter number = numbering_checks(node);
  Kernel kernel = rewritten(plain_kernel(graph, node, sums), std::ref(number));
  if (!node.is_custom_kernel()) kernel.name = kind_name(node);
  Call call = call_of(std::move(kernel), stage);
  call.flops = flops_of(graph, node);
  const auto is_in_place = [&](ValueId input) {
    return memory_of(graph, input) == memory_of(graph, node.output());
  };
  if (cache_in(graph, node.output()) != nullptr || std::ranges::any_of(node.inputs, is_in_place)) {
    // Only what the routine reads is written.
    call.bytes = 0;
    for (const ValueId input : node.inputs)
      call.bytes = call.bytes + (is_in_place(input) ? 0 : graph[input].type.bytes() * 2);
  }
  return call;
}

}  // namespace ingot
