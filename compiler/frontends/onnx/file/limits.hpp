// How large a model may be. All are far above what real models need.
#pragma once

#include <cstdint>

#include "compiler/support/error.hpp"

namespace ingot {

/// With each call of a function counted as the nodes in it.
inline constexpr int64_t most_nodes = 2'000'000;
/// Of subgraphs and function calls together.
inline constexpr int deepest_nesting = 64;
/// How many times the rest of a graph is compiled apart for each branch, because their ranks differ.
inline constexpr int most_forks = 64;

[[noreturn]] inline void refuse_node_count() {
  throw Error(
      fmt::format("with its functions and subgraphs expanded, the model has more than {} nodes", most_nodes),
      "write what repeats as a Loop");
}

[[noreturn]] inline void refuse_nesting() {
  throw Error(fmt::format("subgraphs and functions nest more than {} deep", deepest_nesting),
              "inline some of the functions, or flatten the control flow");
}

}  // namespace ingot
