#include "compiler/frontends/onnx/graph/general_node.hpp"

#include <utility>

#include "compiler/frontends/onnx/graph/graph_importer.hpp"
#include "compiler/frontends/onnx/values/any_rank.hpp"
#include "compiler/frontends/onnx/values/codes.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// Thrown to build a loop again, with wider forms.
struct FormsWidened : std::exception {};

/// Makes `forms` hold `data` too. Returns whether that changed them.
bool widen(Forms& forms, const Data& data) {
  const Forms before = forms;
  for (size_t i = 0; i < forms.size(); ++i) {
    std::optional<Form> common = common_form(forms[i], form_of(data[i]));
    if (!common) common = common_form(forms[i], form_of(of_any_rank(data[i])));
    if (!common) {
      throw Error(
          fmt::format("the tensors in carried value {} change their rank from one round to the next", i),
          "give its initial value the rank that the body gives it");
    }
    forms[i] = *common;
  }
  return forms != before;
}

Forms forms_of(const Data& data) {
  Forms forms;
  for (const Datum& datum : data) forms.push_back(form_of(datum));
  return forms;
}

bool is_of_any_rank(const Form& form) { return form.kind == Datum::Kind::any_rank; }

/// A tensor of any rank is stacked as its two parts.
Values rows_of(Builder& graph, const Data& scanned) {
  Values rows;
  for (const Datum& row : scanned) {
    const bool varies = row.kind == Datum::Kind::any_rank;
    for (const Value part : varies ? any_rank_parts(graph, row, form_of(row)) : Values{row.tensor()})
      rows.push_back(part);
  }
  return rows;
}

Data stacks_of(const Values& stacks, const Data& scanned) {
  Data data;
  auto next = stacks.begin();
  for (const Datum& row : scanned) {
    const bool varies = row.kind == Datum::Kind::any_rank;
    data.push_back(varies ? any_rank_from_stacks({next[0], next[1]}, form_of(row))
                          : Datum::of(*next, row.coding));
    next += varies ? 2 : 1;
  }
  return data;
}

/// After a round, a carried value has one of the ranks that the body gives.
void keep_ranks_of(const Datum& given, Datum& carried) {
  if (given.kind == Datum::Kind::none) return;
  const Form form = form_of(given);
  std::erase_if(carried.cases, [&](const Datum::Case& one) {
    return std::ranges::count(form.shapes, one.shape.size(), &std::vector<int64_t>::size) == 0;
  });
}

/// Whether forms from another attempt still suit a loop. A function's loop meets other types in each call.
bool can_widen(Forms forms, const Data& data) try {
  const Forms before = forms;
  widen(forms, data);
  return std::ranges::equal(before, forms, {}, is_of_any_rank, is_of_any_rank);
} catch (const Error&) {
  return false;
}

}  // namespace

GeneralNode::GeneralNode(OnnxNode node, Data data, GraphImporter& importer, LoopMemory& memory,
                         const Continuation& continuation)
    : OnnxNode(std::move(node)),
      data_(std::move(data)),
      importer_(importer),
      memory_(memory),
      continuation_(continuation) {
  for (size_t position = 0; position < data_.size(); ++position) {
    if (data_[position].kind != Datum::Kind::none) expect_read(position);
  }
}

const Data& GeneralNode::data() const {
  for (size_t position = 0; position < data_.size(); ++position) ignore_input(position);
  return data_;
}

Datum GeneralNode::datum(size_t position) const {
  ignore_input(position);
  return position < data_.size() ? data_[position] : Datum();
}

Datum GeneralNode::tensor_datum(size_t position) const {
  const Datum given = datum(position);
  if (given.kind == Datum::Kind::none) refuse("input {} is missing", position);
  return Datum::of(given.tensor(), given.coding);
}

void GeneralNode::decode_inputs() {
  Values inputs;
  for (const Datum& input : data_)
    inputs.push_back(input.kind == Datum::Kind::none ? Value() : values_of(input));
  set_inputs(std::move(inputs));
}

Expr GeneralNode::size_in(const Datum& scalar, std::string_view what) const {
  const Value tensor = scalar.numbers();
  const Expr count = element_count(tensor.shape());
  graph().require(eq(count, 1), std::string(what) + " has {} elements where one is needed", {count});
  return graph().size_at(tensor, 0);
}

Tensor GeneralNode::any_tensor(std::string_view name) const {
  if (!has_attr(name)) refuse_missing(name);
  return importer_.tensors().read(*read_attribute(name)->proto);
}

DType GeneralNode::element_type(std::string_view name) const {
  if (opset() >= 6 || !has_attr(name) || !attribute(name)->proto->has_s()) {
    return element_type_from_onnx(attr<int64_t>(name));
  }
  // The first opsets spell the type out, as "FLOAT".
  const auto spelling = attr<std::string>(name);
  onnx::TensorProto::DataType code{};
  if (!onnx::TensorProto::DataType_Parse(spelling, &code))
    refuse("there is no element type {}", in_quotes(spelling));
  return element_type_from_onnx(code);
}

void GeneralNode::ignore_type(std::string_view name) const {
  if (has_attr(name) && !read_attribute(name)->proto->has_tp()) {
    refuse_malformed(fmt::format("the attribute {} is not a type", in_quotes(name)));
  }
}

Strings& GeneralNode::strings() const { return importer_.strings(); }

const onnx::GraphProto& GeneralNode::subgraph(std::string_view name) const {
  if (!has_attr(name)) refuse_missing(name);
  if (!attribute(name)->proto->has_g()) refuse("the attribute {} is not a graph", in_quotes(name));
  return read_attribute(name)->proto->g();
}

Data GeneralNode::import_branch(std::string_view name) {
  const onnx::GraphProto& branch = subgraph(name);
  has_continued_ = true;
  return importer_.import_subgraph(branch, *attribute(name)->home, {}, continuation_);
}

Data GeneralNode::import_body(const Data& arguments, std::string_view name) const {
  const onnx::GraphProto& body = subgraph(name);
  return closing_forks([&](const Continuation& end) {
    return importer_.import_subgraph(body, *attribute(name)->home, arguments, end);
  });
}

size_t GeneralNode::body_output_count() const { return subgraph("body").output_size(); }

int64_t GeneralNode::body_input_rank(int position) const {
  const auto& inputs = subgraph("body").input();
  return position < inputs.size() ? inputs[position].type().tensor_type().shape().dim_size() : 0;
}

std::optional<int64_t> GeneralNode::declared_rank() const { return importer_.declared_ranks().of(proto()); }

std::optional<int64_t> GeneralNode::declared_body_rank(size_t position) const {
  const auto& inputs = subgraph("body").input();
  return std::cmp_less(position, inputs.size()) ? rank_of(inputs[static_cast<int>(position)]) : std::nullopt;
}

RoundOf<Datum> GeneralNode::repeat(const LoopLimits& limits, const Data& initial, const Body& body) const {
  const bool remembers = memory_.forms.size() == initial.size() && can_widen(memory_.forms, initial);
  LoopMemory memory = remembers ? memory_ : LoopMemory{forms_of(initial)};
  Forms& forms = memory.forms;
  widen(forms, initial);

  RoundOf<Datum> next;
  const LoopBody on_values = [&](Expr round, const Values& carried) -> Round {
    next = body(round, from_values(carried, forms));
    if (widen(forms, next.carried)) throw FormsWidened();
    return {to_values(graph(), next.carried, forms), rows_of(graph(), next.scanned), next.goes_on};
  };
  const bool has_a_round = graph().decided(limits.starts && limits.most_rounds > 0) == true;
  for (const Builder::Checkpoint start = graph().checkpoint();; graph().rewind(start)) {
    try {
      const Round last =
          loop(graph(), limits, to_values(graph(), initial, forms), on_values, memory.findings);
      memory_ = memory;
      RoundOf<Datum> results{from_values(last.carried, forms), stacks_of(last.scanned, next.scanned)};
      for (size_t i = 0; has_a_round && i < forms.size(); ++i)
        keep_ranks_of(next.carried[i], results.carried[i]);
      return results;
    } catch (const FormsWidened&) {
      memory.findings = {};  // the values are numbered anew
    }
  }
}

}  // namespace ingot
