// What is special to NVPTX: 32-bit indices, aligned vectors, asynchronous copies and warp operations.
#pragma once

#include <set>

#include "compiler/codegen/emitter.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The sizes that are random keys, each as its kernel's name and its position.
using KeyParameters = std::set<std::pair<std::string, size_t>>;

/// One PTX module with these kernels for a GPU, each with the name and the parameters that library.h
/// gives it. It calls no library. If `llvm_text` is not null, it gets the LLVM module that the PTX came from.
std::string ptx_module(const std::vector<Kernel>& kernels, const KeyParameters& keys, const Gpu& gpu,
                       std::string* llvm_text);

/// NVPTX's address spaces.
constexpr unsigned global_space = 1;
constexpr unsigned shared_space = 3;

class CudaEmitter final : public Emitter {
 public:
  CudaEmitter(llvm::IRBuilder<>& builder, const Gpu& gpu) : Emitter(builder), gpu_(gpu) {}

 private:
  /// The part of a load or store that one instruction does.
  struct Access {
    llvm::Value* address = nullptr;
    llvm::Align alignment;
    llvm::Value* mask = nullptr;
  };

  void emit(const Stmt& stmt) override;
  llvm::Value* compute(Expr expr) override;
  llvm::Value* load(Expr place) override;
  void write(Expr place, llvm::Value* data, int lanes) override;

  /// False if no one instruction does this store.
  bool start_async_copy(Expr to, Expr from);

  /// One for all lanes, or one for each.
  std::vector<Access> accesses_of(Expr place, int lanes);
  llvm::Value* address_at(Expr place, Expr offset);
  llvm::Value* lane_of(Expr vector, int lane);
  /// Of a vector that has so many `words` of 32 bits, or of a scalar that stands for one.
  llvm::Value* word_of(Expr vector, int words, int number);
  llvm::Value* dot_of_bytes(Expr expr);
  llvm::Value* shuffled(Expr expr);
  llvm::Value* tensor_core_product(Expr expr);

  const Gpu& gpu_;
  bool is_in_async_ = false;
};

}  // namespace ingot
