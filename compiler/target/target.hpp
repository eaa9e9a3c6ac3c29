// A machine to compile for, as plain data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

struct Gpu {
  enum class Api : uint8_t { cuda, opencl };
  /// Which products may run on tensor cores: none, those of float16 or 8-bit operands, or also the others, as
  /// TF32.
  enum class TensorCores : uint8_t { none, float16, tf32 };

  Api api = Api::cuda;
  int compute_capability = 0;  ///< for CUDA: 90 for sm_90
  int ptx_version = 0;         ///< the oldest that knows that architecture: 78 for 7.8
  TensorCores tensor_cores = TensorCores::none;
  int64_t most_threads = 256;       ///< in a block; a power of two
  int64_t shared_bytes = 32 << 10;  ///< of a block
  int64_t processors = 64;          ///< only tunes: about how many blocks it takes to give each one work

  static constexpr int warp = 32;
  [[nodiscard]] bool has_warps() const { return api == Api::cuda; }
  /// Whether it heeds the loop IR's `async`, and its `follow`.
  [[nodiscard]] bool has_async_copies() const { return compute_capability >= 80; }
  [[nodiscard]] bool has_early_starts() const { return compute_capability >= 90; }
};

/// What the code runs on. Only Linux has Ingot's runtime; the others take standalone models.
enum class System : uint8_t { linux_, android, windows, macos, webassembly, bare_metal };

/// A CPU, and perhaps a GPU that it is the host of.
struct Target {
  std::string triple;
  std::string arch;                   ///< "x86_64", "aarch64", "wasm32" or "thumbv7em"
  std::string cpu;                    ///< only tunes: the features alone decide which instructions appear
  std::vector<std::string> features;  ///< in LLVM's spelling
  System system = System::linux_;
  int pointer_bytes = 8;
  bool prefers_size = false;  ///< of its code and weights, to speed

  int lanes = 4;                 ///< float32 values in a vector register
  int registers = 16;            ///< vector registers
  int64_t l2_bytes = 512 << 10;  ///< of one core

  /// If not 0, weights are packed in strips of this many columns, whatever the tile, since other CPUs read
  /// them too. A tile is then one strip wide, or several.
  int64_t strip_columns = 0;
  bool joins_strips = true;

  std::optional<Gpu> gpu;

  [[nodiscard]] bool has(const std::string& feature) const {
    return std::ranges::count(features, feature) > 0;
  }
  [[nodiscard]] bool has_threads() const {
    return system != System::webassembly && system != System::bare_metal;
  }
};

}  // namespace ingot
