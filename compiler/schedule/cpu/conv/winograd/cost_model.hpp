// The cost model for Winograd's method, with a micro-kernel for floats or for int16.
#pragma once

#include "compiler/schedule/cpu/conv/winograd/tiling.hpp"
#include "compiler/schedule/cpu/matmul/product.hpp"

namespace ingot {

struct WinogradProblem {
  const MicroKernel* kernel = nullptr;
  Expr images;
  int64_t channels = 1;  ///< of a group, as are the filters
  int64_t filters = 1;
  int64_t weight_bytes = 4;  ///< of each, as the model has them
  int64_t layers_after = 0;  ///< the products on the longest path from its result
  int64_t groups = 1;
};

struct WinogradPlan {
  Tiling tiling;
  /// Whether the library holds the transformed filters. If not, each task transforms the plain ones.
  bool packs_filters = false;
};

struct WinogradBlocking {
  Tile tile;
  int64_t tiles = 1;  ///< of a task; they are the rows of its products
  /// Panels of filters that take turns at some of the inputs, while those are in cache.
  int64_t joint_panels = 1;
  int64_t chunk = 0;  ///< the channels whose filters are transformed at a time, unless they are packed
  bool gathers_parts = false;  ///< whether a vector of the inputs spans several parts, for lack of channels
};

/// The target as the plan's tiles see it.
Target target_for(const Target& target, const WinogradProblem& problem, const WinogradPlan& plan);

/// The rows that the tile of the products should suit.
int64_t usual_rows(const WinogradProblem& problem, const WinogradPlan& plan);

/// So many tiles in even blocks, none larger than the blocking's.
Expr tiles_per_task(const WinogradProblem& problem, Expr tiles, const WinogradBlocking& blocking);

WinogradBlocking choose_winograd_blocking(const Target& target, const WinogradProblem& problem,
                                          const WinogradPlan& plan, Tile tile);

/// For each channel and filter.
int64_t products_per_tile(const WinogradPlan& plan);

/// Whether the axis is free, and so dilated that its sub-images may be smaller than any tile.
bool may_be_mostly_padding(const WindowAxis& axis);

/// Of one core, for all filters of a group. They include a price for the plan's rounding errors, and for what
/// it adds to the library.
double winograd_cycles_per_output(const Target& target, const WinogradProblem& problem,
                                  const WinogradPlan& plan);

}  // namespace ingot
