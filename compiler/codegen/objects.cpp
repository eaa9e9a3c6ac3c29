#include "compiler/codegen/objects.hpp"

#include <ingot/library.h>
#include <llvm/IR/Constants.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/codegen/cpu/emitter.hpp"
#include "compiler/codegen/cuda/emitter.hpp"
#include "compiler/codegen/footprint.hpp"
#include "compiler/codegen/opencl/source.hpp"
#include "compiler/codegen/standalone/parts.hpp"
#include "compiler/codegen/standalone/platform.hpp"
#include "compiler/codegen/translation_unit.hpp"
#include "compiler/codegen/wasm/link.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/parallel.hpp"
#include "compiler/support/text.hpp"
#include "compiler/target/fleet.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot {
namespace {

std::string symbol_of(const Kernel& kernel, const Module& module) {
  return module.standalone ? module.standalone->private_symbol(kernel.name)
                           : INGOT_KERNEL_PREFIX + kernel.name;
}

/// What code may use before it has asked the machine.
Target baseline_of(Target target) {
  if (target.has_threads())
    std::erase_if(target.features, [](const std::string& name) { return name != "neon"; });
  return target;
}

TranslationUnit unit_for(const Target& target, bool optimizes) {
  std::string features = join(target.features, ",", [](const std::string& name) { return "+" + name; });
  if (target.has("avx512f")) features += ",+evex512";
  if (target.has("sse4.2")) features += ",+prfchw";  // those that lack it ignore it
  // Every engine that has vectors has these three. The first spares us memmove.
  if (target.arch == "wasm32")
    return {target.triple, "mvp", "+bulk-memory,+sign-ext,+nontrapping-fptoint," + features, optimizes};
  // A Cortex-M runs its instructions in order, so LLVM must know which it is. Its name implies an FPU.
  if (is_scalar(target)) return {target.triple, target.cpu, "-fpregs," + features, optimizes};
  return {target.triple, target.arch == "x86_64" ? "x86-64" : "generic", features, optimizes};
}

/// A plan's own code runs too briefly for its speed to matter, and must leave the FPU alone until it has
/// found one.
void add_attributes(llvm::Module& unit, const Target& target, bool is_plan) {
  const bool is_small = target.prefers_size || (is_plan && is_scalar(target));
  for (llvm::Function& function : unit) {
    if (function.isDeclaration()) continue;
    if (is_small) function.addFnAttr(llvm::Attribute::OptimizeForSize);
    if (is_small && is_plan) function.addFnAttr(llvm::Attribute::MinSize);
    if (is_plan && is_scalar(target)) function.addFnAttr(llvm::Attribute::NoImplicitFloat);
  }
}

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

llvm::Constant* kernel_pointer(llvm::Module& module, const Kernel& kernel, const Module& held) {
  llvm::LLVMContext& context = module.getContext();
  if (kernel.is_on_gpu()) return llvm::ConstantPointerNull::get(llvm::PointerType::get(context, 0));
  auto* function = llvm::cast<llvm::Function>(
      module.getOrInsertFunction(symbol_of(kernel, held), llvm::Type::getInt32Ty(context)).getCallee());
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
    for (const Kernel& kernel : set.kernels) functions.push_back(kernel_pointer(module, kernel, held));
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

/// Empty if no kernel runs on the GPU.
std::string compile_for_gpu(const KernelSet& set, const Gpu& gpu, std::string* llvm_text) {
  std::vector<Kernel> kernels;
  std::ranges::copy_if(set.kernels, std::back_inserter(kernels), &Kernel::is_on_gpu);
  kernels.insert(kernels.end(), set.runtime_kernels.begin(), set.runtime_kernels.end());
  if (kernels.empty()) return {};
  return gpu.api == Gpu::Api::cuda ? ptx_module(kernels, set.key_parameters, gpu, llvm_text)
                                   : opencl_source(kernels);
}

}  // namespace

Objects compile_objects(const Module& module, const ObjectOptions& options) {
  const std::vector<Target>& targets = module.targets;
  if (module.standalone && targets.front().system == System::webassembly) require_loadable_wasm(module);
  Objects objects;
  if (const std::optional<Gpu>& gpu = targets.front().gpu)
    objects.gpu_code = compile_for_gpu(module.kernel_sets.front(), *gpu,
                                       options.keeps_llvm_text ? &objects.llvm_text : nullptr);
  std::vector<Share> shares;
  for (size_t i = 0; i < targets.size(); ++i)
    std::ranges::move(share_out(module.kernel_sets[i], targets[i], options), std::back_inserter(shares));
  // The first unit holds the table, or else a standalone model's own functions.
  const Target baseline = baseline_of(targets.front());
  constexpr size_t most_optimized_calls = 2000;
  size_t calls = 0;
  for (const Module::Entry& entry : module.entries) calls += entry.plans[0].calls.size();
  if (module.standalone) shares.insert(shares.begin(), {&baseline, calls <= most_optimized_calls});
  if (shares.empty()) shares.push_back({&targets.front()});
  const bool keeps_cpu_text = options.keeps_llvm_text && objects.llvm_text.empty();
  std::vector<std::string> texts(shares.size());
  std::vector<std::string> assemblies(shares.size());
  const bool has_footprint = module.standalone && baseline.system != System::webassembly;
  std::vector<StackFrames> frames(shares.size());
  objects.files.resize(shares.size());
  parallel_for(shares.size(), [&](size_t part) {
    const Share& share = shares[part];
    TranslationUnit unit = unit_for(*share.target, share.optimizes);
    for (const Kernel* kernel : share.kernels)
      emit_kernel(unit.module(), *kernel, symbol_of(*kernel, module), *share.target, options.calls_libm);
    if (part == 0 && module.standalone) emit_standalone(unit.module(), module);
    if (part == 0 && !module.standalone) emit_table(unit.module(), module, objects.gpu_code);
    if (module.standalone) suit_platform(unit.module(), module);
    add_attributes(unit.module(), *share.target, part == 0 && module.standalone);
    unit.finish(keeps_cpu_text ? &texts[part] : nullptr);
    if (has_footprint) record_frames(unit.module(), frames[part]);
    if (options.keeps_assembly)
      assemblies[part] =
          unit.machine_code(*llvm::CloneModule(unit.module()), llvm::CodeGenFileType::AssemblyFile);
    objects.files[part] = unit.machine_code(unit.module(), llvm::CodeGenFileType::ObjectFile);
  });
  if (has_footprint) objects.footprint = footprint_of(module, objects.files, frames);
  objects.llvm_text += join(texts, "");
  objects.assembly = join(assemblies, "");
  return objects;
}

std::string weights_object(const Module& module) {
  static_assert(placeholder_bytes == INGOT_BUFFER_ALIGNMENT);
  TranslationUnit unit = unit_for(baseline_of(module.targets.front()), false);
  auto* type = llvm::ArrayType::get(llvm::Type::getInt8Ty(unit.module().getContext()), placeholder_bytes);
  auto* weights = llvm::cast<llvm::GlobalVariable>(
      unit.module().getOrInsertGlobal(module.standalone->weights_symbol(), type));
  weights->setInitializer(llvm::Constant::getNullValue(type));
  weights->setConstant(true);
  weights->setAlignment(llvm::Align(placeholder_bytes));
  weights->setVisibility(llvm::GlobalValue::HiddenVisibility);
  suit_platform(unit.module(), module);
  return unit.machine_code(unit.module(), llvm::CodeGenFileType::ObjectFile);
}

std::string empty_object(const Target& target) {
  TranslationUnit unit = unit_for(target, false);
  return unit.machine_code(unit.module(), llvm::CodeGenFileType::ObjectFile);
}

}  // namespace ingot
