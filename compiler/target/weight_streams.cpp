#include "compiler/target/weight_streams.hpp"

#include <algorithm>

namespace ingot {

Streams choose_streams(int64_t panels, int64_t panel_bytes) {
  const auto length_for = [&](int64_t ways) { return (panels + ways - 1) / ways; };
  const auto longer_half = [&](int64_t ways) { return (length_for(ways) + 1) / 2 * ways; };
  // Three runs are nearly as fast as four, and may share out better between threads.
  const int64_t ways = std::min<int64_t>(panels, 21 * longer_half(3) < 20 * longer_half(4) ? 3 : 4);
  const double cycles = static_cast<double>(panels * panel_bytes) / memory_bytes_per_cycle;
  return {ways, length_for(ways), std::min(length_for(ways), useful_tasks(cycles))};
}

Tile stream_tile(const Target& target, int spare) {
  return {std::min((target.registers - spare) / 2, most_tile_rows), 2, target.lanes};
}

Tile float_stream_tile(const Target& target) {
  return target.strip_columns == 0 ? stream_tile(target)
                                   : choose_tile(target, most_rows_per_task, target.strip_columns);
}

}  // namespace ingot
