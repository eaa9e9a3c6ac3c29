// The JavaScript that loads and runs a model's .wasm: a description of the model, and then loader.mjs.
#pragma once

#include <string>
#include <string_view>

#include "compiler/ir/plan/module.hpp"

namespace ingot {

/// It looks for `file_name` beside itself, and takes only a file that has this `stamp`.
std::string es_module(const Module& module, std::string_view file_name, std::string_view stamp);

bool is_es_module(std::string_view content);

}  // namespace ingot
