// ingot verify
#include <algorithm>
#include <cmath>

#include "cli/commands/commands.hpp"
#include "cli/commands/verify_model.hpp"
#include "cli/output/console.hpp"
#include "cli/output/json.hpp"
#include "cli/tensors/compare.hpp"
#include "cli/tensors/convert.hpp"
#include "cli/tensors/tensor_file.hpp"
#include "cli/tensors/values.hpp"

namespace ingot::cli {
namespace {

void check_tolerance(std::string_view flag, std::optional<double> value) {
  if (value && (!std::isfinite(*value) || *value < 0)) {
    throw UsageError(fmt::format("{}: expected a number from 0 up, given {}", flag, *value));
  }
}

Comparison judge(const Tensor& actual, const StoredTensor& stored, const VerifyCommand& command) {
  if (stored.shape != actual.shape()) return shape_mismatch(actual.shape(), stored.shape);
  if (stored.is_void) require_convertible(stored, actual.dtype());
  const Tensor expected = stored.load();
  const double usual = usual_tolerance(actual.dtype());
  const bool holds_bits = holds_bits_of(expected.dtype(), actual.dtype());
  return compare(actual, holds_bits ? convert(expected, actual.dtype()) : expected,
                 {command.rtol.value_or(usual), command.atol.value_or(usual)});
}

/// One for each tensor, unless there are none to compare.
void add_verdicts(const NamedValue& actual, const StoredValue& expected, const VerifyCommand& command,
                  std::vector<Verdict>& verdicts) {
  const Comparison lengths = compare_lengths(actual, expected.kind, expected.tensors.size());
  if (!lengths.matches() || actual.tensors.empty()) {
    verdicts.push_back({actual.name, lengths});
    return;
  }
  for (size_t position = 0; const auto& [name, tensor] : spelled({&actual, 1})) {
    verdicts.push_back({name, judge(tensor, expected.tensors[position++], command)});
  }
}

Json verdict_json(const Verdict& verdict) {
  const Comparison& comparison = verdict.comparison;
  return Json::object({
      {"name", verdict.name},
      {"match", comparison.matches()},
      {"mismatches", comparison.mismatches},
      {"max_abs_error", comparison.max_error},
      {"rounding_spread", verdict.rounding_spread ? Json(*verdict.rounding_spread) : Json()},
      {"difference", comparison.matches() ? Json() : Json(comparison.difference)},
  });
}

Row verdict_row(const Verdict& verdict) {
  const Comparison& comparison = verdict.comparison;
  if (!comparison.matches()) return {verdict.name, "DIFFERS", comparison.difference};
  std::string error = fmt::format("largest error {:.2g}", comparison.max_error);
  if (verdict.rounding_spread)
    error += fmt::format(", where the rounding of sums alone makes {:.2g}", *verdict.rounding_spread);
  return {verdict.name, "matches", error};
}

Json cost_json(const RoundingCost& cost) {
  const auto output_json = [](const RoundingCost::Output& output) {
    return Json::object({{"name", output.name},
                         {"max_abs_error", output.max_error},
                         {"relative_error", output.relative_error}});
  };
  return Json::object({{"cause", cost.cause},
                       {"weight_bytes", cost.weight_bytes},
                       {"exact_weight_bytes", cost.exact_weight_bytes},
                       {"outputs", Json::array(cost.outputs, output_json)}});
}

void print_cost(const RoundingCost& cost) {
  print_result("\n");
  print_line("the cost of {}, with {} of weights in place of {}:", cost.cause, bytes_text(cost.weight_bytes),
             bytes_text(cost.exact_weight_bytes));
  std::vector<Row> rows;
  for (const auto& [name, largest, relative] : cost.outputs) {
    rows.push_back(
        {name, fmt::format("relative error {:.2g}", relative), fmt::format("largest error {:.2g}", largest)});
  }
  print_result(table_text(rows, "lll"));
}

Findings verify_pair(const VerifyCommand& command) {
  Runner runner(command.runner);
  const std::vector<StoredTensor> arrays = open_tensor_files(command.expected);
  if (arrays.empty()) refuse("there is nothing to compare: no array is in {}", join(command.expected, ", "));
  const auto expected = match_values(arrays, runner.declared_outputs(), "output");

  runner.run();
  Findings findings;
  for (size_t position = 0; const NamedValue& actual : runner.output_values()) {
    if (const std::optional<StoredValue>& wanted = expected[position++]) {
      add_verdicts(actual, *wanted, command, findings.outputs);
    } else if (command.all_outputs) {
      refuse("output {} has no expected array in {}", in_quotes(actual.name), join(command.expected, ", "));
    } else {
      findings.unchecked.push_back(actual.name);
    }
  }
  if (!findings.unchecked.empty()) {
    log_warning("not checked, for lack of an expected array: " + join(findings.unchecked, ", ", in_quotes));
  }
  return findings;
}

}  // namespace

ExitCode execute(const VerifyCommand& command, const OutputFlags& output) {
  check_tolerance("--rtol", command.rtol);
  check_tolerance("--atol", command.atol);
  refuse_standalone(command.runner.pair);
  if (command.expected.empty() && names_a_pair(command.runner.pair)) {
    throw UsageError("--expected is required to verify a pair", "or pass MODEL.onnx, to hold it against -O0");
  }
  const auto [verdicts, unchecked, first, cost] =
      command.expected.empty() ? verify_model(command) : verify_pair(command);

  const bool all_match = std::ranges::all_of(verdicts, &Comparison::matches, &Verdict::comparison);
  if (output.json) {
    print_json({{"match", all_match},
                {"outputs", Json::array(verdicts, verdict_json)},
                {"unchecked", Json::array(unchecked)},
                {"first_difference", first ? verdict_json(*first) : Json()},
                {"rounding_cost", cost ? cost_json(*cost) : Json()}});
  } else if (!output.quiet || !all_match) {
    std::vector<Row> rows(verdicts.size());
    std::ranges::transform(verdicts, rows.begin(), verdict_row);
    print_result(table_text(rows, "lll"));
    if (first) {
      print_line("the first tensor that differs is {}: {}", in_quotes(first->name),
                 first->comparison.difference);
    }
    if (cost) print_cost(*cost);
  }
  return all_match ? ExitCode::done : ExitCode::different;
}

}  // namespace ingot::cli
