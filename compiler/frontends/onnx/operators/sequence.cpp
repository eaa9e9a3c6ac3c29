// Sequences and optionals. Any datum counts as an optional that is present.
#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/values/any_rank.hpp"
#include "compiler/frontends/onnx/values/branches.hpp"
#include "compiler/frontends/onnx/values/sequences.hpp"

namespace ingot {
namespace {

using Kind = Datum::Kind;

Expr position_in(const GeneralNode& node, size_t input, Expr fallback) {
  return node.datum(input).kind == Kind::none ? fallback : node.size_in(node.datum(input), "the position");
}

Data sequence_empty(GeneralNode& node) {
  node.ignore<int64_t>("dtype");  // a sequence takes the type of what is put into it
  return {{Kind::list}};
}

Data sequence_construct(GeneralNode& node) {
  Datum sequence{Kind::list};
  sequence.coding = node.datum(0).coding;
  for (const Datum& item : node.data()) {
    sequence.parts.push_back(item.tensor());
    if (item.coding != sequence.coding || sequence.parts.back().dtype() != sequence.parts[0].dtype()) {
      refuse("the tensors' types differ");
    }
  }
  return {sequence};
}

Data sequence_length(GeneralNode& node) {
  return {Datum::of(scalar(node.graph(), DType::int64, length_of(node.datum(0).sequence())))};
}

/// What `take` makes of a sequence's tensors, given their rank. If they may have several and the file does
/// not say which, the one at `position` decides in each run.
Data at_any_rank(const GeneralNode& node, const Datum& sequence, Expr position,
                 const std::function<Datum(std::optional<int64_t>)>& take) {
  const auto& likely = sequence.likely_sizes;
  if (node.declared_rank() || likely.size() < 2) return {take(node.declared_rank())};
  const Expr rank = rank_at(sequence, position);
  const std::function<Data(size_t)> from = [&](size_t next) {
    const auto taken = [&] { return Data{of_any_rank(take(likely[next].size()))}; };
    if (next + 1 == likely.size()) return taken();
    return either(node.graph(), eq(rank, likely[next].size()), taken, [&] { return from(next + 1); });
  };
  return from(0);
}

Data sequence_at(GeneralNode& node) {
  const Expr position = node.size_in(node.datum(1), "the position");
  Datum sequence = node.datum(0).sequence();
  if (!position.is(Op::constant)) sequence = ragged(sequence);
  return at_any_rank(node, sequence, position, [&](std::optional<int64_t> rank) {
    return tensor_at(node.graph(), sequence, position, rank);
  });
}

Data sequence_insert(GeneralNode& node) {
  const Datum sequence = node.datum(0).sequence();
  return {inserted(sequence, node.datum(1), position_in(node, 2, length_of(sequence)))};
}

Data sequence_erase(GeneralNode& node) {
  return {erased(node.graph(), node.datum(0).sequence(), position_in(node, 1, -1))};
}

Data split_to_sequence(GeneralNode& node) {
  const Datum whole = node.datum(0);
  const Datum split = node.datum(1);
  const int64_t axis = node.attr("axis", 0);
  const bool keeps_axis = node.flag("keepdims", true);
  if (split.kind != Kind::none && split.numbers().rank() == 1) {
    if (!is_integer(split.numbers().dtype())) refuse("the lengths of the pieces must be integers");
    return {split_into_sequence(whole, axis, cast(DType::int64, split.numbers()))};
  }
  const Expr size = whole.tensor().dim(axis);
  const Expr piece = split.kind == Kind::none ? 1 : node.size_in(split, "the length of the pieces");
  // The specification ignores keepdims beside a length. But PyTorch writes `unbind` so, and ONNX Runtime
  // obeys.
  if (piece == 1 && !keeps_axis) return {unstacked(whole, axis)};
  node.graph().require(piece > 0, "the length of the pieces is {}", {piece});
  const Value lengths = compute(node.graph(), {ceil_div(size, max(piece, 1))}, [&](const Exprs& i) {
    return cast(DType::int64, min(piece, size - i[0] * piece));
  });
  return {split_into_sequence(whole, axis, lengths)};
}

Data concat_from_sequence(GeneralNode& node) {
  const auto combine = node.flag("new_axis") ? stacked : joined;
  const Datum sequence = node.datum(0).sequence();
  const auto axis = node.attr<int64_t>("axis");
  const int64_t added = combine == stacked && !node.declared_rank() ? 1 : 0;
  return at_any_rank(node, sequence, 0, [&](std::optional<int64_t> rank) {
    return combine(sequence, axis, rank ? std::optional(*rank + added) : rank);
  });
}

Data sequence_map(GeneralNode& node) {
  Builder& graph = node.graph();
  const Expr length = length_of(node.datum(0).sequence());
  Data inputs;
  for (const Datum& input : node.data()) {
    inputs.push_back(input.content());
    if (input.is_sequence()) graph.require_equal(length, length_of(input), "the lengths of the sequences");
  }
  const auto extend = [&](Expr position, Data sequences) -> RoundOf<Datum> {
    Data arguments;
    for (const Datum& input : inputs) {
      arguments.push_back(input.is_sequence()
                              ? tensor_at(graph, input, position, node.declared_body_rank(arguments.size()))
                              : input);
    }
    const Data outputs = node.import_body(arguments);
    for (size_t i = 0; i < outputs.size(); ++i) {
      sequences[i] = inserted(sequences[i], outputs[i], length_of(sequences[i]));
    }
    return {sequences};
  };

  Data results(node.body_output_count(), {Kind::list});
  if (inputs[0].kind != Kind::list) return node.repeat({length}, results, extend).carried;
  for (int64_t position = 0; length != position; ++position) results = extend(position, results).carried;
  return results;
}

Data optional(GeneralNode& node) {
  node.ignore_type("type");  // an empty optional takes the type of whatever it meets
  return {node.datum(0)};
}

Data optional_has_element(GeneralNode& node) {
  const Datum given = node.datum(0);
  return {Datum::of(given.is_present.defined()
                        ? given.is_present
                        : scalar(node.graph(), DType::boolean, given.kind != Kind::none))};
}

Data optional_get_element(GeneralNode& node) { return {node.datum(0).content()}; }

constexpr auto operators = std::to_array<Operator>({
    {"ConcatFromSequence", concat_from_sequence},
    {"Optional", optional},
    {"OptionalGetElement", optional_get_element},
    {"OptionalHasElement", optional_has_element},
    {"SequenceAt", sequence_at},
    {"SequenceConstruct", sequence_construct},
    {"SequenceEmpty", sequence_empty},
    {"SequenceErase", sequence_erase},
    {"SequenceInsert", sequence_insert},
    {"SequenceLength", sequence_length},
    {"SequenceMap", sequence_map},
    {"SplitToSequence", split_to_sequence},
});

}  // namespace

OperatorFamily sequence_operators() { return {"Sequences and optionals", operators}; }

}  // namespace ingot
