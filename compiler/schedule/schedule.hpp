// From a fused group to loop IR.
#pragma once

#include <optional>

#include "compiler/fusion/fusion.hpp"
#include "compiler/schedule/call.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

struct ScheduleOptions {
  bool is_plain = false;       ///< the reference: scalar loops on one thread, with the C library's functions
  bool uses_templates = true;  ///< for matrix products, convolutions and algorithms
  bool uses_winograd = true;
  bool is_checked = false;  ///< guards every kernel, not only the users', and poisons its buffers
  bool may_round_activations = true;
  bool widens_sums = true;  ///< in plain kernels
};

/// Of the kernels that round their activations to int8 although the graph does not.
inline constexpr std::string_view rounding_kernel_name = "packed_int8_matmul";

/// Gives nothing for a group that needs no kernel.
std::optional<Call> schedule(const Graph& graph, const Fusion& fusion, const Group& group,
                             const Target& target, ScheduleOptions options, const Settings& settings = {});

}  // namespace ingot
