// The sizes that count a loop's rounds. Unlike a dimension, such a number often goes into arithmetic that is
// meant to wrap round, as in a hash.
#pragma once

#include <string>
#include <string_view>

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {

inline constexpr std::string_view round_suffix = ".round";

inline Expr round_counter(Expr fresh_size) {
  return size_named(fresh_size->name + std::string(round_suffix));
}

inline bool depends_on_round(Expr formula) {
  bool found = false;
  for_each(Op::size, formula, [&](Expr size) {
    found = found || (size->name.starts_with("size.") && size->name.ends_with(round_suffix));
  });
  return found;
}

}  // namespace ingot
