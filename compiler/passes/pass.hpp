// A pass is a function from a graph to a graph, and a row of the table in passes.hpp.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/ir/graph/change.hpp"
#include "compiler/ir/graph/graph.hpp"
#include "compiler/target/scalar_cores.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// What to convert a model's float weights to.
enum class WeightType : uint8_t { as_given, float16, int8, int4 };

/// Rewrites the products of a graph whose weights are settled: see quantize/products.hpp.
using Quantizer = std::function<void(Graph&)>;

/// All that a pass may know besides its graph.
struct PassContext {
  Target target;
  WeightType weights = WeightType::as_given;
  std::vector<std::pair<std::string, std::string>> caches;  ///< the names of an input and an output
  bool is_checked = false;
  std::string padding_mask;     ///< the input that --skip-padding names
  bool shares_weights = false;  ///< with another version of the model
  Quantizer quantizer;
  std::set<uint64_t> shared_matrices;  ///< with other entries: see find_shared_matrices
};

struct Pass {
  enum class Need : uint8_t {
    required,  ///< by the later stages or by a flag, so it cannot be turned off
    optional,
    tunable,  ///< optional, and a model may be faster without it
  };
  enum class Devices : uint8_t { all, cpu, gpu };
  enum class Aim : uint8_t {
    less_work,
    width,             ///< work for more lanes or threads, which a microcontroller lacks
    width_for_memory,  ///< the same, with a larger arena
  };

  std::string_view name;
  /// Says which nodes it removed or replaced.
  Changes (*run)(Graph&, const PassContext&);
  int level = 0;  ///< the lowest -O level at which it runs
  Need need = Need::optional;
  Devices devices = Devices::all;
  Aim aim = Aim::less_work;

  [[nodiscard]] bool serves(const Target& target) const {
    if (aim != Aim::less_work && is_scalar(target)) return false;
    if (aim == Aim::width_for_memory && target.prefers_size && !target.gpu) return false;
    return devices == Devices::all || (devices == Devices::gpu) == target.gpu.has_value();
  }
};

/// In the order in which they run.
std::span<const Pass> graph_passes();

}  // namespace ingot
