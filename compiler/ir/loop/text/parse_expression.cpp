#include "compiler/ir/loop/text/parse_expression.hpp"

#include <array>
#include <limits>
#include <utility>

#include "compiler/ir/loop/text/expression_parser.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

struct Infix {
  std::string_view symbol;
  Op op;
  int precedence;
};
constexpr auto infixes = std::to_array<Infix>({
    {"|", Op::bit_or, 1},
    {"&", Op::bit_and, 2},
    {"==", Op::eq, 3},
    {"!=", Op::ne, 3},
    {"<", Op::lt, 3},
    {"<=", Op::le, 3},
    {">", Op::lt, 3},
    {">=", Op::le, 3},
    {"+", Op::add, 4},
    {"-", Op::sub, 4},
    {"*", Op::mul, 5},
    {"/", Op::div, 5},
    {"%", Op::mod, 5},
});
constexpr int tightest = 5;

}  // namespace

Expr ExpressionParser::parse(std::optional<DType> dtype) {
  const Token& first = tokens_.peek();
  Expr result;
  with_shared_parts([&] { result = infix(); });
  return dtype ? fitted(first, result, *dtype) : settled(result);
}

Exprs ExpressionParser::list() {
  Exprs items;
  if (tokens_.peek().is("]")) return items;
  with_shared_parts([&] {
    do items.push_back(settled(infix()));
    while (tokens_.accept(","));
  });
  return items;
}

// The shared parts are written last but needed first.
void ExpressionParser::with_shared_parts(const std::function<void()>& read) {
  const size_t start = tokens_.position();
  std::optional<size_t> end;
  skip_until([](const Token& token) { return token.is("where") || token.is("="); });
  if (tokens_.accept("where")) {
    do {
      const std::string& name = tokens_.take_name().text;
      tokens_.expect("=");
      if (declared_.is_in_graph) {
        deferred_parts_[name] = tokens_.position();
        skip_until([](const Token& token) { return token.is(",") || token.is("}"); });
      } else {
        const Expr part = infix();
        own_names_[name] = part;
      }
    } while (tokens_.accept(","));
    end = tokens_.position();
  }
  tokens_.go_to(start);
  read();
  if (end) {
    tokens_.expect("where");
    tokens_.go_to(*end);
  }
}

/// Passes over what is in brackets, and stops at the end of the line or of the brackets that are open.
void ExpressionParser::skip_until(bool (*is_wanted)(const Token&)) {
  for (int depth = 0;; tokens_.take()) {
    const Token& token = tokens_.peek();
    if (token.is("(") || token.is("[")) ++depth;
    if (token.is(")") || token.is("]")) --depth;
    if (depth < 0 || token.kind == Token::Kind::end || token.is("\n") || (depth == 0 && is_wanted(token)))
      return;
  }
}

std::optional<Op> ExpressionParser::next_operator(int precedence) const {
  for (const Infix& infix : infixes) {
    if (infix.precedence == precedence && tokens_.peek().is(infix.symbol)) return infix.op;
  }
  return std::nullopt;
}

Expr ExpressionParser::infix(int precedence) {
  if (precedence > tightest) return primary();
  Expr result = infix(precedence + 1);
  while (const auto op = next_operator(precedence)) {
    const Token& symbol = tokens_.take();
    Exprs operands{result, infix(precedence + 1)};
    if (symbol.text[0] == '>') std::swap(operands[0], operands[1]);
    const bool is_chain = (op == Op::add || op == Op::mul) && operands[1].dtype() == DType::index &&
                          result.dtype() == DType::index;
    if (is_chain) extend_chain(*op, precedence, operands);
    result = applied(symbol, *op, std::move(operands));
  }
  return result;
}

/// A sum or product of indices is one operation, and a sum shows a negative constant as a subtraction.
void ExpressionParser::extend_chain(Op op, int precedence, Exprs& operands) {
  while (const auto next = next_operator(precedence)) {
    const bool is_negative_term = op == Op::add && next == Op::sub &&
                                  tokens_.peek(1).kind == Token::Kind::number && !tokens_.peek(2).is("*") &&
                                  !tokens_.peek(2).is("/") && !tokens_.peek(2).is("%");
    if (next != op && !is_negative_term) return;
    if (!is_negative_term) tokens_.take();
    operands.push_back(infix(precedence + 1));
  }
}

Expr ExpressionParser::primary() {
  const Tokens::Nesting nesting(tokens_);
  const Token& token = tokens_.peek();
  if (token.kind == Token::Kind::number || (token.is("-") && tokens_.peek(1).kind == Token::Kind::number))
    return number();
  if (tokens_.accept("-")) return applied(token, Op::neg, {primary()});
  if (tokens_.accept("!")) return applied(token, Op::bit_not, {primary()});
  if (tokens_.accept("(")) {
    const Expr inner = infix();
    tokens_.expect(")");
    return inner;
  }
  if (declared_.is_in_graph && tokens_.accept("@")) {
    const Token& number = tokens_.take();
    tokens_.expect("[");
    return subscript(number);
  }
  if (!token.is_name()) token.fail_expecting("an expression");
  tokens_.take();
  if (tokens_.accept("[")) return subscript(token);
  if (!tokens_.accept("(")) return named(token);
  const Expr result = call(token);
  tokens_.expect(")");
  return result;
}

Expr ExpressionParser::number() {
  const std::string sign = tokens_.accept("-") ? "-" : "";
  const Token& token = tokens_.take();
  if (const auto whole = number_in<int64_t>(sign + token.text)) return *whole;
  const auto real = number_in<double>(sign + token.text);
  if (!real) token.fail_expecting("a number");
  return untyped_literal(*real);
}

Expr ExpressionParser::named(const Token& name) {
  for (const auto* names : {&std::as_const(own_names_), &declared_.names}) {
    if (const auto found = names->find(name.text); found != names->end()) return found->second;
  }
  if (const auto part = deferred_parts_.find(name.text); part != deferred_parts_.end()) {
    const size_t here = tokens_.position();
    tokens_.go_to(part->second);
    const Expr value = infix();
    tokens_.go_to(here);
    return own_names_[name.text] = value;
  }
  if (name.is("true") || name.is("false")) return name.is("true");
  if (name.is("inf")) return untyped_literal(std::numeric_limits<double>::infinity());
  if (name.is("nan")) return untyped_literal(std::numeric_limits<double>::quiet_NaN());
  const bool is_declared = declared_.arrays.contains(name.text) || declared_.lists.contains(name.text);
  name.fail(in_quotes(name.text) + (is_declared ? " is more than one number" : " is not declared"));
}

const Exprs& ExpressionParser::list_named(const Token& name) const {
  const auto& lists = own_lists_.contains(name.text) ? own_lists_ : declared_.lists;
  if (!lists.contains(name.text)) name.fail(in_quotes(name.text) + " is not declared");
  return lists.at(name.text);
}

Exprs ExpressionParser::indices() {
  Exprs list;
  if (tokens_.peek().is("]")) return list;
  size_t slices = 0;
  do {
    const Token& start = tokens_.peek();
    if (start.is_list_name()) {
      list = concatenated(list, list_named(tokens_.take()));
      continue;
    }
    list.push_back(as_index(start, infix(), "a position or size"));
    if (const Token& colon = tokens_.peek(); declared_.slice && tokens_.accept(":")) {
      const Expr end = as_index(colon, infix(), "the end of a slice");
      list.back() = declared_.slice(colon, slices++, list.back(), end);
    }
  } while (tokens_.accept(","));
  return list;
}

Expr ExpressionParser::subscript(const Token& name) {
  if (!declared_.arrays.contains(name.text))
    name.fail("the buffer " + in_quotes(name.text) + " is not declared");
  Subscript at{name, indices(), true, open_conditions_ > 0};
  if (const Token& word = tokens_.peek(); !declared_.is_tensor_expression && tokens_.accept("if")) {
    at.mask = fitted(word, infix(), DType::boolean);
  }
  tokens_.expect("]");
  return declared_.arrays.at(name.text)(at);
}

Expr parse_expression(Tokens& tokens, const Declarations& declared, std::optional<DType> dtype) {
  return ExpressionParser(tokens, declared).parse(dtype);
}

Expr parse_index(Tokens& tokens, const Declarations& declared) {
  const Token& start = tokens.peek();
  const Expr value = as_index(start, parse_expression(tokens, declared), "an extent");
  if (value->lanes != 1) start.fail("an extent cannot be a vector");
  return value;
}

Shape parse_shape(Tokens& tokens, const Declarations& declared) {
  tokens.expect("[");
  Shape shape = ExpressionParser(tokens, declared).indices();
  tokens.expect("]");
  return shape;
}

Exprs parse_list(Tokens& tokens, const Declarations& declared) {
  tokens.expect("[");
  Exprs items = ExpressionParser(tokens, declared).list();
  tokens.expect("]");
  return items;
}

Expr parse_number(Tokens& tokens, DType dtype) {
  const Declarations none;
  return ExpressionParser(tokens, none).typed_number(dtype);
}

VectorType parse_type(Tokens& tokens, const Declarations& declared) {
  const Token& token = tokens.take();
  const std::string_view text = token.text;
  if (const auto dtype = declared.type_named(text)) return {*dtype};
  const size_t cross = text.rfind('x');
  const auto dtype = declared.type_named(text.substr(0, cross));
  const int lanes = dtype ? number_in<int>(text.substr(cross + 1)).value_or(0) : 0;
  if (!dtype || lanes < 1 || lanes > most_lanes) token.fail_expecting("a type");
  return {*dtype, lanes};
}

DType parse_element_type(Tokens& tokens, const Declarations& declared) {
  const Token& start = tokens.peek();
  const VectorType type = parse_type(tokens, declared);
  if (type.lanes != 1) start.fail("a buffer holds scalars");
  return type.dtype;
}

}  // namespace ingot
