#include "compiler/codegen/wasm/link.hpp"

#include <ingot/library.h>
#include <llvm/IR/Constants.h>
#include <llvm/Object/Wasm.h>

#include <algorithm>

#include "compiler/codegen/lld.hpp"
#include "compiler/codegen/objects.hpp"
#include "compiler/codegen/standalone/frame.hpp"
#include "compiler/codegen/translation_unit.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/temporary.hpp"

namespace ingot {
namespace {

// All engines have these limits, which are those of WebAssembly's JavaScript interface.
constexpr int64_t most_module_bytes = int64_t{1} << 30;
constexpr size_t most_parameters = 1000;
constexpr size_t most_locals = 50000;
constexpr size_t most_function_bytes = 7654321;

void require_small_module(int64_t bytes) {
  if (bytes < most_module_bytes) return;
  throw Error(fmt::format("the module takes {} bytes, and WebAssembly engines load {} at most", bytes,
                          most_module_bytes),
              "make the weights smaller with --weights");
}

void require_small_functions(const std::string& linked) {
  const auto file = llvm::cantFail(llvm::object::ObjectFile::createWasmObjectFile({linked, ""}));
  for (const llvm::wasm::WasmFunction& function : file->functions()) {
    size_t locals = file->types()[function.SigIndex].Params.size();
    for (const llvm::wasm::WasmLocalDecl& group : function.Locals) locals += group.Count;
    if (locals > most_locals || function.Size > most_function_bytes) {
      refuse("a function has {} variables in {} bytes, and WebAssembly engines load {} in {} at most", locals,
             function.Size, most_locals, most_function_bytes);
    }
  }
}

/// Only arrays are in this stack, and no function is recursive. The engine keeps the variables.
int64_t stack_bytes(const Module& module) {
  int64_t most = 0;
  for (const KernelSet& set : module.kernel_sets) {
    for (const Kernel& kernel : set.kernels) {
      int64_t bytes = 0;
      for (const Buffer& buffer : kernel.buffers) {
        if (buffer.scope == Scope::local) bytes += *buffer.extent.as_integer() * size_of(buffer.dtype);
      }
      most = std::max(most, bytes);
    }
  }
  // Except in code that is not optimised. That is a vector for each of a function's most variables.
  constexpr int64_t variables_bytes = 16 * most_locals;
  return most + variables_bytes + static_cast<int64_t>(FrameLayout(module, 0).end * sizeof(int64_t));
}

/// The linker puts a section with a name of its own after the constants.
std::string placeholder_object(const Module& module) {
  TranslationUnit unit(module.targets[0].triple, "mvp", "", false);
  llvm::Constant* data =
      llvm::ConstantDataArray::getString(unit.module().getContext(), weights_placeholder, false);
  auto* weights = llvm::cast<llvm::GlobalVariable>(
      unit.module().getOrInsertGlobal(module.standalone->weights_symbol(), data->getType()));
  weights->setInitializer(data);
  weights->setAlignment(llvm::Align(INGOT_BUFFER_ALIGNMENT));
  weights->setSection(weights_section);
  return unit.machine_code(unit.module(), llvm::CodeGenFileType::ObjectFile);
}

}  // namespace

void require_loadable_wasm(const Module& module) {
  require_small_module(module.weights.bytes());
  if (const size_t count = module.standalone->entries[0].run.parameters.size(); count > most_parameters) {
    throw Error(
        fmt::format("the inputs, outputs and sizes take {} parameters, and WebAssembly engines allow {}",
                    count, most_parameters),
        "join the model's columns into one tensor, or name fewer outputs with --only-output");
  }
}

std::string link_wasm(const Module& module, const std::vector<std::string>& objects) {
  const TemporaryFolder folder;  // LLD reads and writes only files
  const Standalone& standalone = *module.standalone;
  const Standalone::Entry& entry = standalone.entries[0];
  const std::string output = folder.path_of("model.wasm");
  const auto in_pages = [](int64_t bytes) { return llvm::alignTo(bytes, llvm::wasm::WasmPageSize); };
  std::vector<std::string> command{
      "wasm-ld",
      "-o",
      output,
      "--no-entry",
      "--strip-all",
      "--compress-relocations",
      "--stack-first",
      fmt::format("-zstack-size={}", in_pages(unused_wasm_bytes + stack_bytes(module))),
      fmt::format("--initial-heap={}", in_pages(module.weights.bytes()))};
  for (const std::string& name : {entry.run.name, entry.arena_bytes.name, standalone.error_function,
                                  standalone.weights_symbol()})  // which would else be dropped if unused
    command.push_back("--export=" + name);
  if (!module.targets[0].prefers_size) command.emplace_back("--keep-section=name");  // for profilers
  if (entry.shapes) command.push_back("--export=" + entry.shapes->name);
  for (size_t i = 0; i < objects.size(); ++i)
    command.push_back(folder.write(fmt::format("{}.o", i), objects[i]));
  command.push_back(folder.write("weights.o", placeholder_object(module)));
  run_lld(command);

  std::string linked = read_file(output);
  require_small_functions(linked);
  constexpr int64_t stamp_and_lengths_bytes = 64;
  require_small_module(std::ssize(linked) + module.weights.bytes() + stamp_and_lengths_bytes);
  return linked;
}

}  // namespace ingot
