// A gather takes a cycle or two for each lane. From a table that fits in a few registers, x86 can permute.
#include "compiler/codegen/cpu/emitter.hpp"

#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "compiler/ir/expr/bounds.hpp"
#include "compiler/target/table_lookups.hpp"

namespace ingot {
namespace {

using llvm::Value;

/// The offset `first + (numbers & (size - 1))`, where the size is a power of two.
struct Lookup {
  Expr first;
  Expr numbers;
  int64_t size = 0;
};

std::optional<Lookup> as_lookup(Expr offset) {
  const bool has_first = offset.is(Op::add) && offset->operands.size() == 2 && offset[0]->lanes == 1;
  const Expr rest = has_first ? offset[1] : offset;
  if (!rest.is(Op::cast) || !rest[0].is(Op::bit_and) || rest[0].dtype() != DType::int32) return std::nullopt;
  const int64_t size = rest[0][1].as_integer().value_or(-1) + 1;
  if (size < 2 || !std::has_single_bit(static_cast<uint64_t>(size))) return std::nullopt;
  return Lookup{has_first ? offset[0] : 0, rest[0][0], size};
}

Value* permuted(llvm::IRBuilder<>& builder, std::span<Value* const> table, Value* numbers, int lanes) {
  namespace intrinsic = llvm::Intrinsic;
  if (table.size() == 1) {
    return builder.CreateIntrinsic(
        lanes == 16 ? intrinsic::x86_avx512_permvar_si_512 : intrinsic::x86_avx2_permd, {},
        {table[0], numbers});
  }
  if (table.size() == 2 && lanes == 16)
    return builder.CreateIntrinsic(intrinsic::x86_avx512_vpermi2var_d_512, {}, {table[0], numbers, table[1]});
  const size_t half = table.size() / 2;
  Value* low = permuted(builder, table.first(half), numbers, lanes);
  Value* high = permuted(builder, table.last(half), numbers, lanes);
  Value* as_sign = builder.CreateShl(numbers, 31 - std::countr_zero(half * lanes));
  return builder.CreateSelect(builder.CreateIsNeg(as_sign), high, low);
}

}  // namespace

Value* CpuEmitter::table_lookup(Expr place) {
  const int lanes = place->lanes;
  const auto lookup = as_lookup(place[0]);
  if (!lookup || lookup->size > most_permuted_entries(target_, place.dtype()) || lanes != target_.lanes ||
      place[1] != true)
    return nullptr;
  // All of the table is read, even the entries that no lane asks for.
  if (!provably_le(0, lookup->first) || !provably_le(lookup->first + lookup->size, extents_.at(place->name)))
    return nullptr;

  const auto width = static_cast<int>(std::min<int64_t>(lookup->size, lanes));
  llvm::SmallVector<int> repeating;
  for (int lane = 0; lane < lanes; ++lane) repeating.push_back(lane % width);
  std::vector<Value*> table;
  for (int64_t entry = 0; entry < lookup->size; entry += width) {
    Value* part = builder_.CreateAlignedLoad(memory_type(DType::int32, width),
                                             address(place, evaluate(lookup->first + entry)), llvm::Align(4));
    table.push_back(builder_.CreateShuffleVector(part, repeating));
  }
  return builder_.CreateBitCast(permuted(builder_, table, evaluate(lookup->numbers), lanes),
                                memory_type(place.dtype(), lanes));
}

}  // namespace ingot
