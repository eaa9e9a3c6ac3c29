#include <cstddef>
#include <cstdint>
#include <vector>

#include "compiler/schedule/cpu/routines/routines.hpp"
#include "compiler/schedule/cpu/routines/selection.hpp"

namespace ingot {
namespace {

constexpr int64_t most_in_registers = 8;

/// An insertion sort in each lane, which keeps only the first few entries.
class Leaders {
 public:
  explicit Leaders(Code& code) : code_(code) {}

  /// Inserts an entry, and has one more from now on.
  void grow(Expr key, Expr position) {
    const int lanes = key->lanes;
    entries_.push_back({code_.let("key", key), code_.let("position", splat(position, lanes))});
    insert(key, position, true);
  }

  /// Inserts an entry, and drops the last.
  void offer(Expr key, Expr position) { insert(key, position, key < entries_.back().key); }

  [[nodiscard]] Expr position(size_t place) const { return entries_[place].position; }

 private:
  struct Entry {
    Expr key;
    Expr position;
  };

  void insert(Expr key, Expr position, Expr precedes_last) {
    Expr precedes = code_.let("precedes", precedes_last);
    for (size_t place = entries_.size(); place-- > 0;) {
      const Entry& own = entries_[place];
      const Entry& previous = entries_[place > 0 ? place - 1 : place];
      const Expr shifts = place > 0 ? code_.let("precedes", key < previous.key) : false;
      code_.assign(own.key, select(shifts, previous.key, select(precedes, key, own.key)));
      code_.assign(own.position, select(shifts, previous.position, select(precedes, position, own.position)));
      precedes = shifts;
    }
  }

  Code& code_;
  std::vector<Entry> entries_;
};

class TopKWriter {
 public:
  TopKWriter(Lowering& lowering, const Node& node, const algorithm::TopK& top_k)
      : lowering_(lowering),
        code_(lowering.code),
        takes_largest_(top_k.takes_largest),
        input_(lowering.buffer_of(node.inputs[0])),
        values_(lowering.buffer_of(node.outputs[0], Scope::output)),
        positions_(lowering.buffer_of(node.outputs[1], Scope::output)),
        lines_(lines_along(lowering.graph.shape(node.inputs[0]), top_k.axis)),
        results_(lines_along(lowering.graph.shape(node.output()), top_k.axis)),
        k_(results_.length) {}

  void emit() {
    if (values_.extent == 0) return;
    const bool has_small_k = k_.is(Op::constant) && k_->bounds.high <= most_in_registers;
    code_.branch(
        has_small_k && 2 * lines_.inner >= lowering_.target.lanes, [&] { take_lines_side_by_side(); },
        [&] { take_line_by_line(); });
  }

 private:
  static algorithm::Lines lines_along(const Shape& shape, int64_t axis) {
    return {element_count(part_of(shape, 0, axis)), shape[axis], element_count(part_of(shape, axis + 1))};
  }

  void take_line_by_line() {
    const Expr cycles = 100 + 30 * k_ + (lines_.inner == 1 ? lines_.length / 2 : lines_.length * 2);
    parallel_jobs(code_, lines_.outer * lines_.inner * min(k_, 1), cycles, [&](Expr job) {
      const Exprs line = unflatten(job, {lines_.outer, lines_.inner});
      const auto element = [&](Expr position) { return input_[lines_.offset(line[0], position, line[1])]; };
      ElementRun run{element(0), lines_.length, lines_.length};
      if (lines_.inner != 1) {
        const Buffer copy = code_.buffer("line", input_.dtype, lines_.length, Scope::scratch);
        code_.loop("position", lines_.length,
                   [&](Expr position) { code_.store(copy[position], element(position)); });
        run.start = copy[0];
      }
      const SortList list = select_first(lowering_, run, k_, takes_largest_);
      code_.loop("place", k_, [&](Expr place) {
        const Expr position = code_.let("position", list.item(place));
        const Expr offset = results_.offset(line[0], place, line[1]);
        code_.store(values_[offset], element(position));
        code_.store(positions_[offset], cast(DType::int64, position));
      });
    });
  }

  void take_lines_side_by_side() {
    const int lanes = lowering_.target.lanes;
    const Shape strips{lines_.outer, ceil_div(lines_.inner, lanes)};
    parallel_jobs(code_, element_count(strips), (lines_.length + lanes) * (4 + 2 * k_), [&](Expr job) {
      const Exprs strip = unflatten(job, strips);
      const Expr first = strip[1] * lanes;
      code_.branch(
          first + lanes <= lines_.inner, [&] { take_strip(strip[0], first, true); },
          [&] { take_strip(strip[0], first, ramp(0, 1, lanes) < lines_.inner - first); });
    });
  }

  void take_strip(Expr block, Expr first, Expr mask) {
    const int lanes = lowering_.target.lanes;
    const int64_t k = *k_.as_integer();
    const DType position_type = lines_.length->bounds.high <= INT32_MAX ? DType::int32 : DType::int64;
    const auto keys_at = [&](Expr position) {
      const Expr elements = masked_vector(input_[lines_.offset(block, position, first)], lanes, mask);
      return code_.let("keys", sort_key(elements, takes_largest_));
    };
    Leaders leaders(code_);
    for (int64_t position = 0; position < k; ++position)
      leaders.grow(keys_at(position), cast(position_type, position));
    code_.loop("i", lines_.length - k,
               [&](Expr i) { leaders.offer(keys_at(k + i), cast(position_type, k + i)); });
    for (int64_t place = 0; place < k; ++place) {
      const Expr position = leaders.position(place);
      const Expr source =
          ramp(lines_.offset(block, 0, first), 1, lanes) + cast(DType::index, position) * lines_.inner;
      const Expr offset = results_.offset(block, place, first);
      code_.store(masked_vector(values_[offset], lanes, mask), load(input_.name, input_.dtype, source, mask));
      code_.store(masked_vector(positions_[offset], lanes, mask), cast(DType::int64, position));
    }
  }

  Lowering& lowering_;
  Code& code_;
  bool takes_largest_;
  Buffer input_;
  Buffer values_;
  Buffer positions_;
  algorithm::Lines lines_;
  algorithm::Lines results_;
  Expr k_;
};

}  // namespace

void emit_top_k(Lowering& lowering, const Node& node, const algorithm::TopK& top_k) {
  TopKWriter(lowering, node, top_k).emit();
}

}  // namespace ingot
