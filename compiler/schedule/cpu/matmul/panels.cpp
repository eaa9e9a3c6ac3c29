#include "compiler/schedule/cpu/matmul/panels.hpp"

#include <algorithm>

#include "compiler/support/error.hpp"
namespace ingot {
namespace {

/// `source` is [groups, depth..., columns].
template <class Element>
void write_panels(const StridedConstant& source, int64_t width, const ByteSink& sink) {
  const std::vector<int64_t> lines = source.offsets(1, source.sizes.size() - 1);  // where each k starts
  const int64_t columns = source.sizes.back();
  const int64_t stride = source.strides.back();
  std::vector<Element> panel(lines.size() * width);
  for (int64_t group = 0; group < source.sizes[0]; ++group) {
    for (int64_t first = 0; first < columns; first += width) {
      const Element* corner = source.tensor.elements<Element>().data() + source.start +
                              group * source.strides[0] + first * stride;
      const int64_t filled = std::min(width, columns - first);
      if (filled < width) std::ranges::fill(panel, Element{});
      for (size_t k = 0; k < lines.size(); ++k) {
        for (int64_t column = 0; column < filled; ++column) {
          panel[k * width + column] = corner[lines[k] + column * stride];
        }
      }
      sink(std::as_bytes(std::span(panel)));
    }
  }
}

/// Bytes, which a depthwise convolution multiplies as floats, are converted.
StridedConstant without_integers(StridedConstant source) {
  if (is_float(source.tensor.dtype())) return source;
  Tensor floats(DType::float32, source.tensor.shape());
  for (int64_t i = 0; i < floats.size(); ++i) floats.set_real(i, source.tensor.real_at(i));
  source.tensor = floats;
  return source;
}

Access source_of(const Lowering& lowering, const RightOperand& operand, const Exprs& i) {
  return behind_widening(lowering, operand.element(i.front(), part_of(i, 1, i.size() - 1), i.back()));
}

Shape full_shape(const RightOperand& operand) {
  return concatenated(concatenated({operand.groups}, operand.depth), {operand.columns});
}

std::optional<StridedConstant> constant_of(const Lowering& lowering, const RightOperand& operand) {
  return as_strided_constant(lowering, full_shape(operand),
                             [&](const Exprs& i) { return source_of(lowering, operand, i); });
}

/// The constant that holds the operand, if it already lies in panels of `width`, as a shared table does.
std::optional<ValueId> ready_panels(const Lowering& lowering, const RightOperand& operand, int64_t width) {
  const Exprs i = axis_counters(full_shape(operand));
  const Access access = source_of(lowering, operand, i);
  const ValueInfo& source = lowering.graph[access.value];
  const bool is_ready =
      source.constant && operand.groups == 1 && operand.depth.size() == 1 &&
      source.type.shape == Shape{ceil_div(operand.columns, width), operand.depth[0], width} &&
      access.indices == Exprs{i[2] / width, i[1], i[2] % width};
  return is_ready ? std::optional(access.value) : std::nullopt;
}

}  // namespace

std::optional<DType> constant_type(const Lowering& lowering, const RightOperand& operand) {
  const auto constant = constant_of(lowering, operand);
  return constant ? std::optional(constant->tensor.dtype()) : std::nullopt;
}

bool lies_in_panels(const Lowering& lowering, const RightOperand& operand, Tile tile) {
  return ready_panels(lowering, operand, tile.columns()).has_value();
}

Panels::Panels(Lowering& lowering, RightOperand operand, Tile tile, Expr most_panels)
    : lowering_(lowering), operand_(std::move(operand)), tile_(tile) {
  const int64_t width = tile.columns();
  if (const auto ready = ready_panels(lowering, operand_, width)) {
    const TensorType& type = lowering.graph[*ready].type;
    buffer_ = {lowering.read({*ready, {0, 0, 0}})->name, type.dtype, element_count(type.shape), Scope::input};
    return;
  }
  const auto constant = constant_of(lowering, operand_);
  const Expr panel_size = element_count(operand_.depth) * width;
  if (!constant) {
    buffer_ = lowering.code.buffer("panels", DType::float32, most_panels * panel_size, Scope::scratch);
    return;
  }
  const DType dtype = is_half(constant->tensor.dtype()) ? constant->tensor.dtype() : DType::float32;
  const auto write = is_half(dtype) ? write_panels<uint16_t> : write_panels<float>;
  const int64_t strip = strip_width(lowering.target, tile, estimate(operand_.columns));
  strips_ = width / strip;
  buffer_ = lowering.packed({fmt::format("panels of {} of {}", strip, constant->key()),
                             *(operand_.groups * per_group() * panel_size * size_of(dtype)).as_integer(),
                             [source = *constant, strip, write](const ByteSink& sink) {
                               write(without_integers(source), strip, sink);
                             }},
                            dtype);
}

PanelRun Panels::supply(Expr first, Expr count, Expr key) const {
  if (buffer_.scope == Scope::input) {
    const int64_t lines = estimate(element_count(operand_.depth));
    return {buffer_, operand_.depth, first, count, 1, (strips_ - 1) * lines, strips_, lines};
  }
  PanelRun staged{buffer_, operand_.depth, 0, count};
  Code& code = lowering_.code;
  const int64_t width = tile_.columns();
  const auto stage_line = [&](Expr slot, const Exprs& k) {
    const Expr group = operand_.groups == 1 ? 0 : (first + slot) / per_group();
    const Expr panel = first + slot - group * per_group();
    const Expr line = staged.line(slot, k) * width;
    code.branch(operand_.columns % width == 0 ? false : panel >= operand_.columns / width, [&] {
      code.vector_loop("c", width, tile_.lanes, [&](Expr column) { code.store(buffer_[line + column], 0); });
    });
    for_each_column(code, tile_, panel, operand_.columns, [&](Expr column) {
      code.store(buffer_[line + column],
                 cast(DType::float32, lowering_.read(operand_.element(group, k, panel * width + column))));
    });
  };
  code.unless_staged(key, [&] {
    code.loop("panel", count, [&](Expr slot) {
      code.loops("k", operand_.depth, [&](const Exprs& k) { stage_line(slot, k); });
    });
  });
  return staged;
}

}  // namespace ingot
