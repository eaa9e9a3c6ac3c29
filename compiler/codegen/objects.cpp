#include "compiler/codegen/objects.hpp"

#include <ingot/library.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/codegen/cpu/kernel_emitter.hpp"
#include "compiler/codegen/cuda/ptx.hpp"
#include "compiler/codegen/llvm_passes.hpp"
#include "compiler/codegen/opencl/source.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/parallel.hpp"
#include "compiler/support/text.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

std::string symbol_of(const Kernel& kernel) { return INGOT_KERNEL_PREFIX + kernel.name; }

/// One module, on its way to being an object file.
class Unit {
 public:
  Unit(const Target& target, const ObjectOptions& options, bool optimizes)
      : options_(options), optimizes_(optimizes), module_("ingot", context_) {
    std::string error;
    std::string features = join(target.features, ",", [](const std::string& name) { return "+" + name; });
    if (target.has("avx512f")) features += ",+evex512";
    if (target.has("sse4.2")) features += ",+prfchw";  // those that lack it ignore it
    machine_.reset(
        llvm::TargetRegistry::lookupTarget(target.triple, error)
            ->createTargetMachine(target.triple, target.arch == "x86_64" ? "x86-64" : "generic", features, {},
                                  llvm::Reloc::PIC_, {},
                                  optimizes ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None));
    module_.setTargetTriple(target.triple);
    module_.setDataLayout(machine_->createDataLayout());
  }

  llvm::Module& module() { return module_; }

  Objects finish() {
    verify_module(module_);
    if (optimizes_) optimize(module_, *machine_);
    Objects objects;
    if (options_.keeps_llvm_text) llvm::raw_string_ostream(objects.llvm_text) << module_;
    if (options_.keeps_assembly) {
      objects.assembly =
          machine_code(*llvm::CloneModule(module_), *machine_, llvm::CodeGenFileType::AssemblyFile);
    }
    objects.files = {machine_code(module_, *machine_, llvm::CodeGenFileType::ObjectFile)};
    return objects;
  }

 private:
  const ObjectOptions& options_;
  bool optimizes_;
  llvm::LLVMContext context_;
  llvm::Module module_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

struct Share {
  const Target* target = nullptr;
  bool optimizes = false;
  std::vector<const Kernel*> kernels;
};

/// The kernels of each unit.
std::vector<Share> share_out(const KernelSet& set, const Target& target, const ObjectOptions& options) {
  constexpr size_t most_optimized_brief_kernels = 200;
  const size_t kernels_per_unit = std::clamp<size_t>(set.kernels.size() / 32, 2, 64);
  std::vector<Share> shares;
  for (const bool optimizes : {true, false}) {
    size_t brief = 0;
    for (size_t i = 0; i < set.kernels.size(); ++i) {
      if (set.kernels[i].is_on_gpu()) continue;
      const bool is_hurried = set.is_brief[i] && ++brief > most_optimized_brief_kernels;
      if (optimizes != (options.optimizes && !is_hurried)) continue;
      if (shares.empty() || shares.back().optimizes != optimizes ||
          shares.back().kernels.size() == kernels_per_unit)
        shares.push_back({&target, optimizes});
      shares.back().kernels.push_back(&set.kernels[i]);
    }
  }
  return shares;
}

llvm::Constant* kernel_pointer(llvm::Module& module, const Kernel& kernel) {
  llvm::LLVMContext& context = module.getContext();
  if (kernel.is_on_gpu()) return llvm::ConstantPointerNull::get(llvm::PointerType::get(context, 0));
  auto* function = llvm::cast<llvm::Function>(
      module.getOrInsertFunction(symbol_of(kernel), llvm::Type::getInt32Ty(context)).getCallee());
  function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  return function;
}

/// The IngotLibrary of library.h.
void emit_table(llvm::Module& module, const Module& held, const std::string& gpu_code) {
  llvm::LLVMContext& context = module.getContext();
  const auto integer = [&](unsigned bits, uint64_t value) {
    return llvm::ConstantInt::get(context, llvm::APInt(bits, value));
  };
  const auto global = [&](const char* name, llvm::Constant* content) {
    auto* variable = llvm::cast<llvm::GlobalVariable>(
        module.getOrInsertGlobal(fmt::format("ingot.{}", name), content->getType()));
    variable->setInitializer(content);
    variable->setConstant(true);
    variable->setLinkage(llvm::GlobalValue::PrivateLinkage);
    return variable;
  };
  const auto text = [&](const char* name, const std::string& content) {
    return global(name, llvm::ConstantDataArray::getString(context, content));
  };
  llvm::Constant* null = llvm::ConstantPointerNull::get(llvm::PointerType::get(context, 0));
  std::vector<llvm::Constant*> functions;
  for (const KernelSet& set : held.kernel_sets) {
    for (const Kernel& kernel : set.kernels) functions.push_back(kernel_pointer(module, kernel));
  }
  llvm::GlobalVariable* weights = global("weights", integer(8, 0));
  weights->setSection(weights_section);
  std::vector<llvm::Constant*> externals;
  for (const std::string& name : held.functions) {
    auto* function = llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getInt32Ty(context), false),
                                            llvm::GlobalValue::ExternalWeakLinkage, name, module);
    function->setVisibility(llvm::GlobalValue::HiddenVisibility);
    externals.push_back(function);
  }
  const auto list = [&](const char* name, const std::vector<llvm::Constant*>& entries) {
    return global(name,
                  llvm::ConstantArray::get(llvm::ArrayType::get(null->getType(), entries.size()), entries));
  };
  llvm::GlobalVariable* table = global(
      "table", llvm::ConstantStruct::getAnon(
                   {integer(32, INGOT_LIBRARY_VERSION), integer(32, functions.size()), integer(64, 0),
                    list("kernels", functions), weights, integer(64, held.weights.bytes()),
                    text("features", join(common_features(held.targets), ",")),
                    gpu_code.empty() ? null : text("gpu_code", gpu_code), list("functions", externals)}));
  table->setName(INGOT_LIBRARY_SYMBOL);
  table->setConstant(false);  // so that it starts .data, where the writer finds it
  table->setLinkage(llvm::GlobalValue::ExternalLinkage);
}

/// Without object files.
Objects compile_for_gpu(const KernelSet& set, const std::optional<Gpu>& gpu, bool keeps_llvm_text) {
  Objects objects;
  if (!gpu) return objects;
  std::vector<Kernel> kernels = set.kernels;
  kernels.insert(kernels.end(), set.runtime_kernels.begin(), set.runtime_kernels.end());
  if (std::ranges::none_of(kernels, &Kernel::is_on_gpu)) return objects;
  objects.gpu_code = gpu->api == Gpu::Api::cuda ? ptx_module(kernels, set.key_parameters, *gpu,
                                                             keeps_llvm_text ? &objects.llvm_text : nullptr)
                                                : opencl_source(kernels);
  return objects;
}

}  // namespace

Objects compile_objects(const Module& module, const ObjectOptions& options) {
  const std::vector<Target>& targets = module.targets;
  Objects objects = compile_for_gpu(module.kernel_sets.front(), targets.front().gpu, options.keeps_llvm_text);
  std::vector<Share> shares;
  for (size_t i = 0; i < targets.size(); ++i)
    std::ranges::move(share_out(module.kernel_sets[i], targets[i], options), std::back_inserter(shares));
  if (shares.empty()) shares.push_back({&targets.front()});  // to hold the table
  std::vector<Objects> parts(shares.size());
  parallel_for(shares.size(), [&](size_t part) {
    const Share& share = shares[part];
    Unit unit(*share.target, options, share.optimizes);
    for (const Kernel* kernel : share.kernels)
      emit_kernel(unit.module(), *kernel, symbol_of(*kernel), *share.target);
    if (part == 0) emit_table(unit.module(), module, objects.gpu_code);
    parts[part] = unit.finish();
  });
  const bool has_gpu_text = !objects.llvm_text.empty();
  for (Objects& part : parts) {
    objects.files.push_back(std::move(part.files[0]));
    if (!has_gpu_text) objects.llvm_text += part.llvm_text;
    objects.assembly += part.assembly;
  }
  return objects;
}

std::string empty_object(const Target& target) { return Unit(target, {}, false).finish().files[0]; }

}  // namespace ingot
