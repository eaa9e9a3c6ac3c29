#include "compiler/target/integer_cost_model.hpp"

#include <algorithm>

#include "compiler/target/fleet.hpp"
#include "compiler/target/integer_products.hpp"

namespace ingot {
namespace {

constexpr double integer_operations_per_cycle = 3;
constexpr int64_t most_octet_rows = 128;  // of a task

bool has_own_vnni(const Target& target) { return has_vnni(target, integer_register_bytes(target)); }

/// What one step takes for one vector of sums.
double cycles_per_step(const Target& target, DotForm form) {
  if (has_own_vnni(target) || target.has("dotprod")) return 0.5;
  const double operations = form == DotForm::pairs ? 2 : form == DotForm::quads ? 4 : 5;
  return operations / integer_operations_per_cycle;
}

/// A step holds two lines of the panel, two broadcast words, two partial sums and a vector of ones.
Tile octet_tile(const Target& target, ProductSize size) {
  const int lanes = integer_register_bytes(target) / 4;
  const bool takes_two = piece_count(size.columns, lanes) % 2 == 0 || size.columns > 16 * lanes;
  const int vectors = target.strip_columns != 0 ? static_cast<int>(target.strip_columns / lanes)
                      : takes_two               ? 2
                                                : 1;
  const int height = std::clamp((target.registers - 2 * vectors - 5) / vectors, 1, 8);
  return {static_cast<int>(std::clamp<int64_t>(size.rows, 1, height)), vectors, lanes};
}

}  // namespace

DotForm general_form(const Target& target) {
  return target.arch == "aarch64" || has_own_vnni(target) ? DotForm::quads : DotForm::pairs;
}

Target seen_by_tiles(const Target& target, DotForm form) {
  Target seen = with_one_strip(target);
  seen.lanes = integer_register_bytes(target) / 4;
  // Without one instruction for a whole step, its parts need registers.
  if (!has_own_vnni(target) && !target.has("dotprod")) seen.registers -= form == DotForm::pairs ? 1 : 10;
  return seen;
}

Blocking choose_integer_blocking(const Target& target, DotForm form, ProductSize size, int64_t groups) {
  // A step takes one word of each operand, as it does with floats.
  if (form != DotForm::octets)
    return choose_blocking(seen_by_tiles(target, form), size.rows, size.columns, size.steps, groups);

  // A block of rows stays in cache twice over, as it is and transposed, in whole registers of bytes.
  const int64_t register_rows = integer_register_bytes(target);
  const int64_t fitting = target.l2_bytes / 2 / (2 * size.steps * products_per_step(form));
  const int64_t most_rows =
      std::clamp<int64_t>(fitting / register_rows * register_rows, most_octet_rows / 2, most_octet_rows);
  const Tile tile = octet_tile(target, size);
  const int64_t panels = piece_count(size.columns, tile.columns());
  size.rows = std::min(size.rows, most_rows);  // at run time there may be no more than one block
  const int64_t tasks = useful_tasks(integer_product_cycles(target, form, size));
  return {tile, 1, most_rows, even_piece(panels, panels / tasks), false};
}

double integer_product_cycles(const Target& target, DotForm form, ProductSize size) {
  const Tile tile = form == DotForm::octets
                        ? octet_tile(target, size)
                        : choose_tile(seen_by_tiles(target, form), size.rows, size.columns);
  return cycles_per_step(target, form) *
         static_cast<double>(size.rows * size.steps * piece_count(size.columns, tile.columns()) *
                             tile.vectors);
}

double share_of_multiplications(const Target& target, DotForm form) {
  const bool takes_two = form == DotForm::quads && target.arch == "aarch64" && !target.has("dotprod");
  return (form == DotForm::octets ? 3.0
          : takes_two             ? 2.0
                                  : 1.0) /
         static_cast<double>(products_per_step(form));
}

double correction_cycles(const Target& target, ProductSize size, int64_t batches, int64_t batch_size) {
  if (batches == 0) return 0;
  // For one register of rows.
  const int64_t to_transpose_left = 7 * size.steps * products_per_step(DotForm::octets);
  const int64_t to_multiply = batches * (3 * batch_size + 8);
  const int64_t to_transpose_sums = 24 * size.columns;
  const int64_t blocks = piece_count(size.rows, integer_register_bytes(target));
  const int64_t to_read_batches = piece_count(size.rows, most_octet_rows) * batches * (3 * batch_size + 8);
  return static_cast<double>(blocks * (to_transpose_left + to_multiply + to_transpose_sums) +
                             to_read_batches) /
         integer_operations_per_cycle;
}

int choose_integer_winograd_side(const Target& target, int64_t images, int64_t height, int64_t width,
                                 int64_t channels, int64_t filters, int largest_side) {
  const int lanes = integer_register_bytes(target) / 4;
  if (std::min(channels, filters) < 2 * lanes) return 0;
  const auto cycles_of = [&](DotForm form, int64_t products, int64_t rows, int64_t weight_bytes) {
    const ProductSize size{rows, filters, products * piece_count(channels, products_per_step(form))};
    return with_cold_weights(integer_product_cycles(target, form, size),
                             products * channels * filters * weight_bytes);
  };
  int best = 0;
  double fewest_cycles = cycles_of(prefers_short_sums(target) ? DotForm::octets : general_form(target), 9,
                                   images * height * width, 1);
  for (int side = 2; side <= largest_side; side += 2) {
    constexpr double cycles_per_transformed_vector = 4;
    const int64_t points = int64_t{side + 2} * (side + 2);
    const int64_t tiles = images * piece_count(height, side) * piece_count(width, side);
    const double cycles =
        cycles_of(DotForm::pairs, points, tiles, 2) +
        cycles_per_transformed_vector *
            static_cast<double>(points * tiles * piece_count(channels / 2 + filters, lanes));
    if (cycles < fewest_cycles) {
      fewest_cycles = cycles;
      best = side;
    }
  }
  return best;
}

}  // namespace ingot
