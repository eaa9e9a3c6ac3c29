// Shared by the compiler and the runtime; not part of the public API.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ingot {

inline constexpr uint64_t hwcap_dotprod = 1U << 20U;
inline constexpr uint64_t hwcap2_i8mm = 1U << 13U;

/// The features, in LLVM's spelling, that Linux on AArch64 reports in AT_HWCAP and AT_HWCAP2. The bits are
/// those of its <asm/hwcap.h>, which other machines lack.
inline std::vector<std::string_view> aarch64_features(uint64_t hwcap, uint64_t hwcap2) {
  constexpr uint64_t asimd = 1U << 1U;
  constexpr uint64_t fphp_and_asimdhp = 3U << 9U;
  std::vector<std::string_view> features;
  if ((hwcap & asimd) != 0) features.emplace_back("neon");
  if ((hwcap & hwcap_dotprod) != 0) features.emplace_back("dotprod");
  if ((hwcap & fphp_and_asimdhp) == fphp_and_asimdhp) features.emplace_back("fullfp16");
  if ((hwcap2 & hwcap2_i8mm) != 0) features.emplace_back("i8mm");
  return features;
}

}  // namespace ingot
