#include "compiler/emit/key_parameters.hpp"

#include <algorithm>

namespace ingot {

KeyParameters key_parameters(const Program& program) {
  KeyParameters parameters;
  Exprs keys;
  for (const Step& step : program.steps) {
    if (const auto* node = std::get_if<const Node*>(&step)) {
      if (const auto* draw = (*node)->as<primitive::Draw>()) keys.push_back(draw->size);
    } else if (const auto* launch = std::get_if<Launch>(&step)) {
      for (size_t i = 0; i < launch->call.sizes.size(); ++i) {
        if (std::ranges::count(keys, launch->call.sizes[i]) > 0) {
          parameters.emplace(program.kernels[launch->kernel].name, i);
        }
      }
    }
  }
  return parameters;
}

}  // namespace ingot
