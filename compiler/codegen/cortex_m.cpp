#include "compiler/codegen/cortex_m.hpp"

#include <llvm/TargetParser/Triple.h>

#include <string>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot {

std::optional<TargetRequest> as_cortex_m(TargetRequest request) {
  const llvm::Triple triple(llvm::Triple::normalize(request.triple));
  const bool is_arm = triple.getArch() == llvm::Triple::arm || triple.getArch() == llvm::Triple::thumb;
  if (!is_arm || !triple.isOSUnknown() || triple.isAndroid()) return std::nullopt;

  const auto hint = "use -mtriple=thumbv7em-none-eabihf with -mcpu=cortex-m4 or -mcpu=cortex-m7";
  const bool is_v7em = triple.getSubArch() == llvm::Triple::ARMSubArch_v7em;
  if (request.cpu.empty() && is_v7em) request.cpu = "cortex-m4";
  if (request.cpu.find(',') != std::string::npos)
    throw Error(fmt::format("a microcontroller has one CPU, and -mcpu lists {}", in_quotes(request.cpu)),
                hint);
  if (!request.cpu.empty() && request.cpu != "cortex-m4" && request.cpu != "cortex-m7")
    throw Error(fmt::format("the CPU {} is not supported", in_quotes(request.cpu)), hint);
  if (!is_v7em && triple.getSubArch() != llvm::Triple::NoSubArch)
    throw Error(fmt::format("the triple {} is not supported", in_quotes(request.triple)), hint);
  if (request.cpu.empty())
    throw Error(fmt::format("the triple {} needs -mcpu", in_quotes(request.triple)), hint);

  // As in GCC, Clang and Rust, the soft ABI has no FPU unless one is asked for.
  std::string& abi = request.float_abi;
  if (abi.empty()) abi = triple.getEnvironment() == llvm::Triple::EABIHF ? "hard" : "soft";
  if (abi != "hard" && abi != "softfp" && abi != "soft")
    refuse("-mfloat-abi is {}, but must be hard, softfp or soft", in_quotes(abi));
  if (abi == "soft") request.attributes.insert(0, "-fpregs,");
  request.triple = abi == "hard" ? "thumbv7em-none-eabihf" : "thumbv7em-none-eabi";
  return request;
}

void check_cortex_m(const Target& target) {
  if (!target.has("dsp")) refuse("every {} has the feature dsp, and -mattr cannot take it away", target.cpu);
  if (target.triple.ends_with("hf") && !has_fpu(target))
    throw Error("the hard-float ABI needs an FPU", "use -mtriple=thumbv7em-none-eabi");
  if (target.has("fp64") && !target.has("fp-armv8d16sp"))
    throw Error("only the FPU of a cortex-m7 can have float64", "use -mcpu=cortex-m7, or leave -mattr out");
}

}  // namespace ingot
