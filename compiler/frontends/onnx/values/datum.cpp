#include "compiler/frontends/onnx/values/datum.hpp"

#include <algorithm>

#include "compiler/frontends/onnx/values/any_rank.hpp"
#include "compiler/frontends/onnx/values/packed_sequences.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using Kind = Datum::Kind;
using Sizes = std::vector<int64_t>;

std::string_view type_name(const Form& form) { return name_of(form.coding.value_or(form.dtype)); }

bool is_tensor(const Form& form) { return form.kind == Kind::tensor || form.kind == Kind::any_rank; }

/// What takes the place of an empty optional's content.
Values placeholders(Builder& graph, const Form& form) {
  Values parts;
  for (Sizes shape : form.shapes) {
    std::ranges::replace(shape, Datum::any_size, 0);
    parts.push_back(zeros(graph, form.dtype, shape_of(shape)));
  }
  return parts;
}

size_t part_count(const Form& form) {
  if (is_packed(form.kind)) return packed_part_count(form);
  return form.kind == Kind::any_rank ? 2 : form.shapes.size();
}

Values parts_in(Builder& graph, const Datum& datum, const Form& form) {
  if (form.kind == Kind::any_rank) return any_rank_parts(graph, datum, form);
  if (is_packed(form.kind)) return packed_parts(graph, datum, form);
  return datum.kind == form.kind ? datum.parts : placeholders(graph, form);
}

}  // namespace

Datum Datum::content() const {
  if (kind == Kind::none) refuse("an input is missing, or is an empty optional");
  if (!is_present.defined()) return *this;
  Builder& graph = is_present.builder();
  graph.require(ne(graph.size_at(is_present, 0), 0), "an optional is empty");
  Datum present = *this;
  present.is_present = {};
  return present;
}

Datum Datum::sequence() const {
  if (kind == Kind::map || !keys.empty()) refuse("maps are given where a sequence of tensors is needed");
  if (kind == Kind::tensor) refuse("a tensor is given where a sequence is needed");
  return content();
}

Value Datum::tensor() const {
  if (is_sequence() || !keys.empty()) refuse("a sequence is given where a tensor is needed");
  if (kind == Kind::map) refuse("a map is given where a tensor is needed");
  return kind == Kind::any_rank ? at_highest_rank(content()) : content().parts[0];
}

Value Datum::numbers() const {
  if (holds_strings()) refuse("strings are given where numbers are needed");
  if (coding) refuse("{} is given where plain numbers are needed", name_of(*coding));
  return tensor();
}

Form form_of(const Datum& datum) {
  if (datum.kind == Kind::map) refuse("a map can only be an input of the model, which operators read");
  Form form{.kind = datum.kind,
            .coding = datum.coding,
            .may_be_empty = datum.kind == Kind::none || datum.is_present.defined(),
            .keys = datum.keys};
  if (datum.parts.empty()) return form;
  form.dtype = datum.parts[0].dtype();
  if (is_packed(datum.kind)) {
    form.shapes = datum.kind == Kind::ragged ? std::vector<Sizes>{datum.sizes} : datum.likely_sizes;
    return form;
  }
  if (datum.kind == Kind::any_rank) {
    for (const Datum::Case& one : datum.cases) form.shapes.emplace_back(one.shape.size(), Datum::any_size);
    return form;
  }
  for (const Value part : datum.parts) {
    Sizes& shape = form.shapes.emplace_back();
    for (const Expr size : part.shape()) shape.push_back(size.as_integer().value_or(Datum::any_size));
  }
  return form;
}

std::optional<Form> common_form(const Form& a, const Form& b) {
  const bool follows_b = a.kind == Kind::none || (!a.has_type() && b.has_type());
  Form form = follows_b ? b : a;
  form.may_be_empty = a.may_be_empty || b.may_be_empty;
  if (a.kind == Kind::none || b.kind == Kind::none) return form;
  if (is_tensor(a) != is_tensor(b)) refuse("a tensor and a sequence meet in one value");
  if (a.keys != b.keys) refuse("maps with different keys meet in one value");
  if (a.has_type() && b.has_type() && type_name(a) != type_name(b)) {
    refuse("the types {} and {} meet in one value", type_name(a), type_name(b));
  }
  if (a.kind == Kind::any_rank || b.kind == Kind::any_rank) return with_ranks_of(form, follows_b ? a : b);

  const bool ranks_agree = std::ranges::equal(a.shapes, b.shapes, {}, &Sizes::size, &Sizes::size);
  if (ranks_agree && !is_packed(a.kind) && !is_packed(b.kind)) return form;
  if (a.kind == Kind::tensor) return std::nullopt;
  return packed_form(form, follows_b ? a : b);
}

Values to_values(Builder& graph, const Data& data, const Forms& forms) {
  Values values;
  for (size_t i = 0; i < data.size(); ++i) {
    if (forms[i].kind == Kind::none) continue;
    const Datum& datum = data[i];
    for (const Value part : parts_in(graph, datum, forms[i])) values.push_back(part);
    if (!forms[i].may_be_empty) continue;
    values.push_back(datum.is_present.defined() ? datum.is_present
                                                : scalar(graph, DType::boolean, datum.kind != Kind::none));
  }
  return values;
}

Data from_values(const Values& values, const Forms& forms) {
  Data data;
  auto next = values.begin();
  for (const Form& form : forms) {
    Datum& datum = data.emplace_back(Datum{.kind = form.kind, .coding = form.coding, .keys = form.keys});
    if (form.kind == Kind::none) continue;
    if (form.kind == Kind::ragged) datum.sizes = form.shapes[0];
    if (form.kind == Kind::mixed) datum.likely_sizes = form.shapes;
    datum.parts.resize(part_count(form));
    for (Value& part : datum.parts) part = *next++;
    if (form.kind == Kind::any_rank) datum = any_rank_from(datum.parts, form);
    if (form.may_be_empty) datum.is_present = *next++;
  }
  return data;
}

Datum ragged(const Datum& sequence) {
  if (sequence.kind != Kind::list) return sequence;
  if (sequence.parts.empty()) refuse("the sequence is empty");
  const Form form = packed_form(form_of(sequence), {});
  return from_values(packed_parts(sequence.parts[0].builder(), sequence, form), {form})[0];
}

}  // namespace ingot
