#include "compiler/schedule/cpu/matmul/integer/product.hpp"

#include <fmt/core.h>

#include "compiler/schedule/cpu/matmul/few_rows.hpp"
#include "compiler/schedule/cpu/matmul/integer/corrections.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"

namespace ingot {
namespace {

/// Writes a panel as [depth / group][width][group].
template <class Element>
void write_words(const std::vector<int16_t>& panel, int64_t width, int64_t group, const ByteSink& sink) {
  std::vector<Element> packed(panel.size());
  for (int64_t first = 0; first < std::ssize(panel); first += group * width) {
    for (int64_t k = 0; k < group; ++k) {
      for (int64_t column = 0; column < width; ++column) {
        packed[first + column * group + k] = static_cast<Element>(panel[first + k * width + column]);
      }
    }
  }
  sink(std::as_bytes(std::span(packed)));
}

/// A matrix product with `usual` rows may have just a handful on some runs, as in a step of a decoder.
int64_t fewest_rows(const Graph& graph, const Node& root, int64_t usual) {
  constexpr int64_t handful = 4;
  const Shape& shape = graph.shape(root.output());
  const Expr rows = element_count(part_of(shape, 0, shape.size() - 1));
  return root.is<primitive::MatMul>() && are_few(rows, handful) != false ? std::min(usual, handful) : usual;
}

}  // namespace

PackedWeights column_sums(const ConstantPanels& matrix, int32_t factor) {
  return {fmt::format("{} times the sums of {}", factor, matrix.key()),
          matrix.count() * matrix.width() * size_of(DType::int32), [matrix, factor](const ByteSink& sink) {
            for (int64_t number = 0; number < matrix.count(); ++number) {
              const std::vector<int16_t> panel = matrix.panel<int16_t>(number);
              std::vector<uint32_t> sums(matrix.width());  // they wrap, as the product's own do
              for (size_t first = 0; first < panel.size(); first += sums.size()) {
                for (size_t column = 0; column < sums.size(); ++column)
                  sums[column] += factor * panel[first + column];
              }
              sink(std::as_bytes(std::span(sums)));
            }
          }};
}

Buffer packed_in_words(Lowering& lowering, const ConstantPanels& matrix, const MicroKernel& kernel,
                       DType dtype) {
  const auto write = [matrix, &kernel, dtype](const ByteSink& sink) {
    for (int64_t number = 0; number < matrix.count(); ++number) {
      std::vector<int16_t> panel = matrix.panel<int16_t>(number);
      if (kernel.saturates) trim(panel, matrix.width());
      (size_of(dtype) == 1 ? write_words<uint8_t> : write_words<int16_t>)(panel, matrix.width(),
                                                                          kernel.factors_per_word(), sink);
    }
  };
  return lowering.packed(
      {fmt::format("{} in steps of {} in {}", name_of(dtype), kernel.depth(), matrix.key()),
       matrix.count() * matrix.depth() * matrix.width() * size_of(dtype), write},
      dtype);
}

IntegerProduct::IntegerProduct(Lowering& lowering, const Node& root, RightOperand right, size_t line_axes,
                               int64_t rows, bool takes_lines_apart)
    : lowering_(lowering),
      right_(std::move(right)),
      lines_(part_of(right_.depth, 0, takes_lines_apart ? 0 : line_axes)),
      parts_(estimate(element_count(part_of(right_.depth, lines_.size(), line_axes)))),
      run_(element_count(part_of(right_.depth, line_axes))),
      rows_(std::max<int64_t>(rows, 1)),
      given_left_type_(lowering.graph[root.inputs[0]].type.dtype),
      right_type_(lowering.graph[root.inputs[1]].type.dtype) {
  auto constant = constant_of(lowering, right_);
  if (constant && std::ranges::count(constant->sizes, 0) > 0) constant.reset();
  // Only the sums of constant columns are at hand, to make up for a left operand that has changed its sign.
  take(choose_exact_kernel(lowering.target, given_left_type_, right_type_, constant.has_value()), constant);
  const MicroKernel* fastest = micro_kernel_for(lowering.target, DType::int8);
  const bool is_small = lowering.target.prefers_size;
  if (!is_small && fastest != nullptr && fastest->saturates && constant && is_signed(right_type_) &&
      right_.groups == 1)
    take_if_faster(*fastest, *constant, fewest_rows(lowering.graph, root, rows_));
  // Weights that come from memory stay bytes there. Those that stay in cache are widened beforehand.
  const bool is_widened =
      kernel_->factors != DType::int8 &&
      (!constant ||
       (!is_small && lowering.choices.flag("widened", blocking_.is_row_by_row, Shapes::weights)));
  stored_type_ = is_widened ? kernel_->factors : right_type_;
}

void IntegerProduct::tune_tasks(Expr matrices) {
  blocking_ = tuned_tasks(lowering_.choices, blocking_, size(estimate(matrices)));
}

ProductExtent IntegerProduct::size(int64_t matrices) const {
  return {matrices, rows_, estimate(right_.columns), estimate(element_count(steps())),
          estimate(right_.groups) * parts_};
}

Shape IntegerProduct::steps() const { return concatenated(lines_, {ceil_div(run_, kernel_->depth())}); }

void IntegerProduct::take(const MicroKernel& kernel, const std::optional<StridedConstant>& constant) {
  kernel_ = &kernel;
  blocking_ = choose_integer_blocking(lowering_.target, kernel, size());
  left_type_ = constant || kernel.factors != DType::int8 ? kernel.partner_of(right_type_) : given_left_type_;
  if (constant) matrix_.emplace(*constant, blocking_.tile.columns(), *run_.as_integer(), kernel.depth());
  if (parts_ > 1) matrix_->take_lines_apart();
}

void IntegerProduct::take_if_faster(const MicroKernel& saturating, const StridedConstant& constant,
                                    int64_t fewest_rows) {
  constexpr auto trimming_knob = "octets";  // as tuning records have it
  const Target& target = lowering_.target;
  const MicroKernel& exact = *kernel_;
  const ProductExtent exact_size = size();
  take(saturating, constant);
  if (matrix_->depth() <= most_trimmed_depth) {
    excess_ = std::make_shared<const ExcessBatches>(*matrix_);
    const auto relative_time = [&](int64_t rows) {
      ProductExtent own = size();
      ProductExtent other = exact_size;
      own.rows = other.rows = rows;
      return (integer_product_cycles(target, saturating, own) +
              correction_cycles(target, saturating, own, excess_->count() / parts_, excess_->size)) /
             integer_product_cycles(target, exact, other);
    };
    // The weights are stored one way for all runs, so what many rows gain must outweigh what few lose.
    const bool is_faster = relative_time(rows_) * relative_time(fewest_rows) < 1;
    if (lowering_.choices.flag(trimming_knob, is_faster, Shapes::weights)) return;
  }
  excess_.reset();
  take(exact, constant);
}

StagedRows IntegerProduct::staged(Piece rows, Expr key, const RowElement& element) const {
  constexpr int64_t line_bytes = 64;
  // An odd number of cache lines keeps long rows out of each other's sets.
  const int64_t line = line_bytes / size_of(left_type_);
  const Expr stride = estimate(run_) < 4 * line ? round_up(run_, slack) : round_up(run_, 2 * line) + line;
  return stage_rows(lowering_, rows, key, {left_type_, run_, stride, 4 * blocking_.tile.lanes}, element);
}

PanelRun IntegerProduct::packed_panels(Piece panels) const {
  return {packed_in_words(lowering_, *matrix_, *kernel_, stored_type_), steps(), panels.start()};
}

/// Each column's factors for a step are put together in words.
PanelRun IntegerProduct::staged_panels(Piece panels, Expr key) const {
  Code& code = lowering_.code;
  const int64_t width = blocking_.tile.columns();
  const int64_t per_word = kernel_->factors_per_word();
  const Shape words = concatenated(lines_, {steps().back() * kernel_->words});
  const int64_t factor_bits = 8 * size_of(stored_type_);
  const DType word_type = per_word * factor_bits == 64 ? DType::uint64 : DType::uint32;
  const Buffer buffer =
      code.buffer("panels", word_type, panels.size * element_count(words) * width, Scope::scratch);
  const auto word_at = [&](Expr group, const Exprs& position, Expr column) {
    Expr word = cast(word_type, 0);
    for (int64_t i = 0; i < per_word; ++i) {
      const Expr along = position.back() * per_word + i;
      const Exprs k = concatenated(part_of(position, 0, lines_.size()),
                                   unflatten(min(along, run_ - 1), part_of(right_.depth, lines_.size())));
      const Expr factor = cast(stored_type_, lowering_.read(right_.element(group, k, column)));
      const Expr bits = cast(word_type, bitcast(unsigned_like(stored_type_), factor));
      word = word | select(along < run_, bits << i * factor_bits, 0);
    }
    return word;
  };
  stage_panels(code, right_, blocking_.tile, {buffer, words}, panels.start(), panels.length(), key, word_at);
  return {.buffer = buffer, .depth = steps(), .stored = stored_type_};
}

void IntegerProduct::emit(const StagedRows& left, Piece panels, Expr panels_key, const Finish& finish) const {
  const Tile tile = blocking_.tile;
  Factors factors{kernel_, left.at, matrix_ ? packed_panels(panels) : staged_panels(panels, panels_key)};
  lowering_.needed_share = kernel_->needed_share();

  // A byte that has changed its sign is 128 more or less than it was.
  std::optional<Buffer> offsets;
  if (kernel_->factors == DType::int8 && left_type_ != given_left_type_)
    offsets = lowering_.packed(column_sums(*matrix_, is_signed(left_type_) ? 128 : -128), DType::int32);
  std::optional<Corrections> corrections;
  if (excess_ && excess_->count() > 0)
    corrections.emplace(lowering_, *kernel_, *matrix_, excess_, left, lines_);

  const auto multiply = [&](Expr first_slot, Expr count) {
    const Epilogue epilogue{[&](Expr row, Expr slot, const auto& sum) {
      finish(row, first_slot + slot, [&](Expr column) {
        Expr total = sum(column);
        if (offsets)
          total = total + (*offsets)[(panels.start() + first_slot + slot) * tile.columns() + column];
        return corrections ? total + corrections->at(row, column) : total;
      });
    }};
    emit_product(lowering_.code, lowering_.target,
                 {tile, left.rows, count, blocking_.is_row_by_row, factors, epilogue});
  };
  if (!corrections) return multiply(0, panels.length());
  lowering_.code.loop("panel", panels.length(), [&](Expr slot) {
    factors.right.first = panels.start() + slot;
    corrections->compute(factors.right.first);
    multiply(slot, 1);
  });
}

}  // namespace ingot
