// A tile of thin lines by wide ones has a vector of sums for each result, whose lanes are added up at the
// end.
#include <algorithm>
#include <bit>

#include "compiler/ir/loop/long_sums.hpp"
#include "compiler/schedule/cpu/matmul/thin/thin.hpp"
#include "compiler/schedule/cpu/matmul/transposed.hpp"
#include "compiler/schedule/cpu/small_units.hpp"

namespace ingot {
namespace {

constexpr int64_t most_wide_lines = 4;
constexpr int64_t fewest_sums = 4;        // of vectors, to hide the latency of each
constexpr int64_t steps_per_block = 256;  // so that a deep sum does not drift
constexpr int64_t cycles_per_result = 6;

class InnerProducts {
 public:
  explicit InnerProducts(const ThinProduct& product) : product_(product) {}

  void emit() {
    const Shape tiles{product_.matrices.count, ceil_div(product_.wide_lines, width_)};
    const Expr cycles = product_.thin_lines * width_ * (depth_ / product_.lanes + cycles_per_result);
    visit_in_tasks(code_, tiles, cycles, [&](const Exprs& tile) {
      const Expr matrix = tile[0];
      const Piece wide{product_.wide_lines, width_, tile[1]};
      const LeftOperand thin_element = thin_operand(matrix);
      code_.loop("tile", ceil_div(product_.thin_lines, height_), [&](Expr number) {
        const Piece thin{product_.thin_lines, height_, number};
        sum(matrix, thin, wide, thin_element);
        code_.loop("i", thin.length(), [&](Expr i) {
          code_.loop("j", wide.length(), [&](Expr j) {
            product_.finish(matrix, thin.start() + i, wide.start() + j, totals_[i * width_ + j]);
          });
        });
      });
    });
  }

 private:
  [[nodiscard]] int64_t fitting_width() const {
    const int64_t registers = product_.kernel.seen_by_tiles(lowering_.target).registers;
    const auto fitting =
        static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>((registers - 1) / (height_ + 1))));
    return std::min({fitting, most_wide_lines, product_.wide_lines->bounds.high});
  }

  /// It is staged unless it lies ready in memory.
  LeftOperand thin_operand(Expr matrix) {
    const RowElement element = std::bind_front(&ThinProduct::thin, &product_, matrix);
    const Expr k = counter("k", depth_);
    const Access any = lowering_.behind_views(element(counter("line", product_.thin_lines), k));
    if ((lowering_.fusion.is_stored[any.value] || product_.wide_lines == 1) && runs_along(lowering_, any, k))
      return [this, element](Expr i, Expr, const Exprs& k) { return lowering_.read(element(i, k[0])); };
    const RowLayout layout{product_.kernel.factors, depth_, round_up(depth_, product_.lanes), product_.lanes};
    return stage_rows(lowering_, {product_.thin_lines, product_.thin_lines->bounds.high}, matrix, layout,
                      element)
        .at;
  }

  /// A tile that reaches past the last line takes that one again.
  static Expr line_of(const Piece& lines, int64_t number) {
    return min(lines.start() + number, lines.total - 1);
  }

  void sum(Expr matrix, const Piece& thin, const Piece& wide, const LeftOperand& thin_element) {
    const MicroKernel& kernel = product_.kernel;
    const int64_t results = height_ * width_;
    const int lanes = product_.lanes * static_cast<int>(std::max<int64_t>(fewest_sums / results, 1));
    for (int64_t result = 0; result < results; ++result) code_.store(totals_[result], 0);
    for_each_block(code_, depth_, steps_per_block * lanes, [&](Expr first, Expr length) {
      const Exprs sums = zeroed_sums(code_, kernel.sums, lanes, results);
      code_.vector_loop("k", length, lanes, [&](Expr k) {
        emit_step(
            code_, kernel, sums, width_,
            [&](int64_t i, int) { return thin_element(line_of(thin, i), 0, {first + k}); },
            [&](int64_t j, int) {
              return lowering_.read(product_.wide(matrix, line_of(wide, j), first + k));
            });
      });
      for (int64_t result = 0; result < results; ++result)
        code_.store(totals_[result], totals_[result] + reduce_lanes(Op::add, sums[result]));
    });
  }

  const ThinProduct& product_;
  Lowering& lowering_ = product_.lowering;
  Code& code_ = lowering_.code;
  Expr depth_ = product_.matrices.depth;
  int64_t height_ = product_.thin_at_once();
  int64_t width_ = fitting_width();
  Buffer totals_ = code_.buffer("totals", product_.kernel.sums, height_* width_, Scope::local);
};

}  // namespace

void emit_inner_products(const ThinProduct& product) { InnerProducts(product).emit(); }

}  // namespace ingot
