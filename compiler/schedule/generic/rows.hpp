// A stage with reductions, such as a softmax, one row at a time. It takes a pass along the row for each
// reduction that depends on the one before, and the row stays in cache between them.
#pragma once

#include "compiler/schedule/generic/walk.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {

/// How lanes and threads share out the elements of a row.
struct RowLoop {
  /// Gets the indices of the walk along the row, and where the element lies in a buffer from `keep`.
  using Visit = std::function<void(const Exprs& indices, Expr slot)>;

  int lanes = 1;
  Expr terms;  ///< that each lane of each thread takes
  /// If `after_block` is set, it runs after every `terms_per_block` of those or fewer.
  std::function<void(const Visit&, const Code::Body& after_block)> for_each;
  /// The row's total, from what this thread's lanes have gathered.
  std::function<Expr(Op combiner, Expr partial)> combine;
  /// Room for this thread's elements from one pass to the next. Empty if they are to be computed again.
  std::function<Buffer(DType)> keep;
  Expr stores_results =
      true;  ///< whether this thread is the one that stores what there is one of for each row
};

/// With one lane the row's code is scalar, and the caller may vectorize across rows.
RowLoop one_thread_loop(Code& code, const Shape& extents, int lanes);

class Rows {
 public:
  /// Where a value that is handed from stage to stage lies, by the point of the domain.
  struct Link {
    ValueId value = no_value;
    std::function<Expr(const Exprs&)> place;
  };

  Rows(Lowering& lowering, const Stage& stage, Walk along, RowLoop loop);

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
  RowLoop loop_;
  std::vector<Step> steps_;
  int passes_ = 0;
};

/// A good vector width for reducing a row of `length` elements.
int lanes_along(Lowering& lowering, Expr length);

}  // namespace ingot
