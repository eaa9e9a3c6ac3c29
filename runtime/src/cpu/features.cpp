#include "runtime/src/cpu/features.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace ingot::runtime {
namespace {

struct Feature {
  std::string_view name;
  bool present;
};

#if defined(__x86_64__)

struct CpuidLeaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

CpuidLeaf cpuid(unsigned leaf, unsigned subleaf = 0) {
  CpuidLeaf result;
  __get_cpuid_count(leaf, subleaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
  return result;
}

bool has(unsigned word, unsigned bits) { return (word & bits) == bits; }

/// The register files that the operating system saves across context switches.
unsigned saved_registers() {
  unsigned low = 0;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

std::vector<Feature> probe_features() {
  constexpr unsigned ymm_registers = 0x06;
  constexpr unsigned zmm_registers = 0xe6;
  const CpuidLeaf basic = cpuid(1);
  const CpuidLeaf modern = cpuid(7);
  const unsigned saved = has(basic.ecx, bit_OSXSAVE) ? saved_registers() : 0;
  const bool ymm = has(saved, ymm_registers);
  const bool zmm = has(saved, zmm_registers);
  return {
      {"sse3", has(basic.ecx, bit_SSE3)},
      {"ssse3", has(basic.ecx, bit_SSSE3)},
      {"sse4.1", has(basic.ecx, bit_SSE4_1)},
      {"sse4.2", has(basic.ecx, bit_SSE4_2)},
      {"popcnt", has(basic.ecx, bit_POPCNT)},
      {"movbe", has(basic.ecx, bit_MOVBE)},
      {"bmi", has(modern.ebx, bit_BMI)},
      {"bmi2", has(modern.ebx, bit_BMI2)},
      {"lzcnt", has(cpuid(0x80000001).ecx, bit_LZCNT)},
      {"avx", ymm && has(basic.ecx, bit_AVX)},
      {"avx2", ymm && has(modern.ebx, bit_AVX2)},
      {"fma", ymm && has(basic.ecx, bit_FMA)},
      {"f16c", ymm && has(basic.ecx, bit_F16C)},
      {"avxvnni", ymm && modern.eax >= 1 && has(cpuid(7, 1).eax, bit_AVXVNNI)},
      {"avx512f", zmm && has(modern.ebx, bit_AVX512F)},
      {"avx512vl", zmm && has(modern.ebx, bit_AVX512VL)},
      {"avx512bw", zmm && has(modern.ebx, bit_AVX512BW)},
      {"avx512dq", zmm && has(modern.ebx, bit_AVX512DQ)},
      {"avx512cd", zmm && has(modern.ebx, bit_AVX512CD)},
      {"avx512vnni", zmm && has(modern.ecx, bit_AVX512VNNI)},
  };
}

#else

std::vector<Feature> probe_features() {
  const unsigned long first = getauxval(AT_HWCAP);
  const unsigned long second = getauxval(AT_HWCAP2);
  return {
      {"neon", (first & HWCAP_ASIMD) != 0},
      {"dotprod", (first & HWCAP_ASIMDDP) != 0},
      {"fullfp16", (first & HWCAP_FPHP) != 0 && (first & HWCAP_ASIMDHP) != 0},
      {"i8mm", (second & HWCAP2_I8MM) != 0},
  };
}

#endif

}  // namespace

const std::vector<std::string_view>& host_features() {
  static const std::vector<std::string_view> features = [] {
    std::vector<std::string_view> names;
    for (const Feature& feature : probe_features()) {
      if (feature.present) names.push_back(feature.name);
    }
    return names;
  }();
  return features;
}

}  // namespace ingot::runtime
