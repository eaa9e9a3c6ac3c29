#include "compiler/schedule/cpu/matmul/few_rows.hpp"

#include <algorithm>

#include "compiler/schedule/lowering/point.hpp"

namespace ingot {
namespace {

Streams tuned_streams(Choices& choices, int64_t panels, int64_t panel_bytes) {
  const Streams usual = choose_streams(panels, panel_bytes);
  const int64_t ways = choices.count("ways", usual.ways, std::min<int64_t>(panels, 6), {2, 3, 4, 5, 6});
  const int64_t length = ceil_div(panels, ways);
  return {ways, length,
          choices.count("stream_tasks", std::min(usual.tasks, length), length, {1, 2, 4, 8, 16, 32, 64})};
}

}  // namespace

Expr are_few(Expr rows, int64_t most) {
  const auto least = replacing(Op::size, [](Expr) { return Expr(1); })(rows).as_integer();
  return least && *least > most ? false : rows <= most;
}

void emit_either(Code& code, Expr condition, const Route& if_true, const Route& if_false) {
  const Expr task = code.tasks(select(condition, if_true.tasks, if_false.tasks));
  code.branch(condition, [&] { if_true.emit(task); }, [&] { if_false.emit(task); });
}

FewRows::FewRows(Lowering& lowering, const Stage& stage, const Matrices& matrices, Tile tile,
                 int64_t panel_bytes, int64_t most_rows)
    : lowering_(lowering),
      stage_(stage),
      matrices_(matrices),
      tile_(tile),
      panels_(ceil_div(estimate(matrices.columns), tile.columns())),
      streams_(tuned_streams(lowering.choices, panels_, panel_bytes)),
      most_rows_(matrices.rows.as_integer().value_or(most_rows)),
      rows_(min(matrices.rows, most_rows)) {}

Expr FewRows::sums(Expr row, Expr vector) const {
  return sums_[ramp((row * streams_.ways * tile_.vectors + vector) * tile_.lanes, 1, tile_.lanes)];
}

void FewRows::emit(Expr task, const std::function<void(const Exprs&)>& add, const Review& review) {
  Code& code = lowering_.code;
  const auto [ways, length, tasks] = streams_;
  const int64_t width = tile_.columns();
  sums_ = code.buffer("sums", DType::float32, most_rows_ * ways * width, Scope::local);
  const Expr first = code.let_index("first", task * length / tasks, length);
  const Expr count = code.let_index("count", (task + 1) * length / tasks - first, length + 1);
  code.loop("slot", count, [&](Expr slot) {
    const Expr place = code.let_index("place", first + slot, length);
    Exprs panels;
    for (int64_t way = 0; way < ways; ++way) panels.push_back(min(way * length + place, panels_ - 1));
    code.loop("row", rows_, [&](Expr row) {
      for (int64_t vector = 0; vector < ways * tile_.vectors; ++vector) code.store(sums(row, vector), 0);
    });
    add(panels);
    code.loop("way", ceil_div(panels_ - place, streams_.length), [&](Expr way) {
      const Expr panel = code.let_index("panel", way * streams_.length + place, panels_);
      code.loop("row", rows_, [&](Expr row) {
        const auto sum = [&](Expr column) { return sums_[(row * streams_.ways + way) * width + column]; };
        if (review) review(row, panel, sum);
        for_each_column(code, tile_, panel, matrices_.columns, [&](Expr column) {
          emit_epilogue(lowering_, stage_, matrices_.point(0, row, panel * width + column), sum(column));
        });
      });
    });
  });
}

void stream_floats(Code& code, FewRows& few, Expr task, const Product& product) {
  constexpr int64_t steps_per_round = 4;
  const Tile tile = product.tile;
  const PanelRun& right = product.right;
  const Expr rows = few.rows().total;
  const auto add_steps = [&](const Exprs& panels, Expr first, Expr rounds, int64_t steps) {
    code.loop("row", rows, [&](Expr row) {
      Exprs sums;
      for (int64_t i = 0; i < std::ssize(panels) * tile.vectors; ++i)
        sums.push_back(code.let("sum", splat(cast(DType::float32, 0), tile.lanes)));
      code.loop("k", rounds, [&](Expr round) {
        for (int64_t step = 0; step < steps; ++step) {
          const Exprs k{first + round * steps + step};
          const Expr left = code.let("a", splat(product.left(row, 0, k), tile.lanes));
          for (size_t i = 0; i < sums.size(); ++i) {
            const Expr start =
                right.line(panels[i / tile.vectors], k) * tile.columns() + i % tile.vectors * tile.lanes;
            code.assign(sums[i],
                        fma(left, cast(DType::float32, right.buffer[ramp(start, 1, tile.lanes)]), sums[i]));
          }
        }
      });
      for (size_t i = 0; i < sums.size(); ++i) code.store(few.sums(row, i), few.sums(row, i) + sums[i]);
    });
  };

  // Several rows take turns at a few lines, while those are in the first cache. One row has turns too,
  // since short sums round less than one long one. For that reason a great depth has longer turns, not more.
  const int64_t depth = estimate(right.depth[0]);
  const int64_t rounds = depth / steps_per_round;
  constexpr int64_t most_turns = 512;
  const int64_t short_turn = std::max<int64_t>(2, rounds / most_turns);
  const int64_t long_turn = std::max<int64_t>(16, short_turn);
  const Expr turn = select(rows <= 1, long_turn, short_turn);
  const Expr turns = select(rows <= 1, ceil_div(rounds, long_turn), ceil_div(rounds, short_turn));
  few.emit(task, [&](const Exprs& panels) {
    code.loop("turn", turns, [&](Expr number) {
      const Expr first = code.let_index("round", number * turn, rounds + 1);
      add_steps(panels, first * steps_per_round, min(turn, rounds - first), steps_per_round);
    });
    if (depth % steps_per_round != 0) add_steps(panels, rounds * steps_per_round, 1, depth % steps_per_round);
  });
}

}  // namespace ingot
