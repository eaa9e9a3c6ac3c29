#include "compiler/schedule/cpu/routines/survivors.hpp"

#include <cstddef>
#include <cstdint>
#include <limits>

#include "compiler/schedule/cpu/routines/position_list.hpp"
#include "compiler/schedule/cpu/routines/routines.hpp"

namespace ingot {
namespace {

constexpr int64_t boxes_per_bin = 128;
constexpr int edges = 4;
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

}  // namespace

Survivors::Survivors(Lowering& lowering, Expr capacity, Expr limit)
    : lowering_(&lowering), code_(&lowering.code), lanes_(PositionList::lanes_for(lowering.target)) {
  Code& code = *code_;
  const Expr most_bins = round_up(ceil_div(capacity, boxes_per_bin), lanes_);
  const Expr most_blocks = capacity / lanes_ + most_bins;
  hulls_ = code.buffer("hulls", DType::float32, most_bins * edges, Scope::scratch);
  heads_ = code.buffer("heads", DType::index, most_bins, Scope::scratch);
  sizes_ = code.buffer("sizes", DType::index, most_bins, Scope::scratch);
  blocks_ = code.buffer("blocks", DType::float32, most_blocks * edges * lanes_, Scope::scratch);
  links_ = code.buffer("links", DType::index, most_blocks, Scope::scratch);
  bins_ = code.let("bins", ceil_div(limit, boxes_per_bin));
  origin_ = code.let("origin", cast(DType::float32, infinity));
  bins_per_unit_ = code.let("scale", cast(DType::float32, 0));
  used_blocks_ = code.let("blocks", 0);
  count_ = code.let("survivors", 0);
  code.loop("block", ceil_div(bins_, lanes_), [&](Expr block) {
    const BoxSide empty{infinity, -infinity};
    store(boxes_at(hulls_, block, 0, lanes_), {empty, empty});
    code.store(masked_vector(heads_[block * lanes_], lanes_, true), -1);
    code.store(masked_vector(sizes_[block * lanes_], lanes_, true), 0);
  });
}

void Survivors::spread_over(Expr count, const std::function<BoundingBox(Expr)>& box_at) const {
  Code& code = *code_;
  const Expr samples = 8 * bins_;
  const Expr stride = code.let("stride", count / samples);
  const Expr end = code.let("end", cast(DType::float32, -infinity));
  code.loop("sample", samples, [&](Expr sample) {
    const Expr low = code.let("low", box_at(sample * stride)[0].low);
    code.assign(origin_, select(low < origin_, low, origin_));
    code.assign(end, select(low > end, low, end));
  });
  code.assign(bins_per_unit_, cast(DType::float32, bins_) / (end - origin_));
}

Expr Survivors::suppress(const BoundingBox& box, Expr most_overlap) const {
  Code& code = *code_;
  const Buffer nearby = code.buffer("nearby", DType::index, heads_.extent, Scope::scratch);
  const PositionList found(*lowering_, nearby[0]);
  const auto list_those_nearby = [&] {
    code.loop("block", ceil_div(bins_, lanes_), [&](Expr block) {
      found.append(block * lanes_, may_overlap(box, boxes_at(hulls_, block, 0, lanes_), most_overlap));
    });
  };
  code.branch(bins_ > 1, list_those_nearby, [&] {
    code.store(nearby[0], 0);
    code.assign(found.count(), 1);
  });

  const Expr is_suppressed = code.let("suppressed", false);
  code.loop("i", found.count(), [&](Expr i) {
    const Expr block = code.let("block", heads_[nearby[i]]);
    code.repeat(!is_suppressed && block >= 0, [&] {
      const BoundingBox rivals = boxes_at(blocks_, block, 0, lanes_);
      const Expr overlaps = intersection_over_union(box, rivals) > most_overlap;
      const Expr are_near = code.let("near", may_overlap(box, rivals, most_overlap));
      code.branch(any_lane(are_near), [&] { code.assign(is_suppressed, any_lane(are_near && overlaps)); });
      code.assign(block, links_[block]);
    });
  });
  return is_suppressed;
}

void Survivors::add(const BoundingBox& box) const {
  Code& code = *code_;
  const Expr position = (box[0].low - origin_) * bins_per_unit_;
  const Expr within = select(position > 0, min(position, cast(DType::float32, bins_)), 0);  // not NaN
  const Expr bin = code.let("bin", 0);
  code.branch(bins_ > 1, [&] { code.assign(bin, min(cast(DType::index, within), bins_ - 1)); });
  const Expr lane = code.let_index("lane", sizes_[bin] % lanes_, lanes_);
  code.branch(eq(lane, 0), [&] {
    // A box of NaNs suppresses nothing, so a block that is not full needs no mask.
    const BoxSide none{not_a_number, not_a_number};
    store(boxes_at(blocks_, used_blocks_, 0, lanes_), {none, none});
    code.store(links_[used_blocks_], heads_[bin]);
    code.store(heads_[bin], used_blocks_);
    code.assign(used_blocks_, used_blocks_ + 1);
  });
  store(boxes_at(blocks_, heads_[bin], lane, 1), box);
  const BoundingBox hull = boxes_at(hulls_, bin / lanes_, bin % lanes_, 1);
  const auto joined = [](BoxSide a, BoxSide b) { return BoxSide{min(a.low, b.low), max(a.high, b.high)}; };
  store(hull, {joined(hull[0], box[0]), joined(hull[1], box[1])});
  code.store(sizes_[bin], sizes_[bin] + 1);
  code.assign(count_, count_ + 1);
}

BoundingBox Survivors::boxes_at(const Buffer& blocks, Expr block, Expr first, int lanes) const {
  const auto edge = [&](int number) {
    return masked_vector(blocks[(block * edges + number) * lanes_ + first], lanes, true);
  };
  return {BoxSide{edge(0), edge(1)}, BoxSide{edge(2), edge(3)}};
}

void Survivors::store(const BoundingBox& place, const BoundingBox& box) const {
  for (size_t axis = 0; axis < box.size(); ++axis) {
    code_->store(place[axis].low, box[axis].low);
    code_->store(place[axis].high, box[axis].high);
  }
}

}  // namespace ingot
