#include "compiler/schedule/gpu/placement.hpp"

#include <algorithm>

#include "compiler/ir/loop/blocks.hpp"
#include "compiler/ir/loop/transforms.hpp"
#include "compiler/safety/capacity.hpp"
#include "compiler/schedule/attention/sight.hpp"
#include "compiler/schedule/gpu/few_rows/few_rows.hpp"
#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/schedule/lowering/forest_operands.hpp"
#include "compiler/support/error.hpp"
#include "compiler/target/gpu_cost_model.hpp"

namespace ingot::gpu {
namespace {

/// Emits the group's code, and gives the name of the schedule that it took.
std::string emit(Lowering& lowering, const Group& group, ScheduleOptions options) {
  const Graph& graph = lowering.graph;
  const Stage& stage = group.stages.front();
  const Node& root = stage.root();
  if (is_forest(root)) {
    emit_forest(lowering, root);
    return "forest";
  }
  if (group.kind == Group::Kind::visibility) {
    emit_visibility(lowering, *group.form);
    return "visibility";
  }
  if (group.kind == Group::Kind::attention_merge) {
    emit_merge(lowering, group);
    return "merge";
  }
  if (is_for_few_rows(graph, group, options)) {
    group.form ? emit_few_queries(lowering, group) : emit_matvec(lowering, stage);
    return group.form ? "few_queries" : "matvec";
  }
  if (group.kind == Group::Kind::attention) {
    emit_attention(lowering, group);
    return "attention";
  }
  if (options.uses_templates && is_heavy(root)) {
    if (root.is<primitive::MatMul>() || is_pointwise(graph, root)) {
      emit_matmul(lowering, stage);
      return root.is<primitive::MatMul>() ? "matmul" : "pointwise";
    }
    const Shape& weights = graph.shape(root.inputs[1]);
    constexpr int64_t most_unrolled_taps = 32;
    if (is_depthwise(graph, root) && weights.back().as_integer().value_or(INT64_MAX) <= most_unrolled_taps) {
      emit_depthwise(lowering, stage);
      return "depthwise";
    }
    constexpr int64_t fewest_filters = 4;  // in a group, to be worth a tile
    if (estimate(weights[0]) / root.as<primitive::Conv>()->groups >= fewest_filters) {
      emit_conv(lowering, stage);
      return "conv";
    }
  }
  stage.reduced.empty() ? emit_map(lowering, stage) : emit_rows(lowering, stage);
  return stage.reduced.empty() ? "map" : "reduce";
}

/// A routine's task is one thread's work, and a GPU's threads are slow. So it must be short, and need no
/// scratch memory.
std::optional<Call> on_threads(Call call, const Gpu& gpu) {
  constexpr int64_t most_bytes = 32 << 10;
  const int64_t tasks = std::max<int64_t>(estimate(call.tasks), 1);
  const bool may_be_long = call.tasks == 1 && !call.bytes.is(Op::constant);
  if (call.scratch_bytes != 0 || may_be_long || estimate(call.bytes) / tasks > most_bytes)
    return std::nullopt;
  return with_tasks_as_threads(std::move(call), gpu);
}

/// What every driver of each kind allows.
bool has_room_for_arguments(const Call& call, const Gpu& gpu) {
  const bool is_cuda = gpu.api == Gpu::Api::cuda;
  const size_t buffers = std::ranges::count_if(call.kernel.buffers, &Buffer::is_argument);
  const size_t words = buffers * (is_cuda ? 1 : 2) + call.sizes.size() + 2;
  return words * sizeof(int64_t) <= (is_cuda ? 4096U : 1024U);
}

/// Whether `block` has an `op` that `matches`.
bool has_operation(const Block& block, Op op, const std::function<bool(Expr)>& matches) {
  bool found = false;
  for_each_statement(block, [&](const Stmt& stmt) {
    for (const Expr expr : {stmt.target, stmt.value}) {
      if (expr.defined() && !found) for_each(op, expr, [&](Expr part) { found = found || matches(part); });
    }
  });
  return found;
}

/// It is valid where all threads take the same side, but PoCL then miscompiles what follows.
bool has_barrier_in_branch(const Block& block) {
  bool found = false;
  for_each_statement(block, [&](const Stmt& stmt) {
    found = found || (stmt.kind == Stmt::Kind::branch && has_barrier({stmt}));
  });
  return found;
}

bool should_start_early(const Gpu& gpu, const Group& group, const Call& call) {
  // The estimate of a free size is too large for the runs that these serve.
  if (group.kind == Group::Kind::few_rows || group.kind == Group::Kind::attention_merge)
    return gpu.has_early_starts();
  return gains_from_early_start(gpu, estimate(call.flops), estimate(call.bytes));
}

/// Lets a kernel start, and work out its indices, while the GPU is still finishing the one before.
void start_early(Kernel& kernel) {
  const auto is_of_argument = [&](Expr load) {
    return std::ranges::find(kernel.buffers, load->name, &Buffer::name)->is_argument();
  };
  const auto touches_arguments = [&](const Stmt& stmt) {
    return has_operation({stmt}, Op::load, is_of_argument);
  };
  kernel.body.insert(std::ranges::find_if(kernel.body, touches_arguments), {Stmt::Kind::follow});
}

}  // namespace

bool can_run(const Call& call, const Gpu& gpu) {
  // PTX has no exact remainder of floats.
  const auto is_of_floats = [](Expr remainder) { return is_float(remainder.dtype()); };
  return has_room_for_arguments(call, gpu) &&
         (gpu.api != Gpu::Api::cuda || !has_operation(call.kernel.body, Op::mod, is_of_floats));
}

Call with_tasks_as_threads(Call call, const Gpu& gpu) {
  int64_t threads = choose_block_size(gpu, estimate(call.tasks));
  while (threads > 1 && threads * local_bytes(call.kernel) > most_local_bytes_in_block) threads /= 2;
  call.kernel = with_tasks_as_threads(std::move(call.kernel), threads);
  call.tasks = ceil_div(call.tasks, threads);
  return call;
}

std::optional<Call> schedule(const Graph& graph, const Fusion& fusion, const Group& group,
                             const Target& target, ScheduleOptions options, const Settings& settings) {
  const Gpu& gpu = *target.gpu;
  Lowering lowering(graph, fusion, target, settings);
  const Node& root = group.stages.front().root();
  std::optional<Call> call = root.is<primitive::Routine>() && !is_forest(root)
                                 ? on_threads(lowering.plain_call(group.stages.front()), gpu)
                                 : lowering.finish(emit(lowering, group, options), group);
  if (group.kind == Group::Kind::visibility) call = with_tasks_as_threads(std::move(*call), gpu);
  if (!call || !can_run(*call, gpu)) return std::nullopt;
  invariant(gpu.api == Gpu::Api::cuda || !has_barrier_in_branch(call->kernel.body),
            "a barrier stands in a branch");
  // Only a stage of very many reductions comes to this: the templates choose their tiles to fit.
  if (shared_bytes(call->kernel) > gpu.shared_bytes) return std::nullopt;
  if (!options.is_plain && !options.is_checked && should_start_early(gpu, group, *call))
    start_early(call->kernel);
  return call;
}

}  // namespace ingot::gpu
