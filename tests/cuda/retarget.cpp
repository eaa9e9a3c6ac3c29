// Rewrites an NVPTX module for the host, where the driver's double runs it.
//
//   retarget < model.ll > host.ll
//
// The arithmetic stays as it is. What only a GPU has becomes a call to emulation/hooks.hpp.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/TargetParser/Host.h>

#include <cstdlib>
#include <map>
#include <vector>

#include "tests/cuda/emulation/hooks.hpp"

namespace {

using namespace llvm;
using emulation::Access;

const std::map<StringRef, StringRef> instruction_hooks{
    {"llvm.nvvm.read.ptx.sreg.tid.x", "emulate_thread_index"},
    {"llvm.nvvm.read.ptx.sreg.ctaid.x", "emulate_block_index"},
    {"llvm.nvvm.barrier0", "emulate_barrier"},
    {"llvm.nvvm.shfl.sync.bfly.i32", "emulate_butterfly"},
    {"llvm.nvvm.shfl.sync.bfly.f32", "emulate_butterfly"},
    {"llvm.nvvm.mma.m16n8k16.row.col.f32.f32", "emulate_mma_f16"},
    {"llvm.nvvm.mma.m16n8k8.row.col.tf32", "emulate_mma_tf32"},
    {"llvm.nvvm.mma.m16n8k32.row.col.s8", "emulate_mma_s8_s8"},
    {"llvm.nvvm.mma.m16n8k32.row.col.s8.u8", "emulate_mma_s8_u8"},
    {"llvm.nvvm.mma.m16n8k32.row.col.u8.s8", "emulate_mma_u8_s8"},
    {"llvm.nvvm.mma.m16n8k32.row.col.u8", "emulate_mma_u8_u8"},
    {"dp4a.s32.s32 $0, $1, $2, $3;", "emulate_dp4a_s8_s8"},
    {"dp4a.s32.u32 $0, $1, $2, $3;", "emulate_dp4a_s8_u8"},
    {"dp4a.u32.s32 $0, $1, $2, $3;", "emulate_dp4a_u8_s8"},
    {"dp4a.u32.u32 $0, $1, $2, $3;", "emulate_dp4a_u8_u8"},
    {"llvm.nvvm.f2tf32.rna", "emulate_round_to_tf32"},
    {"llvm.nvvm.cp.async.commit.group", "emulate_commit_copies"},
    {"llvm.nvvm.cp.async.wait.group", "emulate_await_copies"},
    {"griddepcontrol.wait;", "emulate_follow"},
};

const std::map<StringRef, uint64_t> copied_bytes{
    {"llvm.nvvm.cp.async.ca.shared.global.4.s", 4},
    {"llvm.nvvm.cp.async.ca.shared.global.8.s", 8},

    {"llvm.nvvm.cp.async.cg.shared.global.16.s", 16},
};

[[noreturn]] void fail(const Twine& message) {
  errs() << "retarget: " << message << '\n';
  std::exit(1);
}

Value* call_hook(IRBuilder<>& builder, StringRef name, Type* result, ArrayRef<Value*> arguments) {
  std::vector<Type*> types;
  for (Value* argument : arguments) types.push_back(argument->getType());
  Module& module = *builder.GetInsertBlock()->getModule();
  return builder.CreateCall(module.getOrInsertFunction(name, FunctionType::get(result, types, false)),
                            arguments);
}

// Gives each shared array an address in the shared window, and lists their sizes.
void place_shared_arrays(Module& module) {
  IRBuilder<> builder(module.getContext());
  std::vector<uint64_t> sizes;
  for (GlobalVariable& array : make_early_inc_range(module.globals())) {
    if (array.getAddressSpace() != emulation::shared_space) continue;
    const uint64_t address = emulation::shared_address(sizes.size());
    sizes.push_back(module.getDataLayout().getTypeAllocSize(array.getValueType()));
    array.replaceAllUsesWith(ConstantExpr::getIntToPtr(builder.getInt64(address), array.getType()));
    array.eraseFromParent();
  }
  Constant* table = ConstantDataArray::get(module.getContext(), sizes);
  new GlobalVariable(module, table->getType(), true, GlobalValue::ExternalLinkage, table,
                     emulation::shared_sizes_symbol);
}

// Local arrays and constant tables stay in host memory.
bool is_private(const Value* pointer) {
  SmallVector<const Value*> objects;
  getUnderlyingObjects(pointer, objects, nullptr, 0);
  return all_of(objects, [](const Value* object) { return isa<AllocaInst, GlobalVariable>(object); });
}

void redirect(Use& pointer, Value* bytes, MaybeAlign alignment, Access access) {
  if (is_private(pointer)) return;
  IRBuilder<> builder(cast<Instruction>(pointer.getUser()));
  pointer = call_hook(
      builder, "emulate_access", pointer->getType(),
      {builder.CreatePtrToInt(pointer, builder.getInt64Ty()), builder.CreateZExt(bytes, builder.getInt64Ty()),
       builder.getInt64(alignment.valueOrOne().value()),
       builder.getInt32(pointer->getType()->getPointerAddressSpace()),
       builder.getInt32(static_cast<uint32_t>(access))});
}

void redirect_accesses(Instruction& instruction) {
  const auto size_of = [&](const Value* value) {
    const uint64_t bytes = instruction.getModule()->getDataLayout().getTypeStoreSize(value->getType());
    return ConstantInt::get(Type::getInt64Ty(value->getContext()), bytes);
  };
  if (auto* load = dyn_cast<LoadInst>(&instruction)) {
    redirect(load->getOperandUse(0), size_of(load), load->getAlign(), Access::read);
  } else if (auto* store = dyn_cast<StoreInst>(&instruction)) {
    redirect(store->getOperandUse(1), size_of(store->getValueOperand()), store->getAlign(), Access::write);
  } else if (auto* swap = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
    redirect(swap->getOperandUse(0), size_of(swap->getNewValOperand()), swap->getAlign(), Access::write);
  } else if (auto* fill = dyn_cast<MemIntrinsic>(&instruction)) {
    redirect(fill->getRawDestUse(), fill->getLength(), fill->getDestAlign(), Access::write);
    if (auto* copy = dyn_cast<MemTransferInst>(fill)) {
      redirect(copy->getRawSourceUse(), copy->getLength(), copy->getSourceAlign(), Access::read);
    }
  } else if (isa<AtomicRMWInst>(instruction)) {
    fail("atomicrmw is not emulated");
  }
}

// Passes the operands through `registers`, and takes the result from there.
void replace_by_hook(CallInst& call, StringRef hook, uint32_t site, Value* registers) {
  IRBuilder<> builder(&call);
  for (const Use& operand : call.args()) {
    Value* slot = builder.CreateConstGEP1_32(builder.getInt32Ty(), registers, operand.getOperandNo());
    builder.CreateAlignedStore(operand, slot, Align(4));
  }
  call_hook(builder, hook, builder.getVoidTy(), {builder.getInt32(site), registers});
  if (!call.getType()->isVoidTy())
    call.replaceAllUsesWith(builder.CreateAlignedLoad(call.getType(), registers, Align(4)));
  call.eraseFromParent();
}

void replace_copy(CallInst& call, uint64_t bytes) {
  IRBuilder<> builder(&call);
  call_hook(builder, "emulate_start_copy", builder.getVoidTy(),
            {builder.CreatePtrToInt(call.getArgOperand(0), builder.getInt64Ty()),
             builder.CreatePtrToInt(call.getArgOperand(1), builder.getInt64Ty()), builder.getInt64(bytes),
             call.getArgOperand(2)});
  call.eraseFromParent();
}

bool runs_on_the_host(const CallInst& call) {
  const Function* callee = call.getCalledFunction();
  if (callee == nullptr || callee->isTargetIntrinsic()) return false;
  if (!callee->isIntrinsic()) return !callee->isDeclaration();
  return call.doesNotAccessMemory() || isa<MemIntrinsic>(call) ||
         cast<IntrinsicInst>(call).isAssumeLikeIntrinsic();
}

void retarget(Function& function, uint32_t& sites) {
  std::vector<Instruction*> original;
  for (Instruction& instruction : instructions(function)) original.push_back(&instruction);

  IRBuilder<> entry(&function.getEntryBlock().front());
  Value* registers = entry.CreateAlloca(entry.getInt32Ty(), entry.getInt32(emulation::register_count));
  for (Instruction* instruction : original) {
    redirect_accesses(*instruction);
    auto* call = dyn_cast<CallInst>(instruction);
    if (call == nullptr || runs_on_the_host(*call)) continue;
    const auto* assembly = dyn_cast<InlineAsm>(call->getCalledOperand());
    const StringRef name =
        assembly != nullptr ? StringRef(assembly->getAsmString()) : call->getCalledOperand()->getName();
    if (instruction_hooks.contains(name)) {
      replace_by_hook(*call, instruction_hooks.at(name), ++sites, registers);
    } else if (copied_bytes.contains(name)) {
      replace_copy(*call, copied_bytes.at(name));

    } else {
      fail("\"" + name + "\" is not emulated");
    }
  }
}

bool is_kernel(const Function& function) {
  if (function.getCallingConv() == CallingConv::PTX_Kernel) return true;
  const NamedMDNode* annotations = function.getParent()->getNamedMetadata("nvvm.annotations");
  return annotations != nullptr && any_of(annotations->operands(), [&](const MDNode* annotation) {
           return mdconst::dyn_extract_or_null<Function>(annotation->getOperand(0)) == &function &&
                  any_of(annotation->operands(),
                         [](const MDOperand& key) { return key.equalsStr("kernel"); });
         });
}

// The kernel's name goes to an emulation::Entry that calls it.
void add_entry(Function& kernel) {
  IRBuilder<> builder(kernel.getContext());
  Function* entry = Function::Create(FunctionType::get(builder.getVoidTy(), {builder.getPtrTy()}, false),
                                     GlobalValue::ExternalLinkage, "", kernel.getParent());
  entry->takeName(&kernel);
  kernel.setLinkage(GlobalValue::InternalLinkage);
  kernel.setCallingConv(CallingConv::C);

  builder.SetInsertPoint(BasicBlock::Create(kernel.getContext(), "", entry));
  std::vector<Value*> arguments;
  for (const Argument& parameter : kernel.args()) {
    Value* slot = builder.CreateConstGEP1_32(builder.getInt64Ty(), entry->getArg(0), parameter.getArgNo());
    arguments.push_back(builder.CreateLoad(parameter.getType(), slot));
    if (!parameter.getType()->isPointerTy()) continue;
    // NVPTX widens accesses on the strength of this promise, later than the module that is run here.
    call_hook(builder, "emulate_assume_aligned", builder.getVoidTy(),
              {builder.CreatePtrToInt(arguments.back(), builder.getInt64Ty()),
               builder.getInt64(parameter.getParamAlign().valueOrOne().value())});
  }
  builder.CreateCall(&kernel, arguments);
  builder.CreateRetVoid();
}

}  // namespace

int main() {
  LLVMContext context;
  SMDiagnostic diagnostic;
  const std::unique_ptr<Module> module = parseIRFile("-", diagnostic, context);
  if (!module) fail(diagnostic.getMessage());

  place_shared_arrays(*module);
  std::vector<Function*> defined;
  for (Function& function : *module) {
    if (!function.isDeclaration()) defined.push_back(&function);
  }
  uint32_t sites = 0;
  for (Function* function : defined) {
    retarget(*function, sites);
    function->removeFnAttr("target-cpu");
    function->removeFnAttr("target-features");
    if (is_kernel(*function)) add_entry(*function);
  }
  module->setTargetTriple(sys::getProcessTriple());
  module->setDataLayout("");
  if (verifyModule(*module, &errs())) fail("the result is not valid");
  module->print(outs(), nullptr);
}
