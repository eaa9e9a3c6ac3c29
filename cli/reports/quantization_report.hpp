// What quantizing has chosen, and what that costs and gains.
#pragma once

#include "cli/output/json.hpp"
#include "compiler/calibrate/choices.hpp"

namespace ingot::cli {

/// Of what the user might not expect: a float build, or an error that is not known well.
void warn_about(const calibrate::Choices& choices);

void print_quantization(const calibrate::Choices& choices, int64_t weight_bytes);
Json quantization_json(const calibrate::Choices& choices);

}  // namespace ingot::cli
