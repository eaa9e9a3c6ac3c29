// Attention on tensor cores. A warp has whole rows, and one product's sums lie in its registers as the next
// one takes its left operand. So scores and weights never leave them, and four threads share a row.
#include <algorithm>
#include <numbers>
#include <vector>

#include "compiler/schedule/attention/softmax.hpp"
#include "compiler/schedule/gpu/attention/block.hpp"

namespace ingot::gpu {
namespace {

/// As `weight_of`. It rounds more, but far less than the weights are rounded afterwards.
Expr quick_weight_of(Expr logit, Expr base) { return ex2((logit - base) * std::numbers::log2e); }

class Attention {
 public:
  explicit Attention(AttentionBlock& block) : block_(block) {
    if (unit_.is_tf32()) {
      values_.runs_along_depth = false;
      for (SharedTile* tile : {&queries_, &keys_, &values_}) {
        tile->is_copied = false;
        tile->is_tf32 = true;
      }
    }
    queries_ = queries_.allocated(code_, "queries");
    values_.start = keys_.elements();
    keys_.buffer = values_.buffer =
        code_.buffer("keys_and_values", unit_.dtype, 2 * stage_elements(), Scope::shared);
  }

  void emit() {
    const Code::Body store_queries =
        TileLoader(code_, block_.thread, block_.queries, queries_, block_.head, block_.first_query).fetch(0);
    const Code::Body store_first_tile = fetch(0, 0);
    store_queries();
    store_first_tile();
    wait();

    for (const Expr row : results_.distinct(&TileSums::Sum::row)) {
      rows_.push_back({row, block_.query_at(row), code_.let("highest", minus_infinity()),
                       code_.let("total", cast(DType::float32, 0))});
    }
    std::vector<std::vector<Fragment>> queries;
    for (int64_t k = 0; k < queries_.depth; k += unit_.depth)
      queries.push_back(results_.left_fragments(queries_, k));

    // While the block works on one stage of shared memory, the tile after it goes to the other.
    const Expr fetched = code_.let("fetched", 0);
    const Expr turn = code_.let("turn", 0);
    const auto take = [&](Expr tile, Expr is_clear) {
      const Expr stage = code_.let_index("stage", turn, 2);
      code_.branch(form_.visibility ? ne(fetched, tile) : false, [&] {
        fetch(tile, stage)();
        wait();
      });
      const Code::Body store_next_tile = fetch(tile + 1, 1 - stage);
      const TileSums scores(lowering_, block_.tiles.scores, block_.thread);
      for (int64_t k = 0; const std::vector<Fragment>& rows : queries) {
        scores.add_products(rows, scores.right_fragments(keys_.moved(stage * stage_elements()), k));
        k += unit_.depth;
      }
      to_logits(scores, tile * keys_.lines, is_clear);
      to_weights(scores);
      mix(scores, values_.moved(stage * stage_elements()), is_clear);
      store_next_tile();
      wait();
      code_.assign(fetched, tile + 1);
      code_.assign(turn, 1 - stage);
    };
    block_.for_each_tile(queries_, [&](Expr row) { return highest_of(row); }, take);
    finish();
  }

 private:
  /// One of those that a thread has a quarter of.
  struct Row {
    Expr number;  ///< in the block
    Expr query;
    Expr highest;  ///< of its logits so far
    Expr total;    ///< of this thread's weights so far
  };

  [[nodiscard]] int64_t stage_elements() const { return keys_.elements() + values_.elements(); }
  [[nodiscard]] const Row& row_at(Expr number) const {
    return *std::ranges::find(rows_, number, &Row::number);
  }
  /// The thread's `index`-th row is that of these sums, of scores and of results alike.
  static bool is_in_row(const TileSums& sums, size_t sum, size_t index, size_t rows) {
    return sum / (sums.sums().size() / (rows / 2)) == index / 2 && sum / 2 % 2 == index % 2;
  }
  [[nodiscard]] std::vector<TileSums::Sum> sums_in(const TileSums& sums, const Row& row) const {
    std::vector<TileSums::Sum> found;
    for (size_t i = 0; i < sums.sums().size(); ++i) {
      if (is_in_row(sums, i, &row - rows_.data(), rows_.size())) found.push_back(sums.sums()[i]);
    }
    return found;
  }

  Code::Body fetch(Expr tile, Expr stage) {
    const Expr distance = stage * stage_elements();
    const Code::Body store_keys =
        TileLoader(code_, block_.thread, block_.keys, keys_, block_.head, tile * keys_.lines)
            .fetch(0, distance);
    const Code::Body store_values =
        TileLoader(code_, block_.thread, block_.values, values_, block_.head, 0).fetch(tile, distance);
    return [=] {
      store_keys();
      store_values();
    };
  }

  void wait() {
    code_.await(0);
    code_.barrier();
  }

  /// Combines the values of the threads whose lanes differ only below `width`.
  Expr across_lanes(Op combiner, Expr value, int64_t width = 4) {
    value = code_.let("part", value);
    for (int64_t distance = 1; distance < width; distance *= 2)
      value = code_.let("part", make(combiner, {value, code_.let("other", shuffle(value, distance))}));
    return value;
  }

  void to_logits(const TileSums& scores, Expr first_key, Expr is_clear) {
    const auto apply = [&](Expr formula) {
      for (const Row& row : rows_) {
        for (const TileSums::Sum& sum : sums_in(scores, row))
          code_.store(sum.place,
                      block_.logit_of(formula, row.query, block_.key_at(first_key + sum.column), sum.place));
      }
    };
    code_.branch(is_clear, [&] { apply(form_.mask->clear_logit); }, [&] { apply(guarded_logit(form_)); });
    code_.branch(first_key + keys_.lines > form_.keys(), [&] {
      for (const TileSums::Sum& sum : scores.sums())
        code_.store(sum.place, select(first_key + sum.column < form_.keys(), sum.place, minus_infinity()));
    });
  }

  void to_weights(const TileSums& logits) {
    for (const Row& row : rows_) {
      Expr highest = row.highest;  // a NaN in it spoils no more than its weight would
      for (const TileSums::Sum& sum : sums_in(logits, row)) highest = max(highest, sum.place);
      highest = across_lanes(Op::max, highest);
      const Expr base = code_.let("base", base_of(highest));
      const Expr shrink = code_.let("shrink", quick_weight_of(row.highest, base));
      code_.assign(row.highest, highest);
      Expr total = 0;
      for (const TileSums::Sum& sum : sums_in(logits, row)) {
        code_.store(sum.place, quick_weight_of(sum.place, base));
        total = total == 0 ? sum.place : total + sum.place;
      }
      code_.assign(row.total, fma(row.total, shrink, total));
      for (const TileSums::Sum& sum : sums_in(results_, row))
        code_.store(sum.place, weighted_sum(form_, shrink, sum.place, 0));
    }
  }

  /// A product would spread a hidden value's NaN, as 0 times it. So a tile that has one goes term by term.
  void mix(const TileSums& weights, const SharedTile& values, Expr is_clear) {
    const Expr is_spoiled = form_.mask ? code_.let("spoiled", false) : false;
    code_.branch(form_.mask ? !is_clear : false, [&] { code_.assign(is_spoiled, !are_finite(values)); });
    code_.branch(
        is_spoiled, [&] { mix_term_by_term(weights, values); },
        [&] {
          for (int64_t key = 0; key < values.depth; key += unit_.depth)
            results_.add_products(weight_fragments(weights, key), value_fragments(values, key));
        });
  }

  /// Multiplies them by zeros, which takes fewer instructions than any test. They may be taken in any order.
  Expr are_finite(const SharedTile& values) {
    const auto lanes = static_cast<int>(unit_.depth / 2);
    const Expr zeros = splat(cast(unit_.dtype, 0), lanes / 2);
    const Buffer sums = code_.buffer("probe", DType::float32, 8, Scope::local);
    code_.store(sums[ramp(0, 1, 8)], 0);
    for (int64_t first = 0; first < values.elements(); first += int64_t{Gpu::warp} * lanes) {
      const Expr words = code_.let(
          "words",
          regroup(DType::uint32, values.buffer[ramp(values.start + first + lane_ * lanes, 1, lanes)]));
      const auto half = [&](int i) {
        return regroup(unit_.is_tf32() ? DType::uint32 : unit_.dtype, pick(words, words, {i, i + 1}));
      };
      multiply(code_, {zeros, zeros}, {half(0), half(2)}, sums, 0);
    }
    return eq(across_lanes(Op::add, sums[0] + sums[1] + sums[4] + sums[5]), 0);
  }

  std::vector<Fragment> weight_fragments(const TileSums& weights, int64_t key) {
    const int lanes = static_cast<int>(unit_.depth / 4);
    std::vector<Fragment> fragments(rows_.size() / 2);
    for (size_t i = 0; i < rows_.size(); ++i) {
      const std::vector<TileSums::Sum> row = sums_in(weights, rows_[i]);
      const Buffer half = code_.buffer("weights", unit_.dtype, lanes, Scope::local);
      for (int lane = 0; lane < lanes; ++lane)
        code_.store(half[lane], cast(unit_.dtype, row[key / 4 + lane].place));
      fragments[i / 2][i % 2] = half[ramp(0, 1, lanes)];
    }
    return fragments;
  }

  /// ldmatrix cannot transpose words, so a thread picks out those of the two keys that it has the weights of.
  std::vector<Fragment> value_fragments(const SharedTile& values, int64_t key) {
    if (!unit_.is_tf32()) return results_.right_fragments(values, key);
    std::vector<Fragment> fragments(values.lines / unit_.columns);
    for (int64_t i = 0; i < 2 * std::ssize(fragments); ++i) {
      const Buffer pair = code_.buffer("values", DType::float32, 2, Scope::local);
      for (const int next : {0, 1})
        code_.store(pair[next], values(i * 8 + lane_ / 4, key + lane_ % 4 * 2 + next));
      fragments[i / 2][i % 2] = bitcast(DType::uint32, pair[ramp(0, 1, 2)]);
    }
    return fragments;
  }

  void mix_term_by_term(const TileSums& weights, const SharedTile& values) {
    code_.loop("key", values.depth, [&](Expr key) {
      for (const Row& row : rows_) {
        Expr own = cast(DType::float32, 0);
        for (const TileSums::Sum& sum : sums_in(weights, row))
          own = select(eq(sum.column, key), sum.place, own);
        const Expr weight = across_lanes(Op::add, own);
        for (const TileSums::Sum& sum : sums_in(results_, row))
          code_.store(sum.place,
                      weighted_sum(form_, weight, cast(DType::float32, values(sum.column, key)), sum.place));
      }
    });
  }

  /// Of any row of the block.
  Expr highest_of(Expr number) {
    const Buffer all = code_.buffer("highest", DType::float32, queries_.lines, Scope::shared);
    code_.branch(eq(lane_ % 4, 0), [&] {
      for (const Row& row : rows_) code_.store(all[row.number], row.highest);
    });
    code_.barrier();
    return all[number];
  }

  void finish() {
    for (const Row& row : rows_) {
      const Expr total = across_lanes(Op::add, row.total);
      code_.assign(row.total, final_factor(lowering_, form_, block_.head, row.highest, total));
    }
    block_.write(results_, [&](Expr row) { return row_at(row).total; });
  }

  AttentionBlock& block_;
  Lowering& lowering_ = block_.lowering;
  Code& code_ = lowering_.code;
  const Gpu& gpu_ = *lowering_.target.gpu;
  const AttentionForm& form_ = block_.form;
  const AttentionTiles& tiles_ = block_.tiles;
  Unit unit_ = tiles_.scores.unit;
  Expr lane_ = block_.thread % Gpu::warp;

  SharedTile queries_ = left_tile(gpu_, unit_, block_.queries, tiles_.scores.rows(), tiles_.scores.depth);
  SharedTile keys_ = right_tile(gpu_, unit_, block_.keys, tiles_.scores.columns(), tiles_.scores.depth);
  SharedTile values_ = right_tile(gpu_, unit_, block_.values, tiles_.mix.columns(), tiles_.mix.depth);
  TileSums results_{lowering_, tiles_.mix, block_.thread};
  std::vector<Row> rows_;
};

}  // namespace

void emit_tensor_core_attention(AttentionBlock& block) { Attention(block).emit(); }

}  // namespace ingot::gpu
