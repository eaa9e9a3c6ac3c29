#include "runtime/os/features.hpp"

#if defined(__x86_64__)
#ifdef __clang__
#define _Bool bool  // NOLINT: glibc's header uses C's name, which only GCC knows in C++
#endif
#include <sys/platform/x86.h>
#else
#include <sys/auxv.h>

#include <ingot/hwcaps.hpp>
#endif

namespace ingot::runtime {
namespace {

#if defined(__x86_64__)

struct Feature {
  std::string_view name;
  bool present;
};

// The C library has already asked the CPU. Asking again would trap in a virtual machine, and double the time
// that a small model takes to load.
std::vector<std::string_view> probe_features() {
  const std::vector<Feature> all{
      {"sse3", CPU_FEATURE_ACTIVE(SSE3)},         {"ssse3", CPU_FEATURE_ACTIVE(SSSE3)},
      {"sse4.1", CPU_FEATURE_ACTIVE(SSE4_1)},     {"sse4.2", CPU_FEATURE_ACTIVE(SSE4_2)},
      {"popcnt", CPU_FEATURE_ACTIVE(POPCNT)},     {"movbe", CPU_FEATURE_ACTIVE(MOVBE)},
      {"bmi", CPU_FEATURE_ACTIVE(BMI1)},          {"bmi2", CPU_FEATURE_ACTIVE(BMI2)},
      {"lzcnt", CPU_FEATURE_ACTIVE(LZCNT)},       {"avx", CPU_FEATURE_ACTIVE(AVX)},
      {"avx2", CPU_FEATURE_ACTIVE(AVX2)},         {"fma", CPU_FEATURE_ACTIVE(FMA)},
      {"f16c", CPU_FEATURE_ACTIVE(F16C)},         {"avxvnni", CPU_FEATURE_ACTIVE(AVX_VNNI)},
      {"avx512f", CPU_FEATURE_ACTIVE(AVX512F)},   {"avx512vl", CPU_FEATURE_ACTIVE(AVX512VL)},
      {"avx512bw", CPU_FEATURE_ACTIVE(AVX512BW)}, {"avx512dq", CPU_FEATURE_ACTIVE(AVX512DQ)},
      {"avx512cd", CPU_FEATURE_ACTIVE(AVX512CD)}, {"avx512vnni", CPU_FEATURE_ACTIVE(AVX512_VNNI)},
  };
  std::vector<std::string_view> names;
  for (const Feature& feature : all) {
    if (feature.present) names.push_back(feature.name);
  }
  return names;
}

#else

std::vector<std::string_view> probe_features() {
  return aarch64_features(getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
}

#endif

}  // namespace

const std::vector<std::string_view>& host_features() {
  static const std::vector<std::string_view> features = probe_features();
  return features;
}

}  // namespace ingot::runtime
