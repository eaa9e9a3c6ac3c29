#include "compiler/schedule/generic/rows.hpp"

#include <algorithm>
#include <map>

#include "compiler/ir/loop/long_sums.hpp"
#include "compiler/ir/nest/emit.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot {

int lanes_along(Lowering& lowering, Expr length) {
  const int lanes = lowering.target.lanes;
  if (estimate(length) < int64_t{8} * lanes || is_scalar(lowering.target) || lowering.target.prefers_size)
    return lanes;
  // Two sums in flight hide half of an addition's latency, and leave registers for an exponential.
  return lanes * static_cast<int>(lowering.choices.number("row_vectors", 2, {3, 4}));
}

RowLoop one_thread_loop(Code& code, const Shape& extents, int lanes) {
  RowLoop loop{.lanes = lanes, .combine = reduce_lanes};
  if (lanes > 1) {
    loop.keep = [&code, extents](DType dtype) {
      return code.buffer("row", dtype, element_count(extents), Scope::scratch);
    };
  }
  const Shape outer_extents = part_of(extents, 0, extents.size() - 1);
  loop.terms = element_count(outer_extents) * ceil_div(extents.back(), lanes);
  loop.for_each = [=, &code](const RowLoop::Visit& visit, const Code::Body& after_block) {
    nest::LoopNest nest;
    for (const Expr extent : extents) nest.add({"r"}, extent);
    if (after_block)
      nest.split(nest.loops.back(), terms_per_block * lanes, {"block"}, {"r"}, nest::Tail::shorten);
    nest.vectorize(nest.loops.back(), lanes);
    emit_outer(code, nest, 1, [&](const nest::LoopNest& block) {
      emit(code, block, [&](const Exprs& indices) { visit(indices, flatten(indices, extents)); });
      if (after_block) after_block();
    });
  };
  return loop;
}

Rows::Rows(Lowering& lowering, const Stage& stage, Walk along, RowLoop loop)
    : lowering_(lowering), stage_(stage), along_(std::move(along)), loop_(std::move(loop)) {
  const Exprs reduced = permuted(axis_counters(stage.domain), stage.reduced);
  const auto varies = [&](Expr expr) {
    return std::ranges::any_of(reduced, [&](Expr counter) { return depends_on(expr, counter); });
  };
  std::unordered_map<ValueId, size_t> step_of;
  std::vector<size_t> sources;
  const std::function<void(ValueId)> find_sources = [&](ValueId value) {
    if (const auto found = step_of.find(value); found != step_of.end()) {
      return sources.push_back(found->second);
    }
    const Node* producer = lowering.fusion.producers[value];
    if (!lowering.fusion.is_stored[value] && !is_heavy(*producer)) {
      std::ranges::for_each(producer->inputs, find_sources);
    }
  };

  // Such as a row less its mean, which is sooner computed again than stored and loaded.
  const auto is_plain_difference = [&](const Node& node) {
    const auto is_at_hand = [&](ValueId input) {
      const auto found = step_of.find(input);
      if (found == step_of.end()) return bool{lowering.fusion.is_stored[input]};
      const Step& step = steps_[found->second];
      return !step.is_along_row || step.member->node->is<primitive::Reduce>();
    };
    return node.is<primitive::Map>() && node.definition.is(Op::sub) &&
           operation_count(node.definition) == 1 && std::ranges::all_of(node.inputs, is_at_hand);
  };

  for (const Member& member : stage.members) {
    const bool is_reduction = member.node->is<primitive::Reduce>();
    Step step{&member,
              is_reduction || varies(member.condition) || std::ranges::any_of(member.position, varies)};
    sources.clear();
    std::ranges::for_each(member.node->inputs, find_sources);
    for (const size_t source : sources) {
      step.pass = std::max(
          step.pass, steps_[source].pass + (steps_[source].member->node->is<primitive::Reduce>() ? 1 : 0));
    }
    for (const size_t source : sources) {
      Step& earlier = steps_[source];
      const ValueId value = earlier.member->node->output();
      // Without a copy, a later pass loads the value if it is stored and computes it again if not.
      const bool is_worth_keeping = loop_.keep && !lowering.fusion.is_stored[value] &&
                                    !earlier.member->node->is<primitive::Reduce>() &&
                                    !is_plain_difference(*earlier.member->node);
      if (earlier.is_along_row && earlier.pass < step.pass && is_worth_keeping && !earlier.kept) {
        earlier.kept = loop_.keep(lowering.graph[value].type.dtype);
      }
    }
    step_of.emplace(member.node->output(), steps_.size());
    passes_ = std::max(passes_, step.pass + 1);
    steps_.push_back(step);
  }
}

void Rows::emit(const Exprs& point, const Link& source, const Link& destination) const {
  Point per_row(lowering_, stage_, point);
  per_row.store_only_if(loop_.stores_results);
  for (int pass = 0; pass < passes_; ++pass) {
    for (const Step& step : steps_) {
      if (step.pass == pass && !step.is_along_row) per_row.compute(*step.member);
    }
    const auto is_in_pass = [&](const Step& step) { return step.pass == pass && step.is_along_row; };
    if (std::ranges::any_of(steps_, is_in_pass)) emit_pass(pass, point, per_row, source, destination);
  }
}

void Rows::emit_pass(int pass, const Exprs& row, Point& per_row, const Link& source,
                     const Link& destination) const {
  Code& code = lowering_.code;
  std::unordered_map<const Member*, Expr> totals;
  std::map<const Member*, Expr> carried;  // by the long sums, whose totals are those of a block
  for (const Step& step : steps_) {
    const auto* reduce = step.member->node->as<primitive::Reduce>();
    if (step.pass != pass || reduce == nullptr) continue;
    const DType dtype = step.member->node->definition.dtype();
    const Expr identity = splat(identity_of(reduce->combiner, dtype), loop_.lanes);
    totals[step.member] = code.let("total", identity);
    if (is_long_sum(reduce->combiner, dtype, loop_.terms)) carried[step.member] = code.let("total", identity);
  }
  const Code::Body carry_all = [&] {
    for (const auto& [member, total] : carried) carry(code, totals.at(member), total);
  };

  const RowLoop::Visit visit = [&](const Exprs& loop_indices, Expr slot) {
    const Exprs indices = along_.locate(loop_indices, row);

    Lowering::Known known = per_row.known();
    if (source.place)
      known[source.value] = cast(lowering_.graph[source.value].type.dtype, source.place(indices));
    for (const Step& step : steps_) {
      if (step.kept && step.pass < pass) known[step.member->node->output()] = (*step.kept)[slot];
    }
    Point point(lowering_, stage_, indices, std::move(known),
                destination.place ? Handover{destination.value, destination.place(indices)} : Handover{});
    for (const Step& step : steps_) {
      if (step.pass != pass || !step.is_along_row) continue;
      const Node& node = *step.member->node;
      if (const auto* reduce = node.as<primitive::Reduce>()) {
        const Expr total = totals.at(step.member);
        const Expr term = lowering_.read({node.inputs[0], point.position(*step.member)}, point.known());
        // On x86 an extreme tests its first operand for NaN, which should not have to wait for the total.
        code.assign(total, make(reduce->combiner, {term, total}));
      } else {
        point.compute(*step.member);
        if (step.kept) code.store((*step.kept)[slot], point.known().at(node.output()));
      }
    }
  };
  loop_.for_each(visit, carried.empty() ? nullptr : carry_all);
  for (const auto& [member, total] : carried) totals.at(member) = totals.at(member) + total;

  for (const Step& step : steps_) {
    if (!totals.contains(step.member)) continue;
    const Op combiner = step.member->node->as<primitive::Reduce>()->combiner;
    per_row.provide(*step.member, loop_.combine(combiner, totals.at(step.member)));
  }
}

}  // namespace ingot
