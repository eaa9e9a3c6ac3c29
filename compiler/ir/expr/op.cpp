#include "compiler/ir/expr/op.hpp"

#include <array>

namespace ingot {
namespace {

constexpr auto names = std::to_array<std::string_view>({
    "constant",     "size",  "counter", "variable", "add",     "sub",   "mul",        "div",
    "mod",          "min",   "max",     "neg",      "abs",     "fma",   "eq",         "ne",
    "lt",           "le",    "and",     "or",       "xor",     "not",   "shift_left", "shift_right",
    "sqrt",         "floor", "ceil",    "round",    "exp",     "expm1", "log",        "log1p",
    "erf",          "sin",   "cos",     "tan",      "asin",    "acos",  "atan",       "sinh",
    "cosh",         "tanh",  "asinh",   "acosh",    "atanh",   "pow",   "cast",       "bitcast",
    "select",       "when",  "check",   "element",  "reduce",  "load",  "ramp",       "splat",
    "reduce_lanes", "pick",  "regroup", "dot",      "shuffle", "mma",
});
static_assert(names.size() == static_cast<size_t>(Op::mma) + 1);

}  // namespace

std::string_view name_of(Op op) { return names[static_cast<size_t>(op)]; }

std::optional<Op> op_named(std::string_view name) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Op>(i);
  }
  return std::nullopt;
}

}  // namespace ingot
