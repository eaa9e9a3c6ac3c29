// Compiles candidates and races them, each in a process of its own.
#pragma once

#include <memory>

#include "compiler/driver/pipeline.hpp"
#include "compiler/tune/race.hpp"

namespace ingot::tune {

/// What to build, and how to time it.
struct MeasureInput {
  enum class Kind : uint8_t {
    baseline,  ///< the candidate becomes the base; races its sites against themselves
    sites,     ///< races the candidate's sites against the base's
    model,     ///< races the candidate as a whole against the first base
  };

  Kind kind = Kind::baseline;
  TunedKernels settings;
  double race_seconds = 0;
};

struct MeasureResult {
  enum class End : uint8_t { done, failed, stopped };

  End end = End::done;
  std::string failure;
  std::string workload;
  std::vector<Site> sites;
  std::map<std::string, Gain> site_gains;
  Gain model_gain;             ///< of a baseline, only its time
  double prepare_seconds = 0;  ///< all that came before the race
};

class Measurer {
 public:
  virtual ~Measurer() = default;

  /// Stops as soon as `keep_waiting` is false. Throws if the first baseline fails: that is the model's fault.
  virtual MeasureResult measure(const MeasureInput& input, const std::function<bool()>& keep_waiting) = 0;
};

using Loader = std::function<std::unique_ptr<LoadedPair>(const std::string& prefix)>;

/// `target` is the key of the options' target. `load` is only ever called in a child process.
std::unique_ptr<Measurer> make_measurer(std::string model_path, CompileOptions options, std::string target,
                                        Loader load);

}  // namespace ingot::tune
