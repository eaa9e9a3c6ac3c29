// Pooling and resizing, a few rows of the output at a time. The first pass combines whole rows of the input
// into a line for each, in scratch memory. The second filters along the lines, in one of three ways.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/schedule/cpu/attention/transpose.hpp"
#include "compiler/schedule/cpu/image/shuffles.hpp"
#include "compiler/schedule/cpu/image/templates.hpp"
#include "compiler/schedule/cpu/microkernels/microkernel.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {
namespace {

constexpr int64_t most_unrolled_taps = 9;
constexpr int64_t elements_in_lines = 2048;  // so that they stay in the first-level cache
constexpr int64_t steps_in_task = 4000;      // each takes a vector, and two or three cycles

/// What the lanes of the second pass hold.
enum class Way : uint8_t {
  direct,      ///< channels, or neighbours under a window with a short stride, which are loaded as they lie
  shuffled,    ///< neighbours, whose taps are picked out of whole vectors
  transposed,  ///< rows, which all read the same places
};

/// Whether a line would hold far more places than the window reads.
bool skips_most(const WindowAxis& window) {
  constexpr int64_t widest_gap = 32;
  return window.dilation > widest_gap || window.stride / widest_gap > estimate(window.size);
}

/// The output is seen as [rows, width, channels], in the order of memory.
class Filter {
 public:
  Filter(Lowering& lowering, const Stage& stage, Separable filter)
      : lowering_(lowering), code_(lowering.code), stage_(stage), filter_(std::move(filter)) {
    const auto axis = std::ranges::find(stage.layout, filter_.axis);
    rows_ = permuted(stage.domain, {stage.layout.begin(), axis});
    channels_ = permuted(stage.domain, {axis + 1, stage.layout.end()});
    depth_ = element_count(channels_);
    has_many_channels_ = estimate(depth_) >= lanes_ / 2 && estimate(depth_) > 3;
    if (has_many_channels_ || has_stride_up_to(1)) return;
    if (depth_ == 1 && width()->bounds.high <= longest_piece())
      shuffles_ = shuffles_of(lowering.graph, stage, filter_, lanes_);
    if (!shuffles_.empty()) {
      way_ = Way::shuffled;
    } else if (!has_stride_up_to(4) && rows_of_a_sample() >= lanes_ / 2) {
      way_ = Way::transposed;
    }
  }

  /// Whether it beats a loop over all taps for each output.
  [[nodiscard]] bool pays() const {
    const auto size = [](Expr count) { return static_cast<double>(std::max<int64_t>(estimate(count), 1)); };
    const double across = size(filter_.line.length());
    const double along = size(filter_.taps());
    const double places = size(filter_.place[0]) / size(width());
    // A loop nest finds each tap once for all channels, so with very many the steps must be clearly fewer.
    const double margin = estimate(depth_) >= int64_t{4} * lanes_ ? 0.8 : 1;
    if (has_many_channels_) return (across + 1) * places + along < margin * across * along;
    const bool gathers = way_ == Way::direct && !filter_.window;
    return places < lanes_ * along && !(gathers && across == 1);
  }

  void emit() {
    const Expr rows = element_count(rows_);
    const Expr piece = min(width(), longest_piece());
    const Expr pieces = piece == width() ? 1 : ceil_div(width(), longest_piece());
    const Expr places =
        filter_.window ? piece * filter_.window->stride + filter_.window->span() + lanes_ : filter_.place[0];
    pitch_ = round_up(places * depth_, lanes_);
    result_pitch_ = round_up(piece * depth_, lanes_);
    const Expr height = way_ == Way::transposed ? lanes_ : clamp(elements_in_lines / max(pitch_, 1), 1, 32);
    lines_ = scratch("lines", height * pitch_ + Shuffle::most_vectors * lanes_);

    const Expr steps = pitch_ * (filter_.line.length() + 1) + result_pitch_ * (filter_.taps() + 2);
    const Expr band = height * max(steps_in_task / max(height * steps / lanes_, 1), 1);
    const Shape grid{ceil_div(rows, band), pieces};
    const Exprs task = unflatten(code_.tasks(element_count(grid)), grid);
    start_piece(pieces == 1 ? 0 : code_.let_index("piece", task[1], pieces), pieces);
    if (filter_.is_padded) code_.loop("line", height, [&](Expr line) { pad(line); });

    const Expr first = code_.let_index("first", task[0] * band, rows);
    const Expr count = min(band, rows - first);
    code_.loop("group", ceil_div(count, height), [&](Expr group) {
      first_row_ = code_.let_index("first", first + group * height, rows);
      height_ = min(height, rows - first_row_);
      for_each_row([&](Expr line, Expr row) { combine_rows(line, row); });
      if (way_ == Way::transposed) return filter_transposed();
      for_each_row([&](Expr line, Expr row) {
        way_ == Way::direct ? filter_directly(line, row) : filter_by_shuffles(line, row);
      });
    });
  }

 private:
  [[nodiscard]] Expr width() const { return stage_.domain[filter_.axis]; }
  [[nodiscard]] bool has_stride_up_to(int64_t most) const {
    return depth_ == 1 && filter_.window && filter_.window->stride <= most;
  }

  /// A free batch is often 1.
  [[nodiscard]] int64_t rows_of_a_sample() const {
    const bool has_free_batch = !rows_.empty() && !rows_[0].is(Op::constant);
    return estimate(element_count(part_of(rows_, has_free_batch ? 1 : 0)));
  }

  /// A long row is cut into pieces if it is known what each one reads.
  [[nodiscard]] int64_t longest_piece() const {
    if (!filter_.window) return INT64_MAX;
    const int64_t places = std::max(2 * elements_in_lines / std::max<int64_t>(estimate(depth_), 1),
                                    8 * estimate(filter_.window->span()));
    return (places / filter_.window->stride / lanes_ + 1) * lanes_;
  }

  Buffer scratch(std::string_view name, Expr extent) {
    return code_.buffer(name, stage_.root().definition.dtype(), extent, Scope::scratch);
  }

  void start_piece(Expr piece, Expr pieces) {
    first_column_ = pieces == 1 ? 0 : piece * longest_piece();
    length_ = pieces == 1 ? width() : min(longest_piece(), width() - first_column_);
    reach_ = end_ = filter_.place[0];
    if (!filter_.window) return;
    const int alignment = depth_ == 1 ? lanes_ : 1;
    origin_ = filter_.window->source(first_column_, 0) / alignment * alignment;
    reach_ = filter_.window->source(first_column_ + length_ - 1, filter_.taps() - 1) + 1 - origin_;
    begin_ = clamp(-origin_, 0, reach_);
    end_ = clamp(filter_.place[0] - origin_, begin_, reach_);
  }

  void for_each_row(const std::function<void(Expr line, Expr row)>& visit) {
    code_.loop("line", height_, [&](Expr line) {
      visit(line, code_.let_index("row", first_row_ + line, element_count(rows_)));
    });
  }

  /// LLVM keeps a total in registers only if its width is a power of two. So a fixed `extent` ends with such
  /// a vector, which may repeat some elements.
  void in_vectors(Expr extent, int lanes, const Code::LoopBody& body) {
    const auto run = [&](Expr first, Expr count, int64_t width) {
      code_.vector_loop("i", count, static_cast<int>(width), [&](Expr i) { body(first + i); });
    };
    const auto fixed = extent.as_integer();
    if (!fixed) {
      const Expr wide = lanes > lanes_ ? max(extent, 0) / lanes * lanes : 0;
      run(0, wide, lanes);
      run(wide, extent - wide, lanes_);
    } else if (*fixed > 0) {
      const auto width = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min<int64_t>(*fixed, lanes)));
      const auto last = static_cast<int64_t>(std::bit_ceil<uint64_t>(*fixed % width));
      run(0, *fixed / width * width, width);
      if (*fixed % width > 0) run(*fixed - last, last, last);
    }
  }

  /// A few channels share their vectors with the next columns.
  void for_each_element(Expr columns, int lanes,
                        const std::function<void(Expr column, Expr channel)>& visit) {
    if (!has_many_channels_) {
      return in_vectors(columns * depth_, lanes, [&](Expr i) { visit(i / depth_, i % depth_); });
    }
    code_.loop("column", columns, [&](Expr column) {
      in_vectors(depth_, lanes, [&](Expr channel) { visit(column, channel); });
    });
  }

  /// A loop over taps is a chain of dependent steps, and wider vectors give the core more to overlap.
  [[nodiscard]] int lanes_for(const TapReduction& reduction) const {
    return reduction.unrolled(most_unrolled_taps).taps.empty() ? lanes_ : 4 * lanes_;
  }

  [[nodiscard]] Exprs point(Expr row, Expr column, Expr channel) const {
    const Exprs in_memory = concatenated(concatenated(unflatten(row, rows_), {first_column_ + column}),
                                         unflatten(channel, channels_));
    return permuted(in_memory, inverse_of(stage_.layout));
  }

  /// `expr` is in the terms of the root's definition.
  Expr lowered(Expr expr, const Exprs& indices) {
    Node part = stage_.root();
    part.definition = expr;
    return lowering_.compute(part, indices, {});
  }

  Expr evaluate(const TapReduction& reduction, const Exprs& indices) {
    const Expr whole = lowered(reduction.unrolled(most_unrolled_taps).to_expr(), indices);
    if (!whole.is(Op::reduce) || reduction.combiner == Op::add) return whole;
    // The usual loop would have each step wait until the total is tested for NaN.
    const TapReduction extreme = TapReduction::of(whole);
    const Expr total = code_.let("total", identity_of(extreme.combiner, whole.dtype()));
    Shape counts;
    for (const Expr tap : extreme.taps) counts.push_back(tap[0]);
    code_.loops("tap", counts, [&](const Exprs& taps) {
      code_.assign(total,
                   accumulated(extreme.combiner, total, substituting(extreme.taps, taps)(extreme.term)));
    });
    return total;
  }

  void finish(Expr row, Expr column, Expr channel, Expr result) {
    emit_epilogue(lowering_, stage_, point(row, column, channel), result);
  }

  void pad(Expr line) {
    const Expr nothing = identity_of(filter_.line.combiner, lines_.dtype);
    for (const auto& range : {std::pair(Expr(0), begin_), std::pair(end_, reach_)}) {
      code_.vector_loop("i", (range.second - range.first) * depth_, lanes_, [&](Expr i) {
        code_.store(lines_[line * pitch_ + range.first * depth_ + i], nothing);
      });
    }
  }

  void combine_rows(Expr line, Expr row) {
    const auto combine = [&](const TapReduction& taps) {
      for_each_element(end_ - begin_, lanes_for(taps), [&](Expr column, Expr channel) {
        TapReduction at_place = taps;
        at_place.term = substitute(taps.term, filter_.place, origin_ + begin_ + column);
        code_.store(lines_[line * pitch_ + (begin_ + column) * depth_ + channel],
                    evaluate(at_place, point(row, 0, channel)));
      });
    };
    // Only taps that are unrolled gain from being whole.
    const bool is_unrolled = lanes_for(filter_.line) == lanes_;
    code_.branch(
        is_unrolled ? lowered(filter_.is_whole, point(row, 0, 0)) : false, [&] { combine(filter_.line); },
        [&] { combine(filter_.clipped_line); });
  }

  void filter_directly(Expr line, Expr row) {
    const auto result = [&](Expr column, Expr channel) {
      const Expr pixel = lines_[line * pitch_ + (filter_.source - origin_) * depth_ + channel];
      finish(row, column, channel, evaluate(filter_.along(pixel), point(row, column, channel)));
    };
    for_each_element(length_, lanes_for(filter_.along(lines_[0])), result);
  }

  void filter_by_shuffles(Expr line, Expr row) {
    const Buffer picked = code_.buffer("picked", lines_.dtype, filter_.taps() * lanes_, Scope::local);
    for (int64_t start = 0; const Shuffle& shuffle : shuffles_) {
      const Expr first = lines_[line * pitch_ + shuffle.first - origin_];
      const Expr low = code_.let("low", vector_at(first, 0, shuffle.width));
      const Expr high = code_.let("high", vector_at(first, shuffle.width, shuffle.width));
      for (int64_t tap = 0; const Exprs& numbers : shuffle.numbers)
        code_.store(vector_at(picked[tap++ * lanes_], 0, lanes_), pick(low, high, numbers));
      code_.vector_loop("lane", min(length_ - start, lanes_), lanes_, [&](Expr lane) {
        const TapReduction sum = filter_.along(picked[filter_.tap * lanes_ + lane]).unrolled(INT64_MAX);
        finish(row, start + lane, 0, evaluate(sum, point(row, start + lane, 0)));
      });
      start += lanes_;
    }
  }

  void filter_transposed() {
    const Buffer columns = scratch("columns", pitch_ * lanes_);
    const Buffer filtered = scratch("filtered", result_pitch_ * lanes_);
    const Buffer results = scratch("results", lanes_ * result_pitch_);
    emit_transpose(
        code_, lanes_, lanes_, reach_ * depth_, [&](Expr line, Expr i) { return lines_[line * pitch_ + i]; },
        [&](Expr i, Expr line) { return columns[i * lanes_ + line]; });
    code_.loops("column", {length_, depth_}, [&](const Exprs& i) {
      code_.vector_loop("line", lanes_, lanes_, [&](Expr line) {
        const Expr pixel = columns[((filter_.source - origin_) * depth_ + i[1]) * lanes_ + line];
        code_.store(filtered[(i[0] * depth_ + i[1]) * lanes_ + line],
                    evaluate(filter_.along(pixel), point(0, i[0], i[1])));
      });
    });
    emit_transpose(
        code_, lanes_, length_ * depth_, lanes_,
        [&](Expr i, Expr line) { return filtered[i * lanes_ + line]; },
        [&](Expr line, Expr i) { return results[line * result_pitch_ + i]; });
    for_each_row([&](Expr line, Expr row) {
      for_each_element(length_, lanes_, [&](Expr column, Expr channel) {
        finish(row, column, channel, results[line * result_pitch_ + column * depth_ + channel]);
      });
    });
  }

  Lowering& lowering_;
  Code& code_;
  const Stage& stage_;
  const Separable filter_;
  const int lanes_ = lowering_.target.lanes;
  Shape rows_;
  Shape channels_;
  Expr depth_;  ///< the number of channels
  bool has_many_channels_ = false;
  Way way_ = Way::direct;
  std::vector<Shuffle> shuffles_;

  Buffer lines_;
  Expr pitch_;
  Expr result_pitch_;

  // The task's columns. Its lines hold `reach_` places from `origin_` on, and the input fills a part of
  // those.
  Expr first_column_;
  Expr length_;
  Expr origin_ = 0;
  Expr reach_;
  Expr begin_ = 0;
  Expr end_;
  // The rows that have a line now.
  Expr first_row_;
  Expr height_;
};

}  // namespace

bool emit_filter(Lowering& lowering, const Stage& stage) {
  auto separable = match_separable(lowering.graph, stage);
  if (!separable || (separable->window && skips_most(*separable->window))) return false;
  Filter filter(lowering, stage, std::move(*separable));
  if (!lowering.choices.flag("separated", filter.pays())) return false;
  filter.emit();
  return true;
}

}  // namespace ingot
