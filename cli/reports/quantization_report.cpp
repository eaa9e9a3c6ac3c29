#include "cli/reports/quantization_report.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "cli/output/console.hpp"

namespace ingot::cli {
namespace {

using calibrate::Choices;
using calibrate::LayerNote;
using calibrate::OutputError;

std::string_view activation_scales(const LayerChoice& layer) {
  if (!rounds_activations(layer.precision)) return {};
  return layer.input.range ? "fixed" : "run-time";
}

std::string_view reason_text(LayerNote::Reason reason) {
  constexpr auto texts =
      std::to_array<std::string_view>({"", "integers are no faster", "for the budget", "no sample reaches it",
                                       "not all of its numbers are finite"});
  return texts[static_cast<size_t>(reason)];
}

std::string_view why_float(const Choices& choices) {
  const auto has = [&](LayerNote::Reason reason) {
    return std::ranges::count(choices.notes, reason, &LayerNote::reason) > 0;
  };
  if (choices.notes.empty()) return "the model has no product or convolution with float weights to quantize";
  if (has(LayerNote::Reason::budget)) return "no layer fits the budget";
  return has(LayerNote::Reason::slower) ? "integers would be no faster on this target"
                                        : "no layer can be calibrated";
}

Json or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }
Json or_null(std::optional<double> number) { return number ? Json(*number) : Json(); }

void print_layers(const Choices& choices) {
  std::vector<Row> rows{{"layer", "weights", "precision", "scales", "error", ""}};
  std::map<std::string_view, size_t> counts;
  for (size_t i = 0; i < choices.layers.size(); ++i) {
    const auto& [nodes, weights, bits, error, reason] = choices.notes[i];
    const std::string_view precision = choices.precision_name(choices.layers[i]);
    ++counts[precision];
    rows.push_back(
        {nodes.size() == 1 ? nodes[0] : fmt::format("{} and {} more", nodes[0], nodes.size() - 1),
         std::to_string(weights), std::string(precision), std::string(activation_scales(choices.layers[i])),
         error.value_or(0) > 0 ? fmt::format("{:.4f}", *error) : "", std::string(reason_text(reason))});
  }
  if (counts.empty()) return;
  print_result(table_text(rows, "lrllrl"));
  print_line(
      "{}: {}; {:.2f} bits a weight", counted(choices.layers.size(), "layer"),
      join(counts, ", ", [](const auto& count) { return fmt::format("{} {}", count.second, count.first); }),
      choices.bits_per_weight());
}

}  // namespace

void warn_about(const Choices& choices) {
  if (choices.is_float_build())
    return log_warning(fmt::format("this is the float build: {}", why_float(choices)));
  if (!choices.measurement)
    return log_warning("the error is not known; measure and limit it with --calibration");
  for (const OutputError& output : choices.measurement->outputs) {
    if (!output.is_label || static_cast<double>(output.elements) * choices.measurement->budget >= 1) continue;
    log_warning(
        fmt::format("only {} of {} could be compared, too few to show a share of {}; give more samples",
                    counted(output.elements, "label"), in_quotes(output.name), choices.measurement->budget));
  }
}

void print_quantization(const Choices& choices, int64_t weight_bytes) {
  print_layers(choices);
  if (choices.is_float_build()) return print_line("this is the float build: {}", why_float(choices));
  if (!choices.measurement) return print_line("the error was not measured, for want of samples");
  const calibrate::Measurement& measured = *choices.measurement;
  const OutputError worst = worst_of(measured.outputs);
  print_line("{} {:.4f} in {}, or {:.4f} with a margin for other inputs; the budget is {}",
             worst.is_label ? "differing labels" : "relative error", worst.error, in_quotes(worst.name),
             worst.bound, measured.budget);
  print_line("measured on {} beside the {} that calibrated it, {}",
             counted(measured.held_out_samples, "sample"), measured.seen_samples,
             measured.ran_target ? "with this build" : "with a build that has the same integers");
  print_line("{} of weights in place of {}{}", bytes_text(weight_bytes),
             bytes_text(measured.float_weight_bytes),
             measured.speedup ? fmt::format(", and {:.2f}x the float build's speed", *measured.speedup) : "");
}

Json quantization_json(const Choices& choices) {
  const auto layer_json = [&](int64_t i) {
    const auto& [nodes, weights, bits, error, reason] = choices.notes[i];
    return Json::object({{"nodes", Json::array(nodes)},
                         {"weights", weights},
                         {"precision", choices.precision_name(choices.layers[i])},
                         {"scales", or_null(activation_scales(choices.layers[i]))},
                         {"error", or_null(error)},
                         {"reason", or_null(name_of(reason))}});
  };
  const auto output_json = [](const OutputError& output) {
    return Json::object({{"name", output.name},
                         {"label", output.is_label},
                         {"elements", output.elements},
                         {"error", output.error},
                         {"bound", output.bound}});
  };
  const calibrate::Measurement measured = choices.measurement.value_or(calibrate::Measurement());
  const auto if_measured = [&](const Json& value) { return choices.measurement ? value : Json(); };
  double error = 0;
  for (const OutputError& output : measured.outputs) error = std::max(error, output.error);
  return Json::object({{"float_build", choices.is_float_build()},
                       {"max_error", if_measured(measured.budget)},
                       {"error", if_measured(error)},
                       {"outputs", Json::array(measured.outputs, output_json)},
                       {"seen_samples", measured.seen_samples},
                       {"held_out_samples", measured.held_out_samples},
                       {"ran_target", measured.ran_target},
                       {"bits_per_weight", choices.bits_per_weight()},
                       {"float_weight_bytes", if_measured(measured.float_weight_bytes)},
                       {"speedup", or_null(measured.speedup)},
                       {"layers", Json::array(first_integers(choices.layers.size()), layer_json)}});
}

}  // namespace ingot::cli
