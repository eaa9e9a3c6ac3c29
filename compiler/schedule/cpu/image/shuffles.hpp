// Where a short line is read at constant places, each vector of taps is a shuffle of a few that lie in a row.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/schedule/cpu/image/separable.hpp"

namespace ingot {

/// What one vector of results reads.
struct Shuffle {
  static constexpr int most_vectors = 4;

  int64_t first = 0;           ///< the lowest place
  int width = 0;               ///< of each of the two loads from there on
  std::vector<Exprs> numbers;  ///< for each tap, the lanes that it picks from those
};

/// One for each vector along the axis. None if the places are not known or lie far apart, or if the
/// stage's code would be too long, since each vector has its own.
std::vector<Shuffle> shuffles_of(const Graph& graph, const Stage& stage, const Separable& filter, int lanes);

}  // namespace ingot
