#include "compiler/codegen/cpu/emitter.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsWebAssembly.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <array>
#include <bit>

#include "compiler/target/integer_products.hpp"

namespace ingot {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

/// An instruction for registers of 16, 32 and 64 bytes.
using Widths = std::array<intrinsic::ID, 3>;
constexpr Widths pmaddwd{intrinsic::x86_sse2_pmadd_wd, intrinsic::x86_avx2_pmadd_wd,
                         intrinsic::x86_avx512_pmaddw_d_512};
constexpr Widths pmaddubsw{intrinsic::x86_ssse3_pmadd_ub_sw_128, intrinsic::x86_avx2_pmadd_ub_sw,
                           intrinsic::x86_avx512_pmaddubs_w_512};
constexpr Widths vpdpbusd{intrinsic::x86_avx512_vpdpbusd_128, intrinsic::x86_avx512_vpdpbusd_256,
                          intrinsic::x86_avx512_vpdpbusd_512};
constexpr Widths vpdpwssd{intrinsic::x86_avx512_vpdpwssd_128, intrinsic::x86_avx512_vpdpwssd_256,
                          intrinsic::x86_avx512_vpdpwssd_512};

/// A dot product that fills one register. If the operands' signs differ, `a` is the unsigned one.
class RegisterDot {
 public:
  RegisterDot(llvm::IRBuilder<>& builder, const Target& target, DType a, DType b, DType sums, int bytes)
      : builder_(builder), target_(target), a_(a), b_(b), sums_(sums), bytes_(bytes) {}

  Value* emit(const DotOperands& x) {
    if (target_.arch == "wasm32") return target_.has("simd128") ? on_wasm(x) : nullptr;
    return target_.arch == "x86_64" ? on_x86(x) : on_arm(x);
  }

 private:
  [[nodiscard]] llvm::Type* lanes_of(int bits) const {
    return llvm::FixedVectorType::get(builder_.getIntNTy(bits), 8 * bytes_ / bits);
  }

  Value* call(const Widths& instruction, llvm::ArrayRef<Value*> operands) {
    return builder_.CreateIntrinsic(instruction[std::countr_zero(unsigned(bytes_ / 16))], {}, operands);
  }

  Value* on_x86(const DotOperands& x) {
    if (sums_ == DType::int16) {
      if (a_ == b_ || !target_.has("ssse3")) return nullptr;
      return builder_.CreateAdd(call(pmaddubsw, {x.a, x.b}), x.sums);
    }
    if (a_ == DType::int16) return add_pairs(x);
    if (a_ != b_ && has_vnni(target_, bytes_)) return accumulate(vpdpbusd, x);
    return add_widened_bytes(x);
  }

  Value* on_wasm(const DotOperands& x) {
    if (sums_ == DType::int16) return nullptr;
    return a_ == DType::int16 ? add_pairs(x) : add_widened_bytes(x);
  }

  Value* add_widened_bytes(const DotOperands& x) {
    Value* sums = add_pairs({even_bytes(x.a, a_), even_bytes(x.b, b_), x.sums});
    return add_pairs({odd_bytes(x.a, a_), odd_bytes(x.b, b_), sums});
  }

  Value* accumulate(const Widths& instruction, const DotOperands& x) {
    llvm::Type* words = lanes_of(32);
    return call(instruction,
                {x.sums, builder_.CreateBitCast(x.a, words), builder_.CreateBitCast(x.b, words)});
  }

  Value* add_pairs(const DotOperands& x) {
    if (target_.arch == "wasm32")
      return builder_.CreateAdd(builder_.CreateIntrinsic(intrinsic::wasm_dot, {}, {x.a, x.b}), x.sums);
    if (has_vnni(target_, bytes_)) return accumulate(vpdpwssd, x);
    return builder_.CreateAdd(call(pmaddwd, {x.a, x.b}), x.sums);
  }

  Value* odd_bytes(Value* bytes, DType dtype) {
    Value* pairs = builder_.CreateBitCast(bytes, lanes_of(16));
    return is_signed(dtype) ? builder_.CreateAShr(pairs, 8) : builder_.CreateLShr(pairs, 8);
  }

  Value* even_bytes(Value* bytes, DType dtype) {
    return odd_bytes(builder_.CreateShl(builder_.CreateBitCast(bytes, lanes_of(16)), 8), dtype);
  }

  Value* on_arm(const DotOperands& x) {
    if (sums_ == DType::int16 || a_ == DType::int16) return nullptr;
    if (a_ == b_) return add_quads(x, is_signed(a_));
    if (target_.has("i8mm")) return accumulate(intrinsic::aarch64_neon_usdot, x);
    // a b = (a - 128) b - (-128) b
    Value* lowest = llvm::ConstantInt::get(x.a->getType(), INT8_MIN, true);
    return builder_.CreateSub(add_quads({builder_.CreateXor(x.a, lowest), x.b, x.sums}, true),
                              add_quads({lowest, x.b, llvm::Constant::getNullValue(lanes_of(32))}, true));
  }

  Value* accumulate(intrinsic::ID instruction, const DotOperands& x) {
    return builder_.CreateIntrinsic(instruction, {lanes_of(32), lanes_of(8)}, {x.sums, x.a, x.b});
  }

  Value* add_quads(const DotOperands& x, bool are_signed) {
    if (target_.has("dotprod"))
      return accumulate(are_signed ? intrinsic::aarch64_neon_sdot : intrinsic::aarch64_neon_udot, x);
    // The product of two bytes fits in 16 bits, and one instruction adds neighbouring ones to wider sums.
    Value* sums = x.sums;
    for (const int first : {0, 2}) {
      const auto pairs = [&](Value* bytes) {
        Value* halves = builder_.CreateShuffleVector(builder_.CreateBitCast(bytes, lanes_of(16)),
                                                     llvm::createStrideMask(first / 2, 2, 4));
        return builder_.CreateBitCast(halves, llvm::FixedVectorType::get(builder_.getInt8Ty(), 8));
      };
      Value* left = pairs(x.a);
      Value* products =
          builder_.CreateIntrinsic(are_signed ? intrinsic::aarch64_neon_smull : intrinsic::aarch64_neon_umull,
                                   {lanes_of(16)}, {left, pairs(x.b)});
      sums = builder_.CreateAdd(sums, builder_.CreateIntrinsic(are_signed ? intrinsic::aarch64_neon_saddlp
                                                                          : intrinsic::aarch64_neon_uaddlp,
                                                               {lanes_of(32), lanes_of(16)}, {products}));
    }
    return sums;
  }

  llvm::IRBuilder<>& builder_;
  const Target& target_;
  DType a_;
  DType b_;
  DType sums_;
  int bytes_;
};

}  // namespace

std::optional<intrinsic::ID> matrix_instruction(const Target& target, const MatrixDot& product) {
  if (!target.has("i8mm") || !is_signed(product.columns.dtype())) return std::nullopt;
  return is_signed(product.rows.dtype()) ? intrinsic::aarch64_neon_smmla : intrinsic::aarch64_neon_usmmla;
}

Value* native_dot(llvm::IRBuilder<>& builder, const Target& target, Expr product, DotOperands operands) {
  DType a = product[0].dtype();
  DType b = product[1].dtype();
  if (is_unsigned(b)) {
    std::swap(a, b);
    std::swap(operands.a, operands.b);
  }
  const auto total = static_cast<int>(product->lanes * size_of(product.dtype()));
  int bytes = integer_register_bytes(target);
  while (total % bytes != 0) bytes /= 2;
  if (bytes < 16) return nullptr;

  const int count = total / bytes;
  std::vector<Value*> pieces;
  for (int piece = 0; piece < count; ++piece) {
    const auto piece_of = [&](Value* whole) {
      const unsigned lanes = llvm::cast<llvm::FixedVectorType>(whole->getType())->getNumElements() / count;
      return count == 1
                 ? whole
                 : builder.CreateShuffleVector(whole, llvm::createSequentialMask(piece * lanes, lanes, 0));
    };
    pieces.push_back(RegisterDot(builder, target, a, b, product.dtype(), bytes)
                         .emit({piece_of(operands.a), piece_of(operands.b), piece_of(operands.sums)}));
    if (pieces.back() == nullptr) return nullptr;
  }
  return count == 1 ? pieces[0] : llvm::concatenateVectors(builder, pieces);
}

}  // namespace ingot
