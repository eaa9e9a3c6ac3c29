// The optimisations, and when each one runs.
#pragma once

#include <span>
#include <string_view>

#include "compiler/driver/pipeline.hpp"
#include "compiler/passes/passes.hpp"

namespace ingot {

/// One with no name cannot be turned off.
struct Pass {
  std::string_view name;
  int level = 0;  ///< the lowest -O level at which it runs
  Changes (*run)(Graph&) = nullptr;
  Changes (*run_for_gpu)(Graph&, const Gpu&) = nullptr;
  bool is_for_cpu_only = false;
  Changes (*run_as_asked)(Graph&, const CompileOptions&, const Target&) = nullptr;
  bool is_tunable = false;  ///< whether a model may be faster without it

  [[nodiscard]] bool is_on(const CompileOptions& options) const {
    return options.opt_level >= level && !options.disabled_passes.contains(std::string(name));
  }
};

/// In the order in which they run.
std::span<const Pass> graph_passes();

// These are choices of the later stages.
inline constexpr Pass fusing{"fuse", 1};
inline constexpr Pass templates{"templates", 2};
inline constexpr Pass chaining{"chain-stages", 3};
inline constexpr Pass winograd{"winograd", 3};
inline constexpr Pass int8_activations{"int8-activations", 2};

/// Empty if they are all on.
std::string why_off(std::initializer_list<Pass> passes, const CompileOptions& options);

}  // namespace ingot
