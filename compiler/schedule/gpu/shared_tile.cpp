#include "compiler/schedule/gpu/shared_tile.hpp"

#include <algorithm>
#include <numeric>

#include "compiler/schedule/gpu/grid.hpp"

namespace ingot::gpu {
namespace {

/// The vector that starts at element `first` of `shape`, or the last one if that is past the end.
Exprs clamped_start(Code& code, Expr first, const Shape& shape, int lanes) {
  return vector_start(code, min(first / lanes, element_count(shape) / lanes - 1), shape, lanes);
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

TileLoader::TileLoader(Code& code, Expr thread, const Factor& factor, SharedTile tile, Expr matrix,
                       Expr first_line)
    : code_(code),
      factor_(factor),
      tile_(std::move(tile)),
      matrix_(matrix),
      is_along_depth_(factor.runs_along_depth()) {
  const auto widest = static_cast<int>(16 / size_of(tile_.dtype));
  lanes_ = is_along_depth_
               ? lanes_dividing(factor.depth.back(), widest)
               : lanes_dividing(tile_.lines, lanes_dividing(factor.lines.back(), std::min(widest, 8)));
  const int64_t threads = *thread[0].as_integer();
  for (int64_t first = 0; first < tile_.lines * tile_.depth / lanes_; first += threads) {
    Share& share = shares_.emplace_back(share_of(first + thread));
    share.has_line = share.is_in_tile && first_line + share.line < element_count(factor.lines);
    share.line_indices =
        clamped_start(code, first_line + share.line, factor.lines, is_along_depth_ ? 1 : lanes_);
  }
}

TileLoader::Share TileLoader::share_of(Expr number) const {
  const Expr is_in_tile = number < tile_.lines * tile_.depth / lanes_;
  if (is_along_depth_)
    return {is_in_tile, number / (tile_.depth / lanes_), number % (tile_.depth / lanes_) * lanes_};
  // Eight lines side by side fill a sector of the cache, and their stores meet in no bank.
  const int64_t run = std::gcd(tile_.lines, 8) / lanes_;
  return {is_in_tile, (number / (run * tile_.depth) * run + number % run) * lanes_,
          number / run % tile_.depth};
}

TileLoader::Element TileLoader::element_of(const Share& share, Expr first_k) const {
  const Exprs k = clamped_start(code_, first_k + share.k, factor_.depth, is_along_depth_ ? lanes_ : 1);
  const Expr is_inside =
      code_.let("inside", share.has_line && first_k + share.k < element_count(factor_.depth));
  const Expr lane = counter(code_.fresh_name("lane"), lanes_);
  const Expr element = is_along_depth_ ? factor_.element(matrix_, share.line_indices, moved_on(k, lane))
                                       : factor_.element(matrix_, moved_on(share.line_indices, lane), k);
  return {lane, is_inside, predicated(element, is_inside)};
}

Code::Body TileLoader::storing(const Share& share, const Element& element, Expr distance) const {
  // A load that is masked gives zero by itself.
  const Expr narrow = cast(tile_.dtype, element.value);
  const Expr padded =
      bitcast(tile_.buffer.dtype, narrow.is(Op::load) ? narrow : select(element.is_inside, narrow, 0));
  const Expr lane = element.lane;
  const SharedTile tile = tile_.moved(distance);
  const Expr place = is_along_depth_ ? tile(share.line, share.k + lane) : tile(share.line + lane, share.k);
  return [=, &code = code_, lanes = lanes_] {
    code.branch(share.is_in_tile, [&] {
      code.vector_loop("lane", lanes, lanes,
                       [&](Expr i) { code.store(substitute(place, lane, i), substitute(padded, lane, i)); });
    });
  };
}

Code::Body TileLoader::fetch(Expr first_k, Expr distance) const {
  std::vector<Code::Body> stores;
  for (const Share& share : shares_) {
    Element element = element_of(share, first_k);
    element.value = with_loads_done(code_, element.value, element.lane, lanes_);
    stores.push_back(storing(share, element, distance));
  }
  return [stores] {
    for (const Code::Body& store : stores) store();
  };
}

void TileLoader::copy(Expr first_k, Expr distance) const {
  for (const Share& share : shares_) storing(share, element_of(share, first_k), distance)();
}

}  // namespace ingot::gpu
