#include "compiler/ops/quantized/blockwise.hpp"

#include <algorithm>

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/quantized/quantized_matrix.hpp"

namespace ingot {
namespace {

int usual_zero(const BlockwiseTensor& x) { return x.codes.dtype() == DType::uint8 ? 1 << (x.bits - 1) : 0; }

bool is_constant(const BlockwiseTensor& x) {
  return x.codes.constant() != nullptr && x.codes.constant()->size() > 0 && x.scales.constant() != nullptr &&
         (!x.zeros.defined() || x.zeros.constant() != nullptr) && x.scales.dtype() != DType::float64;
}

QuantizedTensor constant_of(const BlockwiseTensor& x) {
  const auto entries = [&](Value part, Expr count) {
    return part.dtype() == DType::uint8 ? spread_codes(*part.constant(), x.bits, *count.as_integer())
                                        : *part.constant();
  };
  Tensor zeros(DType::float32, {});
  zeros.set_real(0, usual_zero(x));
  if (x.zeros.defined()) zeros = entries(x.zeros, x.scales.dim(-1));
  return {entries(x.codes, x.shape.back()), {x.axis}, x.block_size, *x.scales.constant(), zeros};
}

/// The element at `at`, which lies in `block`.
Expr element_of(const BlockwiseTensor& x, const Exprs& at, Expr block) {
  const DType real = is_half(x.scales.dtype()) ? DType::float32 : x.scales.dtype();
  const auto entry = [&](Value part, Exprs i) {
    if (part.dtype() != DType::uint8) return cast(real, part(i));
    const Expr shift = cast(DType::int32, i.back() % (8 / x.bits) * x.bits);
    i.back() = i.back() / (8 / x.bits);
    return cast(real, cast(DType::int32, part(i)) >> shift & ((1 << x.bits) - 1));
  };
  const Exprs parameter = with_entry(at, x.axis, block);
  return (entry(x.codes, at) - (x.zeros.defined() ? entry(x.zeros, parameter) : usual_zero(x))) *
         cast(real, x.scales(parameter));
}

/// Of each line of `matrix`, the elements at `positions`.
Tensor picked(const Tensor& matrix, const std::vector<int64_t>& positions) {
  if (matrix.shape().empty()) return matrix;
  Tensor result(matrix.dtype(), {matrix.shape()[0], std::ssize(positions)});
  with_storage_type(matrix.dtype(), [&]<class Element>(Element) {
    auto out = result.elements<Element>().begin();
    for (int64_t line = 0; line < matrix.shape()[0]; ++line) {
      const auto from = matrix.elements<Element>().subspan(line * matrix.shape()[1]);
      for (const int64_t position : positions) *out++ = from[position];
    }
  });
  return result;
}

/// Reorders the depth of both factors so that the steps of each group fill whole blocks, in a row. A block
/// that is left short gets zeros from `a`.
void sort_by_group(Value& a, QuantizedTensor& weights, const Tensor& groups) {
  std::vector<std::vector<int64_t>> members(weights.scales.shape()[1]);
  for (int64_t k = 0; k < weights.codes.shape()[1]; ++k) {
    const int64_t group = groups.integer_at(k);
    if (group < 0 || group >= std::ssize(members)) {
      refuse("g_idx holds {}, but there are {} blocks", group, members.size());
    }
    members[group].push_back(k);
  }
  std::vector<int64_t> steps;  // -1 for none
  std::vector<int64_t> blocks;
  for (int64_t group = 0; group < std::ssize(members); ++group) {
    steps.resize(round_up(std::ssize(steps), weights.block), -1);
    steps.insert(steps.end(), members[group].begin(), members[group].end());
    blocks.resize(ceil_div(std::ssize(steps), weights.block), group);
  }
  if (steps != first_integers(steps.size())) {
    Tensor order(DType::int64, {std::ssize(steps)});
    std::ranges::copy(steps, order.elements<int64_t>().begin());
    const Value source = a.builder().constant(order);
    a = compute(a.builder(), concatenated(part_of(a.shape(), 0, a.rank() - 1), source.shape()), [&](Exprs i) {
      i.back() = cast(DType::index, source(i.back()));
      return when(i.back() >= 0, a(i), 0);
    });
  }
  std::ranges::replace(steps, -1, 0);
  weights.codes = picked(weights.codes, steps);
  weights.scales = picked(weights.scales, blocks);
  weights.zeros = picked(weights.zeros, blocks);
}

/// For weights that are known only at run time.
Value dequantized(const BlockwiseTensor& weights, Value groups) {
  return compute(weights.codes.builder(), {weights.shape[1], weights.shape[0]}, [&](const Exprs& i) {
    if (!groups.defined()) return element_of(weights, {i[1], i[0]}, i[0] / weights.block_size);
    const Expr group = cast(DType::index, groups(i[0]));
    const Expr is_valid = group >= 0 && group < weights.scales.dim(1);
    return guarded(is_valid, element_of(weights, {i[1], i[0]}, group), "g_idx is out of range");
  });
}

}  // namespace

Value blockwise_matmul(Value a, const BlockwiseTensor& weights, Value groups, bool allows_int8) {
  Builder& graph = a.builder();
  const Expr depth = graph.require_equal(a.dim(-1), weights.shape[1], "the last size of A and K");
  if (groups.defined()) {
    graph.require(eq(groups.dim(0), depth) || eq(groups.dim(0), round_up(depth, weights.block_size)),
                  "g_idx has {} elements, but K is {}", {groups.dim(0), depth});
  }
  if (!is_constant(weights) || (groups.defined() && groups.constant() == nullptr)) {
    return matmul(a, dequantized(weights, groups));
  }
  QuantizedTensor tensor = constant_of(weights);
  if (groups.defined()) sort_by_group(a, tensor, *groups.constant());
  return matmul(a, quantized_matrix(graph, tensor, DType::float32, allows_int8));
}

Value blockwise_gather(const BlockwiseTensor& table, Value indices, int64_t axis) {
  Builder& graph = indices.builder();
  const DType dtype = table.scales.dtype();
  axis = table.codes.axis(axis);
  if (is_constant(table)) return gather(quantized_weights(graph, constant_of(table), dtype), indices, axis);

  // Only the rows that are asked for are dequantized.
  const Value rows = gather(iota(graph, table.shape[axis]), indices, 0);
  graph.require(table.shape[axis] > 0, "the table is empty");
  const auto with_axis = [&](const Exprs& around, size_t replaced, const Exprs& middle) {
    return concatenated(concatenated(part_of(around, 0, axis), middle), part_of(around, axis + replaced));
  };
  return compute(graph, with_axis(table.shape, 1, rows.shape()), [&](const Exprs& i) {
    const Exprs at =
        with_axis(i, rows.rank(), {cast(DType::index, rows(part_of(i, axis, axis + rows.rank())))});
    return cast(dtype, element_of(table, at, at[table.axis] / table.block_size));
  });
}

}  // namespace ingot
