// A language model often reads one matrix twice: it looks its input tokens up in it, and multiplies by it to
// score the next. The entries of a pipeline read many more twice.
#include <algorithm>
#include <bit>
#include <ingot/splitmix.hpp>
#include <map>

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/quantized/narrow_floats.hpp"
#include "compiler/ops/quantized/quantized_matrix.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"
#include "compiler/target/weight_streams.hpp"

namespace ingot {
namespace {

bool is_large_matrix(const ValueInfo& value, int64_t most_small_elements = 1 << 16) {
  return value.constant && (value.type.dtype == DType::float32 || is_half(value.type.dtype)) &&
         value.type.shape.size() == 2 && value.constant->size() > most_small_elements;
}

std::optional<uint64_t> fingerprint_if_shareable(const ValueInfo& value, const WeightUse& use) {
  constexpr int64_t most_small_elements = 1 << 12;
  constexpr int64_t fewest_columns = 32;
  const auto axis = use.column_axis();
  if (!use.is_only_weights() || use.by_left || !axis || !is_large_matrix(value, most_small_elements) ||
      value.constant->shape()[*axis] < fewest_columns) {
    return std::nullopt;
  }
  return fingerprint_of(*value.constant, *axis);
}

bool are_equal(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && std::ranges::equal(a.bytes(), b.bytes());
}

template <class Bits>
bool is_transpose(std::span<Bits> a, std::span<Bits> b, int64_t rows_of_a) {
  constexpr int64_t band = 16;
  const int64_t columns = std::ssize(a) / rows_of_a;
  for (int64_t first = 0; first < rows_of_a; first += band) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < std::min(first + band, rows_of_a); ++row) {
        if (a[row * columns + column] != b[column * rows_of_a + row]) return false;
      }
    }
  }
  return true;
}

bool is_transpose(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != std::vector{b.shape()[1], b.shape()[0]}) return false;
  return is_half(a.dtype()) ? is_transpose(a.elements<uint16_t>(), b.elements<uint16_t>(), a.shape()[0])
                            : is_transpose(a.elements<uint32_t>(), b.elements<uint32_t>(), a.shape()[0]);
}

/// A step of decoding waits for its weights to come from memory, and many were published in 16 bits before an
/// exporter widened them.
std::optional<Tensor> as_halves(const Tensor& matrix) {
  if (matrix.dtype() != DType::float32) return std::nullopt;
  std::optional<Tensor> halves = held_exactly(DType::bfloat16, matrix);
  return halves ? halves : held_exactly(DType::float16, matrix);
}

/// As [panels][depth][width].
Tensor in_panels(const Tensor& table, const MatrixView& view, int64_t width) {
  Tensor panels(table.dtype(), {ceil_div(view.columns(), width), view.depth(), width});
  with_storage_type(table.dtype(), [&]<class Element>(Element) {
    const auto from = table.elements<Element>();
    const auto to = panels.elements<Element>();
    for (int64_t column = 0; column < view.columns(); ++column) {
      const int64_t top = column / width * view.depth() * width + column % width;
      for (int64_t k = 0; k < view.depth(); ++k) to[top + k * width] = from[view.position(k, column)];
    }
  });
  return panels;
}

void share_quantized_tables(Graph& graph) {
  const std::vector<WeightUse> uses = weight_uses(graph);
  const auto hold_the_same = [&](ValueId a, ValueId b) {
    return are_equal(*graph[a].constant, *graph[b].constant);
  };
  for (const Node& table : graph.nodes) {
    if (!table.is<primitive::QuantizedMatrix>() || !uses[table.output()].by_lookup) continue;
    for (Node& other : graph.nodes) {
      if (other.is<primitive::QuantizedMatrix>() && other.inputs != table.inputs &&
          std::ranges::equal(other.inputs, table.inputs, hold_the_same)) {
        other.inputs = table.inputs;
      }
    }
  }
}

}  // namespace

void tie_tables(Graph& graph) {
  std::vector<ValueId> tables;
  for (ValueId value = 0; const WeightUse& use : weight_uses(graph)) {
    if (use.by_lookup && is_large_matrix(graph[value])) tables.push_back(value);
    ++value;
  }
  if (tables.empty()) return;
  replace_weights(graph, [&](Builder& builder, Value weights, const WeightUse& use) -> std::optional<Value> {
    if (use.by_lookup || !use.by_product || !is_large_matrix(graph[weights.id()])) return std::nullopt;
    for (const ValueId id : tables) {
      const Value table(builder, id);
      if (are_equal(*table.constant(), *weights.constant())) return table;
      if (is_transpose(*table.constant(), *weights.constant())) return swap_axes(table, 0, 1);
    }
    return std::nullopt;
  });
}

uint64_t fingerprint_of(const Tensor& matrix, int64_t column_axis) {
  constexpr uint64_t samples = 64;
  const MatrixView view(matrix.shape(), {1 - column_axis});
  uint64_t hash = splitmix::scrambled<uint64_t>((view.depth() << 32) + view.columns());
  for (uint64_t sample = 1; sample <= samples && matrix.size() > 0; ++sample) {
    const uint64_t place = splitmix::scrambled(sample * splitmix::step);
    const int64_t position = view.position(static_cast<int64_t>((place >> 32) % view.depth()),
                                           static_cast<int64_t>(place % view.columns()));
    hash = splitmix::scrambled(hash ^ std::bit_cast<uint64_t>(matrix.real_at(position)));
  }
  return hash;
}

std::set<uint64_t> find_shared_matrices(std::span<const Graph* const> graphs) {
  struct Readers {
    std::set<const Graph*> graphs;
    bool has_product = false;
  };
  std::map<uint64_t, Readers> matrices;
  for (const Graph* graph : graphs) {
    for (ValueId value = 0; const WeightUse& use : weight_uses(*graph)) {
      const auto fingerprint = fingerprint_if_shareable((*graph)[value++], use);
      if (!fingerprint) continue;
      matrices[*fingerprint].graphs.insert(graph);
      matrices[*fingerprint].has_product |= use.by_product;
    }
  }
  std::set<uint64_t> shared;
  for (const auto& [fingerprint, readers] : matrices) {
    if (readers.has_product && readers.graphs.size() > 1) shared.insert(fingerprint);
  }
  return shared;
}

Changes share_tables(Graph& graph, const PassContext& context) {
  const Target& target = context.target;
  share_quantized_tables(graph);
  if (target.gpu) return remove_dead_nodes(graph);
  tie_tables(graph);
  const int64_t width = float_stream_tile(target).columns();
  replace_weights(graph, [&](Builder& builder, Value table, const WeightUse& use) -> std::optional<Value> {
    const auto axis = use.column_axis();
    const bool is_large = use.by_product && !use.by_left && axis && is_large_matrix(graph[table.id()]);
    const auto fingerprint = fingerprint_if_shareable(graph[table.id()], use);
    const bool is_shared = fingerprint && context.shared_matrices.contains(*fingerprint);
    const bool is_streamed = is_large && !graph.caches.empty() && !is_scalar(target);
    const auto halves = is_shared || is_streamed ? as_halves(*table.constant()) : std::nullopt;
    if (!is_shared && !halves && !(is_large && use.by_lookup)) return std::nullopt;
    const MatrixView view(table.constant()->shape(), {1 - *axis});
    const Value panels = builder.constant(in_panels(halves.value_or(*table.constant()), view, width));
    const Value matrix = compute(builder, table.shape(), [&](const Exprs& i) {
      return panels(i[*axis] / width, i[1 - *axis], i[*axis] % width);
    });
    return halves ? cast(DType::float32, matrix) : matrix;
  });
  return remove_dead_nodes(graph);
}

}  // namespace ingot
