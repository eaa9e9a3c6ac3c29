#include "compiler/schedule/cpu/matmul/panels.hpp"

#include <algorithm>

#include "compiler/schedule/cpu/matmul/transposed.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

template <class Element>
void write_panels(const StridedConstant& source, int64_t width, const ByteSink& sink) {
  const ConstantPanels panels(source, width);
  for (int64_t number = 0; number < panels.count(); ++number) {
    const std::vector<Element> panel = panels.panel<Element>(number);
    sink(std::as_bytes(std::span(panel)));
  }
}

Access source_of(const Lowering& lowering, const RightOperand& operand, const Exprs& i) {
  return behind_widening(lowering, operand.element(i.front(), part_of(i, 1, i.size() - 1), i.back()));
}

Shape full_shape(const RightOperand& operand) {
  return concatenated(concatenated({operand.groups}, operand.depth), {operand.columns});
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

std::optional<StridedConstant> constant_of(const Lowering& lowering, const RightOperand& operand) {
  return as_strided_constant(lowering, full_shape(operand),
                             [&](const Exprs& i) { return source_of(lowering, operand, i); });
}

bool lies_in_panels(const Lowering& lowering, const RightOperand& operand, Tile tile) {
  return ready_panels(lowering, operand, tile.columns()).has_value();
}

ConstantPanels::ConstantPanels(StridedConstant source, int64_t width, int64_t run, int64_t step)
    : source_(std::move(source)),
      offsets_(source_.offsets(1, source_.sizes.size() - 1)),
      width_(width),
      run_(run),
      padded_run_(round_up(run, step)) {}

std::string ConstantPanels::key() const {
  return fmt::format("panels of {} in lines of {} of {}", width_, padded_run_, source_.key()) +
         (run_ == padded_run_ ? "" : fmt::format(" padded from {}", run_)) + (parts_ == 1 ? "" : " apart");
}

template <class Element>
std::vector<Element> ConstantPanels::panel(int64_t number) const {
  const int64_t lines = depth() / padded_run_;
  const int64_t first_line = number % parts_ * lines;
  number /= parts_;
  const int64_t per_group = ceil_div(source_.sizes.back(), width_);
  const int64_t first = number % per_group * width_;
  const int64_t filled = std::min(width_, source_.sizes.back() - first);
  const int64_t stride = source_.strides.back();
  const int64_t corner = source_.start + number / per_group * source_.strides[0] + first * stride;
  std::vector<Element> panel(depth() * width_);
  const auto copy_from = [&](const auto* elements) {
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t k = 0; k < run_; ++k) {
        const auto* from = elements + corner + offsets_[(first_line + line) * run_ + k];
        Element* to = &panel[(line * padded_run_ + k) * width_];
        for (int64_t column = 0; column < filled; ++column)
          to[column] = static_cast<Element>(from[column * stride]);
      }
    }
  };
  switch (const Tensor& tensor = source_.tensor; tensor.dtype()) {
    case DType::int8: copy_from(tensor.elements<int8_t>().data()); break;
    case DType::uint8: copy_from(tensor.elements<uint8_t>().data()); break;
    default: copy_from(tensor.elements<Element>().data());
  }
  return panel;
}
template std::vector<int16_t> ConstantPanels::panel(int64_t) const;
template std::vector<float> ConstantPanels::panel(int64_t) const;

std::optional<ConstantPanels> float_panels(const Lowering& lowering, const RightOperand& operand,
                                           int64_t width) {
  const auto ready = ready_panels(lowering, operand, width);
  const auto constant = ready ? as_strided_constant(lowering, lowering.graph.shape(*ready),
                                                    [&](const Exprs& i) { return Access{*ready, i}; })
                              : constant_of(lowering, operand);
  if (!constant || constant->tensor.dtype() != DType::float32) return std::nullopt;
  return ConstantPanels(*constant, width);
}

Panels::Panels(Lowering& lowering, RightOperand operand, Tile tile, Expr most_panels, DType dtype)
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
    const int64_t slack = is_transposed() ? tile.lanes * width : 0;
    buffer_ = lowering.code.buffer("panels", dtype, most_panels * panel_size + slack, Scope::scratch);
    return;
  }
  const Target target = micro_kernel_for(lowering.target, dtype)->seen_by_tiles(lowering.target);
  if (is_half(constant->tensor.dtype())) dtype = constant->tensor.dtype();
  const auto write = dtype == DType::float32 ? write_panels<float>
                     : size_of(dtype) == 2   ? write_panels<uint16_t>
                     : size_of(dtype) == 4   ? write_panels<uint32_t>
                                             : write_panels<uint64_t>;
  const int64_t strip = strip_width(target, tile, estimate(operand_.columns));
  strips_ = width / strip;
  buffer_ = lowering.packed({fmt::format("panels of {} of {}", strip, constant->key()),
                             *(operand_.groups * per_group() * panel_size * size_of(dtype)).as_integer(),
                             std::bind_front(write, *constant, strip)},
                            dtype);
}

PanelRun Panels::supply(Expr first, Expr count, Expr key) const {
  if (buffer_.scope == Scope::input) {
    const int64_t lines = estimate(element_count(operand_.depth));
    return {buffer_, operand_.depth, first, (strips_ - 1) * lines, strips_, lines};
  }
  PanelRun staged{buffer_, operand_.depth};
  if (is_transposed()) {
    lowering_.code.unless_staged(key, [&] { stage_transposed_panels(staged, first, count); });
  } else {
    stage_panels(lowering_.code, operand_, tile_, staged, first, count, key,
                 std::bind_front(&Panels::read, this));
  }
  return staged;
}

bool Panels::is_transposed() const {
  if (operand_.groups != 1 || operand_.depth.size() != 1 || estimate(operand_.depth[0]) < tile_.lanes)
    return false;
  const Expr k = counter("probe", operand_.depth[0]);
  return runs_along(lowering_, operand_.element(0, {k}, counter("column", operand_.columns)), k);
}

Expr Panels::read(Expr group, const Exprs& k, Expr column) const {
  return cast(buffer_.dtype, lowering_.read(operand_.element(group, k, column)));
}

/// What it writes past the end of a panel is overwritten by the next, or lies in the buffer's slack.
void Panels::stage_transposed_panels(const PanelRun& staged, Expr first, Expr count) const {
  const int64_t width = tile_.columns();
  lowering_.code.loop("panel", count, [&](Expr slot) {
    stage_transposed(
        lowering_.code, tile_.lanes, width, operand_.depth[0],
        [&](Expr column, Expr k) {
          return read(0, {k}, min((first + slot) * width + column, operand_.columns - 1));
        },
        [&](Expr k, Expr column) { return buffer_[staged.line(slot, {k}) * width + column]; });
  });
}

void stage_panels(Code& code, const RightOperand& operand, Tile tile, const PanelRun& staged, Expr first,
                  Expr count, Expr key, const std::function<Expr(Expr, const Exprs&, Expr)>& word) {
  const int64_t width = tile.columns();
  const Expr per_group = ceil_div(operand.columns, width);
  // Stale floats could be subnormal, and slow the product down.
  const bool clears = is_float(staged.buffer.dtype) && operand.columns % width != 0;
  const auto stage_line = [&](Expr slot, const Exprs& k) {
    const Expr group = operand.groups == 1 ? 0 : (first + slot) / per_group;
    const Expr panel = first + slot - group * per_group;
    const auto place = [&](Expr column) { return staged.buffer[staged.line(slot, k) * width + column]; };
    code.branch(clears ? panel >= operand.columns / width : false, [&] {
      code.vector_loop("c", width, tile.lanes, [&](Expr column) { code.store(place(column), 0); });
    });
    for_each_column(code, tile, panel, operand.columns,
                    [&](Expr column) { code.store(place(column), word(group, k, panel * width + column)); });
  };
  code.unless_staged(key, [&] {
    code.loop("panel", count, [&](Expr slot) {
      code.loops("k", staged.depth, [&](const Exprs& k) { stage_line(slot, k); });
    });
  });
}

}  // namespace ingot
