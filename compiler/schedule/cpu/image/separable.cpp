#include "compiler/schedule/cpu/image/separable.hpp"

#include <algorithm>
#include <ranges>
#include <string>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/nn/pooling.hpp"

namespace ingot {
namespace {

bool depends_on_any(Expr expr, const Exprs& counters) {
  return std::ranges::any_of(counters, [&](Expr one) { return one != 0 && depends_on(expr, one); });
}

/// Of a product that is multiplied from left to right.
Exprs factors_of(Expr term) {
  return term.is(Op::mul) ? concatenated(factors_of(term[0]), {term[1]}) : Exprs{term};
}

/// `position` and `tap` are counters, or 0.
std::optional<WindowAxis> window_of(Expr source, Expr position, Expr tap) {
  const auto step = [&](Expr counter) {
    const auto affine = counter == 0 ? Affine{source, 1} : affine_in(source, counter);
    if (affine) source = affine->base;
    return affine ? affine->stride.as_integer().value_or(0) : 0;
  };
  const WindowAxis window{tap == 0 ? 1 : tap[0], step(position), step(tap), -source};
  const bool slides = window.stride > 0 && window.dilation > 0 && is_size_formula(source);
  return slides ? std::optional(window) : std::nullopt;
}

/// Whether a single tap picks elements by a table, as in a resizing to the nearest.
bool is_tabulated(Expr source, Expr position) {
  return source.is(Op::cast) && source[0].is(Op::element) && source[0]->operands == Exprs{position};
}

/// The one of `taps` that `index` follows, or 0.
Expr tap_of(Expr index, const Exprs& taps) {
  const auto found = std::ranges::find_if(taps, [&](Expr tap) { return depends_on(index, tap); });
  return found == taps.end() ? 0 : *found;
}

/// Leaves the taps in the padding out of the clipped line, whose term is `read`. Gives whether that worked.
bool clip(Separable& filter, Expr read, const Shape& image, const Exprs& positions) {
  Exprs indices = read->operands;
  Exprs& taps = filter.clipped_line.taps;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (is_within({indices[axis]}, {image[axis]}) == true) continue;
    const Expr tap = tap_of(indices[axis], taps);
    const auto window = window_of(indices[axis], positions[axis], tap);
    const auto follows_tap = [&](Expr index) { return depends_on_any(index, {tap}); };
    if (!window || std::ranges::count_if(indices, follows_tap) > 1) return false;
    const Expr first = taps_before(*window, positions[axis], 0);
    const Expr count = taps_before(*window, positions[axis], image[axis]) - first;
    filter.is_whole = filter.is_whole && eq(count, window->size);
    std::erase(taps, tap);
    taps.push_back(counter("inside." + std::to_string(axis), count));
    indices[axis] = window->source(positions[axis], first + taps.back());
  }
  filter.clipped_line.term = cast(filter.line.term.dtype(), rebuild(read, indices));
  return true;
}

}  // namespace

TapReduction Separable::along(Expr pixel) const {
  return {line.combiner, tap == 0 ? Exprs{} : Exprs{tap}, weight == 1 ? pixel : pixel * weight};
}

std::optional<Separable> match_separable(const Graph& graph, const Stage& stage) {
  const Node& node = stage.root();
  if (!node.is<primitive::Formula>() || !stage.reduced.empty() || node.definition->contains(Op::check))
    return std::nullopt;
  const TapReduction whole = TapReduction::of(node.definition);
  if (whole.term->contains(Op::reduce) || !is_size_formula(whole.length())) return std::nullopt;

  const bool is_padded = whole.term.is(Op::when);
  const Exprs factors = factors_of(is_padded ? whole.term[1] : whole.term);
  const Expr read = factors[0].is(Op::cast) ? factors[0][0] : factors[0];
  if (!read.is(Op::element) || read->operands.size() != stage.domain.size()) return std::nullopt;
  if (factors.size() > 1 && (is_padded || whole.combiner != Op::add)) return std::nullopt;
  const Shape& image = graph.shape(node.inputs[read->payload.integer]);
  const Expr nothing = identity_of(whole.combiner, whole.term.dtype());
  if (is_padded && (whole.term[0] != is_within(read->operands, image) || whole.term[2] != nothing))
    return std::nullopt;

  const Exprs positions = axis_counters(stage.domain);
  const auto inwards = std::views::reverse(stage.layout);
  const auto changed = std::ranges::find_if(inwards, [&](int64_t axis) {
    return read[axis] != positions[axis] || image[axis] != stage.domain[axis];
  });
  if (changed == inwards.end()) return std::nullopt;
  Separable result{*changed, counter("place", image[*changed]), {whole.combiner}};
  result.source = read[result.axis];
  result.is_padded = is_padded;
  result.tap = tap_of(result.source, whole.taps);
  result.line.taps = whole.taps;
  std::erase(result.line.taps, result.tap);
  const Expr position = positions[result.axis];
  result.window = window_of(result.source, position, result.tap);
  if (is_padded && !result.window) return std::nullopt;
  if (whole.taps.empty() && !is_tabulated(result.source, position)) return std::nullopt;

  const Exprs own{position, result.tap};
  Expr other_weights = 1;
  for (const Expr factor : part_of(factors, 1)) {
    Expr& weight = depends_on_any(factor, own) ? result.weight : other_weights;
    weight = weight * factor;
  }
  const Expr at_place = rebuild(read, with_entry(read->operands, result.axis, result.place));
  const Expr pixel = cast(nothing.dtype(), at_place);
  result.line.term = other_weights == 1 ? pixel : pixel * other_weights;
  result.clipped_line = result.line;
  if (is_padded && !clip(result, at_place, image, positions)) return std::nullopt;

  const Exprs others = concatenated(with_entry(positions, result.axis, 0), result.line.taps);
  const bool is_separable = !depends_on_any(result.line.term, own) &&
                            !depends_on_any(result.source, others) && !depends_on_any(result.weight, others);
  return is_separable ? std::optional(result) : std::nullopt;
}

}  // namespace ingot
