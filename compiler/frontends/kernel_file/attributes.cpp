#include "compiler/frontends/kernel_file/signature.hpp"

#include <algorithm>
#include <array>

#include "compiler/ir/loop/text/parse_expression.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// In the order of Attribute.
constexpr auto type_names = std::to_array<std::string_view>({"int", "float", "string", "ints", "floats"});

void read(Tokens& tokens, std::string& text) {
  const Token& token = tokens.take();
  if (token.kind != Token::Kind::string) token.fail_expecting("a string");
  text = token.text;
}

template <class Number>
void read(Tokens& tokens, Number& number) {
  constexpr bool is_real = std::floating_point<Number>;
  const Token& start = tokens.peek();
  const Expr value = parse_expression(tokens, {}, is_real ? DType::float32 : DType::index);
  if (!value.is(Op::constant)) start.fail_expecting("a number");
  number = is_real ? static_cast<Number>(value->payload.real()) : static_cast<Number>(value->payload.integer);
}

template <class Number>
void read(Tokens& tokens, std::vector<Number>& list) {
  tokens.expect("[");
  for (bool has_more = !tokens.peek().is("]"); has_more; has_more = tokens.accept(","))
    read(tokens, list.emplace_back());
  tokens.expect("]");
}

/// An entry that is chosen at run time is checked then.
void declare_array(Declarations& declared, const std::string& name, const Exprs& entries, DType dtype,
                   bool is_trial) {
  declared.arrays[name] = [=](const Subscript& at) {
    if (at.indices.size() != 1 || at.mask != true) at.name.fail("an attribute takes one index");
    const Expr index = at.indices[0];
    const Expr is_valid = index >= 0 && index < std::ssize(entries);
    if (is_trial)
      return dtype == DType::index ? size_named(fmt::format("{} entry", name), true) : cast(dtype, 1);
    if (is_valid == false && !at.is_conditional)
      at.name.fail(fmt::format("{} has {}", in_quotes(name), counted(entries.size(), "number")));
    constexpr size_t most_choices = 64;
    if (entries.size() > most_choices && !index.is(Op::constant))
      at.name.fail("so long a list takes only a constant index; make it an input");
    Expr entry = cast(dtype, 0);
    for (size_t i = 0; i < entries.size(); ++i) entry = select(eq(index, i), entries[i], entry);
    return check(is_valid, entry,
                 fmt::format("{}: an index of {} is out of range", at.name.place(), in_quotes(name)));
  };
}

void declare(const Token& name, const Attribute& value, Signature& signature) {
  Declarations& declared = signature.declared;
  const auto whole = [&](int64_t number) -> Expr {
    if (number < -largest_size || number > largest_size) name.fail(fmt::format("{} is too large", number));
    return number;
  };
  if (const auto* number = std::get_if<int64_t>(&value)) declared.names[name.text] = whole(*number);
  if (const auto* number = std::get_if<float>(&value))
    declared.names[name.text] = cast(DType::float32, *number);
  Exprs entries;
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
    for (const int64_t number : *list) entries.push_back(whole(number));
    declared.lists[name.text + "..."] = entries;
    declare_array(declared, name.text, entries, DType::index, signature.is_trial());
  }
  if (const auto* list = std::get_if<std::vector<float>>(&value)) {
    for (const float number : *list) entries.push_back(cast(DType::float32, number));
    declare_array(declared, name.text, entries, DType::float32, signature.is_trial());
  }
}

}  // namespace

Attribute parse_attribute(Tokens& tokens, const Token& name, const Attribute* given, Signature& signature) {
  tokens.expect(":");
  const Token& type = tokens.take();
  const auto kind = static_cast<size_t>(std::ranges::find(type_names, type.text) - type_names.begin());
  if (kind == type_names.size()) type.fail_expecting("one of " + join(type_names, ", "));
  Attribute value =
      std::to_array<Attribute>({int64_t{1}, 1.0F, "", std::vector<int64_t>(), std::vector<float>()})[kind];
  const bool has_default = tokens.accept("=");
  if (has_default) std::visit([&](auto& content) { read(tokens, content); }, value);

  if (given == nullptr && !has_default && !signature.is_trial()) name.fail("the node lacks this attribute");
  if (given != nullptr && given->index() != kind)
    type.fail(fmt::format("the node's attribute is of type {}", type_names[given->index()]));
  if (given != nullptr) value = *given;
  declare(name, value, signature);
  // No one number need make sense in a trial.
  if (signature.is_trial() && !has_default && type.is("int"))
    signature.declared.names[name.text] = size_named(name.text);
  return value;
}

}  // namespace ingot
