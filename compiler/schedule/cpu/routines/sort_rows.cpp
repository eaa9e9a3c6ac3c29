// Sorts the rows by their first column, then each run of ties by the next, and so on while there are ties.
#include "compiler/schedule/cpu/routines/routines.hpp"
#include "compiler/schedule/cpu/routines/stable_sort.hpp"

namespace ingot {

void emit_sort_rows(Lowering& lowering, const Node& node) {
  Code& code = lowering.code;
  const Buffer input = lowering.buffer_of(node.inputs[0]);
  const Buffer order = lowering.buffer_of(node.outputs[0], Scope::output);
  const Buffer leaders = lowering.buffer_of(node.outputs[1], Scope::output);
  const Expr rows = order.extent;
  const Expr columns = lowering.graph.shape(node.inputs[0])[1];
  const Buffer ends = code.buffer("ends", DType::index, rows, Scope::scratch);  // of the run at each place
  const SortList list(lowering, sort_key(input[0]).dtype(), rows);
  const auto row_at = [&](Expr place) { return code.let("row", cast(DType::index, order[place])); };

  const auto sort_run = [&](Expr start, Expr length, Expr column) {
    code.loop("i", length, [&](Expr i) {
      const Expr row = row_at(start + i);
      code.store(list.key(i), sort_key(input[row * columns + column]));
      code.store(list.item(i), row);
    });
    list.sort(length);
    const Expr end = code.let("end", start + length);
    code.loop("i", length, [&](Expr from_back) {
      const Expr i = length - 1 - from_back;
      code.store(order[start + i], cast(DType::int64, list.item(i)));
      code.store(ends[start + i], end);
      code.assign(end, select(eq(list.key(i), list.key(max(i - 1, 0))), end, start + i));
    });
  };

  code.vector_loop("place", rows, lowering.target.lanes, [&](Expr place) {
    code.store(order[place], cast(DType::int64, place));
    code.store(ends[place], rows);
  });
  const Expr column = code.let("column", 0);
  const Expr may_have_ties = code.let("ties", true);
  code.repeat(may_have_ties && column < columns, [&] {
    code.assign(may_have_ties, false);
    const Expr start = code.let("start", 0);
    code.repeat(start < rows, [&] {
      const Expr length = code.let("length", ends[start] - start);
      code.branch(length > 1, [&] {
        sort_run(start, length, column);
        code.assign(may_have_ties, true);
      });
      code.assign(start, start + length);
    });
    code.assign(column, column + 1);
  });

  const Expr first = code.let("first", 0);  // of the run
  code.loop("place", rows, [&](Expr place) {
    code.store(leaders[row_at(place)], order[first]);
    code.assign(first, select(eq(ends[place], place + 1), place + 1, first));
  });
}

}  // namespace ingot
