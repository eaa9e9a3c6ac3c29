// Interval arithmetic on the mask's formula settles a tile without a look at each of its elements, and a wide
// stretch of tiles at the same cost. Only what is data, or has no rule, is tried out element by element.
#include <algorithm>
#include <functional>
#include <optional>
#include <unordered_map>

#include "compiler/ir/expr/ranges.hpp"
#include "compiler/schedule/attention/sight.hpp"
#include "compiler/schedule/attention/softmax.hpp"

namespace ingot {
namespace {

constexpr int64_t side = Visibility::side;
constexpr int64_t tiles_per_stretch = 32;

/// Consecutive queries or keys: at least one, and `most` but at the end.
struct Run {
  Expr first;
  Expr length;
  int64_t most = side;
};

/// One that has a minimum and a maximum in vectors.
DType comparable(DType dtype) {
  if (is_half(dtype)) return DType::float32;
  return dtype == DType::index ? DType::int64 : dtype == DType::boolean ? DType::uint8 : dtype;
}

class VisibilityKernel {
 public:
  VisibilityKernel(Lowering& lowering, const AttentionForm& form) : lowering_(lowering), form_(form) {}

  void emit() {
    const Expr rows = lowering_.graph.shape(visibility_.tiles)[0];
    // A tile takes some tens of cycles at least.
    constexpr int64_t fewest_tiles = 256;
    const Expr per_task = is_on_gpu_ ? 1 : ceil_div(fewest_tiles, max(form_.key_tiles(), 1));
    const Expr first = code_.tasks(ceil_div(rows, per_task)) * per_task;
    code_.loop("row", is_on_gpu_ ? 1 : min(per_task, rows - first),
               [&](Expr row) { emit_row(code_.let_index("row", first + row, rows)); });
  }

 private:
  void emit_row(Expr row) {
    const Expr query_tiles = ceil_div(form_.queries(), side);
    row_ = row;
    plane_ = code_.let_index("plane", row / query_tiles, element_count(visibility_.planes));
    queries_ = run_at(code_.let_index("queries", row % query_tiles, query_tiles), side, form_.queries());
    Exprs point = unflatten(plane_, visibility_.planes);
    for (size_t axis = 0; axis < point.size(); ++axis) point[axis] = point[axis] * visibility_.repeats[axis];
    point = concatenated(point, {query_, key_});
    bias_ = formula_at(lowering_, form_, form_.mask->bias, point);
    is_clear_ = formula_at(lowering_, form_, form_.mask->is_clear, point);
    const bool takes_stretches = prepare_leaves();

    first_ = code_.let("first", form_.key_tiles());
    end_ = code_.let("end", 0);
    ceiling_ = code_.let("ceiling", minus_infinity());
    if (takes_stretches) {
      code_.loop("stretch", stretches_, [&](Expr stretch) { emit_stretch(stretch); });
    } else {
      code_.loop("tile", form_.key_tiles(), [&](Expr tile) { emit_tile(tile); });
    }
    lowering_.store({visibility_.spans, {row, 0}}, cast(DType::int64, first_));
    lowering_.store({visibility_.spans, {row, 1}}, cast(DType::int64, end_));
    lowering_.store({visibility_.ceilings, {row}}, ceiling_);
  }

  static Run run_at(Expr number, int64_t most, Expr total) {
    const Expr first = number * most;
    return {first, total % most == 0 ? most : min(most, total - first), most};
  }
  [[nodiscard]] Run stretch_at(Expr number) const {
    return run_at(number, tiles_per_stretch * side, form_.keys());
  }

  /// Tries out what depends on the query alone once for the row, and what depends on the key alone once for
  /// the plane. Gives whether stretches are cheap to settle.
  bool prepare_leaves() {
    Exprs leaves;
    Ranges finder({query_, key_}, [&](Expr leaf) { return Range{leaves.emplace_back(leaf), leaf}; });
    finder(bias_);
    finder(is_clear_);
    std::erase(leaves, key_);
    for (const Expr leaf : leaves) {
      if (!depends_on(leaf, key_)) along_queries_.emplace(leaf, tried_out(leaf, {0, 1, 1}));
    }
    std::erase_if(leaves, [&](Expr leaf) { return along_queries_.contains(leaf); });
    if (stretches_->bounds.high <= 1 ||
        std::ranges::any_of(leaves, [&](Expr leaf) { return depends_on(leaf, query_); }))
      return false;
    if (is_on_gpu_ || leaves.empty()) return true;
    code_.unless_staged(plane_, [&] {
      for (const Expr leaf : leaves) {
        const Buffer ends = code_.buffer("ranges", comparable(leaf.dtype()), stretches_ * 2, Scope::scratch);
        along_stretches_.emplace(leaf, ends);
        code_.loop("stretch", stretches_, [&](Expr stretch) {
          const Range range = tried_out(leaf, stretch_at(stretch));
          code_.store(ends[stretch * 2], cast(ends.dtype, range.low));
          code_.store(ends[stretch * 2 + 1], cast(ends.dtype, range.high));
        });
      }
    });
    return true;
  }

  void emit_stretch(Expr stretch) {
    const Run keys = stretch_at(stretch);
    const Run tiles = run_at(stretch, tiles_per_stretch, form_.key_tiles());
    const Expr kind = kind_of([&](Expr leaf) {
      const auto ends = along_stretches_.find(leaf);
      if (ends == along_stretches_.end()) return tried_out(leaf, keys);
      return Range{cast(leaf.dtype(), ends->second[stretch * 2]),
                   cast(leaf.dtype(), ends->second[stretch * 2 + 1])};
    });
    code_.branch(
        is(kind, Visibility::Tile::mixed),
        [&] { code_.loop("tile", tiles.length, [&](Expr tile) { emit_tile(tiles.first + tile); }); },
        [&] { note(kind, tiles); });
  }

  void emit_tile(Expr tile) {
    const Run keys = run_at(tile, side, form_.keys());
    note(kind_of([&](Expr leaf) { return tried_out(leaf, keys); }), {tile, 1, 1});
  }

  static Expr code_of(Visibility::Tile kind) { return cast(DType::uint8, static_cast<int>(kind)); }
  static Expr is(Expr kind, Visibility::Tile wanted) { return eq(kind, code_of(wanted)); }

  /// Also raises the ceiling, if the keys are hidden.
  Expr kind_of(const std::function<Range(Expr)>& along_keys) {
    using enum Visibility::Tile;
    Ranges ranges({query_, key_}, [&](Expr leaf) {
      return depends_on(leaf, key_) ? along_keys(leaf) : along_queries_.at(leaf);
    });
    const Expr highest = code_.let("highest", ranges(bias_).high);
    const Expr is_clear = ranges(is_clear_).low;
    const Expr sound_kind =
        select(highest <= hiding_bias, code_of(hidden), select(is_clear, code_of(clear), code_of(mixed)));
    const Expr kind = code_.let("kind", select(ranges.are_sound(), sound_kind, code_of(mixed)));
    code_.assign(ceiling_, select(is(kind, hidden), raised(ceiling_, highest), ceiling_));
    return kind;
  }

  void note(Expr kind, const Run& tiles) {
    code_.loop("tile", tiles.length,
               [&](Expr tile) { lowering_.store({visibility_.tiles, {row_, tiles.first + tile}}, kind); });
    const Expr is_hidden = is(kind, Visibility::Tile::hidden);
    code_.assign(first_, select(is_hidden, first_, min(first_, tiles.first)));
    code_.assign(end_, select(is_hidden, end_, tiles.first + tiles.length));
  }

  /// The range of `leaf` over the row's queries and these keys.
  Range tried_out(Expr leaf, const Run& keys) {
    if (leaf == query_ || leaf == key_) {
      const Run& run = leaf == query_ ? queries_ : keys;
      return {run.first, run.first + run.length - 1};
    }
    const DType dtype = comparable(leaf.dtype());
    const int lanes =
        is_on_gpu_ ? 1 : static_cast<int>(std::min(side, lowering_.target.lanes * 4 / size_of(dtype)));
    const Expr low = code_.let("low", splat(identity_of(Op::min, dtype), lanes));
    const Expr high = code_.let("high", splat(identity_of(Op::max, dtype), lanes));
    const auto take = [&](Expr query, Expr key) {
      const Expr value = code_.let("value", cast(dtype, substituting({query_, key_}, {query, key})(leaf)));
      code_.assign(low, min(value, low));
      code_.assign(high, max(value, high));
    };
    const auto take_all = [&](Expr length) {
      code_.loop("query", depends_on(leaf, query_) ? queries_.length : 1, [&](Expr query) {
        code_.vector_loop("key", length, lanes,
                          [&](Expr key) { take(queries_.first + query, keys.first + key); });
      });
    };
    if (depends_on(leaf, key_)) {
      code_.branch(
          is_flat(leaf, keys), [&] { take(queries_.first, keys.first); },
          [&] {
            code_.branch(
                eq(keys.length, keys.most), [&] { take_all(keys.most); }, [&] { take_all(keys.length); });
          });
    } else {
      code_.vector_loop("query", queries_.length, lanes,
                        [&](Expr query) { take(queries_.first + query, 0); });
    }
    return {cast(leaf.dtype(), code_.let("least", reduce_lanes(Op::min, low))),
            cast(leaf.dtype(), code_.let("greatest", reduce_lanes(Op::max, high)))};
  }

  /// Whether `leaf` only looks up blocks, and these queries and keys lie in one of them.
  Expr is_flat(Expr leaf, const Run& keys) {
    Exprs blocks;
    const Expr rest = Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
      const bool is_block = part.is(Op::div) && !is_float(part.dtype()) && part[1].as_integer() >= side &&
                            depends_on(part, query_) != depends_on(part, key_);
      if (!is_block) return std::nullopt;
      blocks.push_back(part);
      return variable("block", part.dtype());
    })(leaf);
    if (!depends_on(leaf, query_) || depends_on(rest, query_) || depends_on(rest, key_)) return false;
    Expr holds = true;
    Ranges ranges({query_, key_}, [&](Expr part) { return tried_out(part, keys); });
    for (const Expr block : blocks) {
      const Range range = ranges(block);
      holds = holds && eq(range.low, range.high);
    }
    return holds && ranges.are_sound();
  }

  Lowering& lowering_;
  const AttentionForm& form_;
  Code& code_ = lowering_.code;
  const Visibility& visibility_ = *form_.visibility;
  const bool is_on_gpu_ = lowering_.target.gpu.has_value();
  const Expr stretches_ = ceil_div(form_.keys(), tiles_per_stretch* side);
  const Expr query_ = counter("any_query", form_.queries());
  const Expr key_ = counter("any_key", form_.keys());

  Expr row_;
  Expr plane_;
  Run queries_;
  Expr bias_;
  Expr is_clear_;
  std::unordered_map<Expr, Range> along_queries_;
  std::unordered_map<Expr, Buffer> along_stretches_;
  Expr first_;
  Expr end_;
  Expr ceiling_;
};

}  // namespace

void emit_visibility(Lowering& lowering, const AttentionForm& form) {
  VisibilityKernel(lowering, form).emit();
}

}  // namespace ingot
