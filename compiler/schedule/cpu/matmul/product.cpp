#include "compiler/schedule/cpu/matmul/product.hpp"

#include <set>

#include "compiler/ir/loop/long_sums.hpp"

namespace ingot {
namespace {

constexpr int64_t cache_line_bytes = 64;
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
    const bool is_whole = rows.count() == 1 && !rows.slice;
    const int64_t fewest = is_whole ? std::max<int64_t>(rows.total->bounds.low, 1) : 1;
    const int64_t tiles = ceil_div(fewest, most);
    const int64_t least = std::min(fewest / tiles, (tiles * most + 1) / (tiles + 1));
    for (int64_t height = least; height <= most; ++height) heights.insert(height);
    return heights;
  }
  for (const int64_t length : {std::min(*total, *size), *total % *size}) {
    if (length == 0) continue;
    heights.insert(length / ceil_div(length, most));
    heights.insert(ceil_div(length, ceil_div(length, most)));
  }
  if (rows.slice && rows.tile_rows != most) {
    for (int64_t height = 1; height < *heights.begin(); ++height) heights.insert(height);
  }
  return heights;
}

/// A WebAssembly engine would start all the loads of a longer round at once, and spill them. It unrolls a
/// short one by itself.
int64_t steps_per_round(const Target& target) {
  return target.prefers_size || target.system == System::webassembly ? 1 : 4;
}

struct TileSite {
  Expr tile;
  Expr first_row;
  Expr panel;
  Exprs rows;  ///< if they do not simply follow the first

  [[nodiscard]] Expr row(size_t i) const { return rows.empty() ? first_row + i : rows[i]; }
};

/// The loops along the depth of a tile, with its sums in registers.
class DepthLoops {
 public:
  DepthLoops(Code& code, const Product& product, const Factors& factors, const Target& target)
      : code_(code),
        product_(product),
        factors_(factors),
        steps_per_round_(steps_per_round(target)),
        is_sse_(target.arch == "x86_64" && !target.has("avx")) {
    const Expr depth = element_count(right_.depth);
    if (is_float(kernel_.sums))
      is_deep_ = depth > (depth.is(Op::constant) ? deepest_plain_sum : steps_per_block);
    if (is_deep_ != false)
      totals_ = code.buffer("totals", kernel_.sums, tile_.rows * tile_.columns(), Scope::local);
  }

  /// Variables that hold the products plus `sums`, row by row.
  Exprs summed(const TileSite& site, Exprs sums) {
    for (Expr& sum : sums) sum = code_.let("sum", splat(cast(kernel_.sums, sum), tile_.lanes));
    if (kernel_.rows > 1) return summed_in_blocks(site, sums);
    const auto add_plainly = [&] {
      with_totals(sums, [&] { emit_depth(site, sums, {}, is_deep_ != false); });
    };
    // A lower tile waits for its loads or its sums, not for the multipliers.
    const int64_t height = std::ssize(sums) / tile_.vectors;
    const bool may_pair = factors_.pairing && height >= tile_.rows - 1;
    code_.branch(
        may_pair ? factors_.pairing->applies(site.first_row, height, site.panel) : false,
        [&] { add_in_pairs(site, sums, *factors_.pairing); }, add_plainly);
    return sums;
  }

 private:
  Exprs summed_in_blocks(const TileSite& site, const Exprs& sums) {
    height_ = sums.size() / tile_.vectors;
    const Exprs blocks = in_blocks(code_, kernel_, sums, tile_.vectors);
    emit_depth(site, blocks, {}, false);
    return in_rows(kernel_, blocks, tile_.vectors, height_);
  }

  void with_totals(const Exprs& sums, const Code::Body& add) {
    for_each_total(sums, [&](Expr, Expr total) { code_.store(total, 0); });
    add();
    for_each_total(sums, [&](Expr sum, Expr total) { code_.assign(sum, sum + total); });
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
      code_.assign(sum, splat(cast(kernel_.sums, 0), tile_.lanes));
    });
  }

  /// Each round of `body` takes `steps`.
  void loop_in_blocks(const Exprs& sums, Expr rounds, int64_t steps, const Code::LoopBody& body) {
    for_each_block(code_, rounds, steps_per_block / steps, [&](Expr first, Expr length) {
      code_.loop("k", length, [&](Expr index) { body(first + index); });
      add_block_to_totals(sums);
    });
  }

  /// The loops over the axes of the depth that `k` does not cover yet.
  void emit_depth(const TileSite& site, const Exprs& sums, const Exprs& k, bool needs_blocks) {
    // Outside any loop, LLVM would hoist a panel's lines out of the loop over tiles, and spill.
    int64_t longest_unrolled = k.empty() ? steps_per_round_ : 6 * steps_per_round_;
    const Shape rest = part_of(right_.depth, k.size());
    // A step in SSE takes three instructions for each of AVX's, so eight of them already hide a loop.
    if (is_sse_ && element_count(part_of(rest, 1))->bounds.low >= 8) longest_unrolled = 0;
    if (const auto steps = element_count(rest).as_integer(); steps && *steps <= longest_unrolled) {
      emit_prefetch(site, concatenated(k, Exprs(rest.size(), 0)), *steps);
      for (int64_t step = 0; step < *steps; ++step) {
        take_step(site, sums, concatenated(k, unflatten(step, rest)));
      }
      return;
    }

    const int64_t inner = rest.size() > 1 ? element_count(part_of(rest, 1))->bounds.high : steps_per_round_;
    const bool takes_blocks = needs_blocks && inner <= steps_per_block;
    const auto loop = [&](Expr extent, const Code::LoopBody& body) {
      takes_blocks ? loop_in_blocks(sums, extent, inner, body) : code_.loop("k", extent, body);
    };
    if (rest.size() > 1) {
      return loop(rest[0], [&](Expr index) {
        emit_depth(site, sums, concatenated(k, {index}), needs_blocks && !takes_blocks);
      });
    }
    const Expr rounds = rest[0] / steps_per_round_;
    loop(rounds, [&](Expr round) {
      emit_prefetch(site, concatenated(k, {round * steps_per_round_}), steps_per_round_);
      for (int64_t step = 0; step < steps_per_round_; ++step) {
        take_step(site, sums, concatenated(k, {round * steps_per_round_ + step}));
      }
    });
    code_.loop("k", rest[0] % steps_per_round_, [&](Expr step) {
      take_step(site, sums, concatenated(k, {rounds * steps_per_round_ + step}));
    });
  }

  /// While the tiles work through one panel, they take turns to fetch the next from memory.
  void emit_prefetch(const TileSite& site, const Exprs& k, int64_t steps) {
    if (!right_.is_cold() || product_.is_row_by_row) return;
    const int64_t rows = std::min(estimate(product_.rows.size), estimate(product_.rows.total));
    const int64_t tiles = ceil_div(std::max<int64_t>(rows, 1), int64_t{tile_.rows});
    if (tiles == 1) return;  // it reads memory in one stream, which the core foresees by itself
    const int64_t line_size = right_.line_size(kernel_, tile_);
    const int64_t elements_per_step = ceil_div(line_size * right_.strips, tiles);
    const Expr next_panel = right_.line(site.panel + 1, Exprs(k.size(), 0)) * line_size;
    const Expr offset =
        (site.tile * element_count(right_.depth) + flatten(k, right_.depth)) * elements_per_step;
    for (int64_t ahead = 0; ahead < steps * elements_per_step;
         ahead += cache_line_bytes / size_of(right_.buffer.dtype)) {
      code_.prefetch(right_.buffer[next_panel + offset + ahead]);
    }
  }

  void take_step(const TileSite& site, const Exprs& sums, const Exprs& k) {
    const auto start = [&](size_t row, int word) {
      Exprs first = k;
      first.back() = (k.back() * kernel_.words + word) * kernel_.factors_per_word();
      return left_(site.row(row), site.panel, first);
    };
    if (kernel_.rows > 1) {
      const Tile blocks{tile_.rows, tile_.vectors * kernel_.rows, tile_.lanes / kernel_.rows};
      return emit_matrix_step(code_, kernel_, sums, height_, start, [&](int64_t block, int) {
        return right_.load(kernel_, blocks, site.panel, k, block);
      });
    }
    const auto left = [&](size_t row, int word) { return kernel_.broadcast(start(row, word), tile_.lanes); };
    emit_step(code_, kernel_, sums, tile_.vectors, left, [&](int64_t vector, int64_t word) {
      return right_.load(kernel_, tile_, site.panel, k, word * tile_.vectors + vector);
    });
  }

  void add_in_pairs(const TileSite& site, const Exprs& sums, const Pairing& pairing) {
    constexpr int64_t steps = 8;
    const Code::LoopBody take_round = [&](Expr round) {
      emit_prefetch(site, {round * steps}, steps);
      for (int pair = 0; pair < steps / 2; ++pair) {
        const Expr k = round * steps + 2 * pair;
        emit_paired_step(
            code_, sums, pair % 2, Pairing::is_negated(pair),
            [&](size_t row, int word) {
              return kernel_.broadcast(pairing.left(site.first_row + row, site.panel, {k + word}),
                                       tile_.lanes);
            },
            [&](int64_t vector, int word) {
              return right_.load(kernel_, tile_, site.panel, {k + word}, vector);
            });
      }
    };
    const Expr rounds = right_.depth[0] / steps;
    with_totals(sums, [&] {
      is_deep_ != false ? loop_in_blocks(sums, rounds, steps, take_round)
                        : code_.loop("k", rounds, take_round);
    });
    for (int i = 0; i < std::ssize(sums); ++i)
      code_.assign(sums[i], pairing.corrected(sums[i], site.first_row + i / 2, site.panel, i % 2));
  }

  Code& code_;
  const Product& product_;
  const Factors& factors_;
  int64_t steps_per_round_;
  bool is_sse_;
  const MicroKernel& kernel_ = *factors_.kernel;
  const LeftOperand& left_ = factors_.left;
  const PanelRun& right_ = factors_.right;
  Tile tile_ = product_.tile;
  Expr is_deep_ = false;
  Buffer totals_;
  size_t height_ = 0;  ///< of the tile that is being summed in blocks
};

/// The loops over the tiles, and what becomes of their sums.
class TileLoops {
 public:
  TileLoops(Code& code, const Product& product, const Target& target) : code_(code), product_(product) {
    const auto* factors = std::get_if<Factors>(&product.terms);
    const DType dtype = factors != nullptr ? factors->kernel->sums : DType::float32;
    if (epilogue_ != nullptr) sums_ = code.buffer("sums", dtype, tile_.rows * tile_.columns(), Scope::local);
    if (factors != nullptr) depth_.emplace(code, product, *factors, target);
    has_one_height_ = target.prefers_size && factors != nullptr && epilogue_ != nullptr;
    const Expr rows = product.rows.taken().count;
    const Expr limit = product.rows.size + 1;
    tiles_ = code.let_index("tiles", ceil_div(rows, *heights_.begin()), limit);
    least_height_ = code.let_index("height", rows / tiles_, tile_.rows + 1);
    taller_tiles_ = code.let_index("taller", rows - least_height_ * tiles_, limit);
  }

  void emit() {
    if (product_.is_row_by_row) {
      code_.loop("tile", tiles_, [&](Expr tile) {
        code_.loop("panel", product_.panels, [&](Expr panel) { emit_tile(tile, panel); });
      });
    } else {
      code_.loop("panel", product_.panels,
                 [&](Expr panel) { code_.loop("tile", tiles_, [&](Expr tile) { emit_tile(tile, panel); }); });
    }
  }

 private:
  void emit_tile(Expr tile, Expr panel) {
    const Expr first_row = product_.rows.taken().first + tile * least_height_ + min(tile, taller_tiles_);
    TileSite site{tile, code_.let_index("row", first_row, product_.rows.size), panel};
    if (product_.prefetch) product_.prefetch(site.first_row, panel);
    const Expr height =
        heights_.size() == 1 ? *heights_.begin() : least_height_ + select(tile < taller_tiles_, 1, 0);
    for (int64_t i = 0; has_one_height_ && heights_.size() > 1 && i < *heights_.begin(); ++i) {
      const Expr row = site.first_row + (i < *heights_.rbegin() ? i : min(i, height - 1));
      site.rows.push_back(code_.let_index("row", row, product_.rows.size));
    }
    auto candidate = heights_.begin();
    const Code::Body choose = [&] {
      const int64_t rows = *candidate++;
      code_.branch(
          has_one_height_ || candidate == heights_.end() ? true : eq(height, rows),
          [&] { sum_to_memory(site, rows); }, choose);
    };
    if (epilogue_ == nullptr) return choose();

    if (epilogue_->prefetch) {
      code_.loop("r", height, [&](Expr row) {
        for (int64_t column = 0; column < tile_.columns(); column += floats_per_cache_line)
          epilogue_->prefetch(site.first_row + row, panel, column);
      });
    }
    // Going through memory lets all heights share one copy of the epilogue, for a few cycles a tile.
    const Code::Body through_memory = [&] {
      choose();
      code_.loop("r", height, [&](Expr row) {
        epilogue_->finish(site.first_row + row, panel,
                          [&](Expr column) { return sums_[row * tile_.columns() + column]; });
      });
    };
    if (!epilogue_->is_in_registers || !depth_ || has_one_height_) return through_memory();
    const int64_t tallest = *candidate++;
    code_.branch(
        candidate == heights_.end() ? true : eq(height, tallest), [&] { finish_in_registers(site, tallest); },
        through_memory);
  }

  [[nodiscard]] Exprs initial_sums(const TileSite& site, int64_t height) const {
    Exprs sums(height * tile_.vectors, 0);
    for (size_t i = 0; product_.initial && i < sums.size(); ++i) {
      sums[i] = product_.initial(site.row(i / tile_.vectors), site.panel,
                                 ramp(i % tile_.vectors * tile_.lanes, 1, tile_.lanes));
    }
    return sums;
  }

  void sum_to_memory(const TileSite& site, int64_t height) {
    const Totals totals = [&](size_t row, size_t vector) {
      const Expr first = epilogue_ != nullptr
                             ? sums_[row * tile_.columns()]
                             : std::get<RowPlace>(product_.result)(site.first_row + row, site.panel);
      return vector_at(first, vector * tile_.lanes, tile_.lanes);
    };
    Exprs sums = initial_sums(site, height);
    if (depth_) sums = depth_->summed(site, sums);
    for (size_t i = 0; i < sums.size(); ++i) {
      const Expr total = totals(i / tile_.vectors, i % tile_.vectors);
      code_.store(total, product_.accumulates ? total + sums[i] : sums[i]);
    }
    if (const auto* blocks = std::get_if<DepthBlocks>(&product_.terms)) {
      Exprs rows;
      for (int64_t row = 0; row < height; ++row) rows.push_back(site.first_row + row);
      code_.loop("segment", blocks->count, [&](Expr block) { blocks->add(block, rows, site.panel, totals); });
    }
  }

  /// LLVM keeps a buffer in registers if all its offsets are constant.
  void finish_in_registers(const TileSite& site, int64_t height) {
    const Exprs sums = depth_->summed(site, initial_sums(site, height));
    const Buffer row_sums = code_.buffer("row_sums", sums_.dtype, tile_.columns(), Scope::local);
    for (int64_t row = 0; row < height; ++row) {
      for (int vector = 0; vector < tile_.vectors; ++vector)
        code_.store(row_sums[ramp(vector * tile_.lanes, 1, tile_.lanes)], sums[row * tile_.vectors + vector]);
      epilogue_->finish(site.first_row + row, site.panel, [&](Expr column) { return row_sums[column]; });
    }
  }

  Code& code_;
  const Product& product_;
  Tile tile_ = product_.tile;
  const Epilogue* epilogue_ = std::get_if<Epilogue>(&product_.result);
  Buffer sums_;                      ///< on their way to the epilogue
  std::optional<DepthLoops> depth_;  ///< for Factors
  std::set<int64_t, std::greater<>> heights_ = tile_heights(product_.rows, tile_.rows);
  bool has_one_height_ = false;
  Expr tiles_;
  Expr least_height_;
  Expr taller_tiles_;  ///< the first tiles have one row more than the rest
};

}  // namespace

int64_t PanelRun::line_size(const MicroKernel& kernel, Tile tile) const {
  return tile.columns() / strips * kernel.depth() * size_of(stored.value_or(buffer.dtype)) /
         size_of(buffer.dtype);
}

Expr PanelRun::load(const MicroKernel& kernel, Tile tile, Expr panel, const Exprs& k, int64_t vector) const {
  if (line_start) return vector_at(line_start(panel, k), vector * tile.lanes, tile.lanes);
  const int64_t size = line_size(kernel, tile);
  const int64_t length = size * strips / tile.vectors / kernel.words;
  const int64_t strip = vector * length / size;
  Expr factors =
      vector_at(buffer[(line(panel, k) + strip * strip_lines) * size], vector * length % size, length);
  if (stored) factors = regroup(*stored, factors);
  return kernel.factors == DType::int8 ? factors : cast(kernel.factors, factors);
}

void emit_product(Code& code, const Target& target, const Product& product) {
  if (product.rows.total != 0) TileLoops(code, product, target).emit();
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
