#include "compiler/calibrate/choices.hpp"

#include <algorithm>
#include <array>

#include "compiler/passes/quantize/quantized_products.hpp"

namespace ingot::calibrate {
namespace {

bool is_unchanged(const LayerChoice& layer) { return layer.precision == Precision::unchanged; }

}  // namespace

bool Choices::is_float_build() const {
  return other_weights == WeightType::as_given && std::ranges::all_of(layers, is_unchanged);
}

double Choices::bits_per_weight() const {
  double bits = 0;
  double weights = 0;
  for (const LayerNote& note : notes) {
    bits += note.bits * static_cast<double>(note.weights);
    weights += static_cast<double>(note.weights);
  }
  return weights == 0 ? 0 : bits / weights;
}

std::string_view Choices::precision_name(const LayerChoice& layer) const {
  return is_unchanged(layer) && other_weights == WeightType::float16 ? "f16-weights"
                                                                     : name_of(layer.precision);
}

void Choices::apply_to(CompileOptions& options) const {
  options.weights = other_weights;
  options.quantizer = nullptr;
  if (!std::ranges::all_of(layers, is_unchanged))
    options.quantizer = [layers = layers](Graph& graph) { apply_choices(graph, layers); };
}

std::string_view name_of(Precision precision) {
  constexpr auto names =
      std::to_array<std::string_view>({"float", "int4-weights", "int8-weights", "int8", "int16"});
  return names[static_cast<size_t>(precision)];
}

std::string_view name_of(LayerNote::Reason reason) {
  constexpr auto names = std::to_array<std::string_view>({"", "slower", "budget", "unreached", "not-finite"});
  return names[static_cast<size_t>(reason)];
}

}  // namespace ingot::calibrate
