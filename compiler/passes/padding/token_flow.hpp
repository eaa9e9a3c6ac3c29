// Proves that what a model computes for some tokens cannot reach its outputs, and says for which.
//
// From the first product by weights on, values with tokens are *partial*: only the entries of live tokens
// need be right. That holds as long as each node keeps tokens apart. A node that does not is a *crossing*,
// and puts a condition on which tokens are live. Nothing here assumes what a mask holds: the conditions are
// expressions in *early* values, which need no partial one, and each run evaluates them first.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/passes/padding/token_axes.hpp"
#include "compiler/passes/skip/expansion.hpp"

namespace ingot {

/// A token is live if `condition` holds for it at some values of the counters in these.
struct Need {
  Expr condition;
  Expr sample;
  Expr token;
};

/// An element of the logits whose maximum is taken over the keys, in Batch's counters. A key is dead if it
/// lies so far below the best that its exponential is 0.
struct Contest {
  Expr logit;
  bool has_queries = false;  ///< whether `Batch::token` runs over queries that may be dead themselves
  size_t origin = 0;
};

struct Crossing {
  enum class Kind : uint8_t {
    pick,     ///< reads a few tokens, such as the first
    masked,   ///< reduces terms that a mask makes independent of dead tokens, as pooling does
    contest,  ///< takes a maximum that dead tokens lose, as a softmax does
    faded,    ///< reduces terms that are constant for the losers of a contest, as attention's weights are 0
  };
  Kind kind = Kind::pick;
  RowAxis keys;                       ///< of a contest's input
  std::map<ValueId, Expr> stand_ins;  ///< if masked: each operand's element for dead tokens
};

/// What all entries of a value are along `keys`, where those are dead.
struct Fade {
  RowAxis keys;
  Expr value;  ///< a constant; -inf stands for any number whose exponential is 0
};

/// What stands in the way, worded to follow "as".
struct PaddingObstacle {
  std::string text;
  bool is_leak = true;  ///< whether padding may reach an output, and not just fail to pay for skipping
};

inline constexpr const char* no_mask_keeps_out = "combines the tokens, and no mask keeps the padded ones out";

struct TokenFlow {
  Batch batch;
  /// The nodes around the partial values that no control flow interrupts.
  size_t begin = 0;
  size_t end = 0;
  const Node* first_product = nullptr;  ///< null if no value is partial

  std::vector<const Node*> producers;  ///< of the values that those nodes define
  TokenTraces partial;
  std::vector<bool> is_late;  ///< not early
  std::vector<bool> is_data;  ///< depends on the elements of an input

  std::unordered_map<ValueId, Crossing> crossings;  ///< by their results
  std::unordered_map<ValueId, Fade> fades;
  /// For the result of a fade or a faded crossing: the operands whose dead keys only meet a factor of 0.
  std::unordered_map<ValueId, std::set<ValueId>> weightless;
  std::map<size_t, Expr> output_stand_ins;  ///< by position in Graph::outputs
  std::vector<Need> needs;
  std::vector<Contest> contests;
  std::optional<PaddingObstacle> obstacle;

  [[nodiscard]] bool is_early(Expr expr) const;
  [[nodiscard]] bool depends_on_data(Expr expr) const;
  /// The node of a value that `expr` reads, if `expr` is such a read and the node is a pointwise formula.
  [[nodiscard]] const Node* formula_behind(Expr expr) const;
  /// An early expression in terms of the inputs, as far as formulas lead. Broadcasts vanish in that.
  [[nodiscard]] Expr expanded(const Graph& graph, Expr expr) const;
};

/// The graph must outlive the result. Past an obstacle, it only notes which values are late.
TokenFlow follow_tokens(const Graph& graph, const Batch& batch);

}  // namespace ingot
