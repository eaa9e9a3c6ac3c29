#include "compiler/passes/skip/pick.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

Shape extents_of(const Exprs& counters) {
  Shape extents;
  for (const Expr counter : counters) extents.push_back(counter[0]);
  return extents;
}

bool is_data(Expr index) { return index->contains(Op::element); }

std::optional<Pick> slice_pick(const Graph& graph, const Node& node) {
  const Shape& part = graph.shape(node.output());
  const Shape& whole = graph.shape(node.inputs[0]);
  const Exprs counters = axis_counters(part);
  const Expr read = definition_at(graph, node, counters);
  for (int64_t axis = 0; axis < std::ssize(whole); ++axis) {
    if (is_sparse_pick(part[axis], whole[axis]))
      return Pick{read, read, {{axis, 1, whole[axis]}}, {counters_in({counters[axis]})}};
  }
  return std::nullopt;
}

/// A gather may repeat rows, as one for a graph's edges does. No estimate says how often, if the number of
/// its picks has a free size of its own.
bool may_outnumber(Expr picks, Expr rows) {
  bool has_own_size = false;
  for_each(Op::size, picks, [&](Expr size) { has_own_size = has_own_size || !depends_on(rows, size); });
  return has_own_size && picks->bounds.high > estimate(rows);
}

std::optional<Pick> gather_pick(const Graph& graph, const Node& node, const Expander& views) {
  if (!node.definition.is(Op::check)) return std::nullopt;
  Pick pick{expanded(graph, definition_at(graph, node, axis_counters(graph.shape(node.output()))), views)};
  const std::optional<Expr> read = picked_element(pick.definition);
  if (!read) return std::nullopt;
  pick.read = *read;
  const Exprs& indices = pick.read->operands;
  const Shape& shape = graph.shape(value_of(pick.read));

  RowAxes picked;
  Exprs positions;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!is_data(indices[axis]) || shape[axis] == 1) continue;
    picked.push_back({axis, 1, shape[axis]});
    positions.push_back(indices[axis]);
  }
  if (picked.empty()) return std::nullopt;
  Exprs counters = counters_in(positions);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!indices[axis].is(Op::counter) || indices[axis][0] != shape[axis]) continue;
    if (std::erase(counters, indices[axis]) == 0) continue;
    pick.axes.push_back({axis, 1, shape[axis]});
    pick.numbering.push_back({indices[axis]});
  }
  const Expr picks = element_count(extents_of(counters));
  Expr rows = 1;
  for (const RowAxis& axis : picked) {
    rows = rows * axis.extent;
    pick.axes.push_back(axis);
    pick.numbering.push_back(std::exchange(counters, {}));
  }
  return is_sparse_pick(picks, rows) && !may_outnumber(picks, rows) ? std::optional(pick) : std::nullopt;
}

}  // namespace

std::optional<Expr> picked_element(Expr definition) {
  if (definition.is(Op::element)) return definition;
  if (!definition.is(Op::check)) return std::nullopt;
  const Expr choice = definition[1];
  if (!choice.is(Op::when) || choice[0] != definition[0] || !choice[1].is(Op::element) ||
      !choice[2].is(Op::constant)) {
    return std::nullopt;
  }
  // The position will be computed without the guard, so that must not be what keeps its own reads in range.
  const Exprs unguarded = elements_read(choice[0]);
  const auto is_safe = [&](Expr read) {
    return read == choice[1] || std::ranges::count(unguarded, read) > 0;
  };
  return std::ranges::all_of(elements_read(choice[1]), is_safe) ? std::optional(choice[1]) : std::nullopt;
}

bool is_sparse_pick(Expr picked, Expr all) { return all != 1 && 2 * estimate(picked) <= estimate(all); }

std::optional<Pick> Pick::of(const Graph& graph, const Node& node, const Expander& views) {
  if (node.is<primitive::Slice>()) return slice_pick(graph, node);
  return node.is<primitive::Formula>() ? gather_pick(graph, node, views) : std::nullopt;
}

Factoring Pick::factoring(const Graph& graph) const {
  return *Factoring::of(graph.shape(value_of(read)), axes);
}

Exprs Pick::counters() const {
  Exprs counters;
  for (const RowAxis& axis : axes) counters.push_back(counter(fmt::format("row.{}", axis.axis), axis.extent));
  return counters;
}

Shape Pick::extents() const {
  Shape extents;
  for (const Exprs& counters : numbering) extents.push_back(element_count(extents_of(counters)));
  return extents;
}

Selection Pick::selection(Builder& builder) const {
  const auto index_for = [this](const RowAxis& axis, const Exprs& row) {
    Exprs counters;
    Exprs values;
    for (size_t number = 0; number < row.size(); ++number) {
      counters = concatenated(counters, numbering[number]);
      values = concatenated(values, unflatten(row[number], extents_of(numbering[number])));
    }
    return substituting(counters, values)(read[axis.axis]);
  };
  // A position out of range is clamped here, and reported by the node that picks.
  Values positions(axes.size());
  for (size_t number = 0; number < axes.size(); ++number) {
    const RowAxis& axis = axes[number];
    if (!is_data(read[axis.axis])) continue;
    builder.require(axis.extent > 0 || eq(element_count(extents()), 0), "an index is out of range");
    positions[number] = compute(builder, extents(), [&](const Exprs& row) {
      return cast(DType::int64, clamp(index_for(axis, row), 0, axis.extent - 1));
    });
  }
  return {
      counters(), extents(), [this, index_for, positions](const Exprs& row) {
        Exprs source;
        for (size_t number = 0; number < axes.size(); ++number) {
          const Value table = positions[number];
          source.push_back(table.defined() ? cast(DType::index, table(row)) : index_for(axes[number], row));
        }
        return source;
      }};
}

Value Pick::result_from(Value rows, const Shape& shape) const {
  Exprs indices = read->operands;
  for (size_t number = 0; number < axes.size(); ++number)
    indices[axes[number].axis] = flatten(numbering[number], extents_of(numbering[number]));
  // Equal shapes are not enough: a slice may also reverse another axis.
  if (definition == read && rows.shape() == shape && indices == axis_counters(shape)) return rows;
  return compute(rows.builder(), shape, [&](const Exprs&) {
    return replacing(Op::element, [&](Expr one) { return one == read ? rows(indices) : one; })(definition);
  });
}

}  // namespace ingot
