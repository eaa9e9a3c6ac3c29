#include "compiler/target/fleet.hpp"

#include <tuple>

#include "compiler/support/error.hpp"

namespace ingot {

std::vector<Target> as_fleet(std::vector<Target> cpus) {
  std::ranges::sort(cpus, {}, [](const Target& cpu) {
    return std::tuple(cpu.lanes, cpu.features.size(), cpu.features, cpu.cpu);
  });
  if (const auto twin = std::ranges::adjacent_find(cpus, {}, &Target::features); twin != cpus.end()) {
    throw Error(fmt::format("-mcpu has both {} and {}, which would run the same instructions", twin[0].cpu,
                            twin[1].cpu),
                "leave one of them out");
  }
  constexpr int64_t widest_vector = 16;  // of floats, which is also a line of the cache
  for (Target& cpu : cpus) cpu.strip_columns = widest_vector;
  return cpus;
}

size_t leader_of(const std::vector<Target>& fleet) {
  // AVX2 lies between the others, and so its choices are the least wrong for them.
  const auto leader = std::ranges::find_if(fleet, [](const Target& cpu) { return cpu.has("avx2"); });
  return leader == fleet.end() ? fleet.size() - 1 : leader - fleet.begin();
}

std::vector<std::string> common_features(const std::vector<Target>& fleet) {
  std::vector<std::string> features = fleet.front().features;
  for (const Target& cpu : fleet) std::erase_if(features, [&](const auto& name) { return !cpu.has(name); });
  return features;
}

Target with_one_strip(Target target) {
  target.joins_strips = false;
  return target;
}

Target without_strips(Target target) {
  target.strip_columns = 0;
  return target;
}

}  // namespace ingot
