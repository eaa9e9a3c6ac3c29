#include "compiler/codegen/cpu/short_strides.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <set>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/shuffles.hpp"

namespace ingot {
namespace {

/// It stays a vector if it depends on one that was loaded or named.
Expr lane_of(Expr vector, int lane) {
  return Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
    if (part.is(Op::ramp)) return part[0] + lane * part[1];
    if (part.is(Op::splat)) return part[0];
    return part->lanes > 1 && is_arithmetic(part->op) ? std::nullopt : std::optional(part);
  })(vector);
}

/// The stretch of memory that an access lies in, as pieces of one width. The last may overlap the one before.
struct Stretch {
  Expr start;
  int64_t length = 0;
  int width = 0;
  std::vector<int64_t> distances;  ///< of each lane from the start; -1 if it is always masked
  Expr common_mask;                ///< of the other lanes, if they have one

  [[nodiscard]] int64_t pieces() const { return (length + width - 1) / width; }
  [[nodiscard]] int64_t first_of(int64_t piece) const { return std::min(piece * width, length - width); }
  [[nodiscard]] bool has_repeats() const {
    return std::ranges::any_of(distances,
                               [&](int64_t d) { return d >= 0 && std::ranges::count(distances, d) > 1; });
  }

  /// For each element of a piece, the lane of `vector` that lies there, or else one of `other`.
  [[nodiscard]] Expr spread(Expr vector, Expr other, int64_t piece) const {
    const int lanes = static_cast<int>(distances.size());
    Exprs numbers;
    for (int i = 0; i < width; ++i)
      numbers.emplace_back(std::ranges::find(distances, first_of(piece) + i) - distances.begin());
    return pick(splat(vector, lanes), splat(other, lanes), numbers);
  }

  [[nodiscard]] Expr piece_of(Expr place, int64_t piece, bool masks_gaps) const {
    return load(place->name, place.dtype(), ramp(start + first_of(piece), 1, width),
                masks_gaps ? spread(place[1], false, piece) : common_mask);
  }
};

std::optional<Stretch> stretch_of(Expr place) {
  const Expr offset = place[0];
  if (offset->lanes == 1 || (offset.is(Op::ramp) && offset[1] == 1) || place.dtype() == DType::index ||
      offset->contains(Op::check) || place[1]->contains(Op::check))
    return std::nullopt;
  const Expr origin = lane_of(offset, 0);
  std::vector<std::optional<int64_t>> found(place->lanes);
  std::set<int64_t> touched;
  Exprs masks;
  for (int lane = 0; lane < place->lanes; ++lane) {
    const Expr mask = lane_of(place[1], lane);
    if (mask == false) continue;
    found[lane] = (lane_of(offset, lane) - origin).as_integer();
    if (!found[lane]) return std::nullopt;
    touched.insert(*found[lane]);
    masks.push_back(mask);
  }
  if (touched.size() < 2) return std::nullopt;

  const int64_t low = *touched.begin();
  Stretch stretch{origin + low, *touched.rbegin() - low + 1};
  stretch.width = static_cast<int>(
      std::min(std::bit_floor<uint64_t>(stretch.length), std::bit_ceil<uint64_t>(place->lanes)));
  constexpr int most_pieces = 8;
  if (stretch.pieces() > std::clamp(place->lanes / 2, 2, most_pieces)) return std::nullopt;
  for (const auto distance : found) stretch.distances.push_back(distance ? *distance - low : -1);
  if (masks[0]->lanes == 1 && std::ranges::count(masks, masks[0]) == std::ssize(masks))
    stretch.common_mask = masks[0];
  return stretch;
}

bool has_cheap_masks(const Target& target) { return target.has("avx512bw"); }

Expr shuffled_load(Expr place, const Target& target) {
  const auto stretch = stretch_of(place);
  if (!stretch) return place;
  const bool masks_gaps = !stretch->common_mask.defined();
  const bool can_mask = has_cheap_masks(target) || (target.has("avx") && size_of(place.dtype()) >= 4);
  if (masks_gaps && (!can_mask || stretch->has_repeats())) return place;

  Exprs pieces;
  for (int64_t piece = 0; piece < stretch->pieces(); ++piece)
    pieces.push_back(stretch->piece_of(place, piece, masks_gaps));
  pieces.push_back(splat(cast(place.dtype(), 0), stretch->width));
  std::vector<int64_t> numbers;
  for (const int64_t distance : stretch->distances) {
    const int64_t piece = distance < 0 ? stretch->pieces() : distance / stretch->width;
    numbers.push_back(piece * stretch->width + (distance < 0 ? 0 : distance - stretch->first_of(piece)));
  }
  return picked(pieces, numbers);
}

void add_store(const Stmt& store, const Target& target, Block& out) {
  const Expr place = store.target;
  const auto stretch = stretch_of(place);
  if (!stretch || stretch->has_repeats() || place[0]->contains(Op::load) || place[1]->contains(Op::load))
    return out.push_back(store);
  const bool masks_gaps = !stretch->common_mask.defined() || stretch->length != place->lanes ||
                          std::ranges::count(stretch->distances, -1) > 0;
  if (masks_gaps && !has_cheap_masks(target)) return out.push_back(store);
  const Expr value = variable("spread.value", place.dtype(), place->lanes);
  out.push_back({Stmt::Kind::let, value, store.value});
  for (int64_t piece = 0; piece < stretch->pieces(); ++piece) {
    out.push_back({Stmt::Kind::store, stretch->piece_of(place, piece, masks_gaps),
                   stretch->spread(value, value, piece)});
  }
}

Block shuffled(const Block& block, const Target& target, Rewriter& loads) {
  Block result;
  for (const Stmt& old : block) {
    const Stmt stmt{old.kind,
                    old.target,
                    old.value.defined() ? loads(old.value) : old.value,
                    shuffled(old.body, target, loads),
                    shuffled(old.otherwise, target, loads),
                    old.position};
    stmt.kind == Stmt::Kind::store ? add_store(stmt, target, result) : result.push_back(stmt);
  }
  return result;
}

}  // namespace

Block with_short_strides_shuffled(const Block& block, const Target& target) {
  Rewriter loads([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
    if (!part->contains(Op::load) || part.is(Op::counter)) return part;
    if (!part.is(Op::load)) return std::nullopt;
    const Expr place = rebuild(part, rewrite(part->operands));
    return place.is(Op::load) ? shuffled_load(place, target) : place;
  });
  return shuffled(block, target, loads);
}

}  // namespace ingot
