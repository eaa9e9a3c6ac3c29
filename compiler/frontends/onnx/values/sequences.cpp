#include "compiler/frontends/onnx/values/sequences.hpp"

#include <algorithm>

#include "compiler/frontends/onnx/values/packed_sequences.hpp"
#include "compiler/ops/core/concatenation.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/rows.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using Kind = Datum::Kind;

/// A longer sequence is ragged, so that the graph's size does not follow the data's.
constexpr int64_t longest_list = 256;

Value elements_of(const Datum& ragged) { return ragged.parts[0]; }
Value shapes_of(const Datum& ragged) { return ragged.parts[1]; }
Value offsets_of(const Datum& ragged) { return ragged.parts[2]; }
bool has_offsets(const Datum& ragged) { return ragged.parts.size() > 2; }

bool is_short(Expr length) { return length.is(Op::constant) && length->bounds.high <= longest_list; }

/// One number that a definition works out from tensors, as a size.
Expr measure(Builder& graph, const std::function<Expr()>& number) {
  return max(graph.size_at(compute(graph, {}, [&](const Exprs&) { return cast(DType::int64, number()); }), 0),
             0);
}

void require_of_all(Builder& graph, const Shape& extents, const Builder::Definition& holds,
                    const std::string& message) {
  graph.require(measure(graph, [&] { return reduce(Op::min, extents, holds); }) > 0, message);
}

/// `position`, from 0 to `last`.
Expr checked_position(Builder& graph, Expr position, Expr length, Expr last) {
  graph.require(-length <= position && position <= last,
                "the position {} is out of range for a sequence of {}", {position, length});
  return max(select(position < 0, position + length, position), 0);
}

Shape shape_at(const Datum& ragged, Expr position) {
  const Value shapes = shapes_of(ragged);
  Shape shape = shape_of(ragged.sizes);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == Datum::any_size) {
      shape[axis] = measure(shapes.builder(), [&] { return shapes(position, axis); });
    }
  }
  return shape;
}

/// How many elements lie before the tensor at `position`.
Expr start_of(const Datum& ragged, Expr position) {
  const Value shapes = shapes_of(ragged);
  if (position == 0) return 0;
  if (position == shapes.dim(0)) return elements_of(ragged).dim(0);
  if (!has_offsets(ragged)) return position * element_count(shape_of(ragged.sizes));
  const Value first = rows_of(offsets_of(ragged), 0, 1);
  const Value own = rows_of(offsets_of(ragged), position, 1);
  return measure(shapes.builder(), [&] { return own(0) - first(0); });
}

/// The first `kept` offsets, and then the last `moved` with `shift` added.
Value shifted(Value offsets, Expr kept, Expr moved, Expr shift) {
  const Value last = rows_of(offsets, offsets.dim(0) - moved, moved);
  const Value tail = compute(offsets.builder(), {moved},
                             [&](const Exprs& i) { return last(i) + cast(DType::int64, shift); });
  return concat({slice(offsets, 0, 0, kept), tail}, 0);
}

/// `x` with `middle` in place of its rows from `begin` to `end`.
Value spliced(Value x, Expr begin, Expr end, Values middle) {
  middle.insert(middle.begin(), slice(x, 0, 0, begin));
  middle.push_back(slice(x, 0, end, x.dim(0) - end));
  return concat(middle, 0);
}

enum class Towards : uint8_t { pieces, whole };

/// Moves elements between a tensor of `shape` and its pieces along `axis`, laid end to end. Both are flat.
Value regrouped(Value flat, const Shape& shape, int64_t axis, Value lengths, Towards goal) {
  const Expr outer = element_count(part_of(shape, 0, axis));
  const Expr inner = element_count(part_of(shape, axis + 1));
  if (outer == 1) return flat;
  return routine(flat.builder(), {flat.type()}, [&](Code& code, const Results& out) {
    const Expr start = code.let("start", 0);
    code.loop("piece", lengths.dim(0), [&](Expr piece) {
      const Expr run = code.let("run", cast(DType::index, lengths(piece)) * inner);
      code.loops("i", {outer, run}, [&](const Exprs& i) {
        const Expr in_pieces = start * outer + i[0] * run + i[1];
        const Expr in_whole = i[0] * shape[axis] * inner + start + i[1];
        const bool joins = goal == Towards::whole;
        code.store(out[0](joins ? in_whole : in_pieces), flat(joins ? in_pieces : in_whole));
      });
      code.assign(start, start + run);
    });
  })[0];
}

/// The ragged sequence of `count` tensors of `shape`, in which any undefined size is the entry of `lengths`.
Datum ragged_alike(Value elements, Coding coding, Expr count, const Shape& shape, Value lengths = {}) {
  const Value shapes = compute(elements.builder(), {count, shape.size()}, [&](const Exprs& i) {
    Expr size = cast(DType::int64, 0);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      size = select(eq(i[1], axis), shape[axis].defined() ? cast(DType::int64, shape[axis]) : lengths(i[0]),
                    size);
    }
    return size;
  });
  Datum sequence{Kind::ragged, {elements, shapes}, coding};
  for (const Expr size : shape) {
    sequence.sizes.push_back(size.defined() ? size.as_integer().value_or(Datum::any_size) : Datum::any_size);
  }
  return with_offsets(sequence);
}

/// The shape of the first tensor, which the others must share on all axes but `free_axis`.
Shape shared_shape(const Datum& ragged, int64_t free_axis) {
  const Value shapes = shapes_of(ragged);
  shapes.builder().require(shapes.dim(0) > 0, "the sequence is empty");
  require_of_all(
      shapes.builder(), shapes.shape(),
      [&](const Exprs& i) { return eq(i[1], free_axis) || eq(shapes(i), shapes(0, i[1])); },
      "the sequence's tensors differ in shape");
  return shape_at(ragged, 0);
}

/// The sizes that the tensors of a mixed sequence are taken to have.
std::vector<int64_t> expected_sizes(const Datum& mixed, std::optional<int64_t> declared_rank) {
  const auto& likely = mixed.likely_sizes;
  for (const std::vector<int64_t>& sizes : likely) {
    if (std::ssize(sizes) == declared_rank) return sizes;
  }
  // Files often have an empty shape where they mean an unknown one.
  if (declared_rank && (declared_rank > 0 || likely.empty()))
    return std::vector(*declared_rank, Datum::any_size);
  if (likely.size() == 1) return likely[0];
  if (likely.empty()) {
    throw Error(
        "the model does not give the rank of the tensors in its sequence",
        "give their shape with --input-shapes, under the sequence's name; a ? leaves a dimension free");
  }
  throw Error("a sequence holds tensors of different ranks, and the model does not say which it takes out",
              "make the model's inputs that the position and the length come from constant with --bind");
}

/// A ragged sequence, of one that may be mixed. The run fails if a tensor has another shape than expected.
Datum of_one_rank(const Datum& sequence, std::optional<int64_t> declared_rank) {
  if (sequence.kind != Kind::mixed) return sequence;
  const std::vector<int64_t> sizes = expected_sizes(sequence, declared_rank);
  const Value shapes = widened(shapes_of(sequence), max(shapes_of(sequence).dim(1), sizes.size()));
  const auto fits = [&](const Exprs& i) {
    Expr holds = shapes(i) < 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      holds = select(eq(i[1], axis),
                     sizes[axis] == Datum::any_size ? shapes(i) >= 0 : eq(shapes(i), sizes[axis]), holds);
    }
    return holds;
  };
  const auto size_text = [](int64_t size) { return size == Datum::any_size ? "?" : std::to_string(size); };
  require_of_all(
      shapes.builder(), shapes.shape(), fits,
      fmt::format("a tensor in the sequence does not have the shape [{}] that the model was compiled for",
                  join(sizes, ", ", size_text)));
  return {Kind::ragged, {elements_of(sequence), slice(shapes, 1, 0, sizes.size())}, sequence.coding, sizes};
}

}  // namespace

Expr length_of(const Datum& sequence) {
  return sequence.kind == Kind::list ? Expr(sequence.parts.size()) : shapes_of(sequence).dim(0);
}

Expr rank_at(const Datum& sequence, Expr position) {
  const Value shapes = shapes_of(sequence);
  const Expr row = select(position < 0, position + shapes.dim(0), position);
  return measure(shapes.builder(), [&] {
    return sum(shapes.dim(1), [&](Expr axis) {
      return when(0 <= row && row < shapes.dim(0), cast(DType::int64, shapes(row, axis) >= 0), 0);
    });
  });
}

Datum tensor_at(Builder& graph, const Datum& sequence, Expr position, std::optional<int64_t> declared_rank) {
  position = checked_position(graph, position, length_of(sequence), length_of(sequence) - 1);
  if (const auto known = position.as_integer(); known && sequence.kind == Kind::list) {
    return Datum::of(sequence.parts[*known], sequence.coding);
  }
  const Datum all = ragged(sequence);
  Datum one = all;
  one.parts[1] = rows_of(shapes_of(all), position, 1);
  const Shape shape = shape_at(of_one_rank(one, declared_rank), 0);
  return Datum::of(reshape(rows_of(elements_of(all), start_of(all, position), element_count(shape)), shape),
                   sequence.coding);
}

Datum inserted(const Datum& sequence, const Datum& tensor, Expr position) {
  const Value x = tensor.tensor();
  Datum addition{Kind::list, {x}, tensor.coding};
  const Expr length = length_of(sequence);
  position = checked_position(x.builder(), position, length, length);
  if (sequence.parts.empty()) return addition;
  const Form form = common_form(form_of(sequence), form_of(addition)).value();
  if (const auto known = position.as_integer();
      known && sequence.kind == Kind::list && (is_short(length) || form.kind == Kind::mixed)) {
    Datum longer = sequence;
    longer.parts.insert(longer.parts.begin() + *known, x);
    return longer;
  }
  Builder& graph = x.builder();
  const Form packed = packed_form(form_of(sequence), form_of(addition));
  Datum all = from_values(packed_parts(graph, sequence, packed), {packed})[0];
  const Values one = packed_parts(graph, addition, packed);
  const Expr start = start_of(all, position);
  const Expr later = max(length - position, 0);
  all.parts[0] = spliced(elements_of(all), start, start, {one[0]});
  all.parts[1] = spliced(shapes_of(all), position, position, {widened(one[1], shapes_of(all).dim(1))});
  if (has_offsets(all))
    all.parts[2] =
        shifted(offsets_of(all), offsets_of(all).dim(0) - later, later + 1, element_count(x.shape()));
  return all;
}

Datum erased(Builder& graph, const Datum& sequence, Expr position) {
  position = checked_position(graph, position, length_of(sequence), length_of(sequence) - 1);
  if (const auto known = position.as_integer(); known && sequence.kind == Kind::list) {
    Datum shorter = sequence;
    shorter.parts.erase(shorter.parts.begin() + *known);
    return shorter;
  }
  Datum all = ragged(sequence);
  const Expr start = start_of(all, position);
  const Expr end = start_of(all, position + 1);
  const Expr later = max(length_of(all) - position - 1, 0);
  all.parts[0] = spliced(elements_of(all), start, end, {});
  all.parts[1] = spliced(shapes_of(all), position, position + 1, {});
  if (has_offsets(all)) {
    all.parts[2] = position == 0 ? slice(offsets_of(all), 0, 1, later + 1)
                                 : shifted(offsets_of(all), position + 1, later, start - end);
  }
  return all;
}

Datum split_into_sequence(const Datum& whole, int64_t axis, Value lengths) {
  const Value x = whole.tensor();
  Builder& graph = x.builder();
  axis = x.axis(axis);
  const Expr count = lengths.dim(0);
  const Expr size = x.dim(axis);
  require_of_all(
      graph, {count},
      [&](const Exprs& i) { return lengths(i) >= 0 && lengths(i) <= cast(DType::int64, size); },
      "the length of a piece is out of range");
  graph.require_equal(measure(graph, [&] { return sum(count, [&](Expr k) { return lengths(k); }); }), size,
                      "the total length of the pieces and the size of the axis");
  if (!is_short(count)) {
    return ragged_alike(regrouped(flattened(x), x.shape(), axis, lengths, Towards::pieces), whole.coding,
                        count, with_entry(x.shape(), axis, {}), lengths);
  }
  Datum pieces{Kind::list, {}, whole.coding};
  Expr start = 0;
  for (const Expr length : sizes_in(lengths)) {
    pieces.parts.push_back(slice(x, axis, start, length));
    start = start + length;
  }
  return pieces;
}

Datum unstacked(const Datum& whole, int64_t axis) {
  const Value x = whole.tensor();
  axis = x.axis(axis);
  if (!is_short(x.dim(axis))) {
    const Value rows = move_axis(x, axis, 0);
    return ragged_alike(flattened(rows), whole.coding, rows.dim(0), part_of(rows.shape(), 1));
  }
  Datum slices{Kind::list, {}, whole.coding};
  for (int64_t k = 0; x.dim(axis) != k; ++k) slices.parts.push_back(entry_of(x, axis, k));
  return slices;
}

Datum joined(const Datum& pieces, int64_t axis, std::optional<int64_t> declared_rank) {
  const Datum sequence = of_one_rank(pieces, declared_rank);
  if (sequence.kind == Kind::list)
    return Datum::of(concat_ignoring_empty(sequence.parts, axis), sequence.coding);
  const Value shapes = shapes_of(sequence);
  axis = distinct_axes({axis}, std::ssize(sequence.sizes))[0];
  const Value lengths = flattened(slice(shapes, 1, axis, 1));
  Shape shape = shared_shape(sequence, axis);
  shape[axis] =
      measure(shapes.builder(), [&] { return sum(lengths.dim(0), [&](Expr k) { return lengths(k); }); });
  return Datum::of(reshape(regrouped(elements_of(sequence), shape, axis, lengths, Towards::whole), shape),
                   sequence.coding);
}

Datum stacked(const Datum& slices, int64_t axis, std::optional<int64_t> declared_rank) {
  const Datum sequence =
      of_one_rank(slices, declared_rank > 0 ? std::optional(*declared_rank - 1) : std::nullopt);
  if (sequence.kind == Kind::list) {
    Values layers;
    for (const Value part : sequence.parts) layers.push_back(unsqueeze(part, {axis}));
    return Datum::of(concat(layers, axis), sequence.coding);
  }
  const Value rows =
      reshape(elements_of(sequence), concatenated({length_of(sequence)}, shared_shape(sequence, -1)));
  return Datum::of(move_axis(rows, 0, axis), sequence.coding);
}

}  // namespace ingot
