// The functions of an expression's text form.
#include <tuple>

#include "compiler/ir/loop/text/expression_parser.hpp"
#include "compiler/ir/loop/text/parse_expression.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

size_t arity_of(Op op) {
  if (op == Op::mma) return 4;
  if (op == Op::fma || op == Op::dot) return 3;
  const bool is_unary =
      op == Op::neg || op == Op::abs || op == Op::bit_not || (op >= Op::sqrt && op < Op::pow);
  return is_unary ? 1 : 2;
}

std::optional<Op> combiner_named(std::string_view name) {
  if (name == "sum") return Op::add;
  if (name == "product") return Op::mul;
  return name == "min" || name == "max" ? op_named(name) : std::nullopt;
}

}  // namespace

Exprs ExpressionParser::arguments(size_t count) {
  Exprs list{infix()};
  while (list.size() < count) {
    tokens_.expect(",");
    list.push_back(infix());
  }
  return list;
}

bool ExpressionParser::is_at_lone_number() const {
  const size_t sign = tokens_.peek().is("-") ? 1 : 0;
  const Token& token = tokens_.peek(sign);
  return (token.kind == Token::Kind::number || token.is("inf") || token.is("nan")) &&
         tokens_.peek(sign + 1).is(")");
}

/// ", 8"
int ExpressionParser::small_number(int least, int most) {
  tokens_.expect(",");
  const Token& token = tokens_.peek();
  const Expr value = infix();
  if (declared_.is_trial && value->contains(Op::size)) return least;
  const int64_t number = value.dtype() == DType::index ? value.as_integer().value_or(-1) : -1;
  if (number < least || number > most)
    token.fail_expecting(fmt::format("a number from {} to {}", least, most));
  return static_cast<int>(number);
}

/// The status is optional, since the compiler numbers the checks of a kernel anew.
Expr ExpressionParser::checked_value(const Token& function) {
  const Exprs x = arguments(2);
  const int status = tokens_.peek(1).kind == Token::Kind::string ? 0 : small_number(0, INT32_MAX);
  tokens_.expect(",");
  const Token& message = tokens_.take();
  if (message.kind != Token::Kind::string) message.fail_expecting("a message");
  const Expr condition = coerced(function, x[0], DType::boolean);
  const Expr unnumbered =
      function.blamed([&] { return check(condition, with_default_type(x[1]), message.text); });
  if (condition == true) return unnumbered;
  ExprNode numbered = *unnumbered;
  numbered.payload = {status};
  return intern(std::move(numbered));
}

Expr ExpressionParser::choice(const Token& function) {
  const Expr condition = infix();
  tokens_.expect(",");
  ++open_conditions_;
  const Exprs sides = arguments(2);
  --open_conditions_;
  return typed_operation(function,
                         declared_.is_tensor_expression || function.is("when") ? Op::when : Op::select,
                         concatenated({condition}, sides));
}

/// "k in n, rest... in sizes...: term"
Expr ExpressionParser::reduction(const Token& function, Op combiner) {
  const auto outer = std::tuple(own_names_, own_lists_, open_conditions_);
  Exprs counters;
  const auto add_counter = [&](const std::string& name, Expr extent) {
    if (!is_size_formula(extent) || extent->bounds.high <= 0)
      ++open_conditions_;  // the term may not be needed
    return counters.emplace_back(counter(name, extent));
  };
  do {
    const Token& name = tokens_.take_name();
    if (!declared_.is_in_graph) {
      declared_.require_new(name);
      if (own_names_.contains(name.text) || own_lists_.contains(name.text))
        name.fail(in_quotes(name.text) + " is already declared");
    }
    tokens_.expect("in");
    if (name.is_list_name()) {
      Exprs list;
      for (const Expr extent : list_named(tokens_.take()))
        list.push_back(add_counter(name.list_entry(list.size()), extent));
      own_lists_[name.text] = list;
    } else {
      const Expr extent = as_index(name, infix(), "an extent");
      own_names_[name.text] = add_counter(name.text, extent);
    }
  } while (tokens_.accept(","));
  tokens_.expect(":");
  Expr result = with_default_type(infix());
  if (result.dtype() == DType::index) result = cast(DType::int64, result);
  if (!applies_to(combiner, result.dtype()))
    function.fail(fmt::format("{} does not apply to {}", function.text, name_of(result.dtype())));
  for (size_t i = counters.size(); i-- > 0;) result = reduce_over(combiner, counters[i], result);
  std::tie(own_names_, own_lists_, open_conditions_) = outer;
  return result;
}

Expr ExpressionParser::call_on_vectors(const Token& function, Op op) {
  if (declared_.is_tensor_expression) function.fail("a tensor expression has no vectors or threads");
  Exprs x = arguments(op == Op::splat || is_arithmetic(op) ? 1 : arity_of(op));
  for (Expr& argument : x)
    argument = op == Op::ramp ? as_index(function, argument, "a ramp's base or stride")
                              : with_default_type(argument);
  while (op == Op::pick && tokens_.peek().is(",") && x.size() < 2 + most_lanes)
    x.emplace_back(small_number(0, 2 * most_lanes - 1));
  const int lanes = op == Op::ramp || op == Op::splat ? small_number(1, most_lanes) : 1;
  return function.blamed([&] {
    switch (op) {
      case Op::ramp: return ramp(x[0], x[1], lanes);
      case Op::splat: return splat(x[0], lanes);
      case Op::pick: return pick(x[0], x[1], part_of(x, 2));
      case Op::dot: return dot(x[0], x[1], x[2]);
      case Op::shuffle: return shuffle(x[0], x[1]);
      case Op::mma: return mma(x[0], x[1], x[2], x[3]);
      default:
        if (!applies_to(op, x[0].dtype()))
          refuse("{} does not apply to {}", function.text, name_of(x[0].dtype()));
        return reduce_lanes(op, x[0]);
    }
  });
}

Expr ExpressionParser::call(const Token& function) {
  const std::string_view name = function.text;
  const auto after = [&](std::string_view prefix) {
    return name.starts_with(prefix) ? name.substr(prefix.size()) : std::string_view();
  };
  if (const auto dtype = declared_.type_named(name))
    return is_at_lone_number() ? parse_number(tokens_, *dtype) : cast(*dtype, infix());
  if (const auto dtype = declared_.type_named(after("bitcast_"))) {
    const Expr value = with_default_type(infix());
    return function.blamed([&] { return bitcast(*dtype, value); });
  }
  if (const auto dtype = declared_.type_named(after("regroup_"))) {
    if (declared_.is_tensor_expression) function.fail("a tensor expression has no vectors or threads");
    const Expr vector = with_default_type(infix());
    const Expr result = function.blamed([&] { return regroup(*dtype, vector); });
    if (result->lanes > most_lanes) function.fail(fmt::format("a vector has at most {} lanes", most_lanes));
    return result;
  }
  if (name == "count") return function.blamed([sizes = indices()] { return element_count(sizes); });
  if (const auto combiner = combiner_named(name);
      combiner && tokens_.peek(1).is("in") && declared_.is_tensor_expression) {
    return reduction(function, *combiner);
  }
  if (const auto op = op_named(after("reduce_")); op && declared_.is_in_graph)
    return reduction(function, *op);
  if (const auto op = op_named(after("lanes_"));
      op == Op::add || op == Op::mul || op == Op::min || op == Op::max) {
    return call_on_vectors(function, *op);
  }

  const Op op = op_named(name).value_or(Op::constant);
  if (op == Op::check) return checked_value(function);
  if (op == Op::select || (op == Op::when && declared_.is_in_graph)) return choice(function);
  if (op == Op::ramp || op == Op::splat || op == Op::pick || op == Op::dot || op == Op::shuffle ||
      op == Op::mma)
    return call_on_vectors(function, op);
  if (!is_arithmetic(op) || op == Op::cast || op == Op::bitcast)
    function.fail(in_quotes(name) + " is not a function of the loop IR");
  return typed_operation(function, op, arguments(arity_of(op)));
}

}  // namespace ingot
