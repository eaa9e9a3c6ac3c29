// A machine to compile for, as plain data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace ingot {

struct Target {
  std::string triple;
  std::string arch;                   ///< "x86_64" or "aarch64"
  std::string cpu;                    ///< only tunes: the features alone decide which instructions appear
  std::vector<std::string> features;  ///< in LLVM's spelling

  int lanes = 4;                 ///< float32 values in a vector register
  int registers = 16;            ///< vector registers
  int64_t l2_bytes = 512 << 10;  ///< of one core

  [[nodiscard]] bool has(const std::string& feature) const {
    return std::ranges::count(features, feature) > 0;
  }
};

}  // namespace ingot
