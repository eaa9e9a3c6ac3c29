// The sums of a long run of results stay in the first cache, and gain a few steps of the depth at a time. So
// the wide operand is read in long streams.
#include <algorithm>
#include <bit>
#include <optional>

#include "compiler/ir/loop/long_sums.hpp"
#include "compiler/schedule/cpu/matmul/task_grid.hpp"
#include "compiler/schedule/cpu/matmul/thin/thin.hpp"
#include "compiler/schedule/cpu/small_units.hpp"
#include "compiler/schedule/threads.hpp"

namespace ingot {
namespace {

constexpr int64_t most_sum_bytes = 16 << 10;
constexpr int64_t shortest_run = 64;
constexpr int64_t terms_per_sum = 512;  // after which it is carried into a total, so that it does not drift
constexpr int64_t most_local_sums = 256;

class OuterProducts {
 public:
  explicit OuterProducts(const ThinProduct& product) : product_(product) {}

  void emit() {
    const Expr count = product_.matrices.count;
    const Expr all = product_.wide_lines;
    if (all->bounds.high <= shortest_run)
      return visit_in_tasks(code_, {count}, cycles_for(all),
                            [&](const Exprs& unit) { emit_run(unit[0], 0, all); });

    const Expr units = even_piece(ceil_div(all, shortest_run), longest_run_ / shortest_run);
    const Piece runs{all, units * shortest_run};
    const Tasks tasks({count * runs.count(), units, cycles_for(runs.size)});
    tasks.emit(code_, [&](Expr block, std::optional<Slice> part) {
      const Exprs run = unflatten(block, {count, runs.count()});
      const Slice slice = part.value_or(Slice{0, units});
      const Expr first =
          code_.let_index("first", run[1] * runs.size + slice.first * shortest_run, runs.count() * runs.size);
      emit_run(code_.let_index("matrix", run[0], count), first,
               clamp(all - first, 0, slice.count * shortest_run));
    });
  }

 private:
  [[nodiscard]] Expr cycles_for(Expr length) const {
    return (product_.thin_lines + 2) * (depth_ + 8) * ceil_div(length, product_.lanes) / 2;
  }

  void emit_run(Expr matrix, Expr first, Expr length) {
    matrix_ = matrix;
    first_ = first;
    length_ = length;
    const Buffer sums = sum();
    for_each_sum([&](Expr i, Expr j) { product_.finish(matrix, i, first + j, sums[i * stride_ + j]); });
  }

  [[nodiscard]] Buffer new_sums() const {
    const int64_t size = thin_room_ * stride_;
    return code_.buffer("sums", kernel_.sums, size, size <= most_local_sums ? Scope::local : Scope::scratch);
  }

  void for_each_sum(const std::function<void(Expr i, Expr j)>& visit, Expr lines = {}) const {
    code_.loop("i", lines.defined() ? lines : product_.thin_lines, [&](Expr i) {
      code_.vector_loop("j", length_, product_.lanes, [&](Expr j) { visit(i, j); });
    });
  }

  void clear(const Buffer& sums) const {
    for_each_sum([&](Expr i, Expr j) { code_.store(sums[i * stride_ + j], 0); },
                 round_up(product_.thin_lines, height_));
  }

  [[nodiscard]] Buffer sum() const {
    Buffer sums = new_sums();
    clear(sums);
    if (!is_long_sum(Op::add, kernel_.sums, depth_)) {
      add(sums, 0, depth_);
      return sums;
    }
    const Buffer totals = new_sums();
    clear(totals);
    for_each_block(code_, depth_, terms_per_sum, [&](Expr first, Expr count) {
      add(sums, first, count);
      for_each_sum([&](Expr i, Expr j) { carry(code_, sums[i * stride_ + j], totals[i * stride_ + j]); });
    });
    return totals;
  }

  void add(const Buffer& sums, Expr first, Expr count) const {
    // The thin operand's elements for a round stay in registers.
    const int64_t registers = kernel_.seen_by_tiles(lowering_.target).registers;
    const int64_t steps =
        std::min<int64_t>(std::bit_floor(static_cast<uint64_t>(registers / 2 / height_)), 8);
    const Expr rounds = count / steps;
    code_.loop("round", rounds, [&](Expr round) { add_round(sums, first + round * steps, steps); });
    code_.loop("k", count % steps, [&](Expr k) { add_round(sums, first + rounds * steps + k, 1); });
  }

  void add_round(const Buffer& sums, Expr first, int64_t steps) const {
    code_.loop("tile", ceil_div(product_.thin_lines, height_), [&](Expr tile) {
      Exprs thin;
      for (int64_t i = 0; i < height_ * steps; ++i) {
        const Expr line = min(tile * height_ + i / steps, product_.thin_lines - 1);
        thin.push_back(code_.let("a", lowering_.read(product_.thin(matrix_, line, first + i % steps))));
      }
      code_.vector_loop("j", length_, product_.lanes, [&](Expr j) {
        Exprs wide;
        for (int64_t k = 0; k < steps; ++k)
          wide.push_back(code_.let("b", lowering_.read(product_.wide(matrix_, first_ + j, first + k))));
        for (int64_t i = 0; i < height_; ++i) {
          const Expr place = sums[(tile * height_ + i) * stride_ + j];
          Expr sum = place;
          for (int64_t k = 0; k < steps; ++k) sum = kernel_.multiply_add(thin[i * steps + k], wide[k], sum);
          code_.store(place, sum);
        }
      });
    });
  }

  const ThinProduct& product_;
  Lowering& lowering_ = product_.lowering;
  Code& code_ = lowering_.code;
  const MicroKernel& kernel_ = product_.kernel;
  Expr depth_ = product_.matrices.depth;
  int64_t height_ = product_.thin_at_once();
  int64_t thin_room_ = round_up(product_.thin_lines->bounds.high, height_);
  int64_t longest_run_ = round_up(most_sum_bytes / size_of(kernel_.sums) / thin_room_, shortest_run);
  int64_t stride_ = estimate(skewed(std::min(product_.wide_lines->bounds.high, longest_run_), kernel_.sums));
  // Of the run that is being summed.
  Expr matrix_;
  Expr first_;
  Expr length_;
};

}  // namespace

void emit_outer_products(const ThinProduct& product) { OuterProducts(product).emit(); }

}  // namespace ingot
