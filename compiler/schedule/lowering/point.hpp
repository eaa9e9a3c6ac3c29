// The members of a stage, at one point of its domain.
#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

inline constexpr ValueId no_value = -1;

/// Sends a value that is handed from stage to stage to a place in scratch memory.
struct Handover {
  ValueId value = no_value;
  Expr place;
};

class Point {
 public:
  Point(Lowering& lowering, const Stage& stage, const Exprs& indices, Lowering::Known known = {},
        Handover handover = {});

  [[nodiscard]] Exprs position(const Member& member) { return at_point_(member.position); }
  [[nodiscard]] const Lowering::Known& known() const { return known_; }

  /// For a point that several threads compute. Only one that stores fails a check.
  void store_only_if(Expr condition) { stores_ = condition; }

  /// Computes the member's element, and stores it if it is wanted in memory. Later members find it at hand.
  void compute(const Member& member);
  /// The same for an element that a template or a reduction has computed.
  void provide(const Member& member, Expr element);

 private:
  Lowering& lowering_;
  Rewriter at_point_;
  Lowering::Known known_;
  Handover handover_;
  Expr stores_ = true;
};

/// All that follows the root of a stage, given the root's element.
void emit_epilogue(Lowering& lowering, const Stage& stage, const Exprs& indices, Expr root,
                   Handover handover = {});

/// Asks the caches for the elements of activations that the epilogue will read and write at this point.
void prefetch_epilogue(Lowering& lowering, const Stage& stage, const Exprs& indices);

}  // namespace ingot
