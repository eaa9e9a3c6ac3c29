#include "compiler/schedule/cpu/conv/winograd/inputs.hpp"

#include <algorithm>
#include <bit>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/conv/winograd/lines.hpp"

namespace ingot {

TransformedInputs::TransformedInputs(Lowering& lowering, const Node& conv, const WinogradProblem& problem,
                                     const Tiling& tiling, const WinogradBlocking& blocking, Expr tiles,
                                     const FilterProfile* profile)
    : lowering_(lowering),
      code_(lowering.code),
      conv_(conv),
      tiling_(tiling),
      dtype_(problem.kernel->factors),
      lanes_(static_cast<int>(blocking.tile.lanes * problem.kernel->factors_per_word())),
      channels_(problem.channels),
      part_depth_(round_up(channels_, problem.kernel->depth())),
      chunk_(blocking.chunk),
      gathers_parts_(blocking.gathers_parts),
      point_stride_(skewed(tiles * row_length_, dtype_)) {
  constexpr int64_t tile_bytes = 20 << 10;  // within the first-level cache
  const int64_t inputs = tiling.count(&TiledAxis::inputs);
  const auto fitting = static_cast<int64_t>(std::bit_floor<uint64_t>(tile_bytes / size_of(dtype_) / inputs));
  block_ = gathers_parts_     ? row_length_
           : axes_.size() > 1 ? std::min(std::max({fitting, chunk_, int64_t{2} * lanes_}), channels_)
                              : channels_;
  const int64_t chunks = chunk_ != 0 ? ceil_div(channels_, chunk_) * parts_ : 1;
  buffer_ = code_.buffer("inputs", dtype_, chunks * points_ * point_stride_, Scope::scratch);
  tile_ = code_.buffer("tile", dtype_, inputs * skewed(block_, dtype_), Scope::scratch);
  if (profile == nullptr) return;
  guard_.emplace(lowering, tiling, *profile);
  is_uneven_ = code_.buffer("uneven", DType::boolean, tiles, Scope::scratch);
}

Expr TransformedInputs::at(Expr chunk, Expr point, Expr tile, Expr k) const {
  return buffer_[(chunk * points_ + point) * point_stride_ + tile * row_length_ + k];
}

Expr TransformedInputs::in_tile(const Exprs& indices, Expr k) const {
  return tile_[flatten(indices, tiling_.shape(&TiledAxis::inputs)) * skewed(block_, dtype_) + k];
}

Expr TransformedInputs::is_inside(const Corner& corner, const Exprs& pixel) const {
  Expr inside = true;
  for (size_t axis = 0; axis < pixel.size(); ++axis) {
    const Expr source = tiling_.source(corner, axis, pixel[axis]);
    inside = inside && source >= 0 && source < tiling_.axes[axis].input_size;
  }
  return inside;
}

Expr TransformedInputs::read(const Corner& corner, const Exprs& pixel, Expr channel, bool is_whole) const {
  Exprs indices{corner.image, corner.first_channel + channel};
  for (size_t axis = 0; axis < pixel.size(); ++axis)
    indices.push_back(tiling_.source(corner, axis, pixel[axis]));
  const Expr inside = is_whole ? true : is_inside(corner, pixel);
  const Expr element = predicated(cast(dtype_, lowering_.read({conv_.inputs[0], indices})), inside);
  return element.is(Op::load) ? element : select(inside, element, cast(dtype_, padding_of(lowering_, conv_)));
}

Exprs TransformedInputs::pixel_of(const Exprs& part, Exprs indices) const {
  for (size_t axis = 0; axis < part.size(); ++axis)
    indices[axis] = tiling_.axes[axis].offset(part[axis], indices[axis]);
  return indices;
}

void TransformedInputs::fill(Expr tile, const Corner& corner) {
  if (guard_) guard_->begin_tile();
  if (gathers_parts_) {
    gather_parts(corner);
    transform_rest(0, row_length_, [&](const Exprs& point, Expr k) {
      return at(0, flatten(point, tiling_.shape(&TiledAxis::points)), tile, k);
    });
  } else {
    code_.loops("part", tiling_.shape(&TiledAxis::parts), [&](const Exprs& part) {
      code_.loop("block", ceil_div(channels_, block_),
                 [&](Expr block) { transform_part(tile, corner, part, {channels_, block_, block}); });
    });
  }
  if (guard_) code_.store(is_uneven_[tile], guard_->is_uneven(corner));
}

/// The pass along the first axis reads the input, and has the guard measure it.
void TransformedInputs::transform_part(Expr tile, const Corner& corner, const Exprs& part,
                                       const Piece& channels) {
  const Expr part_number = flatten(part, tiling_.shape(&TiledAxis::parts));
  const Place result = [&](const Exprs& indices, Expr c) {
    const Expr point = flatten(indices, tiling_.shape(&TiledAxis::points));
    const Expr channel = channels.start() + c;
    return chunk_ != 0 ? at(channel / chunk_ * parts_ + part_number, point, tile, channel % chunk_)
                       : at(0, point, tile, part_number * part_depth_ + channel);
  };
  const WinogradTransform& transform = *tiling_.axes[axes_.front()].transform;
  for_each_line(code_, tiling_.shape(&TiledAxis::inputs), axes_.front(), [&](const Line& line) {
    std::vector<Exprs> pixels(transform.inputs());
    for (int64_t i = 0; i < transform.inputs(); ++i) pixels[i] = pixel_of(part, line(i));
    const auto transform_line = [&](bool is_whole) {
      code_.vector_loop("c", channels.length(), lanes_, [&](Expr c) {
        const Expr channel = channels.start() + c;
        const Exprs inputs = values_of(code_, transform.inputs(),
                                       [&](int64_t i) { return read(corner, pixels[i], channel, is_whole); });
        if (guard_) guard_->measure_line(channel, inputs);
        for (int64_t i = 0; const Expr value : transform.of_input(inputs)) {
          const Exprs point = line(i++);
          code_.store(axes_.size() == 1 ? result(point, c) : in_tile(point, c), value);
        }
      });
    };
    if (guard_) guard_->begin_line(pixels);
    code_.branch(
        is_inside(corner, pixels.front()) && is_inside(corner, pixels.back()), [&] { transform_line(true); },
        [&] { transform_line(false); });
    if (guard_) guard_->end_line();
  });
  transform_rest(1, channels.length(), result);
}

/// An image has too few channels to fill a vector. So its patch is read along the rows, and then dealt out to
/// the parts, which are transformed side by side.
void TransformedInputs::gather_parts(const Corner& corner) {
  const Shape patch = tiling_.shape(&TiledAxis::patch);
  const Shape parts = tiling_.shape(&TiledAxis::parts);
  const Buffer planes = code_.buffer("planes", dtype_, element_count(patch) * channels_, Scope::scratch);
  const auto in_planes = [&](const Exprs& pixel, Expr channel) {
    return planes[channel * element_count(patch) + flatten(pixel, patch)];
  };
  const auto copy_patch = [&](bool is_whole) {
    code_.loops("i", concatenated({channels_}, part_of(patch, 0, patch.size() - 1)), [&](const Exprs& i) {
      code_.vector_loop("x", patch.back(), lanes_, [&](Expr x) {
        const Exprs pixel = concatenated(part_of(i, 1), {x});
        const Expr value = code_.let("d", read(corner, pixel, i[0], is_whole));
        code_.store(in_planes(pixel, i[0]), value);
        guard_->measure_pixel(pixel, i[0], value);
      });
    });
  };
  code_.branch(
      is_inside(corner, Exprs(patch.size(), 0)) &&
          is_inside(corner, tiling_.shape([](const TiledAxis& axis) { return axis.patch() - 1; })),
      [&] { copy_patch(true); }, [&] { copy_patch(false); });
  code_.loops("i", tiling_.shape(&TiledAxis::inputs), [&](const Exprs& i) {
    for (int64_t k = 0; k < row_length_; ++k)
      code_.store(in_tile(i, k), in_planes(pixel_of(unflatten(k / channels_, parts), i), k % channels_));
  });
}

void TransformedInputs::transform_rest(size_t first, Expr count, const Place& result) {
  Shape extents = tiling_.shape(&TiledAxis::inputs);
  for (size_t pass = 0; pass < axes_.size(); ++pass) {
    const WinogradTransform& transform = *tiling_.axes[axes_[pass]].transform;
    extents[axes_[pass]] = transform.points();
    if (pass < first) continue;
    for_each_line(code_, extents, axes_[pass], [&](const Line& line) {
      code_.vector_loop("c", count, lanes_, [&](Expr k) {
        const Exprs inputs =
            values_of(code_, transform.inputs(), [&](int64_t i) { return in_tile(line(i), k); });
        for (int64_t i = 0; const Expr value : transform.of_input(inputs)) {
          const Exprs point = line(i++);
          code_.store(pass + 1 == axes_.size() ? result(point, k) : in_tile(point, k), value);
        }
      });
    });
  }
}

}  // namespace ingot
