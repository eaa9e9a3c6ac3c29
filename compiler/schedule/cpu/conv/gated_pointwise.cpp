// A pointwise convolution whose input is first multiplied by a factor for each image and channel, as after
// squeeze-and-excite. On a large image the weights are the smaller operand, so each thread multiplies those
// by the gate instead, and reads the input where it lies.
#include <optional>
#include <utility>

#include "compiler/schedule/cpu/conv/conv_grid.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

struct Gated {
  ValueId input;
  ValueId gate;
};

std::optional<Gated> gated_input(const Lowering& lowering, const Node& conv) {
  const Graph& graph = lowering.graph;
  if (lowering.fusion.is_stored[conv.inputs[0]] || has_planar_input(graph, conv)) return std::nullopt;
  const Node& product = *lowering.fusion.producers[conv.inputs[0]];
  const Expr formula = product.definition;
  if (!product.is<primitive::Map>() || product.inputs.size() != 2 || !formula.is(Op::mul) ||
      !formula[0].is(Op::element) || !formula[1].is(Op::element) || formula.dtype() != DType::float32)
    return std::nullopt;
  const Shape& shape = graph.shape(product.output());
  const Shape gate_shape = concatenated(part_of(shape, 0, 2), Shape(shape.size() - 2, 1));
  Gated gated{product.inputs[0], product.inputs[1]};
  if (graph.shape(gated.input) != shape) std::swap(gated.input, gated.gate);
  const bool fits = graph.shape(gated.input) == shape && graph.shape(gated.gate) == gate_shape &&
                    lowering.fusion.is_stored[gated.input] &&
                    graph[gated.input].layout == graph[product.output()].layout;
  return fits ? std::optional(gated) : std::nullopt;
}

void multiply_by_gated_weights(Lowering& lowering, Gated gated, const RightOperand& filters,
                               const ConvGrid& grid, const Blocking& blocking) {
  const Tile tile = blocking.tile;
  const Expr depth = filters.depth.back();
  const TaskGrid& task = grid.tasks();
  const Exprs origin(grid.box().size(), 0);
  const PanelRun plain = Panels(lowering, filters, tile, blocking.panels).supply(0, task.panels.total, 0);
  const PanelRun scaled{lowering.code.buffer("panels", DType::float32,
                                             blocking.panels * depth * tile.columns(), Scope::scratch),
                        filters.depth};
  lowering.code.unless_staged(task.panels_key(), [&] {
    lowering.code.loops("i", {task.panels.length(), depth}, [&](const Exprs& i) {
      const Exprs k = concatenated(origin, {i[1]});
      const Expr gate = lowering.read({gated.gate, concatenated({task.matrix, i[1]}, origin)});
      lowering.code.vector_loop("c", tile.columns(), static_cast<int>(tile.columns()), [&](Expr column) {
        const Expr weight = plain.buffer[plain.line(task.panels.start() + i[0], k) * tile.columns() + column];
        lowering.code.store(scaled.buffer[scaled.line(i[0], k) * tile.columns() + column],
                            cast(DType::float32, weight) * gate);
      });
    });
  });

  const auto left = [&](Expr pixel, Expr, const Exprs& k) {
    return lowering.read({gated.input, grid.source(pixel, k.back(), origin).indices});
  };
  grid.multiply(blocking, {micro_kernel_for(lowering.target, DType::float32), left, scaled});
}

}  // namespace

bool emit_gated_pointwise(Lowering& lowering, const Stage& stage) {
  const Node& conv = stage.root();
  const auto gated = conv.is<primitive::Conv>() ? gated_input(lowering, conv) : std::nullopt;
  if (!gated) return false;
  const RightOperand filters = filters_of(lowering.graph, conv);
  const ProductExtent extent{estimate(stage.domain[0]), estimate(element_count(part_of(stage.domain, 2))),
                             estimate(filters.columns), estimate(filters.depth.back())};
  // Each thread scales all of the weights, which must then stay in its cache.
  const int64_t weight_bytes = extent.columns * extent.depth * size_of(DType::float32);
  if (!constant_of(lowering, filters) || extent.rows < 2 * extent.columns ||
      weight_bytes > lowering.target.l2_bytes / 2)
    return false;

  const Blocking blocking = tuned_blocking(lowering.choices, with_one_strip(lowering.target), extent);
  ConvGrid grid(lowering, stage, blocking);
  grid.for_each_slice([&] { multiply_by_gated_weights(lowering, *gated, filters, grid, blocking); });
  return true;
}

}  // namespace ingot
