// What calibration asks of the runtime. The command line provides it, since the compiler links none.
#pragma once

#include <ingot/external.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/frontends/onnx/model_file.hpp"

namespace ingot::calibrate {

/// A pair that has been loaded. Its methods throw Error.
class LoadedBuild {
 public:
  virtual ~LoadedBuild() = default;

  /// Takes the inputs of the next runs from a file, and gives them.
  virtual std::span<const NamedValue> feed(const std::string& sample) = 0;
  /// Each run starts with empty caches and the same seed. Gives the seconds that it took.
  virtual double run() = 0;
  /// All but those of caches. They borrow the memory of the last run.
  [[nodiscard]] virtual std::vector<NamedValue> outputs() const = 0;
};

using Loader = std::function<std::unique_ptr<LoadedBuild>(const std::string& prefix,
                                                          std::span<const IngotNamedFunction>)>;

}  // namespace ingot::calibrate
