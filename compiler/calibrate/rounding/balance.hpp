// The ways in which a layer's input could be coded.
#pragma once

#include <vector>

#include "compiler/calibrate/layers.hpp"
#include "compiler/calibrate/statistics/moments.hpp"
#include "compiler/passes/quantize/layer_choice.hpp"

namespace ingot::calibrate {

/// For each channel, the sum of the squares of the weights that multiply it.
std::vector<double> channel_energies(const Layer& layer);

/// Gains that give each channel the same size in the input as in the weights. For noise in either that is
/// alike in all channels, the product then errs least.
std::vector<float> balancing_gains(const std::vector<double>& input_energies,
                                   const std::vector<double>& weight_energies);

/// With no fixed range. It needs no samples if `gains` is empty.
InputCoding rotated_coding(const Layer& layer, std::vector<float> gains, int64_t rotation);

/// With a fixed range, which is `share` of the widest that the samples reached.
InputCoding fixed_coding(const ChannelStatistics& inputs, std::vector<float> gains, float share);

/// Those that are worth a trial, the safest first. Any samples give the same kinds in the same order.
std::vector<InputCoding> likely_codings(const Layer& layer, const ChannelStatistics& inputs,
                                        int64_t rotation);

}  // namespace ingot::calibrate
