// Builds of a model that call back while they run. That reaches into branches and loops too, and no
// activation outlives its layer.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/calibrate/layers.hpp"
#include "compiler/calibrate/measuring/workbench.hpp"
#include "compiler/calibrate/statistics/dense.hpp"
#include "compiler/passes/quantize/layer_choice.hpp"

namespace ingot::calibrate {

/// The float model, which shows what its layers read and give.
class Observer {
 public:
  enum class Sight : uint8_t {
    inputs,   ///< a row for each token or pixel, and a column for each channel
    factors,  ///< of some of the sums, a row for each
    energy,   ///< one element: the sum of the squares of a product's results
  };
  using Watcher = std::function<void(size_t layer, Sight, const Dense&)>;

  Observer(const Workbench& workbench, const std::vector<Layer>& layers);
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;

  void run(const std::string& sample, Watcher watcher);

 private:
  static int32_t receive(IngotCall* call);

  std::unique_ptr<Build> build_;
  Watcher watcher_;
  std::exception_ptr failure_;
};

/// The float model, in which each run may quantize some layers.
class Switchboard {
 public:
  Switchboard(const Workbench& workbench, std::span<const LayerChoice> layers);
  Switchboard(const Switchboard&) = delete;
  Switchboard& operator=(const Switchboard&) = delete;

  /// For the runs that follow.
  void feed(const std::string& sample);
  /// Adds how far the outputs move when these layers alone are quantized.
  void compare(std::span<const size_t> layers, OutputErrors& errors);

 private:
  static int32_t answer(IngotCall* call);

  std::span<const size_t> none_;
  std::span<const size_t> quantized_;
  std::unique_ptr<Build> build_;
  std::unique_ptr<LoadedBuild> reference_;
};

}  // namespace ingot::calibrate
