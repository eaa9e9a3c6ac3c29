#include "compiler/schedule/cpu/routines/position_list.hpp"

#include <array>
#include <cstddef>
#include <cstdint>

#include "compiler/schedule/cpu/microkernels/microkernel.hpp"
#include "compiler/schedule/cpu/routines/routines.hpp"

namespace ingot {
namespace {

constexpr int granule = PositionList::granule;
constexpr int patterns = 1 << granule;

/// For each pattern of bits, the numbers of those that are set.
PackedWeights table_of_set_bits() {
  constexpr int bytes = patterns * granule;
  return {"the set bits of each byte", bytes, [](const ByteSink& sink) {
            std::array<std::byte, bytes> table{};
            for (int pattern = 0; pattern < patterns; ++pattern) {
              int end = pattern * granule;
              for (int bit = 0; bit < granule; ++bit) {
                if ((pattern >> bit & 1) != 0) table[end++] = static_cast<std::byte>(bit);
              }
            }
            sink(table);
          }};
}

/// The sum of the bytes of `word`, each times a byte of `factors`: the lowest times the highest, and so on.
Expr weighted_sum(Expr word, int64_t factors) { return cast(DType::index, (word * factors) >> 56); }

}  // namespace

PositionList::PositionList(Lowering& lowering, Expr start)
    : code_(&lowering.code),
      table_(lowering.packed(table_of_set_bits(), DType::uint8)),
      start_(start),
      count_(code_->let("count", 0)) {}

void PositionList::append(Expr first, Expr mask) const {
  Code& code = *code_;
  const DType dtype = start_.dtype();
  const Expr bytes = code.let("bytes", cast(DType::uint8, mask));
  for (int lane = 0; lane < mask->lanes; lane += granule) {
    Exprs numbers;
    for (int number = lane; number < lane + granule; ++number) numbers.emplace_back(number);
    const Expr word = code.let("word", regroup(DType::uint64, pick(bytes, bytes, numbers)));
    const Expr pattern = code.let_index("pattern", weighted_sum(word, 0x0102040810204080), patterns);
    const Expr set_bits = vector_at(table_[pattern * granule], 0, granule);
    code.store(vector_at(start_, count_, granule), cast(dtype, first + lane) + cast(dtype, set_bits));
    code.assign(count_, count_ + weighted_sum(word, 0x0101010101010101));
  }
}

void emit_true_positions(Lowering& lowering, const Node& node) {
  Code& code = lowering.code;
  const Buffer mask = lowering.buffer_of(node.inputs[0]);
  const Buffer positions = lowering.buffer_of(node.outputs[0], Scope::output);
  const PositionList list(lowering, positions[0]);
  const Expr granules = mask.extent / granule;
  code.loop("i", granules,
            [&](Expr i) { list.append(i * granule, vector_at(mask[i * granule], 0, granule)); });
  code.loop("i", mask.extent % granule, [&](Expr i) {
    const Expr position = granules * granule + i;
    code.store(positions[list.count()], cast(DType::int64, position));
    code.assign(list.count(), list.count() + cast(DType::index, mask[position]));
  });
  code.store(lowering.buffer_of(node.outputs[1], Scope::output)[0], cast(DType::int64, list.count()));
}

}  // namespace ingot
