#include "compiler/schedule/gpu/factor.hpp"

#include <algorithm>
#include <type_traits>

#include "compiler/schedule/lowering/strided_constant.hpp"
#include "compiler/support/error.hpp"

namespace ingot::gpu {
namespace {

bool fits_float16(float value) { return from_float16(to_float16(value)) == value; }

bool holds_float16(Expr value) {
  if (value.is(Op::select)) return holds_float16(value[1]) && holds_float16(value[2]);
  if (value.is(Op::constant)) return fits_float16(static_cast<float>(value->payload.real()));
  return value.is(Op::cast) && value[0].dtype() == DType::float16;
}

Exprs probes(const std::string& name, const Shape& shape) {
  Exprs indices;
  for (const Expr size : shape) indices.push_back(counter(fmt::format("{}.{}", name, indices.size()), size));
  return indices;
}

Expr probed_element(const Factor& factor) {
  return factor.element(size_named("probe"), probes("line", factor.lines), probes("k", factor.depth));
}

/// How far apart in memory the first two elements along `axis` are, if all else is typical. 0 if there's no
/// telling.
int64_t distance_along(Expr offset, Expr axis) {
  const auto at = [&](int64_t position) {
    return Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
      if (part.is(Op::counter)) return part == axis ? position : 0;
      return part.is(Op::size) ? std::optional<Expr>(estimate(part)) : std::nullopt;
    })(offset);
  };
  return axis[0] == 1 ? 0 : std::abs((at(1) - at(0)).as_integer().value_or(0));
}

/// The constant's axes from `first_depth_axis` on, line by line, each filled up to `length` with zeros.
template <class Source, class Convert>
void write_lines(const StridedConstant& source, size_t first_depth_axis, int64_t length, Convert convert,
                 const ByteSink& sink) {
  const Source* elements = source.tensor.elements<Source>().data() + source.start;
  const std::vector<int64_t> along = source.offsets(first_depth_axis, source.sizes.size());
  const std::vector<int64_t> starts = source.offsets(0, first_depth_axis);
  // Several lines at a time, since it may be the lines that are neighbours in the source.
  constexpr size_t most_lines = 32;
  std::vector<std::decay_t<std::invoke_result_t<Convert, Source>>> lines(most_lines * length);
  for (size_t first = 0; first < starts.size(); first += most_lines) {
    const size_t count = std::min(most_lines, starts.size() - first);
    for (size_t k = 0; k < along.size(); ++k) {
      for (size_t line = 0; line < count; ++line)
        lines[line * length + k] = convert(elements[starts[first + line] + along[k]]);
    }
    sink(std::as_bytes(std::span(lines).first(count * length)));
  }
}

Factor packed_factor(Lowering& lowering, const StridedConstant& source, Expr count, const Shape& lines,
                     Expr depth) {
  DType dtype = source.tensor.dtype();
  if (is_float(dtype) && std::ranges::all_of(source.tensor.elements<float>(), fits_float16))
    dtype = DType::float16;
  const int64_t length = *round_up(depth, 16 / size_of(dtype)).as_integer();
  const Shape shape = concatenated(concatenated({count}, lines), {length});
  const auto write = [=, first_depth_axis = shape.size() - 1](const ByteSink& sink) {
    if (dtype == DType::int8)
      return write_lines<int8_t>(source, first_depth_axis, length, std::identity(), sink);
    if (dtype == DType::uint8)
      return write_lines<uint8_t>(source, first_depth_axis, length, std::identity(), sink);
    if (dtype == DType::float16)
      return write_lines<float>(source, first_depth_axis, length, to_float16, sink);
    write_lines<float>(source, first_depth_axis, length, std::identity(), sink);
  };
  const Buffer packed = lowering.packed({fmt::format("lines of {} of {}", length, source.key()),
                                         *(element_count(shape) * size_of(dtype)).as_integer(), write},
                                        dtype);
  return {lines, {length}, [=](Expr matrix, const Exprs& line, const Exprs& k) {
            return cast(is_float(dtype) ? DType::float32 : dtype,
                        packed[flatten(concatenated(concatenated({matrix}, line), k), shape)]);
          }};
}

}  // namespace

DType Factor::dtype() const {
  const Expr value = probed_element(*this);
  return is_float(value.dtype()) && holds_float16(value) ? DType::float16 : value.dtype();
}

bool Factor::runs_along_depth() const {
  bool has_close_lines = false;
  bool has_close_depth = false;
  for_each(Op::load, probed_element(*this), [&](Expr load) {
    const int64_t between_lines = distance_along(load[0], probes("line", lines).back());
    const int64_t in_depth = distance_along(load[0], probes("k", depth).back());
    has_close_lines = has_close_lines || (between_lines != 0 && between_lines < in_depth);
    has_close_depth = has_close_depth || (in_depth != 0 && in_depth < between_lines);
  });
  return has_close_depth || !has_close_lines;
}

bool Factor::is_copied_as(DType type) const {
  const int64_t per_word = 4 / size_of(type);
  const bool has_words = per_word == 1 || (runs_along_depth() && depth.back() % per_word == 0);
  return has_words && cast(is_float(type) ? type : dtype(), probed_element(*this)).is(Op::load);
}

Factor factor_of(Lowering& lowering, Expr count, const Shape& lines, const Shape& depth,
                 const FactorAccess& access) {
  const Shape shape = concatenated(concatenated({count}, lines), depth);
  const auto constant = as_strided_constant(lowering, shape, [&](const Exprs& i) {
    return access(i[0], part_of(i, 1, 1 + lines.size()), part_of(i, 1 + lines.size()));
  });
  if (constant &&
      estimate(element_count(shape)) <= constant->tensor.size()) {  // packing would spell out a broadcast
    return packed_factor(lowering, *constant, count, lines, element_count(depth));
  }
  return {lines, depth, [&lowering, access](Expr matrix, const Exprs& line, const Exprs& k) {
            return lowering.read(access(matrix, line, k));
          }};
}

Factor left_factor(Lowering& lowering, const Matrices& matrices) {
  return factor_of(lowering, matrices.count, {matrices.rows}, {matrices.depth},
                   [&matrices](Expr matrix, const Exprs& row, const Exprs& k) {
                     return matrices.factor(0, matrices.point(matrix, row[0], 0), k[0]);
                   });
}

Factor right_factor(Lowering& lowering, const Matrices& matrices) {
  return factor_of(lowering, matrices.count, {matrices.columns}, {matrices.depth},
                   [&matrices](Expr matrix, const Exprs& column, const Exprs& k) {
                     return matrices.factor(1, matrices.point(matrix, 0, column[0]), k[0]);
                   });
}

Expr under_window(Lowering& lowering, const Node& conv, const Exprs& pixel, Expr channel, const Exprs& tap) {
  const Window& window = conv.as<primitive::Conv>()->window;
  const Shape& input = lowering.graph.shape(conv.inputs[0]);
  Exprs indices{pixel[0], channel};
  Expr is_inside = true;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const Expr source = indices.emplace_back(window[axis].source(pixel[axis + 1], tap[axis]));
    is_inside = is_inside && source >= 0 && source < input[axis + 2];
  }
  const Expr element = predicated(lowering.read({conv.inputs[0], indices}), is_inside);
  if (conv.inputs.size() > 2) return select(is_inside, element, lowering.read({conv.inputs[2], {}}));
  const bool is_masked =
      element.is(Op::load) || (element.is(Op::cast) && element[0].is(Op::load));  // so zero
  return is_masked ? element : select(is_inside, element, 0);
}

}  // namespace ingot::gpu
