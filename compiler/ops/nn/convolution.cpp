#include "compiler/ops/nn/convolution.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/nn/sampling.hpp"

namespace ingot {
namespace {

// A transposed convolution multiplies no inserted zeros: a NaN or an infinity would pass through them.
//
// Input i reaches output i * stride + tap * dilation, before cropping. So the outputs with one remainder by
// the stride, a phase, come from a subset of the taps, applied with stride 1. If all phases have as many
// taps, they are the filters of one convolution, whose results are interleaved. With stride 2 and 4 taps:
//
//   y[2q]     = w[2] x[q - 1] + w[0] x[q]
//   y[2q + 1] = w[3] x[q - 1] + w[1] x[q]
//
// Otherwise a pointwise convolution multiplies each pixel by every tap, and each output sums its share.

Window pointwise_over(const Shape& image) {
  Window window;
  for (const Expr size : image) window.push_back({.positions = size});
  return window;
}

/// Without dilation, only every stride-th tap can reach an output.
int64_t phase_count(const WindowAxis& axis) { return axis.dilation == 1 ? axis.stride : 1; }

bool has_even_phases(const WindowAxis& axis) {
  return axis.stride == 1 || (axis.dilation == 1 && axis.size % axis.stride == 0);
}

/// The phases' convolution multiplies the weights by the zeros around the input.
bool is_finite(const Tensor* weights) {
  return weights != nullptr &&
         std::ranges::all_of(std::views::iota(int64_t{0}, weights->size()),
                             [&](int64_t i) { return std::isfinite(weights->real_at(i)); });
}

/// The weights of a convolution whose filters are [group, parts..., filter]. `tap` gives the original tap for
/// a part and a tap of that convolution.
Value regrouped(Value weights, const Shape& filters, const Shape& window,
                const std::function<Expr(size_t axis, Expr part, Expr tap)>& tap) {
  const Expr channels = weights.dim(0) / filters.front();
  return compute(weights.builder(), concatenated({element_count(filters), channels}, window),
                 [&](const Exprs& i) {
                   const Exprs filter = unflatten(i[0], filters);
                   Exprs source{filter.front() * channels + i[1], filter.back()};
                   for (size_t axis = 0; axis < window.size(); ++axis)
                     source.push_back(tap(axis, filter[axis + 1], i[axis + 2]));
                   return weights(source);
                 });
}

/// The number of the filter for one of the output's channels and these parts.
Expr filter_of(Expr channel, const Exprs& parts, const Shape& filters) {
  return flatten(concatenated(concatenated({channel / filters.back()}, parts), {channel % filters.back()}),
                 filters);
}

Value by_phases(Value x, Value weights, const Window& spread, int64_t groups, const Shape& shape) {
  Window window;  // of the convolution that computes the phases
  Exprs skipped;  // leading positions that are cropped in every phase, and so not computed
  Shape filters{groups};
  for (const WindowAxis& axis : spread) {
    WindowAxis phase{.size = axis.size / axis.stride, .dilation = axis.dilation};
    skipped.push_back(min(axis.pad_before / axis.stride, phase.span() - 1));
    phase.pad_before = phase.span() - 1 - skipped.back();
    phase.positions = ceil_div(axis.pad_before + axis.positions, axis.stride) - skipped.back();
    window.push_back(phase);
    filters.emplace_back(axis.stride);
  }
  filters.push_back(weights.dim(1));
  const auto reversed = [&](size_t axis, Expr phase, Expr tap) {
    return (window[axis].size - 1 - tap) * spread[axis].stride + phase;
  };
  const Value phases = conv(x, regrouped(weights, filters, sizes_of(window), reversed), window, groups);

  return compute(x.builder(), shape, [&](const Exprs& i) {
    Exprs phase;
    Exprs position;
    for (size_t axis = 0; axis < spread.size(); ++axis) {
      const Expr uncropped = i[axis + 2] + spread[axis].pad_before;
      phase.push_back(uncropped % spread[axis].stride);
      position.push_back(uncropped / spread[axis].stride - skipped[axis]);
    }
    return phases(concatenated({i[0], filter_of(i[1], phase, filters)}, position));
  });
}

Value by_taps(Value x, Value weights, const Window& spread, int64_t groups, const Shape& shape) {
  const Shape image = spatial_shape(x);
  const Shape filters = concatenated(concatenated({groups}, sizes_of(spread)), {weights.dim(1)});
  const Window pointwise = pointwise_over(image);
  Shape candidates;
  for (const WindowAxis& axis : spread) candidates.push_back(ceil_div(axis.size, phase_count(axis)));
  const auto own = [](size_t, Expr tap, Expr) { return tap; };
  const Value products = conv(x, regrouped(weights, filters, sizes_of(pointwise), own), pointwise, groups);

  return compute(x.builder(), shape, [&](const Exprs& i) {
    return reduce(Op::add, candidates, [&](const Exprs& candidate) {
      Exprs tap;
      Exprs pixel;
      Expr is_hit = true;
      for (size_t axis = 0; axis < spread.size(); ++axis) {
        const WindowAxis& along = spread[axis];
        const Expr uncropped = i[axis + 2] + along.pad_before;
        tap.push_back(candidate[axis] * phase_count(along) + uncropped % phase_count(along));
        const Expr distance = uncropped - tap.back() * along.dilation;
        pixel.push_back(distance / along.stride);
        is_hit = is_hit && tap.back() < along.size && (along.dilation == 1 || eq(distance % along.stride, 0));
      }
      return when(is_hit && is_within(pixel, image),
                  products(concatenated({i[0], filter_of(i[1], tap, filters)}, pixel)), 0);
    });
  });
}

}  // namespace

Value conv_transpose(Value x, Value weights, const WindowSpec& spec, int64_t groups, const Ints& extra,
                     const Ints& sizes) {
  Builder& graph = x.builder();
  const Tensor* known_weights = weights.constant();
  x = as_real(x);
  weights = as_real(weights);
  const Shape image = spatial_shape(x);
  Window spread;  // of the convolution that is transposed, but its `positions` are this one's
  for (size_t i = 0; i < image.size(); ++i) {
    WindowAxis axis{spec.kernel[i], spec.strides[i], spec.dilations[i], spec.pads[i]};
    const Expr uncropped = (image[i] - 1) * axis.stride + axis.span() + extra[i];
    if (!sizes.empty() || spec.keeps_size()) {
      axis.positions = sizes.empty() ? image[i] * axis.stride : sizes[i];
      axis.pad_before = spec.first_pad(max(uncropped - axis.positions, 0));
    } else {
      axis.positions = graph.dimension(uncropped - spec.pads[i] - spec.pads[image.size() + i]);
    }
    spread.push_back(axis);
  }
  const Expr channels =
      graph.require_equal(x.dim(1), weights.dim(0), "the channels of the input and of the weights");
  channels_per_group(graph, channels, groups);

  const Shape shape = concatenated({x.dim(0), groups * weights.dim(1)}, positions_of(spread));
  const bool has_phases = std::ranges::all_of(spread, has_even_phases) && is_finite(known_weights);
  return (has_phases ? by_phases : by_taps)(x, weights, spread, groups, shape);
}

/// What each tap sees becomes a channel of its own, which leaves a pointwise convolution. Those channels are
/// [block, tap, channel], where a block's channels share their offsets and their filters.
Value deformable_conv(Value x, Value weights, const Window& window, int64_t groups,
                      const Deformation& moves) {
  Builder& graph = x.builder();
  const Shape kernel = sizes_of(window);
  const int64_t rank = std::ssize(window);
  const Expr taps = element_count(kernel);
  const Expr channels =
      graph.require_equal(x.dim(1), weights.dim(1) * groups, "the channels of the input and of the weights");
  channels_per_group(graph, channels, moves.groups);
  const int64_t common = std::gcd(groups, moves.groups);
  const Expr blocks = Expr(groups / common) * moves.groups;
  const Expr block_size = channels / blocks;
  const auto maps = [&](const Shape& count) {
    return concatenated(concatenated({x.dim(0)}, count), positions_of(window));
  };
  const auto checked = [&](Value given, Expr count, const std::string& what) {
    return given.defined() ? cast(x.dtype(), require_shape(as_real(given), maps({count}), what)) : given;
  };
  const Value offsets = checked(moves.offsets, moves.groups * taps * rank, "the offsets");
  const Value mask = checked(moves.mask, moves.groups * taps, "the mask");

  const Value samples = compute(graph, maps({blocks, taps, block_size}), [&](const Exprs& i) {
    const Exprs position = part_of(i, 4);
    const auto at = [&](Expr map) { return concatenated({i[0], map}, position); };
    const Expr map = i[1] / (groups / common) * taps + i[2];
    const Exprs tap = unflatten(i[2], kernel);
    Exprs point;
    for (int64_t axis = 0; axis < rank; ++axis) {
      point.push_back(cast(x.dtype(), window[axis].source(position[axis], tap[axis])) +
                      offsets(at(map * rank + axis)));
    }
    const Expr sample = interpolate(linear_filter(), point, [&](const Exprs& pixel) {
      return element_or_zero(x, concatenated({i[0], i[1] * block_size + i[3]}, pixel));
    });
    return mask.defined() ? sample * mask(at(map)) : sample;
  });
  const Value by_tap = swap_axes(reshape(weights, {weights.dim(0), blocks / groups, block_size, taps}), 2, 3);
  const Value flat = reshape(by_tap, concatenated({weights.dim(0), weights.dim(1) * taps}, Shape(rank, 1)));
  return conv(reshape(samples, maps({channels * taps})), flat, pointwise_over(positions_of(window)), groups);
}

Value columns_to_image(Value columns, const Shape& image, const Window& window) {
  Builder& graph = expect_rank(columns, 3, "the input").builder();
  const Shape block = sizes_of(window);
  const Shape blocks = positions_of(window);
  const Expr taps = graph.dimension(element_count(block));
  graph.require(eq(columns.dim(1) % taps, 0), "{} rows do not divide into blocks of {}",
                {columns.dim(1), taps});
  graph.require_equal(columns.dim(2), element_count(blocks), "the numbers of columns and of blocks");
  const Op combiner = columns.dtype() == DType::boolean ? Op::max : Op::add;

  // As in a transposed convolution, each phase of the image has its own taps. A phase is summed as a whole,
  // from neighbouring columns, and then the phases are interleaved.
  const size_t rank = window.size();
  Shape steps;
  Shape candidates;
  Shape phase_shape;
  Shape uncropped;
  Exprs crop(2, 0);
  std::vector<int64_t> interleaving{0, 1};
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t count = phase_count(window[axis]);
    const Expr step = steps.emplace_back(count <= estimate(image[axis]) ? count : 1);
    candidates.push_back(ceil_div(block[axis], step));
    crop.push_back(window[axis].pad_before % step);
    phase_shape.push_back(ceil_div(crop.back() + image[axis], step));
    uncropped.push_back(phase_shape.back() * step);
    for (const size_t part : {2 + rank + axis, 2 + axis}) interleaving.push_back(static_cast<int64_t>(part));
  }
  const Shape planes{columns.dim(0), columns.dim(1) / taps};
  const Value phases =
      compute(graph, concatenated(concatenated(planes, steps), phase_shape), [&](const Exprs& i) {
        return reduce(combiner, candidates, [&](const Exprs& candidate) {
          Exprs tap;
          Exprs position;
          Expr is_hit = true;
          for (size_t axis = 0; axis < rank; ++axis) {
            tap.push_back(candidate[axis] * steps[axis] + i[2 + axis]);
            const Expr pixel = i[2 + rank + axis] * steps[axis] + i[2 + axis] - crop[2 + axis];
            const Expr distance = pixel - window[axis].source(0, tap.back());
            position.push_back(distance / window[axis].stride);
            is_hit = is_hit && eq(distance % window[axis].stride, 0);
          }
          return when(is_hit && is_within(tap, block) && is_within(position, blocks),
                      columns(i[0], i[1] * taps + flatten(tap, block), flatten(position, blocks)),
                      cast(columns.dtype(), 0));
        });
      });
  const Value whole = reshape(transpose(phases, interleaving), concatenated(planes, uncropped));
  return slice(whole, crop, concatenated(planes, image), std::vector<int64_t>(rank + 2, 1));
}

Values causal_conv(Value x, Value weights, int64_t dilation, Value past) {
  Builder& graph = expect_rank(x, 3, "the input").builder();
  require_shape(weights, {x.dim(1), 1, any_size}, "the weights");
  const auto channels = x.dim(1).as_integer() ? x.dim(1).as_integer() : weights.dim(0).as_integer();
  if (!channels) throw Error("the number of channels must be fixed", "fix it with --input-shapes or --dim");
  graph.require(weights.dim(2) >= 1, "the kernel is empty");
  const WindowAxis axis{.size = weights.dim(2), .dilation = dilation, .positions = x.dim(2)};
  const Shape state{x.dim(0), x.dim(1), graph.dimension(axis.span() - 1)};
  past = past.defined() ? require_shape(past, state, "past_state") : zeros(graph, x.dtype(), state);
  const Value history = concat({past, x}, 2);
  return {conv(history, weights, {axis}, *channels), slice(history, 2, x.dim(2), state[2])};
}

}  // namespace ingot
