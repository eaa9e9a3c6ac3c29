// --library: external functions from shared libraries.
#pragma once

#include <ingot/external.h>

#include <span>
#include <string>
#include <vector>

namespace ingot::cli {

class FunctionLibraries {
 public:
  /// Looks for each function that `pair` names; the first library to have it wins. The libraries stay loaded
  /// until the process ends.
  FunctionLibraries(const std::vector<std::string>& paths, const std::string& pair);

  /// Those that were found.
  [[nodiscard]] std::span<const IngotNamedFunction> functions() const { return functions_; }

 private:
  std::vector<std::string> names_;
  std::vector<IngotNamedFunction> functions_;
};

}  // namespace ingot::cli
