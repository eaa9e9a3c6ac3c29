#include "compiler/schedule/gpu/team.hpp"

#include <algorithm>

namespace ingot::gpu {

Teams::Teams(Code& code, const Gpu& gpu, Expr thread, int64_t count, int64_t width, bool is_contiguous)
    : team(is_contiguous ? thread / width : thread % count),
      member(is_contiguous ? thread % width : thread / count),
      code_(code),
      count_(count),
      width_(width),
      is_contiguous_(is_contiguous),
      can_shuffle_(gpu.has_warps() && is_contiguous) {}

/// The threads that `writes` holds for each put down their `part`. Each member then combines every
/// `readers`-th one.
Expr Teams::through_shared_memory(Op combiner, Expr value, int64_t parts, Expr part, Expr writes,
                                  int64_t readers) const {
  const Buffer buffer = code_.buffer("parts", value.dtype(), count_ * parts, Scope::shared);
  const auto place = [&](Expr index) {
    return buffer[is_contiguous_ ? team * parts + index : index * count_ + team];
  };
  code_.branch(writes, [&] { code_.store(place(part), value); });
  code_.barrier();
  const Expr round = counter(code_.fresh_name("part"), parts / readers);
  return code_.let("total", reduce_over(combiner, round, place(round * readers + member % readers)));
}

Expr Teams::combine(Op combiner, Expr value) const {
  value = code_.let("total", value);
  if (can_shuffle_ && size_of(value.dtype()) == 4) {
    for (int64_t distance = 1; distance < std::min<int64_t>(width_, Gpu::warp); distance *= 2) {
      value = code_.let("total", make(combiner, {value, code_.let("other", shuffle(value, distance))}));
    }
    if (width_ <= Gpu::warp) return value;
    return through_shared_memory(combiner, value, width_ / Gpu::warp, member / Gpu::warp,
                                 eq(member % Gpu::warp, 0), 1);
  }
  constexpr int64_t most_parts = 16;  // that one member combines
  if (width_ > most_parts) value = through_shared_memory(combiner, value, width_, member, true, most_parts);
  const int64_t parts = std::min(width_, most_parts);
  return parts == 1 ? value : through_shared_memory(combiner, value, parts, member, member < parts, 1);
}

}  // namespace ingot::gpu
