#include "compiler/schedule/cpu/conv/band.hpp"

#include <algorithm>

namespace ingot {
namespace {

bool is_better_unfolded(const WindowAxis& axis, Expr positions) {
  constexpr int64_t few_positions = 16;  // for a free size: unfolding never takes more than the taps' work
  const int64_t count = positions.as_integer().value_or(few_positions);
  return is_sparse(axis) && estimate(covered_by(axis, count)) > 2 * count * estimate(axis.size);
}

}  // namespace

Expr covered_by(const WindowAxis& axis, Expr positions) {
  return max((positions - 1) * axis.stride + axis.span(), 0);
}

bool has_padding(const Graph& graph, const Node& conv) {
  for (size_t axis = 2; const WindowAxis& along : conv.as<primitive::Conv>()->window) {
    const Expr fits = covered_by(along, along.positions) <= graph.shape(conv.inputs[0])[axis++];
    if (along.pad_before != 0 || fits != true) return true;
  }
  return false;
}

bool has_planar_input(const Graph& graph, const Node& conv) {
  const ValueInfo& input = graph[conv.inputs[0]];
  return innermost_axis(input.type.shape, input.layout).value_or(1) != 1;
}

Expr padding_of(Lowering& lowering, const Node& conv) {
  if (conv.inputs.size() > 2) return lowering.read({conv.inputs[2], {}});
  return cast(lowering.graph[conv.inputs[0]].type.dtype, 0);
}

Band::Band(Lowering& lowering, const Node& conv, const Box& box, Expr channels, bool is_planar, DType dtype,
           int64_t slack)
    : lowering_(lowering),
      input_(conv.inputs[0]),
      window_(conv.as<primitive::Conv>()->window),
      channels_(channels),
      reads_planes_(has_planar_input(lowering.graph, conv)),
      is_planar_(is_planar),
      padding_(staged_as(dtype, padding_of(lowering, conv))) {
  for (size_t axis = 0; axis < window_.size(); ++axis) {
    const Expr positions = box[axis].size;
    start_.push_back(box[axis].start());
    lengths_.push_back(box[axis].length());
    is_unfolded_.push_back(is_better_unfolded(window_[axis], positions));
    extents_.push_back(extent_for(axis, positions));
  }
  is_planar_ = is_planar_ && !has_unfolded_axis();
  buffer_ = lowering.code.buffer("band", dtype, element_count(extents_) * channels + slack, Scope::scratch);
}

void Band::move_to(Expr first, Expr rows) {
  start_[0] = first;
  lengths_[0] = rows;
}

bool Band::has_unfolded_axis() const { return std::ranges::count(is_unfolded_, true) > 0; }

Expr Band::extent_for(size_t axis, Expr positions) const {
  return is_unfolded_[axis] ? positions * window_[axis].size : covered_by(window_[axis], positions);
}

Expr Band::at(Expr channel, const Exprs& coordinates) const {
  const Expr pixel = flatten(coordinates, extents_);
  return buffer_[is_planar_ ? channel * element_count(extents_) + pixel : pixel * channels_ + channel];
}

Expr Band::under(Expr channel, const Exprs& position, const Exprs& tap) const {
  Exprs coordinates;
  for (size_t axis = 0; axis < window_.size(); ++axis) {
    const WindowAxis& along = window_[axis];
    coordinates.push_back(is_unfolded_[axis] ? position[axis] * along.size + tap[axis]
                                             : position[axis] * along.stride + tap[axis] * along.dilation);
  }
  return at(channel, coordinates);
}

Exprs Band::corner() const {
  Exprs corner;
  for (size_t axis = 0; axis < window_.size(); ++axis)
    corner.push_back(window_[axis].source(start_[axis], 0));
  return corner;
}

Expr Band::height() const { return extent_for(0, lengths_[0]); }

Expr Band::reaches(const Exprs& pixel) const {
  Expr reached = true;
  for (size_t axis = 1; axis < window_.size(); ++axis) {
    const Expr coordinate = pixel[axis] + window_[axis].pad_before;
    reached = reached && coordinate >= 0 && coordinate < extents_[axis];
  }
  return reached;
}

Shape Band::filled_extents() const {
  Shape extents;
  for (size_t axis = 0; axis < window_.size(); ++axis) extents.push_back(extent_for(axis, lengths_[axis]));
  return extents;
}

Exprs Band::in_input(const Exprs& coordinates) const {
  Exprs source = part_of(corner(), 0, coordinates.size());
  for (size_t axis = 0; axis < source.size(); ++axis) {
    const WindowAxis& along = window_[axis];
    const Expr at = coordinates[axis];
    source[axis] =
        source[axis] +
        (is_unfolded_[axis] ? at / along.size * along.stride + at % along.size * along.dilation : at);
  }
  return source;
}

Expr Band::is_inside(const Exprs& coordinates) const {
  const Exprs source = in_input(coordinates);
  Expr inside = true;
  for (size_t axis = 0; axis < source.size(); ++axis) {
    inside = inside && source[axis] >= 0 && source[axis] < lowering_.graph.shape(input_)[axis + 2];
  }
  return inside;
}

std::pair<Expr, Expr> Band::span_inside() const {
  const Expr length = filled_extents().back();
  const Expr begin = clamp(-corner().back(), 0, length);
  return {begin, clamp(lowering_.graph.shape(input_).back() - corner().back(), begin, length)};
}

Expr Band::read(Expr image, Expr channel, const Exprs& coordinates) const {
  return staged_as(buffer_.dtype,
                   lowering_.read({input_, concatenated({image, channel}, in_input(coordinates))}));
}

void Band::fill_inside(Expr image, Expr first, Expr count) const {
  Code& code = lowering_.code;
  const int lanes = lowering_.target.lanes;
  const Shape extents = filled_extents();
  const auto [begin, end] = span_inside();
  code.loops("i", part_of(extents, 0, extents.size() - 1), [&](const Exprs& line) {
    const auto copy = [&](Expr channel, Expr i) {
      const Exprs coordinates = concatenated(line, {begin + i});
      code.store(at(channel, coordinates), read(image, first + channel, coordinates));
    };
    code.branch(is_inside(line), [&] {
      // Vectors that run along the input's rows need no masks, which few CPUs have for bytes.
      if (reads_planes_ && is_integer(lowering_.graph[input_].type.dtype)) {
        code.loop("c", count,
                  [&](Expr c) { code.vector_loop("i", end - begin, lanes, [&](Expr i) { copy(c, i); }); });
      } else {
        code.loop("i", end - begin,
                  [&](Expr i) { code.vector_loop("c", count, 2 * lanes, [&](Expr c) { copy(c, i); }); });
      }
    });
  });
}

void Band::fill_planes(Expr image, Expr first, Expr count) const {
  Code& code = lowering_.code;
  const int lanes = lowering_.target.lanes;
  const Shape extents = filled_extents();
  const auto [begin, end] = span_inside();
  code.loops("i", concatenated({count}, part_of(extents, 0, extents.size() - 1)), [&](const Exprs& outer) {
    const Exprs line = part_of(outer, 1);
    const auto write = [&](Expr from, Expr to, const std::function<Expr(const Exprs&)>& element) {
      code.vector_loop("i", to - from, lanes, [&](Expr i) {
        const Exprs coordinates = concatenated(line, {from + i});
        code.store(at(outer[0], coordinates), element(coordinates));
      });
    };
    const auto padding = [&](const Exprs&) { return padding_; };
    code.branch(
        is_inside(line),
        [&] {
          write(0, begin, padding);
          write(begin, end,
                [&](const Exprs& coordinates) { return read(image, first + outer[0], coordinates); });
          write(end, extents.back(), padding);
        },
        [&] { write(0, extents.back(), padding); });
  });
}

void Band::fill(Expr image, Expr first, Expr count) const {
  if (has_unfolded_axis()) return fill_unfolded(image, first, count);
  if (is_planar_) return fill_planes(image, first, count);
  clear_padding();
  fill_inside(image, first, count);
}

void Band::fill_unfolded(Expr image, Expr first, Expr count) const {
  Code& code = lowering_.code;
  const int lanes = lowering_.target.lanes;
  const Shape extents = filled_extents();
  code.loops("i", extents, [&](const Exprs& coordinates) {
    code.branch(
        is_inside(coordinates),
        [&] {
          code.vector_loop("c", count, 2 * lanes, [&](Expr c) {
            code.store(at(c, coordinates), read(image, first + c, coordinates));
          });
        },
        [&] {
          code.vector_loop("c", channels_, 2 * lanes,
                           [&](Expr c) { code.store(at(c, coordinates), padding_); });
        });
  });
}

void Band::clear_padding() const {
  Code& code = lowering_.code;
  const Shape extents = filled_extents();
  const Expr length = extents.back();
  const auto [begin, end] = span_inside();
  code.loops("i", part_of(extents, 0, extents.size() - 1), [&](const Exprs& line) {
    const auto clear = [&](Expr from, Expr to) {
      code.vector_loop("c", (to - from) * channels_, 2 * lowering_.target.lanes,
                       [&](Expr offset) { code.store(at(offset, concatenated(line, {from})), padding_); });
    };
    clear(0, select(is_inside(line), begin, end));
    clear(end, length);
  });
}

}  // namespace ingot
