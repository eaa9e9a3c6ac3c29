#include "compiler/codegen/cpu/emitter.hpp"

#include <llvm/IR/Module.h>

#include "compiler/codegen/cpu/short_strides.hpp"
#include "compiler/ir/expr/expansions.hpp"

namespace ingot {
namespace {

using llvm::Value;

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
                          const Target& target, bool calls_libm) {
  llvm::IRBuilder<> builder(module.getContext());
  std::vector<llvm::Type*> parameters(2 + kernel.sizes.size(), builder.getInt64Ty());
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.scope != Scope::local) parameters.push_back(builder.getPtrTy());
  }
  llvm::Function* function = begin_function(builder, module, symbol + ".body", parameters, target);
  CpuEmitter emitter(builder, target, calls_libm);
  llvm::Argument* argument = function->getArg(1);
  for (const Expr size : kernel.sizes) emitter.bind(size, ++argument);
  for (const Buffer& buffer : kernel.buffers) {
    emitter.note_extent(buffer);
    if (buffer.scope == Scope::local) {
      llvm::AllocaInst* memory =
          emitter.allocate(emitter.memory_type(buffer.dtype, 1), *buffer.extent.as_integer());
      memory->setAlignment(llvm::Align(size_of(DType::float32) * target.lanes));
      emitter.bind_buffer(buffer.name, memory);
    } else {
      (++argument)->addAttr(llvm::Attribute::NoAlias);
      argument->setName(buffer.name);
      if (buffer.scope == Scope::output) emitter.note_output(buffer.name);
      emitter.bind_buffer(buffer.name, argument);
    }
  }
  emitter.emit_loop(kernel.task, function->getArg(0), function->getArg(1), kernel.body);
  builder.CreateRet(emitter.status());
  return function;
}

}  // namespace

void emit_kernel(llvm::Module& module, const Kernel& portable, const std::string& symbol,
                 const Target& target, bool calls_libm) {
  const bool converts_float16 = target.arch == "aarch64" || target.has("f16c") || target.has("vfp4d16sp");
  Rewriter expand = expanding_half_conversions(!converts_float16);
  Kernel kernel = rewritten(portable, std::ref(expand));
  kernel.body = with_short_strides_shuffled(kernel.body, target);
  llvm::Function* body = emit_body(module, kernel, symbol, target, calls_libm);

  llvm::IRBuilder<> builder(module.getContext());
  llvm::Type* pointer = builder.getPtrTy();
  llvm::Type* integer = builder.getInt64Ty();
  const llvm::Function* entry =
      begin_function(builder, module, symbol, {pointer, pointer, integer, integer, pointer}, target);
  const auto entry_of = [&](llvm::Type* type, unsigned array, size_t position) {
    return builder.CreateLoad(type, builder.CreateConstGEP1_64(type, entry->getArg(array), position));
  };
  CpuEmitter emitter(builder, target, calls_libm);
  std::vector<Value*> arguments{entry->getArg(2), entry->getArg(3)};
  for (size_t i = 0; i < kernel.sizes.size(); ++i) {
    emitter.bind(kernel.sizes[i], arguments.emplace_back(entry_of(integer, 1, i)));
  }
  const Exprs offsets = scratch_offsets(kernel);
  size_t passed = 0;
  for (size_t i = 0; i < kernel.buffers.size(); ++i) {
    if (kernel.buffers[i].is_argument()) {
      arguments.push_back(entry_of(pointer, 0, passed++));
    } else if (kernel.buffers[i].scope != Scope::local) {
      arguments.push_back(
          builder.CreateGEP(builder.getInt8Ty(), entry->getArg(4), emitter.evaluate(offsets[i])));
    }
  }
  builder.CreateRet(builder.CreateCall(body, arguments));
}

}  // namespace ingot
