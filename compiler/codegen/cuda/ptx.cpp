#include "compiler/codegen/cuda/emitter.hpp"

#include <ingot/library.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "compiler/codegen/translation_unit.hpp"
#include "compiler/ir/expr/expansions.hpp"
#include "compiler/ir/loop/blocks.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

void annotate(llvm::Function& function, const char* key, int64_t value) {
  llvm::LLVMContext& context = function.getContext();
  llvm::Constant* number = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value);
  function.getParent()
      ->getOrInsertNamedMetadata("nvvm.annotations")
      ->addOperand(llvm::MDNode::get(
          context, {llvm::ValueAsMetadata::get(&function), llvm::MDString::get(context, key),
                    llvm::ConstantAsMetadata::get(number)}));
}

llvm::Function* declare_entry(llvm::Module& module, const Kernel& kernel) {
  llvm::IRBuilder<> types(module.getContext());
  std::vector<llvm::Type*> parameters;
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.is_argument()) parameters.push_back(types.getPtrTy(global_space));
  }
  parameters.insert(parameters.end(), kernel.sizes.size(), types.getInt64Ty());
  parameters.insert(parameters.end(), {types.getPtrTy(global_space), types.getInt32Ty()});
  llvm::Function* function =
      llvm::Function::Create(llvm::FunctionType::get(types.getVoidTy(), parameters, false),
                             llvm::GlobalValue::ExternalLinkage, INGOT_KERNEL_PREFIX + kernel.name, module);
  function->setCallingConv(llvm::CallingConv::PTX_Kernel);
  function->setDoesNotThrow();
  function->setConvergent();
  annotate(*function, "kernel", 1);
  annotate(*function, "maxntidx", kernel.thread_count());
  annotate(*function, "minctasm", 1);  // or ptxas spills registers to make room for a second block
  return function;
}

llvm::GlobalVariable* shared_array(llvm::Module& module, llvm::Type* type, const llvm::Twine& name,
                                   bool is_dynamic) {
  using Global = llvm::GlobalVariable;
  auto* memory =
      new Global(module, type, false, is_dynamic ? Global::ExternalLinkage : Global::InternalLinkage,
                 is_dynamic ? nullptr : llvm::UndefValue::get(type), name, nullptr, Global::NotThreadLocal,
                 shared_space);
  memory->setAlignment(llvm::Align(INGOT_GPU_ALIGNMENT));
  return memory;
}

llvm::Value* static_memory(llvm::Function& function, CudaEmitter& emitter, const Buffer& buffer) {
  llvm::Type* type = llvm::ArrayType::get(emitter.memory_type(buffer.dtype, 1), *buffer.extent.as_integer());
  if (buffer.scope != Scope::local)
    return shared_array(*function.getParent(), type, function.getName() + "_" + buffer.name, false);
  llvm::AllocaInst* memory = emitter.allocate(type, 1);
  memory->setAlignment(llvm::Align(INGOT_GPU_ALIGNMENT));
  return memory;
}

/// Where `buffer` lies in the shared memory that a launch asks for, after the `used` bytes of the others.
llvm::Value* dynamic_memory(llvm::IRBuilder<>& builder, const Buffer& buffer, int64_t& used) {
  llvm::Module& module = *builder.GetInsertBlock()->getModule();
  constexpr auto name = "shared_memory";
  llvm::Type* type = llvm::ArrayType::get(builder.getInt8Ty(), 0);
  llvm::Constant* memory =
      module.getOrInsertGlobal(name, type, [&] { return shared_array(module, type, name, true); });
  const int64_t bytes = *round_up(buffer.extent * size_of(buffer.dtype), INGOT_GPU_ALIGNMENT).as_integer();
  return builder.CreateConstGEP1_64(builder.getInt8Ty(), memory, std::exchange(used, used + bytes));
}

/// The argument is a key, or the negated address of one.
llvm::Value* key_in(llvm::Value* argument, llvm::IRBuilder<>& builder, CudaEmitter& emitter) {
  const auto load = [&]() -> llvm::Value* {
    llvm::Value* address =
        builder.CreateIntToPtr(builder.CreateNeg(argument), builder.getPtrTy(global_space));
    return builder.CreateLoad(builder.getInt64Ty(), address);
  };
  return emitter.branch(builder.CreateIsNeg(argument), load, [&] { return argument; });
}

void emit_entry(llvm::Module& module, const Kernel& kernel, const KeyParameters& keys, const Gpu& gpu) {
  llvm::Function* function = declare_entry(module, kernel);
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "", function));
  CudaEmitter emitter(builder, gpu);
  const bool has_dynamic_memory = shared_bytes(kernel) > INGOT_CUDA_STATIC_SHARED_BYTES;
  int64_t dynamic_bytes = 0;
  llvm::Argument* argument = function->arg_begin();
  for (const Buffer& buffer : kernel.buffers) {
    if (!buffer.is_argument()) {
      emitter.bind_buffer(buffer.name, buffer.scope == Scope::shared && has_dynamic_memory
                                           ? dynamic_memory(builder, buffer, dynamic_bytes)
                                           : static_memory(*function, emitter, buffer));
      continue;
    }
    // An input that nothing writes is read through a faster path, and at any time. That is not so of a kernel
    // that starts early.
    if (!starts_early(kernel)) {
      argument->addAttr(llvm::Attribute::NoAlias);
      if (buffer.scope == Scope::input) argument->addAttr(llvm::Attribute::ReadOnly);
    }
    argument->setName(buffer.name);
    emitter.bind_buffer(buffer.name, argument++);
  }
  for (size_t i = 0; i < kernel.sizes.size(); ++i, ++argument) {
    emitter.bind(kernel.sizes[i],
                 keys.contains({kernel.name, i}) ? key_in(argument, builder, emitter) : argument);
  }
  const auto special_register = [&](llvm::Intrinsic::ID which) {
    return builder.CreateZExt(builder.CreateIntrinsic(which, {}, {}), builder.getInt64Ty());
  };
  emitter.bind(kernel.task, special_register(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x));
  emitter.bind(kernel.thread, special_register(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x));
  emitter.emit_block(kernel.body);

  llvm::Value* status = emitter.status();
  emitter.if_else(builder.CreateIsNotNull(status), [&] {
    constexpr auto order = llvm::AtomicOrdering::Monotonic;
    builder.CreateAtomicCmpXchg(argument, builder.getInt32(0), builder.CreateAdd(argument + 1, status), {},
                                order, order);
  });
  builder.CreateRetVoid();
}

}  // namespace

std::string ptx_module(const std::vector<Kernel>& kernels, const KeyParameters& keys, const Gpu& gpu,
                       std::string* llvm_text) {
  TranslationUnit unit("nvptx64-nvidia-cuda", fmt::format("sm_{}", gpu.compute_capability),
                       fmt::format("+ptx{}", gpu.ptx_version), true);
  Rewriter expand_functions = expanding_library_functions();
  Rewriter expand_conversions = expanding_half_conversions(false);
  const auto expand = [&](Expr expr) { return expand_conversions(expand_functions(expr)); };
  for (const Kernel& kernel : kernels) emit_entry(unit.module(), rewritten(kernel, expand), keys, gpu);
  unit.finish(llvm_text);
  return unit.machine_code(unit.module(), llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace ingot
