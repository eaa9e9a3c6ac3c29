#include "compiler/passes/padding/head_lengths.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/passes/skip/row_axes.hpp"

namespace ingot {
namespace {

using Reals = std::vector<double>;

double length_of(const Reals& vector) {
  return std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
}

/// The transpose of a matrix with rows of `width`, times the matrix.
Reals gram_matrix(const Reals& matrix, size_t width) {
  Reals gram(width * width);
  for (const double* row = matrix.data(); row != matrix.data() + matrix.size(); row += width) {
    for (size_t i = 0; i < width; ++i) {
      for (size_t j = 0; j <= i; ++j) gram[i * width + j] += row[i] * row[j];
    }
  }
  for (size_t i = 0; i < width; ++i) {
    for (size_t j = 0; j < i; ++j) gram[j * width + i] = gram[i * width + j];
  }
  return gram;
}

/// No less than the largest singular value. The Frobenius norm is, and each squaring brings it closer.
double stretch_of(Reals matrix, size_t width) {
  constexpr int squarings = 3;
  const double scale = length_of(matrix);
  if (scale == 0) return 0;
  for (double& element : matrix) element /= scale;
  for (int i = 0; i < squarings; ++i) matrix = gram_matrix(matrix, width);
  return scale * std::pow(length_of(matrix), 1.0 / (1 << squarings));
}

/// Bounds the lengths of vectors along `k`.
class Lengths {
 public:
  Lengths(const Graph& graph, const Expander& node_of, Magnitudes& magnitudes, Expr k)
      : graph_(graph), node_of_(node_of), magnitudes_(magnitudes), k_(k), width_(*k[0].as_integer()) {}

  Magnitude of(Expr expr) {
    if (expr.is(Op::cast) && is_float(expr[0].dtype()) && is_float(expr.dtype())) return of(expr[0]);
    if (expr.is(Op::add) || expr.is(Op::sub)) return of(expr[0]) + of(expr[1]);
    if (expr.is(Op::mul)) {
      const size_t side = expr[0].is(Op::constant) ? 1 : 0;
      return of(expr[side]) * magnitudes_.of(expr[1 - side]);
    }
    if (expr.is(Op::div) && expr[1].is(Op::constant)) return of(expr[0]) * magnitudes_.of(1 / expr[1]);
    if (const auto length = expr.is(Op::element) ? of_element(expr) : std::nullopt) return *length;
    return magnitudes_.of(expr) * Magnitude{std::sqrt(width_)};
  }

 private:
  /// unit * gain + offset, where the vector `unit` is no longer than `radius`.
  struct Rows {
    Magnitude radius;
    Reals gain;
    Reals offset;
  };

  std::optional<Magnitude> of_element(Expr read) {
    const Node* node = node_of_(value_of(read));
    if (node == nullptr || --steps_left_ < 0) return std::nullopt;
    if (is_pointwise_formula(*node)) return of(definition_at(graph_, *node, read->operands));
    if (!node->is<primitive::MatMul>() || graph_.shape(node->inputs[1]).size() != 2) return std::nullopt;

    const Expr column = read->operands.back();
    const auto head = affine_in(column, k_);
    const bool is_head = head && head->stride == 1 && head->base % width_ == 0 &&
                         !depends_on_any(part_of(read->operands, 0, read->operands.size() - 1), {k_});
    const auto weights = is_head ? evaluated(node->inputs[1]) : std::nullopt;
    if (!weights || weights->shape()[1] % width_ != 0) return std::nullopt;
    return of_projection(node->inputs[0], *weights, head->base->bounds);
  }

  /// The most for any head whose first column is within `starts`.
  Magnitude of_projection(ValueId input, const Tensor& weights, Interval starts) {
    const int64_t depth = weights.shape()[0];
    const int64_t columns = weights.shape()[1];
    const Rows rows = rows_of(input, depth);
    Magnitude longest{0};
    for (int64_t start = 0; start < columns; start += width_) {
      if (start < starts.low || start > starts.high) continue;
      Reals head(depth * width_);
      Reals offset(width_);
      for (int64_t row = 0; row < depth; ++row) {
        for (int64_t column = 0; column < width_; ++column) {
          const double weight = weights.real_at(row * columns + start + column);
          head[row * width_ + column] = weight * rows.gain[row];
          offset[column] += weight * rows.offset[row];
        }
      }
      const Magnitude length =
          rows.radius * Magnitude{stretch_of(std::move(head), width_)} + Magnitude{length_of(offset)};
      longest = std::isnan(length.factor) ? Magnitude{} : larger(longest, length);
    }
    return longest;
  }

  /// Goes back through the gains and offsets to a normalisation, or to whatever else is there.
  Rows rows_of(ValueId value, int64_t depth) {
    const Exprs indices = axis_counters(graph_.shape(value));
    Rows rows{{}, Reals(depth, 1), Reals(depth, 0)};
    Expr expr = element_at(graph_, value, indices);
    while (--steps_left_ > 0) {
      const Node* node = expr.is(Op::element) ? node_of_(value_of(expr)) : nullptr;
      if (node != nullptr && is_pointwise_formula(*node)) {
        expr = definition_at(graph_, *node, expr->operands);
      } else if (expr.is(Op::cast) && is_float(expr[0].dtype())) {
        expr = expr[0];
      } else if (const auto inner = without_parameter(expr, indices.back(), rows)) {
        expr = *inner;
      } else {
        break;
      }
    }
    const auto radius = magnitudes_.radius_of(expr);
    const auto is_along_row = [&](Expr read) {
      return !read.is(Op::element) ||
             (!read->operands.empty() &&
              !depends_on_any(part_of(read->operands, 0, read->operands.size() - 1), {indices.back()}) &&
              (read->operands.back() == indices.back() || read->operands.back() == 0));
    };
    rows.radius = radius && std::ranges::all_of(expr->operands, is_along_row)
                      ? Magnitude{*radius}
                      : magnitudes_.of(expr) * Magnitude{std::sqrt(depth)};
    return rows;
  }

  /// If `expr` adds or multiplies by a constant for each `channel`, moves that into `rows`.
  std::optional<Expr> without_parameter(Expr expr, Expr channel, Rows& rows) const {
    if (!expr.is(Op::add) && !expr.is(Op::mul)) return std::nullopt;
    for (size_t side = 0; side < 2; ++side) {
      const bool is_vector = expr[side].is(Op::element) && expr[side]->operands == Exprs{channel};
      const auto parameter = is_vector ? evaluated(value_of(expr[side])) : std::nullopt;
      if (!parameter) continue;
      for (int64_t i = 0; i < std::ssize(rows.gain); ++i) {
        if (expr.is(Op::add)) rows.offset[i] += rows.gain[i] * parameter->real_at(i);
        if (expr.is(Op::mul)) rows.gain[i] *= parameter->real_at(i);
      }
      return expr[1 - side];
    }
    return std::nullopt;
  }

  /// A constant, or what a few nodes make of constants: weights stay narrow and untransposed in the graph.
  [[nodiscard]] std::optional<Tensor> evaluated(ValueId value, int nodes_left = 4) const {
    const Node* node = node_of_(value);
    if (node == nullptr || nodes_left == 0) return graph_[value].constant;
    Graph alone;
    Node copy = *node;
    for (ValueId& input : copy.inputs) {
      const auto tensor = evaluated(input, nodes_left - 1);
      if (!tensor) return std::nullopt;
      input = alone.add_value(graph_[input].type);
      alone[input].constant = tensor;
    }
    copy.outputs = {alone.add_value(graph_[value].type)};
    const auto results = evaluate(alone, copy);
    return results ? std::optional(results->front()) : std::nullopt;
  }

  const Graph& graph_;
  const Expander& node_of_;
  Magnitudes& magnitudes_;
  Expr k_;
  int64_t width_;
  int steps_left_ = 128;
};

}  // namespace

Magnitude bound_by_head_lengths(const Graph& graph, Expr score, const Expander& node_of,
                                Magnitudes& magnitudes) {
  constexpr int64_t widest_head = 256;
  const Node* node = score.is(Op::element) ? node_of(value_of(score)) : nullptr;
  if (node == nullptr || !node->is<primitive::MatMul>()) return magnitudes.of(score);
  const Expr sum = definition_at(graph, *node, axis_counters(graph.shape(node->output())));
  if (!sum.is(Op::reduce) || sum[0][0].as_integer().value_or(INT64_MAX) > widest_head)
    return magnitudes.of(score);
  Lengths lengths(graph, node_of, magnitudes, sum[0]);
  return lengths.of(sum[1][0]) * lengths.of(sum[1][1]);
}

}  // namespace ingot
