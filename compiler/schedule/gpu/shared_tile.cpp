#include "compiler/schedule/gpu/shared_tile.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/support/lab.hpp"

namespace ingot::gpu {
namespace {

int lanes_in_16_bytes(DType dtype) { return static_cast<int>(16 / size_of(dtype)); }

/// Of the vectors in which `factor` is read.
int loaded_lanes(const Factor& factor, const SharedTile& tile) {
  const int widest = lanes_in_16_bytes(tile.dtype);
  return factor.runs_along_depth() ? lanes_dividing(factor.depth.back(), widest)
                                   : lanes_dividing(tile.lines, lanes_dividing(factor.lines.back(), widest));
}

/// Of the copies that would fill the tile, or 0 if none can. One that transposes takes a word at a time.
int copied_lanes(const Factor& factor, const SharedTile& tile) {
  int lanes = factor.runs_along_depth() == tile.runs_along_depth ? loaded_lanes(factor, tile) : 1;
  while (lanes > 0 && !factor.is_stored_as(tile.dtype, lanes)) lanes /= 2;
  return lanes * size_of(tile.dtype) >= 4 ? lanes : 0;
}

SharedTile tile_of(const Gpu& gpu, const Factor& factor, SharedTile tile) {
  if (!is_float(tile.dtype)) tile.dtype = factor.dtype();
  if (tile.dtype == DType::float16) tile.runs_along_depth = factor.runs_along_depth();  // ldmatrix transposes
  tile.is_copied = gpu.has_async_copies() && copied_lanes(factor, tile) > 0 && lab("ASYNC", 1);
  // What passes through registers is rounded there, once for all warps.
  tile.is_tf32 = tile.unit.is_tf32() && (factor.is_tf32 || !tile.is_copied);
  return tile;
}

}  // namespace

SharedTile SharedTile::allocated(Code& code, std::string_view hint) const {
  SharedTile tile = *this;
  tile.buffer = code.buffer(hint, dtype, elements(), Scope::shared);
  return tile;
}

SharedTile SharedTile::moved(Expr distance) const {
  SharedTile tile = *this;
  tile.start = start + distance;
  return tile;
}

// Tensor cores read the same 16 bytes of eight runs at once. Each run has its pieces in an order of its own,
// so that those eight lie in different banks.
Expr SharedTile::offset(Expr line, Expr k) const {
  const auto [run, within] = runs_along_depth ? std::pair(line, k) : std::pair(k, line);
  const Expr run_start = start + run * unit.stride(run_length());
  const int64_t piece = lanes_in_16_bytes(dtype);
  const int64_t orders = unit.is_on_tensor_cores() ? std::gcd(run_length() / piece, 8) : 1;
  if (orders == 1) return run_start + within;
  const Expr swizzled = (within / piece % orders) ^ (run % 8 / (8 / orders));
  return run_start + (within / (piece * orders) * orders + swizzled) * piece + within % piece;
}

SharedTile left_tile(const Gpu& gpu, Unit unit, const Factor& factor, int64_t lines, int64_t depth) {
  return tile_of(gpu, factor, {unit, lines, depth});
}

SharedTile right_tile(const Gpu& gpu, Unit unit, const Factor& factor, int64_t lines, int64_t depth) {
  return tile_of(gpu, factor, {unit, lines, depth, unit.takes_right_along_depth()});
}

TileLoader::TileLoader(Code& code, Expr thread, const Factor& factor, SharedTile tile, Expr matrix,
                       Expr first_line)
    : code_(code),
      factor_(factor),
      tile_(std::move(tile)),
      matrix_(matrix),
      is_along_depth_(factor.runs_along_depth()),
      lanes_(tile_.is_copied ? copied_lanes(factor, tile_) : loaded_lanes(factor, tile_)) {
  const int64_t threads = *thread[0].as_integer();
  const int line_lanes = is_along_depth_ ? 1 : lanes_;
  const Expr lines = element_count(factor.lines);
  for (int64_t first = 0; first < tile_.lines * tile_.depth / lanes_; first += threads) {
    Share share = share_of(first + thread);
    share.has_line = share.is_in_tile && first_line + share.line < lines;
    const auto same = std::ranges::find(shares_, share.line, &Share::line);
    const Expr vector = min((first_line + share.line) / line_lanes, lines / line_lanes - 1);
    share.line_indices =
        same != shares_.end() ? same->line_indices : vector_start(code_, vector, factor.lines, line_lanes);
    shares_.push_back(std::move(share));
  }
}

TileLoader::Share TileLoader::share_of(Expr number) const {
  const auto [length, count] =
      is_along_depth_ ? std::pair(tile_.depth, tile_.lines) : std::pair(tile_.lines, tile_.depth);
  // Neighbouring threads take a whole run. Where they transpose it, they take one sector of the cache, so
  // that their stores meet in few banks.
  const int64_t together =
      (is_along_depth_ == tile_.runs_along_depth ? length : std::gcd(length, 32 / size_of(tile_.dtype))) /
      lanes_;
  const int64_t pieces = length / lanes_ / together;
  const Expr run = pieces == 1 ? number / together : number / together % count;
  const Expr within =
      ((pieces == 1 ? 0 : number / (together * count)) * together + number % together) * lanes_;
  return {number < length * count / lanes_, is_along_depth_ ? run : within, is_along_depth_ ? within : run};
}

/// They may lie past the end, where they are masked.
Exprs TileLoader::depth_indices(Expr step, Expr k) const {
  // Where a tile lies within one tap of a window, all threads share the divisions.
  const int64_t granule = factor_.depth.back() % tile_.depth == 0 ? tile_.depth
                          : is_along_depth_                       ? lanes_
                                                                  : 1;
  Shape shape = factor_.depth;
  shape.back() = shape.back() / granule;
  Exprs indices = unflatten(granule == tile_.depth ? step : (step * tile_.depth + k) / granule, shape);
  indices.back() = indices.back() * granule + (granule == tile_.depth ? k : 0);
  return indices;
}

TileLoader::Element TileLoader::element_of(const Share& share, Expr step) const {
  const Expr depth = element_count(factor_.depth);
  const Expr has_k =
      depth % tile_.depth == 0 ? step < depth / tile_.depth : step * tile_.depth + share.k < depth;
  Expr is_inside = share.has_line && has_k;
  if (!is_inside.is(Op::constant)) is_inside = code_.let("inside", is_inside);
  const Exprs k = depth_indices(step, share.k);
  const Expr lane = lanes_ == 1 ? 0 : counter(code_.fresh_name("lane"), lanes_);
  const Expr element = is_along_depth_ ? factor_.element(matrix_, share.line_indices, moved_on(k, lane))
                                       : factor_.element(matrix_, moved_on(share.line_indices, lane), k);
  return {lane, is_inside, predicated(element, is_inside)};
}

TileLoader::Element TileLoader::in_registers(Element element) const {
  element.value = Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
    if (!part.is(Op::load))
      return part->contains(Op::load) && !part.is(Op::counter) ? std::nullopt : std::optional(part);
    if (lanes_ == 1 || !depends_on(part, element.lane)) return code_.let("fetched", part);
    const Buffer fetched = code_.buffer("fetched", part.dtype(), lanes_, Scope::local);
    code_.vector_loop("lane", lanes_, lanes_,
                      [&](Expr i) { code_.store(fetched[i], substitute(part, element.lane, i)); });
    return fetched[element.lane];
  })(element.value);
  return element;
}

Code::Body TileLoader::storing(const Share& share, const Element& element, Expr distance) const {
  Expr value = cast(tile_.dtype, element.value);
  if (!value.is(Op::load)) value = select(element.is_inside, value, 0);  // a masked load gives zero by itself
  if (tile_.is_tf32 && !factor_.is_tf32) value = rounded_to_tf32(value);
  value = bitcast(tile_.buffer.dtype, value);

  const Expr lane = element.lane;
  const SharedTile tile = tile_.moved(distance);
  const Expr offset = is_along_depth_ == tile.runs_along_depth ? tile.offset(share.line, share.k) + lane
                      : is_along_depth_                        ? tile.offset(share.line, share.k + lane)
                                                               : tile.offset(share.line + lane, share.k);
  return [=, &code = code_, lanes = lanes_] {
    code.branch(share.is_in_tile, [&] {
      code.vector_loop("lane", lanes, lanes, [&](Expr i) {
        const auto at_lane = [&](Expr expr) { return lanes == 1 ? expr : substitute(expr, lane, i); };
        code.store(tile.buffer[at_lane(offset)], at_lane(value));
      });
    });
  };
}

Code::Body TileLoader::fetch(Expr step, Expr distance) const {
  std::vector<Code::Body> stores;
  if (tile_.is_copied) {
    code_.async([&] {
      for (const Share& share : shares_) storing(share, element_of(share, step), distance)();
    });
  } else {
    for (const Share& share : shares_)
      stores.push_back(storing(share, in_registers(element_of(share, step)), distance));
  }
  return [stores] {
    for (const Code::Body& store : stores) store();
  };
}

}  // namespace ingot::gpu
