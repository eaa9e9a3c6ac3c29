#include "compiler/schedule/cpu/matmul/tiles.hpp"

#include <set>

#include "compiler/ir/loop/long_sums.hpp"

namespace ingot {
namespace {

constexpr int64_t cache_line_bytes = 64;
constexpr int64_t steps_per_round = 4;
// A deeper sum of floats is taken in blocks, so that it does not drift.
constexpr int64_t deepest_plain_sum = 1024;
constexpr int64_t steps_per_block = 256;

/// Rows are shared out evenly among the tiles, so that none is left with too few to keep the core busy.
/// These are the heights that this can give.
std::set<int64_t, std::greater<>> tile_heights(const Piece& rows, int64_t most) {
  std::set<int64_t, std::greater<>> heights;
  const auto total = rows.total.as_integer();
  const auto size = rows.size.as_integer();
  if (!total || !size) {
    for (int64_t height = 1; height <= most; ++height) heights.insert(height);
    return heights;
  }
  for (const int64_t length : {std::min(*total, *size), *total % *size}) {
    if (length == 0) continue;
    heights.insert(length / ceil_div(length, most));
    heights.insert(ceil_div(length, ceil_div(length, most)));
  }
  return heights;
}

class TileEmitter {
 public:
  TileEmitter(Code& code, const Product& product)
      : code_(code),
        product_(product),
        tile_(product.tile),
        right_(product.right),
        dtype_(product.integer_step ? DType::int32 : DType::float32),
        line_size_(tile_.columns() / right_.strips * right_.per_column) {
    if (product.finish) {
      sums_ = code.buffer("sums", dtype_, tile_.rows * tile_.columns(), Scope::local);
    }
    if (const Expr depth = element_count(right_.depth); !product.integer_step) {
      is_deep_ = depth > (depth.is(Op::constant) ? deepest_plain_sum : steps_per_block);
      if (is_deep_ != false)
        totals_ = code.buffer("totals", dtype_, tile_.rows * tile_.columns(), Scope::local);
    }
    const Expr rows = product.rows.length();
    const Expr limit = product.rows.size + 1;
    tiles_ = code.let_index("tiles", ceil_div(rows, tile_.rows), limit);
    least_height_ = code.let_index("height", rows / tiles_, tile_.rows + 1);
    taller_tiles_ = code.let_index("taller", rows - least_height_ * tiles_, limit);
  }

  void emit() {
    if (product_.is_row_by_row) {
      code_.loop("tile", tiles_, [&](Expr tile) {
        code_.loop("panel", right_.count, [&](Expr panel) { emit_tile(tile, panel); });
      });
    } else {
      code_.loop("panel", right_.count,
                 [&](Expr panel) { code_.loop("tile", tiles_, [&](Expr tile) { emit_tile(tile, panel); }); });
    }
  }

 private:
  struct Site {
    Expr tile;
    Expr first_row;
    Expr panel;
  };

  void emit_tile(Expr tile, Expr panel) {
    const Site site{
        tile, code_.let_index("row", tile * least_height_ + min(tile, taller_tiles_), product_.rows.size),
        panel};
    const auto heights = tile_heights(product_.rows, tile_.rows);
    const Expr height =
        heights.size() == 1 ? *heights.begin() : least_height_ + select(tile < taller_tiles_, 1, 0);
    if (product_.prefetch) {
      code_.loop("r", height, [&](Expr row) {
        for (int64_t column = 0; column < tile_.columns(); column += floats_per_cache_line)
          product_.prefetch(site.first_row + row, panel, column);
      });
    }
    auto candidate = heights.begin();
    const Code::Body choose = [&] {
      const int64_t rows = *candidate++;
      code_.branch(
          candidate == heights.end() ? true : eq(height, rows), [&] { emit_sums(site, rows); }, choose);
    };
    // Going through memory lets all heights share one copy of the epilogue, for a few cycles a tile.
    const Code::Body through_memory = [&] {
      choose();
      if (!product_.finish) return;
      code_.loop("r", height, [&](Expr row) {
        product_.finish(site.first_row + row, panel,
                        [&](Expr column) { return sums_[row * tile_.columns() + column]; });
      });
    };
    if (!product_.finishes_in_registers) return through_memory();
    const int64_t tallest = *candidate++;
    code_.branch(
        candidate == heights.end() ? true : eq(height, tallest), [&] { finish_in_registers(site, tallest); },
        through_memory);
  }

  /// The variables, row by row, once they hold the sums.
  Exprs summed(const Site& site, int64_t height) {
    Exprs sums;
    for (int64_t i = 0; i < height * tile_.vectors; ++i) {
      sums.push_back(code_.let("sum", splat(cast(dtype_, 0), tile_.lanes)));
    }
    for_each_total(sums, [&](Expr sum, Expr total) { code_.store(total, sum); });
    emit_depth(site, sums, {}, is_deep_ != false);
    for_each_total(sums, [&](Expr sum, Expr total) { code_.assign(sum, sum + total); });
    return sums;
  }

  /// Where the depth is taken in blocks, each sum has a total over them.
  void for_each_total(const Exprs& sums, const std::function<void(Expr sum, Expr total)>& visit) {
    code_.branch(is_deep_, [&] {
      for (size_t i = 0; i < sums.size(); ++i) visit(sums[i], totals_[ramp(i * tile_.lanes, 1, tile_.lanes)]);
    });
  }

  void add_block_to_totals(const Exprs& sums) {
    for_each_total(sums, [&](Expr sum, Expr total) {
      code_.store(total, total + sum);
      code_.assign(sum, splat(cast(dtype_, 0), tile_.lanes));
    });
  }

  void emit_sums(const Site& site, int64_t height) {
    if (product_.sum_tile) return product_.sum_tile(site.first_row, height, site.panel, sums_);
    const Exprs sums = summed(site, height);
    for (int64_t row = 0; row < height; ++row) {
      const Expr first = product_.finish ? sums_[row * tile_.columns()]
                                         : product_.destination(site.first_row + row, site.panel);
      for (int vector = 0; vector < tile_.vectors; ++vector) {
        code_.store(vector_at(first, vector * tile_.lanes, tile_.lanes), sums[row * tile_.vectors + vector]);
      }
    }
  }

  /// LLVM keeps a buffer in registers if all its offsets are constant.
  void finish_in_registers(const Site& site, int64_t height) {
    const Exprs sums = summed(site, height);
    const Buffer row_sums = code_.buffer("row_sums", dtype_, tile_.columns(), Scope::local);
    for (int64_t row = 0; row < height; ++row) {
      for (int vector = 0; vector < tile_.vectors; ++vector)
        code_.store(row_sums[ramp(vector * tile_.lanes, 1, tile_.lanes)], sums[row * tile_.vectors + vector]);
      product_.finish(site.first_row + row, site.panel, [&](Expr column) { return row_sums[column]; });
    }
  }

  /// The loops over the axes of the depth that `k` does not cover yet.
  void emit_depth(const Site& site, const Exprs& sums, const Exprs& k, bool needs_blocks) {
    // Outside any loop, LLVM would hoist a panel's lines out of the loop over tiles, and spill.
    const int64_t longest_unrolled = k.empty() ? steps_per_round : 24;
    const Shape rest = part_of(right_.depth, k.size());
    if (const auto steps = element_count(rest).as_integer(); steps && *steps <= longest_unrolled) {
      emit_prefetch(site, concatenated(k, Exprs(rest.size(), 0)), *steps);
      for (int64_t step = 0; step < *steps; ++step) {
        emit_step(site, sums, concatenated(k, unflatten(step, rest)));
      }
      return;
    }

    const int64_t inner = rest.size() > 1 ? element_count(part_of(rest, 1))->bounds.high : steps_per_round;
    const bool takes_blocks = needs_blocks && inner <= steps_per_block;
    const auto loop = [&](Expr extent, const Code::LoopBody& body) {
      if (!takes_blocks) return code_.loop("k", extent, body);
      for_each_block(code_, extent, steps_per_block / inner, [&](Expr first, Expr length) {
        code_.loop("k", length, [&](Expr index) { body(first + index); });
        add_block_to_totals(sums);
      });
    };
    if (rest.size() > 1) {
      return loop(rest[0], [&](Expr index) {
        emit_depth(site, sums, concatenated(k, {index}), needs_blocks && !takes_blocks);
      });
    }
    const Expr rounds = rest[0] / steps_per_round;
    loop(rounds, [&](Expr round) {
      emit_prefetch(site, concatenated(k, {round * steps_per_round}), steps_per_round);
      for (int64_t step = 0; step < steps_per_round; ++step) {
        emit_step(site, sums, concatenated(k, {round * steps_per_round + step}));
      }
    });
    code_.loop("k", rest[0] % steps_per_round,
               [&](Expr step) { emit_step(site, sums, concatenated(k, {rounds * steps_per_round + step})); });
  }

  /// While the tiles work through one panel, they take turns to fetch the next from memory.
  void emit_prefetch(const Site& site, const Exprs& k, int64_t steps) {
    if (!right_.is_cold() || product_.is_row_by_row) return;
    const int64_t tiles = ceil_div(
        std::max<int64_t>(estimate(min(product_.rows.size, product_.rows.total)), 1), int64_t{tile_.rows});
    if (tiles == 1) return;  // it reads memory in one stream, which the core foresees by itself
    const int64_t elements_per_step = ceil_div(line_size_ * right_.strips, tiles);
    const Expr next_panel = right_.line(site.panel + 1, Exprs(k.size(), 0)) * line_size_;
    const Expr offset =
        (site.tile * element_count(right_.depth) + flatten(k, right_.depth)) * elements_per_step;
    for (int64_t ahead = 0; ahead < steps * elements_per_step;
         ahead += cache_line_bytes / size_of(right_.buffer.dtype)) {
      code_.prefetch(right_.buffer[next_panel + offset + ahead]);
    }
  }

  void emit_step(const Site& site, const Exprs& sums, const Exprs& k) {
    const Expr line = right_.line(site.panel, k) * line_size_;
    if (product_.integer_step)
      return product_.integer_step({sums, site.first_row, site.panel, k, right_.buffer[line]});
    Exprs right;
    for (int vector = 0; vector < tile_.vectors; ++vector) {
      const int64_t column = int64_t{vector} * tile_.lanes;
      const Expr start = line + column / line_size_ * line_size_ * right_.strip_lines + column % line_size_;
      const Expr element = cast(DType::float32, right_.buffer[ramp(start, 1, tile_.lanes)]);
      const bool is_reused = std::ssize(sums) > tile_.vectors;
      right.push_back(is_reused ? code_.let("b", element) : element);
    }
    for (size_t row = 0; row < sums.size() / tile_.vectors; ++row) {
      const Expr left =
          code_.let("a", splat(product_.left(site.first_row + row, site.panel, k), tile_.lanes));
      for (int vector = 0; vector < tile_.vectors; ++vector) {
        const Expr sum = sums[row * tile_.vectors + vector];
        code_.assign(sum, fma(left, right[vector], sum));
      }
    }
  }

  Code& code_;
  const Product& product_;
  Tile tile_;
  const PanelRun& right_;
  DType dtype_;  ///< of the sums
  int64_t line_size_;
  Buffer sums_;
  Expr is_deep_ = false;
  Buffer totals_;
  Expr tiles_;
  Expr least_height_;
  Expr taller_tiles_;  ///< the first tiles have one row more than the rest
};

}  // namespace

Expr vector_at(Expr place, Expr distance, int64_t lanes) {
  return rebuild(place, {ramp(place[0] + distance, 1, static_cast<int>(lanes)), place[1]});
}

void emit_product(Code& code, const Product& product) {
  if (product.rows.total != 0) TileEmitter(code, product).emit();
}

void for_each_column(Code& code, Tile tile, Expr panel, Expr columns, const Code::LoopBody& visit) {
  const int lanes = tile.lanes * (tile.vectors % 2 == 0 ? 2 : tile.vectors == 3 ? 3 : 1);
  const Expr rest = columns % tile.columns();
  code.branch(
      rest == 0 ? true : panel < columns / tile.columns(),
      [&] { code.vector_loop("c", tile.columns(), lanes, visit); },
      [&] { code.vector_loop("c", rest, tile.lanes, visit); });
}

}  // namespace ingot
