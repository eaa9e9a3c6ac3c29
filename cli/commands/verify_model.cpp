// ingot verify MODEL.onnx
#include "cli/commands/verify_model.hpp"

#include <algorithm>
#include <map>

#include "cli/commands/options/tuning_records.hpp"
#include "cli/output/console.hpp"
#include "cli/tensors/values.hpp"
#include "compiler/support/temporary.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

/// A build of the model that has run once.
struct Trial {
  Trial(const VerifyCommand& command, const CompileOptions& options, const std::string& device)
      : report(build(command, options)), runner(flags_for(command, device)) {
    runner.run();
  }

  TemporaryFolder folder;
  CompileReport report;
  Runner runner;

 private:
  [[nodiscard]] std::string prefix() const { return folder.path_of("model"); }

  [[nodiscard]] CompileReport build(const VerifyCommand& command, const CompileOptions& options) const {
    log_step(fmt::format("compiling {} at -O{}", command.runner.pair, options.optimizations.level));
    return compile(command.runner.pair, prefix(), options);
  }

  [[nodiscard]] RunnerFlags flags_for(const VerifyCommand& command, const std::string& device) const {
    RunnerFlags flags = command.runner;
    flags.pair = prefix();
    flags.shapes = {};  // they are compiled in
    flags.seed = flags.seed.value_or(0);
    flags.device = device;
    return flags;
  }
};

std::optional<LengthMismatch> length_mismatch(const Trial& actual, const Trial& expected) {
  return first_length_mismatch(actual.runner.output_values(), expected.runner.output_values());
}

/// Sums in another order err in proportion to their terms, even where those cancel.
Tolerance tolerance_for(const VerifyCommand& command, const Tensor& wanted) {
  const double usual = usual_tolerance(wanted.dtype());
  return {command.rtol.value_or(usual), command.atol.value_or(usual * magnitude(wanted))};
}

/// `exact` and `plain` differ only in the precision of their sums. A model that magnifies that difference, as
/// one does that subtracts a squared mean from a mean square, leaves a right build as much room.
Verdict allowing_for_rounding(const NamedTensor& actual, const Tensor& exact, const Tensor& plain,
                              Tolerance tolerance) {
  constexpr double margin = 4;
  const double spread = largest_finite_difference(plain, exact);
  tolerance.absolute += margin * spread;
  Comparison comparison = compare(actual.tensor, exact, tolerance);
  // Rounding may decide more than last bits: a label, a shape or a NaN.
  if (compare(actual.tensor, plain, tolerance).matches()) comparison = {.max_error = comparison.max_error};
  return {actual.name, comparison, spread};
}

std::vector<Verdict> against_reference(const VerifyCommand& command, CompileOptions options,
                                       const Trial& optimised) {
  options.optimizations.level = 0;
  options.optimizations.disabled.clear();
  options.tuning.clear();
  if (optimised.runner.is_on_gpu()) options.target = "llvm";
  const Trial reference(command, options, "");
  if (const auto mismatch = length_mismatch(optimised, reference))
    return {{mismatch->name, mismatch->comparison}};
  const std::vector<NamedTensor> actual = optimised.runner.outputs();
  const std::vector<NamedTensor> exact = reference.runner.outputs();
  options.widens_sums = false;
  std::optional<Trial> plain;

  std::vector<Verdict> verdicts;
  for (size_t i = 0; i < actual.size(); ++i) {
    const Tolerance tolerance = tolerance_for(command, exact[i].tensor);
    Verdict& verdict =
        verdicts.emplace_back(Verdict{actual[i].name, compare(actual[i].tensor, exact[i].tensor, tolerance)});
    if (verdict.comparison.matches() || command.atol || command.rtol) continue;
    if (!plain) plain.emplace(command, options, "");
    if (length_mismatch(*plain, reference)) continue;
    verdict = allowing_for_rounding(actual[i], exact[i].tensor, plain->runner.outputs()[i].tensor, tolerance);
  }
  return verdicts;
}

std::optional<Verdict> first_difference(const std::vector<Verdict>& verdicts) {
  const auto found = std::ranges::find_if_not(verdicts, &Comparison::matches, &Verdict::comparison);
  return found == verdicts.end() ? std::nullopt : std::optional(*found);
}

RoundingCost cost_of(const Trial& rounded, const Trial& exact, const std::string& weights) {
  std::vector<std::string> causes;
  if (!weights.empty()) causes.push_back(weights + " weights");
  if (rounded.report.rounds_activations) causes.emplace_back("int8 activations");
  RoundingCost cost{join(causes, " and "), rounded.report.weight_bytes, exact.report.weight_bytes};
  std::map<std::string, Tensor> expected;
  for (const auto& [name, tensor] : exact.runner.outputs()) expected.emplace(name, tensor);
  for (const auto& [name, actual] : rounded.runner.outputs()) {
    const auto found = expected.find(name);
    if (found == expected.end()) continue;  // rounding has made a sequence longer
    const Tensor& wanted = found->second;
    if (wanted.dtype() == DType::string) continue;
    cost.outputs.push_back({name, compare(actual, wanted, {}).max_error, relative_error(actual, wanted)});
  }
  return cost;
}

}  // namespace

Findings verify_model(const VerifyCommand& command) {
  CompileOptions options = compile_options(command.runner.pair, command.compile, command.runner.shapes);
  options.tuning = read_tuning(command.compile.tuning_records);
  const auto trial = [&](const CompileOptions& choices) {
    return Trial(command, choices, command.runner.device);
  };
  const Trial as_asked = trial(options);
  warn_of_unused(options.tuning, as_asked.report.tuning);
  // -O0 rounds the weights alike, but never the activations.
  options.optimizations.disabled.emplace(int8_activations.name);
  std::optional<Trial> unrounded;
  if (as_asked.report.rounds_activations) unrounded.emplace(command, options, command.runner.device);
  const Trial& optimised = unrounded ? *unrounded : as_asked;
  Findings findings{.outputs = against_reference(command, options, optimised)};
  if (options.weights != WeightType::as_given) {
    CompileOptions exact = options;
    exact.weights = WeightType::as_given;
    findings.cost = cost_of(as_asked, trial(exact), command.compile.weights);
  } else if (unrounded) {
    findings.cost = cost_of(as_asked, optimised, "");
  }
  const std::optional<Verdict> output = first_difference(findings.outputs);
  if (!output) return findings;

  // Only now, because a tensor that is an output is fused and laid out differently.
  options.import.exposes_intermediates = true;
  options.padding_mask.clear();
  try {
    findings.first = first_difference(against_reference(command, options, trial(options)));
    if (!findings.first) log_warning("the difference vanishes when every tensor is an output");
  } catch (const std::runtime_error& error) {
    log_warning(fmt::format("cannot compare the tensors before the outputs: {}", error.what()));
  }
  if (!findings.first) findings.first = output;
  return findings;
}

}  // namespace ingot::cli
