#include "compiler/driver/optimizations.hpp"

#include <fmt/core.h>

#include "compiler/passes/pass.hpp"

namespace ingot {
namespace {

std::vector<std::string> names_of(bool required_too) {
  std::vector<std::string> names;
  for (const Pass& pass : graph_passes()) {
    if (required_too || pass.need != Pass::Need::required) names.emplace_back(pass.name);
  }
  for (const Optimization& one : {fusing, chaining, templates, winograd, int8_activations})
    names.emplace_back(one.name);
  return names;
}

}  // namespace

std::string Optimizations::why_off(std::initializer_list<Optimization> needed) const {
  for (const Optimization& one : needed) {
    if (level < one.level) return fmt::format("{} runs only from -O{}", one.name, one.level);
    if (!has(one)) return fmt::format("{} is turned off by --disabled-pass", one.name);
  }
  return {};
}

std::vector<std::string> optimization_names() { return names_of(false); }

std::vector<std::string> printable_stages() {
  std::vector<std::string> names = names_of(true);
  names.insert(names.begin(), "import");
  names.emplace_back("plan");
  return names;
}

}  // namespace ingot
