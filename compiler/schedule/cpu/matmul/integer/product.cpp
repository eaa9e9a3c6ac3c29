#include "compiler/schedule/cpu/matmul/integer/product.hpp"

#include <fmt/core.h>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/matmul/integer/corrections.hpp"
#include "compiler/schedule/cpu/matmul/integer/steps.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/target/integer_products.hpp"

namespace ingot {
namespace {

/// The left operand that the target's dot products pair with this right one.
DType partner_of(DType right, DType left, const Target& target) {
  if (target.arch == "x86_64") return is_signed(right) ? DType::uint8 : DType::int8;
  return target.has("i8mm") ? left : right;
}

}  // namespace

IntegerProduct::IntegerProduct(Lowering& lowering, const Node& root, RightOperand right, size_t line_axes,
                               int64_t rows)
    : lowering_(lowering),
      right_(std::move(right)),
      lines_(part_of(right_.depth, 0, line_axes)),
      run_(element_count(part_of(right_.depth, line_axes))),
      rows_(std::max<int64_t>(rows, 1)),
      given_left_type_(lowering.graph[root.inputs[0]].type.dtype),
      right_type_(lowering.graph[root.inputs[1]].type.dtype) {
  const Shape shape = concatenated(concatenated({right_.groups}, right_.depth), {right_.columns});
  auto constant = as_strided_constant(lowering, shape, [&](const Exprs& i) {
    return right_.element(i.front(), part_of(i, 1, i.size() - 1), i.back());
  });
  if (element_count(shape) == 0) constant.reset();
  const Target& target = lowering.target;
  // Only the sums of constant columns are at hand, to make up for a left operand that has changed its sign.
  const bool has_partner = constant || given_left_type_ == partner_of(right_type_, given_left_type_, target);
  take_form(has_partner || target.arch != "x86_64" ? general_form(target) : DotForm::pairs, constant);
  if (constant && prefers_short_sums(target) && is_signed(right_type_) && right_.groups == 1)
    take_octets_if_faster(*constant);
  // Weights that come from memory stay bytes there. Those that stay in cache are widened beforehand.
  const bool is_widened =
      form_ == DotForm::pairs &&
      (!constant || lowering.choices.flag("widened", blocking_.is_row_by_row, Shapes::weights));
  stored_type_ = is_widened ? DType::int16 : right_type_;
}

void IntegerProduct::tune_tasks(Expr matrices) {
  blocking_ = tuned_tasks(lowering_.choices, blocking_,
                          {estimate(matrices), rows_, estimate(right_.columns), estimate(right_.groups)});
}

ProductSize IntegerProduct::size_in(DotForm form) const {
  return {rows_, estimate(right_.columns),
          estimate(element_count(lines_) * ceil_div(run_, products_per_step(form)))};
}

void IntegerProduct::take_form(DotForm form, const std::optional<StridedConstant>& constant) {
  form_ = form;
  blocking_ = choose_integer_blocking(lowering_.target, form, size_in(form), estimate(right_.groups));
  left_type_ = form == DotForm::pairs ? DType::int16
               : constant             ? partner_of(right_type_, given_left_type_, lowering_.target)
                                      : given_left_type_;
  if (constant)
    matrix_.emplace(*constant, *run_.as_integer(), products_per_step(form), blocking_.tile.columns());
}

void IntegerProduct::take_octets_if_faster(const StridedConstant& constant) {
  const Target& target = lowering_.target;
  const DotForm general = form_;
  const double to_beat = integer_product_cycles(target, general, size_in(general));
  const ProductSize size = size_in(DotForm::octets);
  take_form(DotForm::octets, constant);
  if (matrix_->depth() <= most_trimmed_depth) {
    excess_ = std::make_shared<const ExcessBatches>(*matrix_);
    const double corrections = correction_cycles(target, size, excess_->count(), excess_->size);
    const bool is_faster = integer_product_cycles(target, form_, size) + corrections < to_beat;
    if (lowering_.choices.flag("octets", is_faster, Shapes::weights)) return;
  }
  excess_.reset();
  take_form(general, constant);
}

LeftOperand IntegerProduct::staged(Piece rows, Expr key,
                                   const std::function<Access(Expr row, Expr k)>& element) const {
  Code& code = lowering_.code;
  constexpr int64_t line_bytes = 64;
  // An odd number of cache lines keeps long rows out of each other's sets.
  const int64_t line = line_bytes / size_of(left_type_);
  const Expr stride =
      estimate(run_) < 4 * line ? round_up(run_, LeftOperand::slack) : round_up(run_, 2 * line) + line;
  const Buffer buffer = code.buffer("left", left_type_, rows.size * stride, Scope::scratch);
  code.unless_staged(key, [&] {
    code.loop("row", rows.length(), [&](Expr row) {
      code.vector_loop("k", run_, 4 * blocking_.tile.lanes, [&](Expr k) {
        code.store(buffer[row * stride + k], staged_as(left_type_, lowering_.read(element(row, k))));
      });
    });
  });
  return {rows, key, [buffer, stride](Expr row, Expr, const Exprs&) { return buffer[row * stride]; }};
}

Shape IntegerProduct::steps() const {
  return concatenated(lines_, {ceil_div(run_, products_per_step(form_))});
}

PanelRun IntegerProduct::packed_panels(Piece panels) const {
  const DType dtype = stored_type_;
  const auto write = [matrix = *matrix_, form = form_, dtype](const ByteSink& sink) {
    for (int64_t number = 0; number < matrix.panel_count(); ++number) {
      std::vector<int16_t> panel = matrix.panel(number);
      if (form == DotForm::octets) trim(panel, matrix.width());
      write_interleaved(panel, matrix.width(), form == DotForm::pairs ? 2 : 4, dtype, sink);
    }
  };
  const Buffer buffer = lowering_.packed(
      {fmt::format("{} in steps of {} in {}", name_of(dtype), products_per_step(form_), matrix_->key()),
       matrix_->panel_count() * matrix_->depth() * matrix_->width() * size_of(dtype), write},
      dtype);
  return {buffer, steps(), panels.start(), panels.length()};
}

/// Each column's factors for a step are put together in one word.
PanelRun IntegerProduct::staged_panels(Piece panels, Expr key) const {
  Code& code = lowering_.code;
  const Tile tile = blocking_.tile;
  const int64_t width = tile.columns();
  const Buffer buffer =
      code.buffer("panels", DType::uint32, panels.size * element_count(steps()) * width, Scope::scratch);
  PanelRun staged{buffer, steps(), 0, panels.length()};
  const int64_t per_step = products_per_step(form_);
  const Expr per_group = ceil_div(right_.columns, width);
  const auto stage_line = [&](Expr slot, const Exprs& step) {
    const Expr group = right_.groups == 1 ? 0 : (panels.start() + slot) / per_group;
    const Expr panel = panels.start() + slot - group * per_group;
    for_each_column(code, tile, panel, right_.columns, [&](Expr column) {
      Expr word = cast(DType::uint32, 0);
      for (int64_t i = 0; i < per_step; ++i) {
        const Expr along = step.back() * per_step + i;
        const Exprs k = concatenated(part_of(step, 0, lines_.size()),
                                     unflatten(min(along, run_ - 1), part_of(right_.depth, lines_.size())));
        const Expr factor =
            cast(stored_type_, lowering_.read(right_.element(group, k, panel * width + column)));
        const Expr bits = cast(DType::uint32, bitcast(unsigned_like(stored_type_), factor));
        word = word | select(along < run_, bits << i * 32 / per_step, 0);
      }
      code.store(buffer[staged.line(slot, step) * width + column], word);
    });
  };
  code.unless_staged(key, [&] {
    code.loop("panel", panels.length(), [&](Expr slot) {
      code.loops("k", steps(), [&](const Exprs& step) { stage_line(slot, step); });
    });
  });
  return staged;
}

void IntegerProduct::emit(const LeftOperand& left, Piece panels, Expr panels_key,
                          const decltype(Product::finish)& finish) const {
  Code& code = lowering_.code;
  Product product{.tile = blocking_.tile,
                  .rows = left.rows,
                  .is_row_by_row = blocking_.is_row_by_row,
                  .right = matrix_ ? packed_panels(panels) : staged_panels(panels, panels_key)};
  take_integer_steps(code, product, form_, stored_type_, left.start);
  lowering_.needed_share = share_of_multiplications(lowering_.target, form_);

  // A byte that has changed its sign is 128 more or less than it was.
  std::optional<Buffer> offsets;
  if (form_ != DotForm::pairs && left_type_ != given_left_type_)
    offsets = lowering_.packed(column_sums(*matrix_, is_signed(left_type_) ? 128 : -128), DType::int32);
  std::optional<Corrections> corrections;
  if (excess_ && excess_->count() > 0) corrections.emplace(lowering_, *matrix_, excess_, left, lines_);

  const auto emit_from = [&](Expr first_slot) {
    product.finish = [&](Expr row, Expr slot, const auto& sum) {
      finish(row, first_slot + slot, [&](Expr column) {
        Expr total = sum(column);
        if (offsets)
          total = total + (*offsets)[(panels.start() + first_slot + slot) * product.tile.columns() + column];
        return corrections ? total + corrections->at(row, column) : total;
      });
    };
    emit_product(code, product);
  };
  if (!corrections) return emit_from(0);
  code.loop("panel", panels.length(), [&](Expr slot) {
    product.right.first = panels.start() + slot;
    product.right.count = 1;
    corrections->compute(product.right.first);
    emit_from(slot);
  });
}

}  // namespace ingot
