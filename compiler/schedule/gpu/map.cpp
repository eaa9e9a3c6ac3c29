#include "compiler/schedule/generic/walk.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/schedule/point.hpp"

namespace ingot::gpu {

void emit_map(Lowering& lowering, const Stage& stage) {
  const Gpu& gpu = *lowering.target.gpu;
  const Walk walk(lowering, stage, false);
  const Shape& extents = walk.extents();
  // Vectors save instructions, but take threads away from a GPU that has too few.
  const bool has_threads_to_spare = estimate(element_count(extents)) >= gpu.processors * 256;
  const int lanes = has_threads_to_spare ? lanes_dividing(extents.back()) : 1;
  with_thread_for_each(lowering.code, gpu, extents, lanes, [&](const Exprs& start) {
    for_each_lane(lowering.code, start, lanes, [&](const Exprs& indices) {
      Point point(lowering, stage, walk.locate(indices, Exprs(stage.domain.size(), 0)));
      for (const Member& member : stage.members) point.compute(member);
    });
  });
}

}  // namespace ingot::gpu
