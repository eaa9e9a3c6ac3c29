#include "compiler/ops/core/selection.hpp"

#include <functional>
#include <utility>
#include <vector>

#include "compiler/ir/graph/algorithm.hpp"
#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/core/boxes.hpp"

namespace ingot {
namespace {

/// Writes the code of a binary heap of positions, in a routine's scratch memory. Taking the first k of n
/// costs O(n + k log n), so it serves both to sort and to select.
class Heap {
 public:
  /// Whether the first position comes out before the second. It must be a total order, and may emit code.
  using Precedes = std::function<Expr(Expr, Expr)>;

  /// Holds the positions below `count` that `admits`.
  Heap(Code& code, Expr count, Precedes precedes, const std::function<Expr(Expr)>& admits = {});

  [[nodiscard]] Expr is_empty() const { return size_ <= 0; }
  /// Removes the first position and gives it. The heap must not be empty.
  Expr pop();

 private:
  /// Puts `item` at `start`, or as far below it as it belongs.
  void sink(Expr item, Expr start);

  Code* code_;
  Precedes precedes_;
  Buffer items_;
  Expr size_;
};

Heap::Heap(Code& code, Expr count, Precedes precedes, const std::function<Expr(Expr)>& admits)
    : code_(&code),
      precedes_(std::move(precedes)),
      items_(code.buffer("heap", DType::index, max(count, 1), Scope::scratch)),
      size_(code.let("size", 0)) {
  code.loop("item", count, [&](Expr item) {
    code.branch(admits ? admits(item) : true, [&] {
      code.store(items_[size_], item);
      code.assign(size_, size_ + 1);
    });
  });
  const Expr parents = code.let("parents", size_ / 2);
  code.loop("i", parents, [&](Expr i) { sink(items_[parents - 1 - i], parents - 1 - i); });
}

Expr Heap::pop() {
  const Expr first = code_->let("first", items_[0]);
  code_->assign(size_, size_ - 1);
  sink(items_[size_], 0);
  return first;
}

void Heap::sink(Expr item, Expr start) {
  Code& code = *code_;
  item = code.let("item", item);
  const Expr hole = code.let("hole", start);
  const Expr is_sinking = code.let("sinking", true);
  const Expr left = 2 * hole + 1;
  const Expr right = min(left + 1, size_ - 1);
  code.repeat(is_sinking && left < size_, [&] {
    const Expr child = code.let("child", select(precedes_(items_[right], items_[left]), right, left));
    code.assign(is_sinking, precedes_(items_[child], item));
    code.branch(is_sinking, [&] {
      code.store(items_[hole], items_[child]);
      code.assign(hole, child);
    });
  });
  code.store(items_[hole], item);
}

Expr as_index(Expr value) { return cast(DType::index, value); }
Expr as_int64(Expr value) { return cast(DType::int64, value); }

/// The start of `vector`, as long as the scalar `count` says.
Value first_of(Value vector, Value count) { return slice(vector, 0, 0, max(sizes_in(count)[0], 0)); }

/// A total order, in which NaN is the largest number.
Expr is_below(Expr a, Expr b) { return is_float(a.dtype()) ? a < b || (ne(b, b) && eq(a, a)) : a < b; }

/// Orders positions by their keys, and those with equal keys by themselves.
Heap::Precedes by_key(const std::function<Expr(Expr)>& key, bool is_descending) {
  return [=](Expr a, Expr b) {
    const Expr low = key(is_descending ? b : a);
    const Expr high = key(is_descending ? a : b);
    return is_below(low, high) || (!is_below(high, low) && a < b);
  };
}

/// Negative, zero or positive as row `a` of a matrix comes before row `b`, equals it or comes after it.
Expr compare_rows(Code& code, Value rows, Expr a, Expr b) {
  const Expr order = code.let("order", 0);
  const Expr column = code.let("column", 0);
  code.repeat(eq(order, 0) && column < rows.dim(1), [&] {
    const Expr x = rows(a, column);
    const Expr y = rows(b, column);
    code.assign(order, select(is_below(x, y), -1, select(is_below(y, x), 1, 0)));
    code.assign(column, column + 1);
  });
  return order;
}

struct SortedRows {
  Value order;    ///< the rows' numbers, ascending
  Value leaders;  ///< for each row, the first that equals it
};

SortedRows sort_rows(Value rows) {
  const TensorType list{DType::int64, {rows.dim(0)}};
  const Values sorted =
      routine({algorithm::SortRows{}}, {rows}, {list, list}, [&](Code& code, const Results& out) {
        Heap heap(code, rows.dim(0), [&](Expr a, Expr b) {
          const Expr order = compare_rows(code, rows, a, b);
          return order < 0 || (eq(order, 0) && a < b);
        });
        const Expr leader = code.let("leader", 0);
        code.loop("place", rows.dim(0), [&](Expr place) {
          const Expr row = heap.pop();
          code.assign(leader, select(place > 0 && eq(compare_rows(code, rows, row, leader), 0), leader, row));
          code.store(out[0](place), as_int64(row));
          code.store(out[1](row), as_int64(leader));
        });
      });
  return {sorted[0], sorted[1]};
}

/// For each image and class, up to `limit` boxes that survive suppression, best first, and then -1s.
Value surviving_boxes(Value boxes, Value scores, const Suppression& how, Expr limit) {
  const Shape groups = part_of(scores.shape(), 0, 2);
  const auto suppress = [&](Code& code, const Results& out) {
    const Exprs group = unflatten(code.tasks(element_count(groups)), groups);
    const auto score = [&](Expr box) { return scores(group[0], group[1], box); };
    const auto kept = [&](Expr place) { return out[0](group[0], group[1], place); };
    const auto box_at = [&](Expr box) {
      return box_of([&](int number) { return boxes(group[0], box, number); }, how.has_centers);
    };
    code.loop("place", limit, [&](Expr place) { code.store(kept(place), -1); });

    Heap heap(code, scores.dim(2), by_key(score, true), [&](Expr index) {
      return how.least_score.defined() ? score(index) > how.least_score() : true;
    });
    const Expr count = code.let("count", 0);
    code.repeat(count < limit && !heap.is_empty(), [&] {
      const Expr candidate = heap.pop();
      const Expr rival = code.let("rival", 0);
      const Expr survives = code.let("survives", true);
      code.repeat(survives && rival < count, [&] {
        const BoundingBox box = box_at(candidate);
        const BoundingBox survivor = box_at(as_index(kept(rival)));
        code.branch(may_overlap(box, survivor, how.most_overlap()), [&] {
          code.assign(survives, !(intersection_over_union(box, survivor) > how.most_overlap()));
        });
        code.assign(rival, rival + 1);
      });
      code.branch(survives, [&] {
        code.store(kept(count), as_int64(candidate));
        code.assign(count, count + 1);
      });
    });
  };
  Values operands{boxes, scores, how.most_overlap};
  if (how.least_score.defined()) operands.push_back(how.least_score);
  const TensorType result{DType::int64, concatenated(groups, {limit})};
  return routine({algorithm::Suppression{how.has_centers}}, operands, {result}, suppress)[0];
}

}  // namespace

Value true_positions(Value mask) {
  const Expr size = element_count(mask.shape());
  const std::vector<TensorType> types{{DType::int64, {size}}, {DType::int64, {}}};
  const Values found =
      routine({algorithm::TruePositions{}}, {mask}, types, [&](Code& code, const Results& out) {
        const Expr count = code.let("count", 0);
        code.loops("i", mask.shape(), [&](const Exprs& i) {
          // Overwritten unless it counts, which spares a branch.
          code.store(out[0](count), as_int64(flatten(i, mask.shape())));
          code.assign(count, count + as_index(mask(i)));
        });
        code.store(out[1](), as_int64(count));
      });
  return first_of(found[0], found[1]);
}

Value non_zero(Value x) {
  const Value positions = true_positions(cast(DType::boolean, x));
  return compute(x.builder(), {x.rank(), positions.dim(0)}, [&](const Exprs& i) {
    const Exprs indices = unflatten(as_index(positions(i[1])), x.shape());
    Expr index = 0;
    for (size_t axis = 0; axis < indices.size(); ++axis) index = select(eq(i[0], axis), indices[axis], index);
    return as_int64(index);
  });
}

Values top_k(Value x, int64_t axis, Expr k, bool takes_largest) {
  axis = x.axis(axis);
  x.builder().require(k >= 0 && k <= x.dim(axis), "k is {} for an axis of size {}", {k, x.dim(axis)});
  const Shape rows = with_entry(x.shape(), axis, 1);
  const Shape shape = with_entry(x.shape(), axis, max(k, 0));
  const std::vector<TensorType> types{{x.dtype(), shape}, {DType::int64, shape}};
  return routine({algorithm::TopK{axis, takes_largest}}, {x}, types, [&](Code& code, const Results& out) {
    const Exprs row = unflatten(code.tasks(element_count(rows)), rows);
    const auto at = [&](Expr position) { return with_entry(row, axis, position); };
    Heap heap(code, x.dim(axis), by_key([&](Expr position) { return x(at(position)); }, takes_largest));
    code.loop("place", shape[axis], [&](Expr place) {
      const Expr position = heap.pop();
      code.store(out[0](at(place)), x(at(position)));
      code.store(out[1](at(place)), as_int64(position));
    });
  });
}

Values unique(Value x, int64_t axis, bool is_sorted) {
  const Value slices = move_axis(x, axis, 0);
  const Value rows = reshape(slices, {x.dim(axis), element_count(part_of(slices.shape(), 1))});
  const SortedRows sorted = sort_rows(rows);

  const TensorType list{DType::int64, {rows.dim(0)}};
  const Values found =
      routine(x.builder(), {list, list, list, {DType::int64, {}}}, [&](Code& code, const Results& out) {
        const Result& firsts = out[0];
        const Result& groups = out[1];
        const Result& counts = out[2];
        const Expr total = code.let("total", 0);
        // In either order, a leader comes before the rest of its group.
        code.loop("place", rows.dim(0), [&](Expr place) {
          const Expr row = is_sorted ? code.let("row", as_index(sorted.order(place))) : place;
          const Expr leader = code.let("leader", as_index(sorted.leaders(row)));
          code.branch(eq(leader, row), [&] {
            code.store(firsts(total), as_int64(row));
            code.store(groups(row), as_int64(total));
            code.store(counts(total), 0);
            code.assign(total, total + 1);
          });
          const Expr group = code.let("group", groups(leader));
          code.store(groups(row), group);
          code.store(counts(as_index(group)), counts(as_index(group)) + 1);
        });
        code.store(out[3](), as_int64(total));
      });
  const Value firsts = first_of(found[0], found[3]);
  return {gather(x, firsts, axis), firsts, found[1], first_of(found[2], found[3])};
}

Value non_max_suppression(Value boxes, Value scores, const Suppression& how) {
  expect_type(boxes, DType::float32, "the boxes");
  expect_rank(expect_type(scores, DType::float32, "the scores"), 3, "the scores");
  require_shape(boxes, {scores.dim(0), scores.dim(2), 4}, "the boxes");
  const Value kept = surviving_boxes(boxes, scores, how, clamp(how.most_boxes, 0, scores.dim(2)));
  const Value places = true_positions(kept >= 0);
  return compute(boxes.builder(), {places.dim(0), 3}, [&](const Exprs& i) {
    const Exprs place = unflatten(as_index(places(i[0])), kept.shape());
    return select(eq(i[1], 2), kept(place), as_int64(select(eq(i[1], 0), place[0], place[1])));
  });
}

}  // namespace ingot
