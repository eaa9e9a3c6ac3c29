#include "compiler/codegen/opencl/expression_writer.hpp"

#include <algorithm>
#include <ranges>

#include "compiler/codegen/gpu_rules.hpp"
#include "compiler/codegen/opencl/operations.hpp"
#include "compiler/ir/expr/expansions.hpp"
#include "compiler/ir/expr/print.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot::opencl {
namespace {

/// A longer formula gets a line of its own, which also bounds the nesting that the driver must parse.
constexpr size_t longest_inline_text = 48;

std::string vector_type_name(Expr place) {
  return fmt::format("{}{}", stored_type_name(place.dtype()), place->lanes);
}

/// `access`, or `zero` without touching memory where the mask is false.
std::string masked(Expr place, const Term& mask, const std::string& access, std::string_view zero) {
  return place[1] == true ? access : fmt::format("{} ? {} : {}", as_operand(mask), access, zero);
}

std::string guard(Expr place, const Term& mask) {
  return place[1] == true ? "" : fmt::format("if ({}) ", mask.text);
}

}  // namespace

std::string_view qualifiers_of(Scope scope) {
  switch (scope) {
    case Scope::input: return "__global const ";
    case Scope::output: return "__global ";
    case Scope::shared: return "__local ";
    default: return "";
  }
}

void ExpressionWriter::begin_statement(const Stmt& stmt) {
  evaluated_.clear();
  uses_.clear();
  if (stmt.kind == Stmt::Kind::store) count_uses(stmt.target, 1);
  if (stmt.kind == Stmt::Kind::loop) count_uses(stmt.target[0], 1);
  if (stmt.value.defined())
    count_uses(stmt.value, stmt.target.defined() ? stmt.target->lanes / stmt.value->lanes : 1);
}

void ExpressionWriter::count_uses(Expr expr, int uses) {
  const bool is_new = !uses_.contains(expr);
  uses_[expr] += uses;
  if (!is_new || is_named(expr->op)) return;
  for (const Expr operand : expr->operands) count_uses(operand, std::max(expr->lanes / operand->lanes, 1));
}

Lanes ExpressionWriter::evaluate(Expr expr, int lanes) {
  auto found = evaluated_.find(expr);
  if (found == evaluated_.end()) {
    Lanes terms = compute(expr);
    for (Term& term : terms) {
      if (uses_[expr] > 1 || term.text.size() > longest_inline_text) term = listing_.named(term);
    }
    found = evaluated_.emplace(expr, std::move(terms)).first;
  }
  return expr->lanes == lanes ? found->second : Lanes(lanes, found->second[0]);
}

Lanes ExpressionWriter::compute(Expr expr) {
  const int lanes = expr->lanes;
  switch (expr->op) {
    case Op::constant: return {literal(held_as(expr), expr->payload)};
    case Op::size:
    case Op::counter:
    case Op::variable:
      for (const auto& [name, variables] : std::views::reverse(bindings_)) {
        if (name == expr) return variables;
      }
      bug(to_text(expr) + " is used where it has no value");
    case Op::load: return load(expr);
    case Op::splat: return evaluate(expr[0], lanes);
    case Op::ramp: return ramp(expr);
    case Op::reduce_lanes: return {reduce_lanes(expr)};
    case Op::pick: return pick(expr);
    case Op::regroup: return regroup(expr);
    case Op::dot: return evaluate(expanded_dot(expr), lanes);
    case Op::check:
      listing_.line(fmt::format("if (!{}) atomic_cmpxchg(status, 0, first_status + {});",
                                as_operand(evaluate(ingot::reduce_lanes(Op::min, expr[0]))),
                                expr->payload.integer));
      return evaluate(expr[1], lanes);
    default: break;
  }
  if (!is_arithmetic(expr->op)) bug(fmt::format("{} cannot be compiled for OpenCL", name_of(expr->op)));
  std::vector<std::vector<Term>> operands(lanes);
  for (const Expr operand : expr->operands) {
    const Lanes terms = evaluate(operand, lanes);
    for (int lane = 0; lane < lanes; ++lane) operands[lane].push_back(terms[lane]);
  }
  Lanes result;
  for (std::vector<Term>& lane : operands) result.push_back(operation(listing_, expr, std::move(lane)));
  return result;
}

Lanes ExpressionWriter::ramp(Expr expr) {
  const Expr stride = expr[1];
  const DType dtype = fits_32_bits(stride * (expr->lanes - 1)) ? held_as(expr) : DType::int64;
  const Term base = converted(evaluate(expr[0]), dtype);
  Lanes result{converted(base, held_as(expr))};
  for (int lane = 1; lane < expr->lanes; ++lane) {
    const std::string step =
        stride.is(Op::constant)
            ? as_operand(evaluate(stride * lane))
            : fmt::format("{} * {}", as_operand(converted(evaluate(stride), dtype)), lane);
    result.push_back(converted({fmt::format("{} + {}", as_operand(base), step), dtype, true}, held_as(expr)));
  }
  return result;
}

/// In the same order as on a CPU: by halves.
Term ExpressionWriter::reduce_lanes(Expr expr) {
  Lanes terms = evaluate(expr[0], expr[0]->lanes);
  for (Term& term : terms) term = converted(term, held_as(expr));
  const auto combine = [&](const Term& a, const Term& b) {
    return listing_.named(combination(listing_, expr->combiner(), a, b));
  };
  size_t count = terms.size();
  for (; count % 2 == 0; count /= 2) {
    for (size_t i = 0; i < count / 2; ++i) terms[i] = combine(terms[i], terms[i + count / 2]);
  }
  for (size_t i = 1; i < count; ++i) terms[0] = combine(terms[0], terms[i]);
  return terms[0];
}

Lanes ExpressionWriter::pick(Expr expr) {
  const int width = expr[0]->lanes;
  Lanes result;
  for (int lane = 0; lane < expr->lanes; ++lane) {
    const int64_t number = expr[2 + lane]->payload.integer;
    result.push_back(evaluate(expr[number / width], width)[number % width]);
  }
  return result;
}

Lanes ExpressionWriter::regroup(Expr expr) {
  const DType from = unsigned_like(expr[0].dtype());
  const DType to = unsigned_like(expr.dtype());
  Lanes sources = evaluate(bitcast(from, expr[0]), expr[0]->lanes);
  for (Term& term : sources) term = listing_.named(term);
  const int64_t step = std::min(size_of(from), size_of(to));
  Lanes result;
  for (int64_t first = 0; first < expr->lanes * size_of(to); first += size_of(to)) {
    std::vector<std::string> parts;
    for (int64_t byte = first; byte < first + size_of(to); byte += step) {
      parts.push_back(fmt::format("({})({} >> {}) << {}", type_name(to),
                                  as_operand(sources[byte / size_of(from)]), 8 * (byte % size_of(from)),
                                  8 * (byte - first)));
    }
    const std::string bits = fmt::format("({})({})", type_name(to), join(parts, " | "));
    result.push_back({fmt::format("as_{}({})", type_name(expr.dtype()), bits), expr.dtype(), true});
  }
  return result;
}

/// A private array that is only ever indexed stays in registers.
bool ExpressionWriter::is_one_access(Expr place) const {
  return pointers_.at(place->name).scope != Scope::local && is_aligned_vector(place);
}

std::string ExpressionWriter::vector_at(Expr place) {
  const Pointer& pointer = pointers_.at(place->name);
  return fmt::format("*({}{}*)({} + {})", qualifiers_of(pointer.scope), vector_type_name(place), pointer.name,
                     as_operand(evaluate(place[0][0])));
}

/// Every lane is read at once, since the statement may go on to overwrite it.
Lanes ExpressionWriter::load(Expr place) {
  const DType stored = place.dtype() == DType::boolean ? DType::uint8 : held_as(place);
  const Lanes masks = evaluate(place[1], place->lanes);
  Lanes result;
  if (is_one_access(place)) {
    const std::string type = vector_type_name(place);
    const std::string access = masked(place, masks[0], vector_at(place), fmt::format("({})(0)", type));
    const std::string vector = listing_.fresh_name("t");
    listing_.line(fmt::format("const {} {} = {};", type, vector, access));
    for (int lane = 0; lane < place->lanes; ++lane)
      result.push_back({fmt::format("{}.s{:x}", vector, lane), stored});
  } else {
    const Lanes offsets = evaluate(place[0], place->lanes);
    for (int lane = 0; lane < place->lanes; ++lane) {
      const std::string access = fmt::format("{}[{}]", pointers_.at(place->name).name, offsets[lane].text);
      result.push_back(listing_.named({masked(place, masks[lane], access, "0"), stored, true}));
    }
  }
  if (place.dtype() == DType::boolean) {
    for (Term& byte : result) byte = {byte.text + " != 0", DType::boolean, true};
  }
  return result;
}

void ExpressionWriter::store(Expr place, Expr value) {
  const Lanes values = evaluate(value, place->lanes);
  const Lanes masks = evaluate(place[1], place->lanes);
  if (is_one_access(place)) {
    const std::string parts = join(values, ", ", [](const Term& term) {
      return term.dtype == DType::boolean ? converted(term, DType::uint8).text : term.text;
    });
    return listing_.line(fmt::format("{}{} = ({})({});", guard(place, masks[0]), vector_at(place),
                                     vector_type_name(place), parts));
  }
  const Lanes offsets = evaluate(place[0], place->lanes);
  for (int lane = 0; lane < place->lanes; ++lane) {
    listing_.line(fmt::format("{}{}[{}] = {};", guard(place, masks[lane]), pointers_.at(place->name).name,
                              offsets[lane].text, values[lane].text));
  }
}

}  // namespace ingot::opencl
