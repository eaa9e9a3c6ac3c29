#include "compiler/codegen/machine.hpp"

#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/Host.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ingot/hwcaps.hpp>
#include <optional>
#include <span>
#include <sstream>
#include <utility>

#include "compiler/codegen/cortex_m.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"
#include "compiler/target/fleet.hpp"
#include "compiler/target/request.hpp"

namespace ingot {
namespace {

// Only these are ever switched on, so an artifact asks of a machine just what its code can use.
constexpr auto x86_features = std::to_array<std::string_view>(
    {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "avx", "avx2", "fma", "f16c", "bmi", "bmi2", "avx512f",
     "avx512vl", "avx512bw", "avx512dq", "avxvnni", "avx512vnni"});
constexpr auto arm_features = std::to_array<std::string_view>({"neon", "dotprod", "i8mm"});
constexpr auto wasm_features = std::to_array<std::string_view>({"simd128"});
constexpr auto cortex_m_features =
    std::to_array<std::string_view>({"dsp", "vfp4d16sp", "fp-armv8d16sp", "fp64"});

struct Architecture {
  std::string_view name;
  llvm::Triple::ArchType type;
  std::string_view default_cpu;
  std::span<const std::string_view> features;
  std::string_view attributes;  ///< that -mattr starts from
};
constexpr auto architectures = std::to_array<Architecture>({
    {"x86_64", llvm::Triple::x86_64, "x86-64", x86_features},
    {"aarch64", llvm::Triple::aarch64, "generic", arm_features},
    {"wasm32", llvm::Triple::wasm32, "generic", wasm_features, "+simd128,"},
    {"thumbv7em", llvm::Triple::thumb, "cortex-m4", cortex_m_features},
});

/// The system that a triple names, and that triple as LLVM should see it. Code for glibc also suits musl.
std::optional<std::pair<System, std::string>> system_of(const llvm::Triple& triple, const std::string& arch) {
  if (arch == "wasm32") return {{System::webassembly, "wasm32-unknown-unknown"}};
  if (arch == "thumbv7em") {
    if (triple.getSubArch() != llvm::Triple::ARMSubArch_v7em || !triple.isOSUnknown()) return std::nullopt;
    const bool passes_floats_in_fpu = triple.getEnvironment() == llvm::Triple::EABIHF;
    return {
        {System::bare_metal, arch + (passes_floats_in_fpu ? "-unknown-none-eabihf" : "-unknown-none-eabi")}};
  }
  if (triple.isOSWindows() && arch == "x86_64")
    return {{System::windows,
             arch + (triple.isWindowsMSVCEnvironment() ? "-pc-windows-msvc" : "-w64-windows-gnu")}};
  if (triple.isMacOSX() && arch == "aarch64") return {{System::macos, "arm64-apple-macosx11.0"}};
  if (triple.isAndroid()) return {{System::android, arch + "-unknown-linux-android21"}};
  if (triple.isOSBinFormatELF()) return {{System::linux_, arch + "-unknown-linux-gnu"}};
  return std::nullopt;
}

/// Only our targets are linked in: see llvm.cmake.
void initialize_llvm() {
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
}

/// They are those of `machine` if there is one, and of the CPU's name if not, as `attributes` change them.
std::vector<std::string> features_of(const Target& target, std::span<const std::string_view> usable,
                                     const std::string& attributes, const Machine* machine) {
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(target.triple, error);
  invariant(backend != nullptr, error);
  const std::unique_ptr<llvm::MCSubtargetInfo> info(backend->createMCSubtargetInfo(target.triple, "", ""));
  if (!info->isCPUStringValid(target.cpu)) {
    refuse("{} is not a known {} CPU", in_quotes(target.cpu), target.arch);
  }
  const llvm::StringRef cpu = llvm::AArch64::resolveCPUAlias(target.cpu);  // such as apple-m1 or grace
  info->setDefaultFeatures(cpu, cpu, "");

  if (machine != nullptr) {
    for (const std::string_view name : usable) {
      info->ApplyFeatureFlag((std::ranges::count(machine->features, name) > 0 ? "+" : "-") +
                             std::string(name));
    }
  }
  std::istringstream flags(attributes);
  for (std::string flag; std::getline(flags, flag, ',');) {
    const auto is_named = [&](const llvm::SubtargetFeatureKV& feature) {
      return flag.substr(1) == feature.Key;
    };
    if (flag.find_first_of("+-") != 0 || std::ranges::none_of(info->getAllProcessorFeatures(), is_named)) {
      throw Error(fmt::format("{} is not a known {} feature", in_quotes(flag), target.arch),
                  "write them as in -mattr=+avx2,+fma");
    }
    info->ApplyFeatureFlag(flag);
  }
  std::vector<std::string> features;
  for (const std::string_view name : usable) {
    if (info->checkFeatures("+" + std::string(name))) features.emplace_back(name);
  }
  return features;
}

Target target_for(const TargetRequest& request, const Machine& host) {
  const llvm::Triple triple(request.triple.empty() ? host.triple : llvm::Triple::normalize(request.triple));
  const auto* architecture = std::ranges::find(architectures, triple.getArch(), &Architecture::type);
  const auto system =
      architecture == architectures.end() ? std::nullopt : system_of(triple, std::string(architecture->name));
  if (!system) {
    throw Error(fmt::format("the triple {} is not supported", in_quotes(request.triple)),
                "use x86_64-linux-gnu, aarch64-linux-gnu, x86_64-windows-gnu, x86_64-windows-msvc, "
                "aarch64-apple-macos, aarch64-linux-android, thumbv7em-none-eabihf or wasm32");
  }
  const bool is_host =
      triple.getArch() == llvm::Triple(host.triple).getArch() &&
      (request.cpu == "native" || (request.cpu.empty() && request.triple.empty() && !request.gpu));

  Target target{.triple = system->second,
                .arch = std::string(architecture->name),
                .cpu = is_host ? host.cpu : request.cpu,
                .system = system->first,
                .pointer_bytes = triple.isArch64Bit() ? 8 : 4,
                .gpu = request.gpu};
  if (target.cpu.empty())
    target.cpu = target.system == System::macos ? "apple-m1" : architecture->default_cpu;
  target.features =
      features_of(target, architecture->features, std::string(architecture->attributes) + request.attributes,
                  is_host ? &host : nullptr);
  target.lanes = target.has("avx512f") ? 16 : target.has("avx") ? 8 : 4;
  target.registers = target.has("avx512f") || target.arch == "aarch64" ? 32 : 16;
  if (target.system == System::bare_metal) {
    target.lanes = 1;
    target.registers = 32;
    check_cortex_m(target);
  }
  if (target.has("avx512f")) target.l2_bytes = 1 << 20;
  // Of x86's 16, an engine keeps one or two, and V8 loads all of a step's factors before it multiplies.
  if (target.system == System::webassembly) target.registers = 12;
  if (is_host && host.l2_bytes > 0) {
    target.l2_bytes = std::clamp<int64_t>(host.l2_bytes, 256 << 10, 2 << 20);
  }
  return target;
}

}  // namespace

Machine this_machine() {
  Machine machine{.triple = llvm::sys::getProcessTriple(),
                  .cpu = llvm::sys::getHostCPUName().str(),
                  .l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE)};
  // On AArch64, LLVM asks for neither dotprod nor i8mm.
  if (llvm::Triple(machine.triple).isAArch64()) {
    machine.features = aarch64_features(getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
    return machine;
  }
  const llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
  for (const std::string_view name : x86_features) {
    if (present.lookup(name)) machine.features.push_back(name);
  }
  return machine;
}

std::vector<Target> parse_targets(const std::string& text, const Machine& host) {
  TargetRequest request = parse_target_request(text);
  initialize_llvm();
  if (const auto microcontroller = as_cortex_m(request)) return {target_for(*microcontroller, host)};
  if (!request.float_abi.empty()) refuse("-mfloat-abi is only for a Cortex-M");
  if (request.cpu.find(',') == std::string::npos) return {target_for(request, host)};
  if (request.gpu) refuse("-mcpu can list several CPUs only for the target llvm");
  std::vector<Target> cpus;
  std::istringstream names(request.cpu + ",");
  while (std::getline(names, request.cpu, ',')) {
    if (request.cpu.empty())
      throw Error("-mcpu lists a CPU without a name", "write it as in -mcpu=x86-64-v2,x86-64-v3");
    cpus.push_back(target_for(request, host));
  }
  return as_fleet(std::move(cpus));
}

}  // namespace ingot
