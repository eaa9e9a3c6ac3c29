// What -O and --disabled-pass switch: the graph's passes, and these choices of the later stages.
#pragma once

#include <initializer_list>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

struct Optimization {
  std::string_view name;
  int level = 0;  ///< the lowest -O level that has it
};

inline constexpr Optimization fusing{"fuse", 1};
inline constexpr Optimization chaining{"chain-stages", 3};
inline constexpr Optimization templates{"templates", 2};
inline constexpr Optimization winograd{"winograd", 3};
inline constexpr Optimization int8_activations{"int8-activations", 2};

struct Optimizations {
  int level = 3;
  std::set<std::string, std::less<>> disabled;

  [[nodiscard]] bool has(Optimization one) const {
    return level >= one.level && !disabled.contains(one.name);
  }
  /// Of the first that is off. Empty if they are all on.
  [[nodiscard]] std::string why_off(std::initializer_list<Optimization> needed) const;
};

/// All that can be turned off, in the order in which they first run.
std::vector<std::string> optimization_names();
/// All that --print-ir-after takes: those, the required passes, "import" and "plan".
std::vector<std::string> printable_stages();

}  // namespace ingot
