#include "compiler/schedule/cpu/matmul/integer/cost_model.hpp"

#include <algorithm>
#include <tuple>

#include "compiler/support/error.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

constexpr double integer_operations_per_cycle = 3;
constexpr int64_t most_corrected_rows = 128;  // of a task

/// A step of one word takes the same registers as one of floats. A longer one has room for two vectors.
Tile integer_tile(const Target& target, const MicroKernel& kernel, ProductExtent size) {
  const Target seen = with_one_strip(kernel.seen_by_tiles(target));
  if (kernel.words == 1) {
    Tile tile = choose_tile(seen, round_up(size.rows, int64_t{kernel.rows}), size.columns);
    tile.rows -= tile.rows % kernel.rows;  // whole blocks
    return tile;
  }
  const int lanes = seen.lanes;
  const bool takes_two = ceil_div(size.columns, lanes) % 2 == 0 || size.columns > 16 * lanes;
  const int vectors = target.strip_columns != 0 ? static_cast<int>(target.strip_columns / lanes)
                      : takes_two               ? 2
                                                : 1;
  const int height = std::clamp((seen.registers - kernel.words * (vectors + 1)) / vectors, 1, most_tile_rows);
  return {static_cast<int>(std::clamp<int64_t>(size.rows, 1, height)), vectors, lanes};
}

}  // namespace

const MicroKernel& choose_exact_kernel(const Target& target, DType left, DType right,
                                       bool may_change_left_sign) {
  // The other CPUs of a fleet could not read a matrix kernel's longer words, and so share the weights.
  const bool is_in_fleet = target.strip_columns != 0;
  // A `dot` takes any signs, but those that its instruction does not take cost several instructions.
  const auto rank = [&](const MicroKernel& kernel) {
    const bool is_unfit = kernel.factors == kernel.sums || kernel.saturates || !kernel.runs_on(target) ||
                          (kernel.rows > 1 && is_in_fleet);
    const bool has_other_sign = kernel.factors == DType::int8 && kernel.partner_of(right) != left;
    return std::tuple(is_unfit, has_other_sign && !may_change_left_sign, kernel.cycles_per_product(),
                      has_other_sign);
  };
  const MicroKernel& best = *std::ranges::min_element(micro_kernels(), {}, rank);
  invariant(!std::get<0>(rank(best)), "the target has no micro-kernel for bytes");
  return best;
}

Blocking choose_integer_blocking(const Target& target, const MicroKernel& kernel, ProductExtent size) {
  size.rows = std::min(size.rows, most_rows_per_task);
  const Tile tile = integer_tile(target, kernel, size);
  if (!kernel.saturates) {
    size.depth *= int64_t{kernel.words} * kernel.rows;
    return choose_blocking(target, tile, size);
  }

  // A block of rows stays in cache twice over, as it is and transposed, in whole registers of bytes.
  const int64_t register_rows = rows_per_register(target, kernel);
  const int64_t fitting = target.l2_bytes / 2 / (2 * size.depth * kernel.depth());
  const int64_t most_rows = std::clamp<int64_t>(fitting / register_rows * register_rows,
                                                most_corrected_rows / 2, most_corrected_rows);
  const int64_t panels = ceil_div(size.columns, tile.columns());
  size.rows = std::min(size.rows, most_rows);  // at run time there may be no more than one block
  const int64_t tasks = useful_tasks(integer_product_cycles(target, kernel, size));
  return {tile, 1, most_rows, even_piece(panels, panels / tasks), false};
}

double integer_product_cycles(const Target& target, const MicroKernel& kernel, ProductExtent size) {
  const Tile tile = integer_tile(target, kernel, size);
  return kernel.cycles *
         static_cast<double>(size.rows * size.depth * ceil_div(size.columns, tile.columns()) * tile.vectors);
}

int64_t rows_per_register(const Target& target, const MicroKernel& kernel) {
  return kernel.seen_by_tiles(target).lanes * size_of(kernel.sums);
}

double correction_cycles(const Target& target, const MicroKernel& kernel, ProductExtent size, int64_t batches,
                         int64_t batch_size) {
  if (batches == 0) return 0;
  // For one register of rows.
  const int64_t to_transpose_left = 7 * size.depth * kernel.depth();
  const int64_t to_multiply = batches * (3 * batch_size + 8);
  const int64_t to_transpose_sums = 24 * size.columns;
  const int64_t blocks = ceil_div(size.rows, rows_per_register(target, kernel));
  const int64_t to_read_batches = ceil_div(size.rows, most_corrected_rows) * batches * (3 * batch_size + 8);
  return static_cast<double>(blocks * (to_transpose_left + to_multiply + to_transpose_sums) +
                             to_read_batches) /
         integer_operations_per_cycle;
}

}  // namespace ingot
