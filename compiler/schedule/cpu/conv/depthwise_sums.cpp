#include "compiler/schedule/cpu/conv/depthwise_sums.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/schedule/cpu/matmul/knobs.hpp"

namespace ingot {
namespace {

constexpr int64_t most_unrolled_taps = 32;
constexpr int64_t fewest_held_weights = 3;
constexpr int64_t busy_sums = 10;  // so many independent ones keep the multipliers busy

}  // namespace

RightOperand depthwise_filters(const Graph& graph, const Node& conv) {
  const ValueId weights = conv.inputs[1];
  const Shape& shape = graph.shape(weights);
  return {1, part_of(shape, 2), shape[0], [weights](Expr, const Exprs& tap, Expr channel) {
            return Access{weights, concatenated({channel, 0}, tap)};
          }};
}

DepthwiseSums::DepthwiseSums(Lowering& lowering, const Stage& stage)
    : lowering_(lowering),
      code_(lowering.code),
      conv_(stage.root()),
      has_short_epilogue_(has_short_epilogue(stage)),
      window_(conv_.as<primitive::Conv>()->window),
      image_(part_of(lowering.graph.shape(conv_.inputs[0]), 2)),
      pixels_(part_of(lowering.graph.shape(conv_.output()), 2)),
      taps_(part_of(lowering.graph.shape(conv_.inputs[1]), 2)),
      skips_padding_(!lowering.target.prefers_size && has_padding(lowering.graph, conv_) &&
                     may_skip_padding(lowering, conv_)),
      pads_with_zeros_(conv_.inputs.size() <= 2) {
  if (taps_.back()->bounds.high <= most_unrolled_taps) line_taps_ = taps_.back().as_integer();
  const int64_t most = lowering.target.registers - 2 - std::min(estimate(taps_.back()), fewest_held_weights);
  const int64_t width = estimate(pixels_.back());
  run_ = lowering.choices.count("run", choose_run(width, std::min(most, busy_sums)), std::min(width, most),
                                {even_piece(width, 4), even_piece(width, 7), even_piece(width, most)});
}

Box DepthwiseSums::box_of(Piece rows) const {
  Box box{rows};
  for (const Expr size : part_of(pixels_, 1)) box.push_back({size, size});
  box.back().total = round_up(box.back().total, run_);
  box.back().size = round_up(box.back().size, run_);
  return box;
}

bool DepthwiseSums::clips(size_t axis) const {
  constexpr double worthwhile_share = 0.96;
  return skips_padding_ &&
         (!pixels_[axis].as_integer() || share_inside(lowering_.graph, conv_, axis) < worthwhile_share);
}

std::vector<int64_t> DepthwiseSums::clipped_starts() const {
  constexpr size_t most_versions = 6;
  const WindowAxis& axis = window_.back();
  const auto sizes = static_sizes({pixels_.back(), image_.back(), axis.pad_before});
  if (!sizes || !line_taps_ || !pads_with_zeros_ || !clips(window_.size() - 1)) return {};
  std::vector<int64_t> starts;
  for (int64_t start = 0; start < sizes->front(); start += run_) {
    const Expr is_inside =
        axis.source(start, 0) >= 0 && axis.source(start + run_ - 1, axis.size - 1) < image_.back();
    if (is_inside == false) starts.push_back(start);
    if (starts.size() > most_versions) return {};
  }
  return starts;
}

bool DepthwiseSums::needs(const Site& site, int64_t pixel, int64_t tap) const {
  if (!site.start) return true;
  const Expr position = *site.start + pixel;
  const Expr source = window_.back().source(position, tap);
  return (position < pixels_.back() && source >= 0 && source < image_.back()) == true;
}

Expr DepthwiseSums::weight(const Site& site, const Exprs& tap) const {
  return cast(DType::float32, weights_.buffer[weights_.line(0, tap) * width_ + site.column]);
}

void DepthwiseSums::emit(const Band& band, Slice rows, Tile block, Expr number, const Results& results) {
  width_ = block.columns();
  weights_ = Panels(lowering_, depthwise_filters(lowering_.graph, conv_), block, 1).supply(number, 1, number);
  const std::vector<int64_t> starts = clipped_starts();
  const bool has_other_runs = ceil_div(pixels_.back(), run_) != std::ssize(starts);
  // A long epilogue is slow to start, so it takes a stretch of several runs at once.
  constexpr int64_t vectors_per_stretch = 128;
  const int64_t runs = has_short_epilogue_ ? 1 : ceil_div(vectors_per_stretch, run_ * block.vectors);
  const Buffer sums = code_.buffer("sums", DType::float32, runs * run_ * width_, Scope::scratch);

  const auto emit_run = [&](const Exprs& position, Expr slot) {
    const auto sum = [&](std::optional<int64_t> start) {
      code_.vector_loop("c", width_, block.lanes, [&](Expr column) {
        for (int64_t pixel = 0; const Expr total : summed({band, position, rows.first, column, start}))
          code_.store(sums[(slot * run_ + pixel++) * width_ + column], total);
      });
    };
    auto next = starts.begin();
    const Code::Body choose = [&] {
      if (next == starts.end()) return sum(std::nullopt);
      const int64_t start = *next++;
      const Expr is_there = eq(position.back() + (position.size() == 1 ? rows.first : 0), start);
      code_.branch(next == starts.end() && !has_other_runs ? true : is_there, [&] { sum(start); }, choose);
    };
    results.before_run(position);
    choose();
  };
  const Shape extents = concatenated({rows.count}, part_of(pixels_, 1));
  const Shape stretches =
      concatenated(part_of(extents, 0, extents.size() - 1), {ceil_div(extents.back(), runs * run_)});
  // One loop for them all. LLVM takes a deeper nest for hotter, and would give it an expansion's registers.
  code_.loop("stretch", element_count(stretches), [&](Expr flat) {
    Exprs outer = unflatten(flat, stretches);
    for (size_t axis = 0; axis < outer.size(); ++axis)
      outer[axis] = code_.let_index("i", outer[axis], stretches[axis]);
    const Piece stretch{extents.back(), runs * run_, outer.back()};
    outer.pop_back();
    code_.loop("run", runs == 1 ? 1 : ceil_div(stretch.length(), run_),
               [&](Expr run) { emit_run(concatenated(outer, {stretch.start() + run * run_}), run); });
    code_.loop("pixel", stretch.length(), [&](Expr pixel) {
      results.finish(concatenated(outer, {stretch.start() + pixel}), [&](Expr column) {
        return cast(conv_.definition.dtype(), sums[pixel * width_ + column]);
      });
    });
    if (outer.empty()) return;
    const Expr per_row = element_count(part_of(stretches, 1));
    code_.branch(eq(flat % per_row, per_row - 1), [&] { results.after_row(outer[0]); });
  });
}

/// Each multiply-add of a pixel waits for the one before. So in a short run of a wide window, the pixels with
/// the most taps get a second sum.
DepthwiseSums::Sums DepthwiseSums::starting_sums(const Site& site, Expr start) {
  std::vector<std::pair<int64_t, int64_t>> busiest;  // minus the number of its taps, and the pixel
  for (int64_t pixel = 0; pixel < run_; ++pixel) {
    int64_t taps = 0;
    for (int64_t tap = 0; tap < line_taps_.value_or(0); ++tap) taps += needs(site, pixel, tap) ? 1 : 0;
    if (taps > 4) busiest.emplace_back(-taps, pixel);
  }
  std::ranges::sort(busiest);
  const int64_t free_registers = lowering_.target.registers - 2 - run_;
  const int64_t held = line_taps_ <= free_registers ? line_taps_.value_or(1) : fewest_held_weights;
  const int64_t spare = run_ < busy_sums - 1 ? free_registers - held : 0;
  busiest.resize(std::min<int64_t>(std::ssize(busiest), spare));

  Sums sums(run_);
  for (Exprs& sum : sums) sum.push_back(code_.let("sum", start));
  for (const auto& [taps, pixel] : busiest) sums[pixel].push_back(code_.let("sum", cast(DType::float32, 0)));
  return sums;
}

Exprs DepthwiseSums::summed(const Site& site) {
  const Shape all = part_of(taps_, 0, taps_.size() - 1);
  std::vector<IndexRange> inside;
  Shape lines;
  for (size_t axis = 0; axis < all.size(); ++axis) {
    const Expr position = site.position[axis] + (axis == 0 ? site.first_row : 0);
    const IndexRange taps = taps_inside(window_[axis], image_[axis], {position, position + 1});
    inside.push_back(clips(axis) ? clipped(code_, taps, all[axis], all[axis]) : IndexRange{0, all[axis]});
    lines.push_back(inside.back().count());
  }
  const Sums sums = starting_sums(site, lines == all ? cast(DType::float32, 0) : padding_term(site, inside));
  const auto take_line = [&](Exprs line) {
    for (size_t axis = 0; axis < line.size(); ++axis) line[axis] = line[axis] + inside[axis].first;
    add_line(site, line, sums);
  };
  const bool is_brief =
      !lowering_.target.prefers_size && element_count(taps_)->bounds.high <= 9 && window_.back().stride == 1;
  if (const auto count = element_count(lines).as_integer(); count && is_brief) {
    for (int64_t line = 0; line < *count; ++line) take_line(unflatten(line, lines));
  } else {
    code_.loops("tap", lines, take_line);
  }
  Exprs totals;
  for (const Exprs& sum : sums) totals.push_back(sum.size() == 1 ? sum[0] : sum[0] + sum[1]);
  return totals;
}

void DepthwiseSums::add_line(const Site& site, const Exprs& line, const Sums& sums) {
  if (!line_taps_) {
    IndexRange taps{0, taps_.back()};
    if (skips_padding_ && pads_with_zeros_) {
      const Expr first = site.position.back() + (line.empty() ? site.first_row : 0);
      taps = clipped(code_, taps_inside(window_.back(), image_.back(), {first, first + run_}), taps.end,
                     taps.end);
    }
    return code_.loop("tap", taps.count(),
                      [&](Expr tap) { add_taps(site, concatenated(line, {taps.first + tap}), 1, sums); });
  }
  int64_t free_registers = lowering_.target.registers - 2;
  for (const Exprs& sum : sums) free_registers -= std::ssize(sum);
  const int64_t held = even_piece(*line_taps_, free_registers);
  for (int64_t first = 0; first < *line_taps_; first += held)
    add_taps(site, concatenated(line, {first}), std::min(held, *line_taps_ - first), sums);
}

/// Their weights are held in registers, and each input is loaded once.
void DepthwiseSums::add_taps(const Site& site, const Exprs& first, int64_t count, const Sums& sums) {
  struct Use {
    int64_t pixel;
    Exprs tap;
    Expr weight;
    Expr sum;
  };
  std::map<int64_t, std::vector<Use>> uses_by_offset;
  for (int64_t step = 0; step < count; ++step) {
    Exprs tap = first;
    tap.back() = tap.back() + step;
    const int64_t number = tap.back().as_integer().value_or(0);
    const Expr held = code_.let("w", weight(site, tap));
    for (int64_t pixel = 0; pixel < run_; ++pixel) {
      if (!needs(site, pixel, number)) continue;
      uses_by_offset[pixel * window_.back().stride + step * window_.back().dilation].push_back(
          {pixel, tap, held, sums[pixel][number % std::ssize(sums[pixel])]});
    }
  }
  for (const auto& [offset, uses] : uses_by_offset) {
    Exprs position = site.position;
    position.back() = position.back() + uses[0].pixel;
    const Expr input = code_.let("x", site.band.under(site.column, position, uses[0].tap));
    for (const Use& use : uses) code_.assign(use.sum, fma(input, use.weight, use.sum));
  }
}

Expr DepthwiseSums::padding_term(const Site& site, const std::vector<IndexRange>& inside) {
  if (pads_with_zeros_) return cast(DType::float32, 0);
  const Expr weights = code_.let("weights", cast(DType::float32, 0));
  code_.loops("tap", part_of(taps_, 0, inside.size()), [&](const Exprs& line) {
    Expr is_outside = false;
    for (size_t axis = 0; axis < line.size(); ++axis)
      is_outside = is_outside || line[axis] < inside[axis].first || line[axis] >= inside[axis].end;
    code_.branch(is_outside, [&] {
      code_.loop("tap", taps_.back(),
                 [&](Expr tap) { code_.assign(weights, weights + weight(site, concatenated(line, {tap}))); });
    });
  });
  return code_.let("term", weights * cast(DType::float32, padding_of(lowering_, conv_)));
}

}  // namespace ingot
