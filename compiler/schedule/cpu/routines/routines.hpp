// A template for each algorithm, and the loops that they share.
#pragma once

#include <functional>

#include "compiler/ir/graph/algorithm.hpp"
#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

void emit_scan(Lowering& lowering, const Node& node, const algorithm::Scan& scan);
void emit_top_k(Lowering& lowering, const Node& node, const algorithm::TopK& top_k);
void emit_sort_rows(Lowering& lowering, const Node& node);
void emit_true_positions(Lowering& lowering, const Node& node);
void emit_suppression(Lowering& lowering, const Node& node, const algorithm::Suppression& suppression);

/// Shares out `count` jobs of about `cycles` each among the kernel's tasks. Both are formulas of sizes.
void parallel_jobs(Code& code, Expr count, Expr cycles, const Code::LoopBody& job);

/// Visits the positions below `count` in order, `lanes` at a time. Only the last `mask` may be other than
/// true.
void for_each_vector(Code& code, Expr count, int lanes,
                     const std::function<void(Expr first, Expr mask)>& visit);

/// `lanes` consecutive elements from `place` on, where `mask` holds.
Expr masked_vector(Expr place, int lanes, Expr mask);

inline Expr any_lane(Expr mask) { return reduce_lanes(Op::max, mask); }

}  // namespace ingot
