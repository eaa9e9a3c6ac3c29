#include "compiler/schedule/gpu/fragments.hpp"

namespace ingot::gpu {
namespace {

/// A fragment is four matrices of 8 lines by 16 bytes. The instruction wants them in its registers with the
/// lines first for the left operand, and with the depth first for the right.
Fragment load_fragment(Code& code, const SharedTile& tile, Expr lane, Expr line, Expr k,
                       bool has_lines_first) {
  const Expr matrix = lane / 8;
  const int64_t piece = tile.unit.depth / 2;
  line = line + (has_lines_first ? matrix % 2 : matrix / 2) * 8;
  k = k + (has_lines_first ? matrix / 2 : matrix % 2) * piece;
  Expr& run = tile.runs_along_depth ? line : k;
  run = run + lane % 8;
  const Expr words = code.let(
      "fragment",
      regroup(DType::uint32, ldmatrix(tile(line, k, static_cast<int>(piece)), !tile.runs_along_depth)));
  const auto half = [&](int first, int second) {
    return regroup(tile.is_tf32 ? DType::uint32 : tile.dtype, pick(words, words, {first, second}));
  };
  return has_lines_first ? Fragment{half(0, 2), half(1, 3)} : Fragment{half(0, 1), half(2, 3)};
}

}  // namespace

Fragment left_fragment(Code& code, const SharedTile& tile, Expr lane, Expr first_line, Expr first_k) {
  return load_fragment(code, tile, lane, first_line, first_k, true);
}

Fragment right_fragment(Code& code, const SharedTile& tile, Expr lane, Expr first_line, Expr first_k) {
  return load_fragment(code, tile, lane, first_line, first_k, false);
}

void multiply(Code& code, const Fragment& left, const Fragment& right, const Buffer& sums, int64_t first) {
  for (const Expr columns : right) {
    const Expr four = sums[ramp(first, 1, 4)];
    code.store(four, mma(left[0], left[1], columns, four));
    first += 4;
  }
}

}  // namespace ingot::gpu
