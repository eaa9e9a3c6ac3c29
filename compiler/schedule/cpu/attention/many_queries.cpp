#include "compiler/schedule/cpu/attention/many_queries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "compiler/schedule/attention/softmax.hpp"
#include "compiler/schedule/cpu/attention/transpose.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

constexpr int64_t side = Visibility::side;
constexpr int64_t tiles_per_block = 16;  // whose weights fit in the first cache
constexpr int64_t blocks_per_carry = 8;

/// Two vectors wide: a wider panel wastes more lanes, and sees more of a mask's tiles.
Tile panel_tile(Lowering& lowering, const std::string& knob) {
  const Tile tallest = possible_tiles(without_strips(lowering.target), most_tile_rows, 1)[1];
  return lowering.choices.one_of(knob,
                                 std::vector{tallest, Tile{tallest.rows - 1, tallest.vectors, tallest.lanes}},
                                 [](Tile tile) { return fmt::format("{}x{}", tile.rows, tile.columns()); });
}

Expr has_long_sums(const AttentionForm& form) {
  return form.key_tiles() > tiles_per_block * blocks_per_carry;
}

/// One query more, as a class token makes, is not worth a panel.
Expr queries_in_panels(const AttentionForm& form, int64_t width) {
  const Expr queries = form.queries();
  const Expr has_odd_one = eq(queries % width, 1) && !has_long_sums(form);
  return select(queries <= AttentionForm::few_queries, 0, queries - select(has_odd_one, 1, 0));
}

/// A task may have to copy its keys, so it should have many queries, but threads need tasks.
Piece panels_of_task(Choices& choices, const Matrices& scores, Expr queries, int64_t width) {
  constexpr int64_t wanted_tasks = 24;
  constexpr int64_t fewest_rows = 64;
  const Expr panels = ceil_div(queries, width);
  const Expr rows = clamp(scores.count * panels * width / wanted_tasks, fewest_rows, most_rows_per_task);
  const int64_t most = std::clamp(round_up(estimate(scores.rows), width), width, most_rows_per_task);
  const Expr tuned =
      tuned_task_rows(choices, rows, most, {width, 2 * width, 4 * width, 8 * width, 16 * width});
  return {panels, even_piece(panels, max(tuned / width, 1))};
}

}  // namespace

ManyQueries::ManyQueries(const AttentionOperands& operands, const AttentionForm& form)
    : operands_(operands),
      form_(form),
      lowering_(operands.lowering),
      code_(lowering_.code),
      depth_(operands.scores.depth),
      columns_(operands.mix.columns),
      tile_(panel_tile(lowering_, "tile")),
      value_tile_(panel_tile(lowering_, "value_tile")),
      width_(static_cast<int>(tile_.columns())),
      query_count_(queries_in_panels(form, width_)),
      panels_(panels_of_task(lowering_.choices, operands.scores, query_count_, width_)),
      tasks_({operands.scores.count * panels_.count(), panels_.size,
              block_cycles(tile_, form.keys(), panels_.size, depth_ + columns_)}),
      is_long_(has_long_sums(form)) {}

Expr ManyQueries::lanes_at(const Buffer& buffer, Expr row) const {
  return buffer[ramp(row * width_, 1, width_)];
}

Expr ManyQueries::state_row(const Panel& panel, Expr column) const {
  return panel.slot * (round_up(columns_, tile_.lanes) + int{rows_after_columns}) + column;
}

Expr ManyQueries::state(const Buffer& buffer, const Panel& panel, Row row) const {
  return lanes_at(buffer, state_row(panel, round_up(columns_, tile_.lanes) + int{row}));
}

Sight ManyQueries::sight_of(const Panel& panel) const {
  return {lowering_, form_, panel.head, 1, panel.first_query, width_};
}

void ManyQueries::for_each_panel(const std::function<void(const Panel&)>& visit) const {
  panels_.for_each_taken(code_, [&](Expr slot) {
    visit({{head_, code_.let_index("panel", panels_.start() + slot, panels_.total) * width_, width_}, slot});
  });
}

void ManyQueries::emit(Expr task) {
  const Expr slots = panels_.size;
  const Expr state_size = state_row({{}, slots}, 0) * width_;
  const auto floats = [&](const char* name, Expr size) {
    return code_.buffer(name, DType::float32, size, Scope::scratch);
  };
  queries_ = floats("queries", (slots * depth_ + tile_.lanes) * width_);
  sums_ = floats("sums", state_size);
  if (is_long_ != false) carried_ = floats("carried", state_size);
  weights_ = floats("weights", (min(form_.key_tiles(), tiles_per_block) * side + 1) * width_);
  rows_ = floats("rows", width_ * round_up(max(depth_, columns_), tile_.lanes));
  if (form_.visibility) spans_ = code_.buffer("spans", DType::index, slots * 2, Scope::scratch);
  block_.emplace(operands_, form_, tiles_per_block);
  tasks_.emit(code_, task, std::bind_front(&ManyQueries::emit_block, this));
}

void ManyQueries::emit_block(Expr block, std::optional<Slice> units) {
  // Under a causal mask the last queries take longest, so they go first.
  const Expr pieces = panels_.count();
  head_ = code_.let_index("head", block / pieces, operands_.scores.count);
  panels_.number = code_.let_index("panels", pieces - 1 - block % pieces, pieces);
  if (units) panels_.slice = tasks_.scaled(code_, *units, panels_.length(), panels_.size);
  for_each_panel([&](const Panel& panel) { start(panel); });
  code_.loop("round", form_.visibility ? 2 : 1, [&](Expr round) { emit_round(eq(round, 1)); });
  for_each_panel([&](const Panel& panel) { finish(panel); });
}

void ManyQueries::start(const Panel& panel) const {
  const Expr padded = round_up(depth_, tile_.lanes);
  const MatrixPlace rows = [&](Expr lane, Expr k) { return rows_[lane * padded + k]; };
  code_.loop("lane", width_, [&](Expr lane) {
    const Expr query = code_.let_index("query", panel.query(form_, lane), form_.queries());
    code_.vector_loop("k", depth_, tile_.lanes,
                      [&](Expr k) { code_.store(rows(lane, k), operands_.query(panel.head, query, k)); });
  });
  // A last square runs on into the next panel's place, which is filled afterwards.
  emit_transpose(code_, tile_.lanes, width_, depth_, rows,
                 [&](Expr k, Expr lane) { return queries_[(panel.slot * depth_ + k) * width_ + lane]; });
  const auto reset = [&](const Buffer& buffer) {
    clear(buffer, panel);
    code_.store(state(buffer, panel, highest), minus_infinity());
  };
  reset(sums_);
  code_.branch(is_long_, [&] { reset(carried_); });
}

void ManyQueries::clear(const Buffer& buffer, const Panel& panel) const {
  code_.loop("column", columns_,
             [&](Expr column) { code_.store(lanes_at(buffer, state_row(panel, column)), 0); });
  code_.store(state(buffer, panel, total), 0);
}

/// The first round takes the tiles that a panel sees. The second takes the hidden ones, but only for a panel
/// in which they may have some weight after all.
void ManyQueries::emit_round(Expr takes_hidden) const {
  const Expr tiles = form_.key_tiles();
  const TileSpan all = form_.visibility ? note_spans(takes_hidden) : TileSpan{0, tiles};
  const Expr size = even_piece(tiles, tiles_per_block);
  const Expr blocks = ceil_div(all.end, size) - all.first / size;
  code_.loop("block", form_.visibility ? select(all.first < all.end, blocks, 0) : blocks, [&](Expr step) {
    const Expr start = code_.let_index("start", (all.first / size + step) * size, tiles);
    for_each_panel([&](const Panel& panel) {
      const Sight sight = sight_of(panel);
      const TileSpan own = form_.visibility ? span_of(panel) : all;
      const auto is_taken = [&](Expr tile) {
        return form_.visibility ? eq(sight.is_hidden(tile), takes_hidden) : true;
      };
      const auto take = [&](Expr first_tile, Expr count) {
        const Expr slot = code_.let_index("slot", block_->slot_of(first_tile, start), block_->slots());
        const Run run{first_tile, count, slot * side, block_->stage(head_, first_tile, slot, count)};
        score(panel, run);
        mix(panel, run, weigh(panel, sight, run));
      };
      const TileSpan in_block{max(own.first, start), min(own.end, start + size)};
      for_each_run(code_, form_, in_block, tiles_per_block, is_taken, take);
      // Where a panel carries must not depend on the others in its task.
      const Expr ends_stretch = eq((all.first / size + step) % blocks_per_carry, blocks_per_carry - 1);
      code_.branch(is_long_ && ends_stretch && in_block.first < in_block.end, [&] {
        join_sums(panel, carried_);
        clear(sums_, panel);
      });
    });
  });
}

TileSpan ManyQueries::span_of(const Panel& panel) const {
  return {spans_[panel.slot * 2], spans_[panel.slot * 2 + 1]};
}

/// Of each panel, for this round. Gives one that covers them all.
TileSpan ManyQueries::note_spans(Expr takes_hidden) const {
  const Expr tiles = form_.key_tiles();
  const TileSpan all{code_.let("first", tiles), code_.let("end", 0)};
  for_each_panel([&](const Panel& panel) {
    const Sight sight = sight_of(panel);
    const TileSpan own = span_of(panel);
    const auto note = [&](TileSpan span) {
      code_.store(own.first, span.first);
      code_.store(own.end, span.end);
    };
    code_.branch(
        takes_hidden, [&] { note({select(needs_hidden_keys(panel, sight), 0, tiles), tiles}); },
        [&] { note(sight.span()); });
    code_.assign(all.first, min(all.first, own.first));
    code_.assign(all.end, max(all.end, own.end));
  });
  return all;
}

/// A score is at most the sum of its query's magnitudes, times the largest in any key.
Expr ManyQueries::needs_hidden_keys(const Panel& panel, const Sight& sight) const {
  const Expr ceiling = code_.let("ceiling", sight.ceiling());
  const auto may_weigh = [&](Expr reach) {
    return !reduce_lanes(Op::min, weighs_nothing(ceiling, reach, state(sums_, panel, highest)));
  };
  const Expr is_needed = code_.let("needed", may_weigh(-minus_infinity()));
  const Expr slope = formula_at(lowering_, form_, form_.mask->slope, point_of(form_, panel.head, 0, 0));
  code_.branch(is_needed && slope < -minus_infinity(), [&] {
    const Expr norms = code_.let("norms", splat(cast(DType::float32, 0), width_));
    code_.loop("k", depth_, [&](Expr k) {
      code_.assign(norms, norms + abs(lanes_at(queries_, panel.slot * depth_ + k)));
    });
    code_.assign(is_needed, may_weigh(norms * largest_key() * slope));
  });
  return is_needed;
}

Expr ManyQueries::largest_key() const {
  const Buffer kept = code_.buffer("largest", DType::float32, 1, Scope::scratch);
  code_.unless_staged(head_ / operands_.heads_sharing(), [&] {
    const int lanes = 4 * tile_.lanes;
    const Expr largest = code_.let("largest", splat(cast(DType::float32, 0), lanes));
    code_.loop("key", form_.keys(), [&](Expr key) {
      code_.vector_loop("k", depth_, lanes, [&](Expr k) {
        code_.assign(largest, raised(largest, finite_magnitude(operands_.key(head_, key, k))));
      });
    });
    code_.store(kept[0], reduce_lanes(Op::max, largest));
  });
  return kept[0];
}

void ManyQueries::score(const Panel& panel, const Run& run) const {
  const LeftOperand keys = [&](Expr key, Expr, const Exprs& k) {
    return block_->key(run.first_row + key, k[0]);
  };
  const PanelRun queries{queries_, {depth_}, panel.slot};
  const RowPlace place = [&](Expr key, Expr) { return weights_[key * width_]; };
  const Factors factors{micro_kernel_for(lowering_.target, DType::float32), keys, queries};
  emit_product(code_, lowering_.target,
               {tile_, {run.keys, tiles_per_block * side}, 1, false, factors, place});
}

/// Turns the scores into weights. Gives the factor by which the earlier sums must shrink.
Expr ManyQueries::weigh(const Panel& panel, const Sight& sight, const Run& run) const {
  const Expr count = run.keys;
  const Expr top = code_.let("highest", state(sums_, panel, highest));
  code_.loop("tile", ceil_div(count, side), [&](Expr step) {
    const Expr tile = code_.let_index("tile", run.first_tile + step, form_.key_tiles());
    const Expr keys = Piece{form_.keys(), side, tile}.length();
    const auto take = [&](Expr formula) {
      const TileLogits logits_of = prepare_logits(lowering_, form_, formula, panel, tile * side, keys);
      code_.loop("key", keys, [&](Expr key) {
        const Expr place = lanes_at(weights_, step * side + key);
        const Expr logits = code_.let("logits", logits_of(key, place));
        if (formula != form_.score) code_.store(place, logits);
        code_.assign(top, raised(top, logits));
      });
    };
    code_.branch(
        sight.is_clear(tile), [&] { take(form_.mask->clear_logit); }, [&] { take(guarded_logit(form_)); });
  });
  const Expr base = code_.let("base", base_of(top));
  const Expr shrink = code_.let("shrink", weight_of(state(sums_, panel, highest), base));
  code_.store(state(sums_, panel, highest), top);

  // An exponential is a long chain of steps, so two keys go side by side.
  Exprs both;
  for (int lane = 0; lane < 2 * width_; ++lane) both.emplace_back(lane);
  const Expr bases = code_.let("bases", pick(base, base, both));
  const Expr added = code_.let("total", splat(cast(DType::float32, 0), width_));
  code_.store(lanes_at(weights_, count), minus_infinity());
  code_.loop("pair", ceil_div(count, 2), [&](Expr pair) {
    const Expr place = weights_[ramp(pair * 2 * width_, 1, 2 * width_)];
    const Expr weights = code_.let("weights", weight_of(place, bases));
    code_.store(place, weights);
    code_.assign(added, added + (pick(weights, weights, part_of(both, 0, width_)) +
                                 pick(weights, weights, part_of(both, width_))));
  });
  code_.store(state(sums_, panel, total), fma(state(sums_, panel, total), shrink, added));
  return shrink;
}

void ManyQueries::mix(const Panel& panel, const Run& run, Expr shrink) const {
  const LeftOperand values = [&](Expr column, Expr, const Exprs& key) {
    return block_->value(run.first_row + key[0], column);
  };
  const Buffer shrinks = code_.buffer("shrinks", DType::float32, width_, Scope::local);
  code_.store(lanes_at(shrinks, 0), shrink);
  const Finish add = [&](Expr column, Expr, const std::function<Expr(Expr)>& sum) {
    for (int first = 0; first < width_; first += tile_.lanes) {
      const Expr lanes = ramp(first, 1, tile_.lanes);
      const Expr place = vector_at(sums_[state_row(panel, column) * width_], first, tile_.lanes);
      code_.store(place, weighted_sum(form_, shrinks[lanes], place, vector_at(sum(0), first, tile_.lanes)));
    }
  };
  // A product would spread a hidden value's NaN, as 0 times it.
  const Code::Body term_by_term = [&] {
    code_.loop("column", columns_, [&](Expr column) {
      const Expr place = lanes_at(sums_, state_row(panel, column));
      const Expr sum = code_.let("sum", splat(cast(DType::float32, 0), width_));
      code_.loop("key", run.keys, [&](Expr key) {
        code_.assign(sum, weighted_sum(form_, lanes_at(weights_, key), values(column, 0, {key}), sum));
      });
      code_.store(place, weighted_sum(form_, shrink, place, sum));
    });
  };
  code_.branch(run.is_spoiled, term_by_term, [&] {
    const Factors factors{micro_kernel_for(lowering_.target, DType::float32), values, {weights_, {run.keys}}};
    emit_product(code_, lowering_.target,
                 {value_tile_, {columns_, max(columns_, 1)}, 1, false, factors, Epilogue{add, true}});
  });
}

/// Adds the carried sums, which lag behind the highest logit, to the latest ones. `to` is either of them.
void ManyQueries::join_sums(const Panel& panel, const Buffer& to) const {
  const Expr top = code_.let("highest", state(sums_, panel, highest));
  const Expr shrink = code_.let("shrink", weight_of(state(carried_, panel, highest), base_of(top)));
  code_.loop("column", columns_, [&](Expr column) {
    const Expr row = state_row(panel, column);
    code_.store(lanes_at(to, row),
                weighted_sum(form_, shrink, lanes_at(carried_, row), lanes_at(sums_, row)));
  });
  code_.store(state(to, panel, total),
              fma(state(carried_, panel, total), shrink, state(sums_, panel, total)));
  code_.store(state(to, panel, highest), top);
}

void ManyQueries::finish(const Panel& panel) const {
  code_.branch(is_long_, [&] { join_sums(panel, sums_); });
  const Expr padded = round_up(columns_, tile_.lanes);
  const MatrixPlace rows = [&](Expr lane, Expr column) { return rows_[lane * padded + column]; };
  emit_transpose(
      code_, tile_.lanes, columns_, width_,
      [&](Expr column, Expr lane) { return sums_[state_row(panel, column) * width_ + lane]; }, rows);
  const Buffer factors = code_.buffer("factors", DType::float32, width_, Scope::local);
  code_.store(lanes_at(factors, 0), final_factor(lowering_, form_, panel.head, state(sums_, panel, highest),
                                                 state(sums_, panel, total)));
  code_.loop("lane", min(form_.queries() - panel.first_query, width_), [&](Expr lane) {
    const Expr query = code_.let_index("query", panel.first_query + lane, form_.queries());
    const Expr factor = code_.let("factor", factors[lane]);
    code_.vector_loop("column", columns_, tile_.lanes, [&](Expr column) {
      operands_.finish(panel.head, query, column, normalized(form_, rows(lane, column), factor));
    });
  });
}

}  // namespace ingot
