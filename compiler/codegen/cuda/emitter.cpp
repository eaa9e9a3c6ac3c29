#include "compiler/codegen/cuda/emitter.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/codegen/arithmetic.hpp"
#include "compiler/codegen/gpu_rules.hpp"
#include "compiler/support/lab.hpp"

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

/// Narrow lanes travel as words, or NVPTX would take them apart and put them together again.
llvm::Type* transfer_type(llvm::IRBuilder<>& builder, llvm::Type* type) {
  if (!type->isVectorTy() || type->getScalarSizeInBits() >= 32) return type;
  return llvm_type(builder, DType::uint32, static_cast<int>(type->getPrimitiveSizeInBits() / 32));
}

}  // namespace

void CudaEmitter::emit(const Stmt& stmt) {
  switch (stmt.kind) {
    case Stmt::Kind::barrier: builder_.CreateIntrinsic(intrinsic::nvvm_barrier0, {}, {}); return;
    case Stmt::Kind::follow:
      if (lab("TRIGGER", 1) == 2) assembly("griddepcontrol.launch_dependents;", "", builder_.getVoidTy());
      assembly("griddepcontrol.wait;", "~{memory}", builder_.getVoidTy());
      if (lab("TRIGGER", 1) == 1) assembly("griddepcontrol.launch_dependents;", "", builder_.getVoidTy());
      return;
    case Stmt::Kind::prefetch:
      if (Value* at = address_at(stmt.target, stmt.target[0]);
          at->getType()->getPointerAddressSpace() == global_space)
        assembly("prefetch.global.L2 [$0];", "l", builder_.getVoidTy(), {at});
      return;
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
  const int64_t bytes = to->lanes * size_of(to.dtype());
  if (from.is(Op::bitcast)) from = from[0];
  const auto is_whole = [&](Expr place) { return aligned_lanes(place) == place->lanes; };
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
  if (Value* result = instruction_for(expr)) return result;
  if (const auto narrow = narrowed(expr)) return evaluate(*narrow, expr->lanes);
  return Emitter::compute(expr);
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
  const int width = aligned_lanes(place);
  std::vector<Access> accesses;
  for (int lane = 0; lane < lanes; lane += width) {
    Value* at = offset->lanes == 1    ? address_at(place, offset)
                : offset.is(Op::ramp) ? address_at(place, offset[0] + offset[1] * lane)
                                      : address(place, lane_of(evaluate(offset), lane));
    accesses.push_back(
        {at, llvm::Align(width * size_of(place.dtype())), lane_of(evaluate(place[1]), lane), width});
  }
  return accesses;
}

Value* CudaEmitter::load(Expr place) {
  std::vector<Value*> parts;
  for (const Access& access : accesses_of(place, place->lanes)) {
    llvm::Type* type = transfer_type(builder_, memory_type(place.dtype(), access.lanes));
    const auto read = [&] { return builder_.CreateAlignedLoad(type, access.address, access.alignment); };
    Value* part = place[1] == true
                      ? read()
                      : branch(access.mask, read, [&] { return llvm::Constant::getNullValue(type); });
    parts.push_back(builder_.CreateBitCast(part, memory_type(place.dtype(), access.lanes)));
  }
  if (parts.size() == 1) return parts.front();
  if (parts.front()->getType()->isVectorTy()) return llvm::concatenateVectors(builder_, parts);
  return from_lanes(place, [&](int lane) { return parts[lane]; });
}

void CudaEmitter::write(Expr place, Value* data, int lanes) {
  for (int first = 0; const Access& access : accesses_of(place, lanes)) {
    Value* part = access.lanes == 1 ? lane_of(data, first)
                                    : builder_.CreateShuffleVector(
                                          data, llvm::createSequentialMask(first, access.lanes, 0));
    part = builder_.CreateBitCast(part, transfer_type(builder_, part->getType()));
    const auto put = [&] { builder_.CreateAlignedStore(part, access.address, access.alignment); };
    place[1] == true ? put() : if_else(access.mask, put);
    first += access.lanes;
  }
}

}  // namespace ingot
