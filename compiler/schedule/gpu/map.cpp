#include "compiler/schedule/generic/walk.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot::gpu {

void emit_map(Lowering& lowering, const Stage& stage) {
  const Gpu& gpu = *lowering.target.gpu;
  const Walk walk(lowering, stage, false);
  const Shape& extents = walk.extents();
  // Vectors save instructions, but take threads away from a GPU that has too few.
  const bool has_threads_to_spare = estimate(element_count(extents)) >= gpu.processors * 256;
  const int widest = lanes_dividing(extents.back());
  const int lanes = static_cast<int>(
      lowering.choices.number("lanes", has_threads_to_spare ? widest : 1, powers_of_two(1, widest)));
  with_thread_for_each(lowering, extents, lanes, [&](const Exprs& indices) {
    Point point(lowering, stage, walk.locate(indices, Exprs(stage.domain.size(), 0)));
    for (const Member& member : stage.members) point.compute(member);
  });
}

}  // namespace ingot::gpu
