#include "compiler/codegen/machine.hpp"

#include <ingot/hwcaps.hpp>
#include <string>
#include <vector>

#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

using Names = std::vector<std::string>;

// AT_HWCAP and AT_HWCAP2, as Linux sets them.
constexpr uint64_t plain = 0x8ff;
constexpr uint64_t with_dotprod = 0x119fff;
constexpr uint64_t with_i8mm = 0x2001;

Names features_on(const std::string& cpu, uint64_t hwcap, uint64_t hwcap2,
                  const std::string& target = "llvm") {
  return parse_targets(target, {"aarch64-unknown-linux-gnu", cpu, aarch64_features(hwcap, hwcap2)})
      .front()
      .features;
}

TEST_CASE("a native compile on AArch64 takes the machine's features, whatever its CPU is called") {
  CHECK(features_on("generic", with_dotprod, with_i8mm) == Names{"neon", "dotprod", "i8mm"});
  CHECK(features_on("neoverse-v1", with_dotprod, 0) == Names{"neon", "dotprod"});
  CHECK(features_on("neoverse-v1", plain, 0, "llvm -mcpu=native") == Names{"neon"});
}

TEST_CASE("a named CPU or feature overrides the machine's") {
  CHECK(features_on("generic", plain, 0, "llvm -mcpu=cortex-a76") == Names{"neon", "dotprod"});
  CHECK(features_on("generic", with_dotprod, with_i8mm, "llvm -mattr=-i8mm") == Names{"neon", "dotprod"});
}

}  // namespace
}  // namespace ingot
