#include "compiler/codegen/kernel_emitter.hpp"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "compiler/codegen/expression_emitter.hpp"
#include "compiler/expr/half_conversions.hpp"

namespace ingot {
namespace {

using llvm::Value;

class StatementEmitter {
 public:
  StatementEmitter(llvm::IRBuilder<>& builder, ExpressionEmitter& expressions, const Target& target)
      : builder_(builder), expressions_(expressions), target_(target) {}

  void emit_loop(Expr counter, Value* begin, Value* end, const Block& block) {
    llvm::BasicBlock* before = builder_.GetInsertBlock();
    llvm::BasicBlock* body = new_block();
    llvm::BasicBlock* after = new_block();
    builder_.CreateCondBr(builder_.CreateICmpSLT(begin, end), body, after);
    builder_.SetInsertPoint(body);
    llvm::PHINode* index = builder_.CreatePHI(builder_.getInt64Ty(), 2, counter->name);
    index->addIncoming(begin, before);
    expressions_.bind(counter, index);
    emit(block);
    Value* next = builder_.CreateAdd(index, builder_.getInt64(1), "", true, true);
    index->addIncoming(next, builder_.GetInsertBlock());
    // LLVM guesses how hot a loop is from its depth, and would spill a tile to keep an epilogue's constants.
    const bool is_tile = std::ranges::any_of(block, [&](const Stmt& stmt) { return is_tile_step(stmt); });
    llvm::MDNode* weights =
        llvm::MDBuilder(builder_.getContext()).createBranchWeights(is_tile ? 1 << 16 : 8, 1);
    builder_.CreateCondBr(builder_.CreateICmpNE(next, end), body, after, weights);
    builder_.SetInsertPoint(after);
  }

 private:
  llvm::BasicBlock* new_block() {
    return llvm::BasicBlock::Create(builder_.getContext(), "", builder_.GetInsertBlock()->getParent());
  }

  Value* emit(const Block& block) {
    for (const Stmt& stmt : block) emit(stmt);
    return nullptr;
  }

  void emit(const Stmt& stmt) {
    expressions_.begin_statement();
    switch (stmt.kind) {
      case Stmt::Kind::let:
      case Stmt::Kind::assign: {
        Value* value = expressions_.evaluate(splat(stmt.value, stmt.target->lanes));
        if (stmt.kind == Stmt::Kind::let) expressions_.declare(stmt.target);
        return expressions_.assign(stmt.target, is_tile_step(stmt) ? pinned(value) : value);
      }
      case Stmt::Kind::store: return expressions_.store(stmt.target, stmt.value);
      case Stmt::Kind::prefetch: return expressions_.prefetch(stmt.target);
      case Stmt::Kind::barrier: return;
      case Stmt::Kind::loop:
        return emit_loop(stmt.target, builder_.getInt64(0), expressions_.evaluate(stmt.target[0]), stmt.body);
      case Stmt::Kind::repeat: return emit_repeat(stmt);
      case Stmt::Kind::branch:
        expressions_.branch(
            expressions_.evaluate(stmt.value), [&] { return emit(stmt.body); },
            [&] { return emit(stmt.otherwise); });
    }
  }

  [[nodiscard]] bool is_tile_step(const Stmt& stmt) const {
    return stmt.kind == Stmt::Kind::assign && stmt.value.is(Op::fma) && stmt.value[2] == stmt.target &&
           stmt.target.dtype() == DType::float32 && stmt.target->lanes == target_.lanes;
  }

  /// A tile fills the registers exactly, in the order in which it is written. LLVM would start loads early
  /// and spill, to hide latencies that the core hides by itself. An empty instruction that it may not move
  /// stops that.
  Value* pinned(Value* sum) {
    auto* type = llvm::FunctionType::get(sum->getType(), {sum->getType()}, false);
    llvm::CallInst* call = builder_.CreateCall(
        llvm::InlineAsm::get(type, "", target_.arch == "x86_64" ? "=v,0" : "=w,0", true), {sum});
    call->setOnlyAccessesInaccessibleMemory();
    call->setDoesNotThrow();
    call->addFnAttr(llvm::Attribute::WillReturn);
    return call;
  }

  void emit_repeat(const Stmt& stmt) {
    llvm::BasicBlock* test = new_block();
    llvm::BasicBlock* body = new_block();
    llvm::BasicBlock* after = new_block();
    builder_.CreateBr(test);
    builder_.SetInsertPoint(test);
    builder_.CreateCondBr(expressions_.evaluate(stmt.value), body, after);
    builder_.SetInsertPoint(body);
    emit(stmt.body);
    builder_.CreateBr(test);
    builder_.SetInsertPoint(after);
  }

  llvm::IRBuilder<>& builder_;
  ExpressionEmitter& expressions_;
  const Target& target_;
};

/// Starts a function that gives a status, and points the builder into it.
llvm::Function* begin_function(llvm::IRBuilder<>& builder, llvm::Module& module, const std::string& name,
                               const std::vector<llvm::Type*>& parameters, const Target& target) {
  auto* type = llvm::FunctionType::get(builder.getInt32Ty(), parameters, false);
  llvm::Function* function = llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, name, module);
  function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  function->setDoesNotThrow();
  function->addFnAttr("tune-cpu", target.cpu);
  const std::string vector_bits = std::to_string(32 * target.lanes);
  function->addFnAttr("prefer-vector-width", vector_bits);
  function->addFnAttr("min-legal-vector-width", vector_bits);
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
  return function;
}

/// The kernel proper. Each buffer is a parameter of its own, since only a parameter can be noalias.
llvm::Function* emit_body(llvm::Module& module, const Kernel& kernel, const std::string& symbol,
                          const Target& target) {
  llvm::IRBuilder<> builder(module.getContext());
  std::vector<llvm::Type*> parameters(2 + kernel.sizes.size(), builder.getInt64Ty());
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.scope != Scope::local) parameters.push_back(builder.getPtrTy());
  }
  llvm::Function* function = begin_function(builder, module, symbol + ".body", parameters, target);
  ExpressionEmitter expressions(builder);
  llvm::Argument* argument = function->getArg(1);
  for (const Expr size : kernel.sizes) expressions.bind(size, ++argument);
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.scope == Scope::local) {
      llvm::AllocaInst* memory =
          expressions.allocate(expressions.memory_type(buffer.dtype, 1), *buffer.extent.as_integer());
      memory->setAlignment(llvm::Align(size_of(DType::float32) * target.lanes));
      expressions.bind_buffer(buffer.name, memory);
    } else {
      (++argument)->addAttr(llvm::Attribute::NoAlias);
      argument->setName(buffer.name);
      expressions.bind_buffer(buffer.name, argument);
    }
  }
  StatementEmitter(builder, expressions, target)
      .emit_loop(kernel.task, function->getArg(0), function->getArg(1), kernel.body);
  builder.CreateRet(expressions.status());
  return function;
}

}  // namespace

void emit_kernel(llvm::Module& module, const Kernel& portable, const std::string& symbol,
                 const Target& target) {
  Rewriter expand = expanding_half_conversions(target.arch == "x86_64" && !target.has("f16c"));
  const Kernel kernel = rewritten(portable, std::ref(expand));
  llvm::Function* body = emit_body(module, kernel, symbol, target);

  llvm::IRBuilder<> builder(module.getContext());
  llvm::Type* pointer = builder.getPtrTy();
  llvm::Type* integer = builder.getInt64Ty();
  const llvm::Function* entry =
      begin_function(builder, module, symbol, {pointer, pointer, integer, integer, pointer}, target);
  const auto entry_of = [&](llvm::Type* type, unsigned array, size_t position) {
    return builder.CreateLoad(type, builder.CreateConstGEP1_64(type, entry->getArg(array), position));
  };
  ExpressionEmitter expressions(builder);
  std::vector<Value*> arguments{entry->getArg(2), entry->getArg(3)};
  for (size_t i = 0; i < kernel.sizes.size(); ++i) {
    expressions.bind(kernel.sizes[i], arguments.emplace_back(entry_of(integer, 1, i)));
  }
  const Exprs offsets = scratch_offsets(kernel);
  size_t passed = 0;
  for (size_t i = 0; i < kernel.buffers.size(); ++i) {
    if (kernel.buffers[i].is_argument()) {
      arguments.push_back(entry_of(pointer, 0, passed++));
    } else if (kernel.buffers[i].scope != Scope::local) {
      arguments.push_back(
          builder.CreateGEP(builder.getInt8Ty(), entry->getArg(4), expressions.evaluate(offsets[i])));
    }
  }
  builder.CreateRet(builder.CreateCall(body, arguments));
}

}  // namespace ingot
