#include "compiler/driver/optimizations.hpp"

#include <fmt/core.h>

#include "compiler/passes/pass.hpp"

namespace ingot {

std::string Optimizations::why_off(std::initializer_list<Optimization> needed) const {
  for (const Optimization& one : needed) {
    if (level < one.level) return fmt::format("{} runs only from -O{}", one.name, one.level);
    if (!has(one)) return fmt::format("{} is turned off by --disabled-pass", one.name);
  }
  return {};
}

std::vector<std::string> optimization_names() {
  std::vector<std::string> names;
  for (const Pass& pass : graph_passes()) {
    if (pass.need != Pass::Need::required) names.emplace_back(pass.name);
  }
  for (const Optimization& one : {fusing, chaining, templates, winograd, int8_activations})
    names.emplace_back(one.name);
  return names;
}

}  // namespace ingot
