#include "compiler/plan/variant.hpp"

#include <cctype>

namespace ingot {

std::vector<Variant> empty_variants(const std::vector<Target>& targets) {
  std::vector<Variant> variants;
  for (const Target& target : targets) {
    variants.push_back({target});
    if (targets.size() == 1) continue;
    std::string& suffix = variants.back().program.name_suffix = "_" + target.cpu;
    std::ranges::replace_if(suffix, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  }
  return variants;
}

}  // namespace ingot
