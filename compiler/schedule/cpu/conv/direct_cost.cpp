#include "compiler/schedule/cpu/conv/direct_cost.hpp"

#include <algorithm>

#include "compiler/schedule/cpu/conv/conv_grid.hpp"
#include "compiler/schedule/cpu/conv/taps.hpp"
#include "compiler/schedule/cpu/matmul/integer/cost_model.hpp"
#include "compiler/schedule/cpu/matmul/sparse_rows.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {
namespace {

struct Costs {
  double padded = 0;
  double clipped = 0;
};

/// Whether the sizes and the weights allow the clipped form, and there is any padding to leave out.
bool has_clipped_form(const Lowering& lowering, const Node& conv) {
  const auto sizes = static_sizes(lowering.graph.shape(conv.inputs[1]));
  return sizes && std::ranges::count(*sizes, 0) == 0 && has_padding(lowering.graph, conv) &&
         (!is_integer_product(conv) || constant_of(lowering, filters_of(lowering.graph, conv))) &&
         may_skip_padding(lowering, conv);
}

Costs costs_of(const Lowering& lowering, const Node& conv) {
  const Graph& graph = lowering.graph;
  const Target& target = lowering.target;
  const auto& [window, groups] = *conv.as<primitive::Conv>();
  const Shape& output = graph.shape(conv.output());
  const Shape& weights = graph.shape(conv.inputs[1]);
  const int64_t rows = output[0].as_integer().value_or(1) * estimate(element_count(part_of(output, 2)));
  const int64_t filters = estimate(weights[0]) / groups;
  const int64_t channels = estimate(weights[1]);
  const int64_t taps = estimate(element_count(part_of(weights, 2)));
  const bool is_integer = is_integer_product(conv);
  const MicroKernel* bytes = micro_kernel_for(target, DType::int8);
  const MicroKernel& kernel = !is_integer        ? *micro_kernel_for(target, DType::float32)
                              : bytes != nullptr ? *bytes
                                                 : *micro_kernel_for(target, DType::int16);

  double share = 1;
  int64_t live = 1;
  double overlap = 1;  // pixels of a band for each of the output, which is cut along one axis
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const WindowAxis& along = window[axis];
    share *= share_inside(graph, conv, axis);
    live *= estimate(along.size.as_integer() ? live_taps(along, graph.shape(conv.inputs[0])[axis + 2]).count()
                                             : along.size);
    overlap *= static_cast<double>(axis + 2 < window.size() || is_sparse(along) ? estimate(along.size)
                                                                                : along.stride);
  }

  // All of these are for one pixel of one group.
  const auto product = [&](int64_t depth) {
    constexpr int64_t some_rows = 48;
    const int64_t count = std::clamp<int64_t>(rows, 1, some_rows);
    const int64_t steps = ceil_div(depth, kernel.depth());
    return (is_integer ? integer_product_cycles(target, kernel, {1, count, filters, steps})
                       : product_cycles(choose_tile(target, count, filters), count, filters, steps)) /
           static_cast<double>(count);
  };
  const double copy = has_planar_input(graph, conv)
                          ? static_cast<double>(channels)
                          : 2.0 * static_cast<double>(ceil_div(channels, int64_t{target.lanes}));
  const auto vectors = static_cast<double>(ceil_div(filters, int64_t{target.lanes}));
  const int64_t parts = channels / clipped_depth(lowering, conv);
  const double to_add_up = (is_integer ? 5 : 2) * vectors * static_cast<double>(parts);
  const double tap = product(channels) + to_add_up + (clips_in_place(lowering, conv) ? 2 : 6 + 2 * copy);

  const auto total = [&](double pixel, int64_t stored_taps) {
    return with_cold_weights(pixel * static_cast<double>(rows) * static_cast<double>(groups),
                             stored_taps * groups * channels * filters * size_of(kernel.factors));
  };
  return {total(product(taps * channels) + overlap * copy, taps),
          total(share * static_cast<double>(taps) * tap + 2 * vectors, live)};
}

}  // namespace

double direct_cycles(const Lowering& lowering, const Node& conv) {
  const auto [padded, clipped] = costs_of(lowering, conv);
  return clipped < padded && has_clipped_form(lowering, conv) ? clipped : padded;
}

bool clips_taps(Lowering& lowering, const Node& conv) {
  if (lowering.target.prefers_size || !has_clipped_form(lowering, conv)) return false;
  const auto [padded, clipped] = costs_of(lowering, conv);
  // How many zeros there are depends on the data, so they count for little.
  const double share = clips_zeros(lowering, conv) ? 0.96 : 1;
  return lowering.choices.flag("clipped", share * clipped < padded, Shapes::weights);
}

bool clips_zeros(const Lowering& lowering, const Node& conv) {
  const int64_t pixels = estimate(element_count(part_of(lowering.graph.shape(conv.output()), 2)));
  constexpr int64_t fewest_channels = 128;  // to pay for looking at each tap
  return clipped_depth(lowering, conv) >= fewest_channels &&
         SparseRows::suits(lowering, conv.inputs[0], pixels, filters_of(lowering.graph, conv));
}

bool clips_in_place(const Lowering& lowering, const Node& conv) {
  return !is_integer_product(conv) && lowering.fusion.is_stored[conv.inputs[0]] &&
         !has_planar_input(lowering.graph, conv);
}

int64_t clipped_depth(const Lowering& lowering, const Node& conv) {
  constexpr int64_t most = 512;
  constexpr int64_t fewest = 128;
  const int64_t channels = std::max<int64_t>(estimate(lowering.graph.shape(conv.inputs[1])[1]), 1);
  if (clips_in_place(lowering, conv) || channels <= (is_integer_product(conv) ? 2 * most : most))
    return channels;
  for (int64_t depth = most; depth >= fewest; depth -= 8) {
    if (channels % depth == 0) return depth;
  }
  return channels;
}

}  // namespace ingot
