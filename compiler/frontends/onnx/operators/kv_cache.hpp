// GroupQueryAttention's cache of keys or values, which each sample fills to its own length.
#pragma once

#include <optional>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// Where a step's new tokens lie. The tensors are int64, with an entry for each sample.
struct Placement {
  Expr total;     ///< no sample is longer
  Expr capacity;  ///< of the cache after the step
  Value starts;   ///< how many tokens came before the new ones
  Value ends;     ///< the same with the new ones, but without their padding
  /// If there is one, the cache holds only the latest tokens, and at least so many of them.
  std::optional<int64_t> window;

  [[nodiscard]] Expr start(Expr sample) const { return cast(DType::index, starts(sample)); }
  [[nodiscard]] Expr end(Expr sample) const { return cast(DType::index, ends(sample)); }
  /// How many of a sample's first `length` tokens have left the cache by then.
  [[nodiscard]] Expr evicted(Expr length) const;
};

struct ExtendedCache {
  /// What the step's queries can see. Its first row is the first that was not evicted before the step.
  Value visible;
  Value present;
};

/// `past` and `entries` are [batch, heads, tokens, width]. Zeros follow the new entries.
ExtendedCache extended(Value past, Value entries, const Placement& placement);

}  // namespace ingot
