#include "compiler/schedule/cpu/matmul/integer/corrections.hpp"

#include <bit>

#include "compiler/schedule/cpu/matmul/integer/cost_model.hpp"

namespace ingot {
namespace {

/// x86 shuffles cheaply only within this many bytes of a register.
constexpr int segment_bytes = 16;

/// The first (0) or second (1) half of each segment of `a` and of `b`, lane by lane in turn.
Expr zipped(Expr a, Expr b, int half) {
  const auto segment = static_cast<int>(segment_bytes / size_of(a.dtype()));
  Exprs numbers;
  for (int lane = 0; lane < a->lanes; ++lane) {
    numbers.emplace_back(lane % 2 * a->lanes + lane / segment * segment +
                         (half * segment + lane % segment) / 2);
  }
  return pick(a, b, numbers);
}

Expr joined(std::span<const Expr> vectors) {
  if (vectors.size() == 1) return vectors[0];
  const Expr first = joined(vectors.first(vectors.size() / 2));
  return pick(first, joined(vectors.last(vectors.size() / 2)),
              shape_of(first_integers(2 * size_t(first->lanes))));
}

/// Each of `segments` fills one. Lane i of result j is lane j of segment i.
Exprs transposed(Code& code, const Exprs& segments) {
  const size_t count = segments[0]->lanes;
  Exprs vectors;
  for (size_t i = 0; i < count; ++i) {
    Exprs parts;
    for (size_t part = i; part < segments.size(); part += count) parts.push_back(segments[part]);
    vectors.push_back(code.let("t", joined(parts)));
  }
  for (size_t round = 1; round < count; round *= 2) {
    const Exprs before = vectors;
    for (size_t i = 0; i < count; ++i) {
      vectors[i] = code.let("t", zipped(before[i / 2], before[(i + count) / 2], static_cast<int>(i % 2)));
    }
  }
  return vectors;
}

/// The row that a byte of a transposed block holds. Zipping two such registers and widening the even and the
/// odd lanes of each half gives four vectors, and those then have the rows in order.
int row_of_byte(int byte, int block_rows) {
  const int vector = byte % segment_bytes / 8 * 2 + byte % 2;
  return vector * (block_rows / 4) + byte / segment_bytes * 4 + byte % 8 / 2;
}

/// Layers of one shape have about as much excess. With buffers of the same size they share a kernel.
int64_t coarse_size(int64_t bytes) {
  return round_up(bytes, std::max<int64_t>(static_cast<int64_t>(std::bit_floor(size_t(bytes))) / 2, 2));
}

}  // namespace

Corrections::Corrections(Lowering& lowering, const MicroKernel& kernel, const ConstantPanels& matrix,
                         const std::shared_ptr<const ExcessBatches>& excess, const StagedRows& left,
                         const Shape& lines)
    : code_(lowering.code),
      excess_(*excess),
      left_(left),
      block_rows_(static_cast<int>(rows_per_register(lowering.target, kernel))),
      width_(matrix.width()),
      depth_(matrix.depth()),
      rows_(left.rows.length()),
      has_few_rows_(lines.empty() ? left.rows.total <= 2 : false),
      stride_(round_up(left.rows.size, block_rows_)) {
  starts_ =
      lowering.packed({"first batches of " + matrix.key(), std::ssize(excess->starts) * size_of(DType::int32),
                       [excess](const ByteSink& sink) { sink(std::as_bytes(std::span(excess->starts))); }},
                      DType::int32);
  const int64_t used = std::ssize(excess->words) * size_of(DType::uint16);
  batches_ = lowering.packed({"excess of " + matrix.key(), coarse_size(used),
                              [excess, used](const ByteSink& sink) {
                                sink(std::as_bytes(std::span(excess->words)));
                                sink(std::vector<std::byte>(coarse_size(used) - used));
                              }},
                             DType::uint16);
  transposed_ = code_.buffer("transposed", DType::uint8, (depth_ + segment_bytes) * stride_, Scope::scratch);
  by_column_ = code_.buffer("by_column", DType::int32, width_ * stride_, Scope::scratch);
  by_row_ = code_.buffer("by_row", DType::int32, width_ * stride_, Scope::scratch);
  code_.branch(!has_few_rows_, [&] {
    code_.unless_staged(left.key, [&] {
      code_.loop("block", ceil_div(rows_, block_rows_), [&](Expr block) { transpose_block(lines, block); });
    });
  });
}

/// What runs over the end of a line is written over by the next.
void Corrections::transpose_block(const Shape& lines, Expr block) const {
  Exprs rows;
  for (int byte = 0; byte < block_rows_; ++byte) {
    rows.push_back(code_.let_index(
        "row", min(block * block_rows_ + row_of_byte(byte, block_rows_), rows_ - 1), left_.rows.size));
  }
  const Expr run = depth_ / element_count(lines);
  code_.loops("line", lines, [&](const Exprs& line) {
    code_.loop("k", ceil_div(run, segment_bytes), [&](Expr segment) {
      Exprs segments;
      for (const Expr row : rows) {
        segments.push_back(
            vector_at(left_.at(row, 0, concatenated(line, {segment * segment_bytes})), 0, segment_bytes));
      }
      Expr k = flatten(line, lines) * run + segment * segment_bytes;
      for (const Expr vector : transposed(code_, segments)) {
        code_.store(vector_at(transposed_[k * stride_], block * block_rows_, block_rows_), vector);
        k = k + 1;
      }
    });
  });
}

void Corrections::compute(Expr panel) const {
  code_.branch(
      has_few_rows_,
      [&] {
        code_.loop("row", rows_, [&](Expr row) {
          code_.store(vector_at(at(row, 0), 0, width_), 0);
          for_each_batch(panel, [&](const Batch& batch) { add_to_row(batch, row); });
        });
      },
      [&] {
        code_.loops("i", {ceil_div(rows_, block_rows_), width_}, [&](const Exprs& i) {
          code_.store(vector_at(by_column_[i[1] * stride_], i[0] * block_rows_, block_rows_), 0);
        });
        for_each_batch(panel, [&](const Batch& batch) { add_to_blocks(batch); });
        transpose_sums();
      });
}

void Corrections::for_each_batch(Expr panel, const std::function<void(const Batch&)>& visit) const {
  const Expr most = batches_.extent / excess_.words_per_batch();
  const Expr first = code_.let_index("first", cast(DType::index, starts_[panel]), most + 1);
  const Expr end = code_.let_index("end", cast(DType::index, starts_[panel + 1]), most + 1);
  code_.loop("batch", end - first, [&](Expr number) {
    const auto word = [&](int64_t position) {
      return batches_[(first + number) * excess_.words_per_batch() + position];
    };
    Batch batch{code_.let_index("column", cast(DType::index, word(0)), width_)};
    for (int64_t i = 0; i < excess_.size; ++i) {
      batch.ks.push_back(code_.let_index("k", cast(DType::index, word(1 + i)), depth_));
      if (i % 2 == 0) batch.weight_pairs.push_back(word(1 + excess_.size + i / 2));
    }
    visit(batch);
  });
}

void Corrections::add_to_row(const Batch& batch, Expr row) const {
  Expr total = at(row, batch.column);
  for (size_t i = 0; i < batch.ks.size(); ++i) {
    const Expr weight = cast(DType::int8, batch.weight_pairs[i / 2] >> i % 2 * 8);
    total = total + cast(DType::int32, left_.at(row, 0, {batch.ks[i]})) * cast(DType::int32, weight);
  }
  code_.store(at(row, batch.column), total);
}

void Corrections::add_to_blocks(const Batch& batch) const {
  Exprs weights;
  for (const Expr pair : batch.weight_pairs)
    weights.push_back(code_.let("w", repeated(regroup(DType::int8, pair), block_rows_)));
  const int lanes = block_rows_ / 4;
  code_.loop("block", ceil_div(rows_, block_rows_), [&](Expr block) {
    const auto bytes_at = [&](Expr k) {
      return vector_at(transposed_[k * stride_], block * block_rows_, block_rows_);
    };
    Exprs halves(2, cast(DType::int16, 0));
    for (size_t pair = 0; pair < weights.size(); ++pair) {
      for (const int half : {0, 1}) {
        const Expr factors = zipped(bytes_at(batch.ks[2 * pair]), bytes_at(batch.ks[2 * pair + 1]), half);
        halves[half] = code_.let("part", dot(factors, weights[pair], halves[half]));
      }
    }
    const Expr takes_even = regroup(DType::int16, splat(cast(DType::int32, 1), lanes));
    for (const int half : {0, 1}) {
      const Expr first = by_column_[batch.column * stride_ + block * block_rows_ + 2 * half * lanes];
      const Expr even = vector_at(first, 0, lanes);
      const Expr odd = vector_at(first, lanes, lanes);
      code_.store(even, dot(halves[half], takes_even, even));
      code_.store(odd, odd + (regroup(DType::int32, halves[half]) >> 16));
    }
  });
}

void Corrections::transpose_sums() const {
  const int lanes = block_rows_ / 4;
  constexpr int segment_rows = segment_bytes / 4;
  code_.loop("rows", ceil_div(rows_, segment_rows), [&](Expr segment) {
    for (int64_t first = 0; first < width_; first += lanes) {
      Exprs segments;
      for (int64_t column = first; column < first + lanes; ++column) {
        segments.push_back(vector_at(by_column_[column * stride_], segment * segment_rows, segment_rows));
      }
      Expr row = segment * segment_rows;
      for (const Expr vector : transposed(code_, segments)) {
        code_.store(vector_at(at(row, first), 0, lanes), vector);
        row = row + 1;
      }
    }
  });
}

}  // namespace ingot
