// A thread takes a vector of channels at a few neighbouring pixels. Their windows overlap, so it loads each
// input and each weight once for all of them.
#include <unordered_map>

#include "compiler/schedule/gpu/factor.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot::gpu {

void emit_depthwise(Lowering& lowering, const Stage& stage) {
  Code& code = lowering.code;
  const Gpu& gpu = *lowering.target.gpu;
  const Node& node = stage.root();
  const DType dtype = node.definition.dtype();
  const Expr channels = stage.domain[1];
  const Expr width = stage.domain.back();
  const Shape taps = part_of(lowering.graph.shape(node.inputs[1]), 2);
  // With the channels as its depth, the factor is packed with neighbouring channels side by side.
  const Factor weights =
      factor_of(lowering, 1, taps, {channels}, [&](Expr, const Exprs& tap, const Exprs& channel) {
        return Access{node.inputs[1], concatenated({channel[0], 0}, tap)};
      });

  const int lanes = lanes_dividing(channels);
  const int64_t vectors = estimate(element_count(stage.domain)) / lanes;
  int64_t run = 4;
  while (run > 1 && (vectors / run < gpu.processors * 512 || run > estimate(width))) run /= 2;
  run = lowering.choices.number("run", run, powers_of_two(1, std::min<int64_t>(estimate(width), 8)));
  const Shape grid =
      concatenated(concatenated({stage.domain[0]}, part_of(stage.domain, 2, stage.domain.size() - 1)),
                   {ceil_div(width, run), channels});

  const auto convolve = [&](const Exprs& indices) {
    const Expr channel = indices.back();
    Exprs first = part_of(indices, 0, indices.size() - 1);
    first.back() = first.back() * run;
    Exprs sums;
    for (int64_t pixel = 0; pixel < run; ++pixel) sums.push_back(code.let("sum", cast(dtype, 0)));
    code.loops("tap", part_of(taps, 0, taps.size() - 1), [&](const Exprs& outer) {
      std::unordered_map<Expr, Expr> loaded;
      for (int64_t inner = 0; inner < *taps.back().as_integer(); ++inner) {
        const Exprs tap = concatenated(outer, {inner});
        const Expr weight = code.let("weight", cast(dtype, weights.element(0, tap, {channel})));
        for (int64_t pixel = 0; pixel < run; ++pixel) {
          const Expr element = under_window(lowering, node, moved_on(first, pixel), channel, tap);
          if (!loaded.contains(element)) loaded.emplace(element, code.let("input", cast(dtype, element)));
          code.assign(sums[pixel], fma(loaded.at(element), weight, sums[pixel]));
        }
      }
    });
    for (int64_t pixel = 0; pixel < run; ++pixel) {
      Exprs point = moved_on(first, pixel);
      point.insert(point.begin() + 1, channel);
      code.branch(point.back() < width, [&] { emit_epilogue(lowering, stage, point, sums[pixel]); });
    }
  };
  with_thread_for_each(lowering, grid, lanes, convolve);
}

}  // namespace ingot::gpu
