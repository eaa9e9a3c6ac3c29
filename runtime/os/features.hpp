// What this machine's CPU can execute.
#pragma once

#include <elf.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace ingot::runtime {

#if defined(__x86_64__)
inline constexpr std::string_view host_arch = "x86_64";
inline constexpr uint16_t host_elf_machine = EM_X86_64;
#elif defined(__aarch64__)
inline constexpr std::string_view host_arch = "aarch64";
inline constexpr uint16_t host_elf_machine = EM_AARCH64;
#else
#error "Ingot runs on x86-64 and AArch64"
#endif

/// The features that both the CPU and the operating system support, in LLVM's spelling.
const std::vector<std::string_view>& host_features();

}  // namespace ingot::runtime
