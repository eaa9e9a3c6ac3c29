// What a dense or grouped convolution costs by the direct method, in either of its two forms.
#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// Cycles of one core for the whole batch, in the faster form.
double direct_cycles(const Lowering& lowering, const Node& conv);

/// Whether to take the taps one by one (clipped_conv.cpp), rather than all at once from a padded band.
bool clips_taps(Lowering& lowering, const Node& conv);

/// Whether the clipped form also looks for zeros to skip in its input.
bool clips_zeros(const Lowering& lowering, const Node& conv);

/// Whether the clipped form reads the input where it lies, rather than copying what each tap sees.
bool clips_in_place(const Lowering& lowering, const Node& conv);

/// How many of a group's channels it multiplies at a time: so few that their copy stays in cache.
int64_t clipped_depth(const Lowering& lowering, const Node& conv);

}  // namespace ingot
