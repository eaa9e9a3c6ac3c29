#include "compiler/schedule/gpu/few_rows/few_rows.hpp"

#include <memory>
#include <utility>

#include "compiler/fusion/attention/form.hpp"
#include "compiler/schedule/lowering/matrices.hpp"

namespace ingot::gpu {
namespace {

/// These conditions are formulas of sizes, and constants where all runs agree.
Expr has_few_rows(const Graph& graph, const Stage& stage) {
  const Node& root = stage.root();
  if (!is_heavy(root) || !is_float(root.definition.dtype())) return false;
  // An image of a free size is hardly ever a single pixel.
  const bool is_product =
      root.is<primitive::MatMul>() || (is_pointwise(graph, root) && static_sizes(part_of(stage.domain, 2)));
  return is_product ? are_few(Matrices(graph, stage, true).rows, most_streamed_rows) : false;
}

Expr has_few_rows(const Graph& graph, const Group& group, ScheduleOptions options) {
  if (group.form) return group.form->is_decoding();
  return options.uses_templates ? has_few_rows(graph, group.stages.front()) : false;
}

}  // namespace

void add_groups_for_few_rows(const Graph& graph, Fusion& fusion, ScheduleOptions options) {
  for (const Group& group : std::exchange(fusion.groups, {})) {
    fusion.groups.push_back(group);
    if (group.is_auxiliary() || has_few_rows(graph, group, options).is(Op::constant)) continue;
    Group& copy = fusion.groups.emplace_back(group);
    copy.kind = Group::Kind::few_rows;
    if (!group.form) continue;
    copy.form = std::make_shared<AttentionForm>(*group.form);
    copy.form->visibility.reset();  // which only the runs with many queries work out
  }
}

bool is_for_few_rows(const Graph& graph, const Group& group, ScheduleOptions options) {
  return group.kind == Group::Kind::few_rows ||
         (!group.is_auxiliary() && has_few_rows(graph, group, options) == true);
}

Call only_for_its_rows(Call call, const Graph& graph, const Group& group, ScheduleOptions options) {
  const Expr is_few = has_few_rows(graph, group, options);
  if (is_few.is(Op::constant) || group.kind == Group::Kind::attention_merge) return call;
  const Expr is_called = group.kind == Group::Kind::few_rows ? is_few : !is_few;
  for (Expr* amount : {&call.tasks, &call.flops, &call.bytes}) *amount = select(is_called, *amount, 0);
  return call;
}

}  // namespace ingot::gpu
