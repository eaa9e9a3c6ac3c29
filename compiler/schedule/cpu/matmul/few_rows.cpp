#include "compiler/schedule/cpu/matmul/few_rows.hpp"

#include <algorithm>
#include <optional>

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

Blocking blocking_beside_streams(Lowering& lowering, const Matrices& matrices, Tile tile, int64_t most_rows) {
  const ProductExtent extent = extent_of(matrices);
  const Blocking usual = choose_blocking(lowering.target, tile, extent);
  return are_few(matrices.rows, most_rows) == true ? usual : tuned_tasks(lowering.choices, usual, extent);
}

FewRows::FewRows(Lowering& lowering, const Matrices& matrices, Tile tile, int64_t column_bytes,
                 int64_t most_rows)
    : lowering_(lowering),
      matrices_(matrices),
      tile_(tile),
      panels_(ceil_div(estimate(matrices.columns), tile.columns())),
      streams_(tuned_streams(lowering.choices, panels_, column_bytes * tile.columns())),
      most_rows_(most_rows),
      rows_(min(matrices.rows, most_rows)),
      tasks_({streams_.tasks, streams_.ways,
              static_cast<int64_t>(with_cold_weights(0, column_bytes * tile.columns() * panels_)) /
                  streams_.tasks}) {}

void FewRows::emit_or_tiles(const Blocking& blocking, const Code::LoopBody& stream,
                            const std::function<void(const TaskGrid&)>& take_tiles) const {
  Code& code = lowering_.code;
  const Expr streams = are_few(matrices_.rows, most_rows_);
  const ProductTasks tiles = tasks_of(lowering_, matrices_, blocking);
  const Expr task = code.tasks(select(streams, tasks_.count(), tiles.count()));
  code.branch(streams, [&] { stream(task); }, [&] { tiles.emit(code, task, take_tiles); });
}

Expr FewRows::sums(Expr row, Expr vector) const {
  return sums_[ramp((row * streams_.ways * tile_.vectors + vector) * tile_.lanes, 1, tile_.lanes)];
}

void FewRows::stream(Expr task, const std::function<void(const Exprs&)>& add, const Finish& finish) {
  Code& code = lowering_.code;
  const auto [ways, length, blocks] = streams_;
  sums_ = code.buffer("sums", DType::float32, rows().size * ways * tile_.columns(), Scope::local);
  tasks_.emit(code, task, [&](Expr block, std::optional<Slice> units) {
    const Slice taken = units.value_or(Slice{0, ways});
    const Expr first = code.let_index("first", block * length / blocks, length);
    const Expr count = code.let_index("count", (block + 1) * length / blocks - first, length + 1);
    code.loop("slot", count, [&](Expr slot) {
      const Expr place = code.let_index("place", first + slot, length);
      const auto one_by_one = [&] {
        code.loop("way", min(taken.count, ceil_div(panels_ - place, length) - taken.first),
                  [&](Expr way) { stream_at(place, taken.first + way, 1, add, finish); });
      };
      code.branch(eq(taken.count, ways), [&] { stream_at(place, 0, ways, add, finish); }, one_by_one);
    });
  });
}

void FewRows::stream_at(Expr place, Expr first_way, int64_t ways,
                        const std::function<void(const Exprs&)>& add, const Finish& finish) const {
  Code& code = lowering_.code;
  const int64_t length = streams_.length;
  const Expr first = code.let_index("panel", first_way * length + place, panels_);
  Exprs panels;
  for (int64_t way = 0; way < ways; ++way) panels.push_back(min(first + way * length, panels_ - 1));
  code.loop("row", rows_, [&](Expr row) {
    for (int64_t vector = 0; vector < ways * tile_.vectors; ++vector) code.store(sums(row, vector), 0);
  });
  add(panels);
  code.loop("way", ways == 1 ? 1 : ceil_div(panels_ - place, length), [&](Expr way) {
    const Expr panel = code.let_index("panel", first + way * length, panels_);
    code.loop("row", rows_, [&](Expr row) {
      finish(row, panel,
             [&](Expr column) { return sums_[(row * streams_.ways + way) * tile_.columns() + column]; });
    });
  });
}

void FewRows::stream(Expr task, const Factors& factors) {
  constexpr int64_t steps_per_round = 4;
  Code& code = lowering_.code;
  const MicroKernel& kernel = *factors.kernel;
  const auto add_steps = [&](const Exprs& panels, Expr first, Expr rounds, int64_t steps) {
    code.loop("row", rows_, [&](Expr row) {
      const Exprs parts = zeroed_sums(code, kernel.sums, tile_.lanes, panels.size() * tile_.vectors);
      code.loop("k", rounds, [&](Expr round) {
        for (int64_t step = 0; step < steps; ++step) {
          const Exprs k{first + round * steps + step};
          const auto left = [&](size_t, int) {
            return kernel.broadcast(factors.left(row, 0, k), tile_.lanes);
          };
          emit_step(code, kernel, parts, parts.size(), left, [&](int64_t i, int) {
            return factors.right.load(kernel, tile_, panels[i / tile_.vectors], k, i % tile_.vectors);
          });
        }
      });
      for (size_t i = 0; i < parts.size(); ++i) code.store(sums(row, i), sums(row, i) + parts[i]);
    });
  };

  // Several rows take turns at a few lines, while those are in the first cache. One row has turns too,
  // since short sums round less than one long one. For that reason a great depth has longer turns, not more.
  const int64_t depth = estimate(matrices_.depth);
  const int64_t rounds = depth / steps_per_round;
  constexpr int64_t most_turns = 512;
  const int64_t short_turn = std::max<int64_t>(2, rounds / most_turns);
  const int64_t long_turn = std::max<int64_t>(16, short_turn);
  const Expr turn = select(rows_ <= 1, long_turn, short_turn);
  const Expr turns = select(rows_ <= 1, ceil_div(rounds, long_turn), ceil_div(rounds, short_turn));
  const auto add = [&](const Exprs& panels) {
    code.loop("turn", turns, [&](Expr number) {
      const Expr first = code.let_index("round", number * turn, rounds + 1);
      add_steps(panels, first * steps_per_round, min(turn, rounds - first), steps_per_round);
    });
    if (depth % steps_per_round != 0) add_steps(panels, rounds * steps_per_round, 1, depth % steps_per_round);
  };
  stream(task, add, finish_of(lowering_, matrices_, {}, tile_));
}

}  // namespace ingot
