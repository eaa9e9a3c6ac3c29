// A depthwise convolution whose taps or windows lie far apart. Neighbouring pixels share no inputs, so a band
// would only be a copy. Each pixel reads those of its taps that lie inside the input, where they lie.
#include <bit>
#include <optional>

#include "compiler/schedule/cpu/conv/depthwise_sums.hpp"
#include "compiler/schedule/cpu/conv/taps.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {

void emit_sparse_depthwise(Lowering& lowering, const Stage& stage) {
  Code& code = lowering.code;
  const Target& target = lowering.target;
  const Node& conv = stage.root();
  const Window& window = conv.as<primitive::Conv>()->window;
  const int64_t channels = conv.as<primitive::Conv>()->groups;
  const Shape image = part_of(lowering.graph.shape(conv.inputs[0]), 2);
  const Shape pixels = part_of(stage.domain, 2);
  const RightOperand filters = depthwise_filters(lowering.graph, conv);
  const int64_t vectors = target.strip_columns != 0     ? target.strip_columns / target.lanes
                          : channels > 4 * target.lanes ? 8
                                                        : 2;
  const Tile block{1, static_cast<int>(vectors), target.lanes};
  const int64_t width = block.columns();

  // A task reads a pixel's channels in one stretch, which the core foresees.
  constexpr int64_t sums_per_task = 1 << 15;
  const Expr rows =
      even_piece(pixels[0], max(sums_per_task / max(element_count(part_of(pixels, 1)) * channels, 1), 1));
  const int64_t blocks = ceil_div(channels, width);
  const int64_t most_blocks = estimate(pixels[0]) < 8 ? 1 : blocks;  // or there would be too few tasks
  const TaskShape all{stage.domain[0], {pixels[0], rows}, {blocks, most_blocks}};
  const Panels panels(lowering, filters, block, most_blocks);
  const bool skips = conv.inputs.size() <= 2 && may_skip_padding(lowering, conv);
  const Expr padding = cast(DType::float32, padding_of(lowering, conv));

  const auto emit_pixel = [&](const TaskGrid& grid, const PanelRun& weights, const Exprs& position) {
    Exprs first_taps(window.size(), 0);
    Shape counts = filters.depth;
    for (size_t axis = 0; skips && axis < window.size(); ++axis) {
      const IndexRange inside = taps_inside(window[axis], image[axis], {position[axis], position[axis] + 1});
      const IndexRange taps = clipped(code, inside, counts[axis], counts[axis]);
      first_taps[axis] = taps.first;
      counts[axis] = taps.count();
    }
    const auto emit_block = [&](Expr slot, int64_t columns, int lanes) {
      code.vector_loop("c", columns, lanes, [&](Expr column) {
        const Expr channel = (grid.panels.start() + slot) * width + column;
        const Expr sum = code.let("sum", cast(DType::float32, 0));
        code.loops("tap", counts, [&](Exprs tap) {
          Exprs source{grid.matrix, channel};
          Expr is_inside = true;
          for (size_t axis = 0; axis < tap.size(); ++axis) {
            tap[axis] = tap[axis] + first_taps[axis];
            source.push_back(window[axis].source(position[axis], tap[axis]));
            if (!skips) is_inside = is_inside && source.back() >= 0 && source.back() < image[axis];
          }
          const auto add = [&](Expr input) {
            const Expr weight = weights.buffer[weights.line(slot, tap) * width + column];
            code.assign(sum, fma(cast(DType::float32, input), cast(DType::float32, weight), sum));
          };
          code.branch(
              is_inside, [&] { add(lowering.read({conv.inputs[0], source})); }, [&] { add(padding); });
        });
        emit_epilogue(lowering, stage, concatenated({grid.matrix, channel}, position),
                      cast(conv.definition.dtype(), sum));
      });
    };
    code.loop("block", grid.panels.length(), [&](Expr slot) {
      code.branch(
          channels % width == 0 ? true : grid.panels.start() + slot < channels / width,
          [&] {
            emit_block(slot, width, target.lanes * static_cast<int>(std::bit_floor<uint64_t>(vectors)));
          },
          [&] { emit_block(slot, channels % width, target.lanes); });
    });
  };

  const Expr pixel_cycles = most_blocks * vectors * element_count(filters.depth);
  const Tasks tasks({all.count(), rows, rows * element_count(part_of(pixels, 1)) * pixel_cycles});
  tasks.emit(code, [&](Expr number, std::optional<Slice> units) {
    const TaskGrid grid(code, all, number);
    const Slice taken = units ? tasks.scaled(code, *units, grid.rows.length(), rows) : grid.rows.taken();
    const PanelRun weights = panels.supply(grid.panels.start(), grid.panels.length(), grid.panels.number);
    code.loops("i", concatenated({taken.count}, part_of(pixels, 1)), [&](Exprs position) {
      position[0] = code.let_index("row", grid.rows.start() + taken.first + position[0], pixels[0]);
      emit_pixel(grid, weights, position);
    });
  });
}

}  // namespace ingot
