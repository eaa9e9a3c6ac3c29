#include "compiler/schedule/gpu/tile_results.hpp"

#include <algorithm>

#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/support/lab.hpp"

namespace ingot::gpu {
namespace {

class Band {
 public:
  Band(Code& code, const BlockTile& tile, const Buffer& memory) : code_(code), tile_(tile), memory_(memory) {}

  [[nodiscard]] int64_t rows() const { return tile_.rows() / tile_.bands; }

  /// Registers have no addresses, so each band has stores of its own.
  void put_down(const TileSums& sums, Expr number) const {
    for (int64_t band = 0; band < tile_.bands; ++band) {
      code_.branch(eq(number, band), [&] {
        for (size_t i = 0; i < sums.sums().size(); i += sums.lanes()) {
          const TileSums::Sum& sum = sums.sums()[i];
          if (sum.band != band) continue;
          code_.store(place(sums.slice(), sum.row - band * rows(), sum.column, sums.lanes()),
                      regroup(memory_.dtype, sums.vector_at(i)));
        }
      });
    }
  }

  /// The totals of all slices, in the thread's own memory.
  [[nodiscard]] Buffer pick_up(Expr row, Expr column, int lanes) const {
    const DType dtype = tile_.unit.sum_type();
    const auto part = [&](Expr slice) { return regroup(dtype, place(slice, row, column, lanes)); };
    const Buffer totals = code_.buffer("results", dtype, lanes, Scope::local);
    const Expr all = totals[ramp(0, 1, lanes)];
    code_.store(all, part(0));
    code_.loop("slice", tile_.slices - 1, [&](Expr slice) { code_.store(all, all + part(slice + 1)); });
    return totals;
  }

 private:
  [[nodiscard]] Expr place(Expr slice, Expr row, Expr column, int lanes) const {
    const auto per_sum = static_cast<int>(4 / size_of(memory_.dtype));
    return memory_[ramp(((slice * rows() + row) * tile_.band_stride() + column) * per_sum, 1,
                        lanes * per_sum)];
  }

  Code& code_;
  const BlockTile& tile_;
  const Buffer& memory_;
};

}  // namespace

void for_each_result(Lowering& lowering, const BlockTile& tile, const TileSums& sums, const Buffer& memory,
                     Expr thread, const TilePosition& position, const ResultVisit& visit) {
  Code& code = lowering.code;
  const Band band(code, tile, memory);
  const int64_t results = band.rows() * tile.columns();
  // Products of narrow operands mostly have narrow results, of which more make up 16 bytes.
  int lanes =
      lanes_dividing(position.columns,
                     tile.unit.is_on_tensor_cores() && size_of(tile.unit.dtype) < 4 ? lab("ELANES", 8) : 4);
  while (lanes > 1 && results < lanes * tile.threads()) lanes /= 2;

  const auto take = [&](Expr round, Expr first_row) {
    const Expr number = round * tile.threads() + thread;
    const Expr row = number / (tile.columns() / lanes);
    const Expr column = number % (tile.columns() / lanes) * lanes;
    const Expr is_inside =
        first_row + row < position.rows && position.first_column + column < position.columns;
    code.branch(number < results / lanes && is_inside, [&] {
      const Expr result_row = code.let_index("row", first_row + row, position.rows);
      const Expr result_column =
          vector_start(code, (position.first_column + column) / lanes, {position.columns}, lanes)[0];
      const Buffer totals = band.pick_up(row, column, lanes);
      code.vector_loop("lane", lanes, lanes,
                       [&](Expr lane) { visit(result_row, result_column + lane, totals[lane]); });
    });
  };
  // Several rounds side by side wait together for what their epilogues load.
  const int64_t rounds = *ceil_div(Expr(results / lanes), tile.threads()).as_integer();
  int64_t together = lowering.target.gpu->has_warps() ? std::min<int64_t>(rounds, lab("EROUNDS", 4)) : 1;
  while (rounds % together != 0) --together;
  code.loop("band", tile.bands, [&](Expr number) {
    band.put_down(sums, number);
    code.barrier();
    code.loop("round", rounds / together, [&](Expr round) {
      for (int64_t i = 0; i < together; ++i)
        take(round * together + i, position.first_row + number * band.rows());
    });
    if (tile.bands > 1) code.barrier();
  });
}

}  // namespace ingot::gpu
