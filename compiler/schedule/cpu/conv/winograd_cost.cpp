#include "compiler/schedule/cpu/conv/winograd_cost.hpp"

namespace ingot {

int choose_winograd_side(const Target& target, const MicroKernel& kernel, ConvExtent conv, int largest,
                         bool are_filters_ready) {
  const int lanes = kernel.seen_by_tiles(target).lanes;
  if (std::min(conv.channels, conv.filters) < lanes * kernel.factors_per_word()) return 0;
  const auto cycles_of = [&](const MicroKernel& by, int64_t products, int64_t rows) {
    const int64_t depth = products * ceil_div(conv.channels, by.depth());
    const int64_t filter_bytes =
        are_filters_ready ? products * size_of(by.factors) : 9 * size_of(DType::float16);
    return with_cold_weights(
        is_float(by.sums) ? product_cycles(choose_tile(target, rows, conv.filters), rows, conv.filters, depth)
                          : integer_product_cycles(target, by, {1, rows, conv.filters, depth}),
        filter_bytes * conv.channels * conv.filters);
  };
  const MicroKernel* bytes = is_float(kernel.sums) ? nullptr : micro_kernel_for(target, DType::int8);
  double fewest_cycles =
      (is_float(kernel.sums) ? 0.9 : 1) *
      cycles_of(bytes != nullptr ? *bytes : kernel, 9, conv.images * conv.height * conv.width);
  int best = 0;
  for (int side = 2; side <= largest; side += 2) {
    constexpr double cycles_per_transformed_vector = 4;
    const int64_t points = int64_t{side + 2} * (side + 2);
    const int64_t tiles = conv.images * ceil_div(conv.height, side) * ceil_div(conv.width, side);
    int64_t vectors = tiles * ceil_div(conv.channels / kernel.factors_per_word() + conv.filters, lanes);
    if (!are_filters_ready) {
      const Tile tile = choose_tile(target, tiles, conv.filters);
      const int64_t rows = choose_winograd_blocking(target, tile, tiles, conv.channels, points).most_rows;
      vectors += ceil_div(tiles, rows) * conv.channels * ceil_div(conv.filters, lanes);
    }
    const double cycles = cycles_of(kernel, points, tiles) +
                          cycles_per_transformed_vector * static_cast<double>(points * vectors);
    if (cycles < fewest_cycles) {
      fewest_cycles = cycles;
      best = side;
    }
  }
  return best;
}

Blocking choose_winograd_blocking(const Target& target, Tile tile, int64_t tiles, int64_t words,
                                  int64_t points) {
  // The transformed inputs should stay in cache, but each block of tiles reads all of the filters again.
  const int64_t fitting = target.l2_bytes / 2 / (points * words * size_of(DType::float32));
  return {tile, 1, even_piece(tiles, std::clamp(fitting, int64_t{5} * tile.rows, int64_t{8} * tile.rows))};
}

}  // namespace ingot
