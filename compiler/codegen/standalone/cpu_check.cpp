// Asks the machine which of a model's targets it can run.
#include <llvm/IR/InlineAsm.h>

#include <algorithm>
#include <array>
#include <ingot/hwcaps.hpp>
#include <map>
#include <string>
#include <string_view>

#include "compiler/codegen/standalone/parts.hpp"

namespace ingot {
namespace {

/// For each feature that a machine may lack, whether this one has it.
using Features = std::map<std::string, Word, std::less<>>;

struct CpuidBit {
  std::string_view feature;
  int leaf;
  int subleaf;
  unsigned in_register;  ///< of eax, ebx, ecx and edx
  int bit;
  uint64_t state = 0;  ///< the bits of XCR0 for the registers that the system must save
};
constexpr uint64_t ymm = 0x6;
constexpr uint64_t zmm = 0xe6;
constexpr auto cpuid_bits = std::to_array<CpuidBit>({
    {"sse3", 1, 0, 2, 0},
    {"ssse3", 1, 0, 2, 9},
    {"sse4.1", 1, 0, 2, 19},
    {"sse4.2", 1, 0, 2, 20},
    {"popcnt", 1, 0, 2, 23},
    {"avx", 1, 0, 2, 28, ymm},
    {"fma", 1, 0, 2, 12, ymm},
    {"f16c", 1, 0, 2, 29, ymm},
    {"avx2", 7, 0, 1, 5, ymm},
    {"bmi", 7, 0, 1, 3},
    {"bmi2", 7, 0, 1, 8},
    {"avx512f", 7, 0, 1, 16, zmm},
    {"avx512dq", 7, 0, 1, 17, zmm},
    {"avx512bw", 7, 0, 1, 30, zmm},
    {"avx512vl", 7, 0, 1, 31, zmm},
    {"avxvnni", 7, 1, 0, 4, ymm},
    {"avx512vnni", 7, 0, 2, 11, zmm},
});

/// Runs an instruction that takes eax and ecx, and gives eax, ebx, ecx and edx.
llvm::Value* ask_x86(Procedure& p, const char* instruction, int eax, int ecx) {
  llvm::IRBuilder<>& builder = p.builder();
  llvm::Type* word = builder.getInt32Ty();
  auto* type = llvm::FunctionType::get(llvm::StructType::get(word, word, word, word), {word, word}, false);
  return builder.CreateCall(
      llvm::InlineAsm::get(type, instruction, "={ax},={bx},={cx},={dx},{ax},{cx}", true),
      {builder.getInt32(eax), builder.getInt32(ecx)});
}

Features x86_features(Procedure& p) {
  std::map<std::pair<int, int>, llvm::Value*> answers;
  const auto cpuid = [&](int leaf, int subleaf, unsigned in_register) {
    llvm::Value*& answer = answers[{leaf, subleaf}];
    if (answer == nullptr) answer = ask_x86(p, "cpuid", leaf, subleaf);
    return p.word(p.builder().CreateExtractValue(answer, in_register));
  };
  constexpr int has_xgetbv = 1 << 27;
  const Place saved_state = p.variable(0);
  p.if_(cpuid(1, 0, 2) & has_xgetbv,
        [&] { saved_state = p.word(p.builder().CreateExtractValue(ask_x86(p, "xgetbv", 0, 0), 0)); });
  const Word last_leaf = cpuid(0, 0, 0);
  Features features;
  for (const CpuidBit& row : cpuid_bits) {
    const Word is_listed = cpuid(row.leaf, row.subleaf, row.in_register) >> row.bit & 1;
    const Word is_saved = equal(saved_state & row.state, row.state);
    features.emplace(row.feature, is_listed & is_saved & (row.leaf <= last_leaf));
  }
  return features;
}

Features linux_aarch64_features(Procedure& p) {
  constexpr int at_hwcap = 16;
  constexpr int at_hwcap2 = 26;
  llvm::Type* word = p.builder().getInt64Ty();
  const llvm::FunctionCallee getauxval = p.module().getOrInsertFunction("getauxval", word, word);
  const Word has_dotprod = differs(p.call(getauxval, {at_hwcap}) & hwcap_dotprod, 0);
  return {{"dotprod", has_dotprod}, {"i8mm", differs(p.call(getauxval, {at_hwcap2}) & hwcap2_i8mm, 0)}};
}

Features macos_features(Procedure& p) {
  llvm::IRBuilder<>& builder = p.builder();
  llvm::Type* pointer = builder.getPtrTy();
  const llvm::FunctionCallee sysctl = p.module().getOrInsertFunction(
      "sysctlbyname", builder.getInt32Ty(), pointer, pointer, pointer, pointer, builder.getInt64Ty());
  const Place answer = p.array(1, 4) = 0;  // it stays so where the system does not know the name
  p.call(sysctl, {p.word(builder.CreateGlobalString("hw.optional.arm.FEAT_I8MM")), answer.address(),
                  p.variable(4).address(), 0, 0});
  return {{"i8mm", differs(answer, 0)}};
}

struct SystemBits {
  std::string_view feature;
  uint32_t address;
  uint32_t mask;  ///< of which some bit must be set
};
constexpr auto fpu_bits = std::to_array<SystemBits>({
    {"vfp4d16sp", 0xe000ed88, 1 << 20},   // CPACR: there is an FPU, and it is on
    {"fp64", 0xe000ef40, 0xf00},          // MVFR0: double precision
    {"fp-armv8d16sp", 0xe000ef48, 0x40},  // MVFR2: what FPv5 adds
});

/// Only privileged code may read the registers that tell, so other code takes the features on trust.
Word runs_on_cortex_m(Procedure& p, const Target& target) {
  llvm::IRBuilder<>& builder = p.builder();
  const auto special_register = [&](const std::string& name) {
    auto* type = llvm::FunctionType::get(builder.getInt32Ty(), false);
    return p.call({type, llvm::InlineAsm::get(type, "mrs $0, " + name, "=r", true)}, {});
  };
  const auto system_register = [&](Word address) {
    return p.word(builder.CreateLoad(builder.getInt32Ty(), address.as(builder, builder.getPtrTy()), true));
  };
  const Word is_handler = differs(special_register("ipsr"), 0);
  const Place runs = p.variable(true);
  p.if_(is_handler | equal(special_register("control") & 1, 0), [&] {
    constexpr uint32_t cpuid = 0xe000ed00;
    constexpr uint32_t cortex_m3 = 0xc23;  // which gets this far, but has no DSP instructions
    runs = differs(system_register(cpuid) >> 4 & 0xfff, cortex_m3);
    for (const auto& [feature, address, mask] : fpu_bits) {
      if (target.has(std::string(feature)))
        p.if_(runs, [&] { runs = differs(system_register(address) & mask, 0); });
    }
  });
  return runs;
}

bool may_be_missing(const Target& target) {
  if (target.arch == "aarch64")
    return target.has("i8mm") || (target.has("dotprod") && target.system != System::macos);
  return target.arch == "x86_64" && !target.features.empty();
}

Features machine_features(Procedure& p, const Target& target) {
  if (target.arch == "x86_64") return x86_features(p);
  return target.system == System::macos ? macos_features(p) : linux_aarch64_features(p);
}

}  // namespace

Word count_to_best_target(Procedure& p, const std::vector<Target>& targets) {
  // This answer is not kept, since a program may turn the FPU on and off.
  if (targets.front().system == System::bare_metal) return runs_on_cortex_m(p, targets.front());
  if (std::ranges::none_of(targets, may_be_missing)) return p.constant(std::ssize(targets));

  // In a virtual machine, asking takes longer than a small model does. Threads that race store the same
  // answer.
  auto* memo =
      llvm::cast<llvm::GlobalVariable>(p.module().getOrInsertGlobal("best_target", p.builder().getInt32Ty()));
  memo->setInitializer(p.builder().getInt32(0));
  memo->setLinkage(llvm::GlobalValue::InternalLinkage);
  const Place known(p.builder(), memo, 4);
  const Place count = p.variable(known.load_atomically());
  p.if_(equal(count, 0), [&] {
    const Features present = machine_features(p, targets.front());
    for (size_t i = 0; i < targets.size(); ++i) {
      Word runs = true;
      for (const auto& [feature, is_present] : present) {
        if (targets[i].has(feature)) runs = runs & is_present;
      }
      count = p.select(runs, i + 1, count);
    }
    known.store_atomically(count);
  });
  return count;
}

}  // namespace ingot
