#include "runtime/exec/ports/extents.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {
namespace {

constexpr auto starts_before = [](const MemoryRange& a, const MemoryRange& b) {
  return a.space != b.space ? a.space < b.space : a.first < b.first;
};

}  // namespace

void Extents::refuse_overlaps() {
  const std::span extents(slots_.data(), count_);
  std::ranges::sort(extents, starts_before, &Extent::memory);
  // Comparing with the extent that reaches furthest is enough: it contains every other overlap.
  const Extent* furthest = nullptr;
  for (const Extent& extent : extents) {
    if (furthest == nullptr || furthest->memory.space != extent.memory.space) {
      furthest = &extent;
      continue;
    }
    if (extent.memory.first < furthest->memory.end && (extent.is_output || furthest->is_output)) {
      const auto [output, other] =
          extent.is_output ? std::pair(&extent, furthest) : std::pair(furthest, &extent);
      fail(INGOT_INVALID_ARGUMENT, "output \"", output->port->name, "\" overlaps ", other->role(), " \"",
           other->port->name, "\"; each output needs memory of its own",
           other->is_output ? "" : ", unless --cache binds it to that very input");
    }
    if (extent.memory.end > furthest->memory.end) furthest = &extent;
  }
}

const Extent* Extents::find_within(const MemoryRange& range) const {
  const std::span extents(slots_.data(), count_);
  const auto found = std::ranges::lower_bound(extents, range, starts_before, &Extent::memory);
  if (found == extents.end()) return nullptr;
  return found->memory.space == range.space && found->memory.first < range.end ? &*found : nullptr;
}

}  // namespace ingot::runtime
