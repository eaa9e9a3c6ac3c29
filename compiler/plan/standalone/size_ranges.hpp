// What the registers of a plan may hold, as formulas of the inputs' sizes and the number of threads.
#pragma once

#include <functional>
#include <ingot/plan.hpp>
#include <vector>

#include "compiler/ir/expr/ranges.hpp"

namespace ingot {

/// An end of a range is undefined where only the data sets a limit.
class SizeRanges {
 public:
  /// Follows the shape steps.
  explicit SizeRanges(const runtime::EntryPlan& plan);

  [[nodiscard]] Range operator[](runtime::Size size) const { return ranges_[size]; }

  /// Follows `steps` in order, and calls `visit` at each with the ranges as they are there.
  void follow(const runtime::Steps& steps, const std::function<void(const runtime::Step&)>& visit);

 private:
  void set(runtime::Size size, Range range);
  void follow(const runtime::SizeStep& step);

  std::vector<Range> ranges_;
  std::vector<bool> is_set_;
};

}  // namespace ingot
