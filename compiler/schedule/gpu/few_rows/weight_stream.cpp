#include "compiler/schedule/gpu/few_rows/weight_stream.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "compiler/ops/quantized/quantized_matrix.hpp"
#include "compiler/schedule/gpu/factor.hpp"
#include "compiler/schedule/gpu/few_rows/fetch.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/lowering/quantized_operand.hpp"
#include "compiler/target/gpu_cost_model.hpp"

namespace ingot::gpu {
namespace {

constexpr int64_t most_loads = 4;  // in a step

/// The knob `name`: the largest power of two from `least` to `most` that goes into `wanted`.
int choose_power(Choices& choices, const char* name, int64_t wanted, int64_t least, int64_t most) {
  const int64_t usual = power_of_two_up_to(std::clamp(wanted, least, most));
  return static_cast<int>(choices.number(name, usual, powers_of_two(least, most)));
}

/// A long run shares its scales and its loads of the rows, but leaves fewer steps to share out.
int choose_run(Choices& choices, const Matrices& matrices, int64_t least, int64_t most) {
  constexpr int64_t wanted_steps = 64;
  constexpr int64_t longest_for_several_rows = 8;  // all of which a thread holds in its registers
  const int64_t wanted = estimate(matrices.depth) / wanted_steps;
  return choose_power(choices, "run",
                      matrices.rows == 1 ? wanted : std::min(wanted, longest_for_several_rows), least, most);
}

WeightStream floats_along_depth(Lowering& lowering, const Matrices& matrices, const Factor& factor) {
  const auto line = [factor](Expr matrix, Expr column) {
    return [=](Expr k) { return factor.element(matrix, {column}, {k}); };
  };
  // Several columns share the loads of the rows, if there are enough to go round.
  const int64_t spare = estimate(matrices.count * matrices.columns) / (4 * lowering.target.gpu->processors);
  const int columns = choose_power(lowering.choices, "columns",
                                   matrices.rows == 1 ? std::min<int64_t>(spare, 2) : spare, 1, most_loads);
  const int run = lanes_of(line(0, 0), factor.depth[0]);
  return {columns, run, columns, true,
          [=, &code = lowering.code](Expr matrix, Expr first_column, Expr first_k) {
            WeightStream::Step step;
            for (int i = 0; i < columns; ++i) {
              const Expr column = min(first_column + i, factor.lines[0] - 1);
              step.weights.push_back(fetch(code, line(matrix, column), factor.depth[0], first_k, run));
            }
            return step;
          }};
}

WeightStream floats_across_columns(Lowering& lowering, const Matrices& matrices, const Factor& factor) {
  const auto line = [factor](Expr matrix, Expr k) {
    return [=](Expr column) { return factor.element(matrix, {column}, {k}); };
  };
  const int columns = lanes_of(line(0, 0), factor.lines[0]);
  const int run = choose_run(lowering.choices, matrices, 1, most_loads);
  return {columns, run, run, false, [=, &code = lowering.code](Expr matrix, Expr first_column, Expr first_k) {
            WeightStream::Step step{std::vector<Exprs>(columns)};
            for (int i = 0; i < run; ++i) {
              const Expr k = first_k + i;
              const Exprs weights =
                  fetch(code, line(matrix, k), factor.lines[0], first_column, columns, k < factor.depth[0]);
              for (int column = 0; column < columns; ++column)
                step.weights[column].push_back(weights[column]);
            }
            return step;
          }};
}

/// The code of step `k` of a word, less its zero point.
///
/// A GPU converts integers to floats at a fraction of its speed. So the code stays where it is, as a part of
/// a float's mantissa, under the exponent that gives its lowest bit the value 1. That float is a power of two
/// plus the code. One mask makes it, and one subtraction takes off both the power and a whole zero point.
Expr centred_code(const QuantizedOperand& operand, Expr word, int64_t k, Expr zero, bool is_zero_whole) {
  constexpr int mantissa_bits = 23;
  constexpr uint32_t exponent_field = 0xffU << mantissa_bits;
  const auto shift = static_cast<int>(code_shift(operand.format.bits, k));
  const uint32_t mask = (1U << operand.format.bits) - 1;
  if (operand.levels) return operand.level_of(word >> shift & mask) - zero;
  const int place = shift % 16;
  const float power = std::ldexp(1.0F, mantissa_bits - place);
  const Expr half = (shift == place ? word : word >> 16) | exponent_field;
  const Expr raised = bitcast(DType::float32, half & (std::bit_cast<uint32_t>(power) | mask << place));
  return is_zero_whole ? raised - (zero + power) : raised - power - zero;
}

bool has_whole_zeros(const Graph& graph, const QuantizedOperand& operand) {
  const auto zero = operand.common_zero;
  return zero ? *zero == std::floor(*zero) && std::abs(*zero) <= UINT8_MAX
              : graph[operand.node.inputs[QuantizedOperand::zeros]].type.dtype == DType::uint8;
}

/// A load brings one word of each of four columns.
WeightStream codes(Lowering& lowering, const Matrices& matrices, const QuantizedOperand& operand) {
  constexpr int columns = 4;
  const int run = choose_run(lowering.choices, matrices, operand.per_word,
                             std::min(operand.segment_length, most_loads * operand.per_word));
  const bool are_zeros_whole = has_whole_zeros(lowering.graph, operand);
  const auto fetch_step = [=, &matrices, &code = lowering.code](Expr matrix, Expr first_column,
                                                                Expr first_k) {
    const auto entries = [&](QuantizedOperand::Input input, Expr line) {
      return fetch(
          code, [&](Expr column) { return operand.entry(input, line, column); },
          round_up(matrices.columns, strip_columns), first_column, columns, first_k < matrices.depth);
    };
    const Expr start = matrix * matrices.depth + first_k;
    const Expr block = start / operand.format.block;
    std::vector<Exprs> words;
    for (int k = 0; k < run; k += static_cast<int>(operand.per_word))
      words.push_back(entries(QuantizedOperand::codes, (start + k) / operand.per_word));
    const Exprs scales = entries(QuantizedOperand::scales, block);
    const Exprs zeros =
        operand.common_zero ? Exprs(columns, *operand.common_zero) : entries(QuantizedOperand::zeros, block);

    WeightStream::Step step{std::vector<Exprs>(columns)};
    for (int column = 0; column < columns; ++column) {
      step.scales.push_back(cast(DType::float32, scales[column]));
      for (int k = 0; k < run; ++k) {
        step.weights[column].push_back(centred_code(operand, words[k / operand.per_word][column], k,
                                                    cast(DType::float32, zeros[column]), are_zeros_whole));
      }
    }
    return step;
  };
  return {columns, run, static_cast<int>(run / operand.per_word), false, fetch_step, true};
}

}  // namespace

WeightStream weight_stream(Lowering& lowering, const Matrices& matrices) {
  if (const Node* node = quantized_operand(lowering, matrices))
    return codes(lowering, matrices, QuantizedOperand(lowering, *node));
  const Factor factor = right_factor(lowering, matrices);
  return (factor.runs_along_depth() ? floats_along_depth : floats_across_columns)(lowering, matrices, factor);
}

}  // namespace ingot::gpu
