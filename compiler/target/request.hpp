// The text of --target, taken apart.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/target/target.hpp"

namespace ingot {

/// Of the CPU, only what was written: LLVM must say what it means.
struct TargetRequest {
  std::string triple;
  std::string cpu;
  std::string attributes;
  std::optional<Gpu> gpu;
  std::string lowered_cpu;  ///< of -lower-to
  std::string float_abi;
};

TargetRequest parse_target_request(const std::string& text);

/// As -tensor-cores spells it.
std::string_view name_of(Gpu::TensorCores tensor_cores);

}  // namespace ingot
