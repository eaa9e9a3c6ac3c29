// Takes the candidates best first, and sorts only about as many as turn out to be needed.
#include <cstddef>
#include <functional>

#include "compiler/ops/core/boxes.hpp"
#include "compiler/schedule/cpu/routines/position_list.hpp"
#include "compiler/schedule/cpu/routines/routines.hpp"
#include "compiler/schedule/cpu/routines/selection.hpp"
#include "compiler/schedule/cpu/routines/survivors.hpp"

namespace ingot {
namespace {

/// The scores of the boxes that take part, and which box each belongs to.
struct Candidates {
  ElementRun scores;
  std::function<Expr(Expr)> box;
};

Candidates those_above(Lowering& lowering, const Buffer& scores, Expr start, Expr count, Expr least_score) {
  Code& code = lowering.code;
  const int lanes = PositionList::lanes_for(lowering.target);
  const Buffer boxes = code.buffer("boxes", DType::index, round_up(count, lanes), Scope::scratch);
  const Buffer copies = code.buffer("scores", DType::float32, count, Scope::scratch);
  const PositionList found(lowering, boxes[0]);
  for_each_vector(code, count, lanes, [&](Expr first, Expr mask) {
    found.append(first, mask && masked_vector(scores[start + first], lanes, mask) > least_score);
  });
  code.loop("i", found.count(), [&](Expr i) { code.store(copies[i], scores[start + boxes[i]]); });
  return {{copies[0], found.count(), count}, [=](Expr candidate) { return boxes[candidate]; }};
}

}  // namespace

void emit_suppression(Lowering& lowering, const Node& node, const algorithm::Suppression& suppression) {
  Code& code = lowering.code;
  const Buffer boxes = lowering.buffer_of(node.inputs[0]);
  const Buffer scores = lowering.buffer_of(node.inputs[1]);
  const Buffer kept = lowering.buffer_of(node.output(), Scope::output);
  const auto threshold = [&](size_t input) {
    return code.let("threshold", lowering.buffer_of(node.inputs[input])[0]);
  };
  const Shape& shape = lowering.graph.shape(node.inputs[1]);
  const Expr classes = shape[1];
  const Expr count = shape[2];
  const Expr limit = lowering.graph.shape(node.output())[2];
  if (kept.extent == 0) return;

  parallel_jobs(code, shape[0] * classes, count + 50 * limit, [&](Expr group) {
    code.vector_loop("place", limit, lowering.target.lanes,
                     [&](Expr place) { code.store(kept[group * limit + place], -1); });
    const Expr most_overlap = threshold(2);
    const Candidates candidates = node.inputs.size() > 3
                                      ? those_above(lowering, scores, group * count, count, threshold(3))
                                      : Candidates{{scores[group * count], count, count}, std::identity()};
    const Expr total = candidates.scores.length;
    const Expr image = code.let("image", group / classes);
    const auto box_at = [&](Expr number) {
      return box_of([&](int i) { return boxes[(image * count + number) * 4 + i]; }, suppression.has_centers);
    };
    const Survivors survivors(lowering, limit, min(limit, total));
    survivors.spread_over(count, box_at);
    const Expr has_room = survivors.count() < limit;
    const Expr seen = code.let("seen", 0);
    code.repeat(has_room && seen < total, [&] {
      const Expr wanted = code.let("wanted", min(max(2 * limit, 4 * seen), total));
      const SortList best = select_first(lowering, candidates.scores, wanted, true);
      code.repeat(has_room && seen < wanted, [&] {
        const Expr number = code.let("box", candidates.box(best.item(seen)));
        BoundingBox box = box_at(number);
        for (BoxSide& side : box) side = {code.let("low", side.low), code.let("high", side.high)};
        code.branch(!survivors.suppress(box, most_overlap), [&] {
          code.store(kept[group * limit + survivors.count()], cast(DType::int64, number));
          survivors.add(box);
        });
        code.assign(seen, seen + 1);
      });
    });
  });
}

}  // namespace ingot
