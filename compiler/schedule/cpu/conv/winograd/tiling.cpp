#include "compiler/schedule/cpu/conv/winograd/tiling.hpp"

#include <fmt/core.h>

#include <bit>

#include "compiler/support/text.hpp"

namespace ingot {
namespace {

constexpr int64_t longest_side = 8;
constexpr int64_t longest_part = 7;

double over_axes(const Tiling& tiling, double (WinogradTransform::*factor)() const) {
  double product = 1;
  for (const TiledAxis& axis : tiling.axes) product *= std::invoke(factor, *axis.transform);
  return product;
}

uint32_t scale_of(const Tiling& tiling) {
  return static_cast<uint32_t>(tiling.count([](const TiledAxis& axis) { return axis.transform->scale(); }));
}

}  // namespace

Expr TiledAxis::live_points(Expr part) const {
  return select(offset<Expr>(part, part_taps() - 1) < taps, points(), points() - 1);
}

Expr TiledAxis::tiles() const {
  const int64_t block = side() * spacing();
  if (spacing() == 1) return ceil_div(window.positions, block);
  return window.positions / block * spacing() + min(window.positions % block, spacing());
}

Expr TiledAxis::first_output(Expr tile) const {
  return tile / spacing() * (side() * spacing()) + tile % spacing();
}

Expr TiledAxis::outputs_from(Expr first) const {
  if (window.positions % (side() * spacing()) == 0) return side();
  return min(ceil_div(window.positions - first, spacing()), side());
}

std::vector<TiledAxis> ways_to_tile(const WindowAxis& window, Expr input_size, WinogradTransform::Kind kind) {
  const int64_t taps = estimate(window.size);
  std::vector<TiledAxis> ways;
  const auto add = [&](int64_t parts, int64_t side, int64_t part_taps) {
    if (!WinogradTransform::exists(side, part_taps, kind)) return;
    ways.push_back(
        {window, input_size, taps, parts, std::make_shared<WinogradTransform>(side, part_taps, kind)});
  };
  add(taps, 1, 1);
  if (window.stride > 1 && window.dilation > 1) return ways;
  const int64_t phase_taps = ceil_div(taps, window.stride);
  for (int64_t part_taps = phase_taps == 2 ? 2 : 3; part_taps <= longest_part; ++part_taps) {
    const int64_t runs = ceil_div(phase_taps, part_taps);
    if (ceil_div(phase_taps, runs) != part_taps) continue;  // shorter ones would do
    for (int64_t side = 2; side <= longest_side; ++side) add(runs * window.stride, side, part_taps);
  }
  return ways;
}

std::vector<size_t> Tiling::transformed_axes() const {
  std::vector<size_t> numbers;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].side() > 1) numbers.push_back(axis);
  }
  return numbers;
}

std::string Tiling::key() const {
  return join(axes, " x ", [](const TiledAxis& axis) {
    return fmt::format("F({},{}) at {} points in {} parts by {}", axis.side(), axis.part_taps(),
                       axis.points(), axis.parts, axis.stride());
  });
}

Corner Tiling::corner(Expr tile, Expr images) const {
  const Exprs indices = unflatten(tile, concatenated({images}, shape(&TiledAxis::tiles)));
  Corner corner{indices[0]};
  for (size_t axis = 0; axis < axes.size(); ++axis)
    corner.first.push_back(axes[axis].first_output(indices[axis + 1]));
  return corner;
}

Shape Tiling::outputs(const Corner& corner) const {
  Shape counts;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    counts.push_back(axes[axis].outputs_from(corner.first[axis]));
  return counts;
}

double Tiling::error_growth() const { return over_axes(*this, &WinogradTransform::error_growth); }

bool Tiling::keeps_all_bits(int64_t largest_sum) const {
  return over_axes(*this, &WinogradTransform::gain) * UINT8_MAX <= INT16_MAX &&
         largest_sum < int64_t{1} << (31 - std::countr_zero(scale_of(*this)));
}

/// A wrapped product can still be divided by an odd number, by way of that number's inverse.
Expr Tiling::true_sum(Expr output) const {
  const uint32_t scale = scale_of(*this);
  if (scale == 1) return output;
  const int twos = std::countr_zero(scale);
  const uint32_t odd = scale >> twos;
  uint32_t inverse = 1;
  while (inverse * odd != 1) inverse *= 2 - inverse * odd;
  return output * static_cast<int32_t>(inverse) >> twos;
}

}  // namespace ingot
