#include "compiler/codegen/cuda/emitter.hpp"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "compiler/codegen/gpu_rules.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

/// The same operation on 32 bits, if it is one on indices that all fit.
std::optional<Expr> narrowed(Expr expr) {
  const bool is_division = expr.is(Op::div) || expr.is(Op::mod);
  const bool is_eligible =
      is_comparison(expr->op) || (expr->op >= Op::add && expr->op <= Op::max && fits_32_bits(expr));
  if (!is_eligible || !std::ranges::all_of(expr->operands, fits_32_bits)) return std::nullopt;
  if (is_division && (expr[0]->bounds.low < 0 || expr[1]->bounds.low < 0)) return std::nullopt;
  const DType dtype = is_division ? DType::uint32 : DType::int32;
  Expr result = cast(dtype, expr[0]);
  for (const Expr operand : std::span(expr->operands).subspan(1))
    result = make(expr->op, {result, cast(dtype, operand)});
  return cast(expr.dtype(), result);
}

intrinsic::ID mma_of(DType left, DType right) {
  if (size_of(left) == 4) return intrinsic::nvvm_mma_m16n8k8_row_col_tf32;
  if (size_of(left) == 2) return intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32;
  if (is_signed(left))
    return is_signed(right) ? intrinsic::nvvm_mma_m16n8k32_row_col_s8
                            : intrinsic::nvvm_mma_m16n8k32_row_col_s8_u8;
  return is_signed(right) ? intrinsic::nvvm_mma_m16n8k32_row_col_u8_s8
                          : intrinsic::nvvm_mma_m16n8k32_row_col_u8;
}

}  // namespace

void CudaEmitter::emit(const Stmt& stmt) {
  switch (stmt.kind) {
    case Stmt::Kind::barrier: builder_.CreateIntrinsic(intrinsic::nvvm_barrier0, {}, {}); return;
    case Stmt::Kind::follow: {  // LLVM has no intrinsic for this
      llvm::FunctionType* type = llvm::FunctionType::get(builder_.getVoidTy(), false);
      builder_.CreateCall(llvm::InlineAsm::get(type, "griddepcontrol.wait;", "~{memory}", true));
      return;
    }
    case Stmt::Kind::async:
      is_in_async_ = gpu_.has_async_copies();
      emit_block(stmt.body);
      if (std::exchange(is_in_async_, false))
        builder_.CreateIntrinsic(intrinsic::nvvm_cp_async_commit_group, {}, {});
      return;
    case Stmt::Kind::await:
      if (gpu_.has_async_copies())
        builder_.CreateIntrinsic(intrinsic::nvvm_cp_async_wait_group, {},
                                 {builder_.getInt32(*stmt.value.as_integer())});
      return;
    case Stmt::Kind::store:
      if (!is_in_async_ || !start_async_copy(stmt.target, stmt.value)) Emitter::emit(stmt);
      return;
    default: Emitter::emit(stmt);
  }
}

bool CudaEmitter::start_async_copy(Expr to, Expr from) {
  if (from.is(Op::bitcast)) from = from[0];
  const int64_t bytes = to->lanes * size_of(to.dtype());
  const auto is_whole = [&](Expr place) { return place->lanes == 1 || is_aligned_vector(place); };
  if (!from.is(Op::load) || from->lanes != to->lanes || to[1] != true || bytes < 4 || !is_whole(to) ||
      !is_whole(from))
    return false;
  const Access target = accesses_of(to, to->lanes).front();
  const Access source = accesses_of(from, from->lanes).front();
  if (target.address->getType()->getPointerAddressSpace() != shared_space ||
      source.address->getType()->getPointerAddressSpace() != global_space)
    return false;
  // What it does not read, it fills with zeros.
  Value* read_bytes = builder_.CreateSelect(source.mask, builder_.getInt32(bytes), builder_.getInt32(0));
  builder_.CreateIntrinsic(bytes == 4   ? intrinsic::nvvm_cp_async_ca_shared_global_4_s
                           : bytes == 8 ? intrinsic::nvvm_cp_async_ca_shared_global_8_s
                                        : intrinsic::nvvm_cp_async_cg_shared_global_16_s,
                           {}, {target.address, source.address, read_bytes});
  return true;
}

Value* CudaEmitter::compute(Expr expr) {
  if (expr.is(Op::shuffle)) return shuffled(expr);
  if (expr.is(Op::mma)) return tensor_core_product(expr);
  if (expr.is(Op::dot) && size_of(expr.dtype()) == 4 * size_of(expr[0].dtype()) &&
      gpu_.compute_capability >= 61)
    return dot_of_bytes(expr);
  if (const auto narrow = narrowed(expr)) return evaluate(*narrow, expr->lanes);
  return Emitter::compute(expr);
}

Value* CudaEmitter::shuffled(Expr expr) {
  invariant(size_of(expr.dtype()) == 4, "a shuffle moves 32 bits");
  Value* value = evaluate(expr[0]);
  Value* all_threads = builder_.getInt32(UINT32_MAX);
  Value* last_lane = builder_.getInt32(31);
  Value* moved = builder_.CreateIntrinsic(intrinsic::nvvm_shfl_sync_bfly_i32, {},
                                          {all_threads, builder_.CreateBitCast(value, builder_.getInt32Ty()),
                                           builder_.getInt32(*expr[1].as_integer()), last_lane});
  return builder_.CreateBitCast(moved, value->getType());
}

// The instruction wants a thread's two registers from different halves of the depth. A sum may take its terms
// in any order, so two neighbours in memory serve as well, as long as both operands agree.
Value* CudaEmitter::tensor_core_product(Expr expr) {
  const auto registers = [&](Expr fragment) {
    std::array<Value*, 2> result{};
    for (int i = 0; i < 2; ++i) {
      Value*& word = result[i];
      word = word_of(fragment, 2, i);
      if (fragment.dtype() == DType::float16)
        word = builder_.CreateBitCast(word, llvm::FixedVectorType::get(builder_.getHalfTy(), 2));
      if (fragment.dtype() == DType::float32) {
        word = builder_.CreateIntrinsic(intrinsic::nvvm_f2tf32_rna, {},
                                        {builder_.CreateBitCast(word, builder_.getFloatTy())});
      }
    }
    return result;
  };
  const auto upper = registers(expr[0]);
  const auto lower = registers(expr[1]);
  const auto right = registers(expr[2]);
  std::vector<Value*> arguments{upper[0], lower[0], upper[1], lower[1], right[0], right[1]};
  for (int lane = 0; lane < expr->lanes; ++lane) arguments.push_back(lane_of(expr[3], lane));
  Value* results = builder_.CreateIntrinsic(mma_of(expr[0].dtype(), expr[2].dtype()), {}, arguments);
  Value* sums = evaluate(expr[3]);
  for (int lane = 0; lane < expr->lanes; ++lane) {
    sums = builder_.CreateInsertElement(sums, builder_.CreateExtractValue(results, lane), lane);
  }
  return sums;
}

/// LLVM has no intrinsic for dp4a.
Value* CudaEmitter::dot_of_bytes(Expr expr) {
  const auto sign = [](Expr bytes) { return is_signed(bytes.dtype()) ? 's' : 'u'; };
  llvm::Type* word = builder_.getInt32Ty();
  llvm::InlineAsm* dp4a = llvm::InlineAsm::get(
      llvm::FunctionType::get(word, {word, word, word}, false),
      fmt::format("dp4a.{}32.{}32 $0, $1, $2, $3;", sign(expr[0]), sign(expr[1])), "=r,r,r,r", false);
  Value* sums = evaluate(expr[2], expr->lanes);
  for (int lane = 0; lane < expr->lanes; ++lane) {
    Value* sum = builder_.CreateCall(dp4a, {word_of(expr[0], expr->lanes, lane),
                                            word_of(expr[1], expr->lanes, lane), lane_of(expr[2], lane)});
    sums = expr->lanes == 1 ? sum : builder_.CreateInsertElement(sums, sum, lane);
  }
  return sums;
}

Value* CudaEmitter::word_of(Expr vector, int words, int number) {
  Value* whole = evaluate(vector, words * static_cast<int>(4 / size_of(vector.dtype())));
  return builder_.CreateExtractElement(
      builder_.CreateBitCast(whole, llvm::FixedVectorType::get(builder_.getInt32Ty(), words)), number);
}

Value* CudaEmitter::lane_of(Expr vector, int lane) {
  return vector->lanes == 1 ? evaluate(vector) : builder_.CreateExtractElement(evaluate(vector), lane);
}

/// The constant term goes into the instruction, so that the accesses of a tile share one register.
Value* CudaEmitter::address_at(Expr place, Expr offset) {
  const Expr last = offset.is(Op::add) ? offset->operands.back() : offset;
  const int64_t constant = last.as_integer().value_or(0);
  return builder_.CreateConstGEP1_64(memory_type(place.dtype(), 1),
                                     address(place, evaluate(offset - constant)), constant);
}

std::vector<CudaEmitter::Access> CudaEmitter::accesses_of(Expr place, int lanes) {
  const Expr offset = place[0];
  const int64_t bytes = size_of(place.dtype());
  if (is_aligned_vector(place))
    return {{address_at(place, offset[0]), llvm::Align(lanes * bytes), evaluate(place[1])}};
  std::vector<Access> accesses;
  for (int lane = 0; lane < lanes; ++lane) {
    Value* at = offset->lanes == 1    ? address_at(place, offset)
                : offset.is(Op::ramp) ? address_at(place, offset[0] + offset[1] * lane)
                                      : address(place, lane_of(offset, lane));
    accesses.push_back({at, llvm::Align(bytes), lane_of(place[1], lane)});
  }
  return accesses;
}

Value* CudaEmitter::load(Expr place) {
  const std::vector<Access> accesses = accesses_of(place, place->lanes);
  llvm::Type* whole = memory_type(place.dtype(), place->lanes);
  llvm::Type* part = accesses.size() == 1 ? whole : whole->getScalarType();
  Value* result = llvm::PoisonValue::get(whole);
  for (size_t lane = 0; lane < accesses.size(); ++lane) {
    const Access& access = accesses[lane];
    const auto read = [&] { return builder_.CreateAlignedLoad(part, access.address, access.alignment); };
    Value* value = place[1] == true
                       ? read()
                       : branch(access.mask, read, [&] { return llvm::Constant::getNullValue(part); });
    result = part == whole ? value : builder_.CreateInsertElement(result, value, lane);
  }
  return result;
}

void CudaEmitter::write(Expr place, Value* data, int lanes) {
  const std::vector<Access> accesses = accesses_of(place, lanes);
  for (size_t lane = 0; lane < accesses.size(); ++lane) {
    const auto put = [&] {
      builder_.CreateAlignedStore(accesses.size() == 1 ? data : builder_.CreateExtractElement(data, lane),
                                  accesses[lane].address, accesses[lane].alignment);
    };
    place[1] == true ? put() : if_else(accesses[lane].mask, put);
  }
}

}  // namespace ingot
