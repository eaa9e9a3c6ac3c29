// Tensors that are defined element by element, and where each is computed: by a kernel of its own, inside
// another's loop, or inlined into its readers.
#pragma once

#include <map>

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/nest/loop_nest.hpp"
#include "compiler/ir/nest/regions.hpp"

namespace ingot::nest {

/// The tensor that an `element` expression reads.
using FuncId = size_t;

/// The inside of a loop of another tensor.
struct Placement {
  FuncId parent = 0;
  size_t depth = 0;            ///< how many of the parent's loops enclose it
  std::optional<Scope> scope;  ///< where the elements are kept; `output` stands for global memory
  Origin origin = 0;
};

/// An output that another tensor's loops compute and store in passing: compute-at in reverse. Its axes follow
/// some of that tensor's counters, and the points where all the other counters are zero store it. So each
/// element is stored once, however the regions that the kernel reads overlap.
struct Consumer {
  FuncId func = 0;
  Expr element;  ///< at its own counters
  size_t depth = 0;
  std::vector<std::optional<size_t>> follows;  ///< for each axis; one that follows none gets its own loop
};

/// A tensor, as a function of its indices. An input has neither counters nor an element.
struct Func : Label {
  DType dtype = DType::float32;
  Shape shape;
  Exprs axes;    ///< a counter for each
  Expr element;  ///< at those counters, from earlier funcs
  bool is_output = false;
  /// Arranges a nest that has a loop for each counter, under its name. Without it the func gets no kernel.
  std::function<void(LoopNest&)> schedule;

  // The Pipeline fills in the rest.
  std::optional<Placement> placement;
  std::vector<Consumer> consumers;
  // The reduction that has loops, if there is one. The element is `finish`, with `total` standing for it.
  Exprs reduced;
  Op combiner = Op::add;
  Expr term;
  Expr total;
  Expr finish;

  /// It gets a kernel, with all that is placed in it.
  [[nodiscard]] bool is_root() const { return schedule && !placement; }
  [[nodiscard]] Exprs counters() const { return concatenated(axes, reduced); }
  [[nodiscard]] Exprs parts() const { return term.defined() ? Exprs{term, finish} : Exprs{finish}; }
  /// Its scheduled loops over `region`. If there are `least` extents, each counter runs so far, with a guard.
  [[nodiscard]] LoopNest nest_over(const Region& region, std::shared_ptr<NameSupply> names,
                                   const Shape& least = {}) const;
};

class Pipeline {
 public:
  /// Inlines the small funcs that are not `kept`, as all must be that have a schedule or will be placed.
  Pipeline(std::vector<Func> funcs, const std::set<FuncId>& kept);

  /// The loops of a func with a schedule. Their order is the same for any region.
  [[nodiscard]] const LoopNest& nest_of(FuncId id) const { return nests_.at(id); }
  /// Each round of the loop first computes the region of the func that it reads.
  void compute_at(FuncId id, const Placement& loop);
  /// Each round first copies that region, for all that are placed inside the loop so far.
  void stage_at(FuncId id, const Placement& loop);
  /// Refuses a placement that leaves a reader outside, and gives each kernel its consumers.
  void finish();

  const Func& operator[](FuncId id) const { return funcs_[id]; }
  [[nodiscard]] const std::vector<Func>& funcs() const { return funcs_; }
  /// Those that are needed, each after all that it reads; no inputs.
  [[nodiscard]] const std::vector<FuncId>& order() const { return order_; }
  /// The func itself, unless it is placed in another.
  [[nodiscard]] FuncId root_of(FuncId id) const;
  /// A new supply, which avoids all the names that the funcs use.
  [[nodiscard]] std::shared_ptr<NameSupply> names() const;

 private:
  void inline_all_but(const std::set<FuncId>& kept);
  [[nodiscard]] bool is_inside(FuncId id, const Placement& loop) const;
  [[nodiscard]] bool finishes_inside(FuncId id, const Placement& loop) const;
  void check_readers(FuncId id) const;
  void attach_consumers();

  std::vector<Func> funcs_;
  std::vector<FuncId> order_;
  std::map<FuncId, LoopNest> nests_;
};

/// The indices at which `exprs` read a func.
std::vector<Exprs> reads_of(FuncId id, const Exprs& exprs);
std::set<FuncId> funcs_in(const Exprs& exprs);

}  // namespace ingot::nest
