#include "compiler/schedule/gpu/factor.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"
#include "compiler/schedule/lowering/strided_constant.hpp"
#include "compiler/support/error.hpp"
#include "compiler/target/gpu_cost_model.hpp"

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

constexpr uint32_t half_of_tf32_step = 0x1000;
constexpr uint32_t tf32_bits = 0xFFFFE000;

/// As `rounded_to_tf32`.
float to_tf32(float value) {
  if (std::isnan(value)) return std::numeric_limits<float>::quiet_NaN();
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + half_of_tf32_step) & tf32_bits);
}

/// The constant's axes from `first_inner_axis` on, run by run, each filled up to `length` with zeros.
template <class Source, class Convert>
void write_runs(const StridedConstant& source, size_t first_inner_axis, int64_t length, Convert convert,
                const ByteSink& sink) {
  const Source* elements = source.tensor.elements<Source>().data() + source.start;
  const std::vector<int64_t> along = source.offsets(first_inner_axis, source.sizes.size());
  const std::vector<int64_t> starts = source.offsets(0, first_inner_axis);
  // Several at a time, since it may be the runs that are neighbours in the source.
  constexpr size_t most_runs = 32;
  std::vector<std::decay_t<std::invoke_result_t<Convert, Source>>> runs(most_runs * length);
  for (size_t first = 0; first < starts.size(); first += most_runs) {
    const size_t count = std::min(most_runs, starts.size() - first);
    for (size_t i = 0; i < along.size(); ++i) {
      for (size_t run = 0; run < count; ++run)
        runs[run * length + i] = convert(elements[starts[first + run] + along[i]]);
    }
    sink(std::as_bytes(std::span(runs).first(count * length)));
  }
}

struct Packing {
  DType dtype = DType::float32;
  bool runs_along_depth = true;
  bool is_tf32 = false;
};

/// Whether the model also looks these lines up in a table, as one with a tied embedding does. Only the first
/// is compared, since a mistake costs no more than some speed.
bool is_also_table(const Graph& graph, const StridedConstant& source) {
  constexpr int64_t most_small_elements = 1 << 16;
  if (source.sizes.size() != 3 || source.tensor.size() <= most_small_elements) return false;
  std::vector<float> first_line;
  for (const int64_t offset : source.offsets(2, 3))
    first_line.push_back(source.tensor.elements<float>()[source.start + offset]);
  for (size_t value = 0; value < graph.values.size(); ++value) {
    const std::optional<Tensor>& table = graph.values[value].constant;
    if (table && table->dtype() == DType::float32 &&
        table->shape() == std::vector{source.sizes[1], source.sizes[2]} &&
        std::ranges::equal(table->elements<float>().first(first_line.size()), first_line) &&
        weight_uses(graph)[value].by_lookup)
      return true;
  }
  return false;
}

Packing packing_of(const Lowering& lowering, const StridedConstant& source, std::optional<DType> partner) {
  const Tensor& constant = source.tensor;
  if (!is_float(constant.dtype())) return {constant.dtype()};
  const DType dtype =
      std::ranges::all_of(constant.elements<float>(), fits_float16) ? DType::float16 : DType::float32;
  // Packed as the table lies, it is stored once for both.
  if (!partner || (dtype == DType::float32 && is_also_table(lowering.graph, source))) return {dtype};
  const bool is_on_tensor_cores = choose_unit(*lowering.target.gpu, *partner, dtype).is_on_tensor_cores();
  return {dtype, is_on_tensor_cores, is_on_tensor_cores && dtype == DType::float32};
}

/// `source` has the axes of the matrices, of the lines and of the depth.
Factor packed_factor(Lowering& lowering, StridedConstant source, Expr count, Shape lines, Expr depth,
                     Packing packing) {
  const DType dtype = packing.dtype;
  Expr& run = packing.runs_along_depth ? depth : lines.back();
  run = round_up(run, 16 / size_of(dtype));
  size_t first_inner_axis = 1 + lines.size();
  if (!packing.runs_along_depth) {
    for (auto* axes : {&source.sizes, &source.strides})
      std::rotate(axes->begin() + 1, axes->begin() + 1 + std::ssize(lines), axes->end());
    first_inner_axis = source.sizes.size() - 1;
  }
  const int64_t length = *run.as_integer();
  const auto write = [=](const ByteSink& sink) {
    if (dtype == DType::int8)
      return write_runs<int8_t>(source, first_inner_axis, length, std::identity(), sink);
    if (dtype == DType::uint8)
      return write_runs<uint8_t>(source, first_inner_axis, length, std::identity(), sink);
    if (dtype == DType::float16) return write_runs<float>(source, first_inner_axis, length, to_float16, sink);
    if (packing.is_tf32) return write_runs<float>(source, first_inner_axis, length, to_tf32, sink);
    write_runs<float>(source, first_inner_axis, length, std::identity(), sink);
  };
  const std::string key =
      fmt::format("{} runs of {} from axis {} of {}", packing.is_tf32 ? "tf32" : name_of(dtype), length,
                  first_inner_axis, source.key());
  const Buffer packed = lowering.packed(
      {key, *(count * element_count(lines) * depth * size_of(dtype)).as_integer(), write}, dtype);
  const auto element = [=](Expr matrix, const Exprs& line, const Exprs& k) {
    const Expr number = flatten(line, lines);
    const Expr within =
        packing.runs_along_depth ? number * depth + k[0] : k[0] * element_count(lines) + number;
    return cast(is_float(dtype) ? DType::float32 : dtype,
                packed[matrix * element_count(lines) * depth + within]);
  };
  return {lines, {depth}, element, packing.is_tf32};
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

bool Factor::is_stored_as(DType type, int lanes) const {
  Expr value = cast(type, probed_element(*this));
  if (!value.is(Op::load) || lanes == 1) return value.is(Op::load);
  const Expr axis = runs_along_depth() ? probes("k", depth).back() : probes("line", lines).back();
  const Expr lane = counter("lane", lanes);
  value = substitute(value, axis, counter("vector", axis[0] / lanes) * lanes + lane);
  const auto offset = affine_in(value[0], lane);
  return offset && offset->stride == 1 && offset->base % lanes == 0 && !depends_on(value[1], lane);
}

Factor factor_of(Lowering& lowering, Expr count, const Shape& lines, const Shape& depth,
                 const FactorAccess& access, std::optional<DType> partner) {
  const Shape shape = concatenated(concatenated({count}, lines), depth);
  const auto constant = as_strided_constant(lowering, shape, [&](const Exprs& i) {
    return access(i[0], part_of(i, 1, 1 + lines.size()), part_of(i, 1 + lines.size()));
  });
  if (constant &&
      estimate(element_count(shape)) <= constant->tensor.size()) {  // packing would spell out a broadcast
    return packed_factor(lowering, *constant, count, lines, element_count(depth),
                         packing_of(lowering, *constant, partner));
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

Factor right_factor(Lowering& lowering, const Matrices& matrices, std::optional<DType> partner) {
  return factor_of(
      lowering, matrices.count, {matrices.columns}, {matrices.depth},
      [&matrices](Expr matrix, const Exprs& column, const Exprs& k) {
        return matrices.factor(1, matrices.point(matrix, 0, column[0]), k[0]);
      },
      partner);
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

Expr rounded_to_tf32(Expr value) {
  const Expr rounded = (bitcast(DType::uint32, value) + half_of_tf32_step) & tf32_bits;
  return select(eq(value, value), bitcast(DType::float32, rounded), std::numeric_limits<float>::quiet_NaN());
}

}  // namespace ingot::gpu
