#include "compiler/ir/expr/print.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "compiler/support/text.hpp"

namespace ingot {
namespace {

struct Infix {
  std::string_view symbol;
  int precedence = 0;
};

Infix infix_of(Op op) {
  switch (op) {
    case Op::mul: return {" * ", 5};
    case Op::div: return {" / ", 5};
    case Op::mod: return {" % ", 5};
    case Op::add: return {" + ", 4};
    case Op::sub: return {" - ", 4};
    case Op::eq: return {" == ", 3};
    case Op::ne: return {" != ", 3};
    case Op::lt: return {" < ", 3};
    case Op::le: return {" <= ", 3};
    case Op::bit_and: return {" & ", 2};
    case Op::bit_or: return {" | ", 1};
    default: return {};
  }
}

std::string constant_text(Expr constant) {
  const DType dtype = constant.dtype();
  if (dtype == DType::boolean) return constant == true ? "true" : "false";
  const std::string number = number_text(dtype, constant->payload);
  return dtype == DType::index ? number : fmt::format("{}({})", name_of(dtype), number);
}

class Printer {
 public:
  explicit Printer(const Exprs& roots) {
    for (const Expr root : roots) count_uses(root);
  }

  std::string print(const Exprs& roots) {
    const std::string text = list(roots);
    return bindings_.empty() ? text : text + " where " + join(bindings_, ", ");
  }

 private:
  void count_uses(Expr expr) {
    if (uses_[expr]++ > 0 || is_named(expr->op)) return;
    for (const Expr operand : expr->operands) count_uses(operand);
  }

  std::string list(const Exprs& exprs) {
    return join(exprs, ", ", [&](Expr expr) { return text(expr, 0); });
  }

  std::string text(Expr expr, int outer_precedence) {
    if (const auto found = names_.find(expr); found != names_.end()) return found->second;
    std::string result = unshared_text(expr);
    constexpr size_t longest_repeat = 32;
    if (uses_[expr] > 1 && !is_named(expr->op) && result.size() > longest_repeat) {
      const std::string name = fmt::format("${}", bindings_.size());
      bindings_.push_back(name + " = " + result);
      return names_[expr] = name;
    }
    const int precedence = infix_of(expr->op).precedence;
    return precedence != 0 && precedence < outer_precedence ? "(" + result + ")" : result;
  }

  std::string infix_text(Expr expr, Infix infix) {
    // Vectors of indices have no normal form, so (a + b) + c must not look like the one sum a + b + c.
    const bool shows_nesting = is_comparison(expr->op) || (expr.dtype() == DType::index && expr->lanes > 1);
    std::string result = text(expr[0], infix.precedence + (shows_nesting ? 1 : 0));
    for (size_t i = 1; i < expr->operands.size(); ++i) {
      if (expr.is(Op::add) && expr.dtype() == DType::index && expr[i].as_integer().value_or(0) < 0) {
        result += " - " + constant_text(expr[i]).substr(1);
      } else {
        result.append(infix.symbol).append(text(expr[i], infix.precedence + 1));
      }
    }
    return result;
  }

  std::string unshared_text(Expr expr) {
    if (is_named(expr->op)) return name_text(expr->name);
    if (const Infix infix = infix_of(expr->op); infix.precedence != 0) return infix_text(expr, infix);
    if (expr.is(Op::constant)) return constant_text(expr);
    if (expr.is(Op::reduce)) {
      const std::string extent = text(expr[0][0], 0);
      return fmt::format("reduce_{}({} in {}: {})", name_of(expr->combiner()), name_text(expr[0]->name),
                         extent, text(expr[1], 0));
    }
    if (expr.is(Op::load)) {
      const std::string offset = text(expr[0], 0);
      return fmt::format("{}[{}{}]", name_text(expr->name), offset,
                         expr[1] == true ? "" : " if " + text(expr[1], 0));
    }
    const std::string operands = list(expr->operands);
    switch (expr->op) {
      case Op::element: return fmt::format("@{}[{}]", expr->payload.integer, operands);
      case Op::cast: return fmt::format("{}({})", name_of(expr.dtype()), operands);
      case Op::bitcast: return fmt::format("bitcast_{}({})", name_of(expr.dtype()), operands);
      case Op::regroup: return fmt::format("regroup_{}({})", name_of(expr.dtype()), operands);
      case Op::ramp:
      case Op::splat: return fmt::format("{}({}, {})", name_of(expr->op), operands, expr->lanes);
      case Op::reduce_lanes: return fmt::format("lanes_{}({})", name_of(expr->combiner()), operands);
      case Op::check:
        return fmt::format("check({}, {}, {})", operands, expr->payload.integer, in_quotes(expr->name));
      default: return fmt::format("{}({})", name_of(expr->op), operands);
    }
  }

  std::unordered_map<Expr, int> uses_;
  std::unordered_map<Expr, std::string> names_;
  std::vector<std::string> bindings_;
};

}  // namespace

std::string to_text(Expr expr) { return to_text(Exprs{expr}); }

std::string to_text(const Exprs& exprs) { return Printer(exprs).print(exprs); }

std::string number_text(DType dtype, Scalar value) {
  if (dtype == DType::uint64) return std::to_string(static_cast<uint64_t>(value.integer));
  if (!is_float(dtype)) return std::to_string(value.integer);
  return dtype == DType::float64 ? fmt::format("{}", value.real())
                                 : fmt::format("{}", static_cast<float>(value.real()));
}

std::string type_text(DType dtype, int lanes) {
  return lanes == 1 ? std::string(name_of(dtype)) : fmt::format("{}x{}", name_of(dtype), lanes);
}

std::string name_text(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  };
  const bool is_identifier = !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
                             std::ranges::all_of(name, is_plain);
  return is_identifier ? name : "`" + in_quotes(name) + "`";
}

}  // namespace ingot
