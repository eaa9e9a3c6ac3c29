#include "compiler/loop/parse_expression.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

constexpr int most_lanes = 1 << 16;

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
    {"+", Op::add, 4},
    {"-", Op::sub, 4},
    {"*", Op::mul, 5},
    {"/", Op::div, 5},
    {"%", Op::mod, 5},
});
constexpr int tightest = 5;

template <class Number>
std::optional<Number> number_in(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::optional<DType> element_type_named(std::string_view name) {
  const auto dtype = dtype_named(name);
  return dtype == DType::string ? std::nullopt : dtype;
}

size_t arity_of(Op op) {
  if (op == Op::fma || op == Op::select) return 3;
  const bool is_unary =
      op == Op::neg || op == Op::abs || op == Op::bit_not || (op >= Op::sqrt && op < Op::pow);
  return is_unary ? 1 : 2;
}

/// The constructors take operands that don't fit for a bug of their caller's. Here the text is at fault.
template <class Build>
Expr built_at(const Token& token, Build build) try {
  return build();
} catch (const Bug& fault) {
  token.fail(fault.what());
} catch (const Error& fault) {
  token.fail(fault.what());
}

class ExpressionParser {
 public:
  ExpressionParser(Tokens& tokens, const Declarations& declared) : tokens_(tokens), declared_(declared) {}

  /// The shared parts are written last but needed first.
  Expr parse() {
    const size_t start = tokens_.position();
    if (!skip_to_shared_parts()) return infix(1);
    do {
      const std::string& name = tokens_.take_name().text;
      tokens_.expect("=");
      const Expr part = infix(1);
      shared_[name] = part;
    } while (tokens_.accept(","));
    const size_t end = tokens_.position();
    tokens_.go_to(start);
    const Expr result = infix(1);
    tokens_.expect("where");
    tokens_.go_to(end);
    return result;
  }

 private:
  bool skip_to_shared_parts() {
    for (size_t ahead = 0;; ++ahead) {
      const Token& token = tokens_.peek(ahead);
      if (token.kind == Token::Kind::end || token.is("\n") || token.is("=")) return false;
      if (token.is("where")) {
        tokens_.go_to(tokens_.position() + ahead + 1);
        return true;
      }
    }
  }

  [[nodiscard]] std::optional<Op> next_operator(int precedence) const {
    for (const Infix& infix : infixes) {
      if (infix.precedence == precedence && tokens_.peek().is(infix.symbol)) return infix.op;
    }
    return std::nullopt;
  }

  Expr infix(int precedence) {
    if (precedence > tightest) return primary();
    Expr result = infix(precedence + 1);
    while (const auto op = next_operator(precedence)) {
      const Token& symbol = tokens_.take();
      Exprs operands{result, infix(precedence + 1)};
      const bool is_chain = (op == Op::add || op == Op::mul) && operands[1].dtype() == DType::index &&
                            result.dtype() == DType::index;
      if (is_chain) extend_chain(*op, precedence, operands);
      result = built_at(symbol, [&] { return make(*op, operands); });
    }
    return result;
  }

  /// A sum or product of indices is one operation, and a sum shows a negative constant as a subtraction.
  void extend_chain(Op op, int precedence, Exprs& operands) {
    while (const auto next = next_operator(precedence)) {
      const bool is_negative_term = op == Op::add && next == Op::sub &&
                                    tokens_.peek(1).kind == Token::Kind::number && !tokens_.peek(2).is("*") &&
                                    !tokens_.peek(2).is("/") && !tokens_.peek(2).is("%");
      if (next != op && !is_negative_term) return;
      if (!is_negative_term) tokens_.take();
      operands.push_back(infix(precedence + 1));
    }
  }

  Expr primary() {
    if (tokens_.accept("(")) {
      const Expr inner = infix(1);
      tokens_.expect(")");
      return inner;
    }
    if (tokens_.accept("true")) return true;
    if (tokens_.accept("false")) return false;
    const Token& token = tokens_.peek();
    if (token.is("-") || token.kind == Token::Kind::number) return constant(DType::index);
    if (token.kind != Token::Kind::word && token.kind != Token::Kind::quoted_name) {
      token.fail_expecting("an expression");
    }
    tokens_.take();
    if (tokens_.accept("[")) return load_from(token);
    if (tokens_.accept("(")) {
      const Expr result = call(token);
      tokens_.expect(")");
      return result;
    }
    const auto& names = token.kind == Token::Kind::word && token.text[0] == '$' ? shared_ : declared_.names;
    if (!names.contains(token.text)) token.fail(in_quotes(token.text) + " is not declared");
    return names.at(token.text);
  }

  Expr constant(DType dtype) {
    const std::string sign = tokens_.accept("-") ? "-" : "";
    const Token& token = tokens_.take();
    const auto read = [&]<class Number>(Number) {
      const auto number = number_in<Number>(sign + token.text);
      if (!number) token.fail_expecting(fmt::format("a number of type {}", name_of(dtype)));
      return *number;
    };
    if (dtype == DType::uint64) return cast(dtype, static_cast<int64_t>(read(uint64_t{})));
    if (!is_float(dtype)) return cast(dtype, read(int64_t{}));
    return cast(dtype, dtype == DType::float64 ? read(double{}) : read(float{}));
  }

  [[nodiscard]] bool is_at_lone_number() const {
    const size_t sign = tokens_.peek().is("-") ? 1 : 0;
    const Token& token = tokens_.peek(sign);
    return (token.kind == Token::Kind::number || token.is("inf") || token.is("nan")) &&
           tokens_.peek(sign + 1).is(")");
  }

  Expr load_from(const Token& buffer) {
    if (!declared_.buffers.contains(buffer.text)) {
      buffer.fail("the buffer " + in_quotes(buffer.text) + " is not declared");
    }
    const Expr offset = infix(1);
    const Expr mask = tokens_.accept("if") ? infix(1) : true;
    tokens_.expect("]");
    return built_at(buffer,
                    [&] { return load(buffer.text, declared_.buffers.at(buffer.text), offset, mask); });
  }

  Exprs operands(size_t count) {
    Exprs list{infix(1)};
    while (list.size() < count) {
      tokens_.expect(",");
      list.push_back(infix(1));
    }
    return list;
  }

  /// ", 8"
  int small_number(int least) {
    tokens_.expect(",");
    const Token& token = tokens_.take();
    const int number = number_in<int>(token.text).value_or(-1);
    if (number < least || number > most_lanes) {
      token.fail_expecting(fmt::format("a number from {} to {}", least, most_lanes));
    }
    return number;
  }

  Expr checked_value(const Token& function) {
    const Exprs x = operands(2);
    const int status = small_number(0);
    tokens_.expect(",");
    const Token& message = tokens_.take();
    if (message.kind != Token::Kind::string) message.fail_expecting("a message");
    const Expr unnumbered = built_at(function, [&] { return check(x[0], x[1], message.text); });
    if (x[0] == true) return unnumbered;
    ExprNode numbered = *unnumbered;
    numbered.payload = {status};
    return intern(std::move(numbered));
  }

  Expr call(const Token& function) {
    const std::string_view name = function.text;
    const auto after = [&](std::string_view prefix) {
      return name.starts_with(prefix) ? name.substr(prefix.size()) : std::string_view();
    };
    if (const auto dtype = element_type_named(name)) {
      return is_at_lone_number() ? constant(*dtype) : cast(*dtype, infix(1));
    }
    if (const auto dtype = element_type_named(after("bitcast_"))) {
      const Expr value = infix(1);
      return built_at(function, [&] { return bitcast(*dtype, value); });
    }
    if (const auto op = op_named(after("lanes_"));
        op == Op::add || op == Op::mul || op == Op::min || op == Op::max) {
      return reduce_lanes(*op, infix(1));
    }

    const Op op = op_named(name).value_or(Op::constant);
    if (op == Op::check) return checked_value(function);
    if (op == Op::ramp || op == Op::splat) {
      const Exprs x = operands(op == Op::ramp ? 2 : 1);
      const int lanes = small_number(1);
      return built_at(function,
                      [&] { return op == Op::ramp ? ramp(x[0], x[1], lanes) : splat(x[0], lanes); });
    }
    if (op == Op::shuffle || op == Op::mma) {
      const Exprs x = operands(op == Op::mma ? 4 : 2);
      return built_at(function,
                      [&] { return op == Op::mma ? mma(x[0], x[1], x[2], x[3]) : shuffle(x[0], x[1]); });
    }
    if (!is_arithmetic(op) || op == Op::cast || op == Op::bitcast) {
      function.fail(in_quotes(name) + " is not a function of the loop IR");
    }
    const Exprs x = operands(arity_of(op));
    return built_at(function, [&] { return make(op, x); });
  }

  Tokens& tokens_;
  const Declarations& declared_;
  std::unordered_map<std::string, Expr> shared_;
};

}  // namespace

Expr parse_expression(Tokens& tokens, const Declarations& declared) {
  return ExpressionParser(tokens, declared).parse();
}

VectorType parse_type(Tokens& tokens) {
  const Token& token = tokens.take();
  const std::string_view text = token.text;
  if (const auto dtype = element_type_named(text)) return {*dtype};
  const size_t cross = text.rfind('x');
  const auto dtype = element_type_named(text.substr(0, cross));
  const int lanes = dtype ? number_in<int>(text.substr(cross + 1)).value_or(0) : 0;
  if (!dtype || lanes < 1 || lanes > most_lanes) token.fail_expecting("a type");
  return {*dtype, lanes};
}

}  // namespace ingot
