#include "cli/commands/options/quantize_flags.hpp"

#include <cmath>

#include "cli/output/console.hpp"
#include "cli/output/exit_code.hpp"
#include "cli/output/progress_bar.hpp"
#include "cli/running/sample_runner.hpp"
#include "cli/tensors/tensor_file.hpp"
#include "compiler/calibrate/calibrate.hpp"
#include "compiler/calibrate/choices_file.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

constexpr double usual_budget = 0.02;

/// It is `unchanged` if the flags ask for no integers.
Precision lowest_precision(const QuantizeFlags& flags, const CompileOptions& options) {
  if (!flags.quantize.empty()) return Precision::int8;
  if (options.weights == WeightType::int4) return Precision::int4_weights;
  return options.weights == WeightType::int8 ? Precision::int8_weights : Precision::unchanged;
}

void require_cpu(Precision lowest, const CompileOptions& options) {
  if (!rounds_activations(lowest) || !targets_of(options).front().gpu) return;
  throw UsageError("int8 activations take a CPU as the target, not " + in_quotes(options.target),
                   "for a GPU, use --weights int8 or int4 with --calibration");
}

calibrate::Choices saved_choices(const std::string& model, const QuantizeFlags& flags,
                                 const CompileOptions& options) {
  calibrate::Choices choices = calibrate::read_choices(flags.choices, {model, options});
  const Precision lowest = lowest_precision(flags, options);
  if (lowest != Precision::unchanged && lowest != choices.lowest) {
    refuse("cannot use {}: it holds choices for {}, but the flags ask for {}", flags.choices,
           calibrate::name_of(choices.lowest), calibrate::name_of(lowest));
  }
  if (options.weights == WeightType::float16 && choices.other_weights != options.weights &&
      !choices.is_float_build())
    refuse("cannot use {}: it was saved without --weights f16", flags.choices);
  if (flags.max_error && !choices.measurement)
    refuse("cannot use {}: it was saved without --calibration, so its error is not known", flags.choices);
  if (flags.max_error) {
    const double bound = worst_of(choices.measurement->outputs).bound;
    if (bound > *flags.max_error) {
      refuse("cannot use {}: its error may reach {:.3g}, which is over --max-error {}", flags.choices, bound,
             *flags.max_error);
    }
    choices.measurement->budget = *flags.max_error;
  }
  require_cpu(choices.lowest, options);
  return choices;
}

calibrate::Choices calibrated_choices(const std::string& model, const QuantizeFlags& flags,
                                      const CompileOptions& options, bool shows_progress) {
  const ProgressBar bar(shows_progress);
  const auto show = [&bar, last = std::string()](double share, std::string_view task) mutable {
    if (task != last) {
      bar.erase();
      log_step(last = task);
    }
    bar.draw(share, task);
  };
  const Precision lowest = lowest_precision(flags, options);
  return calibrate::choose_with_samples(
      model, options,
      {lowest, rounds_activations(lowest) ? options.weights : WeightType::float16,
       sample_files(flags.calibration), "--calibration " + join(flags.calibration, ", "),
       flags.max_error.value_or(usual_budget), sample_loader(), show});
}

}  // namespace

void check_flags(const QuantizeFlags& flags, const CompileOptions& options) {
  const bool calibrates = !flags.calibration.empty();
  const bool reuses = !flags.choices.empty();
  if (flags.max_error && !(*flags.max_error >= 0 && std::isfinite(*flags.max_error)))
    throw UsageError("--max-error must be a number from 0 up", "0.02 allows an error of 2%");
  if (!flags.quantize.empty() && (options.weights == WeightType::int8 || options.weights == WeightType::int4))
    throw UsageError("--quantize int8 rounds the weights itself", "leave out --weights, or give it f16");
  if (calibrates && reuses)
    throw UsageError("--choices takes the place of --calibration", "give one of them");
  if (calibrates && lowest_precision(flags, options) == Precision::unchanged)
    throw UsageError("--calibration has nothing to calibrate",
                     "add --quantize int8, --weights int8 or --weights int4");
  if (flags.max_error && !calibrates && !reuses)
    throw UsageError("--max-error cannot be measured without samples", "add --calibration");
  if (!flags.save_choices.empty() && !calibrates && !reuses && flags.quantize.empty())
    throw UsageError("--save-choices has no choices to save", "add --calibration or --quantize");
  require_cpu(lowest_precision(flags, options), options);
}

std::vector<std::string> files_read(const QuantizeFlags& flags) {
  return flags.choices.empty() ? with_external_data(sample_files(flags.calibration))
                               : std::vector{flags.choices};
}

std::optional<calibrate::Choices> choices_for(const std::string& model, const QuantizeFlags& flags,
                                              const CompileOptions& options, bool shows_progress) {
  if (!flags.choices.empty()) return saved_choices(model, flags, options);
  if (flags.calibration.empty() && flags.quantize.empty()) return std::nullopt;
  return with_context("cannot compile " + model, [&] {
    return flags.calibration.empty() ? calibrate::choose_without_samples(model, options)
                                     : calibrated_choices(model, flags, options, shows_progress);
  });
}

}  // namespace ingot::cli
