#include <algorithm>
#include <optional>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/values/branches.hpp"
#include "compiler/ops/core/size_tests.hpp"

namespace ingot {
namespace {

Data part_of(const Data& data, size_t begin, size_t end = SIZE_MAX) {
  end = std::min(end, data.size());
  return {data.data() + std::min(begin, end), data.data() + end};
}

Data concatenated(Data first, const Data& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Expr truth_of(const GeneralNode& node, Datum condition) {
  if (condition.kind == Datum::Kind::any_rank) condition = Datum::of(condition.parts[0], condition.coding);
  const DType dtype = condition.numbers().dtype();
  if (dtype != DType::boolean) refuse("a condition must be bool, not {}", name_of(dtype));
  return ne(node.size_in(condition, "the condition"), 0);
}

Expr loop_condition(const GeneralNode& node, const Datum& condition) {
  const bool is_plain = condition.kind == Datum::Kind::tensor && !condition.coding;
  const std::optional<Expr> test = is_plain ? as_test_of_sizes(condition.tensor()) : std::nullopt;
  return test ? *test : truth_of(node, condition);
}

Data if_then_else(GeneralNode& node) {
  const Expr condition = node.graph().decided(truth_of(node, node.datum(0)));
  const auto first = [&] { return node.import_branch("then_branch"); };
  const auto second = [&] { return node.import_branch("else_branch"); };
  if (!condition.is(Op::constant)) return either(node.graph(), condition, first, second);
  node.ignore_graph(condition == true ? "else_branch" : "then_branch");
  return condition == true ? first() : second();
}

Data general_loop(GeneralNode& node) {
  const bool has_limit = node.datum(0).kind != Datum::Kind::none;
  const bool has_condition = node.datum(1).kind != Datum::Kind::none;
  LoopLimits limits;
  if (has_limit) limits.most_rounds = node.size_in(node.datum(0), "the trip count");
  if (has_condition) limits.starts = loop_condition(node, node.datum(1));
  const Data initial = part_of(node.data(), 2);
  if (node.body_output_count() <= initial.size()) {
    refuse("its body has {}, but must give a condition and {}", counted(node.body_output_count(), "output"),
           counted(initial.size(), "carried value"));
  }

  const auto argument = [&](int position, DType dtype, Expr value) {
    return Datum::of(literal(node.graph(), dtype, Shape(node.body_input_rank(position), 1), {value}));
  };
  const auto results = node.repeat(limits, initial, [&](Expr round, const Data& carried) -> RoundOf<Datum> {
    const Data outputs = node.import_body(
        concatenated({argument(0, DType::int64, round), argument(1, DType::boolean, true)}, carried));
    const bool only_counts = has_limit && !has_condition;
    return {part_of(outputs, 1, 1 + initial.size()), part_of(outputs, 1 + initial.size()),
            only_counts ? true : loop_condition(node, outputs[0])};
  });
  return concatenated(results.carried, results.scanned);
}

/// One entry for each scanned input or output. They are all 0 by default.
Ints entries(const GeneralNode& node, std::string_view name, size_t count) {
  Ints values = node.attr(name, Ints(count, 0));
  if (values.size() != count) refuse("{} has {} entries where {} are needed", name, values.size(), count);
  return values;
}

Ints directions_attr(const GeneralNode& node, std::string_view name, size_t count) {
  Ints directions = entries(node, name, count);
  if (std::ranges::any_of(directions, [](int64_t direction) { return direction != 0 && direction != 1; })) {
    refuse_malformed(fmt::format("{} is {}, but each must be 0 or 1", name, list_text(directions)));
  }
  return directions;
}

/// Scan's inputs from `first` on.
struct ScanInputs {
  ScanInputs(const GeneralNode& node, size_t first) {
    const Data all = part_of(node.data(), first);
    const auto scanned = node.attr<int64_t>("num_scan_inputs");
    if (scanned < 1 || scanned > std::ssize(all)) {
      refuse("it scans {} of {}", scanned, counted(all.size(), "input"));
    }
    states = part_of(all, 0, all.size() - scanned);
    sequences = part_of(all, states.size());
    if (node.body_output_count() < states.size()) {
      refuse("its body has {}, but must give {}", counted(node.body_output_count(), "output"),
             counted(states.size(), "state"));
    }
  }

  Data states;
  Data sequences;
};

/// The size that all of `data` have on their `axes`.
Expr shared_size(const Data& data, const Ints& axes, const std::string& what) {
  Expr size = data[0].tensor().dim(axes[0]);
  for (size_t i = 1; i < data.size(); ++i) {
    size = data[i].tensor().builder().require_equal(size, data[i].tensor().dim(axes[i]), what);
  }
  return size;
}

Datum entry_of(const Datum& datum, int64_t axis, Expr position) {
  return Datum::of(entry_of(datum.tensor(), axis, position), datum.coding);
}

RoundOf<Datum> run_scan(const GeneralNode& node, const ScanInputs& inputs, Expr length, const Ints& axes,
                        const Ints& directions) {
  return node.repeat({length}, inputs.states, [&](Expr round, Data arguments) -> RoundOf<Datum> {
    for (size_t i = 0; i < axes.size(); ++i) {
      arguments.push_back(
          entry_of(inputs.sequences[i], axes[i], directions[i] != 0 ? length - 1 - round : round));
    }
    const Data outputs = node.import_body(arguments);
    return {part_of(outputs, 0, inputs.states.size()), part_of(outputs, inputs.states.size())};
  });
}

Value padded(Value rows, Expr count) {
  if (rows.dim(0) == count) return rows;
  return compute(rows.builder(), with_entry(rows.shape(), 0, count),
                 [&](const Exprs& i) { return when(i[0] < rows.dim(0), rows(i), 0); });
}

/// In opset 8 everything has a batch axis first, and each entry of the batch may have its own length.
Data batched_scan(const GeneralNode& node) {
  Builder& graph = node.graph();
  const ScanInputs batched(node, 1);
  const size_t count = batched.sequences.size();
  const Data all = part_of(node.data(), 1);
  const Expr batch = shared_size(all, Ints(all.size(), 0), "the batch sizes");
  const Expr longest = shared_size(batched.sequences, Ints(count, 1), "the lengths of the scanned inputs");
  const Datum lengths = node.datum(0);
  if (lengths.kind != Datum::Kind::none) {
    graph.require_equal(lengths.numbers().dim(0), batch, "the batch sizes");
  }
  const Ints directions = directions_attr(node, "directions", count);

  Data results;
  const Round stacks = loop(graph, {batch}, {}, [&](Expr entry, const Values&) {
    ScanInputs inputs = batched;
    for (Datum& state : inputs.states) state = entry_of(state, 0, entry);
    for (Datum& sequence : inputs.sequences) sequence = entry_of(sequence, 0, entry);
    const Expr length =
        lengths.kind == Datum::Kind::none ? longest : node.size_in(entry_of(lengths, 0, entry), "a length");
    graph.require(0 <= length && length <= longest, "the sequence length {} is not from 0 to {}",
                  {length, longest});
    const auto one = run_scan(node, inputs, length, Ints(count, 0), directions);
    Round round;
    for (const Datum& state : one.carried) round.scanned.push_back(state.tensor());
    for (const Datum& rows : one.scanned) round.scanned.push_back(padded(rows.tensor(), longest));
    results = concatenated(one.carried, one.scanned);
    return round;
  });
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = Datum::of(stacks.scanned[i], results[i].coding);
  }
  return results;
}

Data scan(GeneralNode& node) {
  if (node.opset() < 9) return batched_scan(node);
  const ScanInputs inputs(node, 0);
  const Ints axes = entries(node, "scan_input_axes", inputs.sequences.size());
  auto results =
      run_scan(node, inputs, shared_size(inputs.sequences, axes, "the lengths of the scanned inputs"), axes,
               directions_attr(node, "scan_input_directions", axes.size()));
  const Ints output_axes = entries(node, "scan_output_axes", results.scanned.size());
  const Ints directions = directions_attr(node, "scan_output_directions", results.scanned.size());
  for (size_t i = 0; i < results.scanned.size(); ++i) {
    if (directions[i] == 0 && output_axes[i] == 0) continue;
    Datum& stack = results.scanned[i];
    const Value rows = stack.tensor();
    stack =
        Datum::of(move_axis(directions[i] != 0 ? reversed(rows, 0) : rows, 0, output_axes[i]), stack.coding);
  }
  return concatenated(results.carried, results.scanned);
}

constexpr auto operators = std::to_array<Operator>({
    {"If", if_then_else},
    {"Loop", general_loop},
    {"Scan", scan},
});

}  // namespace

OperatorFamily control_flow_operators() { return {"Control flow", operators}; }

}  // namespace ingot
