#include "compiler/schedule/lowering/point.hpp"

#include "compiler/ir/expr/expansions.hpp"

namespace ingot {

Point::Point(Lowering& lowering, const Stage& stage, const Exprs& indices, Lowering::Known known,
             Handover handover)
    : lowering_(lowering),
      at_point_(substituting(axis_counters(stage.domain), indices)),
      known_(std::move(known)),
      handover_(handover) {}

void Point::compute(const Member& member) {
  // A thread that stores nothing may be a spare one, whose sums mean nothing.
  Rewriter excused =
      replacing(Op::check, [&](Expr check) { return rebuild(check, {check[0] || !stores_, check[1]}); });
  lowering_.code.branch(at_point_(member.condition), [&] {
    const Expr element = lowering_.compute(*member.node, position(member), known_);
    provide(member, stores_ == true ? element : excused(element));
  });
}

void Point::provide(const Member& member, Expr element) {
  const ValueId value = member.node->output();
  // A sigmoid stays in its reader's expression, where it may turn out to be a part of the cheaper SiLU.
  const bool is_deferred =
      is_logistic(element) && !lowering_.fusion.is_stored[value] && value != handover_.value;
  if (!element.is(Op::variable) && !element.is(Op::constant) && !is_deferred)
    element = lowering_.code.let("v", element);
  if (member.condition == true) known_[value] = element;
  if (value == handover_.value) {
    lowering_.code.store(handover_.place, cast(handover_.place.dtype(), element));
  } else if (lowering_.fusion.is_stored[value]) {
    Exprs indices = position(member);
    if (const auto* reduce = member.node->as<primitive::Reduce>()) {
      for (const int64_t axis : reduce->axes) indices[axis] = 0;
    }
    lowering_.code.branch(stores_, [&] { lowering_.store({value, indices}, element); });
  }
}

void emit_epilogue(Lowering& lowering, const Stage& stage, const Exprs& indices, Expr root,
                   Handover handover) {
  Point point(lowering, stage, indices, {}, handover);
  point.provide(stage.members.front(), root);
  for (const Member& member : std::span(stage.members).subspan(1)) point.compute(member);
}

void prefetch_epilogue(Lowering& lowering, const Stage& stage, const Exprs& indices) {
  Rewriter at_point = substituting(axis_counters(stage.domain), indices);
  const auto prefetch = [&](const Access& access, Expr condition) {
    const Expr place = lowering.read(access);
    if (place.is(Op::load) && !place[0]->contains(Op::load) && !place[0]->contains(Op::check))
      lowering.code.branch(condition, [&] { lowering.code.prefetch(place); });
  };
  for (const Member& member : stage.members) {
    const Node& node = *member.node;
    const Exprs position = at_point(member.position);
    if (lowering.fusion.is_stored[node.output()])
      prefetch({node.output(), position}, at_point(member.condition));
    if (!node.is<primitive::Map>()) continue;
    // A smaller operand is broadcast, and so stays in cache.
    for (const ValueId input : node.inputs) {
      if (lowering.fusion.is_stored[input] &&
          lowering.graph.shape(input) == lowering.graph.shape(node.output()))
        prefetch({input, position}, at_point(member.condition));
    }
  }
}

}  // namespace ingot
