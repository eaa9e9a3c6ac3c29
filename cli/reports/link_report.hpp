// What inspect says of states and caches: those that a pair keeps, and those that ONNX files imply.
#pragma once

#include <ingot/plan.hpp>
#include <span>
#include <string>
#include <vector>

#include "cli/output/json.hpp"

namespace ingot::cli {

Json states_json(std::span<const runtime::Plan> entries);
/// Empty if there are none.
std::string states_text(std::span<const runtime::Plan> entries);

struct NamedInterface {
  std::string name;  ///< of the entry
  runtime::Interface interface;
};

/// The values of --cache and --state that the names and shapes of the ports imply.
struct SuggestedLinks {
  explicit SuggestedLinks(std::span<const NamedInterface> entries);

  /// As a config file has them.
  [[nodiscard]] Json json() const;
  /// As a shell takes them. Empty if there are none.
  [[nodiscard]] std::string flags() const;

  std::vector<std::string> caches;
  std::vector<std::string> states;
};

}  // namespace ingot::cli
