// Sampling, a tile of points at a time. All that is the same for every channel, such as the offsets and
// weights of the taps, is worked out once, with a point in each lane, and kept in tables. Then each point
// takes its taps with a channel in each lane.
#include <algorithm>
#include <bit>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/passes/layout/sampler.hpp"
#include "compiler/schedule/cpu/attention/transpose.hpp"
#include "compiler/schedule/cpu/image/reduction.hpp"
#include "compiler/schedule/cpu/image/templates.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {
namespace {

constexpr int64_t most_unrolled_taps = 16;
constexpr int64_t most_unrolled_channels = 4;
constexpr int64_t elements_in_tile = 4096;  // so that it stays in the first-level cache
constexpr int64_t most_points_in_tile = 64;
constexpr int64_t task_cycles = 10000;

bool implies(Expr condition, Expr other) {
  return condition == other ||
         (condition.is(Op::bit_and) && (implies(condition[0], other) || implies(condition[1], other)));
}

/// A load gives zero by itself where its mask is false.
Rewriter dropping_zeros() {
  return replacing(Op::select, [](Expr choice) {
    const Expr read = choice[1].is(Op::cast) ? choice[1][0] : choice[1];
    const bool is_zero = read.is(Op::load) && choice[2] == cast(choice.dtype(), 0);
    return is_zero && implies(read[1], choice[0]) ? choice[1] : choice;
  });
}

/// The first reduction that a walk from the root meets, or all of `expr`.
Expr outermost_reduction(Expr expr) {
  if (expr.is(Op::reduce)) return expr;
  for (const Expr operand : expr->operands) {
    if (operand->contains(Op::reduce)) return outermost_reduction(operand);
  }
  return expr;
}

/// The output is seen as [images, channels, points].
class Sampling {
 public:
  Sampling(Lowering& lowering, const Stage& stage, int64_t axis)
      : lowering_(lowering),
        code_(lowering.code),
        stage_(stage),
        images_(part_of(stage.domain, 0, axis)),
        channels_(stage.domain[axis]),
        points_(part_of(stage.domain, axis + 1)),
        tile_(std::max<int64_t>(lanes_, std::bit_floor<uint64_t>(std::min(
                                            elements_in_tile / std::max<int64_t>(estimate(channels_), 1),
                                            most_points_in_tile)))) {}

  void emit() {
    const Expr points = element_count(points_);
    const Shape tiles{element_count(images_), ceil_div(points, tile_)};
    // Taps whose number depends on data are a few along each axis.
    const Expr taps = max(reduction_length(stage_.root().definition), 4);
    const Expr share = max(task_cycles / (tile_ * taps * (2 * channels_ / lanes_ + 4)), 1);
    const Expr first = code_.tasks(ceil_div(element_count(tiles), share)) * share;
    code_.loop("tile", min(share, element_count(tiles) - first), [&](Expr step) {
      const Exprs tile = unflatten(code_.let_index("tile", first + step, element_count(tiles)), tiles);
      image_ = code_.let_index("image", tile[0], tiles[0]);
      first_ = code_.let_index("run", tile[1], tiles[1]) * tile_;
      count_ = points % tile_ == 0 ? tile_ : min(points - first_, tile_);
      emit_tile();
    });
  }

 private:
  using Visit = std::function<void(Expr slot, Expr channel)>;

  [[nodiscard]] Exprs point(Expr slot, Expr channel) const {
    return concatenated(concatenated(unflatten(image_, images_), {channel}),
                        unflatten(first_ + slot, points_));
  }

  [[nodiscard]] Expr at(Expr expr, Expr slot, Expr channel) const {
    return substituting({slot_, channel_}, {slot, channel})(expr);
  }

  /// Whether the loads that follow the channel find the next one beside it.
  [[nodiscard]] bool reads_channels_in_a_row(Expr expr) const {
    bool in_a_row = true;
    for_each(Op::load, expr, [&](Expr read) {
      const auto affine = affine_in(read[0], channel_);
      in_a_row = in_a_row && affine && (affine->stride == 0 || affine->stride == 1);
    });
    return in_a_row;
  }

  /// Whether the last result of the stage is stored with its channels innermost.
  [[nodiscard]] bool writes_channels_in_a_row() const {
    const Member& last = stage_.members.back();
    const Expr offset = offset_in(lowering_.graph[last.node->output()], last.position);
    const auto affine = affine_in(offset, axis_counters(stage_.domain)[images_.size()]);
    return affine && affine->stride == 1;
  }

  /// Tabulates the largest parts of `expr` that differ from point to point, but not with the `variables`.
  /// Gives `expr` with loads in their place.
  Expr shared(Expr expr, const Exprs& variables) {
    const auto varies = [&](Expr part) {
      return part->contains(Op::check) ||
             std::ranges::any_of(variables, [&](Expr variable) { return depends_on(part, variable); });
    };
    std::vector<std::pair<Buffer, Expr>> tables;
    const Expr result = Rewriter([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
      if (!depends_on(part, slot_) || (part.is(Op::load) && part[0] == slot_)) return part;
      if (part.dtype() == DType::index && !part->contains(Op::load) && affine_in(part, slot_)) return part;
      if (part.is(Op::add) && part.dtype() == DType::index) {
        // The taps of a window then share the offset of its corner.
        Expr corner = 0;
        for (const Expr term : part->operands) {
          if (depends_on(term, slot_) && !varies(term)) corner = corner + term;
        }
        if (corner != 0 && corner != part) return rewrite(corner) + rewrite(part - corner);
      }
      if (varies(part)) return std::nullopt;
      return tables.emplace_back(code_.buffer("table", part.dtype(), tile_, Scope::scratch), part)
          .first[slot_];
    })(expr);
    if (tables.empty()) return result;
    // A table has room for whole vectors, which spares this long code a second copy for the rest.
    Rewriter masked = replacing(Op::load, [&](Expr read) {
      return depends_on(read[0], slot_) ? rebuild(read, {read[0], slot_ < count_ && read[1]}) : read;
    });
    code_.vector_loop("slot", round_up(count_, lanes_), lanes_, [&](Expr slot) {
      Rewriter at_slot = substituting({slot_}, {slot});
      for (const auto& [table, part] : tables) code_.store(table[slot], at_slot(masked(part)));
    });
    return result;
  }

  /// Skips the points for which `condition` is false.
  void point_by_point(Expr condition, int lanes, const Visit& visit) {
    code_.loop("slot", count_, [&](Expr slot) {
      code_.branch(at(condition, slot, 0), [&] {
        const int64_t count = channels_.as_integer().value_or(INT64_MAX);
        if (lanes > 1 || count > most_unrolled_channels)
          return code_.vector_loop("channel", channels_, lanes, [&](Expr channel) { visit(slot, channel); });
        for (int64_t channel = 0; channel < count; ++channel) visit(slot, channel);
      });
    });
  }

  /// Leaves each result in `total`, which is a place.
  void take_taps(TapReduction sum, Expr total, int lanes) {
    const auto update = [&](Expr condition, Expr value) {
      point_by_point(condition, lanes, [&](Expr slot, Expr channel) {
        code_.store(at(total, slot, channel), at(value, slot, channel));
      });
    };
    if (sum.taps.empty()) return update(true, shared(sum.term, {channel_}));

    // The points go through their taps together, each as far as it has any.
    Exprs counts;
    Shape longest;
    for (const Expr tap : sum.taps) {
      counts.push_back(shared(tap[0], {}));
      const Expr any = counter(code_.fresh_name("slot"), count_);
      longest.push_back(depends_on(counts.back(), slot_)
                            ? code_.let("taps", reduce_over(Op::max, any, at(counts.back(), any, 0)))
                            : counts.back());
    }
    Exprs placeholders;
    Expr has_tap = true;
    for (size_t i = 0; i < counts.size(); ++i) {
      placeholders.push_back(variable(code_.fresh_name("tap"), DType::index));
      if (counts[i] != longest[i]) has_tap = has_tap && placeholders[i] < counts[i];
    }
    const Expr masked = replacing(Op::load, [&](Expr read) {
      const bool is_of_tap =
          std::ranges::any_of(placeholders, [&](Expr tap) { return depends_on(read, tap); });
      return is_of_tap && !depends_on(read, channel_) ? rebuild(read, {read[0], has_tap && read[1]}) : read;
    })(substituting(sum.taps, placeholders)(sum.term));
    const Expr term = shared(masked, concatenated(placeholders, {channel_}));

    update(true, identity_of(sum.combiner, total.dtype()));
    code_.loops("tap", longest, [&](const Exprs& taps) {
      Rewriter at_tap = substituting(placeholders, taps);
      update(at_tap(has_tap), accumulated(sum.combiner, total, shared(at_tap(term), {channel_})));
    });
  }

  void emit_tile() {
    const Expr value = dropping_zeros()(lowering_.compute(stage_.root(), point(slot_, channel_), {}));
    const Expr sum = outermost_reduction(value);
    const bool reads_in_a_row = reads_channels_in_a_row(sum);
    const bool writes_in_a_row = writes_channels_in_a_row();
    const Expr pitch = round_up(channels_, lanes_);
    const auto tile = [&](bool has_channels_last) {
      const Buffer totals = code_.buffer("totals", sum.dtype(), tile_ * pitch, Scope::scratch);
      return totals[has_channels_last ? slot_ * pitch + channel_ : channel_ * tile_ + slot_];
    };
    Expr total = tile(reads_in_a_row || writes_in_a_row);
    take_taps(TapReduction::of(sum).unrolled(most_unrolled_taps), total, reads_in_a_row ? 4 * lanes_ : 1);
    if (reads_in_a_row && !writes_in_a_row) {
      const Expr planes = tile(false);
      emit_transpose(
          code_, lanes_, count_, channels_, [&](Expr slot, Expr channel) { return at(total, slot, channel); },
          [&](Expr channel, Expr slot) { return at(planes, slot, channel); });
      total = planes;
    }

    const Expr result = shared(Rewriter([&](Expr part, Rewriter&) {
                                 return part == sum ? std::optional(total) : std::nullopt;
                               })(value),
                               {channel_});
    const Visit finish = [&](Expr slot, Expr channel) {
      emit_epilogue(lowering_, stage_, point(slot, channel), at(result, slot, channel));
    };
    if (writes_in_a_row) return point_by_point(true, lanes_, finish);
    code_.loop("channel", channels_, [&](Expr channel) {
      code_.vector_loop("slot", count_, lanes_, [&](Expr slot) { finish(slot, channel); });
    });
  }

  Lowering& lowering_;
  Code& code_;
  const Stage& stage_;
  const int lanes_ = lowering_.target.lanes;
  const Shape images_;
  const Expr channels_;
  const Shape points_;
  const int64_t tile_;
  // These stand for a point of the tile and a channel, until a loop gives them.
  const Expr slot_ = counter("slot", tile_);
  const Expr channel_ = counter("channel", channels_);
  // The tile at hand.
  Expr image_;
  Expr first_;
  Expr count_;
};

}  // namespace

bool emit_sampling(Lowering& lowering, const Stage& stage) {
  const auto sampler = match_sampler(lowering.graph, stage.root());
  if (!sampler || !stage.reduced.empty()) return false;
  Sampling(lowering, stage, sampler->axis).emit();
  return true;
}

}  // namespace ingot
