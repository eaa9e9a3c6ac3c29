// Chooses among the ways to do a convolution by Winograd's method, and the direct method.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "compiler/schedule/cpu/conv/direct_cost.hpp"
#include "compiler/schedule/cpu/conv/taps.hpp"
#include "compiler/schedule/cpu/conv/winograd/filters.hpp"
#include "compiler/schedule/cpu/conv/winograd/kernel.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {
namespace {

constexpr double most_error_growth = 21;  // that of F(6,3) along two axes
constexpr double usual_terms = 192;       // of the sums that may have that growth
constexpr int64_t most_terms = 1024;      // that a product sums in one go
constexpr size_t most_axes = 3;
constexpr int64_t most_taps = 1024;
constexpr int64_t fewest_group_channels = 128;

/// Whether the input repeats each element along `axis` once, as a nearest upsampling makes it do.
bool is_doubled(const Lowering& lowering, ValueId input, size_t axis) {
  const Node* producer = lowering.fusion.producers[input];
  const Shape& shape = lowering.graph.shape(input);
  if (producer == nullptr || !producer->definition.defined() || shape[axis] % 2 != 0) return false;
  const auto element_at = [&](int64_t parity) {
    Exprs indices = axis_counters(shape);
    indices[axis] = counter("pair", shape[axis] / 2) * 2 + parity;
    const Reader read = [&](ValueId value, const Exprs& at) {
      const Node* inlined = lowering.fusion.is_stored[value] ? nullptr : lowering.fusion.producers[value];
      return inlined != nullptr ? instantiate(lowering.graph, *inlined, inlined->definition, at, read)
                                : element(value, lowering.graph[value].type.dtype, at);
    };
    return instantiate(lowering.graph, *producer, producer->definition, indices, read);
  };
  return element_at(0) == element_at(1);
}

/// All that transform some axis.
std::vector<Tiling> tilings_of(const Lowering& lowering, const Node& conv) {
  using enum WinogradTransform::Kind;
  std::vector<Tiling> tilings(1);
  for (size_t axis = 2; const WindowAxis& window : conv.as<primitive::Conv>()->window) {
    const bool sees_pairs = window.size == 3 && window.stride == 1 && window.dilation == 1 &&
                            window.pad_before % 2 == 1 && is_doubled(lowering, conv.inputs[0], axis);
    const auto ways = ways_to_tile(window, lowering.graph.shape(conv.inputs[0])[axis++],
                                   is_integer_product(conv) ? exact
                                   : sees_pairs             ? doubled
                                                            : plain);
    std::vector<Tiling> longer;
    for (const Tiling& tiling : tilings) {
      for (const TiledAxis& way : ways) {
        longer.push_back(tiling);
        longer.back().axes.push_back(way);
        if (longer.back().error_growth() > most_error_growth) longer.pop_back();
      }
    }
    tilings = std::move(longer);
  }
  tilings.erase(tilings.begin());
  return tilings;
}

/// The error follows a filter's strongest taps, so large tiles are for filters that have no peak.
double most_growth_for(const FilterProfile& profile) {
  // Just over that of F(4,3) along two axes, or along one.
  const double small_growth = profile.has_narrow_peak ? 3.5 : 5.5;
  return std::max(most_error_growth * usual_peakedness / profile.peakedness, small_growth);
}

struct Candidate {
  WinogradPlan plan;
  double cycles = 0;
};

std::vector<Candidate> candidates_among(const std::vector<Tiling>& tilings, const Target& target,
                                        const WinogradProblem& problem) {
  const auto may_pack = [&](const Tiling& tiling) {
    if (problem.groups != 1) return false;
    if (is_integer(problem.kernel->sums)) return true;
    // Floats that are narrower than float32 stay so. Packed ones are summed in one go, which rounds more.
    const auto terms =
        static_cast<double>(std::min(problem.channels * tiling.count(&TiledAxis::parts), most_terms));
    return problem.weight_bytes == size_of(DType::float32) &&
           tiling.error_growth() * std::sqrt(terms / usual_terms) <= most_error_growth;
  };
  std::vector<Candidate> candidates;
  for (const Tiling& tiling : tilings) {
    for (const WinogradPlan& plan : {WinogradPlan{tiling, false}, WinogradPlan{tiling, true}}) {
      if (!plan.packs_filters || may_pack(tiling))
        candidates.push_back({plan, winograd_cycles_per_output(target, problem, plan)});
    }
  }
  return candidates;
}

/// Asks the knobs one by one, and each offers what those before it have left. Gives nothing for the direct
/// method. The CPUs of a fleet have the same candidates, and so can all follow one of them.
std::optional<Candidate> choose(Choices& choices, std::vector<Candidate> candidates, double direct) {
  const auto best = [&] { return std::ranges::min_element(candidates, {}, &Candidate::cycles); };
  const auto narrow = [&](const std::string& knob,
                          const std::function<int64_t(const WinogradPlan&)>& property,
                          bool offers_direct = false) {
    std::set<int64_t> options;
    if (offers_direct) options.insert(0);
    for (const Candidate& candidate : candidates) options.insert(property(candidate.plan));
    if (options.size() == 1) return;
    const int64_t usual = offers_direct && direct <= best()->cycles ? 0 : property(best()->plan);
    const int64_t value = choices.number(knob, usual, {options.begin(), options.end()}, Shapes::weights);
    std::erase_if(candidates, [&](const Candidate& candidate) { return property(candidate.plan) != value; });
  };
  const auto longest_side = [](const WinogradPlan& plan) {
    return std::ranges::max(plan.tiling.axes, {}, &TiledAxis::side).side();
  };
  narrow("winograd_side", longest_side, true);
  if (candidates.empty()) return std::nullopt;
  for (size_t axis = 0; axis < candidates.front().plan.tiling.axes.size(); ++axis) {
    narrow(fmt::format("side_{}", axis),
           [&](const WinogradPlan& plan) { return plan.tiling.axes[axis].side(); });
    narrow(fmt::format("taps_{}", axis),
           [&](const WinogradPlan& plan) { return plan.tiling.axes[axis].part_taps(); });
  }
  narrow("packs_filters", [](const WinogradPlan& plan) { return plan.packs_filters ? 1 : 0; });
  return std::move(*best());
}

double direct_cycles_per_output(const Lowering& lowering, const Node& conv, bool ignores_padding) {
  constexpr double with_corrections = 1.15;  // that keep a micro-kernel from saturating
  const Shape& shape = lowering.graph.shape(conv.output());
  const int64_t outputs = shape[0].as_integer().value_or(1) * estimate(element_count(part_of(shape, 2)));
  double cycles = direct_cycles(lowering, conv) / static_cast<double>(std::max<int64_t>(outputs, 1));
  for (size_t axis = 0; ignores_padding && axis + 2 < shape.size(); ++axis)
    cycles /= share_inside(lowering.graph, conv, axis);
  const MicroKernel* bytes = micro_kernel_for(lowering.target, DType::int8);
  return is_integer_product(conv) && bytes != nullptr && bytes->saturates ? with_corrections * cycles
                                                                          : cycles;
}

/// How many products of a tap and a pixel the direct method takes, for each image, channel and filter.
Expr taps_inside(const Tiling& tiling) {
  return element_count(tiling.shape([](const TiledAxis& axis) {
    Expr count = 0;
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      const auto [first, end] = positions_inside(axis.window, axis.input_size, tap);
      count = count + max(min(end, axis.window.positions) - max(first, 0), 0);
    }
    return count;
  }));
}

/// A signal of a free length may come a few frames at a time, unless the model has upsampled it. Only small
/// weights are worth storing twice.
bool may_be_streamed(const Shape& output, const Shape& weights) {
  constexpr int64_t most_weights = 1 << 16;
  return output.size() == 3 && !output[2].is(Op::constant) &&
         estimate(output[2]) < 2 * estimate(size_named("length")) &&
         estimate(element_count(weights)) <= most_weights;
}

/// The bytes of each weight of a convolution whose weights are constant. Quantized ones count as one.
int64_t weight_bytes(const Lowering& lowering, const Node& conv) {
  const auto stored =
      as_strided_constant(lowering, lowering.graph.shape(conv.inputs[1]),
                          [&](const Exprs& i) { return behind_widening(lowering, {conv.inputs[1], i}); });
  return stored ? size_of(stored->tensor.dtype()) : 1;
}

int64_t layers_after(const Graph& graph, const Node& conv) {
  std::vector<int64_t> depths(graph.values.size(), -1);  // of the values that depend on it
  depths[conv.output()] = 0;
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (depths[input] < 0) continue;
      for (const ValueId output : node.outputs)
        depths[output] = std::max(depths[output], depths[input] + (is_heavy(node) ? 1 : 0));
    }
  }
  return std::ranges::max(depths);
}

std::optional<StridedConstant> constant_filters(const Lowering& lowering, const Node& conv) {
  if (!is_integer_product(conv)) return as_real_constant(lowering, conv.inputs[1]);
  auto bytes = as_strided_constant(lowering, lowering.graph.shape(conv.inputs[1]),
                                   [&](const Exprs& i) { return Access{conv.inputs[1], i}; });
  return bytes && is_signed(bytes->tensor.dtype()) ? bytes : std::nullopt;
}

}  // namespace

bool emit_winograd(Lowering& lowering, const Stage& stage) {
  const Graph& graph = lowering.graph;
  const Node& node = stage.root();
  const auto& [window, groups] = *node.as<primitive::Conv>();
  const bool is_integer = is_integer_product(node);
  const MicroKernel* kernel = micro_kernel_for(lowering.target, is_integer ? DType::int16 : DType::float32);
  const Shape& weights = graph.shape(node.inputs[1]);
  const bool has_fit_groups = groups == 1 || (!is_integer && estimate(weights[1]) >= fewest_group_channels);
  if (kernel == nullptr || !has_fit_groups || window.size() > most_axes || !static_sizes(weights) ||
      element_count(weights) == 0 || element_count(stage.domain) == 0 ||
      estimate(element_count(part_of(weights, 2))) > most_taps)
    return false;
  std::vector<Tiling> tilings = tilings_of(lowering, node);
  const auto filters = tilings.empty() ? std::nullopt : constant_filters(lowering, node);
  if (!filters) return false;
  const auto profile = is_integer ? std::nullopt : profile_of(*filters);
  if (is_integer) {
    const int64_t largest = largest_sum(*filters);
    std::erase_if(tilings, [&](const Tiling& tiling) { return !tiling.keeps_all_bits(largest); });
  } else {
    const double most = profile ? most_growth_for(*profile) : 0;
    std::erase_if(tilings, [&](const Tiling& tiling) { return tiling.error_growth() > most; });
  }
  if (tilings.empty()) return false;

  const WinogradProblem problem{kernel,
                                stage.domain[0],
                                filters->sizes[1],
                                filters->sizes[0] / groups,
                                weight_bytes(lowering, node),
                                layers_after(graph, node),
                                groups};
  std::vector<Candidate> candidates = candidates_among(tilings, lowering.target, problem);

  // Where the run decides how much of a window lies in the padding, it also decides which method to take.
  const bool has_free_padding = std::ranges::any_of(window, may_be_mostly_padding);
  const bool adapts = has_free_padding || may_be_streamed(stage.domain, weights);
  const double direct =
      direct_cycles_per_output(lowering, node, has_free_padding) / static_cast<double>(groups);
  const auto chosen = choose(lowering.choices, std::move(candidates), direct);
  if (!chosen) return false;

  const Tiling& tiling = chosen->plan.tiling;
  const auto tile_taps = static_cast<double>(tiling.count(&TiledAxis::side) * tiling.count(&TiledAxis::taps));
  // The direct method multiplies so many taps in the time of one tile.
  const auto taps_per_tile =
      static_cast<int64_t>(std::ceil(std::min(chosen->cycles / direct, 1.0) * tile_taps));
  constexpr int64_t fewest_tiles = 4;  // fewer take as long, since they wait for the filters
  const Expr batch = stage.domain[0];
  lowering.code.branch(
      adapts ? batch * taps_inside(tiling) < max(tiling.tiles(batch), fewest_tiles) * taps_per_tile : false,
      [&] { emit_direct_conv(lowering, stage); },
      [&] {
        emit_winograd_kernel(lowering, stage, problem, chosen->plan, *filters, profile ? &*profile : nullptr);
      });
  lowering.needed_share =
      static_cast<double>(products_per_tile(chosen->plan)) / tile_taps * kernel->needed_share();
  return true;
}

}  // namespace ingot
