// What is special to a CPU: masked and gathered vectors, prefetches, and tiles that fill the registers.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "compiler/codegen/emitter.hpp"
#include "compiler/ir/expr/matrix_dot.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// Adds a function named `symbol` with the signature of IngotKernel. Unless it `calls_libm`, as the reference
/// does, it needs nothing of the C library's math.
void emit_kernel(llvm::Module& module, const Kernel& portable, const std::string& symbol,
                 const Target& target, bool calls_libm);

/// The operands of a `dot`, each with all of its lanes.
struct DotOperands {
  llvm::Value* a = nullptr;
  llvm::Value* b = nullptr;
  llvm::Value* sums = nullptr;
};

/// The `dot` operation `product` in the target's own instructions, or null if it has none that fit.
llvm::Value* native_dot(llvm::IRBuilder<>& builder, const Target& target, Expr product, DotOperands operands);

/// The target's one instruction for all of `product`, if it has one. It takes the sums, rows and columns.
std::optional<llvm::Intrinsic::ID> matrix_instruction(const Target& target, const MatrixDot& product);

class CpuEmitter final : public Emitter {
 public:
  CpuEmitter(llvm::IRBuilder<>& builder, const Target& target, bool calls_libm)
      : Emitter(builder), target_(target), calls_libm_(calls_libm) {}

  /// A prefetch from this buffer will be for writing.
  void note_output(const std::string& buffer) { outputs_.insert(buffer); }
  void note_extent(const Buffer& buffer) { extents_.emplace(buffer.name, buffer.extent); }

 private:
  void emit(const Stmt& stmt) override;
  llvm::MDNode* loop_weights(const Block& body) override;
  llvm::Value* compute(Expr expr) override;
  llvm::Value* load(Expr place) override;
  void write(Expr place, llvm::Value* data, int lanes) override;

  [[nodiscard]] bool is_tile_step(const Stmt& stmt) const;
  llvm::Value* pinned(Expr step);
  llvm::Value* dot_product(Expr expr);
  llvm::Value* without_libm(Expr expr);
  llvm::Value* library_function(Expr call);
  llvm::Value* call_subroutine(Expr call);
  llvm::Value* narrow_division(Expr expr);
  llvm::Value* widened_half(Expr expr);
  llvm::Value* rounding_cast(Expr expr);
  llvm::Value* compare_with_ramp(Expr expr);
  llvm::Value* load_contiguous(Expr place, llvm::Value* offset, int lanes);
  llvm::Value* table_lookup(Expr place);
  llvm::Value* zeros();
  void prefetch(Expr place);

  llvm::Value* on_scalar_core(Expr expr);
  llvm::Value* short_index_arithmetic(Expr expr);
  llvm::Value* dual_multiply_adds(Expr product);
  bool emit_short_loop(const Stmt& loop);

  const Target& target_;
  bool calls_libm_;
  std::set<std::string> outputs_;
  std::map<std::string, Expr> extents_;
};

}  // namespace ingot
