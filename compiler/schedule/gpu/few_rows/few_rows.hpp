// Products of a few rows, and attention of a few queries, as in a step of decoding. They use what they read
// too few times to pay for tiles, so they have templates of their own, which stream it through the registers.
//
// A GPU's kernel has one size of block, and takes the registers and the shared memory of its greediest
// branch. So where only a run knows the rows, each template has its own call, and one of the two gets no
// tasks.
#pragma once

#include "compiler/passes/layout/streamed_products.hpp"
#include "compiler/schedule/lowering/lowering.hpp"
#include "compiler/schedule/schedule.hpp"

namespace ingot::gpu {

/// Follows each group whose rows are few in some runs only with a copy of the kind `few_rows`.
void add_groups_for_few_rows(const Graph& graph, Fusion& fusion, ScheduleOptions options);
/// Whether the group takes one of the templates below.
bool is_for_few_rows(const Graph& graph, const Group& group, ScheduleOptions options);
/// The group's call, with no tasks in the runs that another group serves.
Call only_for_its_rows(Call call, const Graph& graph, const Group& group, ScheduleOptions options);

/// A matrix product or a pointwise convolution, of up to `most_streamed_rows`.
void emit_matvec(Lowering& lowering, const Stage& stage);
void emit_few_queries(Lowering& lowering, const Group& group);
/// Joins the parts that those have cut their keys into.
void emit_merge(Lowering& lowering, const Group& group);

}  // namespace ingot::gpu
