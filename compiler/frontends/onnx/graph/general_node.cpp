#include "compiler/frontends/onnx/graph/general_node.hpp"

#include <utility>

#include "compiler/frontends/onnx/graph/graph_importer.hpp"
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
    const std::optional<Form> common = common_form(forms[i], form_of(data[i]));
    if (!common) {
      throw Error(fmt::format("carried value {} changes its rank from one round to the next", i),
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

/// Whether forms from another attempt still suit a loop. A function's loop meets other types in each call.
bool can_widen(Forms forms, const Data& data) try {
  widen(forms, data);
  return true;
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

void GeneralNode::ignore_type(std::string_view name) const {
  if (has_attr(name) && !read_attribute(name)->proto->has_tp()) {
    refuse_malformed(fmt::format("the attribute {} is not a type", in_quotes(name)));
  }
}

Strings& GeneralNode::strings() const { return importer_.strings(); }

Expr GeneralNode::decided(Expr condition) const { return importer_.decided(condition); }

const onnx::GraphProto& GeneralNode::subgraph(std::string_view name) const {
  if (!has_attr(name)) refuse_missing(name);
  if (!attribute(name)->proto->has_g()) refuse("the attribute {} is not a graph", in_quotes(name));
  return read_attribute(name)->proto->g();
}

Data GeneralNode::import_branch(std::string_view name, Expr condition) const {
  const onnx::GraphProto& branch = subgraph(name);
  return importer_.import_subgraph(branch, *attribute(name)->home, {}, condition, continuation_);
}

Data GeneralNode::import_body(const Data& arguments, std::string_view name) const try {
  const onnx::GraphProto& body = subgraph(name);
  return importer_.import_subgraph(body, *attribute(name)->home, arguments, true, {});
} catch (const RanksDiffer&) {
  refuse_output_ranks();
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

  Data rows;
  const LoopBody on_values = [&](Expr round, const Values& carried) {
    const RoundOf<Datum> next = body(round, from_values(carried, forms));
    if (widen(forms, next.carried)) throw FormsWidened();
    Round values{to_values(graph(), next.carried, forms), {}, next.goes_on};
    for (const Datum& row : next.scanned) values.scanned.push_back(row.tensor());
    rows = next.scanned;
    return values;
  };
  for (const Builder::Checkpoint start = graph().checkpoint();; graph().rewind(start)) {
    try {
      const Round last =
          loop(graph(), limits, to_values(graph(), initial, forms), on_values, memory.changing);
      memory_ = memory;
      RoundOf<Datum> results{from_values(last.carried, forms)};
      for (size_t i = 0; i < rows.size(); ++i) {
        results.scanned.push_back(Datum::of(last.scanned[i], rows[i].coding));
      }
      return results;
    } catch (const FormsWidened&) {
      memory.changing.clear();  // the values are numbered anew
    }
  }
}

}  // namespace ingot
