// Each line takes its elements one after the other, as the routine does, so that a sum of positive terms
// never falls. The speed comes from giving each lane a line of its own.
#include <algorithm>
#include <cstdint>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/schedule/cpu/attention/transpose.hpp"
#include "compiler/schedule/cpu/routines/routines.hpp"

namespace ingot {
namespace {

class Scanner {
 public:
  Scanner(Lowering& lowering, const Node& node, const algorithm::Scan& scan)
      : code_(lowering.code),
        scan_(scan),
        lines_(scan.lines),
        input_(lowering.buffer_of(node.inputs[0])),
        output_(lowering.buffer_of(node.output(), Scope::output)),
        lanes_(static_cast<int>(lowering.target.lanes * size_of(DType::float32) /
                                std::max(size_of(input_.dtype), size_of(DType::float32)))),
        step_cycles_(4 + operation_count(scan.combine(output_[0], input_[0]))) {}

  void emit() {
    code_.branch(eq(lines_.inner, 1), [&] { scan_rows(); }, [&] { scan_columns(); });
  }

 private:
  /// Combines the element at `from` with `total`, and stores the result at `to`.
  void step(Expr total, Expr from, Expr to) {
    const Expr next = code_.let("next", scan_.combine(total, from));
    code_.store(to, scan_.is_exclusive ? total : next);
    code_.assign(total, next);
  }

  Expr new_total(int lanes) { return code_.let("total", splat(scan_.initial, lanes)); }

  /// Neighbouring lines lie side by side. A job takes a strip of them, as wide as several vectors.
  void scan_columns() {
    constexpr int vectors = 8;
    const int width = vectors * lanes_;
    const Shape strips{lines_.outer, ceil_div(lines_.inner, width)};
    const Expr cycles = lines_.length * step_cycles_ * ceil_div(min(lines_.inner, width), lanes_);
    parallel_jobs(code_, element_count(strips), cycles, [&](Expr job) {
      const Exprs strip = unflatten(job, strips);
      const Expr first = strip[1] * width;
      const Expr rest = lines_.inner % width;
      code_.branch(
          first + width <= lines_.inner, [&] { scan_strip(strip[0], first, vectors, lanes_); },
          [&] {
            if (const auto columns = rest.as_integer(); columns && *columns < lanes_) {
              if (*columns > 0) scan_strip(strip[0], first, 1, static_cast<int>(*columns));
              return;
            }
            for_each_vector(code_, rest, lanes_, [&](Expr column, Expr mask) {
              scan_strip(strip[0], first + column, 1, lanes_, mask);
            });
          });
    });
  }

  void scan_strip(Expr block, Expr first, int vectors, int lanes, Expr mask = true) {
    Exprs totals(vectors);
    for (Expr& total : totals) total = new_total(lanes);
    code_.loop("step", lines_.length, [&](Expr number) {
      for (int vector = 0; vector < vectors; ++vector) {
        const Expr offset = lines_.offset(block, scan_.position(number), first + vector * lanes);
        step(totals[vector], masked_vector(input_[offset], lanes, mask),
             masked_vector(output_[offset], lanes, mask));
      }
    });
  }

  /// Each line is a run of memory. A job takes as many as there are lanes.
  void scan_rows() {
    const Expr cycles = lines_.length * (step_cycles_ + lanes_);
    parallel_jobs(code_, ceil_div(lines_.outer, lanes_), cycles, [&](Expr job) {
      const Expr first = job * lanes_;
      const Buffer totals = code_.buffer("totals", input_.dtype, lanes_, Scope::local);
      const Expr total = new_total(lanes_);
      const Expr done = code_.let("done", 0);
      code_.branch(first + lanes_ <= lines_.outer, [&] {
        scan_squares(first, total);
        code_.assign(done, lines_.length / lanes_ * lanes_);
      });
      code_.store(masked_vector(totals[0], lanes_, true), total);
      code_.loop("row", min(lanes_, lines_.outer - first), [&](Expr row) {
        const Expr own = code_.let("total", totals[row]);
        code_.loop("step", lines_.length - done, [&](Expr number) {
          const Expr offset = (first + row) * lines_.length + scan_.position(done + number);
          step(own, input_[offset], output_[offset]);
        });
      });
    });
  }

  /// Takes the rows from `first` on as far as whole squares go. Transposed, a square has a row in each lane.
  void scan_squares(Expr first, Expr total) {
    const Buffer square = code_.buffer("square", input_.dtype, lanes_ * lanes_, Scope::local);
    const MatrixPlace in_square = [&](Expr position, Expr row) { return square[position * lanes_ + row]; };
    code_.loop("square", lines_.length / lanes_, [&](Expr number) {
      const Expr start = scan_.position(number * lanes_ + (scan_.is_reversed ? lanes_ - 1 : 0));
      const auto in_rows = [&](const Buffer& buffer) -> MatrixPlace {
        return
            [&](Expr row, Expr position) { return buffer[(first + row) * lines_.length + start + position]; };
      };
      emit_transpose(code_, lanes_, lanes_, lanes_, in_rows(input_), in_square);
      code_.loop("step", lanes_, [&](Expr i) {
        const Expr place = masked_vector(in_square(scan_.is_reversed ? lanes_ - 1 - i : i, 0), lanes_, true);
        step(total, place, place);
      });
      emit_transpose(code_, lanes_, lanes_, lanes_, in_square, in_rows(output_));
    });
  }

  Code& code_;
  const algorithm::Scan& scan_;
  const algorithm::Lines& lines_;
  Buffer input_;
  Buffer output_;
  int lanes_;
  int64_t step_cycles_;  ///< for one vector
};

}  // namespace

void emit_scan(Lowering& lowering, const Node& node, const algorithm::Scan& scan) {
  Scanner(lowering, node, scan).emit();
}

}  // namespace ingot
