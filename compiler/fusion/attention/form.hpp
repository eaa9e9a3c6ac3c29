// What is left to say of a chain of attention once its row stage is known to be a softmax: a logit, and the
// keys that a block of queries can see. The kernels of all devices start from this.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/fusion/attention/mask.hpp"
#include "compiler/fusion/fusion.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// A summary of a mask in square tiles, which a kernel of its own writes once for all heads and layers that
/// share the mask. Its rows are the rows of tiles of each plane.
struct Visibility {
  static constexpr int64_t side = 16;
  /// All biases of a hidden tile are at most `hiding_bias`.
  enum class Tile : uint8_t { hidden, mixed, clear };

  /// For each axis of the heads: how many masks there are along it, and how many neighbours share one.
  Shape planes;
  std::vector<int64_t> repeats;
  ValueId tiles = 0;     ///< [rows, tiles of keys]
  ValueId spans = 0;     ///< [rows, 2]: the first tile that is not hidden, and the one after the last
  ValueId ceilings = 0;  ///< [rows]: the highest bias in the hidden tiles
};

/// A few queries are too little work to share out among threads, so their keys are cut into parts.
struct KeyParts {
  static constexpr int64_t most = 64;

  Expr count = 1;
  /// If there may be several: [heads, queries, parts, width + 2], each with its sums of values, its highest
  /// logit and its total of weights.
  std::optional<ValueId> results;
};

/// Its formulas are written in `score` and the `axis_counters` of `domain`, and read elements of the graph's
/// values.
struct AttentionForm {
  /// Up to here, reading the keys again for each query is cheaper than filling vectors with queries.
  static constexpr int64_t few_queries = 6;
  /// Up to here, a GPU reads the keys of a few queries sooner than it could merge parts or wait for a mask.
  static constexpr int64_t few_keys = 256;

  Shape domain;  ///< [heads..., queries, keys]
  Expr score;    ///< a variable, for the product of a query and a key
  Expr logit;
  std::optional<Expr> sink;  ///< one more logit for each head, whose weight goes to no value
  bool zeroes_nan = false;   ///< whether a row whose weights are NaN gives zeros
  std::optional<Mask> mask;  ///< if it may hide keys
  /// Values that fusion would have stored, but whose definitions the formulas hold.
  std::vector<ValueId> looked_through;

  // See plan_attention.
  std::optional<Visibility> visibility;
  KeyParts parts;

  [[nodiscard]] Shape heads() const { return part_of(domain, 0, domain.size() - 2); }
  [[nodiscard]] Expr queries() const { return domain[domain.size() - 2]; }
  [[nodiscard]] Expr keys() const { return domain.back(); }
  [[nodiscard]] Expr key_tiles() const { return ceil_div(keys(), Visibility::side); }
  /// Whether a few queries attend to other tokens than their own.
  [[nodiscard]] Expr is_decoding() const { return keys() == queries() ? false : queries() <= few_queries; }
};

/// What the forms of one graph are derived from.
class AttentionForms {
 public:
  AttentionForms(const Graph& graph, const Fusion& fusion);

  /// Works the stages out as a formula, so that it does not matter how an exporter spells them. Roundings to
  /// 16 bits after the logit are left out. Gives nothing if they are no softmax between products of floats.
  [[nodiscard]] std::optional<AttentionForm> of(const Group& chain) const;

  /// A value keeps its meaning from one step of control flow, or one assignment, to the next.
  [[nodiscard]] size_t epoch_of(ValueId value) const { return values_[value].epoch; }

 private:
  class Derivation;

  struct Facts {
    bool is_member = false;
    bool is_activation = false;  ///< whether it holds floats that come from a product
    size_t epoch = 0;
  };

  const Graph& graph_;
  const Fusion& fusion_;
  std::vector<Facts> values_;
};

/// Gives the chained attentions the groups that work for them: one before, for the visibility, and one after,
/// to merge the parts. Masks that only forms read are no longer stored.
void plan_attention(Graph& graph, Fusion& fusion, const std::optional<Gpu>& gpu);

}  // namespace ingot
