// Each candidate, best first, meets a vector of survivors at a time. Only as many are sorted as turn out to
// be needed.
#include <cstddef>
#include <functional>
#include <limits>

#include "compiler/ops/core/boxes.hpp"
#include "compiler/schedule/cpu/routines/position_list.hpp"
#include "compiler/schedule/cpu/routines/routines.hpp"
#include "compiler/schedule/cpu/routines/selection.hpp"

namespace ingot {
namespace {

/// The boxes that have survived so far, with a row for each of their four edges.
class Survivors {
 public:
  /// `capacity` is a formula of sizes. This time there will be at most `limit`.
  Survivors(Lowering& lowering, Expr capacity, Expr limit)
      : code_(lowering.code),
        lanes_(lowering.target.lanes),
        stride_(round_up(capacity, lanes_)),
        edges_(code_.buffer("edges", DType::float32, 4 * stride_, Scope::scratch)),
        count_(code_.let("survivors", 0)) {
    // A box of NaNs suppresses nothing, so the last vector needs no mask.
    const BoxSide none{std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::quiet_NaN()};
    code_.loop("vector", ceil_div(limit, lanes_),
               [&](Expr vector) { store(at(vector * lanes_, lanes_), {none, none}); });
  }

  [[nodiscard]] Expr count() const { return count_; }

  Expr suppress(const BoundingBox& box, Expr most_overlap) {
    const Expr is_suppressed = code_.let("suppressed", false);
    const Expr first = code_.let("first", 0);
    code_.repeat(!is_suppressed && first < count_, [&] {
      const BoundingBox rivals = at(first, lanes_);
      code_.branch(any_lane(may_overlap(box, rivals, most_overlap)), [&] {
        const Expr overlaps = intersection_over_union(box, rivals) > most_overlap;
        code_.assign(is_suppressed, any_lane(may_overlap(box, rivals, most_overlap) && overlaps));
      });
      code_.assign(first, first + lanes_);
    });
    return is_suppressed;
  }

  void add(const BoundingBox& box) {
    store(at(count_, 1), box);
    code_.assign(count_, count_ + 1);
  }

 private:
  [[nodiscard]] BoundingBox at(Expr first, int lanes) const {
    const auto edge = [&](int row) { return masked_vector(edges_[row * stride_ + first], lanes, true); };
    return {BoxSide{edge(0), edge(1)}, BoxSide{edge(2), edge(3)}};
  }

  void store(const BoundingBox& place, const BoundingBox& box) {
    for (size_t axis = 0; axis < box.size(); ++axis) {
      code_.store(place[axis].low, box[axis].low);
      code_.store(place[axis].high, box[axis].high);
    }
  }

  Code& code_;
  int lanes_;
  Expr stride_;
  Buffer edges_;
  Expr count_;
};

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
    Survivors survivors(lowering, limit, min(limit, total));
    const Expr has_room = survivors.count() < limit;
    const Expr seen = code.let("seen", 0);
    code.repeat(has_room && seen < total, [&] {
      const Expr wanted = code.let("wanted", min(max(2 * limit, 4 * seen), total));
      const SortList best = select_first(lowering, candidates.scores, wanted, true);
      code.repeat(has_room && seen < wanted, [&] {
        const Expr number = code.let("box", candidates.box(best.item(seen)));
        const Expr start = (group / classes * count + number) * 4;
        BoundingBox box = box_of([&](int i) { return boxes[start + i]; }, suppression.has_centers);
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
