// Where each of an operator's tensors is computed.
#pragma once

#include "compiler/frontends/kernel_file/schedule/nest.hpp"

namespace ingot::directives {

/// The inside of a loop of another tensor, the host.
struct Placement {
  TensorId host = 0;
  size_t depth = 0;  ///< how many of the host's loops enclose it
  std::optional<Scope> scope;
  Token directive;
};

/// An output that is stored in passing by another tensor's loops. Its axes follow some of the host's
/// counters, and the host's points where all the other counters are zero store it. So each element is stored
/// once, however the regions that the host reads overlap.
struct Rider {
  TensorId tensor = 0;
  Expr element;  ///< at the tensor's counters
  size_t depth = 0;
  std::vector<std::optional<size_t>> follows;  ///< for each axis; one that follows none gets its own loop
};

/// An input, a line, or the copy that a `stage` directive makes.
struct Stage {
  TensorLine line;      ///< an input has no element
  Schedule directives;  ///< that name its loops
  std::optional<Placement> placement;
  std::vector<Rider> riders;
  Expr element;  ///< the line's, with small lines inlined

  // The reduction that has loops, if there is one. The element is `finish`, with `total` standing for it.
  Exprs reduced;
  Op combiner = Op::add;
  Expr term;
  Expr total;
  Expr finish;

  /// It gets a kernel, with all that is placed in it.
  [[nodiscard]] bool is_root() const { return !directives.empty() && !placement; }
  [[nodiscard]] Exprs counters() const { return concatenated(line.counters, reduced); }
  [[nodiscard]] Exprs parts() const { return term.defined() ? Exprs{term, finish} : Exprs{finish}; }
};

struct Stages {
  std::vector<Stage> all;       ///< by TensorId
  std::vector<TensorId> order;  ///< those that are needed, each after all that it reads; no inputs

  const Stage& operator[](TensorId id) const { return all[id]; }
  /// The tensor itself, unless it is placed in another.
  [[nodiscard]] TensorId root_of(TensorId id) const;
};

/// Inlines the small lines that no directive names, and places the others. Refuses a placement that leaves
/// a reader outside.
Stages staged(const TensorLines& lines, const Signature& signature, const Schedule& schedule);

/// The indices at which `exprs` read a tensor.
std::vector<Exprs> reads_of(TensorId tensor, const Exprs& exprs);
std::set<TensorId> tensors_in(const Exprs& exprs);

}  // namespace ingot::directives
