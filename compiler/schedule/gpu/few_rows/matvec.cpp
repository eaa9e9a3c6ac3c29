// A team of threads takes a few columns, and its members take the steps along the depth in turn. A thread
// starts the loads of several steps before it multiplies any, and the team adds up its sums once, at the end.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "compiler/ir/loop/long_sums.hpp"
#include "compiler/schedule/gpu/few_rows/fetch.hpp"
#include "compiler/schedule/gpu/few_rows/few_rows.hpp"
#include "compiler/schedule/gpu/few_rows/team_sums.hpp"
#include "compiler/schedule/gpu/few_rows/weight_stream.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/lowering/point.hpp"
#include "compiler/target/gpu_cost_model.hpp"

namespace ingot::gpu {
namespace {

/// For `groups` of columns, each of so many `steps`. Every processor should get a block.
TeamShape usual_teams(const Gpu& gpu, const WeightStream& stream, int64_t groups, int64_t steps,
                      int64_t threads) {
  const int64_t to_spare = power_of_two_up_to(groups / gpu.processors);
  if (!stream.is_along_depth) {
    // Two teams side by side read a whole sector of the cache, and eight a whole line.
    const int64_t width = std::min(threads / std::clamp<int64_t>(to_spare, 2, 8), power_of_two_from(steps));
    return {std::min(threads / width, std::max<int64_t>(to_spare, 2)), width, false};
  }
  constexpr int64_t fewest_loads = 4;  // of a thread
  constexpr int64_t threads_of_processor = 1024;
  const int64_t wanted = std::min(steps * stream.loads / fewest_loads,
                                  gpu.processors * threads_of_processor / std::max<int64_t>(groups, 1));
  const int64_t width =
      std::min({power_of_two_up_to(std::max<int64_t>(wanted, Gpu::warp)), power_of_two_from(steps), threads});
  return {std::min(threads / width, to_spare), width, true};
}

class Matvec {
 public:
  Matvec(Lowering& lowering, const Stage& stage) : lowering_(lowering), stage_(stage) {
    choose_teams();
    const Expr columns = teams_.count * stream_.columns;
    const Shape grid{matrices_.count, ceil_div(matrices_.columns, columns)};
    const Exprs block = vector_start(code_, code_.tasks(element_count(grid) * min(matrices_.rows, 1)), grid);
    thread_ = code_.threads(teams_.threads());
    matrix_ = block[0];
    first_column_ = block[1] * columns;
    passes_ = ceil_div(steps_, teams_.width);
    choose_unrolling();
  }

  void emit() {
    if (matrices_.rows.is(Op::constant)) return finish(multiply(most_rows_, unrolled_));
    // Most runs have one row. The others must not take more registers, which would cost those their blocks.
    const Exprs sums = zeros(stream_.columns * most_rows_);
    const auto sum_rows = [&](int64_t rows, int64_t unrolled) {
      for (int64_t i = 0; const Expr sum : multiply(rows, unrolled)) {
        code_.assign(sums[i / rows * most_rows_ + i % rows], sum);
        ++i;
      }
    };
    code_.branch(eq(matrices_.rows, 1), [&] { sum_rows(1, unrolled_); }, [&] { sum_rows(most_rows_, 1); });
    finish(sums);
  }

 private:
  void choose_teams() {
    constexpr int64_t usual_threads = 256;
    const int64_t most = std::min(
        gpu_.most_threads,
        power_of_two_up_to(gpu_.shared_bytes / TeamSums::bytes(gpu_, {}, most_rows_ * stream_.columns)));
    const int64_t fewest = std::min<int64_t>(most, Gpu::warp);
    teams_ = usual_teams(gpu_, stream_, estimate(matrices_.count * groups_), estimate(steps_),
                         std::min(most, usual_threads));
    teams_.width = lowering_.choices.number("team", teams_.width, powers_of_two(1, most));
    const int64_t threads = lowering_.choices.number("threads", std::clamp(teams_.threads(), fewest, most),
                                                     powers_of_two(std::max(teams_.width, fewest), most));
    teams_.count = threads / teams_.width;
  }

  /// As many passes at once as there are registers for, in rounds of one length.
  void choose_unrolling() {
    constexpr int most_loads = 8;
    constexpr int most_weights = 128;
    const Expr most =
        std::max(std::min(most_loads / stream_.loads, most_weights / (stream_.columns * stream_.run)), 1);
    const Expr passes = std::max<int64_t>(estimate(passes_), 1);
    unrolled_ = lowering_.choices.number("unrolled", estimate(ceil_div(passes, ceil_div(passes, most))),
                                         powers_of_two(1, 2 * estimate(most)));
  }

  [[nodiscard]] Expr first_k(Expr pass) const {
    return (pass * teams_.width + teams_.member(thread_)) * stream_.run;
  }

  Exprs zeros(int64_t count) {
    Exprs sums;
    for (int64_t i = 0; i < count; ++i) sums.push_back(code_.let("sum", cast(DType::float32, 0)));
    return sums;
  }

  /// Gives the thread's sums, as [column][row].
  Exprs multiply(int64_t rows, int64_t unrolled) {
    constexpr int64_t longest_plain_sum = 1024;
    const Exprs sums = zeros(stream_.columns * rows);
    const Exprs totals =
        passes_->bounds.high > longest_plain_sum / stream_.run ? zeros(std::ssize(sums)) : Exprs();
    const Expr column = first_column_ + teams_.team(thread_) * stream_.columns;
    code_.loop("round", ceil_div(passes_, unrolled), [&](Expr round) {
      std::vector<WeightStream::Step> steps;
      for (int64_t i = 0; i < unrolled; ++i)
        steps.push_back(stream_.fetch(matrix_, column, first_k(round * unrolled + i)));
      for (int64_t i = 0; i < unrolled; ++i)
        add_products(fetch_rows(rows, first_k(round * unrolled + i)), steps[i], sums);
      for (size_t i = 0; i < totals.size(); ++i) carry(code_, sums[i], totals[i]);
    });
    for (size_t i = 0; i < totals.size(); ++i) code_.assign(sums[i], sums[i] + totals[i]);
    if (stream_.has_scales) mend(sums, column);
    return sums;
  }

  /// A sum that is scaled late may overflow where the real one does not. It is then taken by its definition.
  void mend(const Exprs& sums, Expr first_column) {
    const int64_t rows = std::ssize(sums) / stream_.columns;
    Expr is_finite = true;
    for (const Expr sum : sums) is_finite = is_finite && abs(sum) < std::numeric_limits<float>::infinity();
    code_.branch(!is_finite, [&] {
      for (const Expr sum : sums) code_.assign(sum, 0);
      code_.loop("term", passes_ * stream_.run, [&](Expr term) {
        const Expr k = first_k(term / stream_.run) + term % stream_.run;
        code_.branch(k < matrices_.depth, [&] {
          for (int64_t i = 0; i < std::ssize(sums); ++i) {
            const Exprs point = point_at(i % rows, min(first_column + i / rows, matrices_.columns - 1));
            const auto factor = [&](size_t side) { return lowering_.read(matrices_.factor(side, point, k)); };
            code_.assign(sums[i], fma(factor(0), factor(1), sums[i]));
          }
        });
      });
    });
  }

  /// A row past the last repeats it.
  [[nodiscard]] Exprs point_at(int64_t row, Expr column) const {
    return matrices_.point(matrix_, row == 0 ? 0 : min(row, matrices_.rows - 1), column);
  }

  std::vector<Exprs> fetch_rows(int64_t count, Expr first) {
    std::vector<Exprs> rows;
    for (int64_t row = 0; row < count; ++row) {
      const Line line = [&](Expr k) { return lowering_.read(matrices_.factor(0, point_at(row, 0), k)); };
      rows.push_back(fetch(code_, line, matrices_.depth, first, stream_.run));
    }
    for (Exprs& row : rows) {
      for (Expr& element : row) element = code_.let("x", element);
    }
    return rows;
  }

  void add_products(const std::vector<Exprs>& rows, const WeightStream::Step& step, const Exprs& sums) {
    const Exprs partial = stream_.has_scales ? zeros(std::ssize(sums)) : sums;
    for (int k = 0; k < stream_.run; ++k) {
      for (auto sum = partial.begin(); const Exprs& column : step.weights) {
        const Expr weight = code_.let("weight", column[k]);
        for (size_t row = 0; row < rows.size(); ++row, ++sum)
          code_.assign(*sum, fma(rows[row][k], weight, *sum));
      }
    }
    if (!stream_.has_scales) return;
    for (size_t i = 0; i < sums.size(); ++i)
      code_.assign(sums[i], fma(partial[i], step.scales[i / rows.size()], sums[i]));
  }

  /// Only the stores stand in a branch, so that the epilogue's loads can start early.
  void finish(const Exprs& sums) {
    const TeamSums totals(code_, gpu_, teams_, thread_, sums);
    const int64_t rows = std::ssize(sums) / stream_.columns;
    const int64_t columns = teams_.count * stream_.columns;
    code_.loop("round", ceil_div(Expr(rows * columns), teams_.threads()), [&](Expr round) {
      const Expr number = round * teams_.threads() + thread_;
      const Expr row = number / columns % rows;
      const Expr column = number % columns;
      Point point(
          lowering_, stage_,
          matrices_.point(
              matrix_, rows == 1 ? 0 : code_.let_index("row", min(row, matrices_.rows - 1), matrices_.rows),
              code_.let_index("column", min(first_column_ + column, matrices_.columns - 1),
                              matrices_.columns)));
      point.store_only_if(number < rows * columns && row < matrices_.rows &&
                          first_column_ + column < matrices_.columns);
      point.provide(stage_.members.front(),
                    totals.total(column / stream_.columns, column % stream_.columns * rows + row));
      for (const Member& member : std::span(stage_.members).subspan(1)) point.compute(member);
    });
  }

  Lowering& lowering_;
  const Stage& stage_;
  Code& code_ = lowering_.code;
  const Gpu& gpu_ = *lowering_.target.gpu;
  Matrices matrices_{lowering_.graph, stage_, true};
  int64_t most_rows_ = std::clamp<int64_t>(matrices_.rows->bounds.high, 1, most_streamed_rows);
  WeightStream stream_ = weight_stream(lowering_, matrices_);
  Expr groups_ = ceil_div(matrices_.columns, stream_.columns);  ///< of columns, each for one team
  Expr steps_ = ceil_div(matrices_.depth, stream_.run);
  TeamShape teams_;
  Expr passes_;           ///< in each of which every member takes a step
  int64_t unrolled_ = 1;  ///< passes in a round

  Expr thread_;
  Expr matrix_;
  Expr first_column_;
};

}  // namespace

void emit_matvec(Lowering& lowering, const Stage& stage) { Matvec(lowering, stage).emit(); }

}  // namespace ingot::gpu
