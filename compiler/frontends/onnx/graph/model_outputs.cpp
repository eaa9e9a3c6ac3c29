#include "compiler/frontends/onnx/graph/model_outputs.hpp"

#include <utility>

#include "compiler/frontends/onnx/file/declarations.hpp"
#include "compiler/frontends/onnx/graph/model_inputs.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

ModelOutputs::ModelOutputs(const onnx::GraphProto& proto, Builder& graph, runtime::Interface& interface)
    : graph_(graph), interface_(interface) {
  for (const auto* values : {&proto.output(), &proto.value_info(), &proto.input()}) {
    for (const onnx::ValueInfoProto& value : *values) declared_.emplace(value.name(), &value);
  }
}

void ModelOutputs::add(const std::string& name, const Datum& datum) {
  if (!added_.insert(name).second) return;
  onnx::ValueInfoProto undeclared;
  undeclared.set_name(name);
  const auto found = declared_.find(name);
  with_context("output " + in_quotes(name),
               [&] { add_ports(found == declared_.end() ? undeclared : *found->second, datum); });
}

void ModelOutputs::add_ports(const onnx::ValueInfoProto& declared, Datum datum) {
  runtime::Declaration declaration = declaration_of(declared);
  const bool declares_type = declared.type().value_case() != onnx::TypeProto::VALUE_NOT_SET;
  if (declares_type && !declaration.is_optional) datum = datum.content();

  Form form = form_of(datum);
  if (datum.kind != Datum::Kind::none) declaration.is_sequence = datum.is_sequence();
  declaration.is_optional = declaration.is_optional || form.may_be_empty;
  if (!form.has_type()) {
    if (!declares_type) refuse("it is always empty, and the model does not give its type");
    form = declared_form(declared);
    form.shapes = {{0}};
  }
  if (declaration.is_sequence) form.kind = Datum::Kind::mixed;
  form.may_be_empty = declaration.is_optional;
  declaration.dtype = name_of(form.coding.value_or(form.dtype));
  declaration.key_dtype.clear();  // maps leave as a matrix
  declaration.keys = form.keys;

  Values parts = to_values(graph_, {datum}, {form});
  if (declaration.is_sequence) parts.erase(parts.begin() + 2);  // the caller sees no offsets
  Expr rank;
  if (form.kind == Datum::Kind::any_rank) {
    rank = parts[1].dim(0);
    parts.erase(parts.begin() + 1);
  }
  for (Coding coding = form.coding; const Value part : parts) {
    graph_.graph().outputs.push_back(
        {declaration.name, part.id(), std::exchange(coding, {}), std::exchange(rank, {})});
  }
  interface_.outputs.push_back(std::move(declaration));
}

}  // namespace ingot
