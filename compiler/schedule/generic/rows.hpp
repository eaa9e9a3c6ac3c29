// A stage with reductions, such as a softmax, one row at a time. It takes a pass along the row for each
// reduction that depends on the one before, and the row stays in cache between them.
#pragma once

#include "compiler/schedule/generic/walk.hpp"
#include "compiler/schedule/point.hpp"

namespace ingot {

class Rows {
 public:
  /// Where a value that is handed from stage to stage lies, by the point of the domain.
  struct Link {
    ValueId value = no_value;
    std::function<Expr(const Exprs&)> place;
  };

  /// With one lane the row's code is scalar, and the caller may vectorize across rows.
  Rows(Lowering& lowering, const Stage& stage, Walk along, int lanes);

  /// The code for the row through `point`.
  void emit(const Exprs& point, const Link& source, const Link& destination) const;

 private:
  struct Step {
    const Member* member = nullptr;
    bool is_along_row = false;  ///< rather than once for the row
    int pass = 0;
    std::optional<Buffer> kept;  ///< for a later pass
  };

  void emit_pass(int pass, const Exprs& row, Point& per_row, const Link& source,
                 const Link& destination) const;

  Lowering& lowering_;
  const Stage& stage_;
  Walk along_;
  int lanes_;
  std::vector<Step> steps_;
  int passes_ = 0;
};

/// A good vector width for reducing a row of `length` elements.
int lanes_along(const Target& target, Expr length);

}  // namespace ingot
