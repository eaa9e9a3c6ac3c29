#include "compiler/schedule/cpu/matmul/sparse_rows.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

namespace ingot {
namespace {

constexpr int64_t block_depth = 64;
constexpr int64_t fewest_vectors = 8;  // of a row's sums, to keep the multipliers busy
constexpr int byte_bits = 8;
constexpr int64_t entry_bytes = 16;

/// For each byte: the numbers of its set bits, and from byte 8 on how many they are.
PackedWeights set_bits() {
  constexpr unsigned entries = 256;
  return {"set bits", entries * entry_bytes, [](const ByteSink& sink) {
            std::vector<uint8_t> table(entries * entry_bytes);
            for (unsigned byte = 0; byte < entries; ++byte) {
              uint8_t* entry = &table[byte * entry_bytes];
              for (unsigned rest = byte; rest != 0; rest &= rest - 1)
                entry[entry[byte_bits]++] = static_cast<uint8_t>(std::countr_zero(rest));
            }
            sink(std::as_bytes(std::span(table)));
          }};
}

/// Up to which share of nonzeros the lists are faster than tiles.
double highest_density(int64_t columns) {
  // As shares of the tiles' time.
  constexpr double all_steps = 1.3;
  constexpr double blocks = 0.12;
  const double listing = 18 / static_cast<double>(columns);
  return (1 - blocks - listing) / all_steps;
}

/// Whether `value` comes from a ReLU or a clamp at zero, through up to `steps` nodes that keep zeros.
bool is_rectified(const Fusion& fusion, ValueId value, int steps = 4) {
  const Node* node = fusion.producers[value];
  if (node == nullptr || steps < 0) return false;
  const Expr formula = node->definition;
  const bool is_map = node->is<primitive::Map>();
  if (is_map && formula.is(Op::max) && std::ranges::count(formula->operands, cast(formula.dtype(), 0)) > 0)
    return true;
  const bool keeps_zeros = node->is_view() || node->is<primitive::Copy, primitive::Concat>() ||
                           (is_map && (formula.is(Op::min) || formula.is(Op::mul)));
  return keeps_zeros && std::ranges::any_of(node->inputs, [&](ValueId input) {
           return is_rectified(fusion, input, steps - 1);
         });
}

}  // namespace

bool SparseRows::suits(const Lowering& lowering, ValueId left, int64_t rows, const RightOperand& right) {
  // Other CPUs may not load vectors as fast as they multiply them.
  const Target& target = lowering.target;
  if (target.prefers_size || target.lanes != 8 || !target.has("fma") || rows < fewest_rows ||
      !is_rectified(lowering.fusion, left))
    return false;
  const auto weights = constant_of(lowering, right);
  return weights && weights->tensor.dtype() == DType::float32 && right.groups == 1 &&
         estimate(right.depth.back()) >= block_depth && estimate(right.columns) >= most_columns &&
         weights->is_finite();
}

int64_t SparseRows::panels_at_once(Tile tile, int64_t panels) {
  const int64_t most = std::max<int64_t>(most_columns / tile.columns(), 1);
  for (int64_t count = most; count * tile.vectors >= fewest_vectors; --count) {
    if (panels % count == 0) return count;
  }
  return even_piece(panels, most);
}

SparseRows::SparseRows(Lowering& lowering, Piece rows, int64_t depth, Expr key, int64_t columns,
                       const std::function<Expr(Expr, Expr)>& element)
    : code_(lowering.code),
      kernel_(*micro_kernel_for(lowering.target, DType::float32)),
      rows_(rows),
      blocks_(ceil_div(depth, block_depth)),
      is_listed_(code_.buffer("is_listed", DType::boolean, 1, Scope::scratch)),
      values_(code_.buffer("values", DType::float32, blocks_ * rows.size * block_depth, Scope::scratch)),
      lists_(code_.buffer("lists", DType::uint8, blocks_ * rows.size * block_depth, Scope::scratch)),
      counts_(code_.buffer("counts", DType::uint8, blocks_ * rows.size, Scope::scratch)) {
  const int lanes = lowering.target.lanes;
  const Buffer table = lowering.packed(set_bits(), DType::uint8);
  const auto stage = [&](Expr block, Expr row, int64_t length) {
    const Expr line = line_of(block, row);
    code_.vector_loop("k", length, 4 * lanes, [&](Expr k) {
      code_.store(values_[line * block_depth + k], element(row, block * block_depth + k));
    });
    code_.vector_loop("k", block_depth - length, lanes,
                      [&](Expr k) { code_.store(values_[line * block_depth + length + k], 0); });
    list(line, table);
  };
  code_.unless_staged(rows.key_of_taken(key), [&] {
    // The two ways round differently, so the sample is of all rows, whichever of them the task takes.
    constexpr int64_t samples = 4;
    const Expr nonzeros = code_.let("nonzeros", splat(cast(DType::int32, 0), lanes));
    code_.loop("sample", samples, [&](Expr sample) {
      const Expr row = code_.let_index("row", (2 * sample + 1) * rows.length() / (2 * samples), rows.size);
      code_.vector_loop("k", depth, lanes, [&](Expr k) {
        code_.assign(nonzeros, nonzeros + cast(DType::int32, ne(element(row, k), 0)));
      });
    });
    const auto most = static_cast<int64_t>(highest_density(columns) * static_cast<double>(samples * depth));
    code_.store(are_listed(), reduce_lanes(Op::add, nonzeros) <= most && rows.length() >= fewest_rows / 2);
    code_.loop("row", select(are_listed(), rows.taken().count, 0), [&](Expr i) {
      const Expr row = rows.nth_taken(code_, i);
      code_.loop("block", depth / block_depth, [&](Expr block) { stage(block, row, block_depth); });
      if (depth % block_depth != 0) stage(depth / block_depth, row, depth % block_depth);
    });
  });
}

/// Eight entries are written at a time, of which the next eight write over those that were not wanted.
void SparseRows::list(Expr line, const Buffer& table) const {
  constexpr int word_bits = 32;
  const Expr bits = cast(DType::uint32, 1) << cast(DType::uint32, ramp(0, 1, word_bits));
  Expr count = 0;
  for (int64_t word = 0; word < block_depth; word += word_bits) {
    const Expr values = vector_at(values_[line * block_depth], word, word_bits);
    const Expr mask = code_.let("mask", reduce_lanes(Op::add, select(ne(values, 0), bits, 0)));
    for (int64_t bit = 0; bit < word_bits; bit += byte_bits) {
      const Expr entry =
          code_.let_index("byte", cast(DType::index, cast(DType::uint8, mask >> bit)), 256) * entry_bytes;
      code_.store(vector_at(lists_[line * block_depth], count, byte_bits),
                  vector_at(table[entry], 0, byte_bits) + (word + bit));
      count = code_.let_index("count", count + cast(DType::index, table[entry + byte_bits]),
                              word + bit + byte_bits + 1);
    }
  }
  code_.store(counts_[line], cast(DType::uint8, count));
}

void SparseRows::multiply(Tile tile, const PanelRun& right, Piece panels, const Epilogue& epilogue) const {
  const int64_t total = estimate(panels.total);
  const int64_t count = panels_at_once(tile, total);
  code_.loop("panels", panels.length() / count,
             [&](Expr number) { multiply_some(tile, right, number * count, count, epilogue); });
  code_.branch(total % count == 0 ? false : ne(panels.length() % count, 0),
               [&] { multiply_some(tile, right, panels.length() / count * count, total % count, epilogue); });
}

void SparseRows::multiply_some(Tile tile, const PanelRun& right, Expr first, int64_t count,
                               const Epilogue& epilogue) const {
  const int64_t width = count * tile.columns();
  const Buffer totals =
      code_.buffer("totals", DType::float32, (blocks_ > 1 ? rows_.size : 1) * width, Scope::scratch);
  code_.loops("i", {blocks_, rows_.taken().count}, [&](const Exprs& i) {
    const Expr block = i[0];
    const Expr row = rows_.nth_taken(code_, i[1]);
    const Expr line = line_of(block, row);
    const Expr start = blocks_ > 1 ? row * width : 0;
    const Expr is_last = eq(block, blocks_ - 1);

    // The rows take turns to fetch the next block's weights from memory.
    const int64_t lines = ceil_div(block_depth, std::max<int64_t>(estimate(rows_.size), 1));
    const int64_t line_size = right.line_size(kernel_, tile);
    code_.branch(i[1] * lines < block_depth, [&] {
      for (int64_t panel = 0; panel < count; ++panel) {
        const Expr next = right.line(first + panel + select(is_last, count, 0),
                                     {select(is_last, 0, block + 1) * block_depth + i[1] * lines});
        for (int64_t ahead = 0; ahead < lines * line_size; ahead += floats_per_cache_line)
          code_.prefetch(right.buffer[next * line_size + ahead]);
      }
    });
    code_.branch(epilogue.prefetch ? is_last : false, [&] {
      for (int64_t column = 0; column < width; column += floats_per_cache_line)
        epilogue.prefetch(row, first + column / tile.columns(), column % tile.columns());
    });

    const Exprs sums = zeroed_sums(code_, DType::float32, tile.lanes, count * tile.vectors);
    code_.loop("step", code_.let_index("steps", cast(DType::index, counts_[line]), block_depth + 1),
               [&](Expr step) {
                 const Expr k =
                     code_.let_index("k", cast(DType::index, lists_[line * block_depth + step]), block_depth);
                 emit_step(
                     code_, kernel_, sums, sums.size(),
                     [&](size_t, int) { return splat(values_[line * block_depth + k], tile.lanes); },
                     [&](int64_t vector, int) {
                       return right.load(kernel_, tile, first + vector / tile.vectors,
                                         {block * block_depth + k}, vector % tile.vectors);
                     });
               });
    const auto total = [&](size_t vector) {
      return vector_at(totals[start], vector * tile.lanes, tile.lanes);
    };
    code_.branch(block > 0, [&] {
      for (size_t vector = 0; vector < sums.size(); ++vector)
        code_.assign(sums[vector], sums[vector] + total(vector));
    });
    for (size_t vector = 0; vector < sums.size(); ++vector) code_.store(total(vector), sums[vector]);
    code_.loop("panel", select(is_last, count, 0), [&](Expr panel) {
      epilogue.finish(row, first + panel,
                      [&](Expr column) { return totals[start + panel * tile.columns() + column]; });
    });
  });
}

}  // namespace ingot
