// The search for the cheapest precisions that keep a model within its budget.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace ingot::calibrate {

struct Rung {
  double cost = 0;
  double harm = 0;  ///< its share of the outputs' squared error, as far as such shares add up
};

/// A layer's precisions, from the cheapest up. The last does no harm.
using Ladder = std::vector<Rung>;
/// A rung for each layer.
using Picks = std::vector<size_t>;

/// Cheap picks whose harms add up to at most `allowed`.
Picks cheapest_within(const std::vector<Ladder>& ladders, double allowed);

/// Closes in on the cheapest picks that are within the budget, by having a few measured. `measure` gives
/// their error as a multiple of the budget, which for the lowest rungs is `lowest_error`. If none is within
/// it, the last to be measured are the highest.
void search_budget(const std::vector<Ladder>& ladders, double lowest_error,
                   const std::function<double(const Picks&)>& measure);

}  // namespace ingot::calibrate
